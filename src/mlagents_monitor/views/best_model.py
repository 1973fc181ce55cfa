"""The best model of a behavior that is still on disk, in its run or among the kept ones, and what was lost."""

import glob
import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Literal

from msgspec import Struct, structs

from ..results.discovery import MODEL, Listing
from ..results.model_files import model_files
from ..tracking.measure import checkpoints
from ..tracking.state import Behavior, Checkpoint, Run, better
from ..watching.keeper import Keeper, as_checkpoint
from ..watching.kept_models import KeptModels, kept_in
from .levels import noise
from .stored_runs import Sighting

MOST_GUESSES = 200


class Model(Struct, frozen=True):
    checkpoint: Checkpoint
    folder: str
    files: list[str]  # What Unity needs: its weights, if they lie beside it, and last the model.
    kept_at: str | None = None  # The folder of the monitor's copy, if there is one.

    @property
    def path(self) -> str:
        return os.path.join(self.folder, self.checkpoint.file)


class Loss(Struct, frozen=True):
    """A model that was better than any that is left."""

    step: int
    score: float
    file: str | None  # None if it was deleted unseen. The step then follows from `checkpoint_interval`.
    cause: Literal["rotated", "missing"]


def find_best(run: Run, behavior: Behavior, listing: Listing, seen: list[Sighting]) -> tuple[Model | None, Loss | None]:
    """`seen` has the run's records since its last fresh start. Scores are given in the metric's own sign."""
    kept = list(dict.fromkeys(_kept_folders(run, behavior, seen)))
    best = _best_known(behavior, seen, kept)
    model = _on_disk(best, os.path.join(run.path, behavior.name), kept) if best else None
    # After a change of metric, a monitor keeps the best of each part of the run, and no record names them all.
    if not model or any(sighting.run.behaviors.get(behavior.name, behavior).shelf for sighting in seen):
        models = [found for found in (model, _best_left(run, behavior, listing, kept)) if found]
        model = max(models, key=lambda found: _merit(found.checkpoint), default=None)
    # One that is as good makes it no loss.
    is_there = (
        best and model and (model.checkpoint.step == best.step or _merit(model.checkpoint)[:2] >= _merit(best)[:2])
    )
    if best and best.score is not None and best.file and not is_there:
        lost: Loss | None = Loss(best.step, behavior.sign * best.score, best.file, "missing")
    else:
        lost = _rotated_unseen(run, behavior, model.checkpoint) if model else None
    return model and _in_own_sign(model, behavior), lost


def find_before_fall(run: Run, behavior: Behavior, seen: list[Sighting]) -> Model | None:
    """The best model from before a fall at a resume, if that scored higher than any since."""
    if not behavior.trend.baseline_step:
        return None
    known = (b.before_fall for b in (behavior, *(s.run.behaviors.get(behavior.name, behavior) for s in seen)))
    own, kept = os.path.join(run.path, behavior.name), list(_kept_folders(run, behavior, seen))
    for checkpoint in sorted(filter(None, known), key=_merit, reverse=True):
        if better(checkpoint, behavior.best_checkpoint) is checkpoint and (model := _on_disk(checkpoint, own, kept)):
            return _in_own_sign(model, behavior)
    return None


def _in_own_sign(model: Model, behavior: Behavior) -> Model:
    value, score = map(behavior.signed, (model.checkpoint.value, model.checkpoint.score))
    return structs.replace(model, checkpoint=structs.replace(model.checkpoint, value=value, score=score))


@lru_cache(maxsize=16)
def _kept_models(folder: Path | None) -> KeptModels:
    return KeptModels(folder)


def _kept_folders(run: Run, behavior: Behavior, seen: list[Sighting]) -> Iterator[str]:
    for sighting in seen:
        yield from map(str, _kept_models(sighting.best_folder).folders(run, behavior.name))
        keeper = Keeper(sighting.best_folder, 0, lambda *_: None)
        if place := keeper.place(sighting.run.lineage, behavior.name):
            shelved = sighting.run.behaviors.get(behavior.name, behavior).shelf
            yield from sorted(glob.glob(f"{glob.escape(str(place))}-from-[0-9]*")) if shelved else ()
            yield str(place)


