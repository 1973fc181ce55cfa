"""Finds a behavior's model to use on disk, in its run or among the kept ones, with what monitors saw of the run."""

import glob
import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct, structs

from ..config import Settings
from ..config.settings import models_in
from ..errors import MonitorError
from ..monitor.kept_models import Description, Keeper, KeptModels, as_checkpoint, kept_in
from ..monitor.running import model_folders
from ..results.discovery import MODEL, Listing, has_left
from ..results.files import open_shared
from ..results.model_files import model_files, sizes_of
from ..store import Database, Runs, decode, has_database
from ..store.scores import Score, Scores
from ..tracking.events import shown
from ..tracking.measure import checkpoints
from ..tracking.measure.ranking import Checkpoint, Measurement, choose, is_really_better
from ..tracking.measure.verdict import noise
from ..tracking.state import Behavior, Run, State

MOST_GUESSES = 200
NOISES_TO_UNSEAT = 2.0  # By how much an estimate must beat the models that were played.


class Stored(NamedTuple):
    record: str  # Empty if there is only a folder in which its models may be kept.
    best_folder: Path | None  # Where the monitor that stored it keeps models.
    scores: tuple[Score, ...] = ()  # Of its models that were played, the oldest first.


class Sighting(NamedTuple):
    run: Run
    best_folder: Path | None
    lag: float = 0.0  # How many seconds the trainer's clock is behind.


class _PartOfRecord(msgspec.Struct):
    run: Run
    lag: float = 0.0


class _Lag(msgspec.Struct):
    lag: float = 0.0


def stored_records(marks: Mapping[str, Sequence[str]], settings: Settings) -> dict[str, list[Stored]]:
    """Load what monitors have stored of the runs.

    By each run's path. A run that was renamed is known by its `marks`. An unreadable state folder adds nothing.
    """
    records: dict[str, list[Stored]] = {path: [] for path in marks}
    with suppress(MonitorError, OSError):
        if has_database(settings.state_dir):
            with closing(Database(settings.state_dir)) as database, database.transaction():
                usual = dict.fromkeys([settings.best_folder, models_in(settings.state_dir)])
                elsewhere = [Stored("", kept) for kept in model_folders(database) if kept not in usual]
                scores = Scores(database).of_runs(marks)
                for path, found in records.items():
                    own = _records(Runs(database), path, marks[path])
                    found += [*elsewhere, *(Stored(record, kept) for record in own for kept in usual)]
                    found += [Stored("", None, scores[path])] if path in scores else []
    return records


def _records(runs: Runs, path: str, marks: Sequence[str]) -> list[str]:
    former = (old for mark in marks for old in runs.marked(mark) if has_left(old, mark))
    return runs.records(path) or next(map(runs.records, former), [])


def sightings(records: list[Stored]) -> list[Sighting]:
    """Decode the stored records, and pass over those that cannot be read."""
    found = []
    for record, best_folder, _ in records:
        with suppress(ValueError):
            part = decode(record, _PartOfRecord)
            found.append(Sighting(part.run, best_folder, part.lag))
    return found


def clock_lag(records: list[Stored]) -> float:
    """Give the largest `lag` in these records. It is far quicker than their `sightings`."""
    lag = 0.0
    for record in {stored.record for stored in records}:
        with suppress(ValueError):
            lag = max(lag, decode(record, _Lag).lag)
    return lag


def seen_state(state: State, launch: str, updated: float, seen: list[Sighting]) -> State:
    """Give a run's state, with what monitors saw of it.

    A monitor's word counts if the run has written nothing since. `updated` is the time of its newest fact.
    """
    told = {run.state for run, *_ in seen if run.launch.id == launch and run.updated >= updated}
    if state in ("running", "stalled"):
        return "died" if "died" in told else "stalled" if "stalled" in told else state
    return state


class Model(Struct, frozen=True):
    checkpoint: Checkpoint  # With its score in the metric's own sign.
    folder: str
    files: list[str]  # What Unity needs: its weights, if they lie beside it, and last the model.
    kept_at: str | None = None  # The folder of the monitor's copy, if there is one.

    @property
    def path(self) -> str:
        return os.path.join(self.folder, self.checkpoint.file)

    @property
    def weights(self) -> str | None:
        """The path of its .pt file, if that is left."""
        name = f"{os.path.splitext(self.checkpoint.file)[0]}.pt"
        paths = (os.path.join(folder, name) for folder in (self.folder, self.kept_at) if folder)
        return next(filter(os.path.isfile, paths), None)

    def size(self) -> int:
        return sum(size for name, size in sizes_of(self.folder, self.checkpoint.file).items() if name in self.files)

    def digest(self) -> str | None:
        """Read its files, and give a digest of their content. None if they are gone."""
        digest = hashlib.sha256()
        try:
            for name in self.files:
                with open_shared(os.path.join(self.folder, name)) as file:
                    while piece := file.read(1 << 20):
                        digest.update(piece)
        except OSError:
            return None
        return digest.hexdigest()


