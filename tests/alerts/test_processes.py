"""Several processes send to one URL: with one config or with several, nothing is told twice or lost."""

import threading
from contextlib import ExitStack, closing

import pytest
from msgspec import structs
from support.command import wait_for
from support.post import InProcess, Post, table, titles

from mlagents_monitor.config.settings import GUEST, RESIDENT
from mlagents_monitor.monitor.daemon import courier_for
from mlagents_monitor.monitor.tasks import Context
from mlagents_monitor.store import Database, Journal, Outbox
from mlagents_monitor.tracking.events import Event


@pytest.fixture
def process(unstarted, hook):
    """Makes the courier of a further process: one with a connection and a presence of its own."""
    Post(unstarted, table(hook.url)).couriers[0].release()
    with ExitStack() as stack:

        def process(rank=GUEST, config="", name="hook"):
            database = stack.enter_context(closing(Database(unstarted.state, lambda path: path.unlink(), config)))
            settings = structs.replace(unstarted.settings, rank=rank)
            destination = structs.replace(unstarted.destinations[0], name=name)
            context = Context(settings, [destination], database, unstarted.monitor)
            return courier_for(destination, context, unstarted.keeper.confirm, InProcess()), database

        yield process


def died(database, run, now, name="hook"):
    Journal(database).append(Event("died", now, run, f"/{run}", "launch"), [name], now)


def deliver(courier, now):
    while (wait := courier.step(now)) == 0:
        pass
    return wait


def test_one_process_sends_a_watch_comes_first_and_another_takes_over_when_it_has_gone(process, hook, unstarted):
    (first, database), (second, _), now = process(), process(), unstarted.clock.now
    deliver(first, now)
    died(database, "a", now)
    assert deliver(second, now) <= 2 and not hook.requests
    watch, watchs_database = process(rank=RESIDENT)
    deliver(watch, now)
    died(database, "b", now)
    deliver(first, now)
    assert titles(hook) == ["a: died"]
    watchs_database.close()
    deliver(second, now)
    second.release()
    died(database, "c", now)
    deliver(first, now)
    assert titles(hook) == ["a: died", "b: died", "c: died"]


@pytest.mark.parametrize("case", ["a take-over", "another name"])
def test_a_message_that_is_on_its_way_is_not_sent_again(process, hook, unstarted, case):
    name, now = "other" if case == "another name" else "hook", unstarted.clock.now
    (run, database), (watch, _) = process(), process(rank=RESIDENT, name=name)
    died(database, "a", now)
    died(database, "a", now, name)
    hook.answering.clear()
    (sending := threading.Thread(target=run.step, args=[now])).start()
    wait_for(lambda: hook.requests)
    deliver(watch, now)
    hook.answering.set()
    sending.join()
    deliver(watch, now)
    assert len(hook.requests) == 1 and Outbox(database).unsent() == {}


def test_the_next_process_carries_on_with_the_pause_between_tries(process, hook, unstarted):
    (run, database), now, hook.status = process(), unstarted.clock.now, 503
    died(database, "a", now)
    for _ in range(8):
        deliver(run, now := now + 300)
    watch, _ = process(rank=RESIDENT)
    for seconds in (0, 100, 200):  # Like any start, it tries once at once.
        deliver(watch, now + seconds)
    assert len(hook.requests) == 9


def test_what_fails_from_one_config_goes_from_another_and_then_counts_as_sent(process, hook, unstarted):
    (one, ones), (other, others), now = process(config="a"), process(config="b"), unstarted.clock.now
    for database in (ones, others):
        died(database, "a", now)
    died(ones, "b", now)
    hook.status = 503
    deliver(one, now)
    hook.status = 200
    deliver(other, now)
    deliver(one, now + 10)
    assert titles(hook) == ["a: died", "b: died"] and Outbox(ones).unsent() == Outbox(others).unsent() == {}
    files = unstarted.state.glob("state.*")
    assert not any(b"s3cret" in file.read_bytes() for file in files if file.suffix != ".sqlite3-shm")
