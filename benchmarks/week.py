"""How many messages a week of training sends: python benchmarks/week.py [--show] [--charts FOLDER]

Twenty runs train in a simulated week, with a summary every 2 minutes and a checkpoint every 20. Most learn and level
off. The others meet one of the mishaps below. Four destinations hear of them, each with other settings. `--show`
prints all that the last of them gets. The messages are made by the real loop and couriers, and are not sent.
"""

import argparse
import logging
import math
import os
import random
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import structlog
from generate import Watcher
from support.post import Inbox, Post, table

from mlagents_monitor.text.chart import draw_chart, draw_panels

MINUTE, HOUR = 60, 3600
TICK, STEPS_A_TICK, TICKS_A_CHECKPOINT = 2 * MINUTE, 50_000, 10
MONDAY = datetime(2025, 3, 3)
QUIET, DIGEST = {"quiet": "23:00-07:00"}, {"digest": "08:00"}
DESTINATIONS = {
    "no settings": {},
    "quiet": QUIET,
    "quiet, digest": QUIET | DIGEST,
    "quiet, digest, remind": QUIET | DIGEST | {"remind": "4h"},
}
# The name, the hour of the week at which it starts, the hours that it needs, and what befalls it.
RUNS = [
    ("worm-1", 9, 3, "stopped"),
    ("worm-2", 11, 2, "never learns"),
    ("worm-3", 14, 30, "levels off"),
    ("crawler-1", 17, 14, "collapses"),
    ("crawler-2", 34, 10, "dips"),
    *((f"sweep/lr-{n}", 45 + 4 * (n // 2), 4, "NaN" if n == 5 else "learns") for n in range(8)),
    ("walker-1", 64, 20, "hangs"),
    ("walker-2", 83, 6, "restart loop"),
    ("walker-3", 90, 48, "learns"),
    ("maze-1", 106, 16, "curriculum"),
    ("maze-2", 113, 12, "stopped and resumed"),
    ("worm-4", 130, 24, "levels off"),
    ("worm-5", 155, 6, "learns"),
]


def reward(fate, done, chance):
    """`done` is the share of its steps that the run has taken."""
    level = 1000 * (1 - math.exp(-done * (15 if fate == "levels off" else 2.5)))
    if fate == "never learns":
        level = 5
    elif fate == "curriculum":
        level = 1000 * (1 - math.exp(-(done * 4 - min(3, int(done * 4))) * 3))
    elif (fate == "collapses" and done > 0.6) or (fate == "dips" and 0.5 < done < 0.55):
        level *= 0.2
    elif fate == "NaN" and done > 0.7:
        return math.nan
    return level + chance.gauss(0, 1 + level / 50)


def life(trainer, fate, ticks, chance):
    """One run. It yields whenever a tick has passed."""
    trainer.launch()
    for tick in range(1, ticks + 1):
        yield
        done = tick / ticks
        tags = {"Environment/Lesson Number/size": min(3, int(done * 4))} if fate == "curriculum" else None
        trainer.summary(reward(fate, done, chance), gap=0, tags=tags)
        if tick % TICKS_A_CHECKPOINT == 0 and tick < ticks:
            trainer.checkpoint()
        if tick != ticks // 2:
            continue
        if fate == "hangs":
            yield from range(9 * HOUR // TICK)
        if fate in ("stopped", "hangs", "stopped and resumed", "restart loop"):
            trainer.exit()
        if fate in ("stopped", "hangs"):
            return
        for _ in range(40 * (fate == "restart loop")):
            yield
            trainer.launch()
            yield
            trainer.exit(save=False)
        if fate in ("stopped and resumed", "restart loop"):
            yield from range(HOUR // TICK)
            trainer.launch()
    trainer.exit()


def simulate(folder):
    os.environ["XDG_STATE_HOME"] = str(folder / "state-area")
    watcher, chance = Watcher(folder), random.Random(1)
    watcher.clock.now = began = MONDAY.timestamp()
    config = "".join(
        table(f"json://127.0.0.1/{n}", name, **keys) for n, (name, keys) in enumerate(DESTINATIONS.items())
    )
    post = Post(watcher, config, lambda: Inbox(watcher.clock))
    lives = []
    for tick in range(7 * 24 * HOUR // TICK):
        watcher.clock.now = began + tick * TICK + 2
        for name, start, hours, fate in RUNS:
            if start * HOUR == tick * TICK:
                ticks, behavior = hours * HOUR // TICK, "Hopper" if "/" in name else name.split("-")[0].title()
                trainer = watcher.trainer(name, behavior=behavior, max_steps=ticks * STEPS_A_TICK, every=STEPS_A_TICK)
                lives.append(life(trainer, fate, ticks, chance))
        lives = [one for one in lives if next(one, "over") != "over"]
        post.deliver()
        watcher.events.clear()
    assert not lives and not post.unsent()
    watcher.close()
    inboxes = {courier.destination.name: courier.transport.messages for courier in post.couriers}
    return {name: [(datetime.fromtimestamp(time), message) for time, message in got] for name, got in inboxes.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--show", action="store_true")
    parser.add_argument("--charts", type=Path)
    arguments = parser.parse_args()
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.INFO))
    with tempfile.TemporaryDirectory() as folder:
        inboxes = simulate(Path(folder))
    for number, (when, message) in enumerate([*inboxes.values()][-1], 1):
        if arguments.show:
            print(f"--- {number}. {when:%a %H:%M} [{message.severity}]\n{message.title}\n{message.body}\n")
        if arguments.charts and len(message.panels) > 1:
            draw_panels(message.panels, arguments.charts / f"{number}.png")
        elif arguments.charts and message.chart:
            draw_chart(message.chart, message.chart.picture, arguments.charts / f"{number}.png")
    print(f"{'destination':24}messages  from 23:00 to 07:00  on the busiest day")
    for name, messages in inboxes.items():
        at_night = sum(not 7 <= when.hour < 23 for when, _ in messages)
        busiest = max(sum(when.date() == (MONDAY + timedelta(day)).date() for when, _ in messages) for day in range(7))
        print(f"{name:24}{len(messages):8}{at_night:21}{busiest:20}")


if __name__ == "__main__":
    main()
