"""Summaries as Prometheus metrics, for the textfile collector of node_exporter or windows_exporter."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, get_args

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from .. import __version__
from ..text.numbers import plain
from ..tracking.state import State, Verdict
from .summary import DAY, BehaviorSummary, RunSummary

RECENT = DAY  # A run has series for this long after it last wrote.
MOST_RUNS = 500
HELP = {
    "monitor_info": "The monitor's version.",
    "monitor_last_look_timestamp_seconds": "When the monitor last looked at its runs.",
    "monitor_alerts_waiting": "Alerts that have not been delivered, also those that wait for a batch or a digest.",
    "run_state": "1 for the state that the run is in, 0 for the others.",
    "run_last_progress_timestamp_seconds": "When the run last wrote.",
    "behavior_steps": "The step that the behavior has reached.",
    "behavior_max_steps": "The step at which its training ends.",
    "behavior_steps_per_second": "Its recent pace.",
    "behavior_non_finite": "1 while its numbers are NaN or infinite.",
    "behavior_level": "The running median of its metric.",
    "behavior_best_level": "Its best level in this lesson.",
    "behavior_verdict": "1 for the verdict on its curve, 0 for the others.",
}


class Health(NamedTuple):
    """How the monitor itself is doing."""

    name: str  # Tells it from other monitors on its machine, whose series must not be the same as its own.
    last_look: float
    waiting: dict[str, int]  # By destination.


class _Gauges:
    def __init__(self, monitor: str) -> None:
        self.registry, self._monitor = CollectorRegistry(), monitor
        self._gauges: dict[str, Gauge] = {}

    def put(self, name: str, value: float | None, **labels: str) -> None:
        """A value that is not known has no series."""
        if value is None:
            return
        labels = {"monitor": self._monitor, **labels}
        if name not in self._gauges:
            self._gauges[name] = Gauge(f"mlagents_{name}", HELP[name], labels, registry=self.registry)
        self._gauges[name].labels(*map(plain, labels.values())).set(value)


def metrics(runs: list[RunSummary], health: Health, now: float) -> bytes:
    """Give the text of the metrics file. `runs` come with the active ones first."""
    gauges = _Gauges(health.name)
    gauges.put("monitor_info", 1, version=__version__)
    gauges.put("monitor_last_look_timestamp_seconds", health.last_look)
    for destination, count in health.waiting.items():
        gauges.put("monitor_alerts_waiting", count, destination=destination)
    recent = [run for run in runs if run.is_active(now) or now - run.last_activity < RECENT]
    for name, run in _named(recent[:MOST_RUNS]):
        gauges.put("run_last_progress_timestamp_seconds", run.last_activity, run=name)
        for state in get_args(State):
            gauges.put("run_state", state == run.state, run=name, state=state)
        for behavior in run.behaviors:
            _put_behavior(partial(gauges.put, run=name, behavior=behavior.standing.label), behavior)
    return generate_latest(gauges.registry)


def _put_behavior(put: Callable[..., None], behavior: BehaviorSummary) -> None:
    standing = behavior.standing
    put("behavior_steps", standing.step)
    put("behavior_max_steps", standing.max_steps)
    put("behavior_steps_per_second", behavior.pace)
    put("behavior_non_finite", standing.poisoned)
    put("behavior_level", behavior.level, metric=standing.metric or "")
    put("behavior_best_level", standing.best, metric=standing.metric or "")
    for verdict in get_args(Verdict):
        put("behavior_verdict", verdict == standing.verdict, verdict=verdict)


def _named(runs: list[RunSummary]) -> Iterator[tuple[str, RunSummary]]:
    """Runs under different PATHs can have the same name. Their folders then tell them apart."""
    counts = Counter(plain(run.name) for run in runs)
    return ((run.name if counts[plain(run.name)] == 1 else run.found.path, run) for run in runs)
