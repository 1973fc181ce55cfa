"""A database that is damaged under a running monitor."""

import sqlite3
from contextlib import closing

import pytest
from support.command import linux_only, wait_for
from support.training import RealClock, Trainer, rising


@linux_only("Windows does not rename a file that is open")
@pytest.mark.parametrize("harm", ["a lost table", "a bad page"])
def test_it_says_so_and_loses_neither_the_alert_that_waits_nor_the_next(home, hook, harm):
    hook.status, watch = 503, home.watch("--notify", hook.url)
    trainer = Trainer(home.results / "run", RealClock()).launch().train(rising(5))
    wait_for(lambda: hook.requests)
    with closing(sqlite3.connect(file := home.state / "state.sqlite3", isolation_level=None)) as connection:
        if harm == "a lost table":
            connection.execute("DROP TABLE runs")
        else:
            [(page,)] = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = 'runs'")
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            with file.open("r+b") as stream:
                stream.seek((page - 1) * 4096)
                stream.write(b"\xa5" * 4096)
    trainer.exit()
    wait_for(lambda: watch.of("trouble"))
    hook.status = 200
    wait_for(lambda: hook.about("was damaged") and hook.about("ended early"))
    told = [event["event"] for message in hook.messages for event in message["events"]]
    assert (told.count("started"), told.count("ended_early")) == (1, 1)
    assert watch.process.poll() is None and not watch.said("disk full") and not hook.about("disk full")
