"""A scripted trainer. It has its own encoder, so that the reader is not tested against itself."""

import json
import os
import struct
import time
from pathlib import Path

import google_crc32c

REWARD = "Environment/Cumulative Reward"
GROUP = "Environment/Group Cumulative Reward"
ELO = "Self-play/ELO"
ENTROPY = "Policy/Entropy"
LESSON = "Environment/Lesson Number/wall"


class Clock:
    def __init__(self, now=1_700_000_000.0):
        self.now = now

    def advance(self, seconds):
        self.now += seconds


class RealClock:
    def __init__(self, offset=0):
        self.offset = offset

    @property
    def now(self):
        return time.time() + self.offset

    def advance(self, seconds):
        time.sleep(0.01)


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number, data):
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def masked(data):
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def framed(data):
    length = struct.pack("<Q", len(data))
    return length + masked(length) + data + masked(data)


def _event(when, step, value):
    return framed(b"\x09" + struct.pack("<d", when) + b"\x10" + _varint(step) + _field(5, _field(1, value)))


def version(when):
    return framed(b"\x09" + struct.pack("<d", when) + _field(3, b"brain.Event:2"))


def scalar(when, step, tag, value):
    return _event(when, step, _field(1, tag.encode()) + b"\x15" + struct.pack("<f", value))


def histogram(when, step, size):
    return _event(when, step, _field(1, b"Environment/Cumulative Reward_hist") + _field(5, _field(7, b"\x40" * size)))


def episodes(when, step, tag, rewards):
    head = (min(rewards), max(rewards), len(rewards), sum(rewards), sum(reward**2 for reward in rewards))
    figures = b"".join(bytes([at << 3 | 1]) + struct.pack("<d", x) for at, x in enumerate(head, 1) if x)
    return _event(when, step, _field(1, f"{tag}_hist".encode()) + _field(5, figures + _field(7, b"\x40" * 800)))


def hyperparameters(when, tag, *texts):
    return _event(when, 0, _field(1, tag) + _field(8, b"".join(_field(8, text) for text in texts)))


def rising(count, top=100.0):
    return [top * (1 - 0.75**n) + top / 100 * (-1) ** n for n in range(1, count + 1)]


class Trainer:
    def __init__(self, folder, clock, behavior="Walker", max_steps=100_000, host="gpu-box", pid=4242, every=1000):
        self.folder, self.clock, self.behavior, self.max_steps = Path(folder), clock, behavior, max_steps
        self.host, self.pid, self.every = host, pid, every
        self.step, self.reward, self.listed, self.final, self.keep = 0, None, [], None, 3
        self.weights_apart, self.settings = False, b""  # The first is as with torch 2.9; the second goes in the header.
        self.status = self.folder / "run_logs/training_status.json"

    def launch(self, force=False):
        self.clock.advance(5)
        folder = self.folder / self.behavior
        self.status.parent.mkdir(parents=True, exist_ok=True)
        folder.mkdir(exist_ok=True)
        if force:
            for path in folder.glob("events.*"):
                path.unlink()
            self.step, self.listed, self.final = 0, [], None
        self.pid += self.host == "gpu-box"
        self.events = folder / f"events.out.tfevents.{int(self.clock.now)}.{self.host}.{self.pid}.0"
        text = b"\ttrainer_type:\tppo\n\tmax_steps:\t%d\n" % self.max_steps + self.settings
        self.append(version(self.clock.now) + hyperparameters(self.clock.now, b"Hyperparameters/text_summary", text))
        return self

    def summary(self, reward, gap=10, tags=None):
        """`reward` can be a list, with the reward of each episode."""
        self.clock.advance(gap)
        rewards, reward = (reward, sum(reward) / len(reward)) if isinstance(reward, list) else (None, reward)
        self.step, self.reward = self.step + self.every, reward
        values = {ENTROPY: 1.4, **({} if reward is None else {REWARD: reward}), **(tags or {})}
        records = [scalar(self.clock.now, self.step, tag, value) for tag, value in values.items() if value is not None]
        self.append(b"".join(records) + (episodes(self.clock.now, self.step, REWARD, rewards) if rewards else b""))

    def train(self, rewards, checkpoint_every=None, gap=10, after=lambda: None):
        for reward in rewards:
            self.summary(reward, gap)
            if checkpoint_every and self.step // self.every % checkpoint_every == 0:
                self.checkpoint()
            after()
        return self

    def checkpoint(self, size=100, export=True):
        self.clock.advance(0.1)
        model = self.folder / self.behavior / f"{self.behavior}-{self.step}.onnx"
        weights = [model.with_suffix(".onnx.data")] * self.weights_apart
        for path in [model.with_suffix(".pt"), *[*weights, model] * export]:
            text = f"{path.name} of {self.events.name};".encode()
            self.write(path, (text * (size // len(text) + 1))[:size])
        if export:
            file_path = f"results\\{self.folder.name}\\{self.behavior}\\{model.name}"
            entry = {"steps": self.step, "file_path": file_path, "reward": self.reward, "creation_time": self.clock.now}
            self.listed.append(entry)
        while len(self.listed) > self.keep:
            for suffix in ("onnx", "pt", "onnx.data"):
                model.with_name(f"{self.behavior}-{self.listed[0]['steps']}.{suffix}").unlink(missing_ok=True)
            del self.listed[0]
        return model

    def exit(self, save=True, inference=False, started=None):
        if save:
            self.write(self.folder / f"{self.behavior}.onnx", self.checkpoint().read_bytes())
            self.final = {**self.listed[-1], "file_path": f"results\\{self.folder.name}\\{self.behavior}.onnx"}
        self.clock.advance(0.1)
        configuration = f"behaviors:\n  {self.behavior}:\n    max_steps: {self.max_steps}\n"
        configuration += f"checkpoint_settings:\n  inference: {json.dumps(inference)}\n"
        self.write(self.folder / "configuration.yaml", configuration.encode())
        command = f"C:\\Program Files\\venv\\Scripts\\mlagents-learn walk.yaml --run-id={self.folder.name} --force"
        metadata = {"command_line_arguments": command, "end_time_seconds": str(int(self.clock.now))}
        metadata |= {"start_time_seconds": str(int(started))} if started else {}
        self.write(self.status.with_name("timers.json"), json.dumps({"metadata": metadata, "total": self.clock.now}))
        part = {"checkpoints": self.listed, **({"final_checkpoint": self.final} if self.final else {})}
        self.write(self.status, json.dumps({**({self.behavior: part} if self.listed else {}), "metadata": {}}))
        return self

    def append(self, data):
        with self.events.open("ab") as file:
            file.write(data)
        self._stamp(self.events)

    def write(self, path, data):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        self._stamp(path)

    def _stamp(self, path):
        if isinstance(self.clock, Clock):
            os.utime(path, (self.clock.now,) * 2)


def status_text(rewards, final=False, window=5, began=1_700_000_000, behavior="Worm", **more):
    """A status file whose checkpoints are 500 steps and 60 s apart."""
    listed = [
        {"steps": 500 * n, "file_path": f"a/{behavior}-{500 * n}.onnx", "reward": r, "creation_time": began + 60 * n}
        for n, r in enumerate(rewards, 1)
    ]
    ending = {"final_checkpoint": {**listed[-1], "file_path": f"a/{behavior}.onnx"}} if final else {}
    return json.dumps({behavior: {"checkpoints": listed[-window:], **ending, **more}, "metadata": {}}, indent=4)
