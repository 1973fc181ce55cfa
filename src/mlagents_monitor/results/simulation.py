"""A short made-up training run for `demo`, written to disk as the trainer would write it."""

import json
import math
import os
import random
import socket
import time
from pathlib import Path

from .records import HEAD, SEAL, EventMessage, checksum

BEHAVIOR = "Walker"
SUMMARIES = 40
SUMMARY_STEPS = 50_000
CHECKPOINT_EVERY = 8
COLLAPSE = range(29, 34)
PAUSE = 0.15
SETTINGS = {
    "trainer_type": "ppo",
    "summary_freq": SUMMARY_STEPS,
    "batch_size": 1024,
    "buffer_size": 10240,
    "learning_rate": 0.003,
}


def train(run: Path) -> None:
    """Write the made-up run, a summary at a time."""
    folder, chance = run / BEHAVIOR, random.Random(1)
    folder.mkdir(parents=True)
    events = folder / f"events.out.tfevents.{int(time.time())}.{socket.gethostname()}.{os.getpid()}.0"
    max_steps = SUMMARIES * SUMMARY_STEPS
    text = "".join(f"\t{name}:\t{value}\n" for name, value in (SETTINGS | {"max_steps": max_steps}).items())
    _append(events, 0, tag=b"Hyperparameters/text_summary", tensor={"string_val": [text.encode()]})
    checkpoints = []
    for count in range(1, SUMMARIES + 1):
        time.sleep(PAUSE)
        step = count * SUMMARY_STEPS
        reward = (400 if count in COLLAPSE else 1100 * (1 - math.exp(-count / 3.5))) + chance.gauss(0, 12)
        # Updates that go too far cause its collapse, so that the alert has a clue to give.
        loss = (0.19 if count + 1 in COLLAPSE else 0.025) + chance.gauss(0, 0.002)
        _append(events, step, tag=b"Policy/Entropy", simple_value=1.42 - count / 200)
        _append(events, step, tag=b"Losses/Policy Loss", simple_value=loss)
        _append(events, step, tag=b"Environment/Cumulative Reward", simple_value=reward)
        if count % CHECKPOINT_EVERY == 0:
            time.sleep(0.02)
            model = folder / f"{BEHAVIOR}-{step}.onnx"
            for path in (model.with_suffix(".pt"), model):
                path.write_text("a stand-in for a model")
            checkpoints.append({"steps": step, "file_path": str(model), "reward": reward, "creation_time": time.time()})
    final = {**checkpoints[-1], "file_path": str(run / f"{BEHAVIOR}.onnx")}
    (run / "run_logs").mkdir()
    status = {BEHAVIOR: {"checkpoints": checkpoints, "final_checkpoint": final}}
    (run / "run_logs/training_status.json").write_text(json.dumps(status))


def _append(path: Path, step: int, **value: object) -> None:
    data = EventMessage(wall_time=time.time(), step=step, summary={"value": [value]}).SerializeToString()
    head = HEAD.pack(len(data), checksum(len(data).to_bytes(8, "little")))
    with path.open("ab") as file:
        file.write(head + data + SEAL.pack(checksum(data)))
