"""The runs that need their owner's attention, and why."""

from collections.abc import Iterator
from typing import NamedTuple

from ...messages.figures import duration
from ...messages.wording import clues, models, states, verdicts
from ...tracking.kinds import Severity
from ..comparison import Entry
from ..summary import DAY, RunSummary
from .story import how_it_does, how_it_ended

FRESH = 3 * DAY  # What went wrong on a Friday is still at the top on Monday.


class Concern(NamedTuple):
    run: RunSummary
    severity: Severity
    title: str
    text: str
    entry: Entry | None = None


def concerns(runs: list[RunSummary], now: float) -> list[Concern]:
    """What needs attention in the runs of the last days, the worst first."""
    found = [concern for run in runs if now - run.last_activity < FRESH for concern in _concerns(run, now)]
    return sorted(found, key=lambda concern: concern.severity != "failure")


def _concerns(run: RunSummary, now: float) -> Iterator[Concern]:
    idle, first = max(0.0, now - run.last_activity), next((Entry(run, b) for b in run.behaviors), None)
    state = states.name(run.state)
    explained = any(behavior.standing.unexported or behavior.standing.poisoned for behavior in run.behaviors)
    unexpected = run.state == "ended_early" and idle < DAY and not explained and run.cause != "stopped"
    if run.state == "died" or unexpected:
        text = f"{how_it_ended(run, run.found.behaviors)} It last wrote {duration(idle)} ago."
        yield Concern(run, "warning" if unexpected else "failure", state, text, first)
    elif run.state == "stalled":
        text = f"{states.silence(idle)}, at step {states.steps_reached(run.found)}. {states.WHY_SILENT}"
        yield Concern(run, "warning", state, text, first)
    for behavior in run.behaviors:
        entry, standing, verdict = Entry(run, behavior), behavior.standing, behavior.standing.verdict
        about = f"{standing.label}: " if len(run.behaviors) > 1 else ""
        if standing.poisoned or verdict == "collapsed":
            model = f" {models.line(standing, behavior.model.checkpoint.file)}" if behavior.model else ""
            yield Concern(run, "failure", verdicts.name(standing), about + how_it_does(entry) + model, entry)
        elif (behavior.plateau or verdict == "no_episodes") and verdict and run.state == "running":
            text = f"{about}{how_it_does(entry)} It is still training."
            yield Concern(run, "warning", verdicts.name(standing), text, entry)
        if run.state == "running" and behavior.failing and behavior.clues and (clue := behavior.clues[0]).sure:
            text = f"{about}{clues.facts(clue)} Try: {clues.advice(clue)}."
            yield Concern(run, "warning", clues.headline(clue), text, entry)
        if standing.unexported:
            yield Concern(run, "failure", "export failed", about + models.export_failed(standing), entry)
