import shutil
from contextlib import closing

import pytest
from support.formats import holds
from support.training import rising

from mlagents_monitor.config import Destination
from mlagents_monitor.monitor.follower import Record
from mlagents_monitor.store import Database, Journal, Outbox, Runs, decode, encode
from mlagents_monitor.tracking.events import Event

DAY = 86400


def test_format_1_opens_whole(data, tmp_path):
    shutil.copy(data / "format-1/state.sqlite3", tmp_path)
    with closing(Database(tmp_path, lambda path: path.unlink())) as database:
        kinds = {entry.event.event for entry in Journal(database).after(0)}
        assert kinds == {"started", "checkpoint", "lesson", "regression", "ended_early", "resumed", "stalled"}
        assert Outbox(database).unsent() == {"phone": 3}
        assert Runs(database).since("/results") == 1_700_000_001
        run = decode(Runs(database).load("/results/live"), Record).run
        assert (run.state, run.behaviors["Walker"].step, run.behaviors["Walker"].trend.since) == (
            "stalled",
            27_000,
            21_000,
        )
        assert decode(Runs(database).load("/results/history-6"), Record).unread
        # No stored field is dropped on the way in.
        for table, column, kind in (("runs", "record", Record), ("journal", "event", Event)):
            for (text,) in database.query(f"SELECT {column} FROM {table}"):
                assert holds(decode(encode(decode(text, kind)), object), decode(text, object))


def test_old_events_are_dropped_but_never_an_unsent_one(unstarted):
    unstarted.destinations.append(Destination("down", "json://127.0.0.1/a", events=("ended_early",)))
    unstarted.start().trainer().launch().train(rising(10), 2).exit()
    unstarted.look()
    unstarted.look(after=29 * DAY)
    assert len(Journal(unstarted.database).after(0)) == 4
    unstarted.look(after=2 * DAY)
    assert [entry.event.event for entry in Journal(unstarted.database).after(0)] == ["ended_early"]


def test_a_run_that_is_gone_for_a_month_is_forgotten_and_comes_back_as_history(watcher):
    folder = watcher.trainer().launch().exit().folder
    watcher.look()
    away = folder.rename(watcher.folder / "away")
    watcher.look()
    watcher.look(after=31 * DAY)
    assert watcher.database.query("SELECT count(*) FROM runs") == [(0,)]
    away.rename(folder)
    watcher.look()
    assert watcher.story() == "started ended_early" and watcher.of("found")


@pytest.mark.slow
def test_a_runs_record_does_not_grow_with_its_length(watcher):
    trainer, sizes = watcher.trainer(max_steps=10**9).launch(), []
    for _ in range(3):
        for _ in range(200):
            trainer.train([50.123] * 3, 1)
            watcher.clock.advance(0.3)
            watcher.monitor.step(watcher.clock.now)
        sizes.append(watcher.database.query("SELECT length(record) FROM runs")[0][0])
    assert max(sizes) < 24_000
