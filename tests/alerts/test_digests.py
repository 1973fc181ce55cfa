"""Digests and reminders: the messages that time brings about."""

import base64
import io
import shutil
import time
from datetime import datetime

import pytest
from PIL import Image
from support.post import Post, table, titles
from support.training import Clock, Trainer, rising

CALM = "stall_after = '30d'\n"
HOUR = 3600


def test_a_run_that_trains_for_days_is_heard_of_each_morning_and_not_once_it_is_over(unstarted, hook):
    unstarted.trainer("old").launch().train(rising(5)).exit()
    unstarted.clock.now = datetime(2024, 6, 3, 12).timestamp()
    post = Post(unstarted, CALM + table(hook.url, digest="08:00"))
    trainer = unstarted.trainer("worm", max_steps=50_000).launch()
    trainer.train([10] * 20 + [20] * 24, 1, gap=HOUR, after=post.deliver)
    assert titles(hook) == ["worm: started", "Digest: worm training", "Digest: worm training"]
    line = hook.messages[-1]["message"].splitlines()[1]
    assert line.startswith("worm: training at step 44k of 50k (+24k), about 6 h") and "reward 20 (was 10" in line
    trainer.train([20] * 6).exit()
    post.wait(72 * HOUR, every=6 * HOUR)
    assert titles(hook)[3:] == ["worm: completed", "Digest: worm completed"]


def test_a_digest_has_the_runs_of_its_destination_and_a_chart_of_them_all(unstarted, hook):
    post = Post(unstarted, CALM + table(hook.url, digest="4h", events=[], runs="mine-*", chart=True))
    for name in ("mine-1", "mine-2", "mine-走", "theirs"):
        trainer = unstarted.trainer(name).launch().train(rising(10))
    post.deliver()
    post.deliver(after=4 * HOUR)
    [message] = hook.messages
    assert message["title"] == "Digest: 3 training" and "3. mine-走: training" in message["message"]
    assert {(event["event"], event["state"]) for event in message["events"]} == {("digest", "running")}
    assert Image.open(io.BytesIO(base64.b64decode(message["attachments"][0]["base64"]))).size == (900, 415)
    trainer.train([100])
    post.deliver(after=4 * HOUR)
    assert len(hook.messages) == 1


def test_a_digest_shows_a_stat_that_should_fall_with_its_own_sign_and_names_a_nan(unstarted, hook):
    metric = "[[metric]]\ntag = 'Stats/Crashes'\ngoal = 'min'\nruns = 'car'\n"
    post = Post(unstarted, CALM + metric + table(hook.url, digest="4h", events=[]))
    car = unstarted.trainer("car").launch()
    unstarted.trainer("worm").launch().train([1, 2, float("nan")])
    for crashes in (9, 4):
        car.summary(1, tags={"Stats/Crashes": crashes})
        post.deliver()
        post.deliver(after=4 * HOUR)
    assert "gave NaN" in hook.messages[0]["message"] and "Stats/Crashes 4 (was 9" in hook.messages[1]["message"]


def test_a_digest_outlasts_a_restart_and_an_outage_and_comes_once(unstarted, hook):
    post = Post(unstarted, CALM + table(hook.url, digest="4h", events=[]))
    unstarted.trainer().launch().train(rising(10), after=post.deliver)
    unstarted.clock.advance(3 * HOUR)
    post.start()
    hook.status = 503
    post.deliver(after=HOUR)
    hook.status = 200
    post.deliver(after=10)
    post.start()
    assert titles(hook) == ["Digest: run training"] and len(hook.requests) == 2


def test_a_digest_waits_for_the_end_of_quiet_hours(unstarted, hook):
    unstarted.clock.now = datetime(2024, 6, 3, 22).timestamp()
    post = Post(unstarted, CALM + table(hook.url, digest="2h", quiet="23:00-07:00", events=[]))
    trainer = unstarted.trainer().launch().train([1] * 8, gap=HOUR, after=post.deliver)
    assert not hook.messages
    trainer.train([1], gap=HOUR, after=post.deliver)
    assert len(hook.messages) == 1


