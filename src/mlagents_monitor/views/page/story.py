"""A run in a few sentences, in the order of its steps. Its chart's marks are explained by the same sentences."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec import structs

from ...messages.figures import clipped, duration, local, metric_name, progress, setting, steps
from ...messages.wording import endings, states, verdicts
from ...messages.wording.restarts import TRIGGERS
from ...tracking.events import Standing
from ...tracking.facts import Setting
from ...tracking.state import ENDED
from ...watching.launch_claims import Attended, launches_of
from ..comparison import Entry
from ..curves import Points
from ..summary import BehaviorSummary, RunSummary
from ..timeline import Mark
from ..why.collapse import what_moved


class Moment(NamedTuple):
    step: int
    text: str
    when: str = ""
    mark: str | None = None  # How the chart shows it, if it does.
    until: int | None = None  # The end of the stretch that the chart shades.


def story(entry: Entry) -> list[Moment]:
    run, behavior = entry
    last = behavior.curve.steps[-1] if behavior.curve and behavior.curve.steps else 0
    launches = [launch for launch in launches_of(run.found.path) if (launch.ended or 0) >= run.began]
    restarts, times = list(_restarts(launches, behavior.logged.times)), behavior.logged.times
    # A restart is a resume too, and is told only once. They have the same first summary.
    told = {bisect_right(times.values, time) for time, _ in restarts}
    marked = [m for m in _marked(entry, last) if m.mark != "resume" or _first_resumed(times, m.step) not in told]
    middle = [*_gain(entry), *_abandoned(behavior), *marked, *(moment for _, moment in restarts)]
    host = f" on {clipped(run.found.host)}" if run.found.host else ""
    began = [Moment(0, f"It began{host}.", when(run.began))] if run.began else []
    return [*began, *sorted(middle, key=lambda moment: moment.step), _ending(run, behavior, last, launches)]


def in_short(entry: Entry) -> Iterator[str]:
    """What is true of the whole run, and so has no place in the story."""
    run, behavior = entry
    yield how_it_does(entry)
    yield from what_moved(behavior)
    if behavior.seconds:
        yield f"It {'has trained' if run.state == 'running' else 'trained'} for {duration(behavior.seconds)}."


def how_it_does(entry: Entry) -> str:
    """A behavior's verdict and its levels."""
    standing = entry.behavior.standing
    if entry.behavior.blank and not standing.poisoned:
        return verdicts.BLANK
    return f"{verdicts.sentence(standing, ended=entry.run.state in ENDED)} {verdicts.levels(standing)}".strip()


def how_it_ended(run: RunSummary, standings: list[Standing], error: str | None = None) -> str:
    """What the alert of a run's ending says first, of these behaviors."""
    cause = {"cause": run.cause, "stopped_by": run.stopped_by, "error": error}
    return endings.ending(structs.replace(run.found, event=run.state, behaviors=standings, **cause))


def when(time: float) -> str:
    """By the clock of the machine that writes the page. A zone goes by its offset, since names are not unique."""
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


def _restarts(launches: list[Attended], times: Points) -> Iterator[tuple[float, Moment]]:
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
            yield launch.ended, Moment(step, text, when(launch.ended), "restart")


def _with(settings: Mapping[str, Setting | None]) -> str:
    changes = [f"{clipped(name)} {'unset' if value is None else setting(value)}" for name, value in settings.items()]
    return f", with {clipped(', '.join(changes), 200)}" if changes else ""


def _abandoned(behavior: BehaviorSummary) -> Iterator[Moment]:
    for stretch in behavior.logged.abandoned:
        first, last = min(p.steps[0] for p in stretch.values()), max(p.steps[-1] for p in stretch.values())
        part = f"from step {steps(first)} to {steps(last)}" if last > first else f"at step {steps(last)}"
        yield Moment(first, f"What it had first logged {part} was abandoned, since it went back to an earlier model.")


def _gain(entry: Entry) -> Iterator[Moment]:
    step, seconds = entry.nearly
    if step is not None and not entry.behavior.blank:
        after = f", after {duration(seconds)} of training" if seconds else ""
        text = f"It had 90% of its gain at step {steps(step)}{after}."
        yield Moment(step, text, _when_at(entry.behavior.logged.times, step))


def _marked(entry: Entry, last: int) -> Iterator[Moment]:
    marks, times = _marks(entry), entry.behavior.logged.times
    for mark in marks:
        at, until, timed = f"at step {steps(mark.step)}", None, mark.step
        if mark.kind == "plateau":
            # It ends where the curve does, and no later than a fall.
            falls = [other.step for other in marks if other.kind == "fall" and other.step >= mark.step]
            if (until := min(mark.until or last, last, *falls)) <= mark.step:
                continue
            text = f"It made no real gain from step {steps(mark.step)} to {steps(until)}."
        elif mark.kind == "fall":
            until, text = min(mark.until or last, last), f"It fell {at}."
            if mark.new_baseline:
                text = f"It fell after a resume, {at}, and stayed down. The best level counts only from there."
            elif mark.until:
                text = f"It fell {at}, and was down until step {steps(mark.until)}."
        elif mark.kind == "resume":
            text, first = f"It was resumed {at}{_with(mark.changed)}.", _first_resumed(times, mark.step)
            timed = times.steps[first] if first < len(times.steps) else mark.step + 1
        elif mark.kind == "lesson":
            text = f"Its lesson changed {at}. Levels before that do not count for its best."
        else:
            text = f"It had a NaN or an infinity {at}."
        yield Moment(mark.step, text, _when_at(times, timed), mark.kind, until)


def _marks(entry: Entry) -> list[Mark]:
    """A run can be level or collapsed at its end with no alert having said so, as when it is too short for one."""
    marks, standing = entry.behavior.marks, entry.behavior.standing
    if standing.verdict in ("level", "collapsed") and standing.since_step:
        last = Mark("plateau" if standing.verdict == "level" else "fall", standing.since_step)
        return [*(mark for mark in marks if mark.kind != last.kind or mark.until is not None), last]
    return marks


def _ending(run: RunSummary, behavior: BehaviorSummary, last: int, launches: list[Attended]) -> Moment:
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
    return Moment(step, text, when(run.last_activity))
