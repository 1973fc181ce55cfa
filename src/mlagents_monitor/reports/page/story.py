"""Words what the page says of a run: its story, and what needs its owner's attention."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from msgspec import structs

from ...monitor.launch_claims import LaunchNote, launches_of
from ...text import clues, endings, models, states, verdicts
from ...text.endings import TRIGGERS
from ...text.numbers import clipped, duration, local, metric_name, progress, setting, steps
from ...tracking.events import Standing
from ...tracking.facts import Setting
from ...tracking.kinds import Severity
from ...tracking.measure.regression import NOISES
from ...tracking.state import ENDED
from ..comparison import Contender
from ..curves import Mark, Points
from ..summary import DAY, BehaviorSummary, RunSummary
from ..why import Explanation, better_runs, what_moved
from ..why_text import COMMAND, advice, better_run

FLAT = 0.2  # Of the curve's range.
FRESH = 3 * DAY  # What went wrong on a Friday is still at the top on Monday.


class StoryMoment(NamedTuple):
    step: int
    text: str
    when: str = ""
    mark: str | None = None  # How the chart shows it, if it does.
    until: int | None = None  # The end of the stretch that the chart shades.


def story(entry: Contender) -> list[StoryMoment]:
    run, behavior = entry
    last = behavior.curve.steps[-1] if behavior.curve and behavior.curve.steps else 0
    launches = [launch for launch in launches_of(run.found.path) if (launch.ended or 0) >= run.began]
    restarts, times = list(_restarts(launches, behavior.logged.times)), behavior.logged.times
    # A restart is a resume too, and is told only once. They have the same first summary.
    told = {bisect_right(times.values, time) for time, _ in restarts}
    marked = [m for m in _marked(entry, last) if m.mark != "resume" or _first_resumed(times, m.step) not in told]
    middle = [
        *_gain(entry),
        *_cut_off(launches, times),
        *_abandoned(behavior),
        *marked,
        *(moment for _, moment in restarts),
    ]
    host = f" on {clipped(run.found.host)}" if run.found.host else ""
    began = [StoryMoment(0, f"It began{host}.", when(run.began))] if run.began else []
    return [*began, *sorted(middle, key=lambda moment: moment.step), _ending(run, behavior, last, launches)]


def in_short(entry: Contender) -> Iterator[str]:
    """What is true of the whole run, and so has no place in the story."""
    run, behavior = entry
    yield how_it_does(entry)
    yield from what_moved(behavior)
    if behavior.seconds:
        yield f"It {'has trained' if run.state == 'running' else 'trained'} for {duration(behavior.seconds)}."


def how_it_does(entry: Contender) -> str:
    """A behavior's verdict and its levels."""
    standing = entry.behavior.standing
    if entry.behavior.blank and not standing.poisoned:
        return verdicts.BLANK
    fall = standing.since_step if standing.verdict == "collapsed" and not standing.poisoned else None
    then = fall and _when_at(entry.behavior.logged.times, fall)
    verdict = verdicts.sentence(standing, ended=entry.run.state in ENDED)
    return " ".join(filter(None, [verdict, f"It fell on {then}." if then else "", verdicts.levels(standing)]))


def what_to_try(entry: Contender) -> list[tuple[str, list[str]]]:
    """The advice of `why`, as its sentences ("text"), the points of its lists ("point") and its commands."""
    kinds = groupby(advice(*entry), lambda line: {COMMAND[:2]: "command", "- ": "point"}.get(line[:2], "text"))
    return [(kind, [line.removeprefix("- ").strip() for line in lines]) for kind, lines in kinds]


def did_better(runs: list[RunSummary]) -> dict[tuple[str, str], str]:
    """What `why` says of an earlier run that did better, by a run's path and a behavior's name."""
    entries = [Contender(run, behavior) for run in runs for behavior in run.behaviors]
    return {
        (run.found.path, behavior.standing.name): " ".join(better_run(Explanation(run, behavior, better)))
        for (run, behavior), better in zip(entries, better_runs(entries, []), strict=True)
    }


def how_it_ended(run: RunSummary, standings: list[Standing], error: str | None = None) -> str:
    """What the alert of a run's ending says first, of these behaviors."""
    cause = {"cause": run.cause, "stopped_by": run.stopped_by, "trigger": run.trigger, "error": error}
    return endings.ending(structs.replace(run.found, event=run.state, behaviors=standings, **cause))


def when(time: float) -> str:
    """Word a time.

    By the clock of the machine that writes the page. A zone goes by its offset, since names are not unique.
    """
    then = local(time)
    offset = f"{then:%z}"
    zone = f"UTC{offset[0]}{int(offset[1:3])}:{offset[3:5]}".removesuffix(":00").removesuffix("+0")
    return f"{then.day} {then:%b %Y, %H:%M} {zone}"


