"""Words what `compare` and the page say of a sweep: its winner, what its settings did, and which runs it lost."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

from ..store.sweeps import Sweep
from ..text.numbers import clipped, counted, metric_name, number, setting
from ..text.sweeps import listed, why_cut, with_settings
from .comparison import Ranking
from .sweep_effects import Effect, effects, scored_runs

MOST_REASONS = 4


def sweep_remarks(ranking: Ranking) -> Iterator[str]:
    """The sentences about the sweeps that are told with this ranking."""
    for sweep in ranking.sweeps:
        yield _outcome(ranking, sweep)
        yield from _effects(sweep)
        yield from _lost_runs(sweep)


def chosen(sweep: Sweep) -> str:
    """Name a sweep's winner, with its settings."""
    start = f"The sweep {clipped(sweep.name)}"
    if not (winner := next((run for run in sweep.runs if run.name == sweep.winner), None)):
        is_unfinished = any(run.state in ("training", "paused") for run in sweep.runs)
        return f"{start} has named no winner{' yet' if is_unfinished else ''}."
    return f"{start} chose {_names(sweep, [winner.name])}{with_settings(winner.settings)}."


def _outcome(ranking: Ranking, sweep: Sweep) -> str:
    """Name a sweep's winner, and say why the ranking may have another first."""
    text = chosen(sweep)
    if not (winner := next((run for run in sweep.runs if run.name == sweep.winner), None)):
        return text
    text += " Those are your own settings." if winner.is_own else ""
    text += f" Among its finalists, it could not tell that run from {_names(sweep, sweep.ties)}." if sweep.ties else ""
    leader = ranking.winner and ranking.in_sweep(ranking.winner)
    if sweep.behavior not in ("", ranking.entries[0].behavior.standing.name):
        return f"{text} It judged by {clipped(sweep.behavior)}."
    other = _names(sweep, [leader[1].name]) if leader and leader[0] is sweep and leader[1] is not winner else None
    if any(run.again_of for run in sweep.runs):
        luck = f", so {other} may lead here by a lucky seed" if other else ""
        return f"{text} It went by the mean of each finalist's seeds. This table ranks single models{luck}."
    now = f" It chose among its finalists. This table ranks every run's model as it is now, and here {other} leads."
    return text + (now if other else "")


def _effects(sweep: Sweep) -> Iterator[str]:
    if not (found := effects(sweep)):
        return
    is_cut = any(run.state == "cut_short" for run in scored_runs(sweep))
    cut = " A run that was cut short counts with what it had by then." if is_cut else ""
    yield f"The mean estimated {metric_name(sweep.metric)} for each tried setting follows.{cut}"
    yield from map(_effect, found)


def _effect(effect: Effect) -> str:
    parts = []
    for low, high, scores in effect.parts:
        value = setting(low) if low == high else f"{setting(low)} to {setting(high)}"
        parts.append(
            f"{value} gave {number(fmean(scores))}" + (f" ({counted(len(scores), 'run')})" if scores[1:] else "")
        )
    if effect.mattered:
        return f"{clipped(effect.key)} seems to matter: {', '.join(parts)}."
    is_single = all(len(part.scores) == 1 for part in effect.parts)
    doubt = "Each is one run, so luck is part of it." if is_single else "These runs cannot tell that from luck."
    return f"{clipped(effect.key)}: {', '.join(parts)}. {doubt}"


def _lost_runs(sweep: Sweep) -> Iterator[str]:
    alike = defaultdict(list)
    for run in sweep.runs:
        if run.state == "cut_short":
            alike["Cut short", why_cut(run.reason)].append(run.name)
        elif run.state == "failed":
            alike["Failed", clipped(run.reason or "no reason is known", 200).rstrip(".")].append(run.name)
    groups = sorted(alike.items(), key=lambda group: group[0][0])
    for (what, why), names in groups[:MOST_REASONS]:
        yield f"{what} ({why}): {_names(sweep, names)}."
    if rest := [name for _, names in groups[MOST_REASONS:] for name in names]:
        yield f"Cut short or failed for other reasons: {_names(sweep, rest)}."


def _names(sweep: Sweep, names: list[str]) -> str:
    return listed([clipped(f"{sweep.name}/{name}") for name in names])
