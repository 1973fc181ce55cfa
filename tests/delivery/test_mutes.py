import math
import shutil
import time

import pytest
from support.command import wait_for
from support.post import Post, table, titles
from support.training import RealClock, Trainer, rising

from mlagents_monitor.store.mutes import EVERYTHING

HOUR = 3600


@pytest.fixture
def post(unstarted, hook):
    return Post(unstarted, "stall_after = '30d'\n" + table(hook.url))


def test_a_muted_run_is_journaled_and_not_sent_through_a_restart_until_its_time_is_up(unstarted, hook, post):
    trainer, now = unstarted.trainer("noisy"), unstarted.clock.now
    post.mutes.add(str(unstarted.results.resolve() / "noisy"), now, now + 2 * HOUR)
    trainer.launch().train(rising(20), after=post.deliver)
    post.start()
    trainer.train([0] * 3, after=post.deliver)
    unstarted.trainer("other").launch()
    post.wait(2 * HOUR, every=HOUR)
    trainer.train([100] * 3, after=post.deliver)
    assert titles(hook) == ["other: started", "noisy: reward recovered"] and post.unsent() == {}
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


def test_a_mute_silences_reminders_and_digests_and_a_stall_in_it_is_reminded_of_afterwards(unstarted, hook):
    post = Post(unstarted, "stall_after = '1h'\n" + table(hook.url, remind="2h", digest="1h"))
    post.mutes.add(str(unstarted.results.resolve() / "run"), unstarted.clock.now, unstarted.clock.now + 6.5 * HOUR)
    unstarted.trainer().launch().train(rising(5), after=post.deliver)
    post.wait(7 * HOUR, every=HOUR)
    assert titles(hook) == ["Reminder: run is still stalled"]


def test_mute_and_unmute_act_on_the_running_monitor_and_log_marks_what_was_muted(home, hook):
    trainer, state = Trainer(home.results / "worm", RealClock()), ["--state-dir", home.state]
    watch = home.watch("--notify", hook.url, "--verbose")
    trainer.launch()
    wait_for(lambda: hook.about("started"))
    (home.folder / "elsewhere").mkdir()
    assert "worm is muted until" in home.run("mute", "worm", "--for", "2h", "--path", "elsewhere", *state).out
    trainer.train(rising(20) + [0] * 3)
    wait_for(lambda: watch.said("reason=muted"))
    assert home.run("unmute", *state).out == "Nothing is muted now.\n"
    time.sleep(0.05)
    trainer.train([100] * 3)
    wait_for(lambda: hook.about("recovered"))
    assert not hook.about("regression") and not watch.said("state_not_saved")
    assert "[muted, not sent to json-" in home.run("log", "--event", "regression", *state).out


def test_mute_names_its_problem_and_leaves_an_older_monitors_state_alone(home, data):
    assert "no monitor has used" in home.run("mute", "--state-dir", home.state, code=1).err
    home.state.mkdir()
    shutil.copy(data / "format-1/state.sqlite3", home.state)
    assert "older monitor" in home.run("mute", "--state-dir", home.state, code=1).err
    assert (home.state / "state.sqlite3").read_bytes() == (data / "format-1/state.sqlite3").read_bytes()
