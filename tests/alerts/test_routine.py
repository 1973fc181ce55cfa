"""With no settings, routine news grows rare, and delays no alarm."""

from itertools import pairwise

import pytest
from support.post import Inbox, Post, table

from mlagents_monitor.tracking.events import Event

MINUTE, HOUR, DAY = 60, 3600, 86400


@pytest.fixture
def post(unstarted):
    config = "stall_after = '30d'\nplateau = {patience = '30d'}\n" + table("json://127.0.0.1/")
    return Post(unstarted, config, lambda: Inbox(unstarted.clock))


def train(post, trainers, hours):
    for _ in range(hours * 3):
        for trainer in trainers:
            trainer.train([trainer.step / 1000], 1, gap=0)
        post.wait(20 * MINUTE, every=10 * MINUTE)


def test_the_pause_between_checkpoints_grows_and_runs_of_any_age_share_a_message(unstarted, post):
    inbox, old = post.couriers[0].transport, unstarted.trainer("old", max_steps=10**7).launch()
    train(post, [old], 7)
    train(post, [old, unstarted.trainer("young", max_steps=10**7).launch()], 19)
    times = [time for time, _ in inbox.messages]
    assert round(max(b - a for a, b in pairwise(times)) / HOUR) == 6 and len(times) < 25
    last = inbox.messages[-1][1]
    assert last.title == "News of 2 runs" and last.body.count("18 new checkpoints") == 2
    # The time that the console gives is the time at which it goes, unless it goes along with the batch before.
    sent = {event["id"]: time for time, message in inbox.messages for event in message.data}
    waited = [sent[e.id] - e.held_until for e in unstarted.of("checkpoint") if e.held_until and e.id in sent]
    assert sum(seconds >= 0 for seconds in waited) > 80 and max(waited) < 11 * MINUTE


def test_no_day_has_over_50_routine_messages_none_is_lost_and_an_alarm_does_not_wait(unstarted, post):
    messages = []
    for number in range(200):
        if number % 60 == 59:
            messages += post.couriers[0].transport.messages
            post.start()
        unstarted.monitor.tell(Event("started", unstarted.clock.now, f"run-{number}", f"/{number}", "launch"))
        post.deliver(after=10 * MINUTE)
    unstarted.monitor.tell(Event("died", unstarted.clock.now, "run-199", "/199", "launch"))
    post.deliver()
    assert post.couriers[0].transport.messages[-1][1].title == "run-199: died"
    post.deliver(after=HOUR)
    times = [time for time, message in messages + post.couriers[0].transport.messages if message.severity == "info"]
    assert max(sum(start <= time < start + DAY for time in times) for start in times) in range(40, 51)
    assert max(b - a for a, b in pairwise(times)) < 2 * HOUR and post.unsent() == {}
