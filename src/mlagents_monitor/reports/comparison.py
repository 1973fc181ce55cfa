"""Ranks runs within one behavior and one metric, names the winner, and groups the runs that are seeds of each other."""

import os
import re
from collections import Counter, defaultdict
from functools import cached_property
from itertools import takewhile
from math import hypot
from statistics import fmean, stdev
from typing import Literal, NamedTuple

from ..results.run_setup import RUN_SETTINGS
from ..text.numbers import metric_name
from ..tracking.facts import Setting
from .summary import BehaviorSummary, RunSummary

# The highest of a few dozen noisy levels lies about this many standard errors above the truth.
LUCK = 2.5
WHOLE_RUN = 10  # With the trainer's default settings, a whole run has this many summaries.

SAME_LENGTH = 0.8  # Of two runs that trained about as long, the shorter has this share of the other's steps.

# These have little to do with how well a behavior learns, so they are shown last.
ROUTINE = ("max_steps", "summary_freq", "keep_checkpoints", "checkpoint_interval", "even_checkpoints", "threaded")

# Why a run has no rank, in the order in which such runs are listed.
Unranked = Literal["too_short", "never_scored", "no_curve"]
LISTED = (None, "too_short", "never_scored", "no_curve")


class Contender(NamedTuple):
    """One behavior of one run, as a ranking sees it."""

    run: RunSummary
    behavior: BehaviorSummary

    @property
    def best(self) -> float | None:
        return self.behavior.standing.best

    @property
    def sign(self) -> int:
        return 1 if self.behavior.standing.goal == "max" else -1

    @property
    def merit(self) -> float:
        """Its best level, with the sign that makes higher better."""
        return self.sign * (self.best or 0.0)

    @property
    def luck(self) -> float:
        """How much chance may have added to its best level."""
        return LUCK * self.behavior.best_error

    @property
    def sure_merit(self) -> float:
        """Its merit less the luck. A run that is still improving can count on its last level, which is no peak."""
        standing, sure = self.behavior.standing, self.merit - self.luck
        if standing.verdict == "improving" and standing.level is not None:
            return max(sure, self.sign * standing.level - self.behavior.best_error / 2)
        return sure

    @property
    def too_short(self) -> bool:
        """Say whether it is too short to rank.

        It has too few summaries or episodes, or is so young that it has no verdict.
        """
        return self.behavior.too_short or (self.behavior.standing.too_early and self.behavior.summaries < WHOLE_RUN)

    @property
    def nearly(self) -> tuple[int | None, float | None]:
        """The steps and the seconds to 90% of its gain. While it is still gaining, nobody knows what that is."""
        gaining = self.run.state == "running" and self.behavior.standing.verdict in (None, "improving")
        return (None, None) if gaining or self.too_short else (self.behavior.nearly_step, self.behavior.nearly_seconds)

    @property
    def settings(self) -> dict[str, Setting | None]:
        """Its behavior's settings, and those of the whole run, such as `num_envs`."""
        return {**self.behavior.settings, **(self.run.setup.settings if self.run.setup else {})}

    def knows(self, setting: str) -> bool:
        """Whether it has the file that would give this setting."""
        return bool(self.run.setup if setting in RUN_SETTINGS else self.behavior.settings)

    @property
    def lessons(self) -> frozenset[tuple[str, int]]:
        """Its last lessons, without lesson 0, which the trainer also reports for a parameter with no curriculum."""
        return frozenset(item for item in self.behavior.lessons.items() if item[1])

    @property
    def machine(self) -> str | None:
        """Where its last launch ran."""
        return self.run.found.host

    @property
    def began_from(self) -> str | None:
        """The run whose model it began with. A model that lay outside any run goes by its file's name."""
        path = self.behavior.beginning.init_path
        if path is None:
            return self.run.setup.initialize_from if self.run.setup else None
        parts = re.split(r"[\\/]+", path)
        folders = parts[:-1] if path.endswith(".pt") else parts  # Old releases name the behavior's folder.
        if len(folders) < 2 or folders[-1] != self.behavior.standing.name:
            return parts[-1]
        # A run's id can hold slashes, so all that follows `results` belongs to it.
        return "/".join(["", *folders[:-1]]).rpartition("/results/")[2] if "results" in folders[:-2] else folders[-2]


class SeedGroup(NamedTuple):
    """Runs that differ only in their seed, as far as their files show."""

    label: str
    entries: list[Contender]
    mean: float
    spread: float  # The standard deviation of their best levels.

    @property
    def chosen(self) -> bool:
        """Whether someone gave each run a seed, and so meant them as repeats."""
        return all(entry.run.seed is not None for entry in self.entries)


