"""The one state takes over the folders that release 0.3.0 had for each config."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest
from support.command import linux_only, wait_for
from support.formats import unpack
from support.webhook import Webhook

from mlagents_monitor.config.settings import config_id, default_state
from mlagents_monitor.store import Database, has_database

pytestmark = linux_only("the sample's paths are Linux's")
MADE_IN = "/tmp/sample"


@pytest.fixture
def area(home, data, monkeypatch):
    """The sample's paths, and the names of the folders that follow from them, are moved to here."""
    unpack(data / "format-3/two-configs.tar.gz", home.folder)
    monkeypatch.setenv("XDG_STATE_HOME", home.env["XDG_STATE_HOME"])
    area, new = home.folder / "xdg-state/mlagents-monitor", {}
    for project in "ab":
        [folder] = (run.parents[1] for run in area.glob(f"*/best/run-{project}"))
        new[folder.name] = folder.rename(area / config_id([home.folder / project / "monitor.toml"])).name
    new[MADE_IN] = str(home.folder.resolve())

    def moved(text):
        if isinstance(text, bytes):
            return moved(text.decode()).encode()
        for before, after in new.items():
            text = text.replace(before, after)
        return text

    for file in area.glob("*/state.sqlite3"):
        with closing(sqlite3.connect(file)) as connection, connection:
            connection.create_function("moved", 1, moved)
            for place in ("roots.path", "runs.path", "runs.record", "outbox.path", "journal.event"):
                connection.execute("UPDATE {0} SET {1} = moved({1})".format(*place.split(".")))
    for file in area.rglob("about-*.json"):
        file.write_text(moved(file.read_text()))
    return area


def regressions(hook):
    return [event["run"] for message in hook.messages for event in message["events"] if event["event"] == "regression"]


def test_each_config_gets_its_own_alerts_mute_and_model(home, area, hook):
    with closing(Webhook()) as other:
        for project, receiver in (("a", hook), ("b", other)):
            config = home.folder / project / "monitor.toml"
            config.write_text(config.read_text().replace("json://127.0.0.1:9/", receiver.url))
            home.start("watch", "--json", "--config", config)
        wait_for(lambda: regressions(hook) and all(watch.of("watching") for watch in home.running))
        assert "is muted" in home.run("check", "--config", config).out
        assert "is muted" not in home.run("check", "--config", home.folder / "a/monitor.toml").out
        home.run("unmute")
        wait_for(lambda: regressions(other))
        assert (regressions(hook), regressions(other)) == (["run-a"], ["run-b"])
    assert [*area.rglob("*.sqlite3")] == [default_state() / "state.sqlite3"]
    for model in home.folder.glob("b/results/run-b/Walker/Walker-10000.*"):
        model.unlink()
    [best] = home.json("best", "run-b")
    assert best["path"].startswith(str(area / "best")) and best["best_model"]["step"] == 10000


def test_a_takeover_that_was_cut_short_is_finished_and_nothing_comes_twice(home, area):
    def contents():
        assert has_database(default_state())
        with closing(Database(default_state())) as database:
            tables = ("roots", "runs", "journal", "outbox", "mutes", "notes", "claims")
            return {table: database.query(f"SELECT * FROM {table}") for table in tables}, sorted(area.rglob("*.onnx"))

    shutil.copytree(area, home.folder / "before")
    rows, models = whole = contents()
    assert all(rows.values()) and len(models) == 2
    assert sum(work.startswith("action ") and not config for work, *_, config in rows["claims"]) == 2
    shutil.copytree(home.folder / "before", area, dirs_exist_ok=True)  # As if all was copied, and nothing deleted.
    os.remove(models[0])
    assert contents() == whole
