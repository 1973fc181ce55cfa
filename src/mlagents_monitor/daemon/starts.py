"""Makes the command for each start of the trainer under `--set`, `--from-best` and `--recover`."""

import math
import os
import shutil
import tempfile
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from ..config import Settings
from ..control.carry_over import StatusFile, carried_at
from ..control.private_yaml import PrivateYaml
from ..control.restart_rules import in_launch, rate_key
from ..control.setting_names import FLAGS, SHAPE, SIDE_SHAPE, value_of
from ..control.trainer_command import TrainerCommand
from ..errors import ConfigError, MonitorError
from ..messages.figures import clipped, setting
from ..messages.wording.restarts import carried_over
from ..results.command_line import Plan
from ..results.discovery import MODEL, list_run, locate
from ..results.event_file import Tail, read_facts
from ..results.files import cause
from ..results.weights import RESUMED_FROM, Weights, is_whole, newest_weights
from ..tracking.facts import Opened, Setting
from ..tracking.measure.verdict import judge
from ..tracking.state import Behavior, Run
from ..views.best_model import Model
from ..views.stored_runs import stored_records
from ..views.summary import Summarizer

SLACK = 2.0  # Some file systems keep a file's time to within this.


class NoWayOn(MonitorError):
    """Why a run cannot be resumed, or cannot go back."""


class Reading(NamedTuple):
    run: Run
    models: dict[str, Model | None]  # Each behavior's model to use, as `best` gives it.


class Way(NamedTuple):
    """From where a run trains on."""

    weights: dict[str, Weights]  # By behavior.
    back: dict[str, str]  # The names of the models to which some of them go back.
    notes: list[str]  # Sentences on what goes with the weights. `Starts.command` fills them in.
    began: float  # When the training that they are of began.


def read_run(plan: Plan, settings: Settings) -> Reading:
    """Raises NoWayOn."""
    try:
        listing = list_run(location := locate(plan.folder))
        records = stored_records({location.path: listing.marks}, settings)[location.path]
        summarizer = Summarizer(location, settings, lambda *_: None, "standing")
        summary = summarizer.summary(listing, records, time.time())
    except OSError as error:
        raise NoWayOn(f"{plan.folder} cannot be read: {cause(error)}") from None
    return Reading(summarizer.progress.record.run, {each.standing.name: each.model for each in summary.behaviors})


def way_back(plan: Plan, settings: Settings) -> Way:
    """For `--from-best`. Of several behaviors, those that fell go back, or all if none did. Raises NoWayOn."""
    reading = read_run(plan, settings)
    behaviors = in_launch(reading.run)
    fallen = [behavior for behavior in behaviors if judge(behavior, training=False).verdict == "collapsed"] or behaviors
    return way_on(reading, [behavior.name for behavior in fallen])


def way_on(
    reading: Reading, fallen: Collection[str] = (), set_out: Mapping[str, Weights] = {}, *, after_nan: bool = False
) -> Way:
    """Those that have `fallen` go back to their best model, and the others take their newest. Raises NoWayOn.

    `set_out` has the weights that the last launch began with. Until it saves, the newest may be abandoned ones.
    """
    run, way = reading.run, Way({}, {}, [], reading.run.began)
    for behavior in in_launch(run):
        name, folder = behavior.name, os.path.join(run.path, behavior.name)
        if name in fallen:
            way.weights[name] = weights = _best_weights(run, behavior, reading.models.get(name), after_nan)
            way.back[name] = f"{name}-{weights.step}.onnx"
        elif newest := newest_weights(folder, run.began - SLACK):
            way.weights[name] = newest if newest.saved >= run.launch.began else set_out.get(name, newest)
        else:
            raise NoWayOn(f"{clipped(name)} has no whole checkpoint to resume from")
    if not way.weights:
        raise NoWayOn(f"{run.path} holds no training to resume")
    return way


