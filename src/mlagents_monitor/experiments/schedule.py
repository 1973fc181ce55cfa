"""Decides which run of a sweep is trained next, which runs are its finalists, and when there is no use in going on."""

import math
import random
import re
from collections.abc import Sequence
from itertools import takewhile
from statistics import median
from typing import NamedTuple

from ..store.sweeps import SweepRun
from .space import Space
from .study import Entry, Study

FINALISTS = 3
# So many runs that fail in one way end the sweep: its very first ones, or later ones in a row.
FIRST_FAILURES, LATER_FAILURES = 3, 6
UNDER_WAY = ("training", "paused")
# A run that ended for one of these reasons may have saved a good model before.
NOT_HOPELESS = ("stopped", "non_finite")


class Budget(NamedTuple):
    """How much this worker may train. It can differ between workers, and from one night to the next."""

    runs: int | None  # Those of all workers. A finalist's further seeds do not count.
    seconds: float | None
    jobs: int
    seeds: int
    prunes: bool


def next_run(study: Study, space: Space, budget: Budget, seconds_left: float) -> Entry | None:
    """Claim a run for this worker: one that was left, else new settings, else a finalist's next seed."""
    entries, workers = study.entries(), {study.worker, *study.others()}
    searched = [each for each in entries if not each.run.again_of]
    run = SweepRun(str(len(entries) + 1))
    left = (each for each in entries if each.run.state in UNDER_WAY)
    entry = next((each for each in left if each.run.state == "paused" or each.worker not in workers), None)
    if entry:
        entry.was_begun |= entry.run.state == "training" or entry.run.step > 0
    elif len(searched) < (budget.runs or math.inf):
        has_time = seconds_left > _kept_for_seeds(searched, budget.seeds, budget.jobs * len(workers))
        entry = _new_settings(study, space, budget, searched, run) if has_time else None
    if not entry and not any(each.run.state in UNDER_WAY for each in searched):
        had = [(len(seeds_of(each, entries)), each) for each in finalists(entries)]
        count, first = min(had, key=lambda each: each[0], default=(budget.seeds, None))
        if first and count < budget.seeds:
            run.settings, run.is_own, run.again_of = first.run.settings, first.run.is_own, first.run.name
            entry = Entry(run, study.new_trial(), seed=random.randrange(10_000, 1_000_000))
    if entry:
        entry.worker, entry.run.state = study.worker, "training"
        study.save(entry)
    return entry


def try_again(study: Study) -> None:
    """Put back the runs whose failures have ended the sweep, since the owner may have mended the cause."""
    names = study.get("try again") or ()
    for entry in (each for each in study.entries() if each.run.name in names):
        if entry.run.state != "failed":  # One that was hopeless starts anew.
            entry.run.step, entry.was_begun = 0, False
        entry.run.state, entry.run.reason, entry.trial = "paused", None, study.new_trial()
        study.save(entry)
    study.put("try again", [])


def finalists(entries: Sequence[Entry]) -> list[Entry]:
    """Choose the best few by their curves. If tried parameters make several games of them, each game has one."""
    games: dict[str, list[Entry]] = {}
    for each in sorted(entries, key=lambda each: -each.merit):
        run = each.run
        is_hopeless = run.state == "cut_short" and run.reason not in NOT_HOPELESS
        if each.game is not None and run.estimate is not None and not (is_hopeless or run.again_of):
            games.setdefault(each.game, []).append(each)
    return [each for game in games.values() for each in game[: max(1, FINALISTS // len(games))]]


def seeds_of(first: Entry, entries: Sequence[Entry]) -> list[Entry]:
    """A run, and those that train it again."""
    return [each for each in entries if first.run.name in (each.run.name, each.run.again_of)]


def failed_alike(entries: Sequence[Entry]) -> list[Entry]:
    """Give the runs that ended last, if they all failed in one way and no run has done better. Or many did in a row."""
    ended = sorted((each for each in entries if each.run.state not in UNDER_WAY), key=lambda each: -each.ended)
    if not ended or ended[0].run.reason in (None, "behind", "stopped"):
        return []
    alike = [*takewhile(lambda each: _way(each) == _way(ended[0]), ended)]
    furthest = max(each.run.step for each in alike)
    are_all = len(alike) == len(ended) and all(each.run.step <= furthest for each in entries)
    return alike if are_all or (len(alike) >= LATER_FAILURES and ended[0].run.state == "failed") else []


def is_no_use(entries: Sequence[Entry], space: Space) -> bool:
    """Whether the next run would fail too. If the failed runs share a tried value, that may be the only fault."""
    alike = failed_alike(entries)
    varied = (each.key for each in space.tries if len(each.values) > 1)
    shares_a_value = any(len({each.run.settings.get(key) for each in alike}) == 1 for key in varied)
    return len(alike) >= FIRST_FAILURES and not shares_a_value


def _way(entry: Entry) -> str:
    """How it failed, without the numbers of runs, ports and processes."""
    return re.sub(r"\d+|mlagents-monitor-\w+", "", entry.run.reason or "")


def _kept_for_seeds(searched: Sequence[Entry], seeds: int, at_once: int) -> float:
    """The seconds that one more run needs, with the finalists' further seeds after it."""
    took = [each.run.seconds for each in searched if each.run.state == "completed"]
    rounds = math.ceil(max(FINALISTS, len(finalists(searched))) * (seeds - 1) / at_once)
    return median(took) * (1 + rounds) if took and rounds else 0.0


def _new_settings(study: Study, space: Space, budget: Budget, searched: Sequence[Entry], run: SweepRun) -> Entry | None:
    tried = [each.run.settings for each in searched]
    if space.is_grid:
        grid = space.grid(shuffled=bool(budget.runs or budget.seconds))
        run.settings = next((settings for settings in grid if settings not in tried), {})
        run.is_own = run.settings == space.own
        return Entry(run, study.new_trial(run.settings)) if run.settings else None
    if not searched:
        run.settings, run.is_own = space.own, True
        return Entry(run, study.new_trial(space.own if space.holds_own else None))
    if study.get("all are tried"):
        return None
    games = {each.game for each in searched if each.behavior}
    if not (drawn := study.draw(tried, is_guided=len(games) == 1 and None not in games)):
        study.put("all are tried", value=True)
        return None
    trial, run.settings = drawn
    return Entry(run, trial)
