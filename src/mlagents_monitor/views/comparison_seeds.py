"""Which runs are seeds of each other, which are copies, and which plainly had different games."""

from collections import defaultdict
from math import hypot
from statistics import fmean, stdev
from typing import NamedTuple

from .comparison_entry import Entry

SAME_LENGTH = 0.8  # Of two runs that trained about as long, the shorter has this share of the other's steps.


class Repeats(NamedTuple):
    """Runs that differ only in their seed, as far as their files show."""

    label: str
    entries: list[Entry]
    mean: float
    spread: float  # The standard deviation of their best levels.

    @property
    def chosen(self) -> bool:
        """Whether someone gave each run a seed, and so meant them as repeats."""
        return all(entry.run.seed is not None for entry in self.entries)


def seed_groups(entries: list[Entry]) -> list[Repeats]:
    """Group runs that have a best level. The group with the best mean comes first."""
    by_setup: dict[object, list[list[Entry]]] = defaultdict(list)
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
    return [Repeats(_label(at), group, fmean(bests), stdev(bests)) for at, (group, bests) in enumerate(found)]


def copies(entries: list[Entry]) -> list[list[Entry]]:
    """The sets of runs that were copied from one folder. Each may have been trained further since."""
    alike = defaultdict(list)
    for entry in entries:
        alike[entry.behavior.beginning.fingerprint].append(entry)
    return [group for fingerprint, group in alike.items() if fingerprint and len(group) > 1]


def began_out_of_reach(one: Entry, other: Entry) -> bool:
    """Whether `one` began so far above the best of `other` that the game or its rewards seem to have changed."""
    head_start = one.sign * (one.behavior.first or 0.0) - other.merit
    return one.began_from is None and not one.lessons and head_start > _gain(one, other)


def _began_apart(one: Entry, other: Entry) -> bool:
    """Whether their first levels lie far apart. In one game, two agents that begin alike score alike."""
    distance = abs((one.behavior.first or 0.0) - (other.behavior.first or 0.0))
    return distance > max(_gain(one, other) / 4, 2 * hypot(one.behavior.noise, other.behavior.noise))


def _belongs(entry: Entry, group: list[Entry]) -> bool:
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


def _gain(one: Entry, other: Entry) -> float:
    """The greater of their gains, from the first level to the best."""
    return max(abs((each.best or 0.0) - (each.behavior.first or 0.0)) for each in (one, other))


def _label(number: int) -> str:
    """A to Z, then AA, as a spreadsheet names its columns."""
    return (_label(number // 26 - 1) if number >= 26 else "") + chr(ord("A") + number % 26)
