import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import psutil
import pytest
from click.testing import CliRunner
from msgspec import structs
from support.command import WINDOWS, idle_process, linux_only, wait_for
from support.monitors import registered
from support.trainers import LEARN, OWN_CONSOLE, QUIET
from support.training import RealClock, Trainer

from mlagents_monitor.cli.stop import stop as stop_command
from mlagents_monitor.config import load
from mlagents_monitor.config.settings import GUEST
from mlagents_monitor.monitor.safe_stop import NotStopped, ask_to_stop, in_signal_set, trainer_of
from mlagents_monitor.results.discovery import list_run, locate
from mlagents_monitor.results.process import find_trainer


def stop(folder, **who):
    location = locate(str(folder))
    listing = list_run(location)
    return ask_to_stop(location.path, listing, trainer_of(location.path, listing, **who), time.time(), "stop")


def claim(folder, pid, age=0, host=None):
    """A run whose event file names this process."""
    return Trainer(folder, RealClock(-age), host=host or socket.gethostname(), pid=pid).launch().folder


def test_stop_makes_it_save_and_says_where_the_model_is(home, trainers):
    trainer = trainers.start()
    said = home.run("stop", "run", "--config", home.config).out
    assert (trainer.wait(20), trainers.interrupts()) == (0, 1)
    assert f"Model to use: {home.run('best', 'results/run').out.strip()} (" in said and "--resume" in said
    [ending] = [event for event in home.json("replay", "results") if event["event"] == "ended_early"]
    assert (ending["cause"], ending["stopped_by"], ending["error"]) == ("stopped", "stop", None)
    assert "has gone already" in home.run("stop", "results/run", code=1).err


@pytest.fixture
def stop_by_name(home, monkeypatch):
    """With project `a` in the config. The command runs in this process, and does not wait for the exit."""
    monkeypatch.chdir(home.folder)
    home.config.write_text('paths = ["a"]')
    arguments = ["--config", str(home.config), "--wait", "0.1s"]
    return lambda name: str(CliRunner().invoke(stop_command, [name, *arguments]).exception)


@pytest.fixture
def announce():
    """A monitor counts as running for as long as it has its database open."""
    with ExitStack() as running:
        yield lambda path, **changes: running.enter_context(
            registered(structs.replace(load(paths=[str(path)], use_file=False), **changes))
        )


@pytest.mark.parametrize("other", ["watched", "results"])
def test_a_name_that_two_live_trainers_have_signals_neither(home, trainers, stop_by_name, announce, other):
    for folder in ("a", other):
        trainers.start("ppo", "--results-dir", folder)
    announce(home.folder / "watched")
    said = stop_by_name("ppo")
    assert all(str((home.folder / folder / "ppo").resolve()) in said for folder in ("a", other))
    assert "nothing was signalled" in said and trainers.interrupts("ppo") == 0
    stop_by_name(f"{other}/ppo")
    wait_for((home.folder / other / "ppo/Walker.onnx").exists)
    assert not (home.folder / "a/ppo/Walker.onnx").exists()


def test_a_namesake_that_is_still_starting_under_run_counts_as_live(home, trainers, stop_by_name, announce):
    trainers.start("ppo", "--results-dir", "a")
    announce(home.folder / "b/ppo", rank=GUEST)
    assert "nothing was signalled" in stop_by_name("ppo") and trainers.interrupts("ppo") == 0


def test_a_namesake_that_has_ended_does_not_hide_the_live_run(home, trainers, stop_by_name, announce):
    Trainer(home.folder / "a/sweep/ppo", RealClock()).launch().exit()
    trainers.start("ppo", "--results-dir", "b/sweep")
    announce(home.folder / "b/sweep/ppo", rank=GUEST)
    stop_by_name("sweep/ppo")
    assert wait_for(lambda: trainers.interrupts("ppo")) == 1


def test_a_broken_config_does_not_keep_it_from_stopping(home, trainers):
    home.config.write_text("stall_after = soon")
    trainers.start()
    assert "The config is not used" in home.run("stop", "results/run", "--config", home.config).err
    assert trainers.saved()


def test_a_trainer_that_is_slow_to_save_is_never_signalled_again(home, trainers):
    (home.folder / "run.slow").touch()
    trainer = trainers.start()
    assert stop(home.results / "run") == "asked"
    wait_for(trainers.interrupts)
    (final := home.results / "run/Walker.onnx").touch()
    os.utime(final, (time.time() + 2,) * 2)
    assert stop(final.parent) == "asked_before"
    final.unlink()
    second = home.run("stop", "results/run", "--wait", "0.2s", code=1)
    assert "was asked before" in second.out and "no further signal" in second.err
    (home.folder / "run.slow").unlink()
    assert (trainer.wait(20), trainers.interrupts(), trainers.saved()) == (0, 1, True)


def test_a_trainer_that_has_just_written_its_final_model_is_left_to_exit(tmp_path, trainers):
    trainers.start()
    (final := tmp_path / "results/run/Walker.onnx").touch()
    os.utime(final, (time.time() + 2,) * 2)
    assert (stop(final.parent), trainers.interrupts()) == ("exiting", 0)


