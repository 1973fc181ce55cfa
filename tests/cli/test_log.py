from contextlib import closing
from pathlib import Path

import pytest
from support.watching import Watcher

from mlagents_monitor.config import load
from mlagents_monitor.store import Database, Journal
from mlagents_monitor.tracking.events import Event


def test_a_path_leaves_out_other_runs_but_not_the_monitors_own_trouble(home):
    watcher = Watcher(home.folder / "watched").start()
    config, now = str(watcher.folder / "config.toml"), watcher.clock.now
    watcher.monitor.tell(Event("trouble", now, "", config, "", cause="config_broken", error="a slip"))
    watcher.monitor.tell(Event("trouble", now, "far", str(watcher.folder / "far"), "", cause="run_unreadable"))
    watcher.close()
    shown = home.json("log", watcher.results, "--config", config, "--state-dir", watcher.state)
    assert [event["cause"] for event in shown] == ["config_broken"]


@pytest.mark.parametrize("state_dir", ["", "state_dir = 'own'\n"])
def test_a_broken_config_still_leads_to_its_journal(home, state_dir, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", home.env["XDG_STATE_HOME"])
    home.config.write_text(state_dir)
    (settings := load(str(home.config))).state_dir.mkdir(parents=True)
    with closing(Database(settings.state_dir, Path.unlink, settings.config_id)) as database:
        Journal(database).append(Event("died", 1.7e9, "worm", "/worm", "launch"), [], 1.7e9)
    home.config.write_text(f"poll = '1s\n{state_dir}[[destination]\n")
    shown = home.run("log", "--config", home.config)
    assert "worm" in shown.out and "The config is not used, except" in shown.err
