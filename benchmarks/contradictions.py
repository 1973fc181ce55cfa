"""Finds statements that contradict each other or their curve: python benchmarks/contradictions.py RESULTS

It reads the facts from which the page, `why` and `compare` make their sentences, for every behavior under RESULTS.
It exits with 1 if it finds any.
"""

import sys
import time
from bisect import bisect_left, bisect_right
from collections import Counter
from itertools import pairwise

from mlagents_monitor.cli.summaries import summaries
from mlagents_monitor.config import load
from mlagents_monitor.reports.comparison import Contender
from mlagents_monitor.reports.page.story import story
from mlagents_monitor.text import verdicts

NOISES = 3  # Two levels can differ by this many times the noise by chance.
NEAR = 8  # In points of the curve.


def in_story(entry):
    standing, curve, moments = entry.behavior.standing, entry.behavior.curve, story(entry)
    stretches = [moment for moment in moments if moment.mark in ("plateau", "fall")]
    sign, nearly = entry.sign, entry.nearly[0]
    levels = [sign * level for level in curve.levels()]
    half = (max(levels) - min(levels)) / 2
    resumes = [bisect_left(curve.steps, moment.step) for moment in moments if moment.mark in ("resume", "restart")]
    for moment in stretches:
        inside = levels[bisect_left(curve.steps, moment.step) : bisect_right(curve.steps, moment.until)]
        lasts = moment.until >= curve.steps[-1]
        if moment.mark == "plateau" and nearly and moment.step < nearly <= moment.until:
            yield "90% of the gain lies in a stretch of no gain"
        if moment.mark == "plateau" and inside and inside[-1] - inside[0] > max(half, NOISES * standing.noise):
            yield from ["a stretch of no gain holds half of the gain"] * (standing.verdict != "never_learned")
        if lasts and standing.verdict == "improving":
            yield f"still improving, though a {moment.mark} lasts to the end"
        if moment.mark == "fall" and lasts and standing.verdict in ("level", "never_learned") and "down" in moment.text:
            yield "down to the end, and yet not collapsed"
        if "after a resume" in moment.text:
            at = bisect_left(curve.steps, moment.step)
            if all(abs(at - resume) > NEAR for resume in resumes):
                yield "a fall is blamed on a resume that is far away"
    if any(later.step < earlier.until for earlier, later in pairwise(stretches)):
        yield "two stretches overlap, or one is told twice"
    if nearly and standing.verdict == "level" and (standing.since_step or nearly) < nearly:
        yield "level since before it had 90% of its gain"
    if standing.verdict == "collapsed" and "when it was resumed" in verdicts.sentence(standing, ended=True):
        at = bisect_left(curve.steps, standing.since_step)
        if all(abs(at - resume) > NEAR for resume in resumes):
            yield "a collapse is blamed on a resume that is far away"
    if nearly and standing.verdict == "never_learned":
        yield "a gain, though it never learned"
    if standing.verdict == "collapsed" and not standing.poisoned and all(m.mark != "fall" for m in moments):
        yield "collapsed, with no fall"


def in_numbers(entry):
    behavior, sign = entry.behavior, entry.sign
    standing, curve = behavior.standing, behavior.curve
    raw = behavior.logged.stats.get("Environment/Cumulative Reward") if standing.metric == "reward" else None
    values = [*curve.values, *curve.levels(), *(raw.values if raw else ())]
    slack = 1e-6 * max(map(abs, values))
    score = behavior.model and behavior.model.checkpoint.score
    quoted = {"level": standing.level, "best": standing.best, "model's score": score}
    for name, value in quoted.items():
        if value is not None and not min(values) - slack <= value <= max(values) + slack:
            yield f"its {name} lies outside its curve"
        if None not in (value, standing.best) and sign * (value - standing.best) > slack:
            yield f"its {name} is above its best"
    if score is not None:
        at = bisect_left(curve.steps, behavior.model.checkpoint.step)
        around = [sign * v for series in (curve.values, curve.levels()) for v in series[max(0, at - NEAR) : at + NEAR]]
        if sign * score > max(around) + slack:
            yield "its model scores more than the curve near it"
    for clue in behavior.clues:
        largest = clue.evidence.get("largest_reward")
        if largest is not None and standing.metric == "reward" and abs(largest) < abs(curve.values[0]) - slack:
            yield "the largest reward that a clue gives for the start is smaller than the first"


def contradictions(runs):
    for run in runs:
        for behavior in run.behaviors:
            if behavior.curve and behavior.curve.steps:
                entry = Contender(run, behavior)
                yield from (
                    (kind, f"{run.name}/{behavior.standing.name}") for kind in {*in_story(entry), *in_numbers(entry)}
                )


if __name__ == "__main__":
    runs = summaries(load(paths=sys.argv[1:], use_file=False), time.time(), "curves")
    found = sorted(contradictions(runs))
    print(*(f"{name}: {kind}" for kind, name in found), *Counter(kind for kind, _ in found).items(), sep="\n")
    print(f"{len(found)} contradictions in {sum(len(run.behaviors) for run in runs)} behaviors")
    sys.exit(bool(found))