def test_a_monitor_that_starts_in_quiet_hours_has_that_night_in_its_first_digest(unstarted, hook):
    unstarted.clock.now = datetime(2024, 6, 3, 23, 30).timestamp()
    post = Post(unstarted, CALM + table(hook.url, digest="08:00", quiet="23:00-07:00", events=[]))
    unstarted.trainer(max_steps=3000).launch().train(rising(3), gap=600, after=post.deliver).exit()
    post.wait(9 * HOUR, every=HOUR)
    assert titles(hook) == ["Digest: run completed"]


@pytest.fixture
def post(unstarted, hook):
    return Post(unstarted, "stall_after = '1h'\n" + table(hook.url, remind="2h", events=["stalled", "regression"]))


def test_a_stall_that_was_missed_is_repeated_until_the_run_moves_again(unstarted, hook, post):
    trainer = unstarted.trainer().launch().train(rising(5), after=post.deliver)
    post.wait(4 * HOUR, every=HOUR)
    post.start()
    post.wait(HOUR, every=HOUR)
    assert titles(hook) == ["run: stalled", *["Reminder: run is still stalled"] * 2]
    assert "No progress for 5 h" in hook.messages[-1]["message"] and hook.messages[-1]["events"][0]["reminder"]
    trainer.train([80] * 6, gap=HOUR / 2, after=post.deliver)
    assert len(hook.messages) == 3


@pytest.mark.parametrize("end", ["recovery", "exit", "deletion"])
def test_a_regression_is_repeated_with_todays_figures_until_it_is_over(unstarted, hook, post, end):
    trainer = unstarted.trainer().launch().train([100] * 20 + [0] * 3, after=post.deliver)
    trainer.train([7] * 5, gap=HOUR / 2, after=post.deliver)
    assert titles(hook) == ["run: reward regression", "Reminder: run still has its reward regression"]
    assert "Walker is now at reward 7, from a best of 100" in hook.messages[1]["message"]
    if end == "recovery":
        trainer.train([100] * 12, gap=HOUR / 3, after=post.deliver)
    else:
        trainer.exit() if end == "exit" else shutil.rmtree(trainer.folder)
        post.wait(4 * HOUR, every=HOUR)
    assert len(hook.messages) == 2


@pytest.mark.parametrize("how", ["paths", "exclude"])
def test_there_is_no_reminder_of_a_run_while_it_is_not_watched(unstarted, hook, post, how):
    unstarted.trainer().launch().train(rising(5), after=post.deliver)
    post.wait(2 * HOUR, every=HOUR)
    config, unstarted.paths = unstarted.config, [unstarted.folder / "other" if how == "paths" else unstarted.results]
    post.start("exclude = 'run'\n" * (how == "exclude") + config)
    post.wait(6 * HOUR, every=2 * HOUR)
    assert titles(hook) == ["run: stalled"]
    if how == "paths":
        unstarted.paths = [unstarted.results]
        post.start()
        assert titles(hook)[1:] == ["Reminder: run is still stalled"]


def test_all_that_is_open_shares_one_reminder_which_after_a_day_comes_daily(unstarted, hook, post):
    for name in "abc":
        unstarted.trainer(name).launch().train(rising(5), after=post.deliver)
    post.wait(4 * 24 * HOUR, every=2 * HOUR)
    assert titles(hook)[3:] == ["Reminder: a is still stalled, and 2 more"] * 14


def test_status_sends_a_digest_of_the_last_days_runs_now(home, hook):
    Trainer(home.results / "old", Clock()).launch().train(rising(5)).exit()
    Trainer(home.results / "worm", Clock(time.time() - 100)).launch().train(rising(5))
    done = home.run("status", "--send", "--notify", hook.url)
    [message] = hook.messages
    assert message["title"] == "Digest: worm training" and message["attachments"]
    assert "old" in done.out and "Sent a digest to json-" in done.err
