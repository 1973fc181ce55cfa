"""How often `compare` names the truly better of a steady and a noisy simulated run: python benchmarks/winners.py"""

import json
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.training import Clock, Trainer

PAIRS, SUMMARIES = 100, 100
STEADY_TOP, STEADY_NOISE, NOISE = 100, 3, 50

chance, clock = random.Random(0), Clock()
for top in (80, 150):
    with tempfile.TemporaryDirectory() as folder:
        for pair in range(PAIRS):  # Each pair has a behavior of its own, and so a ranking of its own.
            for name, level, noise in (("steady", STEADY_TOP, STEADY_NOISE), ("noisy", top, NOISE)):
                rewards = [chance.gauss(level * (1 - 0.9**n), noise) for n in range(SUMMARIES)]
                Trainer(Path(folder, f"results/{pair}/{name}"), clock, f"B{pair}").launch().train(rewards).exit()
        command = [sys.executable, "-m", "mlagents_monitor", "compare", "results", "--json", "--state-dir", "state"]
        rankings = defaultdict(list)
        for line in subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout.splitlines():
            row = json.loads(line)
            rankings[row["behavior"]].append(row)
    better = "noisy" if top > STEADY_TOP else "steady"
    won = sum(first["run"].endswith(better) for first, _ in rankings.values())
    tied = sum(second["run"].endswith(better) and second["tied"] for _, second in rankings.values())
    highest = sum(max(rows, key=lambda row: row["best"])["run"].endswith(better) for rows in rankings.values())
    print(
        f"The noisy run rises to {top}. Of {PAIRS} pairs, the better run wins {won}, and is tied in {tied} more. "
        f"It has the higher best level in {highest}."
    )
