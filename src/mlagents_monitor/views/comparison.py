"""Runs ranked by their best level, within one behavior and one metric, and what a ranking does not show."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise, takewhile
from math import hypot
from statistics import fmean, stdev
from typing import NamedTuple

from ..tracking.facts import Setting
from . import words
from .summary import BehaviorSummary, RunSummary

# These have little to do with how well a behavior learns, so they are shown last.
ROUTINE = ("max_steps", "summary_freq", "keep_checkpoints", "checkpoint_interval", "even_checkpoints", "threaded")


class Entry(NamedTuple):
    run: RunSummary
    behavior: BehaviorSummary

    @property
    def best(self) -> float | None:
        return self.behavior.standing.best

    @property
    def nearly(self) -> tuple[int | None, float | None]:
        """The steps and the seconds to 90% of its gain. While it is still gaining, nobody knows what that is."""
        gaining = self.run.state == "running" and words.verdict(*self) in (None, "improving")
        return (None, None) if gaining else (self.behavior.nearly_step, self.behavior.nearly_seconds)


class Repeats(NamedTuple):
    """Runs that differ only in their seed, as far as their files show."""

    label: str
    entries: list[Entry]
    mean: float
    spread: float  # The standard deviation of their best levels.


class Ranking:
    def __init__(self, entries: list[Entry]) -> None:
        standing = entries[0].behavior.standing
        self.behavior, self.metric, self.goal = standing.label, standing.metric, standing.goal
        self._sign = 1 if self.goal == "max" else -1
        self.entries = sorted(entries, key=lambda e: (e.best is None, -self._sign * (e.best or 0), e.run.name))
        self.scored = [entry for entry in self.entries if entry.best is not None]
        self._known = [entry.behavior.settings for entry in self.entries if entry.behavior.settings]
        # Runs under different PATHs can have the same name. Their folders then tell them apart.
        unique = len({entry.run.name for entry in entries}) == len(entries)
        self._names = {id(e): e.run.name if unique else e.run.found.path.replace(os.sep, "/") for e in entries}
        folders = zip(*(name.split("/")[:-1] for name in self._names.values()), strict=False)
        self.folder = "".join(f"{parts[0]}/" for parts in takewhile(lambda parts: len(set(parts)) == 1, folders))

    def name(self, entry: Entry) -> str:
        """Without the `folder` that all the runs are in, which is shown once."""
        return self._names[id(entry)][len(self.folder) :]

    @property
    def title(self) -> str:
        if self.metric is None:
            return f"{self.behavior}, with no curve"
        lower = " (lower is better)" * (self.goal == "min")
        return f"{self.behavior}, by {words.metric(self.entries[0].behavior.standing)}{lower}"

    @property
    def comparable(self) -> bool:
        """Whether the first run can be called the best."""
        return self.metric != "elo" and not self.lessons_differ and not all(e.behavior.blank for e in self.scored)

    @cached_property
    def _values(self) -> dict[str, Counter[Setting | None]]:
        names = dict.fromkeys(name for settings in self._known for name in settings)
        return {name: Counter([settings.get(name) for settings in self._known]) for name in names}

    @cached_property
    def usual(self) -> dict[str, Setting | None]:
        """The settings in which the runs differ, each with its most common value. The most varied come first."""
        differing = [(name, values) for name, values in self._values.items() if len(values) > 1]
        differing.sort(key=lambda item: (item[0] in ROUTINE, max(item[1].values())))
        return {name: values.most_common(1)[0][0] for name, values in differing}

    @property
    def same(self) -> int:
        return len(self._values) - len(self.usual)

    def differing(self, entry: Entry) -> dict[str, Setting | None]:
        """Empty for a run that has no event file to give its settings."""
        settings = entry.behavior.settings
        return {name: settings.get(name) for name in self.usual} if settings else {}

    def unusual(self, entry: Entry) -> dict[str, Setting | None]:
        return {name: value for name, value in self.differing(entry).items() if value != self.usual[name]}

    @cached_property
    def lessons_differ(self) -> bool:
        return len({_lessons(entry) for entry in self.scored}) > 1

    @cached_property
    def close_to_first(self) -> list[Entry]:
        """Those that the first run beats by less than their noise."""
        return [entry for entry in self.scored[1:] if self.are_close(self.scored[0], entry)]

    @cached_property
    def close_pairs(self) -> list[tuple[Entry, Entry]]:
        """Other neighbours whose order means nothing."""
        rest = self.scored[1:]
        first = {id(entry) for entry in self.close_to_first}
        return [(one, other) for one, other in pairwise(rest) if id(other) not in first and self.are_close(one, other)]

    def are_close(self, one: Entry, other: Entry) -> bool:
        if self.metric == "elo" or one.best is None or other.best is None or _lessons(one) != _lessons(other):
            return False
        return abs(one.best - other.best) <= hypot(one.behavior.noise, other.behavior.noise)

    @cached_property
    def repeats(self) -> list[Repeats]:
        """The best first. ELOs have no mean, since each is on a scale of its own."""
        alike = defaultdict(list)
        for entry in self.scored if self.metric != "elo" else ():
            if entry.behavior.settings:
                alike[tuple(self.differing(entry).values()), _lessons(entry)].append(entry)
        groups = [group for entries in alike.values() for group in _by_surroundings(entries) if len(group) > 1]
        figures = [(group, [entry.best or 0.0 for entry in group]) for group in groups]
        figures.sort(key=lambda item: -self._sign * fmean(item[1]))
        return [Repeats(_label(at), group, fmean(b), stdev(b)) for at, (group, b) in enumerate(figures)]

    def repeats_of(self, entry: Entry) -> Repeats | None:
        return self._repeats_by_entry.get(id(entry))

    @cached_property
    def _repeats_by_entry(self) -> dict[int, Repeats]:
        return {id(entry): repeats for repeats in self.repeats for entry in repeats.entries}


def rankings(runs: list[RunSummary]) -> list[Ranking]:
    """In the order of their first runs, but those with nothing to rank by come last."""
    groups = defaultdict(list)
    for run in runs:
        for behavior in run.behaviors:
            standing = behavior.standing
            groups[standing.name, standing.metric, standing.goal].append(Entry(run, behavior))
    return sorted(map(Ranking, groups.values()), key=lambda ranking: ranking.metric is None)


def _lessons(entry: Entry) -> frozenset[tuple[str, int]]:
    """The trainer reports lesson 0 for a parameter that has no curriculum too."""
    return frozenset(item for item in entry.behavior.lessons.items() if item[1])


def _by_surroundings(entries: list[Entry]) -> Iterator[list[Entry]]:
    """A run has no configuration.yaml before it exits. It is taken to be like the others, if those agree."""
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.run.start.surroundings].append(entry)
    yield from [entries] if len(groups.keys() - {None}) <= 1 else groups.values()


def _label(number: int) -> str:
    """A to Z, then AA, as a spreadsheet names its columns."""
    return (_label(number // 26 - 1) if number >= 26 else "") + chr(ord("A") + number % 26)
