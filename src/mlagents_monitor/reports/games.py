"""Tells the games of one behavior apart. People change their rewards between runs, and no file says so.

An untrained policy acts at random, so the first summary of a fresh run shows the game, and hardly the settings.
Of a run whose models were played, the game is known.
"""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

from ..results.run_setup import Start
from .contender import Contender

# Two starts are apart if their distance is more than each of these.
SCATTERS = 2.0  # Of their episodes. A quick learner's first summary mixes poor and good ones, so it scatters widely.
SHARE_OF_GAIN = 1 / 3
SHARE_OF_SIZE = 1 / 4
OTHER_SCALE = 10  # Or if one's first episodes are this many times the size of all that the other learned to get.
SAME_SCALE = 1 / 2  # A measured score bears a curve out if it is within this share of the curve's size or gain.
MOST_ASKED = 9  # Of a game's runs.


class Game(NamedTuple):
    number: int  # From 1, the newest first.
    entries: list[Contender]
    witnesses: list[Contender]  # The fresh runs on which it rests. There are none if no curve split it off.


def games(entries: list[Contender]) -> list[Game]:
    """Split runs of one behavior and metric into games.

    Runs that were measured in one game are together, whatever their curves. The others join them only if they seem
    to have trained in the same game as measured runs whose scores bear their curves out.
    """
    by_curves = _by_curves(entries)
    if not any(entry.measured for entry in entries):
        return by_curves
    played: dict[str, list[Contender]] = defaultdict(list)
    apart = []
    for _, members, witnesses in by_curves:
        results = [(entry, entry.measured) for entry in members if entry.measured]
        for entry, result in results:
            played[result.game].append(entry)
        newest = max((result for _, result in results), key=lambda result: result.time, default=None)
        others = [entry for entry in members if not entry.measured]
        if newest and all(_is_borne_out(entry) for entry, result in results if result.game == newest.game):
            played[newest.game] += others
        elif others:
            apart.append((others, [entry for entry in witnesses if not entry.measured]))
    found = [*((members, []) for members in played.values()), *apart]
    found.sort(key=lambda game: -max(entry.measured.time if entry.measured else entry.run.began for entry in game[0]))
    return [Game(number, *game) for number, game in enumerate(found, 1)]


def _is_borne_out(entry: Contender) -> bool:
    """Whether its measured score is on the scale of its curve."""
    estimate = entry.behavior.model.checkpoint.score if entry.behavior.model else None
    return estimate is None or abs(entry.worth.score - estimate) <= SAME_SCALE * max(abs(estimate), entry.gain)


def _by_curves(entries: list[Contender]) -> list[Game]:
    """Split runs by how their curves begin.

    Only a fresh run that is long enough to rank can show a new game. Any other goes with the run that it began from,
    or with the fresh runs that began most like it, or else with the run before it.
    """
    entries = sorted(entries, key=lambda entry: entry.run.began)
    witnesses: list[list[Contender]] = []
    for entry in reversed(entries):
        if entry.start and not entry.too_short:
            if fitting := [group for group in witnesses if _fits(entry, group)]:
                min(fitting, key=partial(_distance, entry)).append(entry)
            else:
                witnesses.append([entry])
    if len(witnesses) < 2:
        return [Game(1, entries, [])]
    places = {id(entry): at for at, group in enumerate(witnesses) for entry in group}
    members: list[list[Contender]] = [[] for _ in witnesses]
    by_name: dict[str | None, int] = {}
    at = 0
    for entry in entries:
        if id(entry) in places:
            at = places[id(entry)]
        elif entry.began_from in by_name:
            at = by_name[entry.began_from]
        elif entry.start:
            at = min(range(len(witnesses)), key=lambda each: _distance(entry, witnesses[each]))
        members[at].append(entry)
        by_name[entry.run.name] = by_name[entry.run.name.rpartition("/")[2]] = at
    newest_first = sorted(zip(members, witnesses, strict=True), key=lambda game: -game[0][-1].run.began)
    return [Game(number, *game) for number, game in enumerate(newest_first, 1)]


def _are_apart(one: Contender, other: Contender) -> bool:
    """Whether two fresh runs began too differently for one game."""
    a, b = one.start, other.start
    if not a or not b:
        return False
    if _is_dwarfed(one, a, b) or _is_dwarfed(other, b, a):
        return True
    scatter = max(a.scatter, b.scatter, one.behavior.noise, other.behavior.noise)
    gain, size = max(one.gain, other.gain), max(abs(a.mean), abs(b.mean))
    share = SHARE_OF_GAIN if a.scatter or b.scatter else 1  # With no scatter on record, quick learning does not show.
    return abs(a.mean - b.mean) > max(SCATTERS * scatter, share * gain, SHARE_OF_SIZE * size)


def _is_dwarfed(entry: Contender, own: Start, other: Start) -> bool:
    """Where rewards are rare, only a run that has learned to get them shows their size."""
    learned = entry.behavior.standing.verdict != "never_learned" and entry.gain > SHARE_OF_SIZE * own.size
    return learned and other.size > OTHER_SCALE * max(own.size, abs(entry.best or 0.0), entry.behavior.noise)


def _fits(entry: Contender, group: list[Contender]) -> bool:
    asked = group[:MOST_ASKED]
    return 2 * sum(_are_apart(entry, other) for other in asked) <= len(asked)


def _distance(entry: Contender, group: list[Contender]) -> float:
    own, starts = entry.start, (other.start for other in group[:MOST_ASKED])
    return min(abs(own.mean - start.mean) + abs(own.scatter - start.scatter) for start in starts if own and start)
