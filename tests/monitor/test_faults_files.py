"""Faults of files and file events, against the running command."""

import ctypes
import itertools
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

import pytest
from support.command import insist, linux_only, wait_for
from support.training import REWARD, RealClock, Trainer, rising, scalar

PIDS = itertools.count(1000, 10)  # Two launches with one pid in one second would be one run, renamed.


def trainer_in(folder, max_steps=5000):
    return Trainer(folder, RealClock(), max_steps=max_steps, pid=next(PIDS))


def whole_run(watch, folder):
    trainer_in(folder).launch().train(rising(5)).exit()
    wait_for(lambda: [event for event in watch.of("completed") if event["run"] == folder.name])


def test_a_root_that_is_missing_then_deleted_and_made_again(home):
    root = home.folder / "not/yet"
    watch = home.watch(path=root)
    whole_run(watch, root / "one")
    insist(lambda: shutil.rmtree(root))
    whole_run(watch, root / "two")
    assert (watch.story(), watch.errors) == ("started completed started completed", [])


@linux_only("making a symlink takes a privilege on Windows")
def test_a_root_and_a_run_that_are_symlinks(home):
    (home.folder / "link").symlink_to(home.results)
    (home.results / "loop").symlink_to(home.folder)
    watch = home.watch(path=home.folder / "link")
    whole_run(watch, home.results / "one")
    trainer_in(home.folder / "far").launch()
    (home.results / "near").symlink_to(home.folder / "far")
    assert watch.until("started", 2)["run"] == "near"


@linux_only("Windows has no permission bits")
def test_a_root_that_is_unreadable_for_a_while(home):
    def obey_permissions():  # Even as root.
        for capability in (1, 2):
            ctypes.CDLL(None).prctl(24, capability, 0, 0, 0)

    watch = home.watch("--poll", "0.2s", "--stall-after", "2s", preexec_fn=obey_permissions)
    trainer = trainer_in(home.results / "run").launch().train(rising(2))
    watch.until_step(2000)
    home.results.chmod(0)
    time.sleep(3)
    home.results.chmod(0o755)
    trainer.train(rising(3)).exit()
    watch.until("completed")
    assert watch.story() == "started completed" and watch.said("Permission denied")
    assert len(watch.errors) == len(set(watch.errors)) <= 2


def test_a_renamed_run_is_not_told_again(home):
    watch = home.watch()
    trainer = trainer_in(home.results / "old", max_steps=9000).launch().train(rising(5), 2).exit()
    watch.until("ended_early")
    trainer.folder = insist(lambda: trainer.folder.rename(home.results / "new"))
    trainer.status = trainer.folder / "run_logs/training_status.json"
    trainer.launch().train([80] * 4).exit()
    assert watch.until("completed")["run"] == "new"
    assert watch.story() == "started ended_early resumed completed" and len(watch.of("checkpoint")) == 4


def test_a_deleted_run_is_quiet(home):
    watch = home.watch("--stall-after", "2s")
    trainer = trainer_in(home.results / "run").launch().train(rising(2))
    watch.until_step(2000)
    insist(lambda: shutil.rmtree(trainer.folder))
    time.sleep(3.5)
    assert (watch.story(), watch.errors) == ("started", [])


def test_a_run_that_is_copied_in_is_one_message(home, hook):
    watch = home.watch("--notify", hook.url)
    # By our clock it was not launched just now, or its first files would be taken for a run that trains.
    source = Trainer(home.folder / "far", RealClock(120)).launch().train(rising(20) + [0] * 5, 5).exit()
    shutil.copytree(source.folder, home.results / "run", copy_function=shutil.copyfile)
    wait_for(lambda: hook.about("ended early", "regression"))
    assert watch.story() == "started regression ended_early" and len(hook.messages) == 1


