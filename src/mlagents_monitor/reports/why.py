"""Explains how a behavior stands: its clues, what else its curves show, and how a better run differs from it."""

import os
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from math import hypot
from statistics import median
from typing import NamedTuple

from ..config import Settings
from ..results.discovery import Listing, Location, list_run
from ..results.run_setup import PARAMETER
from ..text.commands import train_anew, train_on
from ..text.curve_meanings import MEANINGS
from ..text.numbers import clipped, number, setting, steps
from ..tracking.clues.clue import Clue
from ..tracking.clues.traces import (
    ENTROPY,
    LAST_KEPT,
    LENGTH,
    POLICY_LOSS,
    VALUE_LOSS,
    Traces,
    imitates,
    is_team,
    on_policy,
)
from ..tracking.facts import Setting
from ..tracking.measure.curve import median_noise
from ..tracking.state import ENDED
from .cache import read_runs
from .comparison import ROUTINE, SECTION_HEADS, Contender
from .curves import Points
from .summary import BehaviorSummary, RunSummary, Summarizer

MOST_EARLIER = 40
LEVEL_POINTS = 5
BETTER_BY_NOISES = 3
SHARE_OF_GAIN = 0.3  # The lead must be this much of the other run's gain.
SAME_START = 0.3  # Of its size. Two new agents score alike, unless their games differ.

BEFORE = 8  # Points.
AFTER = 4
NOISES = 4
# How far each must move, as a share of the larger of its two values.
LEAST_MOVES = {ENTROPY: 0.15, POLICY_LOSS: 0.5, VALUE_LOSS: 0.7, LENGTH: 0.3}
MOST_SETTINGS = 4

SAME = 0.02  # A spread of this share of the size.
SAME_LENGTH = 0.002
SEVERAL_EPISODES = 5  # In a summary. With fewer, their spread says little.
MOST_CHECKS = 3

ENDS = "Can the agent get stuck? Give it a Max Step, and check that EndEpisode() is reached."
TEAM_ENDS = "Can the team get stuck? Keep Max Step at 0, and call EndGroupEpisode() or GroupEpisodeInterrupted()."
DEMOS = "Do the demonstrations show good play, from many starts, in the game as it is now?"
WATCH = "Watch its model play. It learns only from demonstrations, so its reward may not show how well it copies them."
WINS = "Does each game end with a last reward above 0 for the winner, and below 0 for the loser? The ELO counts those."
RARE = "Does it meet the reward by chance? If not, reward steps toward the goal, or begin with an easier lesson."
PLAY = "Play it yourself (Behavior Type: Heuristic Only). Can you earn the reward in the time that it has?"
SIGHT = "Do its observations tell it all that you need to play, such as where the goal is?"

Listed = list[tuple[Location, Listing]]


class BetterRun(NamedTuple):
    name: str
    step: int
    level: float
    own_level: float
    settings: dict[str, tuple[Setting | None, Setting | None]]  # Those that differ: its value, and this run's.


class Explanation(NamedTuple):
    run: RunSummary
    behavior: BehaviorSummary
    better: BetterRun | None


def explain(listed: Listed, runs: list[RunSummary], settings: Settings, now: float) -> list[Explanation]:
    """Explain each behavior of the runs.

    `runs` are the summaries of the `listed` ones. The runs beside them are read too, to compare with.
    """
    runs = [*runs, *_earlier_behaviors(listed, runs, settings, now)]
    entries = [Contender(run, behavior) for run in runs for behavior in run.behaviors]
    readings = read_runs(runs_beside(listed, settings), settings, now, "curves")
    others = [reading.summary for reading in readings if reading.summary]
    beside = [Contender(run, behavior) for run in others for behavior in run.behaviors]
    return [Explanation(*entry, better) for entry, better in zip(entries, better_runs(entries, beside), strict=True)]


