"""Finds the weights from which a run trains on, and what must go with them.

A model does not hold the lessons, the ELO and SAC's entropy coefficient. The trainer takes the first two from its
status file, which only an exit writes, and starts the third anew. The event files have all three at every summary.
`StatusFile` is the one thing that writes into a run's folder, between two launches.
"""

import json
import math
import os
import shutil
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

from ..atomic_write import replacing
from ..config import Settings
from ..errors import MonitorError
from ..monitor.follower import Follower
from ..monitor.kept_models import Keeper, adopt_kept_models
from ..reports.best_model import Model
from ..reports.summary import read_one
from ..results.command_line import Plan
from ..results.discovery import list_run, locate
from ..results.event_file import Tail, origin, read_facts, steps_setting
from ..results.files import cause, read_at
from ..results.model_files import Weights, is_whole, newest_weights
from ..results.status_file import LARGEST_FILE
from ..text.numbers import clipped
from ..tracking.facts import Opened, Scalar, Setting
from ..tracking.measure.verdict import judge
from ..tracking.state import Behavior, Run
from .recover_rules import in_launch

SLACK = 2.0  # Some file systems keep a file's time to within this.

COEFFICIENTS = frozenset({"Policy/Continuous Entropy Coeff", "Policy/Discrete Entropy Coeff"})


def keep_best_models(folder: str, settings: Settings) -> str | None:
    """Keep the models to use of the run in `folder`, whether or not a monitor has seen it. Gives why that failed."""
    try:
        listing = list_run(location := locate(folder))
    except OSError:
        return None  # There is no such run yet.
    if not (listing.models and settings.best_folder):
        return None
    keeper, now = Keeper(settings.best_folder, settings.written.best_model.max_size, lambda *_: None), time.time()
    follower = Follower(location, settings, lambda *_: None, patient=False)
    follower.is_kept, follower.adopt_kept = keeper.has, partial(adopt_kept_models, keeper)
    follower.take_as_history(listing, now)
    follower.read_history(listing, now)
    follower.note_which_models_exist(listing)
    keeper.ask(follower.run)
    while keeper.step():
        pass
    return keeper.problems.pop()[1] if keeper.problems else None


class CannotResume(MonitorError):
    """Why a run cannot be resumed, or cannot go back."""


class Reading(NamedTuple):
    run: Run
    models: dict[str, Model | None]  # Each behavior's model to use, as `best` gives it.


class ResumePoint(NamedTuple):
    """From where a run trains on."""

    weights: dict[str, Weights]  # By behavior.
    back: dict[str, str]  # The names of the models to which some of them go back.
    notes: list[str]  # Sentences on what goes with the weights. `CommandBuilder.words` fills them in.
    began: float  # When the training that they are of began.


def read_run(plan: Plan, settings: Settings) -> Reading:
    """Read the run from its files. Raises CannotResume."""
    try:
        summary, summarizer = read_one(plan.folder, settings, "standing")
    except OSError as error:
        raise CannotResume(f"{plan.folder} cannot be read: {cause(error)}") from None
    return Reading(summarizer.record.run, {each.standing.name: each.model for each in summary.behaviors})


def best_resume_point(plan: Plan, settings: Settings) -> ResumePoint:
    """Find where `--from-best` resumes.

    Of several behaviors, those that fell go back, or all if none did. Raises CannotResume.
    """
    reading = read_run(plan, settings)
    behaviors = in_launch(reading.run)
    fallen = [behavior for behavior in behaviors if judge(behavior, training=False).verdict == "collapsed"] or behaviors
    return resume_point(reading, [behavior.name for behavior in fallen])


