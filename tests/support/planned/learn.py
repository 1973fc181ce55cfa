"""Stands for an mlagents-learn that is started again and again. It resumes as the real one does.

Each start runs the next line of the file `plans`, and notes in `starts` what it was given.
"""

import argparse
import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import yaml

sys.path.insert(0, str(Path(__file__).parents[1]))
from training import RealClock, Trainer, rising  # noqa: F401

parser = argparse.ArgumentParser()
parser.add_argument("config")
parser.add_argument("--resume", action="store_true")
parser.add_argument("--force", action="store_true")
flags, _ = parser.parse_known_args()
settings = yaml.safe_load(Path(flags.config).read_text())["behaviors"]["Walker"]
last, model, interrupts = Path("results/run/Walker/checkpoint.pt"), settings.get("init_path"), []
start = {"resume": flags.resume, "force": flags.force, "model": model and Path(model).name}
with open("starts", "a") as starts:
    print(json.dumps(start | {"rate": float(settings["hyperparameters"]["learning_rate"])}), file=starts)
plan = Path("plans").read_text().split("\n")[len(Path("starts").read_text().splitlines()) - 1]
if plan.startswith("!"):
    sys.exit(plan[1:])
if not plan:
    sys.exit("TrainerConfigError: there is a mistake in the YAML")


class Resumable(Trainer):
    def checkpoint(self):
        saved = super().checkpoint()
        self.write(last, saved.with_suffix(".pt").read_bytes())
        return saved


def train(rewards):
    trainer.train(rewards, 10)


def finish():
    train([100] * (100 - trainer.step // 1000))


def die():
    psutil.Process().kill()


def leave_a_game():
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    game = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"], start_new_session=True, **quiet)
    Path("game.pid").write_text(str(game.pid))
    time.sleep(1.2)


def hang():
    Path("hanging").touch()
    deadline = time.monotonic() + 60
    while not interrupts and time.monotonic() < deadline:
        time.sleep(0.02)


def compute(seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        pass


def on_interrupt(*_):
    interrupts.append(time.time())
    with open("run.signals", "a") as file:
        file.write("SIGINT\n")


signal.signal(signal.SIGINT, on_interrupt)
trainer = Resumable("results/run", RealClock(), host=socket.gethostname(), pid=os.getpid())
trainer.keep = 5
if flags.resume:
    trainer.step = int(Path(model or last).read_text().split("-")[1].split(".")[0])
held_open = trainer.launch().events.open("ab")
try:
    exec(plan)
finally:
    trainer.exit()
