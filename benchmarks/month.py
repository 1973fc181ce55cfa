"""What grows over 45 simulated days of training: python benchmarks/month.py

Four runs train at all times, with a summary a minute and a checkpoint in ten. Each lasts a day, and is deleted a
week later. The loop is stepped with a simulated clock, and one destination is down throughout.
"""

import random
import shutil
import tempfile
import time
from pathlib import Path

import psutil
from generate import Watcher

from mlagents_monitor.config import Destination
from mlagents_monitor.store import Outbox


def megabytes(paths):
    return sum(path.stat().st_size for path in paths if path.is_file()) / 1e6


def train_a_day(watcher, day, chance):
    trainers = [watcher.trainer(f"day-{day}/run-{n}", max_steps=1_440_000).launch() for n in range(4)]
    for minute in range(1, 1441):
        for trainer in trainers:
            trainer.summary(min(minute, 300) + chance.gauss(0, 5), gap=15)
            if minute % 10 == 0:
                trainer.checkpoint(size=200_000)
        if minute % 5 == 0:
            watcher.look()
            watcher.events.clear()
    for trainer in trainers:
        trainer.exit()
    watcher.look()
    shutil.rmtree(watcher.results / f"day-{day - 7}", ignore_errors=True)


def main():
    with tempfile.TemporaryDirectory() as folder:
        watcher, chance, process = Watcher(Path(folder)), random.Random(1), psutil.Process()
        watcher.destinations.append(Destination("down", "json://127.0.0.1/", events=("completed",)))
        watcher.start("[best_model]\nmax_size = '50MB'")
        print("day  memory MB  open files  database MB  kept MB  unsent  CPU s")
        for day in range(1, 46):
            began = time.process_time()
            train_a_day(watcher, day, chance)
            cpu = time.process_time() - began
            if day in (1, 10, 20, 30, 40, 45):
                memory, files = process.memory_info().rss / 1e6, len(process.open_files())
                database, kept = megabytes(watcher.state.glob("state.*")), megabytes(watcher.state.glob("best/**/*"))
                unsent = Outbox(watcher.database).unsent()["down"]
                sizes = f"{memory:10.0f} {files:11} {database:12.1f} {kept:8.0f}"
                print(f"{day:3} {sizes} {unsent:7} {cpu:6.1f}", flush=True)
        watcher.close()


if __name__ == "__main__":
    main()
