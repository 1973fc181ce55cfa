"""What a sweep has done, in a note that `compare` and the page can read without Optuna. These fields are stored."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from ..tracking.facts import Metric, Setting
from .trainer_notes import trainer_notes

NOTE = "sweep "


class SweepRun(Struct, omit_defaults=True):
    """One run of a sweep."""

    name: str  # Of its folder, within the sweep's.
    settings: dict[str, Setting] = {}  # The values of the tried keys. The owner's own run lacks any that are unknown.
    is_own: bool = False  # It has the owner's own settings.
    again_of: str | None = None  # The finalist that it trains once more, with another seed.
    state: Literal["training", "paused", "completed", "cut_short", "failed"] = "training"
    # Why it was cut short: "behind", "non_finite", "stopped" by its owner, or a clue's name. Or the error of a failure.
    reason: str | None = None
    step: int = 0
    seconds: float = 0.0  # How long it has taken.
    lesson: int = 0  # The sum of its curricula's lessons.
    estimate: float | None = None  # Its level while it trains, and then the curve's score of its model.
    measured: float | None = None  # What its model scored in the owner's own game. Only finalists have this.


class Sweep(Struct, omit_defaults=True):
    """A series of runs with different settings."""

    name: str
    folder: str  # It holds the runs.
    keys: list[str]  # The settings that it tries, as the owner wrote them.
    runs: list[SweepRun] = []
    behavior: str = ""  # The one by which runs are judged.
    metric: Metric | None = None
    goal: Literal["max", "min"] = "max"
    is_comparable: bool = True  # Whether the estimates of all its runs can be compared with each other.
    winner: str | None = None  # The name of a run, once the sweep has ended.
    ties: list[str] = []


def note_sweep(sweep: Sweep, now: float) -> None:
    """Store the note of a sweep, in place of any earlier one of its folder. Raises StoreError."""
    key = hashlib.sha256(ascii(os.path.normcase(sweep.folder)).encode()).hexdigest()[:16]
    trainer_notes().finish(NOTE + key, now, sweep)


def noted_sweeps() -> list[Sweep]:
    """List all sweeps of this user, also those whose runs are gone."""
    return [claim.read(Sweep) for claim in trainer_notes().starting_with(NOTE)]


def sweeps_in(folders: Iterable[str]) -> dict[str, Sweep]:
    """Give the sweep of each of these folders that has one. With a damaged note there are none."""
    with suppress(ValueError):
        noted = {os.path.normcase(sweep.folder): sweep for sweep in noted_sweeps()}
        return {folder: noted[key] for folder in folders if (key := os.path.normcase(folder)) in noted}
    return {}