class Choice(NamedTuple):
    """A behavior's model to use, and what else one should know of its models."""

    model: Model | None
    lost: "Loss | None"
    before_fall: Model | None  # A better one, from before a fall at a resume or from an abandoned part.
    unmeasured: int | None = None  # The step of a model that came after the measured ones.


class Loss(Struct, frozen=True):
    """A model that was really better than any that is left."""

    step: int
    score: float
    file: str | None  # None if it was deleted unseen. The step then follows from `checkpoint_interval`.
    cause: Literal["rotated", "missing"]


class ModelsOnDisk:
    """One behavior's models. `seen` has the run's records since its last fresh start."""

    def __init__(self, run: Run, behavior: Behavior, listing: Listing, seen: list[Sighting], now: float) -> None:
        self._run, self._behavior, self._listing = run, behavior, listing
        then = (sighting.run.behaviors.get(behavior.name) for sighting in seen)
        self._records = [b for b in then if b and (b.metric, b.goal) == (behavior.metric, behavior.goal)]
        copies = {(str(folder), model): about for folder, model, about in _copies(run, behavior, seen, now)}
        self._copies = [(folder, as_checkpoint(behavior, model, about)) for (folder, model), about in copies.items()]

    def choice(self, scores: Sequence[Score]) -> Choice:
        """Find the model to use: the one that played best or, if none was played, the one that the curve speaks for.

        A model that came after the played ones is taken if the curve shows it to be really better than them all.
        """
        (estimated, lost), before_fall, sign = self._estimated(), self._left_behind(), self._behavior.sign
        own = self._behavior.name, self._behavior.metric, self._behavior.goal
        scores = [s for s in scores if (s.behavior, s.measurement.metric, s.measurement.goal) == own]
        models = self.every() if scores else []
        if not (played := _played(models, scores)):
            return Choice(estimated, lost, before_fall)
        winner, result = max(played, key=lambda each: (each[1].merit, each[0].checkpoint.step))
        seen = [model.checkpoint for model, _ in played]
        paths, last_step = {model.path for model, _ in played}, max(c.step for c in seen)
        later = [
            m.checkpoint
            for m in models
            if m.path not in paths and (m.checkpoint.step > last_step or m.checkpoint.time > result.time)
        ]
        if estimated and (new := estimated.checkpoint).step in {c.step for c in later} and new.score is not None:
            bar = max((sign * c.score for c in seen if c.score is not None), default=result.merit)
            # A curve trails the policy, so the played score is the bar, unless it is on quite another scale.
            bar = max(bar, result.merit) if abs(result.merit - bar) <= abs(bar) else bar
            if sign * new.score > bar + max(abs(new.slack), NOISES_TO_UNSEAT * noise(self._behavior)):
                return Choice(estimated, lost, before_fall, new.step)
        return Choice(
            structs.replace(winner, checkpoint=structs.replace(winner.checkpoint, measured=result)),
            lost if lost and sign * lost.score > result.merit else None,
            before_fall if before_fall and before_fall.path not in paths else None,
            later[-1].step if later else None,
        )

    def every(self) -> list[Model]:
        """List the whole models that are left, by step."""
        known = (*(copy for _, copy in self._copies), *self._by_the_curve(), *self._known())
        models = {model.path: model for model in map(self._on_disk, (c for c in known if c.file)) if model}
        return sorted(models.values(), key=lambda model: model.checkpoint.step)

    def _estimated(self) -> tuple[Model | None, Loss | None]:
        """Find the model that the curve speaks for.

        The one that the tracker chose or, if that is lost, its choice among those that are left.
        """
        behavior, known = self._behavior, self._known()
        best = choose(known)
        chosen, model = best, best and self._on_disk(best)
        # After a change of metric, a monitor keeps the best of each part of the run, and no record names them all.
        if not model or any(record.saves.shelf and record.tag for record in self._records):
            model = None
            left = {checkpoint.step: checkpoint for checkpoint in (*self._by_the_curve(), *known)}
            left |= {final.step: final} if (final := self._final(left)) else {}
            while not model and (chosen := behavior.choose_among(list(left.values()))):
                model = self._on_disk(left.pop(chosen.step))
        if best and best.score is not None and best.file and is_really_better(best, chosen):
            return model, Loss(best.step, behavior.sign * best.score, best.file, "missing")
        return model, self._rotated_unseen(chosen) if chosen else None

    def _left_behind(self) -> Model | None:
        """A model that scored higher than the one to use, before a fall at a resume or on a part that was abandoned."""
        behavior = self._behavior
        known = [record.saves.before_fall for record in self._records]
        known += [copy for _, copy in self._copies if behavior.has_abandoned(copy)]
        best = choose(checkpoint for checkpoint in known if checkpoint and self._on_disk(checkpoint))
        return self._on_disk(best) if best and is_really_better(best, choose(self._known())) else None

    def _known(self) -> list[Checkpoint]:
        """A monitor may know of a checkpoint that the trainer has deleted since, with every trace of it."""
        behavior, began = self._behavior, self._run.launch.began
        others = [*(copy for _, copy in self._copies), *(record.best_checkpoint for record in self._records)]
        known = [
            c
            for c in others
            if c and behavior.is_comparable(c) and (c.sure or c.time < began or c.step not in behavior.saves.steps)
        ]
        own = filter(None, [behavior.saves.settled, *behavior.saves.recent])
        return [checkpoint for checkpoint in (*own, *known) if not behavior.is_past_the_end(checkpoint)]

    def _by_the_curve(self) -> Iterator[Checkpoint]:
        """A model in the run that the tracker was not told of is a leftover from before a --force."""
        behavior = self._behavior
        names = (MODEL.fullmatch(name) for owner, name in self._listing.models if owner == behavior.name)
        own = [
            (int(name[2]), name[0])
            for name in names
            if name and name[3] != "pt" and int(name[2]) in behavior.saves.steps
        ]
        for step, file in (*own, *((c.step, c.file) for _, c in self._copies if not behavior.has_abandoned(c))):
            if not behavior.is_past_the_end(checkpoint := Checkpoint(self._run.updated, step, file)):
                checkpoints.score(behavior, checkpoint)
                yield checkpoint

    def _final(self, numbered: dict[int, Checkpoint]) -> Checkpoint | None:
        """It is a copy of the last checkpoint, and stands in for that one, which alone is sure to have its weights."""
        final = self._behavior.final
        if not final or not final.file or (final.step in numbered and self._on_disk(numbered[final.step])):
            return None
        checkpoint = Checkpoint(final.time, final.step, final.file)
        checkpoints.score(self._behavior, checkpoint)
        return checkpoint

    def _on_disk(self, checkpoint: Checkpoint) -> Model | None:
        """The run's own file is named first. A kept copy stands in for one that is gone, or cut short."""
        behavior, file, abandoned = self._behavior, checkpoint.file, self._behavior.has_abandoned(checkpoint)
        copies = (folder for folder, c in self._copies if c.file == file and behavior.has_abandoned(c) == abandoned)
        kept = next((folder for folder in copies if model_files(folder, file)), None)
        own = os.path.join(self._run.path, behavior.name) if MODEL.fullmatch(file) else self._run.path
        saved_over = (
            abandoned and checkpoint.step in behavior.saves.steps
        ) or checkpoint.step in behavior.saves.saved_over
        # A resume saves the step that it set out from once more, also if its weights did not fit and were drawn anew.
        saved_over |= bool(kept and sizes_of(kept, file).get(file) != sizes_of(own, file).get(file))
        for folder in filter(None, [None if saved_over else own, kept]):
            if files := model_files(folder, file):
                return Model(shown(behavior, checkpoint), folder, [f for f in files if not f.endswith(".pt")], kept)
        return None

    def _rotated_unseen(self, left: Checkpoint) -> Loss | None:
        """The trainer saves every `checkpoint_interval` steps, so the curve says how good the deleted models were."""
        behavior, interval = self._behavior, self._behavior.settings.get("checkpoint_interval")
        if left.score is None or not behavior.saves.steps or not isinstance(interval, int) or interval <= 0:
            return None
        if (behavior.best or 0) <= left.score + left.slack:
            return None
        steps = range(interval, behavior.saves.steps[0] - interval // 2, interval)
        deleted = [Checkpoint(0.0, step, "") for step in steps[:: len(steps) // MOST_GUESSES + 1]]
        for checkpoint in deleted:
            checkpoints.score(behavior, checkpoint)
        top = choose(deleted)
        if top and top.score is not None and is_really_better(top, left):
            return Loss(top.step, behavior.sign * top.score, None, "rotated")
        return None


def _played(models: list[Model], scores: Sequence[Score]) -> list[tuple[Model, Measurement]]:
    """The models that were played in the newest game in which any was. Only those that a score could fit are read."""
    fitting: dict[Score, Model] = {}
    for model in models:
        candidates = [score for score in scores if score.file == model.checkpoint.file and score.size == model.size()]
        digest = model.digest() if candidates else None
        fitting |= {score: model for score in candidates if score.digest == digest}
    results = [(fitting[score], score.measurement) for score in scores if score in fitting]
    return list({m.path: (m, result) for m, result in results if result.game == results[-1][1].game}.values())


@lru_cache(maxsize=16)
def _kept_models(folder: Path | None, now: float) -> KeptModels:
    """The folder is searched once for all the runs that are read at one time."""
    return KeptModels(folder)


def _copies(
    run: Run, behavior: Behavior, seen: list[Sighting], now: float
) -> Iterator[tuple[Path, str, Description | None]]:
    """Its kept models: those that say that they are of this run, and those in the folders that its records name."""
    for sighting in seen:
        yield from _kept_models(sighting.best_folder, now).of(run, behavior.name)
        if place := Keeper(sighting.best_folder, 0, lambda *_: None).place(sighting.run.lineage, behavior.name):
            shelved = sighting.run.behaviors.get(behavior.name, behavior).saves.shelf
            shelves = sorted(glob.glob(f"{glob.escape(str(place))}-from-[0-9]*")) if shelved else []
            for folder in (*map(Path, shelves), place):
                yield from ((folder, *kept) for kept in kept_in(folder).items())
