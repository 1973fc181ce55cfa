"""Faults of the machine, the state and the destinations, against the running command."""

import random
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import datetime

import pytest
from support.command import WINDOWS, linux_only, wait_for
from support.training import RealClock, Trainer, rising
from support.webhook import Webhook


@pytest.fixture
def trainer(home):
    return Trainer(home.results / "run", RealClock(), max_steps=30_000)


@pytest.fixture
def other_hook():
    with closing(Webhook()) as hook:
        yield hook


def clock_that_jumps(home, seconds):
    """Gives the function that makes the command's clock jump."""
    flag = home.folder / "jumped"
    home.tamper(
        f"import os, time\nreal = time.time\ntime.time = lambda: real() + {seconds} * os.path.exists({str(flag)!r})"
    )
    return flag.touch


@pytest.mark.parametrize("seconds", [86400, -86400])
def test_a_jump_of_the_clock_is_no_stall_and_hides_none(home, trainer, process, seconds):
    jump = clock_that_jumps(home, seconds)
    watch = home.watch("--stall-after", "4s")
    vars(trainer).update(process.identity)
    trainer.launch().train(rising(2))
    watch.until_step(2000)
    jump()
    time.sleep(2)
    trainer.train([50])
    watch.until_step(3000)
    assert watch.story() == "started"
    watch.until("stalled")


@pytest.mark.parametrize("offset", [7200, -7200])
def test_a_trainer_with_another_clock_is_told_right(home, trainer, offset):
    watch = home.watch()
    trainer.clock, trainer.keep = RealClock(offset), 10
    trainer.max_steps = 10**6
    trainer.launch()
    wait_for(lambda: trainer.train([50]) and watch.of("progress"))
    trainer.every = 10**5
    trainer.train([50] * 10)
    for _ in range(2):
        trainer.train([50]).checkpoint()
    trainer.train([50]).exit()
    watch.until("completed")
    assert watch.story() in ("started completed", "completed") and len(watch.of("checkpoint")) == 3


@pytest.mark.parametrize(("host", "offset"), [("another-box", 0), (socket.gethostname(), -600)], ids=["host", "reused"])
def test_a_pid_that_is_not_the_trainers_proves_no_death(home, process, host, offset):
    watch = home.watch("--stall-after", "3s")
    trainer = Trainer(home.results / "run", RealClock(offset), max_steps=10**9, host=host, pid=process.pid).launch()
    wait_for(lambda: trainer.train([50]) and watch.of("progress"))
    process.kill()
    watch.until("stalled")
    assert watch.story() in ("started stalled", "stalled")


@pytest.mark.parametrize("pid", [2, 2**22 + 4], ids=["the system's", "nobody's"])
def test_a_pid_in_a_container_that_has_the_hosts_name_proves_no_death(home, pid):
    watch = home.watch("--stall-after", "3s")
    Trainer(home.results / "run", RealClock(), host=socket.gethostname(), pid=pid).launch().train(rising(2))
    watch.until("stalled")
    assert watch.story() == "started stalled"


def test_a_death_while_the_monitor_was_down_is_told(home, trainer, process):
    watch = home.watch()
    vars(trainer).update(process.identity)
    trainer.launch().train(rising(2))
    watch.until_step(2000)
    watch.kill()
    process.kill()
    process.wait()
    assert home.watch().until("died")["run"] == "run"


@pytest.mark.slow
def test_sigkill_at_any_moment_loses_nothing_and_journals_nothing_twice(home, trainer, hook):
    chance, rewards = random.Random(1), rising(20) + [0] * 5 + [100] * 5
    watch = home.watch("--notify", hook.url)
    trainer.keep = 10
    trainer.launch()
    for at in range(0, 30, 5):
        trainer.train(rewards[at : at + 5], 5)
        time.sleep(chance.uniform(0, 0.4))
        watch.kill()
        watch = home.watch("--notify", hook.url)
    trainer.exit()
    wait_for(lambda: all(hook.about(word) for word in ("started", "regression", "recovered", "completed")))
    kinds = [entry["event"] for entry in home.json("log", "--state-dir", home.state)]
    assert sorted(kinds) == ["checkpoint"] * 6 + ["completed", "recovered", "regression", "started"]


