"""The table of `status` shows the head of `status --all`, and `--follow` keeps it up to date."""

import os
import random
import re
import shutil
import signal
import subprocess
import time

import pytest
from support.command import COMMAND, linux_only, wait_for
from support.training import Clock, RealClock, Trainer, rising

from mlagents_monitor.cli.runs import runs_under
from mlagents_monitor.cli.status_follow import Board
from mlagents_monitor.cli.summaries import summaries
from mlagents_monitor.config import load
from mlagents_monitor.reports.cache import read_runs
from mlagents_monitor.reports.latest import Latest

DAY = 86400


def settings_of(place, **options):
    return load(None, [str(place.results)], str(place.state), use_file=False, **options)


def old_runs(results, count, since=1_700_000_000.0):
    for number in range(count):
        Trainer(results / f"old-{number}", Clock(since + 1000 * number)).launch().train(rising(3)).exit()


def date_all(folder, when):
    for path in folder.rglob("*"):
        os.utime(path, (when, when))


def head_and_reads(settings, now, count=3):
    """The names in the head, once it is known to be that of all runs, and how many runs were read for it."""
    reads = []

    def read(runs):
        reads.extend(runs)
        return [reading.summary for reading in read_runs(runs, settings, now)]

    head, more = Latest(settings, count).of(runs_under(settings, pytest.fail), now, read)
    every = summaries(settings, now, "standing")
    wanted = every[: sum(run.is_active(now) for run in every) + count]
    assert ([run.name for run in head], more) == ([run.name for run in wanted], len(every) - len(wanted))
    return [run.name for run in head], len(reads)


@pytest.mark.parametrize("dated", [None, 1_800_000_000, 400_000_000])
def test_the_head_is_that_of_all_runs_whatever_the_files_dates(home, dated):
    chance, now = random.Random(1), 1_800_000_000.0
    for number in range(24):
        trainer = Trainer(home.results / f"r{number}", Clock(now - 9 * DAY + chance.randrange(9000)))
        trainer.launch().train(rising(4), 2)
        trainer.clock.advance(chance.choice([0, 500, 5000]))  # So that the last summaries give another order.
        if number % 4:
            trainer.exit(save=number % 4 > 1)
        if number % 12 == 2:
            shutil.rmtree(trainer.events.parent)
    for number in range(5):
        Trainer(home.results / f"live-{number}", Clock(now - 100 - number * 9000)).launch().train(rising(3))
    if dated:
        date_all(home.results, dated)
    names, reads = head_and_reads(settings_of(home), now)
    assert names[:5] == [f"live-{number}" for number in range(5)] and len(names) == 8 and reads < 15


def test_a_run_that_is_silent_for_days_is_shown_while_its_trainer_lives(home, process):
    Trainer(home.results / "hung", Clock(time.time()), **process.identity).launch().train(rising(3))
    old_runs(home.results, 6, since=time.time() + DAY)
    assert head_and_reads(settings_of(home), time.time() + 9 * DAY)[0][0] == "hung"
    process.kill()
    process.wait()
    assert "hung" not in head_and_reads(settings_of(home), time.time() + 9 * DAY)[0]


def test_a_run_is_shown_while_its_owner_allows_its_silence(home):
    Trainer(home.results / "slow", Clock(1_700_000_000.0 - DAY)).launch().train(rising(3))
    old_runs(home.results, 6)
    assert head_and_reads(settings_of(home, stall_after="240h"), 1_700_000_000.0 + 5 * DAY)[0][0] == "slow"


def test_a_run_whose_clock_is_behind_is_shown_if_a_monitor_saw_it_advance(unstarted):
    now = unstarted.clock.now
    old_runs(unstarted.results, 6, since=now - 5 * DAY)
    trainer = Trainer(unstarted.results / "behind", Clock(now - 30 * DAY)).launch().train(rising(3))
    watcher = unstarted.start()
    for _ in range(3):
        watcher.clock.advance(10)
        trainer.summary(50)
        watcher.look()
    assert head_and_reads(settings_of(watcher), watcher.clock.now)[0][0] == "behind"


def test_the_table_counts_the_runs_that_it_leaves_out(home, hook):
    old_runs(home.results, 33)
    short, whole = (home.run("status", *flags).out.splitlines() for flags in ([], ["--all"]))
    assert short[:31] == whole[:31] and short[31] == "And 3 more runs. `status --all` prints every run."
    assert sum(line.startswith("old-") for line in whole) == len(home.json("status")) == 33
    assert home.run("status", "--send", "--notify", hook.url).out.splitlines() == short


def test_following_reads_a_live_run_on_from_where_it_was(home):
    trainer = Trainer(home.results / "live", Clock()).launch().train(rising(20))
    settings = settings_of(home)
    board = Board(settings, 30, pytest.fail)
    board.scan(runs_under(settings, pytest.fail), trainer.clock.now)
    with trainer.events.open("r+b") as file:  # A reading from the start would warn of this damage.
        file.seek(600)
        file.write(b"\xff" * 50)
    trainer.summary(50)
    board.read_on(trainer.clock.now)
    assert board.runs[0].behaviors[0].standing.step == 21_000
    board.scan(runs_under(settings, pytest.fail), trainer.clock.now + 3600)
    assert board.runs[0].state == "stalled"


def test_following_into_a_pipe_prints_only_changes_and_finds_new_runs(home):
    trainer = Trainer(home.results / "first", RealClock()).launch().train(rising(3))
    following = home.start("status", "--follow")

    def rows(name):
        return [line for line in following.lines if line.startswith(f"{name} ")]

    wait_for(lambda: rows("first"))
    time.sleep(2.2)
    assert len(rows("first")) == 1
    trainer.summary(50)
    Trainer(home.results / "second", RealClock()).launch().train(rising(3))
    wait_for(lambda: rows("second") and "4k/100k" in rows("first")[-1])
    assert "\x1b" not in "".join(following.lines) and not following.errors


@linux_only("needs a pseudo-terminal")
def test_following_fits_the_window_also_after_a_resize_and_ends_at_ctrl_c(home):
    import fcntl
    import struct
    import termios

    old_runs(home.results, 12)
    ours, theirs = os.openpty()
    os.set_blocking(ours, False)
    seen = bytearray()

    def frame(height, width):
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", height, width, 0, 0))
        seen.clear()
        return lambda: re.sub(r"\x1b\[[\d;]*\w", "", wait_for(whole_frame)).strip().splitlines()

    def whole_frame():
        try:
            seen.extend(os.read(ours, 1 << 16))
        except BlockingIOError:
            return seen.endswith(b"\n\x1b[J") and seen.decode()

    env = {name: value for name, value in home.env.items() if name not in ("COLUMNS", "LINES")}
    first = frame(10, 100)
    process = subprocess.Popen([*COMMAND, "status", "--follow"], cwd=home.folder, env=env, stdout=theirs)
    try:
        lines = first()
        assert len(lines) == 9 and lines[-3].startswith("And 7 more runs.") and "monitor" in lines[-1]
        lines = frame(30, 76)()
        assert len(lines) == 15 and max(map(len, lines)) < 76
        process.send_signal(signal.SIGINT)
        assert process.wait(40) == 0
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


@pytest.mark.parametrize("flag", ["--json", "--send"])
def test_follow_refuses_what_is_no_table(home, flag):
    assert "--follow" in home.run("status", "--follow", flag, code=2).err
