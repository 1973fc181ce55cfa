"""Gives an explanation as `why` prints it, in words or as JSON."""

import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

from ..text import clues, models, states, sweeps, verdicts
from ..text.clues import clue_fields
from ..text.commands import about_run
from ..text.numbers import clipped, metric_name, number, plain, progress, setting, steps
from ..tracking.measure.verdict import PLAIN_GAIN, SLID_BACK
from ..tracking.state import ENDED
from .summary import BehaviorSummary, RunSummary
from .why import (
    Explanation,
    command_to_try,
    episodes_stopped,
    is_fine,
    observations,
    only_imitates,
    resumed_at_fall,
    things_to_check,
    way_back,
    what_moved,
)

WIDEST = 110
NARROWEST = 40
MOST_SETTINGS = 6
COMMAND = "    "  # A line that begins so is never wrapped, so that it can be pasted.


def why_lines(explained: list[Explanation], width: int) -> Iterator[str]:
    """Give an explanation as lines for a terminal."""
    for count, each in enumerate(explained):
        yield from ["", ""] if count else []
        parts = _standing(each), _clues(each), _collapse(each), better_run(each), _next_step(each)
        yield from laid_out(parts, width)


def laid_out(paragraphs: Iterable[Iterable[str]], width: int) -> Iterator[str]:
    """Wrap paragraphs, and put an empty line between them."""
    for at, paragraph in enumerate(filter(None, map(list, paragraphs))):
        yield from [""] if at else []
        for line in map(plain, paragraph):
            yield from [line] if line.startswith(COMMAND) else _wrapped(line, width)


def advice(run: RunSummary, behavior: BehaviorSummary) -> list[str]:
    """What `why` says of a behavior that is in trouble and has no clue: what its curves show, and what to try."""
    explained = Explanation(run, behavior, None)
    if behavior.clues or is_fine(behavior) or not _has_evidence(behavior):
        return []
    return [*_clues(explained), *_next_step(explained)]


def _wrapped(line: str, width: int) -> list[str]:
    indent = "  " if line.startswith(("- ", "  ")) else ""
    columns = max(NARROWEST, min(width - 1, WIDEST))
    return textwrap.wrap(line, columns, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False)


def _standing(explained: Explanation) -> Iterator[str]:
    run, behavior, standing = explained.run, explained.behavior, explained.behavior.standing
    verdict = "cut short" if run.was_behind else verdicts.name(standing)
    yield ": ".join(filter(None, [f"{clipped(run.name, 100)}, {clipped(standing.label)}", verdict]))
    place = f"Step {progress(standing.step, standing.max_steps)}, {states.name(run.shown_state)}."
    metric = metric_name(standing.metric)
    if behavior.first is None or behavior.level is None or standing.best is None:
        yield f"{place} It has logged no {metric}."
    elif behavior.summaries == 1:
        yield f"{place} Its only {metric} so far is {number(behavior.level)}."
    else:
        best = f" Its best was {number(standing.best)}." if standing.verdict == "collapsed" else ""
        yield f"{place} Its {metric} began near {number(behavior.first)}, and is near {number(behavior.level)}.{best}"
        yield standing.sparkline
    if run.shown_state in ("cut_short", "paused"):
        yield f"{sweeps.stopped(run.trigger)}."
    if step := episodes_stopped(behavior):
        yield f"No episode has ended since step {steps(step)}."
    if behavior.model:
        yield models.line(standing, clipped(behavior.model.checkpoint.file))
    if behavior.unmeasured is not None:
        yield models.unmeasured(standing, behavior.unmeasured)


def _clues(explained: Explanation) -> Iterator[str]:
    behavior, standing = explained.behavior, explained.behavior.standing
    for count, clue in enumerate(behavior.clues):
        yield f"{'Also' if count else 'Clue'}: {clues.cause(clue)}."
        yield f"  {clues.facts(clue)}"
    if behavior.clues or not behavior.traces.file or is_fine(behavior) or explained.run.was_behind:
        return
    none = "The curves hold no clue to a wrong setting."
    if standing.verdict == "collapsed":
        has_cause = standing.poisoned or resumed_at_fall(behavior) is not None
        yield none if has_cause else f"{none} A changed game and bad luck look alike in them."
        return
    says_little = only_imitates(behavior) or not behavior.failing
    yield {
        "improving": f"{none} But its gain is small, beside what luck does to one episode.",
        "level": f"{none} But it has gained little, and the cause of that mostly lies in the game.",
        "never_learned": f"{none} Most such failures lie in the game.",
    }.get("" if says_little else standing.verdict or "", none)
    yield from (f"- {sentence}" for sentence in observations(behavior))


