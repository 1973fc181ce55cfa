import time
from contextlib import contextmanager

import pytest
from support.monitors import registered

from mlagents_monitor.cli.mute import mute, unmute
from mlagents_monitor.config import default_config_file, load
from mlagents_monitor.errors import MonitorError
from mlagents_monitor.service.status import mute_lines
from mlagents_monitor.store import Mutes, Runs
from mlagents_monitor.store.records import EVERYTHING


@pytest.fixture
def command(tmp_path, monkeypatch):
    """`mute` or `unmute` in this process, for a user who has no config and no state yet."""
    for place in ("config", "state"):
        monkeypatch.setattr(f"platformdirs.user_{place}_path", lambda *_, place=place, **__: tmp_path / place)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)
    return lambda command, *arguments: command.main(list(arguments), standalone_mode=False)


@contextmanager
def running(*paths, **flags):
    with registered(load(paths=paths, **flags)) as database:
        Runs(database).add_root(paths[0], time.time())
        yield lambda: list(Mutes(database).at(time.time()))


@pytest.mark.parametrize("paths", [("results", "more"), ("elsewhere",)])
def test_mute_finds_the_one_monitor_that_runs_and_not_the_state_of_an_earlier_one(command, paths):
    with running("results"):
        pass
    with running(*paths) as muted:
        command(mute)
        assert muted() == [EVERYTHING]
        command(unmute)
        assert muted() == []


def test_a_mute_is_for_every_monitor_unless_one_is_named(command):
    with running("results") as one, running("more") as other, running("results", state_dir="own") as island:
        command(mute, "--path", "more")
        assert (one(), other(), island()) == ([], [EVERYTHING], [])
        with pytest.raises(MonitorError, match="no monitor has had this"):
            command(mute, "--path", "unknown")
        command(mute)
        assert (one(), other(), island()) == ([EVERYTHING], [EVERYTHING], [])
        command(unmute)
    assert mute_lines(load().state_dir, time.time()) == []


def test_a_broken_config_does_not_keep_the_running_monitor_from_being_muted(command):
    with running("results") as muted:
        default_config_file().parent.mkdir(parents=True)
        default_config_file().write_text("quite = 1")
        command(mute)
        assert muted() == [EVERYTHING]


@pytest.mark.parametrize(("words", "hint"), [(["2h"], "write --for 2h"), (["--for", "2", "hours"], "such as 2h")])
def test_a_length_of_time_that_is_typed_another_way_gets_a_hint(command, words, hint):
    with running("results"), pytest.raises(MonitorError, match=hint):
        command(mute, *words)
