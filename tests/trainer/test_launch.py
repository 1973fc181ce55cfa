"""Launches side by side in one process, each on its own thread."""

import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import yaml
from support.command import wait_for
from support.trainers import LEARN

from mlagents_monitor.results.command_line import read_plan
from mlagents_monitor.trainer.command import CommandBuilder, trainer_command
from mlagents_monitor.trainer.launch import Launch
from mlagents_monitor.trainer.output import Output


def test_two_launches_at_once_each_have_their_own_yaml_output_and_ending(tmp_path, monkeypatch, trainers):
    monkeypatch.chdir(tmp_path)
    Path("config.yaml").write_text("behaviors: {Walker: {trainer_type: ppo}}")
    handler, threads = signal.getsignal(signal.SIGINT), set(threading.enumerate())

    def launch(name, rate, output):
        words = [*LEARN, "config.yaml", "--run-id", name]
        plan = read_plan(words, str(tmp_path))
        return Launch(CommandBuilder(trainer_command(words), plan, [f"learning_rate={rate}"]), plan, output, print)

    with ThreadPoolExecutor() as pool, open("b.log", "w") as log, closing(Output()) as tail:
        with closing(Output(log, log)) as file:
            a, b = launch("a", 0.1, tail), launch("b", 0.2, file)
            ends = [pool.submit(each.run) for each in (a, b)]
            try:
                copies = [Path(next(w for w in trainers.training(n).cmdline() if w.endswith(".yaml"))) for n in "ab"]
                given = [yaml.safe_load(copy.read_text())["behaviors"]["Walker"]["hyperparameters"] for copy in copies]
                assert given == [{"learning_rate": 0.1}, {"learning_rate": 0.2}]
                a.ask_to_stop("stop")
                a.ask_to_stop("stop")
                assert ends[0].result(20) == 0 and not ends[1].done()
                assert [copy.exists() for copy in copies] == [False, True]
                trainers.order("raise ValueError('only b')", "b")
                assert ends[1].result(20) == 1
            finally:
                a.kill()
                b.kill()
        assert "only b" in Path("b.log").read_text() and "only b" in b.tail and "only b" not in a.tail
    assert (trainers.interrupts("a"), trainers.saved("a")) == (1, True)
    assert trainers.interrupts("b") == 0 and not copies[1].exists()
    assert (a.cause.cause, a.cause.stopped_by) == ("stopped", "stop")
    assert (b.cause.cause, b.cause.error) == ("crashed", "ValueError: only b")
    assert signal.getsignal(signal.SIGINT) is handler
    wait_for(lambda: set(threading.enumerate()) <= threads)


@pytest.mark.parametrize("end", [Launch.ask_to_stop, Launch.kill])
def test_a_launch_that_is_ended_before_its_start_starts_nothing(tmp_path, end):
    words = [sys.executable, "-c", f"open({str(tmp_path / 'started')!r}, 'w')"]
    with closing(Output()) as output:
        launch = Launch(words, read_plan(words, str(tmp_path)), output, print)
        end(launch, "stop")
        assert (launch.run(), launch.cause.stopped_by) == (130, "stop")
    assert not (tmp_path / "started").exists()
