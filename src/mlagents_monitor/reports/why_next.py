"""Chooses the one run that a project should train next."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from ..text import clues, sweeps, verdicts
from ..text.commands import train_anew, train_on
from ..text.numbers import clipped
from ..tracking.state import ENDED
from .comparison import Contender, Ranking
from .why import can_go_back, command_to_try, has_failed, things_to_check, way_back

LONGER = 3  # Times its max_steps.


class NextRun(NamedTuple):
    reason: str
    command: str = ""


def next_run(ranking: Ranking, now: float) -> NextRun:
    """Choose what to train next in a ranking's game: the first of the `_options`, unless a run still trains."""
    active = [entry for entry in ranking.entries if entry.run.is_active(now)]
    for entry in active:
        if has_failed(entry.behavior) and not ranking.in_sweep(entry) and (fix := next(_fix(ranking, entry), None)):
            return NextRun(f"First stop {name_of(ranking, entry)}, which has not ended. {fix.reason}", fix.command)
    if active:
        return NextRun(f"Nothing yet. First see how {name_of(ranking, active[0])} ends.")
    return next(_options(ranking))


def name_of(ranking: Ranking, entry: Contender) -> str:
    return clipped(ranking.full_name(entry), 40)


def _options(ranking: Ranking) -> Iterator[NextRun]:
    """What could be trained, the most promising first.

    That is more of the leading run, or else the fix for a mistake in a later one, or else the leading run once more.
    With no winner, the newest run that is long enough to judge leads.
    """
    newest = sorted(ranking.entries, key=lambda entry: -entry.run.last_activity)
    lead = ranking.winner or min(newest, key=lambda entry: (entry.only_played, entry.too_short))
    yield from _fix(ranking, lead)
    yield from _more_of(ranking, lead)
    for entry in newest:
        if entry.run.began > lead.run.began and has_failed(entry.behavior) and not ranking.in_sweep(entry):
            yield from _fix(ranking, entry)
    yield _once_more(ranking, lead)


def _fix(ranking: Ranking, entry: Contender) -> Iterator[NextRun]:
    for clue in entry.behavior.clues[:1]:
        if command := command_to_try(*entry, clue):
            reason = f"{name_of(ranking, entry)} has a clue: {clues.cause(clue)}. Try {clues.advice(clue)}:"
            yield NextRun(reason, command)


def _more_of(ranking: Ranking, entry: Contender) -> Iterator[NextRun]:
    run, standing, name = entry.run, entry.behavior.standing, name_of(ranking, entry)
    if run.state not in ENDED or not can_go_back(entry.behavior) or run.trigger in sweeps.WHY_CUT:
        return
    most = standing.max_steps
    longer = {"max_steps": LONGER * most} if most and standing.step >= most else {}
    if standing.poisoned or standing.verdict == "collapsed":
        reason = f"{name} {verdicts.name(standing)}. If the game is not the cause, go back to its best model:"
        if command := way_back(*entry):
            yield NextRun(reason, command)
    elif standing.too_early or standing.verdict == "improving":
        how = "ended too early to tell" if standing.too_early else "was still improving"
        yield NextRun(f"{name} {how}, so train it on:", train_on(run.found.path, run.found.command, settings=longer))


def _once_more(ranking: Ranking, entry: Contender) -> NextRun:
    """A new run with the same settings and start, and another seed."""
    run, behavior, name = entry.run, entry.behavior, name_of(ranking, entry)
    flags = [] if run.seed is None else [f"--seed={run.seed + 1}"]
    if run.setup and run.setup.initialize_from not in (None, os.path.basename(run.found.path)):
        flags.append(f"--initialize-from={run.setup.initialize_from}")
    command = train_anew(run.found.path, run.found.command, {}, flags)
    if behavior.standing.verdict == "collapsed" and not behavior.clues:
        return NextRun(f"{name} collapsed, and cannot go back. If the game is not the cause, train it anew:", command)
    if has_failed(behavior):
        question = things_to_check(behavior)[0]
        check = f"Try this: {clues.advice(behavior.clues[0])}." if behavior.clues else f"Check in Unity: {question}"
        return NextRun(f"Look at the game before you train {name} anew. {check}", command)
    if not behavior.standing.verdict:
        return NextRun(f"{name} cannot be judged. Train it anew, and let it run:", command)
    return NextRun(f"No clue points to a better setting for {name}. To see what luck does, train it anew:", command)
