"""What the first release stored opens whole, and watching carries on from it."""

import json
import os
import sqlite3
from contextlib import closing

import pytest
from support.command import Home
from support.formats import holds, unpack

from mlagents_monitor.config import Destination
from mlagents_monitor.monitor.follower import Record
from mlagents_monitor.store import Database, Journal, Outbox, StoreError, decode
from mlagents_monitor.store.migrations import upgraded_record
from mlagents_monitor.tracking.state import Setback

STORED_AT = 1_700_001_530


@pytest.fixture
def upgraded(unstarted, data):
    """The sample was made in /sample, so the paths that are its keys are moved to where it lies now."""
    unpack(data / "format-1/every-kind.tar.gz", unstarted.folder)
    with closing(sqlite3.connect(unstarted.state / "state.sqlite3")) as connection, connection:
        for table in ("roots", "runs", "outbox"):
            for (old,) in connection.execute(f"SELECT DISTINCT path FROM {table}").fetchall():
                new = (unstarted.folder / os.fsdecode(old).removeprefix("/sample/")).resolve()
                connection.execute(f"UPDATE {table} SET path = ? WHERE path = ?", (os.fsencode(new), old))
    unstarted.clock.now = STORED_AT
    unstarted.destinations.append(Destination("phone", "json://127.0.0.1:9/"))
    return unstarted


@pytest.mark.skipif(os.name == "nt", reason="the sample's times are in UTC, and Windows has no TZ variable")
def test_log_prints_what_the_release_printed(upgraded):
    (upgraded.folder / "home").mkdir()
    done = Home(upgraded.folder / "home").run("log", "--json", "--state-dir", upgraded.state, TZ="UTC")
    released = [json.loads(line) for line in (upgraded.folder / "log.jsonl").read_text().splitlines()]
    assert len({entry["event"] for entry in released}) == 13
    assert holds([json.loads(line) for line in done.out.splitlines()], released)


def test_nothing_is_told_again_and_nothing_unsent_is_lost(upgraded):
    upgraded.start().look()
    assert upgraded.story() == "" and upgraded.steps() == []
    due = [event.event for _, event in Outbox(upgraded.database).due("phone", upgraded.clock.now, 601)]
    assert due == ["started", *["checkpoint"] * 8, "stalled", "regression"]
    held = [e.event for e in Journal(upgraded.database).after(0) if e.event.run == "batched" and e.event.held_until]
    assert len(held) == 2 and Outbox(upgraded.database).unsent() == {"phone": 13}


def test_an_open_regression_recovers_and_its_kept_model_stays(upgraded):
    kept = upgraded.kept()
    trainer = upgraded.start().trainer("falling")
    trainer.step, [trainer.events] = 30_000, trainer.folder.glob("Walker/events.*")
    trainer.train([5, 100, 100, 100], after=upgraded.look)
    assert upgraded.story("falling") == "recovered"
    assert upgraded.kept() == kept and "Walker-24000.onnx" in kept


def contents(folder):
    with closing(sqlite3.connect(folder / "state.sqlite3")) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0], list(connection.iterdump())


def test_a_migrated_file_has_the_tables_of_a_new_one_and_all_its_rows(upgraded, tmp_path):
    def shape(database):
        tables = [name for (name,) in database.query("SELECT name FROM sqlite_master ORDER BY name")]
        return {name: database.query(f"PRAGMA table_info({name})") for name in tables}

    def rows(query):
        tables = {"roots": "path, since", "runs": "path, mark, seen", "journal": "seq, noted", "outbox": "seq, sent"}
        return [sorted(query(f"SELECT {columns} FROM {table}"), key=str) for table, columns in tables.items()]

    with closing(sqlite3.connect(upgraded.state / "state.sqlite3")) as released:
        before = rows(released.execute)
    with closing(Database(upgraded.state, os.remove)) as old, closing(Database(tmp_path, os.remove)) as new:
        assert shape(old) == shape(new) and {"mutes", "notes", "claims"} <= shape(old).keys()
        assert rows(old.query) == before and all(before)
    assert contents(upgraded.state)[0] == 4


def test_a_migration_that_fails_halfway_leaves_format_1(upgraded):
    with closing(sqlite3.connect(upgraded.state / "state.sqlite3")) as connection:
        connection.execute("CREATE TABLE actions (in_the_way)")
    before = contents(upgraded.state)
    with pytest.raises(StoreError):
        Database(upgraded.state, os.remove)
    assert contents(upgraded.state) == before


def test_what_only_old_releases_stored_is_moved_to_todays_fields():
    launch = {"went_back": ["The ELO of Team A went back from 1,650 to 1,200"], "pace": {"usual": 3}}
    behavior = {"name": "A", "excursions": {"x": {}}, "lesson_steps": [5, 70]}
    old = {"live": True, "run": {"name": "a", "path": "/a", "launch": launch, "behaviors": {"A": behavior}}}
    record = decode(upgraded_record(json.dumps(old)), Record)
    assert record.phase == "news" and record.run.launch.setbacks == [Setback("elo", "Team A", 1650, 1200)]
    assert record.run.launch.rule_states == {"Pace": {"usual": 3}} and record.run.behaviors["A"].curve.start == 70
    assert record.run.behaviors["A"].rule_states == {"Excursions": {"by_bound": {"x": {}}}}
    assert upgraded_record("{damaged") == "{damaged"
