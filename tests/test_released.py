"""Programs that were written against release 0.1.0 keep working."""

import inspect
import subprocess
import sys
from contextlib import suppress
from importlib import import_module
from operator import attrgetter

from mlagents_monitor.config import Destination
from mlagents_monitor.tracking.events import Event
from mlagents_monitor.tracking.state import Run


def parameters(thing):
    """Their names, with a ? after each that may be left out."""
    with suppress(TypeError, ValueError):
        found = inspect.signature(thing).parameters.values()
        return [p.name + ("" if p.default is p.empty and "VAR" not in p.kind.name else "?") for p in found]
    return []


def test_every_old_name_takes_its_old_arguments(data):
    for line in (data / "format-1/python-names.txt").read_text().splitlines():
        name, *was = line.split()
        module, path = name.split(":")
        now = parameters(attrgetter(path)(import_module(f"mlagents_monitor.{module}")))
        assert [p.rstrip("?") for p in now[: len(was)]] == [p.rstrip("?") for p in was], name
        assert {p for p in now if not p.endswith("?")} <= set(was), name


def test_old_functions_do_what_they_did():
    from mlagents_monitor.alerts.routing import Pacing, route
    from mlagents_monitor.tracking.regression import Rule

    from mlagents_monitor.tracking import health, series

    run = Run("run", "/run")
    behavior = run.behavior("Walker")
    for step, value in enumerate([100] * 20 + [0] * 3, 1):
        series.add_point(behavior, step, value, Rule())
    events = series.incident_events(run, behavior, was_open=False, time=0) + health.non_finite(run, behavior, "x", 0)
    assert [event.event for event in events] == ["regression", "non_finite"]
    events, pacing = [Event("checkpoint", 0, "run", "/run", "") for _ in range(6)], Pacing()
    assert [route(event, [Destination("a", "json://127.0.0.1")], pacing, 10) for event in events] == [["a"]] * 6
    assert events[-1].held_until == 610


def test_the_table_is_loaded_only_when_asked_for():
    code = "import sys, mlagents_monitor.cli, mlagents_monitor.daemon\n"
    code += "assert 'mlagents_monitor.released' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, input=b"").returncode == 0
