"""The README's picture of the report, from generated runs: python benchmarks/screenshot.py docs/report.png

It needs Chromium, its driver, and the `test` extra.
"""

import io
import math
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from generate import Clock, Trainer
from PIL import Image
from support.browser import Chromium
from support.command import COMMAND
from support.sweep import tuned

# For each run: learning rate, batch size, the level that it climbs to, how slowly, its summaries, and where it falls.
SWEEP = [
    (1e-3, 2048, 1060, 14, 200, 130),
    (1e-5, 512, 260, 190, 110, None),
    (3e-4, 512, 820, 34, 200, None),
    (3e-4, 2048, 1090, 26, 200, None),
    (1e-4, 2048, 1010, 62, 150, None),
]
GAP = 140
# The picture shows no folder and no name of the machine that made it.
DISGUISE = r"""for (const walk = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT); walk.nextNode();) {
    const text = walk.currentNode;
    text.data = text.data.replace(arguments[0], "/home/me").replace(/on \S+, from/, "on gpu-box, from");
}"""


def write_sweep(results):
    chance = random.Random(1)
    for number, (rate, batch, top, slowness, count, fall) in enumerate(SWEEP, 1):
        clock = Clock(time.time() - count * GAP - (3600 * number if count == 200 else 60))
        trainer = Trainer(results / f"sweep-{number}", clock, max_steps=10_000_000, every=50_000)
        trainer.keep = 20
        tuned(trainer, learning_rate=rate, batch_size=batch)
        curve = (410 if fall and n > fall else top * (1 - math.exp(-n / slowness)) for n in range(1, count + 1))
        trainer.train((value + chance.gauss(0, 8 + value / 45) for value in curve), 10, GAP)
        if count == 200:
            trainer.exit()


def main():
    with tempfile.TemporaryDirectory() as folder, Chromium() as browser:
        results, page = Path(folder, "results"), Path(folder, "report.html")
        write_sweep(results)
        subprocess.run([*COMMAND, "report", results, "-o", page, "--state-dir", Path(folder, "state")], check=True)
        browser.open(page, width=1100, height=1275)
        browser.run(DISGUISE, folder)
        Image.open(io.BytesIO(browser.screenshot())).convert("RGB").quantize(128).save(sys.argv[1], optimize=True)


if __name__ == "__main__":
    main()
