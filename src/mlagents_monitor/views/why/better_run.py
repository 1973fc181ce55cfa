"""An earlier run of the same behavior, in the same folder, that did clearly better by the same step."""

import os
from bisect import bisect_left, bisect_right
from collections import defaultdict
from contextlib import suppress
from math import hypot
from statistics import median
from typing import NamedTuple

from ...config import Settings
from ...results.discovery import Listing, Location, list_run
from ...tracking.facts import Setting
from ..comparison import ROUTINE
from ..comparison_entry import Entry

MOST_EARLIER = 40
LEVEL_POINTS = 5
NOISES = 3
SHARE_OF_GAIN = 0.3  # The lead must be this much of the other run's gain.
SAME_START = 0.3  # Of its size. Two new agents score alike, unless their games differ.
SECTION_HEADS = (".strength", ".memory_size", ".save_steps")


class BetterRun(NamedTuple):
    name: str
    step: int
    level: float
    own_level: float
    settings: dict[str, tuple[Setting | None, Setting | None]]  # Those that differ: its value, and this run's.


def runs_beside(listed: list[tuple[Location, Listing]], settings: Settings) -> list[tuple[Location, Listing]]:
    """The newest earlier runs that lie beside the listed ones and have one of their behaviors."""
    known = {location.path for location, _ in listed}
    folders = defaultdict(list)
    for location, listing in listed:
        folders[os.path.dirname(location.path)].append((location, listing))
    found = []
    for folder, runs in folders.items():
        behaviors = {name for _, listing in runs for name, _ in listing.event_files if name}
        last, beside = max(_first_file(listing) for _, listing in runs), []
        for name in _names_in(folder):
            location = Location(os.path.join(folder, name), "/".join([*runs[0][0].name.split("/")[:-1], name]))
            if location.path in known or settings.excludes(location.name):
                continue
            with suppress(OSError):
                if any(os.path.isdir(os.path.join(location.path, behavior)) for behavior in behaviors):
                    beside.append((location, list_run(location)))
        earlier = [run for run in beside if "" < _first_file(run[1]) < last]
        found += sorted(earlier, key=lambda run: _first_file(run[1]))[-MOST_EARLIER:]
    return found


def better_runs(entries: list[Entry], others: list[Entry]) -> list[BetterRun | None]:
    """One for each of `entries`."""
    groups = defaultdict(list)
    for entry in sorted([*entries, *others], key=lambda entry: entry.run.began):
        groups[_kind(entry)].append(entry)
    found = []
    for entry in entries:
        group = groups[_kind(entry)]
        end = bisect_left(group, entry.run.began, key=lambda other: other.run.began)
        better = filter(None, (_if_better(other, entry) for other in group[max(0, end - MOST_EARLIER) : end]))
        # The fewer settings differ, the more the difference says. Of equals, the newest.
        found.append(min(reversed(list(better)), key=lambda run: len(run.settings), default=None))
    return found


def _if_better(other: Entry, own: Entry) -> BetterRun | None:
    standing, step = own.behavior.standing, own.behavior.standing.step
    # An ELO has a scale of its own, and a head start or another lesson is no fair match.
    if standing.metric == "elo" or other.began_from != own.began_from or other.lessons != own.lessons:
        return None
    theirs, ours = _up_to(other, step), _up_to(own, step)
    if min(len(theirs), len(ours)) < LEVEL_POINTS:
        return None
    sign = 1 if standing.goal == "max" else -1
    level, own_level = median(theirs[-LEVEL_POINTS:]), own.behavior.level
    if own_level is None:
        return None
    lead, gain = sign * (level - own_level), sign * (level - theirs[0])
    noise = hypot(other.behavior.noise, own.behavior.noise)
    if lead <= max(NOISES * noise, SHARE_OF_GAIN * gain):
        return None
    luck, apart = own.behavior.traces.scatter.first[:1], abs(theirs[0] - ours[0])
    if apart > min(lead / 2, max([SAME_START * abs(ours[0]), *luck])) or any(c.sure for c in other.behavior.clues):
        return None
    names = [name for name in other.settings | own.settings if other.knows(name) and own.knows(name)]
    pairs = {name: (other.settings.get(name), own.settings.get(name)) for name in names if name not in ROUTINE}
    # Of a section that only one of them has, such as `curiosity`, one setting is enough.
    shared = set.intersection(*({name.split(".")[0] for name in entry.settings} for entry in (other, own)))
    differing = {
        name: pair
        for name, pair in pairs.items()
        if pair[0] != pair[1] and (name.split(".")[0] in shared or name.count(".") == 0 or name.endswith(SECTION_HEADS))
    }
    return BetterRun(other.run.name, step, level, own_level, differing)


def _up_to(entry: Entry, step: int) -> list[float]:
    curve = entry.behavior.curve
    return curve.values[: bisect_right(curve.steps, step)] if curve else []


def _kind(entry: Entry) -> tuple[str, str, str | None, str]:
    standing = entry.behavior.standing
    return os.path.dirname(entry.run.found.path), standing.name, standing.metric, standing.goal


def _first_file(listing: Listing) -> str:
    """An event file's name begins with its time."""
    return min((name for _, name in listing.event_files), default="")


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
