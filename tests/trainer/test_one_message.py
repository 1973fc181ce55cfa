"""One stop is one message, and no alert says to stop a run that is being stopped."""

import pytest
from support.command import wait_for
from support.post import Post, table, titles
from support.training import RealClock, rising

from mlagents_monitor.alerts.stages import STOP_BEGINS, STOP_TAKES
from mlagents_monitor.monitor.actions import SAVES_WITHIN, actors
from mlagents_monitor.monitor.safe_stop import ask_to_stop, trainer_of
from mlagents_monitor.monitor.tasks import Context
from mlagents_monitor.results.discovery import list_run, locate

PATIENT = 'stall_after = "1d"\n[plateau]\npatience = "8k"\n'
STOP = '[[action]]\non = "plateau"\nstop = true\n'
LEVEL = [*rising(12), *[100.0] * 30]
NEWS = ["plateau", "action", "ended_early"]


class Scene:
    """A trainer that has levelled off. The courier has seen that before the action has, as it can in a monitor."""

    def __init__(self, watcher, trainers, config):
        watcher.clock = RealClock(-1)
        self.watcher, self.post = watcher, Post(watcher, PATIENT + config)
        context = Context(watcher.settings, watcher.destinations, watcher.database, watcher.monitor)
        self.actors, watcher.clock = [*actors(context, watcher.clock.now)], RealClock()
        trainers.start("run", "--then", f"trainer.train({LEVEL})")
        wait_for(lambda: watcher.look() or watcher.of("plateau"))

    def step(self, later=0.0):
        self.watcher.clock.offset += later
        self.post.deliver()
        for actor in self.actors:
            while actor.step(self.watcher.clock.now) == 0:
                pass
        self.post.deliver()


@pytest.mark.parametrize(
    ("events", "title", "words"),
    [
        (NEWS, "no longer improving, then ended early", "The monitor stopped it because it was no longer improving"),
        (["ended_early"], "ended early", "The monitor stopped it because it was no longer improving"),
        (["action"], "stopping it", "asked the trainer to save and exit, because it was no longer improving"),
        (["plateau", "action"], "no longer improving", "asked the trainer to save and exit, because"),
        (["plateau"], "no longer improving", "The monitor is stopping it"),
    ],
)
def test_a_stop_is_one_message_whatever_the_destination_wants(unstarted, trainers, hook, events, title, words):
    (slow := unstarted.folder / "run.slow").touch()
    scene = Scene(unstarted, trainers, STOP + table(hook.url, events=events))
    scene.step()
    scene.step(later=3 * (events == ["plateau"]))
    slow.unlink()
    wait_for(lambda: scene.step() or unstarted.of("ended_early"))
    [message] = hook.messages
    assert message["title"] == f"run: {title}" and words in message["message"]
    assert "mlagents-monitor stop" not in message["message"] and scene.post.unsent() == {}
    assert ("asked the trainer" in message["message"]) == ("action" in events and "ended_early" not in events)
    assert {event["event"] for event in message["events"]} == {*events} and "stop" not in message["events"][0]


def test_a_trainer_that_does_not_exit_holds_up_no_alert(unstarted, trainers, hook):
    (unstarted.folder / "run.slow").touch()
    scene = Scene(unstarted, trainers, STOP + table(hook.url, events=NEWS))
    scene.step()
    scene.step(later=STOP_TAKES)
    scene.step(later=SAVES_WITHIN)
    assert titles(hook) == ["run: no longer improving", "run: could not be stopped"]
    assert "mlagents-monitor stop" not in hook.messages[0]["message"]


@pytest.mark.parametrize("events", [NEWS, ["plateau"]])
def test_a_stop_that_fails_holds_up_no_alert(unstarted, hook, events):
    post = Post(unstarted, PATIENT + STOP + table(hook.url, events=events))
    context = Context(unstarted.settings, unstarted.destinations, unstarted.database, unstarted.monitor)
    [actor] = actors(context, unstarted.clock.now)
    unstarted.trainer().launch().train(LEVEL)  # On another host.
    post.deliver()
    actor.step(unstarted.clock.now)
    post.deliver(after=0 if "action" in events else STOP_BEGINS)
    [message] = hook.messages
    assert ("could not stop the trainer" if "action" in events else "To save and stop") in message["message"]


def test_an_alarm_after_the_owners_stop_does_not_offer_another(unstarted, trainers, hook):
    (unstarted.folder / "run.slow").touch()
    scene = Scene(unstarted, trainers, table(hook.url, events=["plateau"]))
    listing = list_run(location := locate(str(unstarted.results / "run")))
    assert ask_to_stop(location.path, listing, trainer_of(location.path, listing), unstarted.clock.now, "stop")
    scene.step()
    [message] = hook.messages
    assert "stop` is stopping it" in message["message"] and "To save and stop" not in message["message"]


def test_an_alarm_that_is_sent_after_the_ending_does_not_offer_a_stop(unstarted, hook):
    post = Post(unstarted, PATIENT + table(hook.url, events=["plateau"]))
    unstarted.trainer().launch().train(LEVEL).exit()
    post.deliver()
    [message] = hook.messages
    assert "It has ended since." in message["message"] and "To save and stop" not in message["message"]