def _collapse(explained: Explanation) -> Iterator[str]:
    standing = explained.behavior.standing
    if standing.verdict == "collapsed" and standing.since_step and explained.behavior.logged.stats:
        moved = [f"- {sentence}" for sentence in what_moved(explained.behavior)]
        then = "At about that time, which does not prove a cause:" if moved else "No other curve moved sharply then."
        yield from [f"{verdicts.sentence(standing, ended=explained.run.state in ENDED)} {then}", *moved]


def better_run(explained: Explanation) -> Iterator[str]:
    """Word which earlier run did better, if one did, and how its settings differ."""
    if not (better := explained.better):
        return
    metric = metric_name(explained.behavior.standing.metric)
    levels = f"{metric} {number(better.level)} by step {steps(better.step)}"
    yield f"An earlier run did better: {clipped(better.name)} had {levels}, and this one {number(better.own_level)}."
    changes = [
        f"{clipped(name)} {_value(theirs)} (here {_value(ours)})" for name, (theirs, ours) in better.settings.items()
    ]
    if len(changes) > MOST_SETTINGS:
        changes[MOST_SETTINGS:] = [f"and {len(changes) - MOST_SETTINGS} more"]
    yield (
        f"  It had {', '.join(changes)}."
        if changes
        else "  Its settings were the same, so the game changed, or it had luck."
    )


def _next_step(explained: Explanation) -> Iterator[str]:
    run, behavior = explained.run, explained.behavior
    line = None
    if behavior.clues:
        line = command_to_try(run, behavior, behavior.clues[0])
        yield f"Try first: {clues.advice(behavior.clues[0])}."
    elif run.was_behind:
        yield "Other runs of its sweep did better, so there is no need to train it on."
    elif not _has_evidence(behavior):
        yield "No event file has a summary of it, so there are no curves to read."
    elif is_fine(behavior):
        falling = "It is well below its best, but that is not sure enough to call a collapse."
        yield falling if _is_far_down(behavior) else "The curves show nothing wrong."
    elif explained.behavior.standing.verdict == "collapsed":
        line = way_back(run, behavior)
        check, then = "check whether the game changed then", "If not,"
        if behavior.standing.poisoned:
            check, then = "look for a NaN or infinity in the observations and rewards, as from a division by 0", "Then"
        elif (step := resumed_at_fall(behavior)) is not None:
            yield f"The drop came right at the resume at step {steps(step)}."
            check = "check whether the game or the config was changed before that resume"
        yield f"Try first: {check}. {then} {'go back to its best model' if line else 'start a new run'}."
    else:
        hopeful = behavior.standing.too_early or behavior.standing.verdict == "improving"
        hopeful = hopeful and not (episodes_stopped(behavior) or run.shown_state == "cut_short")
        yield "Try first: more training. If that does not help, check in Unity:" if hopeful else "Check in Unity:"
        yield from (f"- {question}" for question in things_to_check(behavior))
    if line and run.state == "running":
        yield COMMAND + about_run("stop", run.name)
    if line:
        yield COMMAND + line


def _has_evidence(behavior: BehaviorSummary) -> bool:
    """With no event file, the rewards of its checkpoints can still show a collapse."""
    return bool(behavior.traces.file) or behavior.standing.verdict == "collapsed"


def _is_far_down(behavior: BehaviorSummary) -> bool:
    best, level, first = behavior.standing.best, behavior.level, behavior.first
    if best is None or level is None or first is None:
        return False
    return abs(best - level) > max(PLAIN_GAIN * behavior.noise, SLID_BACK * abs(best - first))


def _value(value: bool | float | str | None) -> str:
    return "unset" if value is None else setting(value)


def why_fields(explained: Explanation) -> dict[str, Any]:
    """Give an explanation as JSON."""
    run, behavior, standing = explained.run, explained.behavior, explained.behavior.standing
    return {
        "run": run.name,
        "path": run.found.path,
        "behavior": standing.name,
        "state": run.state,
        "step": standing.step,
        "metric": standing.metric,
        "level": behavior.level,
        "verdict": standing.verdict,
        "clues": [clue_fields(clue) | {"command": command_to_try(run, behavior, clue)} for clue in behavior.clues],
        "moved": list(what_moved(behavior)),
        "better_run": explained.better._asdict() if explained.better else None,
    }