class Ranking:
    """The runs of one behavior and one metric, in order.

    `entries` has every run: first the `winner`, then the other `ranked` ones, and then those with no rank.
    """

    def __init__(self, entries: list[Contender]) -> None:
        """The first entry gives the metric."""
        standing = self._standing = entries[0].behavior.standing
        self.behavior, self.metric, self.goal = standing.label, standing.metric, standing.goal
        self.entries = sorted(entries, key=lambda e: (LISTED.index(self.unranked(e)), -e.merit, e.run.name))
        ranked = [entry for entry in self.entries if not self.unranked(entry)]
        self.lessons_differ = len({entry.lessons for entry in ranked}) > 1
        self.winner = _winner(ranked) if ranked and self.metric != "elo" and not self.lessons_differ else None
        self.entries.sort(key=lambda entry: entry is not self.winner)
        self.ranked = self.entries[: len(ranked)]
        # Runs under different PATHs can have the same name. Their folders then tell them apart.
        unique = len({entry.run.name for entry in entries}) == len(entries)
        self._names = {id(e): e.run.name if unique else e.run.found.path.replace(os.sep, "/") for e in entries}
        folders = zip(*(name.split("/")[:-1] for name in self._names.values()), strict=False)
        self.folder = "".join(f"{parts[0]}/" for parts in takewhile(lambda parts: len(set(parts)) == 1, folders))

    def name(self, entry: Contender) -> str:
        """Its name without the `folder` that all the runs are in, which is shown once."""
        return self._names[id(entry)][len(self.folder) :]

    @property
    def title(self) -> str:
        if self.metric is None:
            return f"{self.behavior}, with no curve"
        lower = " (lower is better)" if self.goal == "min" else ""
        return f"{self.behavior}, by {metric_name(self._standing.metric)}{lower}"

    def measures(self, entry: Contender) -> bool:
        """Whether it has a curve of this ranking's metric. A team that never scored has only its members' reward."""
        return entry.best is not None and entry.behavior.standing.metric == self.metric

    def unranked(self, entry: Contender) -> Unranked | None:
        if entry.best is None:
            return "no_curve"
        if entry.behavior.blank or not self.measures(entry):
            return "never_scored"
        return "too_short" if entry.too_short else None

    @cached_property
    def tied(self) -> list[Contender]:
        """The runs that the winner does not clearly beat."""
        winner = self.winner
        return [entry for entry in self.ranked[1:] if self.are_close(winner, entry)] if winner else []

    def are_close(self, one: Contender, other: Contender) -> bool:
        """Whether chance could have put `one` above `other`."""
        if self.metric == "elo" or self.unranked(one) or self.unranked(other) or one.lessons != other.lessons:
            return False
        return other.merit >= one.merit - one.luck

    @cached_property
    def machines_differ(self) -> bool:
        return len({entry.machine for entry in self.entries} - {None}) > 1

    @cached_property
    def _values(self) -> dict[str, Counter[Setting | None]]:
        known = [(entry, entry.settings) for entry in self.entries]
        names = dict.fromkeys(name for _, settings in known for name in settings)
        return {name: Counter(settings.get(name) for entry, settings in known if entry.knows(name)) for name in names}

    @cached_property
    def varied(self) -> list[str]:
        """The settings in which the runs differ. The most varied come first."""
        names = [name for name, values in self._values.items() if len(values) > 1]
        return sorted(names, key=lambda name: (name in ROUTINE, max(self._values[name].values())))

    @cached_property
    def usual(self) -> dict[str, Setting | None]:
        """The most common value of each varied setting. People get `began_from` in place of `init_path`."""
        return {name: self._values[name].most_common(1)[0][0] for name in self.varied if name != "init_path"}

    @property
    def same(self) -> int:
        """How many settings are the same in all the runs, of those that at least two runs give."""
        return sum(len(values) == 1 and values.total() > 1 for values in self._values.values())

    def differing(self, entry: Contender) -> dict[str, Setting | None]:
        """Its values of the varied settings, as far as its files give them."""
        settings = entry.settings
        return {name: settings.get(name) for name in self.varied if entry.knows(name)}

    def unusual(self, entry: Contender) -> dict[str, Setting | None]:
        return {name: value for name, value in self.differing(entry).items() if value != self.usual.get(name, value)}

    @cached_property
    def copies(self) -> list[list[Contender]]:
        return copies(self.entries)

    @cached_property
    def repeats(self) -> list[SeedGroup]:
        """Its groups of seeds. Copies count once, and ELOs have no mean, since each is on a scale of its own."""
        further = {id(entry) for group in self.copies for entry in group[1:]}
        return seed_groups([e for e in self.ranked if id(e) not in further and self.metric != "elo"])

    def repeats_of(self, entry: Contender) -> SeedGroup | None:
        return self._repeats_by_entry.get(id(entry))

    @cached_property
    def _repeats_by_entry(self) -> dict[int, SeedGroup]:
        return {id(entry): repeats for repeats in self.repeats for entry in repeats.entries}


