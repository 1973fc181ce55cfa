"""A run in a few sentences, and why it needs its owner's attention."""

from collections.abc import Iterator
from typing import NamedTuple

from ...messages.figures import clipped, counted, duration, local, number, progress, steps
from ...tracking.kinds import Severity
from .. import words
from ..comparison import Entry
from ..summary import DAY, BehaviorSummary, RunSummary
from ..timeline import Mark

FRESH = 3 * DAY  # What went wrong on a Friday is still at the top on Monday.
MOST_TOLD = 3


class Concern(NamedTuple):
    run: RunSummary
    severity: Severity
    title: str
    text: str
    entry: Entry | None = None


def story(entry: Entry) -> Iterator[str]:
    run, behavior = entry
    standing, marks = behavior.standing, behavior.marks
    host = f" on {clipped(run.found.host)}" if run.found.host else ""
    trained = f"{'has trained' if run.state == 'running' else 'trained'} for {duration(behavior.seconds or 0)}"
    if run.began:
        yield f"It began on {day(run.began)}{host}" + f" and {trained}" * bool(behavior.seconds) + "."
    if resumes := [mark for mark in marks if mark.kind == "resume"]:
        yield f"It was resumed {_at(resumes)}."
    if lessons := [mark for mark in marks if mark.kind == "lesson"]:
        yield f"Its lesson changed {_at(lessons)}. The best level is that of the last lesson."
    if anew := [mark for mark in marks if mark.new_baseline]:
        yield f"It fell after a resume, {_at(anew[-1:])}, and stayed down. The best level counts only from there."
    if behavior.blank:
        yield words.BLANK
    elif standing.best is not None:
        step, seconds = entry.nearly
        after = f", after {duration(seconds)}" if seconds else ""
        if step is not None:
            yield f"It had 90% of its gain at step {steps(step)}{after}."
        yield f"Its best level is {words.metric(standing)} {number(standing.best)}."
    if recovered := [mark for mark in marks if mark.kind == "fall" and mark.until and not mark.new_baseline]:
        yield f"It fell {_at(recovered)}, but did not stay down."
    if paused := [mark for mark in marks if mark.kind == "plateau" and mark.until is not None]:
        yield f"It made no real gain from step {steps(paused[-1].step)} to {steps(paused[-1].until or 0)}."
    if words.verdict(run, behavior) in words.VERDICTS:
        yield _verdict(behavior)
    if broken := [mark for mark in marks if mark.kind == "non_finite"]:
        yield f"It had a NaN or an infinity {_at(broken)}."
    yield _ending(run, behavior)


def concerns(runs: list[RunSummary], now: float) -> list[Concern]:
    """The worst first."""
    found = [concern for run in runs if now - run.last_activity < FRESH for concern in _concerns(run, now)]
    return sorted(found, key=lambda concern: concern.severity != "failure")


def day(time: float) -> str:
    then = local(time)
    return f"{then.day} {then:%b %Y}"


def _concerns(run: RunSummary, now: float) -> Iterator[Concern]:
    ago, first = duration(max(0.0, now - run.last_activity)), next((Entry(run, b) for b in run.behaviors), None)
    at = f" at step {_progress(first.behavior)}" if first else ""
    explained = any(behavior.standing.unexported or behavior.standing.poisoned for behavior in run.behaviors)
    if run.state == "died":
        yield Concern(run, "failure", "died", f"Its process is gone. It last wrote {ago} ago{at}.", first)
    elif run.state == "stalled":
        yield Concern(run, "warning", "stalled", f"It has been silent for {ago}{at}. It hangs, or was killed.", first)
    elif run.state == "ended_early" and now - run.last_activity < DAY and not explained:
        yield Concern(run, "warning", "ended early", f"It was stopped or crashed {ago} ago{at}.", first)
    for behavior in run.behaviors:
        entry, verdict = Entry(run, behavior), words.verdict(run, behavior)
        about = f"{behavior.standing.label}: " * (len(run.behaviors) > 1)
        model = f" The best model is {behavior.model.checkpoint.file}." if behavior.model else ""
        if behavior.standing.poisoned:
            yield Concern(run, "failure", "NaN", f"{about}Its newest numbers are NaN or infinite.{model}", entry)
        elif verdict == "collapsed":
            yield Concern(run, "failure", "collapsed", about + _verdict(behavior) + model, entry)
        elif verdict in ("level", "never_learned") and run.state == "running":
            text = f"{about}{_verdict(behavior)} It is still training."
            yield Concern(run, "warning", words.outcome(run, behavior), text, entry)
        if behavior.standing.unexported:
            text = f"{about}Its last model could not be exported. The weights are in {behavior.standing.unexported}."
            yield Concern(run, "failure", "export failed", text, entry)


def _verdict(behavior: BehaviorSummary) -> str:
    standing = behavior.standing
    since = f" since step {steps(standing.since_step)}" if standing.since_step else ""
    level = f"{words.metric(standing)} {words.figure(behavior.level)}"
    match standing.verdict:
        case "collapsed" if standing.poisoned:
            return "Its training has turned to NaN."
        case "collapsed" if any(mark.new_baseline for mark in behavior.marks):
            return f"It has been worse{since}, and is at {level}."
        case "collapsed":
            return f"It has been worse{since}, and is at {level} against its best of {words.figure(standing.best)}."
        case "level":
            return f"It has made no real gain{since}, and stays near {level}."
        case "never_learned":
            return f"It has not learned, and stays near {level}."
    return ""


def _ending(run: RunSummary, behavior: BehaviorSummary) -> str:
    at, when, eta = _progress(behavior), day(run.last_activity), behavior.standing.eta_seconds
    return {
        "running": f"It is at step {at}" + (f", with about {duration(eta)} to go." if eta else "."),
        "stalled": f"It fell silent at step {at} on {when}, with no exit files.",
        "completed": f"It completed at step {at} on {when}.",
        "ended_early": f"It was stopped or crashed at step {at} on {when}.",
        "died": f"Its process died at step {at} on {when}.",
    }[run.state]


def _progress(behavior: BehaviorSummary) -> str:
    return progress(behavior.standing.step, behavior.standing.max_steps)


def _at(marks: list[Mark]) -> str:
    if len(marks) > MOST_TOLD:
        return f"{counted(len(marks), 'time')}, last at step {steps(marks[-1].step)}"
    return "at step " + " and ".join(steps(mark.step) for mark in marks)
