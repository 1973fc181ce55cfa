"""Stands for mlagents-learn in a sweep. A learning rate of 3e-3 learns best, and one below 1e-6 learns nothing.

The file `fates.json` says what else becomes of a run, by its id or by "all". Each start adds a line to `trained`.
"""

import argparse
import json
import math
import os
import runpy
import signal
import socket
import sys
import time
from pathlib import Path

import psutil
import yaml

if "--inference" in sys.argv:
    runpy.run_path(str(Path(__file__).parents[1] / "playing/learn.py"))
    sys.exit()

sys.path.insert(0, str(Path(__file__).parents[1]))
from training import RealClock, Trainer

parser = argparse.ArgumentParser()
parser.add_argument("config")
for flag in ("--run-id", "--base-port", "--seed"):
    parser.add_argument(flag)
for flag in ("--resume", "--force"):
    parser.add_argument(flag, action="store_true")
flags, _ = parser.parse_known_args()
config, fates = yaml.safe_load(Path(flags.config).read_text()), json.loads(Path("fates.json").read_text())
settings, fate = config["behaviors"]["Walker"], fates.get(flags.run_id) or fates.get("all", {})
rate, pay = float(settings["hyperparameters"]["learning_rate"]), config.get("environment_parameters", {}).get("pay", 1)
Path(f"trained/{time.time():.3f}-{os.getpid()}").write_text(json.dumps(vars(flags) | settings["hyperparameters"]))
print("This is the trainer speaking.")
if "error" in fate:
    raise RuntimeError(fate["error"])
if Path("results", flags.run_id).exists() != (flags.resume or flags.force):
    raise RuntimeError("Previous data from this run ID was found, or was not found")
port, interrupts = socket.create_server(("127.0.0.1", int(flags.base_port))), []
signal.signal(signal.SIGINT, lambda *_: interrupts.append(1))
top = 0 if rate < 1e-6 else 100 - 30 * abs(math.log10(rate / 3e-3)) + fate.get("luck", 0)


def level():
    return 5 + top * min(1, trainer.step / 12_000)


class Resumable(Trainer):
    def write(self, path, data):
        if path.suffix == ".pt":  # A larger pay only looks better.
            data = json.dumps({"score": level() - 10 * (pay - 1), "step": self.step}).ljust(200)
            super().write(last, data)
        super().write(path, data)


trainer = Resumable(Path("results", flags.run_id), RealClock(), "Walker", 40_000, socket.gethostname(), os.getpid())
trainer.keep, last = 1, trainer.folder / "Walker/checkpoint.pt"
trainer.settings = b"\tnetwork_settings:\t\n\t  hidden_units:\t32\n" + b"\tself_play:\t\n\t  window:\t5\n" * (
    "self_play" in settings
)
trainer.step = json.loads(last.read_text())["step"] if flags.resume else 0
held_open, began_at = trainer.launch(flags.force).events.open("ab"), trainer.step
while trainer.step < trainer.max_steps and not interrupts:
    is_nan = trainer.step >= fate.get("nan_at", math.inf)
    trainer.summary(level() * pay + trainer.step // 1000 % 2, tags={"Losses/Value Loss": math.nan if is_nan else 1})
    if trainer.step % 10_000 == 0 and trainer.step < trainer.max_steps:
        trainer.checkpoint()
    if began_at == 0 and trainer.step == fate.get("killed_at"):
        time.sleep(1.2)  # Until it has been seen.
        psutil.Process().kill()
    deadline = time.monotonic() + 60
    while trainer.step == fate.get("waits_at") and not (
        interrupts or Path("go").exists() or time.monotonic() > deadline
    ):
        Path("waiting").touch()
        time.sleep(0.02)
trainer.exit()
