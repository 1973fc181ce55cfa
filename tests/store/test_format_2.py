"""All that release 0.2.0 stored is taken over, also what it left in a spare folder and in notes."""

import json
import sqlite3
from contextlib import closing

import pytest
from support.command import linux_only, wait_for
from support.formats import unpack

from mlagents_monitor.monitor.launch_claims import run_key
from mlagents_monitor.store import Claims, Database
from mlagents_monitor.store.migrations import id_of_event

pytestmark = linux_only("the sample's paths are Linux's")
HOLD_PATHS = [
    "roots.path",
    "runs.path",
    "runs.record",
    "outbox.path",
    "mutes.path",
    "journal.event",
    "actions.event_id",
]


@pytest.fixture
def upgraded(home, data, hook):
    """The sample was made in /sample. Its paths, and the ids and names that follow from them, are moved to here."""
    unpack(data / "format-2/two-runs.tar.gz", home.folder)
    area, new = home.folder / "xdg-state/mlagents-monitor", {"/sample": str(home.folder.resolve())}

    def moved(text):
        if isinstance(text, bytes):
            return moved(text.decode()).encode()
        for before, after in new.items():
            text = text.replace(before, after)
        return text

    for file in home.folder.rglob("state.sqlite3"):
        with closing(sqlite3.connect(file)) as connection, connection:
            for (text,) in connection.execute("SELECT event FROM journal").fetchall():
                new[id_of_event(text)] = id_of_event(moved(text))
            connection.create_function("moved", 1, moved)
            for place in HOLD_PATHS:
                connection.execute("UPDATE {0} SET {1} = moved({1})".format(*place.split(".")))
    for name in ("stopped", "killed"):
        notes = area / "notes" / run_key(f"/sample/results/{name}")
        (notes / "done.json").write_text(moved((notes / "done.json").read_text()))
        notes.rename(notes.with_name(run_key(moved(f"/sample/results/{name}"))))
    home.config.write_text(home.config.read_text().replace("json://127.0.0.1:9/", hook.url))
    return area


def told(hook):
    return sorted((event["run"], event["event"]) for message in hook.messages for event in message["events"])


def test_a_watch_sends_what_the_killed_run_left_and_repeats_nothing(home, hook, upgraded):
    models = sorted(home.state.rglob("*.onnx"))
    home.watch()
    wait_for(lambda: ("killed", "regression") in told(hook))
    assert not any(run == "stopped" for run, _ in told(hook)), "it is still muted"
    home.run("unmute", "--config", home.config)
    wait_for(lambda: ("stopped", "regression") in told(hook))
    alarms = [(e["run"], e["event"]) for e in home.json("log", "--config", home.config) if e["event"] != "checkpoint"]
    assert len(alarms) == len(set(alarms)) and {("killed", "action"), ("killed", "started")} <= set(alarms)
    assert told(hook).count(("killed", "regression")) == 1 and not (home.folder / "acted").exists()
    assert sorted(home.state.rglob("*.onnx")) == models and len(models) == 2
    assert not [*upgraded.glob("run-*"), *upgraded.glob("notes")]
    with closing(Database(home.state)) as database:
        for event in home.json("log", "--config", home.config, "--event", "regression"):
            assert Claims(database).starting_with(f"action {event['id']} "), "its action counts as done"


def test_the_cause_of_an_ending_is_still_known(home, upgraded):
    home.watch()
    [ending] = [event for event in home.json("replay", "results/stopped") if event["event"] == "ended_early"]
    assert (ending["cause"], ending["stopped_by"]) == ("stopped", "stop")


def test_a_spare_folder_waits_for_a_monitor_that_knows_its_destination(home, upgraded):
    home.config.write_text(home.config.read_text().replace("phone", "mail"))
    home.watch()
    [spare] = upgraded.glob("run-*")
    assert "regression" in [
        json.loads(line)["event"] for line in home.run("log", "--json", "--state-dir", spare).out.splitlines()
    ]
