"""A sweep's runs send only what needs a person."""

import sys
import time
from contextlib import closing

import pytest
from msgspec import structs
from support.command import idle_process
from support.post import Post, table, titles
from support.training import rising
from support.watching import Watcher

from mlagents_monitor.config import destinations, load
from mlagents_monitor.monitor.launch_claims import Cause, LaunchNote, record_launch
from mlagents_monitor.store import Journal
from mlagents_monitor.tracking.events import Event

CUT = Cause("stopped", stopped_by="sweep", trigger="behind")
KILLED_SWEEP = """
import sys, time
from mlagents_monitor.monitor.launch_claims import LaunchNote, record_launch
record_launch(sys.argv[1], "1", LaunchNote(float(sys.argv[2]), sys.argv[3], int(sys.argv[4]), in_sweep=True))
print(flush=True)
time.sleep(300)
"""


@pytest.fixture
def post(unstarted, hook):
    return Post(unstarted, table(hook.url))


class SweepLaunch:
    """A launch with the notes that a sweep writes of it. The first has no pid."""

    def __init__(self, watcher, **options):
        self.trainer, self.note = watcher.trainer("lr/1", **options), LaunchNote(watcher.clock.now, in_sweep=True)
        self.write()
        self.trainer.launch()

    def write(self, **changes):
        self.note = structs.replace(self.note, **changes)
        record_launch(str(self.trainer.folder.resolve()), "1", self.note)

    def end(self, outcome=CUT):
        self.trainer.exit()
        self.write(host=self.trainer.host, pid=self.trainer.pid, ended=self.trainer.clock.now, outcome=outcome)


def test_routine_news_is_only_journaled_until_the_owner_trains_the_run_on(unstarted, hook, post):
    launch = SweepLaunch(unstarted)
    launch.trainer.train(rising(20) + [0] * 3, 2, after=post.deliver)
    launch.end()
    post.deliver(after=3600)
    assert unstarted.story() == "started regression ended_early" and not hook.messages
    assert "Its sweep cut it short because it was clearly behind" in unstarted.text("ended_early")
    journaled = [entry.event for entry in Journal(unstarted.database).after(0)]
    assert sum(event.event == "checkpoint" and not event.held_until for event in journaled) == 12
    launch.trainer.launch().train([0])
    unstarted.trainer("other").launch().train([0])
    post.deliver()
    assert {(run, kind) for run, kind, _ in post.states()} == {("lr/1", "resumed"), ("other", "started")}


def test_a_monitor_that_passes_the_events_on_is_as_quiet(unstarted, hook, tmp_path):
    unstarted.start()
    with closing(Watcher(tmp_path / "second")) as beside:
        beside.state, beside.paths, beside.clock = unstarted.state, unstarted.paths, unstarted.clock
        post = Post(beside, table(hook.url))
        launch = SweepLaunch(unstarted)
        launch.trainer.train(rising(4), 2, after=unstarted.look)
        unstarted.trainer("other").launch().train([0], after=unstarted.look)
        post.deliver()
        assert beside.story("lr/1") == "started" and titles(hook) == ["other: started"]


@pytest.mark.parametrize(("more", "last"), [([], "ended early"), ([90], "unstalled, moving again")])
def test_a_stall_is_told_and_so_is_what_takes_it_back(unstarted, hook, post, more, last):
    launch = SweepLaunch(unstarted)
    launch.trainer.train(rising(5), after=post.deliver)
    post.deliver(after=900)
    launch.trainer.train(more, after=post.deliver)
    launch.end()
    post.deliver()
    assert titles(hook) == ["lr/1: stalled", f"lr/1: {last}"]


def test_a_death_is_told_once_the_sweep_has_been_killed(unstarted, hook, process):
    unstarted.clock.now = time.time()
    post, trainer = Post(unstarted, table(hook.url)), unstarted.trainer("lr/1", **process.identity)
    words = trainer.folder.resolve(), unstarted.clock.now, trainer.host, trainer.pid
    with idle_process((sys.executable, "-c", KILLED_SWEEP, *map(str, words))) as sweep:
        trainer.launch().train(rising(3), after=post.deliver)
        sweep.kill()
    process.kill()
    process.wait()
    post.deliver()
    assert titles(hook) == ["lr/1: died"]


def test_the_end_of_a_sweep_reaches_whoever_listed_an_ending(unstarted, hook):
    lists = {"endings": ["stalled", "completed"], "stalls": ["stalled"], "no": ["completed", "!sweep_ended"]}
    post = Post(unstarted, "".join(table(f"{hook.url}/{name}", name, events=kinds) for name, kinds in lists.items()))
    wanting = [d.name for d in destinations(load(str(unstarted.folder / "config.toml"))) if "sweep_ended" in d.events]
    ended = Event("sweep_ended", unstarted.clock.now, "lr", str(unstarted.results / "lr"), "", error="all failed")
    unstarted.monitor.tell(ended)
    post.deliver()
    assert wanting == ["endings"] and titles(hook) == ["lr: the sweep has no winner"]
