"""Sums up a folder of runs on one screen: what to ship, the games, the failures by cause, and what to train next."""

import os
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate
from pathlib import Path

from ..text import clues, models, verdicts
from ..text.commands import NO_CONFIG, about_run
from ..text.console import rows_taken
from ..text.numbers import clipped, counted, number
from ..text.sweeps import listed
from .comparison import Contender, Ranking, rankings
from .summary import RunSummary
from .sweep_text import chosen
from .why import episodes_stopped, has_failed, is_fine
from .why_next import name_of, next_run
from .why_text import COMMAND, laid_out

SCREEN = 40  # Lines.
MOST_ITEMS = 8  # In a list.
MOST_NAMED = 5
ROOM_FOR_NAMES = 45  # Characters.
OUTCOMES = ("learned", "failed or gained little", "got cut short by a sweep", "cannot be judged")
THE_REST = "`why RUN` explains one run, and --all each of them. `compare` ranks them."


def project_lines(runs: list[RunSummary], width: int, now: float) -> list[str]:
    """Give the summary as lines for a terminal. Its lists are shortened until it fits the screen."""
    games = sorted((r for r in rankings(runs) if r.metric), key=lambda r: (not r.ranked, -_latest(r)))
    current = _current(games)
    entries = [Contender(run, behavior) for run in runs for behavior in run.behaviors]
    counts, several_games = _counts(runs), [*map(_game, games)] if games[1:] else []
    lineage, failures = [*_lineage(entries)], [*_failures(entries)]
    to_train = [*_to_train(current[0], now)] if current else []
    for most in range(MOST_ITEMS, -1, -1):
        parts = {
            counts: [""],
            "What to ship": _to_ship(current, max(1, most // 2)),
            "Games": _at_most(several_games, most, "more"),
            "Which run began from which": _at_most(lineage, most, "more"),
            "What went wrong": _at_most(failures, most + 1, "more causes"),
            "What to train next": to_train,
            THE_REST: [""],
        }
        paragraphs = ([title, *lines] for title, part in parts.items() if (lines := [*part]))
        lines = [*laid_out(paragraphs, width)]
        if sum(rows_taken(line, width) for line in lines) <= SCREEN:
            break
    return lines


def _latest(ranking: Ranking) -> float:
    """When a run that says something about its game last trained."""
    return max(entry.run.last_activity for entry in ranking.ranked or ranking.entries)


def _current(games: list[Ranking]) -> list[Ranking]:
    """The newest game of each behavior that has a ranked run. If none has, the latest game of all."""
    by_behavior = defaultdict(list)
    for game in games:
        if game.ranked:
            by_behavior[game.behavior].append(game)
    return [min(own, key=lambda game: game.game.number) for own in by_behavior.values()] or games[:1]


def _at_most(items: list[str], most: int, rest: str) -> list[str]:
    if not most:
        return []
    if len(items) > most + 1:
        items = [*items[:most], f"and {len(items) - most:,} {rest}"]
    return [f"- {item}" for item in items]


def _counts(runs: list[RunSummary]) -> str:
    counts = Counter(map(_outcome, runs))
    parts = [f"{counts[outcome]:,} {outcome}" for outcome in OUTCOMES if counts[outcome]]
    return f"Of {counted(len(runs), 'run')}, {listed(parts)}."


def _outcome(run: RunSummary) -> str:
    learned, failed, cut_short, unjudged = OUTCOMES
    if any(_cause(Contender(run, behavior)) for behavior in run.behaviors):
        return failed
    if run.was_behind:
        return cut_short
    return learned if any(each.standing.verdict and is_fine(each) for each in run.behaviors) else unjudged


def _to_ship(current: list[Ranking], most: int) -> Iterator[str]:
    for ranking in current[:most]:
        winner = ranking.winner
        if not winner:
            yield f"- {_title(ranking)}: no winner, since {_why_none(ranking)}."
        elif winner.worth.flaw or not winner.behavior.model:
            yield f"- {_title(ranking)}: {name_of(ranking, winner)} leads, but has no scored model on disk."
        else:
            yield from _winner(ranking, winner)
    if not current:
        yield "- Nothing, since no run has a curve."
    if rest := current[most:]:
        yield f"- `compare` has {counted(len(rest), 'more behavior')}."


def _why_none(ranking: Ranking) -> str:
    if not ranking.ranked:
        return "no run can be ranked"
    if ranking.flaw == "untrained":
        return "no model is better than untrained"
    if ranking.metric == "elo":
        return "an ELO rates a run only against its own earlier selves. To find one, let the models play each other"
    return "the runs were in different lessons"


def _winner(ranking: Ranking, winner: Contender) -> Iterator[str]:
    run, standing = winner.run, winner.behavior.standing
    text = f"- {_title(ranking)}: {name_of(ranking, winner)} ({models.worth(standing, with_step=True)})."
    text += " It is still training." if run.state == "running" else ""
    text += f" It is tied with {_few(name_of(ranking, entry) for entry in ranking.tied)}." if ranking.tied else ""
    text += f" But it has a problem: {cause}." if (cause := _cause(winner)) else ""
    yield " ".join([text, *(clipped(chosen(sweep), 160) for sweep in ranking.sweeps[:1])])
    path, here = Path(run.found.path), os.path.realpath(os.curdir)
    folder = path.relative_to(here) if path.parent.is_relative_to(here) else path
    only = ["--behavior", standing.name] if len(run.behaviors) > 1 else []
    yield COMMAND + about_run("best", str(folder), *only, "--copy-to", "Assets/Models")


def _title(ranking: Ranking) -> str:
    return clipped(ranking.title)


def _game(ranking: Ranking) -> str:
    text = f"{_title(ranking)}: {counted(len(ranking.entries), 'run')}"
    if winner := ranking.winner:
        return f"{text}, led by {name_of(ranking, winner)} ({number(winner.worth.score)})"
    return f"{text}, {'no winner' if ranking.ranked else 'none ranked'}"


def _lineage(entries: list[Contender]) -> Iterator[str]:
    """Each run that others began from, with those. The latest first."""
    heirs = defaultdict(list)
    for entry in entries:
        if entry.began_from and entry.began_from not in (entry.run.name, os.path.basename(entry.run.found.path)):
            heirs[entry.began_from].append(clipped(entry.run.name, 40))
    return (f"{_few(dict.fromkeys(own))} from {clipped(origin, 40)}" for origin, own in heirs.items())


def _failures(entries: list[Contender]) -> Iterator[str]:
    """Each cause with its runs. The commonest first."""
    by_cause = defaultdict(list)
    for entry in entries:
        if cause := _cause(entry):
            by_cause[cause].append(entry)
    for cause, own in sorted(by_cause.items(), key=lambda item: -len(item[1])):
        yield f"{cause}: {_few(map(_label, own))}"


def _cause(entry: Contender) -> str | None:
    """Why it failed: its strongest clue, or else how it failed. None if it did not."""
    run, behavior, standing = *entry, entry.behavior.standing
    failed, is_sure = has_failed(behavior), any(clue.sure for clue in behavior.clues)
    if not failed or (run.was_behind and not is_sure):
        return None
    if behavior.clues:
        return clues.headline(behavior.clues[0])
    if standing.poisoned or standing.verdict in ("collapsed", "no_episodes"):
        return verdicts.name(standing)
    if episodes_stopped(behavior):
        return "episodes stopped ending"
    return f"{verdicts.name(standing) if standing.verdict == 'never_learned' else 'gained little'}, with no clue"


def _label(entry: Contender) -> str:
    """Its run's name, with its behavior if the run has several."""
    behavior = f" ({clipped(entry.behavior.standing.label, 20)})" if len(entry.run.behaviors) > 1 else ""
    return clipped(entry.run.name, 40) + behavior


def _few(names: Iterable[str]) -> str:
    """List as many names as fill about a line, and count the others."""
    words = [*names]
    fitting = max(1, bisect_right([*accumulate(map(len, words[:MOST_NAMED]))], ROOM_FOR_NAMES))
    return listed(words if len(words) <= fitting + 1 else [*words[:fitting], f"{len(words) - fitting:,} more"])


def _to_train(ranking: Ranking, now: float) -> Iterator[str]:
    reason, command = next_run(ranking, now)
    yield reason
    yield from [COMMAND + command] if command else []
    yield from [f"Its files do not name its YAML, so put yours in place of {NO_CONFIG}."] * (NO_CONFIG in command)
