"""One run for the tests of a rule. Its numbers go through real files, the real reader and the stored state."""

from mlagents_monitor.config import load
from mlagents_monitor.monitor.follower import Follower, Record
from mlagents_monitor.results.discovery import Location, list_run
from mlagents_monitor.store import decode, encode
from mlagents_monitor.text import wording
from mlagents_monitor.tracking.facts import Gone

from .training import Clock, Trainer


class Feeder:
    def __init__(self, folder, config="", max_steps=10**6, **settings):
        """`config` is the monitor's, and `settings` are the trainer's."""
        (folder / "config.toml").write_text(config, "utf-8")
        self.settings = load(str(folder / "config.toml"), [str(folder)], str(folder.parent / "state"))
        self.clock, self.events, self.follower = Clock(), [], None
        self.trainer = Trainer(folder / "run", self.clock, max_steps=max_steps)
        self.trainer.settings = "".join(f"\t{name}:\t{value}\n" for name, value in settings.items()).encode()
        self.launch()

    @property
    def run(self):
        return self.follower.run

    @property
    def behavior(self):
        return self.run.behaviors["Walker"]

    def look(self):
        """As a monitor that has just been restarted. It skims, which drops every stat that no rule has asked for."""
        record = self.follower and decode(encode(self.follower.record), Record)
        location = Location(str(self.trainer.folder), "run")
        follower = self.follower = Follower(location, self.settings, _fail, record, patient=False)
        listing = list_run(location)
        follower.reader.survey(listing, self.clock.now, history=True)
        follower.reader.survey_old_models(listing, self.clock.now + 1)
        for fact in follower.reader.drain(skim=True):
            self.events += follower.tracker.feed(fact, fact.time)
        return self

    def wait(self, seconds):
        self.clock.advance(seconds)
        self.events += self.follower.tracker.tick(self.clock.now)
        return self

    def launch(self):
        self.trainer.launch()
        return self.look()

    def train(self, rewards, stats=None, gap=10):
        """A summary for each reward. `stats` has, by tag, a value for each summary, or one for all.

        A reward of None is a summary in which no episode ended. A list is the rewards of a summary's episodes.
        """
        for at, reward in enumerate(rewards):
            tags = {tag: value[at] if isinstance(value, list) else value for tag, value in (stats or {}).items()}
            self.trainer.summary(reward, gap, tags)
        return self.look()

    def stats(self, tag, values):
        return self.train([1] * len(values), {tag: values})

    def save(self, size=100):
        self.trainer.checkpoint(size)
        return self.look()

    def exit(self):
        self.trainer.exit()
        return self.look()

    def kill(self):
        self.events += self.follower.tracker.feed(Gone(self.clock.now, self.trainer.events.name), self.clock.now)
        return self

    def of(self, kind):
        return [event for event in self.events if event.event == kind]

    def text(self, kind):
        """The last alert of that kind."""
        event = self.of(kind)[-1]
        return "\n".join([wording.title(event), *wording.body(event, self.clock.now)])

    def story(self):
        return " ".join(event.event for event in self.events if event.event not in ("progress", "checkpoint"))


def _fail(path, problem):
    raise AssertionError(f"{path}: {problem}")
