"""Words how a sweep ended, and why it cut a run short."""

from collections.abc import Mapping, Sequence

from ..tracking.events import Event
from ..tracking.facts import Setting
from . import clues
from .commands import about_run
from .numbers import clipped, counted, duration, metric_name, number, setting

MOST_LISTED = 6
GO_ON = "To go on, give the same sweep command again."
# By an ending's trigger, or the reason in a sweep's note. Each follows "because".
WHY_CUT = {
    "behind": "it was clearly behind the other runs",
    "clue": "its curves showed a likely mistake",
    "non_finite": "it gave NaN or infinity",
    "stopped": "you stopped it",
}


def stopped(trigger: str | None) -> str:
    """Say why a sweep stopped one of its runs, with no full stop."""
    if trigger in WHY_CUT:
        return f"Its sweep cut it short because {WHY_CUT[trigger]}"
    return "Its sweep paused it" + (" because the time of --for was up" if trigger == "time" else "")


def why_cut(reason: str | None) -> str:
    """Word the reason that a sweep's note gives for a run that was cut short."""
    return clues.WORDS[reason].headline if reason in clues.WORDS else WHY_CUT.get(reason or "", WHY_CUT["clue"])


def listed(words: Sequence[str]) -> str:
    """Such as "a, b and c". Of a long list, the rest are counted."""
    if len(words) > MOST_LISTED + 1:
        words = [*words[:MOST_LISTED], f"{len(words) - MOST_LISTED} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def with_settings(settings: Mapping[str, Setting]) -> str:
    """Such as ", with learning_rate 3e-3 and batch_size 64". Empty if there are none."""
    return f", with {listed([f'{clipped(key)} {setting(x)}' for key, x in settings.items()])}" if settings else ""


def headline(event: Event) -> str:
    if not event.details.get("winner"):
        return "the sweep has no winner"
    return "the sweep stopped early, with a winner so far" if event.error else "the sweep has a winner"


def outcome(event: Event) -> str:
    """Say which run won, by what score, and how that compares with the owner's own settings."""
    facts = event.details
    if not (winner := facts.get("winner")):
        return f"No run won{f': {_error(event)}' if event.error else ''}."
    parts = [f"{clipped(winner)} {_scored(event)}{with_settings(facts.get('settings') or {})}."]
    if (own := facts.get("own_run")) == winner:
        parts.append("Those are your own settings.")
    elif own and facts.get("own_score") is not None:
        parts.append(f"Your own settings scored {number(facts['own_score'])}.")
    elif own:
        parts.append(f"Your own settings, in {clipped(own)}, got no score.")
    return " ".join(parts)


def further_lines(event: Event) -> list[str]:
    """The lines that follow the outcome: how sure it is, what became of the runs, and what to do next."""
    winner, unfinished = event.details.get("winner"), int(event.figure("unfinished"))
    lines = [_how_sure(event), f"It stopped early: {_error(event)}." if event.error else ""] if winner else []
    lines += [_counts(event), clipped(event.details.get("note") or "", 400)]
    if unfinished:
        lines.append(f"{counted(unfinished, 'run')} {'is' if unfinished == 1 else 'are'} unfinished. {GO_ON}")
    if winner and event.model:
        lines.append(f"To get the model: {clipped(about_run('best', winner), 200)}")
    return [*filter(None, lines)]


def _scored(event: Event) -> str:
    facts = event.details
    if facts.get("score") is None:
        return "won"
    metric = "" if facts.get("metric") in (None, "reward") else f"{metric_name(facts['metric'])} "
    error = "" if facts.get("score_error") is None else f" ± {number(facts['score_error'])}"
    episodes = f" in {counted(facts['episodes'], 'episode')}" if facts.get("episodes") else ""
    return f"scored {'' if facts.get('measured') else 'an estimated '}{metric}{number(facts['score'])}{error}{episodes}"


def _how_sure(event: Event) -> str:
    parts = []
    if (seeds := int(event.figure("seeds"))) > 1:
        parts.append(f"The winner's score is the mean of {seeds} trainings, each with its own seed.")
    if event.details.get("score") is not None and not event.details.get("measured"):
        parts.append("The estimate comes from the training curve, and was not measured by playing.")
    if ties := [clipped(name) for name in event.details.get("ties") or ()]:
        parts.append(f"{listed(ties)} {'is' if len(ties) == 1 else 'are'} too close to tell from the winner.")
    return " ".join(parts)


def _counts(event: Event) -> str:
    runs, pruned, failed = (int(event.figure(name)) for name in ("runs", "pruned", "failed"))
    cut = f"{pruned:,} {'was' if pruned == 1 else 'were'} cut short" if pruned else ""
    lost = " and ".join(filter(None, [cut, f"{failed:,} failed" if failed else ""]))
    counts = f"Of {counted(runs, 'run')}, {lost}." if lost else f"It had {counted(runs, 'run')}."
    return counts + (f" It took {duration(event.seconds)}." if event.seconds else "")


def _error(event: Event) -> str:
    return clipped(event.error or "", 400).rstrip(".")
