"""A start that fails is no ending of a run that trains."""

import sys

from msgspec import structs
from support.command import idle_process
from support.trainers import LEARN, OWN_CONSOLE
from support.training import RealClock, Trainer, rising

from mlagents_monitor.config import load
from mlagents_monitor.monitor.actions import decide
from mlagents_monitor.tracking.events import Event
from mlagents_monitor.tracking.state import Run, TrackedLaunch
from mlagents_monitor.trainer.monitor_thread import earlier_launch


def test_a_second_start_that_fails_is_told_as_that_and_sets_off_no_action(home, hook, process):
    action = "[[action]]\non = ['ended_early', 'trouble']\ncommand = ['no-such-program']"
    home.config.write_text(f"[[destination]]\nurl = '{hook.url}'\nevents = ['ended_early', 'trouble']\n{action}")
    Trainer(home.results / "worm", RealClock(), **process.identity).launch().train(rising(3))
    flags = ["--json", "--config", home.config, "--state-dir", home.state]
    second = home.start(
        "run", *flags, "--", *LEARN, "--run-id", "worm", "--first", "raise OSError('used')", **OWN_CONSOLE
    )
    assert second.ended() == 1 and not second.of("ended_early", "action")
    assert [event["cause"] for event in second.of("trouble")] == ["second_start_failed"]
    [message] = hook.messages
    assert message["title"] == "worm: a second start failed" and "OSError: used" in message["message"]


def test_a_trainer_on_another_host_goes_on_until_it_is_silent_or_exits(watcher):
    trainer = watcher.trainer().launch().train(rising(5))
    path, now = str(trainer.folder.resolve()), watcher.clock.now
    assert earlier_launch(path, watcher.settings, now)
    assert not earlier_launch(path, watcher.settings, now + 86400)
    trainer.exit()
    assert not earlier_launch(path, watcher.settings, watcher.clock.now)


def test_another_run_command_counts_before_its_trainer_has_written_anything(watcher):
    path = str(watcher.results / "worm")
    settings = structs.replace(watcher.settings, names={path: "worm"})
    code = "import sys, time; from mlagents_monitor.monitor.launch_claims import *\n"
    code += "print(record_launch(sys.argv[1], '1', LaunchNote(0.0)), flush=True); time.sleep(300)"
    process = idle_process([sys.executable, "-c", code, path])
    assert earlier_launch(path, settings, 0.0)
    process.kill()
    process.wait()
    assert not earlier_launch(path, settings, 0.0)


def test_no_action_is_taken_for_a_failed_start_once_a_later_one_trains(tmp_path):
    (tmp_path / "config.toml").write_text("[[action]]\non = 'ended_early'\ncommand = ['next']")
    [action], failed = load(str(tmp_path / "config.toml")).actions, Event("ended_early", 100.5, "worm", "worm", "")
    decisions = [decide(action, failed, Run("worm", "worm", launch=TrackedLaunch("id", began))) for began in (50, 100)]
    assert decisions == ["act", "later_launch"]
