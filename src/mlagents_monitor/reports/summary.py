"""The one summary of a run. `status`, `compare`, `best`, the page and the metrics all show this and nothing else."""

import os
import time
from copy import deepcopy
from functools import partial
from typing import Literal

from msgspec import Struct, field, structs

from ..config import Settings
from ..monitor.follower import Follower
from ..results.discovery import Listing, Location, list_run, locate
from ..results.files import Warn
from ..results.run_setup import Beginning, Setup, read_beginning, read_setup
from ..store.scores import Score
from ..text.sweeps import WHY_CUT
from ..tracking.clues import clues_of
from ..tracking.clues.clue import Clue
from ..tracking.clues.traces import Traces
from ..tracking.events import Event, Standing, standing
from ..tracking.facts import Setting
from ..tracking.measure import verdict
from ..tracking.measure.curve import Curve
from ..tracking.rules import RULES, VERDICT_RULES
from ..tracking.state import ENDED, Behavior, State
from .best_model import Loss, Model, ModelsOnDisk, Sighting, Stored, seen_state, sightings, stored_records
from .curves import Curves, Logged, Mark, Timeline, Timelines

DAY = 86400.0
# A curve trails the policy. It cannot order two models that are within this many noises, or this share of the gain.
OPEN_NOISES, OPEN_SHARE = 2.0, 0.2
# How much is wanted: where a run stands, also what a comparison needs, or also its curves.
Depth = Literal["standing", "figures", "curves"]


class BehaviorSummary(Struct):
    """How one behavior stands, with its model to use and as much detail as was asked for."""

    standing: Standing
    model: Model | None
    lost: Loss | None
    level: float | None
    pace: float | None  # Steps a second.
    blank: bool  # Its metric has been zero throughout.
    plateau: bool  # It has gained nothing for long enough that `watch` tells of it.
    before_fall: Model | None = None  # A better model, from before a fall at a resume or from an abandoned part.
    unmeasured: int | None = None  # The step of a model that came after the measured ones.

    # From the depth "figures" on.
    noise: float = 0.0
    seconds: float | None = None  # How long it has trained.
    nearly_step: int | None = None  # When it had 90% of its gain.
    nearly_seconds: float | None = None
    lessons: dict[str, int] = {}
    settings: dict[str, Setting] = {}
    beginning: Beginning = field(default_factory=Beginning)
    first: float | None = None  # The level at which its curve began.
    best_error: float = 0.0  # The standard error of its best level.
    summaries: int = 0  # Those that have a value. Past a few hundred, only at least this many.
    episodes: int | None = None
    too_short: bool = False  # It has had too little training to be ranked.

    # At the depth "curves".
    curve: Curve | None = None
    checkpoints: list[int] = []
    marks: list[Mark] = []
    logged: Logged = field(default_factory=Logged)
    clues: list[Clue] = []  # Strongest first.
    traces: Traces = field(default_factory=Traces)  # What they were read from.
    failing: bool = False  # It has gained next to nothing so far, or has lost what it had.

    @property
    def is_choice_open(self) -> bool:
        """Whether no model has been played, though another of the newest ones may be as good as the one to use."""
        model, standing = self.model, self.standing
        if not model or model.checkpoint.measured or (score := model.checkpoint.score) is None:
            return False
        margin = max(OPEN_NOISES * standing.noise, OPEN_SHARE * abs(score - (standing.untrained or 0.0)))
        others = (c.score for c in standing.checkpoints if c.step != model.checkpoint.step)
        is_close = any(other is not None and abs(other - score) <= margin for other in others)
        return is_close and standing.metric != "elo" and standing.model_flaw != "untrained" and not self.blank


class RunSummary(Struct):
    """How one run stands, with its behaviors."""

    found: Event  # Its standings name only a best model that is on disk.
    state: State
    last_activity: float
    began: float
    behaviors: list[BehaviorSummary]
    setup: Setup | None  # None until its trainer has exited, and at the depth "standing".
    cause: str | None = None  # Why its last launch ended, as in an Event.
    stopped_by: str | None = None
    lineages: list[str] = []  # The names under which monitors may have kept its models.
    trigger: str | None = None  # Why it was stopped, as in an Event.
    trainer_lives: bool = False  # Its process was seen on this machine.

    @property
    def name(self) -> str:
        return self.found.run

    @property
    def seed(self) -> int | None:
        return self.setup.seed if self.setup else None

    @property
    def shown_state(self) -> str:
        """Its state, or "cut_short" or "paused" if its sweep stopped it. That must not look like a crash."""
        if self.state == "ended_early" and self.stopped_by == "sweep":
            return "cut_short" if self.trigger in WHY_CUT else "paused"
        return self.state

    @property
    def was_behind(self) -> bool:
        """Whether its sweep cut it short for being behind the other runs. Such a run is not to be trained on."""
        return self.stopped_by == "sweep" and self.trigger == "behind"

    def is_active(self, now: float) -> bool:
        """Say whether the run may still be training.

        A run that has been silent for a day is not, though no file says that it ended, unless its trainer lives.
        """
        may_go_on = self.trainer_lives or now - self.last_activity < DAY
        return self.state == "running" or (self.state not in ENDED and may_go_on)