def _when_at(times: Points, step: int) -> str:
    """The time of the first summary from `step` on. In a long run, that of a summary near it."""
    at = bisect_left(times.steps, step)
    if at == len(times.steps):
        return ""
    return when(times.values[at]) if times.steps[at] == step else f"about {when(times.values[at])}"


def _first_resumed(times: Points, step: int) -> int:
    """The position of the first summary after a resume. That of `step` itself is of either launch."""
    at, values = bisect_left(times.steps, step), times.values
    if times.steps[at : at + 1] != [step]:
        return at
    pause_after = at + 1 == len(values) or at == 0 or values[at + 1] - values[at] > values[at] - values[at - 1]
    return at + 1 if pause_after else at


def _restarts(launches: list[LaunchNote], times: Points) -> Iterator[tuple[float, StoryMoment]]:
    """What `run --recover` did, each with its time."""
    for launch in launches:
        if launch.ended and (recovery := launch.outcome.recovery) and recovery.goes_on:
            restart, before = recovery.restarts[-1], times.steps[: bisect_right(times.values, launch.ended)]
            step = max(before, default=0) if restart.step is None else restart.step
            model = f" ({clipped(restart.model)})" if restart.model else ""
            text = (
                f"After a {TRIGGERS.get(restart.trigger, restart.trigger)}, the monitor restarted it "
                f"({restart.attempt} of {restart.of}) from step {steps(step)}{model}{_with(restart.settings)}."
            )
            yield launch.ended, StoryMoment(step, text, when(launch.ended), "restart")


def _cut_off(launches: list[LaunchNote], times: Points) -> Iterator[StoryMoment]:
    """The kills and crashes after which somebody else than `--recover` went on."""
    for launch in launches:
        outcome, at = launch.outcome, bisect_right(times.values, launch.ended or 0)
        is_told = at == len(times.steps) or (outcome.recovery and outcome.recovery.goes_on)
        if launch.ended and outcome.cause in ("killed", "crashed") and not is_told:
            what = "was killed" if outcome.cause == "killed" else "crashed"
            error = f": {clipped(outcome.error, endings.LONGEST_ERROR).rstrip('.')}" if outcome.error else ""
            yield StoryMoment(times.steps[at - 1] if at else 0, f"The trainer {what}{error}.", when(launch.ended))


def _with(settings: Mapping[str, Setting | None]) -> str:
    changes = [f"{clipped(name)} {'unset' if value is None else setting(value)}" for name, value in settings.items()]
    return f", with {clipped(', '.join(changes), 200)}" if changes else ""


def _abandoned(behavior: BehaviorSummary) -> Iterator[StoryMoment]:
    for stretch in behavior.logged.abandoned:
        first, last = min(p.steps[0] for p in stretch.values()), max(p.steps[-1] for p in stretch.values())
        part = f"from step {steps(first)} to {steps(last)}" if last > first else f"at step {steps(last)}"
        if last in behavior.logged.unsaved:
            text = f"The trainer ended without saving, as after a kill, so what it had trained {part} was lost."
        else:
            text = f"What it had first logged {part} was abandoned, since it went on from an earlier model."
        yield StoryMoment(first, text)


def _gain(entry: Contender) -> Iterator[StoryMoment]:
    step, seconds = entry.nearly
    if step is not None and not entry.behavior.blank:
        after = f", after {duration(seconds)} of training" if seconds else ""
        text = f"It had 90% of its gain at step {steps(step)}{after}."
        yield StoryMoment(step, text, _when_at(entry.behavior.logged.times, step))


def _marked(entry: Contender, last: int) -> Iterator[StoryMoment]:
    times, curve = entry.behavior.logged.times, entry.behavior.curve
    for mark in _marks(entry, last):
        at, until, timed = f"at step {steps(mark.step)}", None, mark.step
        if mark.kind == "plateau":
            until = min(mark.until or last, last)
            text = f"It made no real gain from step {steps(mark.step)} to {steps(until)}."
        elif mark.kind == "fall":
            until, text = min(mark.until or last, last), f"It fell {at}."
            if mark.new_baseline:
                text = f"It fell after a resume, {at}, and stayed down."
                text += " The best level counts only from there." if curve and curve.start >= mark.step else ""
            elif mark.until:
                text = f"It fell {at}, and was down until step {steps(mark.until)}."
        elif mark.kind == "resume":
            text, first = f"It was resumed {at}{_with(mark.changed)}.", _first_resumed(times, mark.step)
            timed = times.steps[first] if first < len(times.steps) else mark.step + 1
        elif mark.kind == "lesson":
            which = " and ".join(f"lesson {number} of {clipped(name)}" for name, number in mark.lessons.items())
            text = f"Its lesson changed {at}{which and ', to '}{which}. Levels before that do not count for its best."
        else:
            text = f"It had a NaN or an infinity {at}."
        yield StoryMoment(mark.step, text, _when_at(times, timed), mark.kind, until)


