"""`run`, as the installed command, around a process that stands for the trainer."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from support.command import COMMAND, WINDOWS, linux_only, wait_for
from support.trainers import LEARN, OWN_CONSOLE

from mlagents_monitor.monitor.safe_stop import press_ctrl_c

posix_only = pytest.mark.skipif(WINDOWS, reason="Windows has no such signal")
APART = OWN_CONSOLE or {"start_new_session": True}


def start(home, *flags, train=(), command=LEARN):
    arguments = ["run", "--json", "--config", home.config, *flags, "--", *command, "--run-id", "run", *train]
    return home.start(*arguments, **APART)


def ctrl_c(running):
    """As a terminal does it, to every process in the foreground."""
    if WINDOWS:
        press_ctrl_c(running.process.pid, "everyone")
    else:
        os.killpg(running.process.pid, signal.SIGINT)


def ending(running):
    [event] = running.of("completed", "ended_early", "died")
    return event["event"], event["cause"], event.get("stopped_by") or event["error"]


def test_ctrl_c_reaches_the_trainer_once_however_often_it_is_pressed(home, trainers):
    (home.folder / "run.slow").touch()
    running = start(home)
    trainers.training()
    ctrl_c(running)
    wait_for(trainers.interrupts)
    ctrl_c(running)
    [advice] = wait_for(lambda: running.said("is saving"))
    (home.folder / "run.slow").unlink()
    assert (running.ended(), trainers.interrupts(), trainers.saved()) == (0, 1, True)
    assert ending(running) == ("ended_early", "stopped", "ctrl_c") and "to force it" in advice


@linux_only("only on Linux is the trainer shielded from SIGTERM")
def test_sigterm_to_every_process_as_from_slurm_saves_the_model(home, trainers):
    running = start(home)
    for process in (trainers.training(), running.process):
        process.terminate()
    assert (running.ended(), trainers.interrupts(), trainers.saved()) == (0, 1, True)
    assert ending(running) == ("ended_early", "stopped", "SIGTERM")


@linux_only("only on Linux is the trainer shielded from SIGTERM")
def test_a_game_that_the_trainer_terminated_does_not_outlive_run_and_nothing_else_is_killed(home, trainers):
    """The trainer starts them just before it exits, and each in a session of its own, as it does a game."""
    leave = (
        "import subprocess\n"
        "for kind in ('free', 'game'):\n"
        "    left = subprocess.Popen(['sleep', '60'], start_new_session=True)\n"
        "    while not Path(f'/proc/{left.pid}/environ').read_bytes(): pass\n"
        "    Path(kind).write_text(str(left.pid))\n"
        "left.terminate()\n"
        "sys.exit(0)"
    )
    assert start(home, train=["--then", leave]).ended() == 0
    game, free = (int((home.folder / kind).read_text()) for kind in ("game", "free"))

    def is_alive(pid):
        with suppress(psutil.NoSuchProcess):
            trainers.processes.append(process := psutil.Process(pid))
            return process.status() != psutil.STATUS_ZOMBIE

    assert is_alive(free) and wait_for(lambda: not is_alive(game))


@posix_only
def test_a_script_is_interrupted_only_after_its_trainer_has_saved(home, trainers):
    script = f"import subprocess, sys, time; subprocess.run({LEARN!r} + sys.argv[1:]); time.sleep(60)"
    running = start(home, command=[sys.executable, "-c", script])
    trainers.training()
    running.process.terminate()
    assert (running.ended(), trainers.interrupts(), trainers.saved()) == (130, 1, True)
    assert ending(running) == ("ended_early", "stopped", "SIGTERM")


@posix_only
def test_a_trainer_that_stop_has_asked_gets_no_ctrl_c_and_can_be_forced(home, trainers):
    (home.folder / "run.slow").touch()
    running = start(home, train=["--results-dir", "known-only-to-run"])
    trainers.training()
    assert "Asked the trainer" in home.run("stop", "run", "--wait", "0.1s", code=1).out
    ctrl_c(running)
    wait_for(lambda: running.said("is saving"))
    running.process.send_signal(signal.SIGQUIT)
    assert (running.ended(), trainers.interrupts()) == (137, 1)
    assert ending(running) == ("died", "killed", "force")


@posix_only
def test_a_killed_trainer_is_told_with_its_signal_however_short_its_life(home):
    running = start(home, train=["--then", "os.kill(os.getpid(), 9)"])
    assert (running.ended(), ending(running)) == (137, ("died", "killed", "SIGKILL"))


def test_a_crash_after_the_final_model_is_told_with_its_exception_and_no_secret(home, hook):
    """Reports 5009, 5314 and 5647: it saved, then raised, and nothing said why."""
    crash = "trainer.exit(); time.sleep(0.5); raise TimeoutError('no answer to ' + sys.argv[-1])"
    home.config.write_text(f'[[destination]]\nurl = "{hook.url}"\nevents = "ended_early"\nchart = false')
    running = start(home, train=["--then", crash, "--env-args", "--token", "hunter2"])
    assert (running.ended(), ending(running)) == (1, ("ended_early", "crashed", "TimeoutError: no answer to ..."))
    assert hook.about("Crashed at step 2k of 100k", "TimeoutError")
    written = [path.read_bytes() for path in (home.folder / "xdg-state").rglob("*") if path.is_file()]
    assert written and not any(b"hunter2" in data or b"s3cret" in data for data in [*written, *hook.requests])


def test_a_crash_while_it_saves_is_told_once(home, trainers):
    running = start(home, train=["--then", "save_and_exit = lambda: (trainer.exit(), 1 / 0)"])
    trainers.training()
    ctrl_c(running)
    assert (running.ended(), ending(running)) == (1, ("ended_early", "crashed", "ctrl_c"))


def test_a_script_that_hides_its_trainers_crash_and_its_run_id_hides_neither_from_the_ending(home):
    trainer = [*LEARN, "--run-id", "run", "--then", "trainer.exit(); time.sleep(0.3); raise MemoryError('full')"]
    running = home.start("run", "--json", "--", sys.executable, "-c", f"import subprocess; subprocess.run({trainer!r})")
    assert (running.ended(), ending(running)) == (0, ("ended_early", "crashed", "MemoryError: full"))
    assert not running.said("no training was seen")


def test_a_failure_before_any_file_is_told_under_the_name_that_the_yaml_gives(home):
    (home.folder / "walk.yaml").write_text("checkpoint_settings:\n  run_id: sweep/one\n  results_dir: out\n")
    running = home.start("run", "--json", "--", *LEARN, "walk.yaml", "--first", "import mlagents_nowhere")
    assert running.ended() == 1
    assert ending(running) == ("ended_early", "crashed", "ModuleNotFoundError: No module named 'mlagents_nowhere'")
    assert running.of("ended_early")[0]["run"] == "sweep/one" and not (home.folder / "out").exists()


def test_a_command_that_does_not_exist_is_told_with_the_shells_exit_code(home):
    running = start(home, command=["mlagents-lean"])
    assert running.ended() == 127 and "cannot start mlagents-lean" in ending(running)[2]


def test_the_trainers_output_comes_whole_and_the_monitors_lines_only_between_its_lines(home, trainers):
    half = r"os.write(1, b'half \xff a')"
    command = [*COMMAND, "run", "--json", "--", *LEARN, "--run-id", "run", "--first", half]
    with subprocess.Popen(command, cwd=home.folder, env=home.env, stdout=subprocess.PIPE, **APART) as running:
        trainers.training()
        wait_for(lambda: any(event["event"] == "checkpoint" for event in home.json("log")))
        trainers.order("print(' line'); trainer.step = 10**5; trainer.exit(); sys.exit()")
        lines = running.stdout.read().splitlines()
    lines.remove(b"half \xff a line")
    assert running.returncode == 0 and [json.loads(line)["event"] for line in lines][-1] == "completed"


@posix_only
def test_on_a_terminal_the_trainer_has_a_terminal(home):
    ours, theirs = os.openpty()
    command = [*COMMAND, "run", "--", sys.executable, "-c", "import os; print('tty', os.isatty(1), os.isatty(2))"]
    subprocess.run(command, cwd=home.folder, env=home.env, stdout=theirs, stderr=theirs, check=True)
    assert b"tty True True\r\n" in os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)


def test_a_command_that_trains_out_of_sight_is_said_to_have_gone_unwatched(home):
    (home.folder / "project").mkdir()
    running = start(home, train=["--first", "os.chdir('project')", "--then", "save_and_exit()"])
    assert running.ended() == 0 and "--results-dir" in running.said("no training was seen")[0]


def test_a_broken_config_is_said_and_training_goes_on(home):
    home.config.write_text("stall_after = [")
    (home.results / "worm").mkdir(parents=True)
    command = [sys.executable, "-c", "print('trained'); exit(7)", "--run-id", "worm"]
    done = home.run("run", "--config", home.config, "--", *command, code=7)
    assert done.out == "trained\n" and "Training goes on, unwatched" in done.err
    assert done.err.count(home.config.name) == 1


def test_training_and_its_output_outlive_a_run_that_is_killed(home, trainers):
    running = start(home)
    trainer = trainers.training()
    # In a Windows venv, the process that was started is only a launcher.
    next(parent for parent in trainer.parents() if "--json" in parent.cmdline()).kill()
    wait_for(lambda: running.process.poll() is not None)
    trainers.order("print('x' * 300_000); print('still here', flush=True)")
    wait_for(lambda: "still here\n" in running.lines)
    assert trainer.status() != psutil.STATUS_ZOMBIE


def test_an_alert_that_cannot_be_sent_stays_in_the_outbox(home):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"json://127.0.0.1:{deaf.getsockname()[1]}"
        running = start(home, "--notify", url, "--state-dir", home.state, train=["--first", "sys.exit(3)"])
        wait_for(lambda: running.said("Waiting up to 20 s"))
        ctrl_c(running)
        assert running.ended() == 3 and running.said("1 alert not sent yet")
    [entry] = home.json("log", "--state-dir", home.state)
    assert entry["error"] == "exit code 3" and not entry["deliveries"][0]["sent"]


def test_with_the_service_watching_nothing_is_told_twice_and_its_alerts_have_the_cause(home, hook):
    home.config.write_text(f'[[destination]]\nurl = "{hook.url}"\nevents = ["ended_early"]')
    service = home.start("watch", home.results, "--json", "--config", home.config)
    service.until("watching")
    crash = "trainer.exit(); time.sleep(0.5); raise OSError('disk')"
    assert start(home, train=["--then", crash]).ended() == 1
    assert start(home, train=["--first", "raise ValueError('used id')"]).ended() == 1
    service.until("ended_early", 2)
    assert [event["error"] for event in service.of("ended_early")] == ["OSError: disk", "ValueError: used id"]
    wait_for(lambda: hook.about("used id"))
    assert [len(hook.about(words)) for words in ("OSError: disk", "Crashed before it began")] == [1, 1]


def test_two_at_once_share_their_mutes_and_leave_one_journal(home, trainers, hook):
    home.config.write_text(f'[[destination]]\nurl = "{hook.url}"\nevents = "ended_early"')
    first = start(home, train=["--run-id", "first"])
    trainers.training("first")
    second = start(home)
    trainers.training()
    home.run("mute", "--config", home.config)
    trainers.order("trainer.train(rising(20), 5); time.sleep(1.5); trainer.train([1] * 20, 5); save_and_exit()")
    assert second.ended() == 0 and hook.requests == []
    [ending] = [entry for entry in home.json("log", "--config", home.config) if entry["event"] == "ended_early"]
    assert (ending["run"], ending["deliveries"][0]["state"]) == ("run", "muted")
    assert home.json("best", "results/run", "--config", home.config)[0]["best_model"]["score"] > 90
    ctrl_c(first)
    assert first.ended() == 0


def test_an_excluded_run_trains_unwatched(home):
    home.config.write_text("exclude = 'run'")
    running = start(home, train=["--then", "save_and_exit()"])
    assert (running.ended(), running.lines) == (0, []) and running.said("leave this run alone")


def test_with_no_service_the_heartbeat_beats_while_it_trains(home, trainers, hook):
    home.config.write_text(f'[heartbeat]\nurl = "http://{hook.address}/ping"')
    running = start(home)
    trainers.training()
    wait_for(lambda: hook.requests)
    ctrl_c(running)
    assert (running.ended(), hook.requests) == (0, [b""])


def test_an_action_stops_the_trainer_and_a_command_for_its_ending_is_waited_for(home, trainers):
    keep = [sys.executable, "-c", "import sys; open('got.json', 'w').write(sys.stdin.read())"]
    home.config.write_text(
        f"[[action]]\non = 'non_finite'\nstop = true\n[[action]]\non = 'ended_early'\ncommand = {json.dumps(keep)}"
    )
    running = start(home, train=["--then", "trainer.summary(float('nan'))"])
    assert (running.ended(), trainers.interrupts(), trainers.saved()) == (0, 1, True)
    assert [(e["action"], e["ok"]) for e in running.of("action")] == [("stop", True), ("command", True)]
    got = json.loads((home.folder / "got.json").read_text())
    assert (got["event"], got["stopped_by"], got["trigger"]) == ("ended_early", "action", "non_finite")