def test_a_trainer_that_only_seemed_to_be_exiting_is_asked_while_stop_waits(home, trainers):
    trainers.start()
    (copied := home.results / "run/Walker.onnx").touch()
    os.utime(copied, (time.time() + 2,) * 2)
    stopping = home.start("stop", "results/run")
    wait_for(lambda: stopping.lines)
    assert "seems to be exiting" in stopping.lines[0] and trainers.interrupts() == 0
    copied.unlink()
    assert (stopping.ended(), trainers.interrupts(), trainers.saved()) == (0, 1, True)


def test_a_reused_pid_is_never_signalled(tmp_path, trainers):
    """The worst case: the pid is now that of a new trainer of this very run, which has made no event file yet."""
    trainers.start("run", "--first", "Path('run.pid').write_text(str(os.getpid())); time.sleep(60)")
    old = claim(tmp_path / "results/run", trainers.processes[-1].pid, age=3600)
    with pytest.raises(NotStopped, match="no longer that process"):
        stop(old)
    assert trainers.interrupts() == 0


def test_an_old_process_with_that_pid_is_not_taken_for_the_trainer(tmp_path, process):
    with pytest.raises(NotStopped, match="nothing shows that pid"):
        stop(claim(tmp_path / "run", process.pid))
    assert process.poll() is None


def test_the_trainer_of_another_run_is_not_taken_for_this_one(tmp_path, trainers):
    trainers.start("other")
    with pytest.raises(NotStopped, match=r"nothing shows that pid|is a copy"):
        stop(claim(tmp_path / "results/run", trainers.processes[-1].pid))
    assert trainers.interrupts("other") == 0


def test_a_copy_of_a_live_run_is_never_signalled_and_has_no_trainer_to_lose(tmp_path, trainers):
    trainers.start()
    run, copy = tmp_path / "results/run", tmp_path / "backup/results/run"
    shutil.copytree(run, copy)
    with pytest.raises(NotStopped, match="is a copy"):
        stop(copy)
    [(_, file)] = list_run(locate(str(run))).event_files
    assert find_trainer(file, str(run)) and not find_trainer(file, str(copy))
    assert trainers.interrupts() == 0


def test_a_trainer_that_holds_no_file_open_is_known_by_its_command_line(tmp_path, trainers):
    trainer = trainers.start("run", "--then", "held_open.close()")
    shutil.copytree(tmp_path / "results/run", tmp_path / "results/copy")
    with pytest.raises(NotStopped, match="is a copy"):
        stop(tmp_path / "results/copy")
    assert (stop(tmp_path / "results/run"), trainer.wait(20)) == ("asked", 0)


@linux_only("Windows does not let a folder with an open file be renamed")
def test_a_run_that_was_renamed_while_it_trains_is_known_by_its_open_file(tmp_path, trainers):
    trainers.start()
    assert stop((tmp_path / "results/run").rename(tmp_path / "results/better")) == "asked"
    wait_for(trainers.interrupts)


def test_a_trainer_is_not_signalled_for_another_user(tmp_path, trainers):
    trainers.start()
    with pytest.raises(NotStopped, match="another user"):
        stop(tmp_path / "results/run", asker="someone-else")
    assert trainers.interrupts() == 0


@pytest.mark.skipif(WINDOWS or os.geteuid() != 0, reason="only root can start a process as another user")
def test_not_even_root_signals_another_users_process(tmp_path):
    with idle_process(["sh", "-c", "echo; read line", "--run-id", "run"], stdin=subprocess.PIPE, user=65534) as other:
        with pytest.raises(NotStopped, match="another user"):
            stop(claim(tmp_path / "results/run", other.pid))
        assert other.poll() is None


def test_a_trainer_on_another_host_is_not_looked_for_here(tmp_path, process):
    with pytest.raises(NotStopped, match="another host, node-17"):
        stop(claim(tmp_path / "run", process.pid, host="node-17"))


@linux_only("only Linux shows which signals a process ignores")
def test_a_trainer_that_a_script_put_in_the_background_is_said_to_ignore_sigint(home, trainers):
    trainer = trainers.start(preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN))
    assert "ignores SIGINT" in home.run("stop", "results/run", code=1).err
    assert trainer.poll() is None


@pytest.mark.skipif(not WINDOWS, reason="only on Windows does Ctrl+C go to a whole console")
def test_ctrl_c_is_not_sent_to_a_console_that_has_another_program(tmp_path, trainers):
    script = f"import subprocess; subprocess.run({[*LEARN, '--run-id', 'run']!r})"
    queue = subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, **QUIET, **OWN_CONSOLE)
    trainers.processes.append(psutil.Process(queue.pid))
    trainers.training()
    with pytest.raises(NotStopped, match=rf"would also reach python.exe \(pid {queue.pid}\)"):
        stop(tmp_path / "results/run")
    assert (queue.poll(), trainers.interrupts()) == (None, 0)


@pytest.mark.skipif(not WINDOWS, reason="only on Windows does Ctrl+C go to a whole console")
def test_the_shell_that_started_it_may_share_its_console(tmp_path, trainers):
    trainers.start(command=["cmd", "/c", *LEARN])
    assert stop(tmp_path / "results/run") == "asked"
    wait_for(trainers.saved)
    assert trainers.interrupts() == 1


@pytest.mark.skipif(not WINDOWS, reason="only under Wine does /proc describe other processes than those of these pids")
def test_no_process_on_windows_is_taken_to_ignore_sigint():
    assert [pid for pid in range(200) if in_signal_set(pid, "SigIgn", signal.SIGINT)] == []
