"""The monitor's loop in this process, stepped with a clock that the test holds."""

import os

from msgspec import structs

from mlagents_monitor.config import load
from mlagents_monitor.config.settings import GUEST, RESIDENT
from mlagents_monitor.monitor.kept_models import Keeper
from mlagents_monitor.monitor.loop import Monitor
from mlagents_monitor.store import Database
from mlagents_monitor.text import wording

from .training import Clock, Trainer

ROUTINE = ("found", "progress", "checkpoint")


class Watcher:
    def __init__(self, folder):
        self.folder, self.clock = folder, Clock()
        self.results, self.state = folder / "results", folder / "state"
        self.results.mkdir(parents=True)
        self.events, self.warnings, self.destinations = [], [], []
        self.config, self.paths, self.database = "", [self.results], None

    def start(self, config=None, in_portions=False, rank=RESIDENT):
        """Or restart: nothing in memory is carried over."""
        self.close()
        self.config = self.config if config is None else config
        (self.folder / "config.toml").write_text(self.config, "utf-8")
        self.settings = load(str(self.folder / "config.toml"), [*map(str, self.paths)], str(self.state), poll="0.2s")
        self.settings = structs.replace(self.settings, rank=rank)
        self.state.mkdir(exist_ok=True)
        self.database = Database(self.state, lambda path: path.unlink())
        self.keeper = Keeper(self.settings.best_folder, self.settings.written.best_model.max_size, self.warn)
        self.monitor = Monitor(
            self.settings, self.destinations, self.database, self.keeper, self, self.warn, 0 if rank == GUEST else None
        )
        self.clock.advance(1)
        self.monitor.first_look(self.clock.now, in_portions)
        return self

    def close(self):
        if self.database:
            self.database.close()

    def look(self, after=0.0):
        """Long enough for a new run or model to settle."""
        self.clock.advance(after)
        for _ in range(3):
            self.clock.advance(0.25)
            while self.monitor.step(self.clock.now) == 0:
                pass
            while self.keeper.step():
                pass

    def trainer(self, name="run", **options):
        return Trainer(self.results / name, self.clock, **options)

    def save(self, text, name="run/training_status.json"):
        path = self.results / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        os.utime(path, (self.clock.now,) * 2)
        self.look()

    def of(self, *kinds):
        return [event for event in self.events if event.event in kinds]

    def story(self, run=None):
        return " ".join(e.event for e in self.events if e.event not in ROUTINE and run in (None, e.run))

    def steps(self, kind="checkpoint"):
        return [event.behavior.step for event in self.of(kind)]

    def text(self, kind):
        events = self.of(kind)[-1:]
        self.keeper.confirm(events)
        [event] = events
        return "\n".join([wording.title(event), *wording.body(event, self.clock.now)])

    def kept(self):
        return sorted(
            path.name for path in (self.state / "best").rglob("*") if path.is_file() and path.suffix != ".json"
        )

    def warn(self, path, problem):
        if (path, problem) not in self.warnings:
            self.warnings.append((path, problem))

    def found(self, events):
        self.events += events

    committed = found

    def store_failed(self, error):
        raise error

    def beat(self):
        pass
