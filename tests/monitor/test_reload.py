"""The config is read again while the monitor runs."""

import os
import signal
import threading
from functools import partial

import pytest
from support.command import insist, linux_only, wait_for
from support.training import RealClock, Trainer, rising

from mlagents_monitor.config import load
from mlagents_monitor.monitor.daemon import Workers
from mlagents_monitor.monitor.reload import Reloader


class Stepped:
    """A reloader with no thread, and the troubles that it tells."""

    def __init__(self, folder, text):
        self.file, self.told, self.now = folder / "config.toml", [], 1000.0
        self.file.write_text(text)
        self.reloader = Reloader(load(str(self.file)), partial(load, str(self.file)))
        self.reloader.tell = self.told.append
        self.wait()

    def wait(self, steps=2):
        for _ in range(steps):
            self.now += 100
            self.reloader.step(self.now)
        return self.reloader.take().settings if self.reloader.ready else None

    def save(self, text, steps=2):
        self.file.write_text(text)
        return self.wait(steps)


@pytest.fixture
def stepped(tmp_path):
    return Stepped(tmp_path, "stall_after = '1h'")


def test_a_change_is_taken_once_and_a_comment_is_none(stepped):
    assert stepped.save("stall_after = '10m'").stall_after == 600
    assert stepped.wait() is None
    assert stepped.save("stall_after = '10m'  # As before.") is None and not stepped.told


def test_a_file_that_an_editor_has_just_emptied_is_not_read(stepped):
    assert stepped.save("", steps=1) is None
    assert stepped.save("stall_after = '20m'").stall_after == 1200


def test_a_broken_config_is_told_once_until_it_is_mended(stepped):
    assert stepped.save("stal_after = '1m'") is None and stepped.save("stall_after = 1m") is None
    [event] = stepped.told
    assert (event.event, event.cause) == ("trouble", "config_broken") and "Did you mean 'stall_after'" in event.error
    assert stepped.save("stall_after = '1m'").stall_after == 60
    stepped.file.unlink()
    assert stepped.wait() is None and len(stepped.told) == 2


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "is empty"),
        ("# The config of", "sets nothing"),
        ("state_dir = 'elsewhere'", "cannot change its state folder"),
        ("paths = '.'\n[report]\nfile = 'report.html'", "inside the watched"),
        ("[[destination]]\nurl = 'discord://s3cret'", "destination[0].url"),
    ],
    ids=["empty", "cut short", "state", "report", "URL"],
)
def test_what_cannot_be_put_in_force_is_refused(stepped, text, said):
    assert stepped.save(text) is None
    assert said in stepped.told[0].error and "s3cret" not in stepped.told[0].error


def test_a_file_with_a_url_is_read_again_too(stepped, tmp_path):
    stepped.save("[heartbeat]\nurl_file = 'url.txt'", steps=4)
    assert len(stepped.told) == 1
    (tmp_path / "url.txt").write_text("http://127.0.0.1:9/ping")
    assert stepped.wait() and stepped.reloader.setup.heartbeat == "http://127.0.0.1:9/ping"


def test_a_wildcard_takes_in_new_folders_and_drops_none(tmp_path):
    stepped = Stepped(tmp_path, "paths = 'sweep-*'")
    assert stepped.reloader.setup.settings.paths == ()
    (tmp_path / "sweep-1").mkdir()
    assert stepped.wait().paths == (str(tmp_path / "sweep-1"),)
    (tmp_path / "sweep-1").rmdir()
    assert stepped.wait() is None


def test_a_new_worker_waits_for_the_one_that_it_replaces():
    turns, done, has_begun, may_end = {}, [], threading.Event(), threading.Event()
    old, new = Workers(60, turns), Workers(60, turns)
    old.start("sender", lambda: (has_begun.set(), may_end.wait(), done.append(("old", old.beat()))))
    has_begun.wait()
    old.stopping.set()
    new.start("sender", lambda: done.append(("new", new.beat())))
    new.supervise()
    may_end.set()
    assert new.join(10) and done == [("old", False), ("new", True)]


def test_no_alert_is_lost_or_repeated_though_a_send_is_under_way(home, hook):
    first = f"[[destination]]\nname = 'first'\nurl = '{hook.url}?rto=60'\nevents = ['started', 'completed']\n"
    home.config.write_text(first)
    watch = home.watch()
    hook.answering.clear()
    trainer = Trainer(home.results / "run", RealClock(), max_steps=5000).launch().train(rising(3))
    wait_for(lambda: hook.requests)
    home.config.write_text(first + f"[[destination]]\nname = 'second'\nurl = '{hook.url}/2'\nevents = 'completed'")
    assert watch.until("watching", 2)["destinations"] == ["first", "second"]
    assert f"pid {watch.process.pid} " in home.run("watch", "--state-dir", home.state, code=1).err
    hook.answering.set()
    wait_for(lambda: hook.about("started"))
    trainer.train(rising(5)[3:]).exit()
    wait_for(lambda: len(hook.about("completed")) == 2)
    assert len(hook.requests) == 3 and watch.story() == "started completed" and not watch.of("found")


def test_a_run_in_a_folder_that_comes_to_match_is_news(home):
    watch = home.watch(path=f"{home.folder}{os.sep}sweep-*")
    Trainer(home.folder / "new/run", RealClock(), max_steps=3000).launch().train(rising(3)).exit()
    insist(lambda: (home.folder / "new").rename(home.folder / "sweep-1"))
    watch.until("completed")
    assert watch.story() == "started completed"


@linux_only("Windows has no SIGHUP")
def test_sighup_reads_the_config_and_a_broken_one_leaves_the_monitor_running(home):
    watch = home.watch()
    home.config.write_text("```toml")
    watch.process.send_signal(signal.SIGHUP)
    assert watch.until("trouble")["event"] == "trouble"
    wait_for(lambda: watch.said("SIGHUP") and watch.said("code fence"))
    Trainer(home.results / "run", RealClock()).launch()
    watch.until("started")
    assert watch.stop() == 0