@linux_only("needs a limit on file size")
def test_a_full_disk_gives_one_direct_alert_and_then_catches_up(home, trainer, hook):
    watch = home.watch("--notify", hook.url)
    trainer.launch()
    wait_for(lambda: hook.about("started"))
    resource = pytest.importorskip("resource")
    resource.prlimit(watch.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    trainer.train(rising(20) + [0] * 10).exit()
    wait_for(lambda: hook.about("cannot save its state"))
    time.sleep(4)
    assert watch.story() == "started"
    resource.prlimit(watch.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    wait_for(lambda: hook.about("regression") and hook.about("completed"))
    assert watch.story() == "started regression completed" and len(hook.messages) == 3


@pytest.mark.parametrize("at", [0, 4096])
def test_a_corrupt_database_is_set_aside(home, trainer, at):
    trainer.launch().exit()
    home.watch().kill()
    database = home.state / "state.sqlite3"
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA wal_checkpoint")
    damaged = database.read_bytes()[:at] + b"\xa5" * 20_000
    database.write_bytes(damaged)
    watch = home.watch()
    wait_for(lambda: watch.said("was set aside as state.sqlite3.corrupt-"))
    assert damaged in [path.read_bytes() for path in home.state.glob("*.corrupt-*")] and watch.story() == ""


def test_a_database_from_a_newer_release_is_refused_and_left_alone(home):
    home.state.mkdir()
    database = home.state / "state.sqlite3"
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA user_version = 1000")
    before = database.read_bytes()
    assert "newer release" in home.run("watch", "--state-dir", home.state, code=1).err
    assert database.read_bytes() == before


def test_a_hanging_destination_holds_up_no_other_nor_the_exit(home, trainer, hook, other_hook):
    other_hook.answering.clear()
    watch = home.watch("--notify", f"{other_hook.url}?rto=600", "--notify", hook.url)
    trainer.launch()
    wait_for(lambda: other_hook.requests)
    trainer.exit()
    wait_for(lambda: hook.about("ended early"))
    watch.process.terminate()
    assert watch.ended(5) == 0 or WINDOWS  # There it is a kill.


@pytest.mark.parametrize("status", [503, 429])
def test_alerts_wait_for_a_destination_that_fails_and_is_removed_for_a_time(home, trainer, hook, status):
    hook.status = status
    watch = home.watch("--notify", hook.url)
    trainer.launch().exit(save=False)
    wait_for(lambda: watch.said(f"HTTP {status}") and watch.of("ended_early"))
    watch.kill()
    without = home.watch()
    wait_for(lambda: without.said("2 alerts"))
    without.kill()
    hook.status = 200
    home.watch("--notify", hook.url)
    wait_for(lambda: hook.about("started", "ended early"))


def test_alerts_outlast_a_destination_that_is_down_for_a_day(home, trainer, hook):
    pass_a_day, hook.status = clock_that_jumps(home, 86400), 503
    home.config.write_text("keep_journal = '1h'")
    watch = home.watch("--notify", hook.url)
    trainer.launch().train(rising(20) + [0] * 10).exit()
    ended = datetime.fromisoformat(watch.until("completed")["time"])
    wait_for(lambda: watch.said("HTTP 503"))
    pass_a_day()
    time.sleep(2)  # For the journal to be pruned.
    yesterday = f"{ended:%H:%M}, {ended.day} {ended:%b}"
    wait_for(lambda: yesterday.encode() in hook.requests[-1], 90)  # A try from before the jump may be under way.
    hook.status = 200
    wait_for(lambda: hook.about("started", "regression", "completed", yesterday), 90)
    assert len(hook.messages) == 1 and len(watch.said("HTTP 503")) == 1


@pytest.mark.parametrize(("fault", "said"), [("time.sleep(600)", "is stuck"), ("raise SystemExit", "crashed")])
def test_a_stuck_or_crashed_loop_ends_the_process_and_the_heartbeat(home, hook, fault, said):
    flag = home.folder / "fail"
    home.tamper(f"""
import os, time
real = os.scandir
def scandir(*arguments):
    if os.path.exists({str(flag)!r}):
        {fault}
    return real(*arguments)
os.scandir = staticmethod(scandir)  # Python 3.10's pathlib keeps it in a class.
""")
    home.config.write_text(f"stuck_after = '5s'\n[heartbeat]\nurl = 'http://{hook.address}/s3cret'\nevery = '0.2s'")
    watch = home.watch("--poll", "0.2s")
    wait_for(lambda: len(hook.requests) > 2)
    flag.touch()
    time.sleep(3.5)
    pings = len(hook.requests)
    assert watch.ended() == 1 and watch.said(said) and len(hook.requests) == pings


@linux_only("Windows has no such signals; Ctrl+C has its own test")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_it_cleanly(home, number):
    watch = home.watch()
    watch.process.send_signal(number)
    assert (watch.ended(5), watch.errors) == (0, [])


@pytest.mark.skipif(not WINDOWS, reason="console events are Windows'")
def test_ctrl_c_in_a_windows_console_stops_it_cleanly(home):
    watch = home.watch(creationflags=subprocess.CREATE_NEW_CONSOLE)
    press = f"k = __import__('ctypes').windll.kernel32; k.FreeConsole(); k.AttachConsole({watch.process.pid}); "
    press += "k.SetConsoleCtrlHandler(None, 1); k.GenerateConsoleCtrlEvent(0, 0)"
    subprocess.run([sys.executable, "-c", press], capture_output=True, input=b"")
    assert (watch.ended(5), watch.errors) == (0, [])
