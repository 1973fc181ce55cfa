"""`run` lets the trainer train and save, whatever becomes of its console or of the session."""

import ctypes
import subprocess
import sys

import pytest
from support.command import COMMAND, WINDOWS, linux_only, wait_for
from support.trainers import LEARN, OWN_CONSOLE

from mlagents_monitor.trainer.output import MOST_UNREAD

APART = OWN_CONSOLE or {"start_new_session": True}


def test_a_paused_console_holds_up_neither_training_nor_saving_nor_the_next_command(home, trainers):
    flood = "[print('x' * 9999) for _ in range(2000)]; print('last words'); save_and_exit()"
    command = [*COMMAND, "run", "--", *LEARN, "--run-id", "run", "--then", flood]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=home.folder, env=home.env, **streams, **APART) as running:
        try:
            assert running.wait(90) == 0 and trainers.saved()
        finally:
            output = running.stdout.read()
    assert b"last words" in output and output.count(b"since nobody read them") == 1
    assert MOST_UNREAD * 0.9 < len(output) < MOST_UNREAD * 1.1


def test_a_reader_that_keeps_reading_gets_all(home):
    done = home.run("run", "--", sys.executable, "-c", "[print('x' * 9999) for _ in range(2000)]")
    assert done.out.count("x") == 9999 * 2000


@linux_only("it counts the files in /proc")
def test_starts_leave_no_descriptor_open():
    code = (
        "import os, sys; from mlagents_monitor.trainer.output import Output\n"
        "relay = Output(sys.stdout, sys.stderr); before = os.listdir('/proc/self/fd')\n"
        "for _ in range(5): [*map(os.close, relay.open())]; relay.drain()\n"
        "relay.close(); assert os.listdir('/proc/self/fd') == before"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.skipif(not WINDOWS, reason="only Windows tells of a shutdown through a window")
def test_a_shutdown_of_windows_waits_for_the_trainer_to_save(home, trainers):
    running = home.start("run", "--json", "--", *LEARN, "--run-id", "run", **APART)
    pid = next(parent.pid for parent in trainers.training().parents() if "--json" in parent.cmdline())
    user, query_end_session, end_session = ctypes.windll.user32, 0x11, 0x16
    window = wait_for(lambda: user.FindWindowW(None, f"mlagents-monitor {pid}"))
    assert not user.IsWindowVisible(window) and user.SendMessageW(window, query_end_session, 0, 0) == 1
    user.SendMessageW(window, end_session, 1, 0)  # When this returns, Windows ends every program.
    assert (trainers.saved(), trainers.interrupts(), running.ended()) == (True, 1, 0)
    assert running.of("ended_early")[0]["stopped_by"] == "shutdown"


@linux_only("only on Linux is the trainer shielded from SIGTERM")
def test_sigterm_to_every_process_saves_the_model_behind_a_launcher_too(home, trainers):
    launcher = [sys.executable, "-c", "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"]
    running = home.start("run", "--json", "--", *launcher, *LEARN, "--run-id", "run", **APART)
    trainer = trainers.training()
    for process in (trainer, trainer.parent(), running.process):
        process.terminate()
    assert (running.ended(), trainers.interrupts(), trainers.saved()) == (0, 1, True)


def test_a_secret_that_a_script_gives_its_trainer_is_not_quoted(home):
    crash = "time.sleep(2.5); raise OSError('refused ' + sys.argv[-1])"
    trainer = [*LEARN, "--run-id", "run", "--then", crash, "--env-args", "hunter2"]
    (home.folder / "go.py").write_text(f"import subprocess, sys; sys.exit(subprocess.call({trainer!r}))")
    running = home.start("run", "--json", "--", sys.executable, "go.py")
    assert running.ended() == 1 and running.of("died")[0]["error"] == "OSError: refused ..."


def test_a_stall_quotes_the_exception_that_ended_the_training_thread(home, trainers, hook):
    home.config.write_text(f'[[destination]]\nurl = "{hook.url}"\nevents = "stalled"')
    dies = "import threading; threading.Thread(target=lambda: int(sys.argv[-1])).start()"
    trainer = [*LEARN, "--run-id", "run", "--then", dies, "--env-args", "hunter2"]
    running = home.start("run", "--json", "--config", home.config, "--stall-after", "3s", "--", *trainer, **APART)
    trainers.training()
    wait_for(lambda: hook.about("A thread of the trainer ended with: ValueError"))
    assert running.of("stalled")[0]["error"] == "ValueError: invalid literal for int() with base 10: '...'"
    trainers.order("save_and_exit()")
    assert running.ended() == 0