def _marks(entry: Contender, last: int) -> list[Mark]:
    """Its marks, with the stretch that its verdict names. Falls and plateaus do not overlap, and none is told twice.

    An alert knew only the curve so far. So a plateau in which the gain went on, however slowly, begins after that.
    """
    marks, standing, nearly = entry.behavior.marks, entry.behavior.standing, entry.nearly[0] or 0
    own = {"level": "plateau", "collapsed": "fall"}.get(standing.verdict or "")
    stretches = [mark for mark in marks if mark.kind in ("fall", "plateau") and (mark.until or mark.kind != own)]
    if own and standing.since_step:
        stretches.append(Mark("fall" if own == "fall" else "plateau", standing.since_step))
    elif own:
        stretches += [mark for mark in marks if mark.kind == own and not mark.until]
    told: list[Mark] = []
    for mark in sorted(map(structs.replace, stretches), key=lambda mark: mark.step):
        if mark.kind == "plateau" and mark.step < nearly <= (mark.until or last):
            mark.step = nearly
        if mark.kind == "plateau" and not mark.until and standing.verdict == "improving":
            continue
        if told and mark.step < (told[-1].until or last):
            if told[-1].kind == mark.kind:
                told[-1].until = told[-1].until and mark.until and max(told[-1].until, mark.until)
                continue
            if mark.kind == "fall":
                told[-1].until = mark.step
            else:
                mark.step = told[-1].until or last
        told.append(mark)
    kept = [mark for mark in told if mark.kind == "fall" or _is_flat(entry, mark.step, min(mark.until or last, last))]
    return [*(mark for mark in marks if mark.kind not in ("fall", "plateau")), *kept]


def _is_flat(entry: Contender, first: int, last: int) -> bool:
    """Say whether the curve bears out that it made no real gain between two steps."""
    if not (curve := entry.behavior.curve) or first >= last:
        return False
    levels = curve.levels()
    inside = levels[bisect_left(curve.steps, first) : bisect_right(curve.steps, last)] or [0.0]
    by_chance = max(NOISES * entry.behavior.standing.noise, FLAT * (max(levels) - min(levels)))
    return entry.sign * (inside[-1] - inside[0]) <= by_chance


def _ending(run: RunSummary, behavior: BehaviorSummary, last: int, launches: list[LaunchNote]) -> StoryMoment:
    standing, eta = behavior.standing, behavior.standing.eta_seconds
    step = max(standing.step, last)
    at = f"at step {progress(step, standing.max_steps)}"
    if run.state in ENDED:
        has_error = launches and not run.stopped_by and (launches[-1].ended or 0) >= run.last_activity
        error = launches[-1].outcome.error if has_error else None
        text = how_it_ended(run, [structs.replace(standing, step=step)], error)
    elif run.state == "stalled":
        text = f"It fell silent {at}. {states.WHY_SILENT}"
    else:
        text = f"It is {at}" + (f", with about {duration(eta)} to go." if eta else ".")
    if standing.step < last:
        text += " A later launch began again from an earlier step, and logged nothing."
    elif behavior.logged.stats and last and standing.step > 2 * last:
        text += f" Its files have no {metric_name(standing.metric)} after step {steps(last)}."
    return StoryMoment(step, text, when(run.last_activity))


class Concern(NamedTuple):
    run: RunSummary
    severity: Severity
    title: str
    text: str
    entry: Contender | None = None


def concerns(runs: list[RunSummary], now: float) -> list[Concern]:
    """What needs attention in the runs of the last days, the worst first."""
    found = [concern for run in runs if now - run.last_activity < FRESH for concern in _concerns(run, now)]
    return sorted(found, key=lambda concern: concern.severity != "failure")


def _concerns(run: RunSummary, now: float) -> Iterator[Concern]:
    if run.shown_state == "cut_short":
        return  # Its sweep has dealt with it.
    idle, first = max(0.0, now - run.last_activity), next((Contender(run, b) for b in run.behaviors), None)
    state = states.name(run.shown_state)
    explained = any(behavior.standing.unexported or behavior.standing.poisoned for behavior in run.behaviors)
    unexpected = run.state == "ended_early" and idle < DAY and not explained and run.cause != "stopped"
    if run.state == "died" or unexpected:
        text = f"{how_it_ended(run, run.found.behaviors)} It last wrote {duration(idle)} ago."
        yield Concern(run, "warning" if unexpected else "failure", state, text, first)
    elif run.state == "stalled":
        text = f"{states.silence(idle)}, at step {states.steps_reached(run.found)}. {states.WHY_SILENT}"
        yield Concern(run, "warning", state, text, first)
    for behavior in run.behaviors:
        entry, standing, verdict = Contender(run, behavior), behavior.standing, behavior.standing.verdict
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
