"""How good the model is that `best` names: python benchmarks/model_choice.py SCORES.txt

A line of SCORES.txt has a model's true score and its path, from that file's folder, as RUN/BEHAVIOR/MODEL.onnx.
It must list every model that is left. Run this before and after `eval`, to see what measuring adds.
"""

import subprocess
import sys
from collections import defaultdict
from pathlib import Path

NEAR = 0.95


def main():
    file, runs = Path(sys.argv[1]), defaultdict(dict)
    for score, path in (line.split(maxsplit=1) for line in file.read_text("utf-8").splitlines()):
        runs[file.parent / Path(path).parents[1]][Path(path).name] = float(score)
    named_is_near = final_is_near = 0
    for run, scores in runs.items():
        command = [sys.executable, "-m", "mlagents_monitor", "best", str(run)]
        named = Path(subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()).name
        final, top = max(scores, key=lambda name: int(Path(name).stem.rpartition("-")[2])), max(scores.values())
        print(f"{run.name}: {named} scores {scores[named]}, the final one {scores[final]}, the best {top}")
        named_is_near += scores[named] >= NEAR * top
        final_is_near += scores[final] >= NEAR * top
    print(f"Within 5% of the best, of {len(runs)}: the named model {named_is_near}, the final one {final_is_near}")


if __name__ == "__main__":
    main()