def resume_point(
    reading: Reading, fallen: Collection[str] = (), set_out: Mapping[str, Weights] = {}, *, after_nan: bool = False
) -> ResumePoint:
    """Choose each behavior's weights.

    Those that have `fallen` go back to their best model, and the others take their newest. Raises CannotResume.
    `set_out` has the weights that the last launch began with. Until it saves, the newest may be abandoned ones.
    """
    run, point = reading.run, ResumePoint({}, {}, [], reading.run.began)
    for behavior in in_launch(run):
        name, folder = behavior.name, os.path.join(run.path, behavior.name)
        if name in fallen:
            point.weights[name] = weights = _best_weights(run, behavior, reading.models.get(name), after_nan)
            point.back[name] = f"{name}-{weights.step}.onnx"
        elif newest := newest_weights(folder, run.began - SLACK):
            point.weights[name] = newest if newest.saved >= run.launch.began else set_out.get(name, newest)
        else:
            raise CannotResume(f"{clipped(name)} has no whole checkpoint to resume from")
    if not point.weights:
        raise CannotResume(f"{run.path} holds no training to resume")
    return point


def _best_weights(run: Run, behavior: Behavior, model: Model | None, after_nan: bool) -> Weights:
    name, last_step = clipped(behavior.name), math.inf
    if behavior.poisoned:
        last_step = behavior.nan.last_step - 1
    elif after_nan:  # Its exit saved the weights that gave NaN, and no summary shows that.
        last_step = behavior.summary_step or -1
    if not model or model.checkpoint.step > last_step:
        if not (weights := newest_weights(os.path.join(run.path, behavior.name), run.began - SLACK, last_step)):
            raise CannotResume(f"{name} has no whole model{'' if last_step == math.inf else ' from before the NaN'}")
        if last_step < math.inf:
            return weights._replace(is_default=False)
        raise CannotResume(f"none of the models of {name} is known to be good")
    best, trend = model.checkpoint, behavior.trend
    shortfall = (trend.best or 0.0) - behavior.sign * best.score if best.score is not None else 0.0
    if trend.incident and shortfall > trend.incident and best.step >= (trend.since or 0):
        raise CannotResume(f"every model that is left of {name} is from after its fall")
    # The trainer soon saves over its own file of that step, or deletes it. So the kept copy comes first.
    for folder in filter(None, (model.kept_at, os.path.join(run.path, behavior.name))):
        if is_whole(path := os.path.abspath(os.path.join(folder, f"{behavior.name}-{best.step}.pt"))):
            return Weights(best.time, best.step, path)
    raise CannotResume(f"the best model of {name}, {clipped(best.file)}, has no whole .pt file, which training needs")


class Carried(NamedTuple):
    """How one behavior stood at a checkpoint."""

    lessons: dict[str, int]  # By the curriculum's parameter.
    elo: float | None = None
    entropy_coefficient: float | None = None


def carried_at(run: str, behavior: str, weights: Weights) -> Carried:
    """Read how a behavior stood at the last summary before these weights were saved. Raises OSError."""
    files = [
        (origin(name), name, file) for (of, name), file in list_run(locate(run)).event_files.items() if of == behavior
    ]
    lessons: dict[str, int] = {}
    elo, coefficients = None, {}
    settings: dict[str, Setting] = {}
    for at, (source, name, file) in enumerate(sorted(files, key=lambda each: each[1])):
        if at and source and 0 < weights.saved < source.time - SLACK:
            break
        tail, reach = Tail(behavior, name, first=not at, size=file.size), 1
        for fact in read_facts(file.path, tail, lambda *_: None, skim=True, tags=COEFFICIENTS):
            if isinstance(fact, Opened):
                settings = fact.settings
                # The summary that is written just before a checkpoint has a step up to one trajectory higher.
                reach = min(steps_setting(settings, "time_horizon") or 1, fact.summary_gap or 1)
            elif fact.step >= weights.step + reach:
                break
            elif isinstance(fact, Scalar) and math.isfinite(fact.value):
                if fact.measure == "lesson":
                    lessons[fact.tag] = round(fact.value)
                elif fact.measure == "elo":
                    elo = fact.value
                elif fact.tag in COEFFICIENTS and fact.value > 0 and _has_moved(fact.value, settings):
                    coefficients[fact.tag] = fact.value
    return Carried(lessons, elo, geometric_mean(coefficients.values()) if coefficients else None)


