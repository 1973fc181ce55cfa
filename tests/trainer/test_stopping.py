"""What `run` does with each Ctrl+C, in this process and around real ones."""

import os
import subprocess
import sys
import time

import psutil
import pytest
from support.command import WINDOWS, wait_for
from support.trainers import LEARN, OWN_CONSOLE, QUIET

from mlagents_monitor.results.discovery import list_run, locate
from mlagents_monitor.results.process import find_trainer
from mlagents_monitor.trainer.stop import CommandStopper

posix_only = pytest.mark.skipif(WINDOWS, reason="on Windows, Ctrl+C goes to a whole console")
# As a shell's loop does, it goes on after a Ctrl+C. It waits for its own, so that the order is certain.
LOOP = f"""
import signal, subprocess, time
got = []
signal.signal(signal.SIGINT, lambda *_: got.append(1))
for count, name in enumerate("ab"):
    subprocess.run({LEARN!r} + ["--run-id", name])
    while len(got) <= count:
        time.sleep(0.02)
"""


class Command:
    def __init__(self, trainers, *command, in_sight=("a", "b")):
        apart = OWN_CONSOLE or {"start_new_session": True}
        self.process = subprocess.Popen(command, cwd=trainers.folder, **QUIET, **apart)
        trainers.processes.append(psutil.Process(self.process.pid))
        self.results, self.in_sight, self.said = trainers.folder.resolve() / "results", in_sight, []
        self.stopping = CommandStopper(self.process.pid, self.training, self.said.append)

    def training(self):
        runs = [str(self.results / name) for name in self.in_sight if (self.results / name).exists()]
        files = [(file, run) for run in runs for _, file in list_run(locate(run)).event_files]
        return {trainer: run for file, run in files if (trainer := find_trainer(file))}

    def until(self, condition):
        """With a clock that runs fast."""
        wait_for(lambda: self.stopping.follow_up(time.monotonic() * 100) or condition())


def test_each_trainer_of_a_loop_can_be_stopped_and_gets_one_sigint(tmp_path, trainers):
    (tmp_path / "b.slow").touch()
    command = Command(trainers, sys.executable, "-c", LOOP)
    trainers.training("a")
    command.stopping.ask("ctrl_c")
    command.until((tmp_path / "b.pid").exists)
    trainers.training("b")
    [second] = (trainer for trainer, run in command.training().items() if run.endswith("b"))
    assert trainers.interrupts("b") == 0 and command.stopping.request_to(second) is None
    command.stopping.ask("SIGTERM")
    wait_for(lambda: trainers.interrupts("b"))
    command.stopping.ask("ctrl_c")
    (tmp_path / "b.slow").unlink()
    command.until(lambda: command.process.poll() is not None)
    assert [(trainers.interrupts(name), trainers.saved(name)) for name in "ab"] == [(1, True)] * 2
    assert ["Asked" in line for line in command.said] == [True, True, False] and "is saving" in command.said[2]


def test_a_trainer_that_only_seemed_to_be_exiting_is_asked_after_all(tmp_path, trainers):
    command = Command(trainers, *LEARN, "--run-id", "a")
    trainers.training("a")
    (copied := tmp_path / "results/a/Walker.onnx").touch()
    os.utime(copied, (time.time() + 2,) * 2)
    command.stopping.ask("SIGTERM")
    command.stopping.follow_up(0)
    assert "seems to be exiting" in command.said[0] and trainers.interrupts("a") == 0
    os.utime(copied, (time.time() - 600,) * 2)
    command.until(lambda: command.process.poll() is not None)
    assert (command.process.returncode, trainers.interrupts("a")) == (0, 1)


def test_a_trainer_that_was_asked_while_out_of_sight_is_not_asked_again(tmp_path, trainers):
    (tmp_path / "a.slow").touch()
    command = Command(trainers, *LEARN, "--run-id", "a", in_sight=())
    trainers.training("a")
    command.stopping.ask("ctrl_c")
    wait_for(lambda: trainers.interrupts("a"))
    command.stopping.ask("ctrl_c")
    command.in_sight = ("a",)
    command.stopping.ask("ctrl_c")
    (tmp_path / "a.slow").unlink()
    assert (command.process.wait(20), trainers.interrupts("a")) == (0, 1)
    assert "may be saving" in command.said[1] and "is saving" in command.said[2]


@posix_only
@pytest.mark.parametrize("last", ["", "exec"], ids=["as its child", "in its own process"])
def test_the_next_trainer_that_a_shell_starts_out_of_sight_gets_its_own_ctrl_c(trainers, last):
    script = f'trap : INT; "$@" --run-id a; {last} "$@" --run-id b; exit'
    command = Command(trainers, "sh", "-c", script, "sh", *LEARN, in_sight=())
    for name in "ab":
        trainers.training(name)
        command.stopping.ask("ctrl_c")
    assert (command.process.wait(20), trainers.interrupts("a"), trainers.interrupts("b")) == (0, 1, 1)
