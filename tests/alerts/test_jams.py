"""No alert waits for ever behind another, and none is dropped, reordered or repeated without end."""

import json
from contextlib import closing
from email.utils import formatdate

import pytest
from support.command import Home
from support.post import InProcess, Post, table, titles
from support.training import rising
from support.webhook import Webhook

from mlagents_monitor.alerts.services import seconds_until
from mlagents_monitor.config import Destination
from mlagents_monitor.text.messages import Message

CALM = "stall_after = '30d'\n"


@pytest.fixture
def post(unstarted, hook):
    return Post(unstarted, CALM + table(hook.url))


@pytest.mark.parametrize("status", [400, 500])
def test_a_message_that_is_always_refused_is_set_aside_and_the_next_gets_through(unstarted, hook, post, status):
    hook.refuses, hook.refusal = lambda body: b"odd-one" in body, status
    unstarted.trainer("odd-one").launch()
    post.wait(3000, every=400)
    assert post.states() == [("odd-one", "started", "failed")]
    unstarted.trainer("later").launch()
    post.deliver()
    assert titles(hook)[0] == "later: started" and ("odd-one", "started", "set_aside") in post.states()
    assert len(hook.about("refuses an alert", f"HTTP {status}")) == 1
    unstarted.trainer("last").launch()
    post.deliver()
    assert titles(hook)[-1] == "last: started"


def test_what_is_set_aside_is_in_the_log_is_tried_rarely_and_is_never_dropped(unstarted, hook, post):
    hook.refuses = lambda body: b"odd-one" in body
    for name in ("odd-one", "later"):
        unstarted.trainer(name).launch()
        post.wait(30, every=10)
    (unstarted.folder / "home").mkdir()
    shown = Home(unstarted.folder / "home").run("log", "--state-dir", unstarted.state).out
    assert "set aside for hook, will retry: the service refused the message (HTTP 413)" in shown
    tries = len(hook.requests)
    post.wait(86400, every=1800)
    assert 3 < len(hook.requests) - tries < 10
    post.deliver(after=40 * 86400)
    hook.refuses = lambda body: False
    post.start()
    assert hook.about("odd-one: started") and post.unsent() == {}


def test_in_a_backlog_only_the_refused_alert_is_set_aside(unstarted, hook, post):
    hook.status = 503
    unstarted.trainer("a").launch().exit()
    unstarted.trainer("b").launch().train(rising(20) + [0] * 3, 5).exit()
    unstarted.trainer("c").launch().exit()
    post.deliver()
    hook.status, hook.refuses = 200, lambda body: b'"regression"' in body
    post.wait(60, every=10)
    assert [row for row in post.states() if row[2] != "sent"] == [("b", "regression", "set_aside")]


@pytest.mark.parametrize("status", [400, 401, 404, 429, 500, 503])
def test_an_outage_of_the_whole_service_sets_nothing_aside_and_keeps_the_order(unstarted, hook, post, status):
    hook.status = status
    for name in ("first", "second", "third"):
        unstarted.trainer(name).launch().exit()
        post.wait(900, every=300)
    assert {state for _, _, state in post.states()} == {"failed"}
    hook.status = 200
    post.deliver(after=300)
    [message] = hook.messages
    assert [event["run"] for event in message["events"]] == ["first"] * 3 + ["second"] * 3 + ["third"] * 3


def test_a_service_that_takes_less_than_apprise_knows_gets_the_main_facts(unstarted, hook, post):
    hook.refuses = lambda body: len(json.loads(body)["message"]) > 300
    unstarted.trainer().launch().train(rising(20) + [0] * 3, 5).exit()
    post.wait(1200, every=100)
    assert hook.about("regression") and hook.about("ended early") and post.unsent() == {}


def test_retry_after_outlasts_a_change_of_the_config_but_not_of_the_url(unstarted, hook, post):
    hook.status, hook.headers = 429, {"Retry-After": "3600"}
    unstarted.trainer().launch()
    post.deliver()
    hook.status = 200
    post.start("stall_after = '20d'\n" + table(hook.url))
    post.deliver(after=600)
    assert len(hook.requests) == 1
    post.start(table(f"{hook.url}/other"))
    assert titles(hook) == ["run: started"]


def test_retry_after_is_obeyed_even_when_there_is_more_news(unstarted, hook, post):
    hook.status, hook.headers = 429, {"Retry-After": "900"}
    trainer = unstarted.trainer().launch()
    post.deliver()
    hook.status = 200
    trainer.exit()
    post.wait(800, every=100)
    assert len(hook.requests) == 1
    post.deliver(after=100)
    assert titles(hook) == ["run: ended early"]


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("7", 7),
        ("1.5", 1.5),
        (formatdate(1120, usegmt=True), 120),
        ("-3", 0),
        ("nan", 0),
        ("inf", 0),
        ("soon", 0),
        ("", 0),
    ],
)
def test_retry_after_is_seconds_or_a_date(header, seconds):
    assert seconds_until(header, now=1000) == seconds


def test_a_service_that_answers_after_apprises_4_seconds_gets_the_alert_once(hook):
    hook.delay = 4.2
    assert InProcess().send(Destination("hook", hook.url), Message("title", "text")) is None


def test_a_service_that_takes_the_message_and_never_answers_gets_it_ever_more_rarely(unstarted, hook):
    hook.answering.clear()
    post = Post(unstarted, CALM + table(f"{hook.url}?rto=0.05"))
    trainer = unstarted.trainer().launch()
    post.wait(6 * 3600, every=300)
    assert 5 < len(hook.requests) < 16
    trainer.exit()
    post.deliver(after=300)
    assert post.states()[-1] == ("run", "ended_early", "failed")  # News gets a try without that long wait.


def test_a_destination_that_fails_for_an_hour_is_told_to_the_others_once(unstarted, hook):
    with closing(Webhook()) as other:
        hook.status = 404
        post = Post(unstarted, CALM + table(hook.url, "phone") + table(other.url, "mail"))
        unstarted.trainer().launch()
        post.wait(3000, every=600)
        post.start()
        assert titles(other) == ["run: started"]
        post.wait(4 * 3600, every=1200)
        [trouble] = other.messages[1:]
        assert "phone has failed for an hour" in trouble["message"] and "HTTP 404" in trouble["message"]
        assert trouble["events"][0]["cause"] == "destination_failing" and "s3cret" not in json.dumps(trouble)
        hook.status = 200
        post.deliver(after=300)
        assert titles(hook) == ["run: started"]


def test_two_short_outages_an_hour_apart_are_no_trouble(unstarted, hook, post):
    for name in ("a", "b"):
        hook.status = 503
        unstarted.trainer(name).launch()
        post.deliver()
        hook.status = 200
        post.wait(7200, every=3600)
    assert titles(hook) == ["a: started", "b: started"] and not unstarted.of("trouble")


def test_a_crash_of_the_process_that_checks_urls_exits_1_so_that_a_supervisor_restarts(home):
    home.tamper("import os, sys\nif 'mlagents_monitor.alerts.sender' in sys.orig_argv: os._exit(9)")
    assert "crashed" in home.run("watch", "--notify", "json://127.0.0.1:9/", code=1).err
