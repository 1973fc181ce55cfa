"""Reads and writes the small JSON file that lies beside each kept model, so that any command can use the copy."""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct, structs

from ..atomic_write import replacing
from ..results.discovery import MODEL
from ..results.files import read_at
from ..store import decode, encode
from ..tracking.state import Behavior, Checkpoint, Run

PREFIX = "about-"
LARGEST_FILE = 1 << 16
SAME_START = 0.001
SAVED_LATE = 60.0  # A model can be this much newer than all else that is known of its run.


class Description(Struct, frozen=True):
    """What a kept model says of itself. These fields are stored."""

    run: str
    behavior: str
    step: int
    metric: str | None
    score: float  # In the metric's own sign.
    host: str | None
    goal: Literal["max", "min"] = "max"
    path: str = ""  # The run's folder.
    began: float = 0.0  # The run's last fresh start, by its event file. It is the same on every machine.
    saved: float = 0.0
    value: float | None = None
    sure: bool = False  # This and the next two are as in a Checkpoint.
    slack: float = 0.0
    to_beat: float | None = None
    launch: str = ""  # As in a Checkpoint.

    def is_of(self, run: Run) -> bool:
        """Whether this run saved the model, wherever the run lies now and whatever it is called.

        A backup of a run has the models that were saved before it was made, and none of the later ones.
        """
        has_launch = not self.launch or os.path.exists(os.path.join(run.path, self.behavior, self.launch))
        is_in_time = self.path == run.path or self.saved <= run.updated + SAVED_LATE
        return abs(self.began - run.began) < SAME_START and has_launch and is_in_time

    @property
    def run_has_left(self) -> bool:
        """Whether its run is no longer in the folder from which the model was copied."""
        return not os.path.exists(os.path.join(self.path, self.behavior, self.launch))

    def checkpoint(self, model: str, behavior: Behavior) -> Checkpoint | None:
        """As the tracker holds it, or None if it was scored by another metric."""
        if (self.metric, self.goal) != (behavior.metric, behavior.goal):
            return None
        value, score = behavior.signed(self.value), behavior.signed(self.score)
        checkpoint = Checkpoint(self.saved, self.step, model, value, score, launch=self.launch)
        return structs.replace(checkpoint, sure=self.sure, slack=self.slack, to_beat=self.to_beat)


def describe(run: Run, behavior: Behavior, checkpoint: Checkpoint) -> Description:
    score = behavior.sign * (checkpoint.score or 0.0)
    return Description(
        *(run.name, behavior.name, checkpoint.step, behavior.metric, score, run.launch.host, behavior.goal),
        *(run.path, run.began, checkpoint.time, behavior.signed(checkpoint.value)),
        *(checkpoint.sure, checkpoint.slack, checkpoint.to_beat, checkpoint.launch),
    )


def description_file(folder: Path, model: str) -> Path:
    return folder / f"{PREFIX}{os.path.splitext(model)[0]}.json"


def write_description(folder: Path, model: str, description: Description) -> None:
    with replacing(description_file(folder, model)) as [draft]:
        draft.write_text(encode(description), "ascii")


def kept_in(folder: Path) -> dict[str, Description | None]:
    """The models in a folder, by file name. One that a release up to 0.2.0 copied has no description."""
    models: dict[str, Description | None] = {}
    with suppress(OSError):
        for name in os.listdir(folder):
            if (found := MODEL.fullmatch(name)) and found[3] != "pt":
                models[name] = None
                with suppress(OSError, ValueError, RecursionError):
                    text = read_at(str(description_file(folder, name)), 0, LARGEST_FILE).decode("utf-8-sig")
                    models[name] = decode(text, Description)
    return models


class Kept(NamedTuple):
    folder: Path
    model: str
    description: Description


class KeptModels:
    """Finds a run's kept models by their descriptions, whichever monitor or machine copied them."""

    def __init__(self, folder: Path | None) -> None:
        self._by_start: dict[tuple[str, int], list[Kept]] = defaultdict(list)
        for parent, _, names in os.walk(folder) if folder else ():
            described = kept_in(Path(parent)) if any(name.startswith(PREFIX) for name in names) else {}
            for model, about in described.items():
                if about:
                    self._by_start[about.behavior, round(about.began)].append(Kept(Path(parent), model, about))

    def begun_at(self, began: float, behavior: str) -> list[Kept]:
        """List a behavior's kept models of any run that began at this time."""
        found = self._by_start.get((behavior, round(began)), ())
        return [kept for kept in found if abs(kept.description.began - began) < SAME_START]

    def of(self, run: Run, behavior: str) -> list[Kept]:
        found = self.begun_at(run.began, behavior)
        return sorted((kept for kept in found if kept.description.is_of(run)), key=lambda kept: kept[:2])
