"""How the regression rule does on real curves: python benchmarks/regressions.py CURVES.json.gz

A curve is an object with `run` ("repository/name"), `tag`, `values`, `label` (healthy, regressed) and `onset`.

The labels are made by a rule, with hindsight. Its level is the median of the 9 points around each point. A curve has a
real loss if for 10 points in a row it lies below its peak by at least 40% of its gain, 20% of the peak's size and
4 times the noise (for an ELO, by 100). It is healthy if it never lies, for 5 points in a row, more than 20% of its
gain, 5% of the peak's size and twice the noise below (for an ELO, 30). Curves between the two are not scored.
"""

import gzip
import json
import random
import sys
from itertools import product
from pathlib import Path

from mlagents_monitor.tracking.criteria import Sensitivity
from mlagents_monitor.tracking.measure import regression

IN_TIME = 13  # Points from the onset.
GRID = {"SHARE_OF_GAIN": (0.2, 0.3, 0.4, 0.5), "SHARE_OF_BEST": (0.07, 0.13, 0.2), "NOISES": (2, 3, 4)}

# Each kind of generated curve: the point at which it falls, if it does, and its value at a point.
GENERATED = {
    "Noisy plateaus of 2,000 points": (None, 2000, lambda at, chance: min(at, 30) + chance.gauss(0, 8)),
    "Floors of 700 points with spikes": (None, 700, lambda _, c: -2 + (c.random() < 0.2) * c.expovariate(1)),
    "Zigzags that then stay low": (40, 60, lambda at, c: c.gauss(1100 + 500 * (-1) ** at if at < 40 else -150, 80)),
    "Curves that wander, settle and fall": (
        80,
        100,
        lambda at, chance: chance.gauss(-1, 0.4) if at < 40 else chance.gauss(-0.9 if at < 80 else -1.2, 0.01),
    ),
}


def alarms(values, elo=False, density="dense"):
    judge, rule = regression.Trend(), Sensitivity()
    return [at for at, value in enumerate(values) if judge.judge(at + 1, value, rule, elo, density) == "regression"]


def errors(curves):
    """False alarms, and losses that were missed."""
    told = [(curve, alarms(curve["values"], "ELO" in curve["tag"])) for curve in curves]
    false = sum(bool(found) for curve, found in told if curve["label"] == "healthy")
    missed = sum(not found or found[0] >= c["onset"] + IN_TIME for c, found in told if c["label"] == "regressed")
    return false, missed


def report(what, curves):
    healthy = sum(curve["label"] == "healthy" for curve in curves)
    false, missed = errors(curves)
    print(f"{what}: false alarms {false} of {healthy}, losses missed {missed} of {len(curves) - healthy}")


def errors_with(constants, curves):
    vars(regression).update(zip(GRID, constants, strict=True))
    return sum(errors(curves))


def report_generated():
    for what, (onset, count, value) in GENERATED.items():
        told = [alarms([value(at, chance) for at in range(count)]) for chance in map(random.Random, range(100))]
        false = sum(any(at < (onset or count) for at in found) for found in told)
        caught = f", caught {sum(any(0 <= at - onset < IN_TIME for at in found) for found in told)}" if onset else ""
        print(f"{what}, of 100: false alarms {false}{caught}")


def report_short(curves):
    rewards = [curve["values"] for curve in curves if curve["label"] == "healthy" and "ELO" not in curve["tag"]]
    tens = [[sum(v[n * (size := len(v) // 10) : (n + 1) * size]) / size for n in range(10)] for v in rewards]
    print(f"Ten-point curves with an alarm: {sum(bool(alarms(v, density='sparse')) for v in tens)} of {len(tens)}")
    for low in (3, 2):
        fallen = [v[:-low] + v[:1] * low for v in tens if v[-low - 1] - v[0] > 0.3 * abs(v[-low - 1])]
        caught = sum(bool(alarms(values, density="sparse")) for values in fallen)
        print(f"The same, back at their first value for the last {low}: caught {caught} of {len(fallen)}")


def main():
    curves = json.loads(gzip.decompress(Path(sys.argv[1]).read_bytes()))
    curves = [curve for curve in curves if curve["label"] in ("healthy", "regressed")]
    report("As shipped", curves)
    report_generated()
    report_short(curves)

    repositories = sorted({curve["run"].split("/")[0] for curve in curves})
    halves = [[curve for curve in curves if curve["run"].split("/")[0] in repositories[n::2]] for n in (0, 1)]
    for tuning, testing in (halves, halves[::-1]):
        best = min(product(*GRID.values()), key=lambda constants, tuning=tuning: errors_with(constants, tuning))
        errors_with(best, tuning)
        report(f"Tuned to {best} on half the repositories, tested on the others", testing)


if __name__ == "__main__":
    main()