def _best_weights(run: Run, behavior: Behavior, model: Model | None, after_nan: bool) -> Weights:
    name, last_step = clipped(behavior.name), math.inf
    if behavior.poisoned:
        last_step = behavior.non_finite_step - 1
    elif after_nan:  # Its exit saved the weights that gave NaN, and no summary shows that.
        last_step = behavior.summary_step or -1
    if not model or model.checkpoint.step > last_step:
        if not (weights := newest_weights(os.path.join(run.path, behavior.name), run.began - SLACK, last_step)):
            raise NoWayOn(f"{name} has no whole model{'' if last_step == math.inf else ' from before the NaN'}")
        if last_step < math.inf:
            return weights._replace(is_default=False)
        raise NoWayOn(f"none of the models of {name} is known to be good")
    best, trend = model.checkpoint, behavior.trend
    shortfall = (trend.best or 0.0) - behavior.sign * best.score if best.score is not None else 0.0
    if trend.incident and shortfall > trend.incident and best.step >= (trend.since or 0):
        raise NoWayOn(f"every model that is left of {name} is from after its fall")
    # The trainer soon saves over its own file of that step, or deletes it. So the kept copy comes first.
    for folder in filter(None, (model.kept_at, os.path.join(run.path, behavior.name))):
        if is_whole(path := os.path.abspath(os.path.join(folder, f"{behavior.name}-{best.step}.pt"))):
            return Weights(best.time, best.step, path)
    raise NoWayOn(f"the best model of {name}, {clipped(best.file)}, has no whole .pt file, which training needs")