@pytest.mark.parametrize("how", ["truncated", "replaced"])
def test_a_sync_tool_repeats_nothing(home, how):
    watch = home.watch()
    trainer = trainer_in(home.results / "run", max_steps=30_000).launch().train(rising(20) + [0] * 4)
    watch.until_step(24_000)
    content = trainer.events.read_bytes()
    if how == "truncated":
        os.truncate(trainer.events, len(content) // 2)
        time.sleep(0.5)
        trainer.append(content[len(content) // 2 :])
    else:
        temporary = trainer.events.with_name(f".{trainer.events.name}.Xy12")
        temporary.write_bytes(content)
        insist(lambda: temporary.replace(trainer.events))
    trainer.train([0] * 6).exit()
    watch.until("completed")
    assert [event["step"] for event in watch.of("progress")] == [*range(1000, 31_000, 1000)]
    assert (watch.story(), watch.errors) == ("started regression completed", [])


def test_an_earlier_launch_that_arrives_late_does_not_end_the_run(home):
    watch = home.watch()
    far = trainer_in(home.folder / "far").launch().train(rising(5)).exit()
    time.sleep(1.1)
    trainer = trainer_in(home.results / "run", max_steps=7000).launch().train(rising(2))
    watch.until_step(2000)
    shutil.copytree(far.folder, trainer.folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    time.sleep(1)
    trainer.train([60])
    watch.until_step(3000)
    assert watch.story() == "started"


def test_a_bad_checksum_is_skipped_with_one_warning_once_a_good_record_follows(home):
    watch = home.watch()
    trainer = trainer_in(home.results / "run").launch().train(rising(1))
    trainer.append(scalar(time.time(), 1500, REWARD, 1)[:-2] + b"??")
    watch.until_step(1000)
    time.sleep(0.5)
    assert watch.errors == []
    trainer.train(rising(4)).exit()
    watch.until("completed")
    assert len(watch.errors) == 1 and watch.said(trainer.events.name) and len(watch.of("progress")) == 5


def test_with_no_file_events_the_sweep_finds_it_all(home):
    home.tamper("from watchdog.observers.api import EventEmitter\nEventEmitter.queue_event = lambda *_: None")
    watch = home.watch()
    whole_run(watch, home.results / "run")
    assert watch.story() == "started completed"


@linux_only("inotify is Linux's")
def test_at_the_inotify_limit_there_is_one_warning(home):
    home.tamper("""
import ctypes
from watchdog.observers import inotify_c
def refuse(*_):
    ctypes.set_errno(28)
    return -1
inotify_c.inotify_add_watch = refuse
""")
    watch = home.watch()
    whole_run(watch, home.results / "run")
    assert len(watch.errors) == 1 and watch.said("inotify watch limit")


def test_a_dead_observer_thread_is_replaced(home):
    home.tamper("""
import sys
from watchdog.observers.api import BaseObserver
dispatch, calls = BaseObserver.dispatch_events, []
def die_once(self, *arguments):
    if not calls:
        calls.append(self)
        sys.exit()
    if len(calls) == 1:
        calls.append(print("replaced", file=sys.stderr, flush=True))
    dispatch(self, *arguments)
BaseObserver.dispatch_events = die_once
""")
    watch = home.watch()
    wait_for(lambda: watch.said("replaced"))
    whole_run(watch, home.results / "run")


@linux_only("inotify is Linux's")
def test_a_unity_project_is_observed_without_its_library(home):
    for name in ("Assets", *(f"Library/PackageCache/{number}" for number in range(300))):
        (home.folder / "game" / name).mkdir(parents=True)
    watch = home.watch(path=home.folder / "game")
    trainer_in(home.folder / "game/results/run").launch()
    assert watch.until("started")["run"] == "results/run"

    def watches():
        with suppress(OSError):
            return sum(
                info.read_text().count("inotify wd") for info in Path(f"/proc/{watch.process.pid}/fdinfo").iterdir()
            )

    assert wait_for(watches) < 10
