"""Finds what each setting that a sweep tried did to the score, and whether luck could have done as much."""

import random
from collections import defaultdict
from statistics import fmean
from typing import NamedTuple

from ..store.sweeps import Sweep, SweepRun
from ..tracking.facts import Setting

MOST_VALUES = 5  # Numbers with more values than this are shown in PARTS of their range.
PARTS = 3
DRAWS = 400
RARE = 0.02  # A setting mattered if luck alone would set its values so far apart in no more than this share of sweeps.


class Part(NamedTuple):
    """One value of a setting, or a part of its range, with the scores of its runs."""

    low: Setting
    high: Setting
    scores: list[float]


class Effect(NamedTuple):
    key: str
    parts: list[Part]
    mattered: bool


def scored_runs(sweep: Sweep) -> list[SweepRun]:
    """The runs whose estimates can be compared. Only good settings get further seeds, so those would skew a mean."""
    ended = (run for run in sweep.runs if run.state in ("completed", "cut_short") and run.reason != "stopped")
    runs = [run for run in ended if run.estimate is not None and not run.again_of]
    return runs if sweep.is_comparable and len({run.lesson for run in runs}) == 1 else []


def effects(sweep: Sweep) -> list[Effect]:
    """Give the effect of each setting that had several values, the largest first."""
    runs = scored_runs(sweep)
    found = [Effect(key, parts, _is_beyond_luck(parts)) for key in sweep.keys if len(parts := _parts(runs, key)) > 1]
    return sorted(found, key=lambda effect: (not effect.mattered, -_explained([part.scores for part in effect.parts])))


def _parts(runs: list[SweepRun], key: str) -> list[Part]:
    scores: dict[Setting, list[float]] = defaultdict(list)
    for run in runs:
        if key in run.settings and run.estimate is not None:
            scores[run.settings[key]].append(run.estimate)
    are_numbers = not any(isinstance(value, str) for value in scores)
    values = sorted(scores, key=float) if are_numbers else [*scores]
    count = PARTS if are_numbers and len(values) > MOST_VALUES else len(values)
    slices = (values[at * len(values) // count : (at + 1) * len(values) // count] for at in range(count))
    return [Part(some[0], some[-1], [score for value in some for score in scores[value]]) for some in slices]


def _is_beyond_luck(parts: list[Part]) -> bool:
    """An F test, by drawing scores that are all luck. Its seed is fixed, so the same runs give the same answer."""
    groups, chance = [part.scores for part in parts], random.Random(0)
    share = _explained(groups)
    draws = ([[chance.gauss(0, 1) for _ in group] for group in groups] for _ in range(DRAWS))
    return any(group[1:] for group in groups) and sum(_explained(draw) >= share for draw in draws) <= RARE * DRAWS


def _explained(groups: list[list[float]]) -> float:
    """The share of the scores' variance that lies between the groups."""
    scores = [score for group in groups for score in group]
    mean = fmean(scores)
    whole = sum((score - mean) ** 2 for score in scores)
    return whole and sum(len(group) * (fmean(group) - mean) ** 2 for group in groups) / whole