def _has_moved(coefficient: float, settings: Mapping[str, Setting]) -> bool:
    """The coefficient for a kind of action that the behavior does not have stays at its start."""
    start = settings.get("init_entcoef", 1.0)
    return isinstance(start, str) or not math.isclose(coefficient, start, rel_tol=1e-5)


class StatusFile:
    """A run's training_status.json, to be mended for the next launch."""

    def __init__(self, run: str) -> None:
        self._path = os.path.join(run, "run_logs", "training_status.json")
        self._original, self._written = "", b""

    def mend(
        self, weights: Mapping[str, Weights], carried: Mapping[str, Carried], judges: Mapping[str, str], began: float
    ) -> dict[str, Any]:
        """Makes it say what held at these weights, and gives what it then says. Raises OSError.

        What the exit that saved these very weights wrote is exact, and stays. `judges` has the behavior that moves each
        curriculum on. `began` is when this training did: a file from before a --force tells of another.
        """
        old = self._read()
        new = {name: _since(part, began - SLACK) for name, part in (old or {}).items()}
        exact = {name for name, each in weights.items() if _last_step(new.get(name, {})) == each.step}
        newest = max(weights, key=lambda name: weights[name].saved)
        listed = [name for name, part in new.items() if "lesson_num" in part]
        for parameter in dict.fromkeys([*listed, *(name for each in carried.values() for name in each.lessons)]):
            judge = judges[parameter] if judges.get(parameter) in weights else newest
            if judge not in exact or parameter not in listed:
                new.setdefault(parameter, {})["lesson_num"] = carried[judge].lessons.get(parameter, 0)
        for name in weights.keys() - exact:
            new.get(name, {}).pop("elo", None)
            if carried[name].elo is not None:
                new.setdefault(name, {})["elo"] = carried[name].elo
        if new != old:
            self._write({"metadata": {}} | new)  # The trainer refuses a file with no metadata.
        return new

    def put_back(self) -> None:
        """Undoes the last mending, if no trainer has written the file since."""
        with suppress(OSError):
            if self._original and read_at(self._path, 0, LARGEST_FILE) == self._written:
                os.replace(self._original, self._path)

    def _read(self) -> dict[str, dict[str, Any]] | None:
        """None if a kill has cut it short, which would make the resume fail."""
        try:
            document = json.loads(read_at(self._path, 0, LARGEST_FILE))
        except FileNotFoundError:
            return {}
        except (ValueError, RecursionError):
            return None
        is_sound = isinstance(document, dict) and all(isinstance(part, dict) for part in document.values())
        return document if is_sound else None

    def _write(self, document: dict[str, Any]) -> None:
        os.makedirs(os.path.dirname(self._path), exist_ok=True)
        self._original, self._written = "", json.dumps(document, indent=4).encode()
        with replacing(Path(self._path)) as (draft,):
            draft.write_bytes(self._written)
            if os.path.exists(self._path):
                self._original = shutil.copy2(self._path, f"{self._path}.before-{time.time_ns() // 10**6}")
                shutil.copystat(self._path, draft)  # Its time stays that of the exit which wrote it.


def _since(part: dict[str, Any], began: float) -> dict[str, Any]:
    """Without an earlier training's checkpoints. The trainer would rotate them out, and so delete new namesakes."""

    def is_earlier(entry: Any) -> bool:
        saved = entry.get("creation_time") if isinstance(entry, dict) else None
        return isinstance(saved, int | float) and saved < began

    kept = {key: value for key, value in part.items() if not is_earlier(value)}
    if isinstance(entries := kept.get("checkpoints"), list):
        kept["checkpoints"] = [entry for entry in entries if not is_earlier(entry)]
    return kept


def _last_step(part: dict[str, Any]) -> Any:
    with suppress(LookupError, TypeError):
        return part["checkpoints"][-1]["steps"]
    return None
