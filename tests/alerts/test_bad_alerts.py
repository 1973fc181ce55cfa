"""An alert that cannot be worded, drawn or read back still comes, and stops no other."""

import json

import pytest
from support.command import wait_for
from support.post import Post, table, titles
from support.training import RealClock, Trainer, rising

from mlagents_monitor.text.console import Console
from mlagents_monitor.tracking.events import Event, Standing

NO_PICTURES = "from PIL import Image\ndef new(*_, **__): raise RuntimeError('no ink')\nImage.new = new"


def stall(run, now):
    return Event("stalled", now, run, f"/{run}", "launch", seconds=300.0)


def bad_events(now):
    broken = Standing("Walker", 5, None, "reward", 1.0, 1.0, eta_seconds=float("nan"))
    return [
        Event("restarted", now, "bad", "/bad", "launch", error="OSError: disk"),  # It lacks its restart.
        Event("stalled", now, "bad", "/bad", "launch", behaviors=[broken], seconds=float("inf"), error="OSError: disk"),
        Event("slowdown", now, "bad", "/bad", "launch", held_until=1e300, error="OSError: disk"),
    ]


@pytest.mark.parametrize("which", range(2))
@pytest.mark.parametrize("quiet", [False, True])
def test_one_that_cannot_be_worded_comes_in_a_plain_form(unstarted, hook, which, quiet):
    post, now = Post(unstarted, table(hook.url)), unstarted.clock.now
    others = [] if quiet else [stall("good", now)]
    for event in [bad_events(now)[which], *others]:
        unstarted.monitor.tell(event)
    post.deliver()
    assert hook.about("bad", "OSError: disk", "could not word") and not post.unsent()
    assert len(hook.about("good: stalled", "No progress for 5")) == len(others)


@pytest.mark.parametrize("as_json", [False, True])
def test_each_is_printed(capsys, as_json):
    console = Console(as_json)
    for event in bad_events(1.8e9):
        console.event(event)
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 3 and all("bad" in line for line in lines)
    assert (
        not as_json
        or [json.loads(line, parse_constant=pytest.fail)["error"] for line in lines] == ["OSError: disk"] * 3
    )


@pytest.mark.parametrize("damage", ["substr(event, 1, 80)", "replace(event, '300.0', '[]')", "event || x'ff'"])
def test_one_that_is_damaged_in_the_journal_says_what_is_left(unstarted, hook, damage):
    post = Post(unstarted, table(hook.url))
    for run in ("bad", "good"):
        unstarted.monitor.tell(stall(run, unstarted.clock.now))
    unstarted.database.change(f"UPDATE journal SET event = {damage} WHERE seq = 1")
    post.start()
    assert hook.about("/bad was damaged", "stalled") and hook.about("good: stalled") and not post.unsent()


def test_a_chart_that_cannot_be_drawn_is_told_of_and_its_text_comes(home, hook):
    home.tamper(NO_PICTURES)
    home.watch("--notify", hook.url)
    Trainer(home.results / "run", RealClock()).launch().train(rising(10)).exit()
    wait_for(lambda: hook.about("a fault in its charts", "RuntimeError: no ink"))
    assert any("ended early" in title for title in titles(hook))


def test_a_run_whose_record_is_damaged_is_read_again_and_nothing_is_sent_twice(unstarted, hook):
    post = Post(unstarted, table(hook.url))
    trainer = unstarted.trainer().launch().train(rising(5))
    post.deliver()
    unstarted.database.change("UPDATE runs SET record = substr(record, 1, 50)")
    trainer.exit()
    post.start()
    told = [event["event"] for message in hook.messages for event in message["events"]]
    assert (told.count("started"), told.count("ended_early")) == (1, 1) and "damaged" in unstarted.warnings[0][1]