def runs_beside(listed: list[tuple[Location, Listing]], settings: Settings) -> list[tuple[Location, Listing]]:
    """The newest earlier runs that lie beside the listed ones and have one of their behaviors."""
    known = {location.path for location, _ in listed}
    folders = defaultdict(list)
    for location, listing in listed:
        folders[os.path.dirname(location.path)].append((location, listing))
    found = []
    for folder, runs in folders.items():
        behaviors = {name for _, listing in runs for name, _ in listing.event_files if name}
        last, beside = max(_first_file(listing) for _, listing in runs), []
        for name in _names_in(folder):
            location = Location(os.path.join(folder, name), "/".join([*runs[0][0].name.split("/")[:-1], name]))
            if location.path in known or settings.excludes(location.name):
                continue
            with suppress(OSError):
                if any(os.path.isdir(os.path.join(location.path, behavior)) for behavior in behaviors):
                    beside.append((location, list_run(location)))
        earlier = [run for run in beside if "" < _first_file(run[1]) < last]
        found += sorted(earlier, key=lambda run: _first_file(run[1]))[-MOST_EARLIER:]
    return found


def better_runs(entries: list[Contender], others: list[Contender]) -> list[BetterRun | None]:
    """Find earlier runs that did better. One for each of `entries`."""
    groups = defaultdict(list)
    for entry in sorted([*entries, *others], key=lambda entry: entry.run.began):
        groups[_kind(entry)].append(entry)
    found = []
    for entry in entries:
        group = groups[_kind(entry)]
        end = bisect_left(group, entry.run.began, key=lambda other: other.run.began)
        better = filter(None, (_if_better(other, entry) for other in group[max(0, end - MOST_EARLIER) : end]))
        # The fewer settings differ, the more the difference says. Of equals, the newest.
        found.append(min(reversed(list(better)), key=lambda run: len(run.settings), default=None))
    return found


def _if_better(other: Contender, own: Contender) -> BetterRun | None:
    standing, step = own.behavior.standing, own.behavior.standing.step
    # An ELO has a scale of its own, and a head start or another lesson is no fair match.
    if standing.metric == "elo" or other.began_from != own.began_from or other.lessons != own.lessons:
        return None
    if other.only_played:
        return None
    theirs, ours = _up_to(other, step), _up_to(own, step)
    if min(len(theirs), len(ours)) < LEVEL_POINTS:
        return None
    sign = 1 if standing.goal == "max" else -1
    level, own_level = median(theirs[-LEVEL_POINTS:]), own.behavior.level
    if own_level is None:
        return None
    lead, gain = sign * (level - own_level), sign * (level - theirs[0])
    noise = hypot(other.behavior.noise, own.behavior.noise)
    if lead <= max(BETTER_BY_NOISES * noise, SHARE_OF_GAIN * gain):
        return None
    luck, apart = own.behavior.traces.scatter.first[:1], abs(theirs[0] - ours[0])
    if apart > min(lead / 2, max([SAME_START * abs(ours[0]), *luck])) or any(c.sure for c in other.behavior.clues):
        return None
    names = [name for name in other.settings | own.settings if other.knows(name) and own.knows(name)]
    pairs = {name: (other.settings.get(name), own.settings.get(name)) for name in names if name not in ROUTINE}
    # Of a section that only one of them has, such as `curiosity`, one setting is enough.
    shared = set.intersection(*({name.split(".")[0] for name in entry.settings} for entry in (other, own)))
    shared.add(PARAMETER.rstrip("."))  # Each of these counts.
    differing = {
        name: pair
        for name, pair in pairs.items()
        if pair[0] != pair[1] and (name.split(".")[0] in shared or name.count(".") == 0 or name.endswith(SECTION_HEADS))
    }
    return BetterRun(other.run.name, step, level, own_level, differing)


def _up_to(entry: Contender, step: int) -> list[float]:
    curve = entry.behavior.curve
    return curve.values[: bisect_right(curve.steps, step)] if curve else []


def _kind(entry: Contender) -> tuple[str, str, str | None, str]:
    standing = entry.behavior.standing
    return os.path.dirname(entry.run.found.path), standing.name, standing.metric, standing.goal


