"""Generated runs, written with the tests' scripted trainer."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.training import REWARD, Clock, RealClock, Trainer, histogram, rising, scalar
from support.watching import Watcher

__all__ = ["REWARD", "Clock", "RealClock", "Trainer", "Watcher", "finished_runs", "grow", "rising", "scalar"]

TAGS = {f"Policy/Statistic {n}": 0.5 for n in range(8)}


def finished_runs(results, count):
    """About as the published ones are: 50 summaries, 270 kB, and one in five with no exit files."""
    for number in range(count):
        trainer = Trainer(results / f"project-{number % 26}/run-{number}", Clock(1.7e9 + 1000 * number)).launch()
        for at, reward in enumerate(rising(50), 1):
            trainer.summary(reward, tags=TAGS)
            trainer.append(histogram(trainer.clock.now, trainer.step, 4800))
            if at % 20 == 0:
                trainer.checkpoint()
        if number % 5:
            trainer.exit()


def grow(trainer, size):
    """Append summaries, each with a histogram as large as the trainer's, until the event file has `size` bytes."""
    now, bulk = trainer.clock.now, histogram(trainer.clock.now, 0, 24_000)
    with trainer.events.open("ab") as file:
        while file.tell() < size:
            trainer.step += trainer.every
            file.write(b"".join(scalar(now, trainer.step, tag, 50) for tag in (REWARD, *TAGS)) + bulk)
