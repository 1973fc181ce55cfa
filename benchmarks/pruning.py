"""What cutting runs short saves a sweep, and how often it loses the winner.

python benchmarks/pruning.py [tuning]            Replays the recorded curves of the held-out seeds, or of the others.
python benchmarks/pruning.py published RESULTS   Replays published runs. RESULTS has a folder for each project.
python benchmarks/pruning.py record SCORES.txt   Writes pruning_curves.csv anew.

The recorded runs are PPO on the pole game, for 40,000 steps, with a buffer of 1,024 and two layers of 32 units. A
setting is named after its learning rate and batch size, and all twelve were fixed before any was trained. Seeds above
100 are for tuning. To record anew, train each with `--seed SEED --run-id SEED/SETTING`. A line of SCORES.txt has the
true score of a run's final model and its path, from that file's folder, as SEED/SETTING/BEHAVIOR/MODEL.onnx.

A replayed sweep takes settings in a random order, each with a random seed. Its first run is never cut, as the owner's
is not. Its winner is the completed run with the highest last level. A cut takes effect at once. For comparison,
"fewer runs" spends as many steps on the first runs alone, and cuts none.

A published run is taken to have been planned for the steps that it reached. It is replayed against the whole curves
of all other ranked runs of its game, as if it came last. The rule was tuned on every second project.
"""

import csv
import json
import random
import subprocess
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from mlagents_monitor.config import load
from mlagents_monitor.experiments.pruning import Progress, is_behind, progress_of
from mlagents_monitor.monitor.follower import Follower
from mlagents_monitor.results.discovery import list_run, locate
from mlagents_monitor.tracking.criteria import Criteria
from mlagents_monitor.tracking.facts import Opened, Scalar
from mlagents_monitor.tracking.state import Run
from mlagents_monitor.tracking.tracker import Tracker

CURVES = Path(__file__).with_name("pruning_curves.csv")
SWEEPS, NEAR, TUNING_SEEDS_FROM = 200, 0.95, 101


class Recording(NamedTuple):
    score: float
    level: float
    history: list[Progress]  # After each summary.


def read(folder, witness=lambda run: None):
    """Read a run as the monitor does, and show it to `witness` after each number."""
    location, now = locate(str(folder)), time.time()
    follower = Follower(location, load(None, [location.path], None), lambda *_: None, patient=False)
    follower.witness = lambda fact, _: isinstance(fact, Scalar) and witness(follower.run)
    listing = list_run(location)
    follower.take_as_history(listing, now)
    follower.read_history(listing, now)
    return follower.run


def record(file):
    rows = []
    for score, path in (line.split(maxsplit=1) for line in file.read_text("utf-8").splitlines()):
        seed, setting, name, _ = Path(path).parts
        curve = read(file.parent / seed / setting).behaviors[name].curve
        rewards = {step: f"{value:.1f}" for step, value in zip(curve.steps, curve.values, strict=True)}
        rows.append({"seed": seed, "setting": setting, "score": score} | rewards)
    with CURVES.open("w", encoding="utf-8", newline="") as output:
        writer = csv.DictWriter(output, max(rows, key=len), lineterminator="\n")
        writer.writeheader()
        writer.writerows(sorted(rows, key=lambda row: (int(row["seed"]), row["setting"])))


def recordings(tuning):
    """Give the recordings of each setting, as the tracker sees them."""
    settings = defaultdict(list)
    for row in csv.DictReader(CURVES.read_text("utf-8").splitlines()):
        if (int(row["seed"]) >= TUNING_SEEDS_FROM) != tuning:
            continue
        steps = [int(column) for column in row if column.isdigit()]
        tracker, history = Tracker(Run("run", "run"), lambda _: Criteria(), None), []
        tracker.feed(Opened(0, "Pole", "file", "host", 1, steps[-1], first=True, summary_gap=steps[0]), 0)
        for at, step in enumerate(steps, 1):
            if reward := row[str(step)]:
                tracker.feed(Scalar(at, "Pole", "file", step, "reward", "reward", float(reward)), at)
            history.append(progress_of(tracker.run.behaviors["Pole"]))
        settings[row["setting"]].append(Recording(float(row["score"]), tracker.run.behaviors["Pole"].level, history))
    return list(settings.values())


