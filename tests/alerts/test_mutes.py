import math
import shutil

import pytest
from support.command import wait_for
from support.post import Post, table, titles
from support.training import RealClock, Trainer, rising

from mlagents_monitor.store.records import EVERYTHING

HOUR = 3600


@pytest.fixture
def post(unstarted, hook):
    return Post(unstarted, "stall_after = '30d'\n" + table(hook.url))


def test_a_muted_run_is_journaled_and_not_sent_through_a_restart_until_its_time_is_up(unstarted, hook, post):
    trainer, now = unstarted.trainer("noisy"), unstarted.clock.now
    post.mutes.add(str(unstarted.results.resolve() / "noisy"), now, now + 2 * HOUR)
    trainer.launch().train(rising(20), after=post.deliver)
    post.start()
    trainer.train([0] * 3 + [100] * 12, after=post.deliver)
    unstarted.trainer("other").launch()
    post.wait(2 * HOUR, every=HOUR)
    trainer.train([0] * 3, after=post.deliver)
    assert titles(hook) == ["other: started", "noisy: reward regression"] and post.unsent() == {}
    assert post.states()[:2] == [("noisy", "started", "muted"), ("noisy", "regression", "muted")]
    post.deliver(after=31 * 24 * HOUR)
    assert "muted" not in {state for _, _, state in post.states()}


def test_an_alert_from_before_the_mute_waits_for_its_end(unstarted, hook, post):
    hook.status = 503
    unstarted.trainer().launch()
    post.deliver()
    hook.status = 200
    post.mutes.add(EVERYTHING, unstarted.clock.now + 0.1, math.inf)
    post.wait(72 * HOUR, every=12 * HOUR)
    assert not hook.messages
    post.mutes.lift(EVERYTHING, unstarted.clock.now)
    post.deliver()
    assert titles(hook) == ["run: started"]


def test_a_mute_silences_reminders_and_digests_and_a_stall_that_outlasts_it_is_told_and_reminded_of(unstarted, hook):
    post = Post(unstarted, "stall_after = '1h'\n" + table(hook.url, remind="2h", digest="1h"))
    post.mutes.add(str(unstarted.results.resolve() / "run"), unstarted.clock.now, unstarted.clock.now + 6.5 * HOUR)
    unstarted.trainer().launch().train(rising(5), after=post.deliver)
    post.wait(7 * HOUR, every=HOUR)
    assert titles(hook) == ["run: stalled"]
    post.wait(2 * HOUR, every=HOUR)
    assert titles(hook)[1:] == ["Reminder: run is still stalled"]


def hang(trainer, post):
    post.deliver(after=2 * HOUR)


def train(*rewards):
    return lambda trainer, post: trainer.train(list(rewards), after=post.deliver)


def summaries(reward, entropy):
    return lambda trainer, post: [trainer.summary(reward, tags={"Policy/Entropy": entropy}) for _ in range(16)]


@pytest.mark.parametrize("goes_on", [True, False])
@pytest.mark.parametrize(
    ("kind", "begin", "end"),
    [
        ("stalled", hang, train(100)),
        ("regression", train(0, 0, 0), train(*[100] * 12)),
        ("non_finite", train(math.nan), train(*[100] * 12)),
        ("no_episodes", summaries(None, 1), train(100)),
        ("out_of_bounds", summaries(100, 0), summaries(100, 1)),
        ("ended_early", lambda trainer, post: trainer.exit(save=False), lambda trainer, post: trainer.launch()),
    ],
)
def test_an_alarm_is_sent_after_its_mute_if_it_still_holds(unstarted, hook, kind, begin, end, goes_on):
    bound = "[[bound]]\ntag = 'Policy/Entropy'\nmin = 0.5\n"
    post = Post(unstarted, "stall_after = '1h'\n" + bound + table(hook.url))
    post.mutes.add(EVERYTHING, unstarted.clock.now, math.inf)
    trainer = unstarted.trainer(max_steps=10**7).launch().train([100] * 20)
    for act in (begin,) if goes_on else (begin, end):
        post.deliver()
        act(trainer, post)
    post.start()
    assert unstarted.of(kind) and not hook.requests and post.unsent() == {}
    post.mutes.lift(EVERYTHING, unstarted.clock.now)
    post.deliver()
    told = [event["id"] for message in hook.messages for event in message["events"]]
    assert told == ([unstarted.of(kind)[-1].id] if goes_on else [])


def test_of_two_hangs_in_a_mute_only_the_one_that_lasts_is_sent(unstarted, hook):
    post = Post(unstarted, "stall_after = '1h'\n" + table(hook.url))
    post.mutes.add(EVERYTHING, unstarted.clock.now, unstarted.clock.now + 5 * HOUR)
    unstarted.trainer().launch().train([1, 2], after=lambda: post.wait(2 * HOUR, every=HOUR))
    post.deliver(after=HOUR)
    assert [event["id"] for event in hook.messages[0]["events"]] == [unstarted.of("stalled")[1].id]


def test_what_the_last_release_muted_stays_muted(unstarted, hook, post):
    post.mutes.add(EVERYTHING, now := unstarted.clock.now, now + HOUR)
    unstarted.trainer().launch().train([100] * 20 + [0] * 3)
    unstarted.look()
    unstarted.database.query("UPDATE outbox SET held = 'muted', held_until = ?", unstarted.clock.now)
    post.start()
    post.deliver(after=HOUR)
    assert unstarted.of("regression") and not hook.requests


def test_mute_and_unmute_act_on_the_running_monitor_and_log_marks_what_was_muted(home, hook):
    trainer, state = Trainer(home.results / "worm", RealClock()), ["--state-dir", home.state]
    watch = home.watch("--notify", hook.url, "--verbose")
    trainer.launch()
    wait_for(lambda: hook.about("started"))
    (home.folder / "elsewhere").mkdir()
    assert "worm is muted until" in home.run("mute", "worm", "--for", "2h", "--path", "elsewhere", *state).out
    trainer.train(rising(20) + [0] * 3)
    wait_for(lambda: watch.said("reason=muted_alarm"))
    assert home.json("log", "--event", "regression", *state)[0]["deliveries"][0]["state"] == "muted"
    assert "[muted, not sent to json-" in home.run("log", "--event", "regression", *state).out
    assert len(hook.requests) == 1
    assert home.run("unmute", *state).out == "Nothing is muted now.\n"
    Trainer(home.results / "other", RealClock()).launch()
    wait_for(lambda: hook.about("worm", "regression"))
    assert not watch.said("state_not_saved")


def test_mute_names_its_problem_and_takes_an_older_releases_state(home, data):
    assert "no monitor has used" in home.run("mute", "--state-dir", home.state, code=1).err
    home.state.mkdir()
    shutil.copy(data / "format-1/state.sqlite3", home.state)
    assert "Everything is muted" in home.run("mute", "--state-dir", home.state).out