def _first_file(listing: Listing) -> str:
    """An event file's name begins with its time."""
    return min((name for _, name in listing.event_files), default="")


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def what_moved(behavior: BehaviorSummary) -> Iterator[str]:
    """Word what else changed around a collapse."""
    step, times = behavior.standing.since_step, behavior.logged.times.steps
    if behavior.standing.verdict != "collapsed" or step is None or not times:
        return
    at = min(bisect_left(times, step), len(times) - 1)
    earliest = times[max(0, at - AFTER)]
    for mark in behavior.marks:
        if earliest <= mark.step <= times[min(at + 1, len(times) - 1)] and mark.kind in ("lesson", "resume"):
            changed = [f"{clipped(name)} {setting(v)}" for name, v in mark.changed.items() if name not in ROUTINE]
            how = f"now with {', '.join(changed[:MOST_SETTINGS])}" if changed else "with the same settings"
            what = "The lesson changed" if mark.kind == "lesson" else "It was resumed"
            yield f"{what} at step {steps(mark.step)}{f', {how}' if mark.kind == 'resume' else ''}."
    for tag, least in LEAST_MOVES.items():
        if move := _move(behavior.logged.stats.get(tag) or Points(), step, least):
            verb = "rose" if move[1] > move[0] else "fell"
            yield f"The {MEANINGS[tag].title.lower()} {verb} from {number(move[0])} to {number(move[1])}."


def _move(points: Points, step: int, least: float) -> tuple[float, float] | None:
    """Its level before the step and after it, if the two really differ."""
    at = bisect_left(points.steps, step)
    before, after = points.values[max(0, at - 1 - BEFORE) : max(0, at - 1)], points.values[at : at + AFTER]
    if len(before) < 2 or not after:
        return None
    old, new = median(before), median(after)
    return (old, new) if abs(new - old) > max(least * max(abs(old), abs(new)), NOISES * median_noise(before)) else None


def observations(behavior: BehaviorSummary) -> Iterator[str]:
    """Word what a behavior's curves show, apart from its clues."""
    traces = behavior.traces
    if POLICY_LOSS in traces.curves and on_policy(behavior.settings):
        yield f"The trainer made about {round(traces.earlier_updates + traces.updates):,} ordinary updates."
    reward, length = traces.reward, traces.curves.get(LENGTH)
    if not reward:
        yield "No episode has ended."
    elif length and _runs_out_of_time(traces) and not episodes_stopped(behavior):
        yield f"Its episodes all last about {number(length.now)} steps, so they seem to run out of time."
    if reward and _gives_the_same(traces):
        yield f"Nearly all of its latest episodes gave the same reward, about {number(reward.now)}."
    if reward and traces.episodes and reward.varies:
        yield f"Single episodes have given from {number(reward.lowest)} to {number(reward.highest)}."


def things_to_check(behavior: BehaviorSummary) -> list[str]:
    """List the questions to ask about the game. The likeliest first."""
    traces = behavior.traces
    ends = TEAM_ENDS if is_team(behavior.settings) else ENDS
    first = [ends] if not traces.reward or episodes_stopped(behavior) else []
    if only_imitates(behavior):
        return [*first, WATCH, DEMOS, SIGHT][:MOST_CHECKS]
    first += [WINS] if behavior.standing.metric == "elo" else []
    rest = [RARE, PLAY, SIGHT] if _runs_out_of_time(traces) or _gives_the_same(traces) else [SIGHT, PLAY, RARE]
    return [*first, *rest][:MOST_CHECKS]


def is_fine(behavior: BehaviorSummary) -> bool:
    """Whether it has gained, and nothing shows that it is stuck or has fallen."""
    is_stuck = behavior.failing or behavior.standing.poisoned or episodes_stopped(behavior)
    return not is_stuck and behavior.standing.verdict not in ("never_learned", "no_episodes", "collapsed")


def has_failed(behavior: BehaviorSummary) -> bool:
    """Whether it is not fine, though it has trained long enough to tell, or a clue is sure of that already.

    With no event file, its curve has only its last checkpoints, which cannot show how much it gained.
    """
    standing, is_sure = behavior.standing, any(clue.sure for clue in behavior.clues)
    if not behavior.traces.file and standing.verdict in ("level", "improving"):
        return False
    return standing.poisoned or (not is_fine(behavior) and (is_sure or standing.verdict is not None))


