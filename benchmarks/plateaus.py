"""How the plateau rule does on real curves: python benchmarks/plateaus.py CURVES.json.gz

A curve is an object with `run` ("repository/name"), `tag`, `steps`, `times`, `values` and `label`.

The labels that are used here are made by a rule, with hindsight. An alert is early while a fifth of the gain, and twice
the noise, are yet to come (for an ELO, 60). A long plateau is an end of at least an hour, 40 points and 60% of the
curve, in which less than 5% of the gain, or less than the noise, is yet to come (for an ELO, 30). A regression that
stays open counts as telling of it.
"""

import gzip
import json
import math
import sys
from collections import Counter
from itertools import pairwise, product
from pathlib import Path
from statistics import fmean, median

from mlagents_monitor.tracking.criteria import Sensitivity
from mlagents_monitor.tracking.measure import plateau, regression

GRID = {
    "SHARE_OF_GAIN": (0.03, 0.05, 0.08),
    "PATIENCE_SHARE": (0.2, 0.25, 0.4),
    "PATIENCE_SECONDS": (1800, 2400, 3000),
    "UNLEARNED_PATIENCE": (1, 1.5, 2),
}


class Case:
    """A curve with what hindsight knows of it, and what the regression rule told."""

    def __init__(self, curve):
        values, self.elo = curve["values"], "ELO" in curve["tag"]
        self.repository = curve["run"].split("/")[0]
        self.gaps = [0, *(min(1800, later - earlier) for earlier, later in pairwise(curve["times"]))]
        reach = max(4, len(values) // 20)
        levels = [fmean(values[max(0, at - reach) : at + reach + 1]) for at in range(len(values))]
        top = max(levels)
        gain = top - min(levels[0], fmean(values[:3]))
        noise = 1.048 * median(abs(later - earlier) for earlier, later in pairwise(values))
        much, little = (60, 30) if self.elo else (max(gain / 5, 2 * noise, 1e-6), max(gain / 20, noise, 1e-6))
        self.risen = next(at for at, level in enumerate(levels) if level >= top - much)
        self.flat = next(at for at, level in enumerate(levels) if level >= top - little)
        self.rises = self.risen >= 10 and sum(self.gaps[: self.risen]) >= 900
        long = len(values) - self.flat >= max(40, 1.5 * self.flat) and self.hours_after(self.flat) >= 1
        self.idles = long and curve["label"] != "regressed"

        judge, self.points, self.open_fall = regression.Trend(), [], []
        for at, (step, value) in enumerate(zip(curve["steps"], values, strict=True)):
            if change := judge.judge(step, value, Sensitivity(), self.elo, "dense"):
                self.open_fall = [at] if change == "regression" else []
            self.points.append((step, self.gaps[at], value, judge.incident is not None))

    def hours_after(self, at):
        return sum(self.gaps[at + 1 :]) / 3600

    def score(self):
        rule = plateau.Plateau()
        alerts = [
            at
            for at, (step, seconds, value, regressed) in enumerate(self.points)
            if rule.take(step, seconds, value, elo=self.elo, patience=None, regressed=regressed) == "plateau"
        ]
        score = Counter(rising=self.rises, early=self.rises and any(at < self.risen for at in alerts))
        if self.idles:
            score.update(long=1, hours=self.hours_after(self.flat))
            if timely := [at for at in alerts + self.open_fall if at >= self.risen]:
                score.update(told=1, spared=self.hours_after(max(self.flat, min(timely))))
        return score


def total(cases):
    return sum((case.score() for case in cases), Counter())


def report(what, score):
    print(
        f"{what}: early on {score['early']} of {score['rising']}, told of {score['told']} of {score['long']}, "
        f"with {score['spared']:.0f} of {score['hours']:.0f} h to run"
    )


def merit(constants, cases):
    """An early alert may cost a good run, so it weighs twice."""
    vars(plateau).update(zip(GRID, constants, strict=True))
    score = total(cases)
    return score["told"] / score["long"] + score["spared"] / score["hours"] - 2 * score["early"] / score["rising"]


def main():
    curves = json.loads(gzip.decompress(Path(sys.argv[1]).read_bytes()))
    cases = [Case(curve) for curve in curves if all(map(math.isfinite, curve["values"]))]
    repositories = sorted({case.repository for case in cases})
    cases = [case for case in cases if case.rises or case.idles]
    halves = [[case for case in cases if case.repository in repositories[n::2]] for n in (0, 1)]
    report("As shipped", total(cases))
    for half in halves:
        report("As shipped, on half the repositories", total(half))

    held_out = Counter()
    for tuning, testing in (halves, halves[::-1]):
        best = max(product(*GRID.values()), key=lambda constants, tuning=tuning: merit(constants, tuning))
        vars(plateau).update(zip(GRID, best, strict=True))
        report(f"Tuned to {best} on one half, tested on the other", score := total(testing))
        held_out += score
    report("Held out, both ways", held_out)


if __name__ == "__main__":
    main()
