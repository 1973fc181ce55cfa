"""The runs that need their owner's attention, and why."""

from collections.abc import Iterator
from typing import NamedTuple

from ...messages.figures import duration, progress
from ...messages.wording import clues, models
from ...tracking.kinds import Severity
from .. import words
from ..comparison import Entry
from ..summary import DAY, RunSummary
from .story import ENDINGS, verdict_sentence

FRESH = 3 * DAY  # What went wrong on a Friday is still at the top on Monday.


class Concern(NamedTuple):
    run: RunSummary
    severity: Severity
    title: str
    text: str
    entry: Entry | None = None


def concerns(runs: list[RunSummary], now: float) -> list[Concern]:
    """The worst first."""
    found = [concern for run in runs if now - run.last_activity < FRESH for concern in _concerns(run, now)]
    return sorted(found, key=lambda concern: concern.severity != "failure")


def _concerns(run: RunSummary, now: float) -> Iterator[Concern]:
    ago, first = duration(max(0.0, now - run.last_activity)), next((Entry(run, b) for b in run.behaviors), None)
    at = f" at step {progress(first.behavior.standing.step, first.behavior.standing.max_steps)}" if first else ""
    explained = any(behavior.standing.unexported or behavior.standing.poisoned for behavior in run.behaviors)
    if run.state == "died":
        yield Concern(run, "failure", "died", f"Its process is gone. It last wrote {ago} ago{at}.", first)
    elif run.state == "stalled":
        yield Concern(run, "warning", "stalled", f"It has been silent for {ago}{at}. It hangs, or was killed.", first)
    elif run.state == "ended_early" and now - run.last_activity < DAY and not explained and run.cause != "stopped":
        how = ENDINGS.get(run.cause or "", "was stopped or crashed")
        yield Concern(run, "warning", "ended early", f"It {how} {ago} ago{at}.", first)
    for behavior in run.behaviors:
        entry, verdict = Entry(run, behavior), behavior.standing.verdict
        about = f"{behavior.standing.label}: " if len(run.behaviors) > 1 else ""
        model = f" The model to use is {models.named(behavior.standing)}." if behavior.model else ""
        if behavior.standing.poisoned:
            yield Concern(run, "failure", "NaN", f"{about}Its newest numbers are NaN or infinite.{model}", entry)
        elif verdict == "collapsed":
            yield Concern(run, "failure", "collapsed", about + verdict_sentence(behavior) + model, entry)
        elif (behavior.plateau or verdict == "no_episodes") and verdict and run.state == "running":
            text = f"{about}{verdict_sentence(behavior)} It is still training."
            yield Concern(run, "warning", words.outcome(run, behavior), text, entry)
        if run.state == "running" and behavior.failing and behavior.clues and (clue := behavior.clues[0]).sure:
            text = f"{about}{clues.facts(clue)} Try: {clues.advice(clue)}."
            yield Concern(run, "warning", clues.headline(clue), text, entry)
        if behavior.standing.unexported:
            text = f"{about}Its last model could not be exported. The weights are in {behavior.standing.unexported}."
            yield Concern(run, "failure", "export failed", text, entry)
