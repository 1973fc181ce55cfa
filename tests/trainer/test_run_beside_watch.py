"""What a `watch` does for a run that `run` has started."""

import os

import pytest
from support.trainers import LEARN
from support.training import rising

from mlagents_monitor.monitor.launch_claims import Cause, LaunchNote, record_launch
from mlagents_monitor.tracking.facts import Recovery, Restart


def restarted(watcher):
    """As `run --recover` records a crash, which it follows with a restart."""
    trainer, began = watcher.trainer(host="box", pid=7), watcher.clock.now
    trainer.launch().train(rising(10), 5)
    watcher.look()
    trainer.exit()
    cause = Cause("crashed", "OSError: x", recovery=Recovery([Restart(1, 3, "crashed", 10000)], goes_on=True))
    record_launch(os.path.realpath(trainer.folder), "1", LaunchNote(began, "box", 7, watcher.clock.now, cause))
    watcher.look()
    assert watcher.story() == "started restarted"
    return trainer


@pytest.mark.parametrize("starts_later", [False, True])
def test_a_restart_that_nobody_sees_to_is_taken_back_once(watcher, starts_later):
    restarted(watcher)
    watcher.clock.advance(3600)
    for _ in range(2):
        if starts_later:
            watcher.start()
        watcher.look(5), watcher.look(5)
    assert watcher.story() == "started restarted ended_early"
    assert "It is not started again: `run` was killed" in watcher.text("ended_early")


def test_a_restart_that_is_slow_to_begin_is_not(watcher):
    trainer = restarted(watcher)
    record_launch(os.path.realpath(trainer.folder), "2", LaunchNote(watcher.clock.now))
    watcher.look(3600), watcher.look(5), watcher.look(5)
    assert watcher.story() == "started restarted"


def test_the_stall_limit_of_a_watch_holds_beside_a_run(home, trainers):
    home.config.write_text("stall_after = '1h'")
    common = ["--config", home.config, "--state-dir", home.state]
    running = home.start("run", "--json", *common, "--", *LEARN, "--run-id", "run")
    trainers.training()
    running.until("started")
    assert home.watch("--stall-after", "2s").until("stalled")["seconds"] == 2
