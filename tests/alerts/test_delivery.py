"""Couriers stepped by the test's clock, sending through Apprise to a loopback server."""

import pytest
from support.command import Home
from support.training import rising

from mlagents_monitor.alerts.courier import Courier
from mlagents_monitor.alerts.retries import backoff
from mlagents_monitor.alerts.transport import Transport
from mlagents_monitor.config import Destination
from mlagents_monitor.store import Journal, Outbox
from mlagents_monitor.text import numbers
from mlagents_monitor.text.messages import sample
from mlagents_monitor.tracking.events import Event


@pytest.fixture
def deliver(unstarted, hook):
    """Starts the watcher with the webhook as its destination, and gives a function that sends what is due."""
    unstarted.destinations.append(Destination("hook", hook.url))
    unstarted.start()
    courier = Courier(unstarted.destinations[0], Outbox(unstarted.database), Transport(), unstarted.keeper.confirm)

    def deliver(after=0):
        unstarted.look(after)
        while courier.step(unstarted.clock.now) == 0:
            pass

    deliver()
    return deliver


def test_five_checkpoints_go_at_once_and_then_one_message_in_ten_minutes(unstarted, hook, deliver):
    trainer = unstarted.trainer().launch().train(rising(9), 1, after=deliver)
    assert len(hook.about("checkpoint")) == 5
    assert [bool(event.held_until) for event in unstarted.of("checkpoint")] == [False] * 5 + [True] * 4
    trainer.train([90] * 3, gap=190, after=deliver)
    assert [message["title"] for message in hook.messages[5:]] == ["run: 4 new checkpoints"]


def test_an_alarm_takes_the_waiting_checkpoints_along(unstarted, hook, deliver):
    trainer = unstarted.trainer().launch().train(rising(20), 2)
    deliver()
    trainer.train([0] * 3, 1, after=deliver)
    last = hook.messages[-1]
    assert (last["title"], last["type"]) == ("run: reward regression", "warning")
    assert "new checkpoint" in last["message"] and last["attachments"][0]["mimetype"] == "image/png"
    assert Outbox(unstarted.database).unsent() == {}


def test_a_day_of_outage_loses_nothing_and_keeps_the_original_times(unstarted, hook, deliver):
    hook.status = 503
    trainer = unstarted.trainer().launch().train(rising(20) + [0] * 3)
    deliver()
    fell_at = numbers.local(unstarted.of("regression")[0].time)
    trainer.train([100] * 3).exit()
    deliver(after=86400)
    assert Journal(unstarted.database).after(0)[1].deliveries[0].error == "the service is down (HTTP 503)"
    hook.status = 200
    deliver(after=300)
    [message] = hook.messages
    assert message["message"].index("regression") < message["message"].index("recovered")
    assert f"{fell_at:%H:%M}, {fell_at.day} {fell_at:%b} reward regression" in message["message"]


def test_a_rate_limit_is_backed_off_from(unstarted, hook, deliver):
    hook.status = 429
    unstarted.trainer().launch()
    for _ in range(16):
        deliver()
    assert len(hook.requests) == 3


def test_backoff_is_bounded():
    assert [backoff(failures) for failures in (1, 2, 3, 10_000)] == [2, 4, 8, 300]


def test_each_destination_has_its_own_events_and_runs(unstarted):
    unstarted.destinations += [
        Destination("ends", "json://127.0.0.1/a", events=("ended_early",)),
        Destination("mine", "json://127.0.0.1/b", runs=("mine-*",)),
    ]
    unstarted.start()
    for name in ("mine-1", "theirs"):
        unstarted.trainer(name).launch().exit(save=False)
    unstarted.look()
    owed = {
        name: [(event.run, event.event) for _, event in Outbox(unstarted.database).due(name, unstarted.clock.now, 600)]
        for name in ("ends", "mine")
    }
    assert owed == {
        "ends": [("mine-1", "ended_early"), ("theirs", "ended_early")],
        "mine": [("mine-1", "started"), ("mine-1", "ended_early")],
    }


def test_a_service_that_refuses_the_picture_gets_the_text(hook):
    hook.refuses = lambda body: b"image/png" in body
    assert Transport().send(Destination("hook", hook.url), sample("box")) is None
    assert [message["attachments"] for message in hook.messages] == [[]]


def test_optional_does_not_turn_a_failure_into_a_success(hook):
    hook.status = 404
    assert "HTTP 404" in Transport().send(Destination("hook", f"{hook.url}?optional=yes"), sample("box"))


def test_a_send_that_hangs_is_cut_off(hook):
    hook.answering.clear()
    assert Transport(timeout=3).send(Destination("hook", f"{hook.url}?rto=60"), sample("box")) == "no answer within 3 s"


def test_an_event_of_an_unknown_kind_is_sent_and_shown(unstarted, hook, deliver):
    Journal(unstarted.database).append(Event("solar_flare", unstarted.clock.now, "run", "/run", ""), ["hook"], 0)
    deliver()
    assert [message["title"] for message in hook.messages] == ["run: solar flare"]
    (unstarted.folder / "home").mkdir()
    assert "solar flare" in Home(unstarted.folder / "home").run("log", "--state-dir", unstarted.state).out