def rankings(runs: list[RunSummary]) -> list[Ranking]:
    """Rank each behavior by each metric, in the order of their first runs. Those with no curve come last."""
    groups = defaultdict(list)
    for run in runs:
        for behavior in run.behaviors:
            standing = behavior.standing
            groups[standing.name, standing.metric, standing.goal].append(Contender(run, behavior))
    # Until a team scores, its metric is the reward of its members. It belongs with the teams that did score.
    for (name, metric, _), entries in groups.items():
        if metric == "reward" and (scoring := groups.get((name, "group_reward", "max"))):
            scoring += [entry for entry in entries if entry.behavior.beginning.team]
            entries[:] = [entry for entry in entries if not entry.behavior.beginning.team]
    return sorted(map(Ranking, filter(None, groups.values())), key=lambda ranking: ranking.metric is None)


def seed_groups(entries: list[Contender]) -> list[SeedGroup]:
    """Group runs that have a best level. The group with the best mean comes first."""
    by_setup: dict[object, list[list[Contender]]] = defaultdict(list)
    for entry in entries:
        if entry.run.setup and entry.behavior.settings:
            key = frozenset(entry.settings.items()), entry.lessons, entry.began_from, entry.run.setup.game_options
            group = next((group for group in by_setup[key] if _belongs(entry, group)), None)
            if group:
                group.append(entry)
            else:
                by_setup[key].append([entry])
    found = [(g, [entry.best or 0.0 for entry in g]) for groups in by_setup.values() for g in groups if len(g) > 1]
    found.sort(key=lambda item: -fmean(entry.merit for entry in item[0]))
    return [SeedGroup(_label(at), group, fmean(bests), stdev(bests)) for at, (group, bests) in enumerate(found)]


def copies(entries: list[Contender]) -> list[list[Contender]]:
    """The sets of runs that were copied from one folder. Each may have been trained further since."""
    alike = defaultdict(list)
    for entry in entries:
        alike[entry.behavior.beginning.fingerprint].append(entry)
    return [group for fingerprint, group in alike.items() if fingerprint and len(group) > 1]


def began_out_of_reach(one: Contender, other: Contender) -> bool:
    """Whether `one` began so far above the best of `other` that the game or its rewards seem to have changed."""
    head_start = one.sign * (one.behavior.first or 0.0) - other.merit
    return one.began_from is None and not one.lessons and head_start > _gain(one, other)


def _began_apart(one: Contender, other: Contender) -> bool:
    """Whether their first levels lie far apart. In one game, two agents that begin alike score alike."""
    distance = abs((one.behavior.first or 0.0) - (other.behavior.first or 0.0))
    return distance > max(_gain(one, other) / 4, 2 * hypot(one.behavior.noise, other.behavior.noise))


def _belongs(entry: Contender, group: list[Contender]) -> bool:
    leader, seed = group[0], entry.run.seed
    if _began_apart(entry, leader):
        return False
    if seed is not None and leader.run.seed is not None:
        return all(seed != member.run.seed for member in group)
    # With no chosen seeds, the same settings mostly mean that someone changed the game and tried again.
    shorter, longer = sorted(each.behavior.standing.step for each in (entry, leader))
    distance = abs(entry.merit - leader.merit)
    by_chance = 2 * min(entry.behavior.noise, leader.behavior.noise)
    return shorter >= SAME_LENGTH * longer and distance <= max(_gain(entry, leader) / 2, by_chance)


def _gain(one: Contender, other: Contender) -> float:
    """The greater of their gains, from the first level to the best."""
    return max(abs((each.best or 0.0) - (each.behavior.first or 0.0)) for each in (one, other))


def _label(number: int) -> str:
    """A to Z, then AA, as a spreadsheet names its columns."""
    return (_label(number // 26 - 1) if number >= 26 else "") + chr(ord("A") + number % 26)


def _winner(ranked: list[Contender]) -> Contender:
    """The run with the best level, unless a steadier one is clearly better once luck is taken off both."""
    surest = max(ranked, key=lambda entry: entry.sure_merit)
    for entry in ranked:
        if surest.sure_merit - entry.sure_merit <= min(entry.behavior.best_error, surest.behavior.best_error) / 2:
            return entry
    return surest
