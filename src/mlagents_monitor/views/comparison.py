"""Runs ranked by their best level, within one behavior and one metric, and the winner among them."""

import os
from collections import Counter, defaultdict
from functools import cached_property
from itertools import takewhile
from typing import Literal

from ..messages.figures import metric_name
from ..tracking.facts import Setting
from .comparison_entry import Entry
from .comparison_seeds import Repeats, copies, seed_groups
from .summary import RunSummary

__all__ = ["Entry", "Ranking", "Unranked", "rankings"]

# These have little to do with how well a behavior learns, so they are shown last.
ROUTINE = ("max_steps", "summary_freq", "keep_checkpoints", "checkpoint_interval", "even_checkpoints", "threaded")

# Why a run has no rank, in the order in which such runs are listed.
Unranked = Literal["too_short", "never_scored", "no_curve"]
LISTED = (None, "too_short", "never_scored", "no_curve")


class Ranking:
    """`entries` has every run: first the `winner`, then the other `ranked` ones, and then those with no rank."""

    def __init__(self, entries: list[Entry]) -> None:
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

    def name(self, entry: Entry) -> str:
        """Its name without the `folder` that all the runs are in, which is shown once."""
        return self._names[id(entry)][len(self.folder) :]

    @property
    def title(self) -> str:
        if self.metric is None:
            return f"{self.behavior}, with no curve"
        lower = " (lower is better)" if self.goal == "min" else ""
        return f"{self.behavior}, by {metric_name(self._standing.metric)}{lower}"

    def measures(self, entry: Entry) -> bool:
        """Whether it has a curve of this ranking's metric. A team that never scored has only its members' reward."""
        return entry.best is not None and entry.behavior.standing.metric == self.metric

    def unranked(self, entry: Entry) -> Unranked | None:
        if entry.best is None:
            return "no_curve"
        if entry.behavior.blank or not self.measures(entry):
            return "never_scored"
        return "too_short" if entry.too_short else None

    @cached_property
    def tied(self) -> list[Entry]:
        """The runs that the winner does not clearly beat."""
        winner = self.winner
        return [entry for entry in self.ranked[1:] if self.are_close(winner, entry)] if winner else []

    def are_close(self, one: Entry, other: Entry) -> bool:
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

    def differing(self, entry: Entry) -> dict[str, Setting | None]:
        """Its values of the varied settings, as far as its files give them."""
        settings = entry.settings
        return {name: settings.get(name) for name in self.varied if entry.knows(name)}

    def unusual(self, entry: Entry) -> dict[str, Setting | None]:
        return {name: value for name, value in self.differing(entry).items() if value != self.usual.get(name, value)}

    @cached_property
    def copies(self) -> list[list[Entry]]:
        return copies(self.entries)

    @cached_property
    def repeats(self) -> list[Repeats]:
        """Its groups of seeds. Copies count once, and ELOs have no mean, since each is on a scale of its own."""
        further = {id(entry) for group in self.copies for entry in group[1:]}
        return seed_groups([e for e in self.ranked if id(e) not in further and self.metric != "elo"])

    def repeats_of(self, entry: Entry) -> Repeats | None:
        return self._repeats_by_entry.get(id(entry))

    @cached_property
    def _repeats_by_entry(self) -> dict[int, Repeats]:
        return {id(entry): repeats for repeats in self.repeats for entry in repeats.entries}


def rankings(runs: list[RunSummary]) -> list[Ranking]:
    """Rank each behavior by each metric, in the order of their first runs. Those with no curve come last."""
    groups = defaultdict(list)
    for run in runs:
        for behavior in run.behaviors:
            standing = behavior.standing
            groups[standing.name, standing.metric, standing.goal].append(Entry(run, behavior))
    # Until a team scores, its metric is the reward of its members. It belongs with the teams that did score.
    for (name, metric, _), entries in groups.items():
        if metric == "reward" and (scoring := groups.get((name, "group_reward", "max"))):
            scoring += [entry for entry in entries if entry.behavior.beginning.team]
            entries[:] = [entry for entry in entries if not entry.behavior.beginning.team]
    return sorted(map(Ranking, filter(None, groups.values())), key=lambda ranking: ranking.metric is None)


def _winner(ranked: list[Entry]) -> Entry:
    """The run with the best level, unless a steadier one is clearly better once luck is taken off both."""
    surest = max(ranked, key=lambda entry: entry.sure_merit)
    for entry in ranked:
        if surest.sure_merit - entry.sure_merit <= min(entry.behavior.best_error, surest.behavior.best_error) / 2:
            return entry
    return surest
