"""Whether a monitor is running, as `status` and `service status` say it."""

import os
import time

import filelock
import pytest
from support.command import wait_for
from support.monitors import registered

from mlagents_monitor.config import Destination, load
from mlagents_monitor.monitor.daemon import StateFolderError, opened_state
from mlagents_monitor.service.status import monitor_in, monitor_lines


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.chdir(tmp_path)


def said(*paths):
    return " ".join(monitor_lines(load(paths=paths), time.time()))


def test_a_monitor_is_found_by_its_folders():
    settings = load(paths=["project/results"])
    with registered(settings):
        assert f"running on these folders (pid {os.getpid()}," in said("project/results/run-1")
        assert "on a part of these folders" in said("project")
        assert said("elsewhere") == "No running monitor was found for these folders."
    assert "No running monitor" in said("project/results")


def test_a_monitor_with_a_state_folder_of_its_own_is_an_island():
    with registered(load(paths=["runs"], state_dir="elsewhere")):
        assert "No running monitor" in said("runs")


def test_a_killed_monitor_counts_for_nothing(home):
    watch = home.watch()
    assert monitor_in(home.state).paths == (os.path.realpath(home.results),)
    watch.kill()
    wait_for(lambda: not monitor_in(home.state))


def test_a_state_folder_is_not_shared_with_another_machine(tmp_path):
    (tmp_path / "running").mkdir()
    other = filelock.FileLock(tmp_path / "running/otherhost-1-abcd")
    with other, pytest.raises(StateFolderError, match="another machine"), opened_state(tmp_path, as_watch=False):
        pass
    with opened_state(tmp_path, as_watch=False) as database:
        database.close()


def test_waiting_alerts_are_counted_with_no_monitor_running(unstarted):
    unstarted.destinations = [Destination("phone", "json://127.0.0.1")]
    watcher = unstarted.start()
    watcher.trainer().launch()
    watcher.look()
    assert monitor_lines(watcher.settings, time.time())[1].startswith("1 alert waiting for phone.")


def test_status_says_whether_a_monitor_is_running(home):
    arguments = ("status", "--state-dir", home.state, "--config", home.config)
    assert "No running monitor" in home.run(*arguments).out
    with registered(load(paths=[str(home.results)], state_dir=str(home.state))):
        assert f"is running on these folders (pid {os.getpid()}," in home.run(*arguments).out


def test_a_mute_is_shown_by_status_and_check(home):
    flags = ("--state-dir", home.state, "--config", home.config)
    home.watch()
    home.run("mute", *flags)
    assert all("Everything is muted until" in home.run(command, *flags).out for command in ("status", "check"))