def _best_known(behavior: Behavior, seen: list[Sighting], kept: list[str]) -> Checkpoint | None:
    """A monitor may know of a checkpoint that the trainer has deleted since, with every trace of it."""
    known = [behavior.best_checkpoint]
    known += [c for c in _kept(behavior, kept) if c.step >= behavior.baseline_step and c.step not in behavior.told]
    for sighting in seen:
        then = sighting.run.behaviors.get(behavior.name)
        if then and (then.metric, then.goal) == (behavior.metric, behavior.goal):
            best = then.best_checkpoint
            known += [best] if best and best.step >= behavior.baseline_step and best.step not in behavior.told else []
    scored = [c for c in known if c and c.score is not None and not _is_past_the_end(behavior, c)]
    return max(scored, key=_merit, default=None)


def _is_past_the_end(behavior: Behavior, checkpoint: Checkpoint) -> bool:
    """Such a model is from before a --force. In a copy of the run, its file's time no longer shows that."""
    return behavior.final is not None and checkpoint.step > behavior.final.step


def _best_left(run: Run, behavior: Behavior, listing: Listing, kept: list[str]) -> Model | None:
    own, final = os.path.join(run.path, behavior.name), behavior.final
    # A model that the tracker was not told of is a leftover from before a --force.
    left = [c for c in _numbered([n for b, n in listing.models if b == behavior.name]) if c.step in behavior.told]
    left = [checkpoint for checkpoint in left if not _is_past_the_end(behavior, checkpoint)]
    left += _numbered([checkpoint.file for checkpoint in _kept(behavior, kept)])
    left += [Checkpoint(final.time, final.step, final.file)] if final and not MODEL.fullmatch(final.file) else []
    for checkpoint in left:
        checkpoints.score(behavior, checkpoint)
    # The sort keeps the final model behind the numbered one of its step, which is sure to have its weights.
    for checkpoint in sorted(left, key=_merit, reverse=True):
        if model := _on_disk(checkpoint, own if MODEL.fullmatch(checkpoint.file) else run.path, kept):
            return model
    return None


def _kept(behavior: Behavior, folders: list[str]) -> list[Checkpoint]:
    return [as_checkpoint(behavior, *model) for folder in folders for model in kept_in(Path(folder)).items()]


def _numbered(names: list[str]) -> Iterator[Checkpoint]:
    for name in names:
        if (found := MODEL.fullmatch(name)) and found[3] != "pt":
            yield Checkpoint(0.0, int(found[2]), name)


def _on_disk(checkpoint: Checkpoint, own: str, kept: list[str]) -> Model | None:
    """The run's own file is named first. A kept copy stands in for one that is gone, or cut short."""
    whole = {folder: files for folder in (own, *kept) if (files := model_files(folder, checkpoint.file))}
    for folder, files in whole.items():
        needed = [name for name in files if not name.endswith(".pt")]
        return Model(checkpoint, folder, needed, next((f for f in kept if f in whole), None))
    return None


def _rotated_unseen(run: Run, behavior: Behavior, left: Checkpoint) -> Loss | None:
    """The trainer saves every `checkpoint_interval` steps, so the curve says how good the deleted models were."""
    score, best = left.score, behavior.best
    if score is None or best is None or not behavior.file or not behavior.told:
        return None
    if behavior.curve.index(behavior.told[0]) <= behavior.curve.index(behavior.baseline_step):
        return None
    least = score + max(noise(behavior), abs(score) / 100)  # A smaller loss is none to speak of.
    if best <= least:
        return None
    interval = behavior.settings.get("checkpoint_interval")
    if not isinstance(interval, int) or interval <= 0:
        return None
    steps = range(interval, behavior.told[0] - interval // 2, interval)
    deleted = [Checkpoint(0.0, step, "") for step in steps[:: len(steps) // MOST_GUESSES + 1]]
    for checkpoint in deleted:
        checkpoints.score(behavior, checkpoint)
    top = max(deleted, key=_merit, default=None)
    if top and top.score is not None and top.score > least:
        return Loss(top.step, behavior.sign * top.score, None, "rotated")
    return None


def _merit(checkpoint: Checkpoint) -> tuple[bool, float, int]:
    """One with no score comes last. At a tie the later one wins, which has had more training."""
    return checkpoint.score is not None, checkpoint.score or 0.0, checkpoint.step