def only_imitates(behavior: BehaviorSummary) -> bool:
    """It has demonstrations, and the game's reward is either left out of its training or never varies."""
    settings, varies = behavior.settings, any(trace.varies for trace in behavior.traces.rewards)
    return imitates(settings) and not (varies and settings.get("extrinsic.strength"))


def can_go_back(behavior: BehaviorSummary) -> bool:
    """Whether it has a model that is better to train on from than a new network."""
    return behavior.model is not None and behavior.standing.model_flaw != "untrained"


def way_back(run: RunSummary, behavior: BehaviorSummary) -> str | None:
    """The command that goes back from a collapse, if a trained model other than the last is left."""
    is_earlier = behavior.model and behavior.model.checkpoint.step < behavior.standing.step
    return train_on(run.found.path, run.found.command, from_best=True) if is_earlier and can_go_back(behavior) else None


def resumed_at_fall(behavior: BehaviorSummary) -> int | None:
    """The step of a resume, if a collapse began with one of the first two summaries after it."""
    fall, times = behavior.standing.since_step, behavior.logged.times.steps
    if behavior.standing.verdict != "collapsed" or fall is None:
        return None
    resumes = (mark.step for mark in reversed(behavior.marks) if mark.kind == "resume" and mark.step <= fall)
    return next((step for step in resumes if bisect_right(times, fall) - bisect_right(times, step) <= 2), None)


def episodes_stopped(behavior: BehaviorSummary) -> int | None:
    """The step of the last summary in which an episode ended, if that is long ago."""
    lengths, summaries = behavior.logged.stats.get(LENGTH), behavior.logged.times.steps
    if not lengths or not lengths.steps or len(summaries) <= 2 * LAST_KEPT:
        return None
    return lengths.steps[-1] if lengths.steps[-1] < summaries[-2 * LAST_KEPT] else None


def _runs_out_of_time(traces: Traces) -> bool:
    length = traces.curves.get(LENGTH)
    return length is not None and length.count >= LAST_KEPT and min(length.last) > (1 - SAME_LENGTH) * length.highest


def _gives_the_same(traces: Traces) -> bool:
    reward = traces.reward
    if not reward or traces.scatter.count < LAST_KEPT or traces.episodes < SEVERAL_EPISODES * reward.count:
        return False
    # A mean that is almost the lowest reward leaves room for only a few better episodes.
    spread = min(traces.scatter.now, reward.now - reward.lowest)
    return max(spread, abs(reward.last[-1] - reward.now)) <= SAME * abs(reward.now)


def command_to_try(run: RunSummary, behavior: BehaviorSummary, clue: Clue) -> str | None:
    """The command that tries a clue's settings: in this run if they can change in mid-run, else in a new one."""
    if clue.name == "few_updates" and not clue.settings and behavior.model and run.state in ENDED:
        return train_on(run.found.path, run.found.command)
    if not (clue.settings and (clue.new_run or behavior.model)):
        return None
    whose = f"{behavior.standing.name}." if len(run.behaviors) > 1 else ""
    settings = {whose + name: value for name, value in clue.settings.items()}
    if clue.new_run or (behavior.standing.verdict == "collapsed" and not can_go_back(behavior)):
        return train_anew(run.found.path, run.found.command, settings)
    return train_on(run.found.path, run.found.command, from_best=can_go_back(behavior), settings=settings)


def _earlier_behaviors(listed: Listed, runs: list[RunSummary], settings: Settings, now: float) -> Iterator[RunSummary]:
    """A summary has the behaviors of the last launch. Each other one that left curves gets a summary of its own."""
    present = {run.found.path: {behavior.standing.name for behavior in run.behaviors} for run in runs}
    for location, listing in listed:
        names = {name for name, _ in listing.event_files}
        for name in sorted(names - present.get(location.path, names)):
            files = {key: file for key, file in listing.event_files.items() if key[0] == name}
            # Its files have been read once already, and whatever is wrong with them has been said.
            summarizer = Summarizer(location, settings, lambda _path, _problem: None, "curves")
            with suppress(OSError):
                yield summarizer.summary(Listing(None, None, files, [], []), [], now)