class Summarizer:
    """Reads one run. Asked again, it reads only what has been added since."""

    def __init__(self, location: Location, settings: Settings, warn: Warn, depth: Depth) -> None:
        self._settings, self._depth = settings, depth
        rules = RULES if depth == "curves" else VERDICT_RULES  # The others read more stats, which takes time.
        self._follower = Follower(location, settings, warn, None, patient=False, rules=rules)
        self.record = self._follower.record
        self.models: dict[str, ModelsOnDisk] = {}  # By behavior, as of the last summary.
        self._timelines, self._curves = Timelines(), Curves()
        if depth != "standing":
            self._follower.witness = partial(self._timelines.witness, self._follower.run)
        if depth == "curves":
            self._curves.follow(self._follower)

    def summary(self, listing: Listing, records: list[Stored], now: float) -> RunSummary:
        follower, run = self._follower, self._follower.run
        follower.take_as_history(listing, now)
        follower.read_history(listing, now)
        # A record from before a --force is of other models, though their names may be the same.
        seen = [sighting for sighting in sightings(records) if sighting.run.began <= run.began <= sighting.run.updated]
        lag = follower.record.lag = max((sighting.lag for sighting in seen), default=0.0)
        found = follower.found(listing, now)
        state = seen_state(found.state or run.state, run.launch.id, run.updated, seen)
        if state == "running" and listing.status and not listing.event_files and not run.behaviors:
            state = "stalled"  # Its status file gave nothing, and no other file shows that it trains.
        folders = [self._settings.best_folder, *(folder for record, folder, _ in records if folder and not record)]
        seen += [Sighting(run, folder) for folder in folders]
        self.models = {b.name: ModelsOnDisk(run, run.behaviors[b.name], listing, seen, now) for b in found.behaviors}
        scores = [score for stored in records for score in stored.scores]
        standings = found.behaviors
        if state != found.state:
            standings = [standing(run.behaviors[each.name], "found", run, state) for each in standings]
        behaviors = [self._behavior(each, listing, scores) for each in standings]
        found = structs.replace(found, state=state, behaviors=[behavior.standing for behavior in behaviors])
        setup = read_setup(run.path) if self._depth != "standing" and run.ended else None
        # The last fact of a run that has exited is its exit, so its files need not be opened again.
        wrote = run.updated if run.ended and listing.event_files else listing.written
        launches = (sighting.run.launch for sighting in seen if sighting.run.launch.id == run.launch.id)
        last = next((launch for launch in launches if launch.cause not in (None, "unknown")), run.launch)
        lineages = sorted({sighting.run.lineage for sighting in seen})
        summary = RunSummary(
            found, state, wrote + lag, run.began, behaviors, setup, last.cause, last.stopped_by, lineages, last.trigger
        )
        for each in behaviors if summary.was_behind else ():
            each.clues = [clue for clue in each.clues if clue.name != "few_updates"]
        summary.trainer_lives = (trainer := self.record.cursor.trainer) is not None and not trainer.is_gone()
        return summary

    def _behavior(self, stands: Standing, listing: Listing, scores: list[Score]) -> BehaviorSummary:
        run = self._follower.run
        behavior = run.behaviors[stands.name]
        model, lost, before_fall, unmeasured = self.models[behavior.name].choice(scores)
        stands.best_model, stands.kept_at = (model.checkpoint, model.kept_at) if model else (None, None)
        stands.before_fall = before_fall.checkpoint if before_fall else None
        places = (os.path.join(run.path, folder, stands.final_model or "") for folder in ("", behavior.name))
        stands.final_model = stands.final_model if any(map(os.path.isfile, places)) else None
        summary = BehaviorSummary(
            stands,
            model,
            lost,
            level=stands.level,
            pace=behavior.speed.steps / behavior.speed.seconds if behavior.speed.seconds else None,
            blank=len(behavior.curve.values) > 1 and not (behavior.tag or any(behavior.curve.values)),
            plateau=behavior.plateau.open,
            before_fall=before_fall,
            unmeasured=unmeasured,
        )
        if self._depth != "standing":
            self._add_details(summary, behavior, self._timelines.by_behavior.get(behavior.name) or Timeline())
            summary.beginning = read_beginning(listing, behavior.name)
        return summary

    def _add_details(self, summary: BehaviorSummary, behavior: Behavior, timeline: Timeline) -> None:
        summary.noise, summary.best_error = summary.standing.noise, verdict.best_error(behavior)
        summary.summaries, summary.episodes = len(behavior.curve.steps), behavior.episodes.count or None
        summary.first, summary.lessons = (
            behavior.signed(verdict.first_level(behavior)),
            dict(behavior.curriculum.lessons),
        )
        summary.too_short = verdict.is_too_short(behavior)
        summary.seconds = timeline.seconds or None
        step = verdict.nearly_there(behavior)
        if step is not None and summary.standing.verdict != "never_learned":
            summary.nearly_step, summary.nearly_seconds = step, timeline.seconds_at(step)
        summary.settings = behavior.settings
        if self._depth == "curves":
            summary.curve = behavior.curve.times(behavior.sign)
            summary.clues, summary.traces = clues_of(behavior), deepcopy(behavior.state(Traces))
            summary.failing = summary.traces.is_failing(behavior)
            summary.checkpoints = [*behavior.saves.steps]
            summary.marks = [structs.replace(mark) for mark in timeline.marks]
            summary.logged = self._curves.behaviors.get(behavior.name) or Logged()


def read_one(path: str, settings: Settings, depth: Depth) -> tuple[RunSummary, Summarizer]:
    """Read one run from its files, past the cache. Its summarizer has the rest of what was read. Raises OSError."""
    listing = list_run(location := locate(path))
    summarizer = Summarizer(location, settings, lambda *_: None, depth)
    records = stored_records({location.path: listing.marks}, settings)[location.path]
    return summarizer.summary(listing, records, time.time()), summarizer


def active_first(runs: list[RunSummary], now: float) -> list[RunSummary]:
    """Sort runs: those that train, then the other active ones, each with the newest first."""
    return sorted(runs, key=lambda run: (run.state != "running", not run.is_active(now), -run.last_activity))