class Starts:
    def __init__(
        self, command: TrainerCommand, plan: Plan, assignments: Sequence[str], recover: int, *, from_best: bool
    ) -> None:
        """Raises ConfigError."""
        self._command, self._recover, self._folder = command, recover, ""
        self._plan, self._status = plan, StatusFile(plan.folder)
        self._is_first = True
        self._before_going_back: set[tuple[str, str]] | None = None  # The run's event files at that time.
        self.yaml = PrivateYaml(command.config)
        self._assigned: dict[str, str] = {}  # All changes so far, as `--set` takes them.
        self._flags: list[str] = []
        if (command.has("--inference") or self.yaml.switches_on("inference")) and (from_best or not assignments):
            raise ConfigError("--inference trains nothing")
        by_yaml = self.yaml.switches_on("resume") and not command.has("--initialize-from")
        resumes = from_best or command.has("--resume", "--load") or by_yaml
        self.trained = _trained_with(plan) if resumes else {}  # The settings so far, by behavior.
        for assignment in assignments:
            self._set(assignment)

    @property
    def to_resume(self) -> str | None:
        """None if the trainer's own record of its command will do."""
        options = ["--recover", str(self._recover)] if self._recover else []
        options += [word for key, value in self._assigned.items() for word in ("--set", f"{key}={value}")]
        if not (self.yaml.is_changed or options):
            return None
        return self._command.resumed().to_paste(["mlagents-monitor", "run", *options, "--"] if options else [])

    def resumed_from(self, plan: Plan) -> dict[str, Weights]:
        """What the command takes up from, as its owner wrote it."""
        found = {}
        for name in self.trained:
            if model := MODEL.fullmatch(path := self.yaml.init_path(name)):
                found[name] = Weights(0.0, int(model[2]), path)
            elif newest := newest_weights(os.path.join(plan.folder, name), 0.0):
                found[name] = newest
        return found

    def halve_rate(self, behavior: str, *, among_several: bool) -> tuple[str, float, float]:
        """Gives the setting's name, and its values before and after."""
        rate = self.yaml.learning_rate(behavior)
        key = rate_key(behavior, among_several=among_several)
        self.yaml.set(f"{key}={rate / 2}", [behavior])
        self._assign(key, str(rate / 2))
        if not among_several:
            self._assigned.pop(f"{behavior}.learning_rate", None)
        return key, rate, rate / 2

    def command(self, way: Way | None = None, *, is_here: bool = True) -> list[str]:
        """The next start's command. With no `way`, it starts as its owner wrote it. Raises NoWayOn.

        Given a `way`, it also makes the run ready to go on from there. A trainer that is not known to be `here` may
        be unable to read a copy of the YAML, and gets one only where the owner's file would train something else.
        """
        command = self._command._replace(flags=(*self._command.flags, *self._flags))
        if way:
            self.yaml.start_from({name: each.path for name, each in way.weights.items() if not each.is_default})
            way.notes[:] = self._carry_over(way, is_here=is_here)
            command = command.resumed()
        # The owner's file can be edited at any moment, also while the trainer starts.
        needs_copy = not self._is_first and command.config and (is_here or self.yaml.is_edited())
        self._is_first = False
        return (command._replace(config=self._write()) if needs_copy or self.yaml.is_changed else command).words()

    def close(self) -> None:
        self._delete_copy()
        with suppress(OSError):
            if self._before_going_back == self._event_files():  # No trainer went back, so a plain resume would not.
                self._status.put_back()

    def _carry_over(self, way: Way, *, is_here: bool) -> list[str]:
        """Gives the next launch the lessons, ELO and entropy coefficient of its weights, and says which those are."""
        try:
            carried = {name: carried_at(self._plan.folder, name, each) for name, each in way.weights.items()}
            status = self._status.mend(way.weights, carried, self.yaml.lesson_judges(), way.began)
            self._before_going_back = self._event_files() if way.back else None
        except OSError as error:
            return [f"Its lessons and ELO may be wrong, since its status file cannot be mended: {cause(error)}."]
        is_chosen = self._is_first and any(key.endswith("init_entcoef") for key in self._assigned)
        coefficients = {}
        for name, each in carried.items() if (is_here or self.yaml.is_changed) and not is_chosen else ():
            if each.entropy_coefficient and self.yaml.value(name, "trainer_type") == "sac":
                self.yaml.give(name, "init_entcoef", each.entropy_coefficient)
                coefficients[name] = each.entropy_coefficient
        lessons, elos = (
            {name: part[key] for name, part in status.items() if key in part} for key in ("lesson_num", "elo")
        )
        return carried_over(lessons, elos, coefficients)

    def _event_files(self) -> set[tuple[str, str]]:
        return {*list_run(locate(self._plan.folder)).event_files}

    def _delete_copy(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _write(self) -> str:
        try:
            self._delete_copy()  # Each start has a new folder, since the system clears out old ones.
            self._folder = tempfile.mkdtemp(prefix="mlagents-monitor-")
            file = os.path.join(self._folder, os.path.basename(self._command.config or "config.yaml"))
            with open(file, "w", encoding="ascii") as copy:
                copy.write(self.yaml.text())
        except OSError as error:
            raise NoWayOn(f"the copy of the YAML cannot be written: {cause(error)}") from None
        return file

    def _set(self, assignment: str) -> None:
        key, _, text = map(str.strip, assignment.partition("="))
        if key in FLAGS:
            self._flags.append(f"--{key.replace('_', '-')}={value_of(key, text, FLAGS[key])}")
        else:
            shapes = {behavior: self._shape(behavior) for behavior in self.trained}
            behavior, name, value = self.yaml.set(assignment, self.trained)
            for each, shape in shapes.items():
                is_reached = name in shape and behavior in (None, each) and self.yaml.value(each, name) == value
                if is_reached and (was := shape[name]) != value:
                    raise ConfigError(
                        f"--set {key}: {clipped(each)} was trained with {'none' if was is None else setting(was)}, "
                        "and its weights would not fit. Start a new run for this"
                    )
        self._assign(key, text)

    def _shape(self, behavior: str) -> dict[str, Setting | None]:
        """The settings that its saved weights depend on. Where its event file does not have them, the YAML does."""
        known = self.trained[behavior]
        if "hidden_units" not in known:
            given = {name: self.yaml.value(behavior, name) for name in (*SHAPE, *SIDE_SHAPE)}
            known = {name: value for name, value in given.items() if value is not None} | known
        return SHAPE | {name: known[name] for name in (*SHAPE, *SIDE_SHAPE) if name in known}

    def _assign(self, key: str, value: str) -> None:
        self._assigned.pop(key, None)  # The last one wins, so the order counts.
        self._assigned[key] = value


def _trained_with(plan: Plan) -> dict[str, dict[str, Setting]]:
    found: dict[str, dict[str, Setting]] = {}
    with suppress(OSError):
        found = {
            name: {} for name in os.listdir(plan.folder) if is_whole(os.path.join(plan.folder, name, RESUMED_FROM))
        }
        for (behavior, name), file in list_run(locate(plan.folder)).event_files.items():
            first = next(read_facts(file.path, Tail(behavior, name, first=True, size=file.size), lambda *_: None), None)
            found[behavior] = first.settings if isinstance(first, Opened) else {}
    return found