def sweep(runs, jobs):
    """Give the number of summaries that each run trains for."""
    trained, waiting, training = [0] * len(runs), list(range(len(runs))), []
    while waiting or training:
        while waiting and len(training) < jobs:
            training.append(waiting.pop(0))
        for at in [*training]:
            trained[at] += 1
            peers = [run.history[trained[n] - 1] for n, run in enumerate(runs) if trained[n] and n != at]
            if trained[at] == len(runs[at].history) or (at and is_behind(runs[at].history[trained[at] - 1], peers)):
                training.remove(at)
    return trained


def winner(runs):
    return max(runs, key=lambda run: run.level)


def replay(settings, size, jobs):
    chance, count = random.Random(0), Counter()
    for _ in range(SWEEPS):
        runs = [chance.choice(seeds) for seeds in chance.sample(settings, size)]
        trained = sweep(runs, jobs)
        share = sum(trained) / sum(len(run.history) for run in runs)
        full, found = winner(runs), winner(run for run, n in zip(runs, trained, strict=True) if n == len(run.history))
        count.update(steps=share, score=found.score >= NEAR * full.score, level=found.level >= NEAR * full.level)
        count.update(same=found is full, fewer=winner(runs[: round(share * size)]).score >= NEAR * full.score)
    return (
        "Sweeps of {}, {} at once: {steps:.1%} of the steps. The winner is within 5% by true score in {score:.1%}, "
        "by level in {level:.1%}, and the same in {same:.1%}. Fewer runs for those steps, by true score: {fewer:.1%}."
    ).format(size, jobs, **{name: total / SWEEPS for name, total in count.items()})


def history_of(row):
    """Give each progress of a published behavior, as a sweep would have stored it."""
    history = [Progress()]

    def witness(run):
        behavior = run.behaviors.get(row["behavior"])
        if behavior and (progress := progress_of(structs.replace(behavior, max_steps=row["step"]))) != history[-1]:
            history.append(progress)

    read(row["path"], witness)
    return history


def games(project):
    """Give the histories of each game that has a winner and a rival, with the winner first."""
    command = [sys.executable, "-m", "mlagents_monitor", "compare", str(project), "--json"]
    ranked = defaultdict(list)
    for row in map(json.loads, subprocess.run(command, capture_output=True, check=True).stdout.splitlines()):
        if row["comparable"] and row["rank"]:
            ranked[row["behavior"], row["metric"], row["game"]].append(row)
    return [[history_of(row) for row in rows] for rows in ranked.values() if len(rows) > 1]


def count_cuts(games):
    count = Counter()
    for histories in games:
        for own in histories:
            peers = [history[-1] for history in histories if history is not own]
            kind = "winners" if own is histories[0] else "others"
            count.update({kind: 1, f"{kind} cut": any(is_behind(progress, peers) for progress in own)})
    return ", ".join(f"{count[f'{kind} cut']} of {count[kind]} {kind} cut" for kind in ("winners", "others"))


def main():
    match sys.argv[1:]:
        case ["record", file]:
            record(Path(file))
        case ["published", folder]:
            projects = sorted(path for path in Path(folder).iterdir() if path.is_dir())
            for name, half in (("Tuned on", projects[::2]), ("Held out", projects[1::2])):
                print(f"{name}: {count_cuts(game for project in half for game in games(project))}")
        case [] | ["tuning"] as tuning:
            settings = recordings(bool(tuning))
            for size, jobs in ((12, 1), (12, 2), (6, 1), (6, 2), (6, 6)):
                print(replay(settings, size, jobs))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
