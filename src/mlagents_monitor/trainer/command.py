"""Takes a trainer's command apart, and builds it anew under `--set`, `--from-best` and `--recover`."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ..command_words import SWITCHES, TRAINER, blanked, flag_of, joined
from ..errors import ConfigError
from ..results.command_line import Plan
from ..results.discovery import MODEL, list_run, locate
from ..results.event_file import Tail, read_facts
from ..results.files import cause
from ..results.model_files import RESUMED_FROM, Weights, is_whole, newest_weights
from ..text.endings import carried_over
from ..text.numbers import clipped, setting
from ..tracking.facts import Opened, Setting
from .recover_rules import rate_key
from .resume_point import CannotResume, ResumePoint, StatusFile, carried_at
from .settings import FLAGS, SHAPE, SIDE_SHAPE, PrivateYaml, value_of


class TrainerCommand(NamedTuple):
    program: tuple[str, ...]  # With its launcher, such as `uv run`.
    config: str | None
    flags: tuple[str, ...]
    for_game: tuple[str, ...]  # --env-args, which takes all that follows it.

    def words(self) -> list[str]:
        return [*self.program, *filter(None, [self.config]), *self.flags, *self.for_game]

    def has(self, *flags: str) -> bool:
        return any(flag_of(word) in flags for word in self.flags)

    def without(self, *flags: str) -> "TrainerCommand":
        """The command with these flags and their values left out."""
        kept, words = [], iter(self.flags)
        for word in words:
            if flag_of(word) not in flags:
                kept.append(word)
            elif flag_of(word) not in SWITCHES and "=" not in word:
                next(words, None)
        return self._replace(flags=tuple(kept))

    def resumed(self) -> "TrainerCommand":
        """The command as a resume. It never has --force, which deletes a run's curves."""
        return self._replace(flags=(*self.without("--initialize-from", "--force", "--resume").flags, "--resume"))

    def to_paste(self, before: Sequence[str]) -> str:
        """The command as a line to paste, with blanks for all that could be a secret."""
        return joined(blanked([*before, *self.words()]))


def trainer_command(command: Sequence[str]) -> TrainerCommand | None:
    """Take a trainer's command apart.

    None for a script, unless it is given a YAML and a run id, and so seems to pass its arguments on.
    """
    cut = next((at for at, word in enumerate(command) if flag_of(word) == "--env-args"), len(command))
    words, for_game = tuple(command[:cut]), tuple(command[cut:])
    start = next((at + 1 for at, word in enumerate(words) if TRAINER.fullmatch(word) and " --" not in word), 0)
    yamls = (at for at in range(start, len(words)) if words[at].lower().endswith((".yaml", ".yml")))
    config = next((at for at in yamls if not words[at].startswith("-")), None)
    if not start:
        named = next((at for at, word in enumerate(words) if flag_of(word) == "--run-id"), None)
        if config is None or named is None:
            return None
        start = min(config, named)
    elif config is None and words[start:] and not words[start].startswith("-"):
        config = start
    flags = tuple(word for at, word in enumerate(words) if at >= start and at != config)
    return TrainerCommand(words[:start], None if config is None else words[config], flags, for_game)


class CommandBuilder:
    """Builds the command of each launch of one run, with a private YAML that has the changes so far."""

    def __init__(
        self,
        command: TrainerCommand,
        plan: Plan,
        assignments: Sequence[str] = (),
        recover: int = 0,
        *,
        from_best: bool = False,
        yaml: PrivateYaml | None = None,
        own_flags: Sequence[str] = (),
    ) -> None:
        """`assignments` are as `--set` takes them. `yaml` stands in for the command's file. Raises ConfigError.

        `own_flags` overrule the command's in each launch, and are not in the command that is offered to its owner.
        """
        self._command, self._recover, self._folder = command, recover, ""
        self._plan, self._status = plan, StatusFile(plan.folder)
        self._is_first = True
        self._before_going_back: set[tuple[str, str]] | None = None  # The run's event files at that time.
        self.yaml = yaml or PrivateYaml(command.config)
        self._assigned: dict[str, str] = {}  # All changes so far, as `--set` takes them.
        self._flags = [*own_flags]
        if (command.has("--inference") or self.yaml.switches_on("inference")) and (from_best or not assignments):
            raise ConfigError("--inference trains nothing")
        if assignments and self.yaml.switches_on("resume") and not os.path.isdir(plan.folder) and plan.run_id:
            self.yaml.switch_off("resume")  # It is a new run, and the trainer would refuse to resume it.
        by_yaml = self.yaml.switches_on("resume") and not command.has("--initialize-from")
        resumes = from_best or command.has("--resume", "--load") or by_yaml
        self.trained = _trained_with(plan) if resumes else {}  # The settings so far, by behavior.
        for assignment in assignments:
            self._set(assignment)

    @property
    def to_resume(self) -> str | None:
        """The command that resumes the run, or None if the trainer's own record of its command will do."""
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

    def words(self, point: ResumePoint | None = None, *, is_here: bool = True) -> list[str]:
        """The next launch's command. With no `point`, it starts as its owner wrote it. Raises CannotResume.

        Given a `point`, it also makes the run ready to go on from there. A trainer that is not known to be `here` may
        be unable to read a copy of the YAML, and gets one only where the owner's file would train something else.
        """
        command = self._command._replace(flags=(*self._command.flags, *self._flags))
        if point:
            self.yaml.start_from({name: each.path for name, each in point.weights.items() if not each.is_default})
            point.notes[:] = self._carry_over(point, is_here=is_here)
            command = command.resumed()
        # The owner's file can be edited at any moment, also while the trainer starts.
        needs_copy = not self._is_first and command.config and (is_here or self.yaml.is_edited())
        self._is_first = False
        return (command._replace(config=self._write()) if needs_copy or self.yaml.is_changed else command).words()

    def close(self) -> None:
        """Deletes the private YAML, after the last launch."""
        self._delete_copy()
        with suppress(OSError):
            if self._before_going_back == self._event_files():  # No trainer went back, so a plain resume would not.
                self._status.put_back()

    def _carry_over(self, point: ResumePoint, *, is_here: bool) -> list[str]:
        """Gives the next launch the lessons, ELO and entropy coefficient of its weights, and says which those are."""
        try:
            carried = {name: carried_at(self._plan.folder, name, each) for name, each in point.weights.items()}
            status = self._status.mend(point.weights, carried, self.yaml.lesson_judges(), point.began)
            self._before_going_back = self._event_files() if point.back else None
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
            raise CannotResume(f"the copy of the YAML cannot be written: {cause(error)}") from None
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
