"""Each service gets text that fits it and stays as it was written. All go to a stand-in on loopback."""

import json
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import parse_qs

import pytest
from support.command import wait_for
from support.post import Post, table
from support.training import rising

from mlagents_monitor.alerts import sender
from mlagents_monitor.config import destinations, load
from mlagents_monitor.errors import ConfigError
from mlagents_monitor.store import Database, Journal, Outbox
from mlagents_monitor.text.messages import Message, sample
from mlagents_monitor.tracking.events import Event

DISCORD = f"discord://123456789012/{'a' * 40}"
TWILIO = f"twilio://AC{'a' * 32}:{'b' * 32}@15551230000/15551231111"


@pytest.fixture
def redirected(monkeypatch, hook):
    def redirected(url, attribute="notify_url"):
        service = type(sender.apprise.Apprise.instantiate(url))
        monkeypatch.setattr(service, attribute, f"http://{hook.address}/")
        monkeypatch.setattr(service, "request_rate_per_sec", 0)
        return url

    return redirected


def test_a_text_message_has_160_characters_main_facts_first_and_a_backlog_loses_no_alarm(unstarted, hook, redirected):
    post = Post(unstarted, table(redirected(TWILIO, "notify_sms_url"), events=["regression", "ended_early"]))
    unstarted.trainer("worm").launch().train([100] * 20 + [0] * 3, 5)
    post.deliver()
    hook.status = 503
    for name in "abcdef":
        unstarted.trainer(f"run-{name}").launch().train(rising(5)).exit()
    post.deliver()
    hook.status = 200
    post.deliver(after=10)
    texts = [parse_qs(body.decode())["Body"][0] for body in hook.accepted]
    assert texts[0].startswith("worm: reward regression\r\nWalker fell to 0 from a best of 100")
    assert all(len(text) <= 160 for text in texts) and len(texts) <= 5 and post.unsent() == {}
    assert all(f"run-{name}: ended early" in "".join(texts) for name in "abcdef")


def test_a_message_that_cannot_be_written_anew_is_cut_to_fit(hook, redirected):
    assert sender.send(redirected(DISCORD), Message("title", "_" * 1700)) is None
    assert 1900 < len(json.loads(hook.accepted[0])["content"]) <= 2000


def test_discords_text_is_not_repeated_when_its_chart_fails(hook, redirected):
    hook.refuses = lambda body: b"\x89PNG" in body
    for hook.refusal in (413, 503):
        assert sender.send(redirected(DISCORD), sample("box")) is None
    assert len(hook.accepted) == 2


def test_discords_rate_limit_is_waited_out_by_the_monitor_and_not_in_the_sending_process(hook, redirected):
    hook.status, hook.headers = 429, {"Retry-After": "600"}
    outcome = sender.attempt(redirected(DISCORD), sample("box"))
    assert (outcome.verdict, outcome.retry_after, len(hook.requests)) == ("down", 600, 1)


@pytest.mark.parametrize("query", ["", "?format=markdown"])
def test_mattermost_gets_markup_escaped_once(hook, query):
    assert sender.send(f"mmost://{hook.address}/token{query}", Message("a_b", "c_d @all")) is None
    text = hook.messages[0]["text"]
    assert "a\\_b" in text and "c\\_d @\u200ball" in text and "\\\\" not in text


def test_where_nobody_can_be_called_an_at_sign_is_left_alone(hook):
    assert sender.send(hook.url, Message("lr@3e-4", "me@box")) is None
    assert hook.about("lr@3e-4", "me@box")


def test_a_chat_that_is_gone_does_not_flood_the_other_chats_of_its_url(unstarted, hook, redirected):
    hook.refuses, hook.refusal = lambda body: json.loads(body)["chat_id"] == 200, 400
    post = Post(unstarted, "stall_after = '1d'\n" + table(redirected("tgram://123456789:abcdefg_hijklmnop/100/200")))
    unstarted.trainer().launch()
    post.wait(3000, every=300)
    assert sum(b"started" in body for body in hook.accepted) == 3 and post.unsent() == {}
    assert [event.cause for event in unstarted.of("trouble")] == ["sent_in_part"]


def test_telegram_with_no_chat_is_refused_before_anything_is_sent():
    assert "CHAT_ID" in sender.problem_with("tgram://123456789:abcdefg_hijklmnop")


def test_a_webhook_gets_the_events_fields_as_data_beside_its_own_extras(unstarted, hook):
    post = Post(unstarted, table(f"{hook.url}?:team=rl", events="regression"))
    unstarted.trainer().launch().train([100] * 20 + [0] * 3)
    post.deliver()
    [message] = hook.messages
    [event] = message["events"]
    assert (event["event"], event["behavior"], event["value"], event["best"]) == ("regression", "Walker", 0, 100)
    assert event["id"] == unstarted.of("regression")[0].id and message["team"] == "rl"


@pytest.mark.parametrize("between", [",", ", ", " ", ";"])
def test_several_urls_in_one_string_are_destinations_of_their_own(between):
    urls = ["mailto://127.0.0.1?to=a@example.com,b@example.com", "ntfy://127.0.0.1/a?click=http://127.0.0.1/"]
    assert [destination.url for destination in destinations(None, [between.join(urls)])] == urls


def configured(folder, text):
    (folder / "config.toml").write_text(f"[[destination]]\nname = 'mine'\n{text}")
    return destinations(load(str(folder / "config.toml")))


def test_each_url_of_an_apprise_config_file_is_a_destination(tmp_path, hook):
    (tmp_path / "apprise.yml").write_text(
        f"urls:\n  - {hook.url}:\n      tag: lab\n  - json://127.0.0.1:9/b:\n      tag: lab\n  - json://127.0.0.1:9/c\n"
    )
    first, second = configured(tmp_path, "apprise_config = 'apprise.yml'\napprise_tags = 'lab'\nremind = '1h'")
    assert first.name.startswith("mine/json-") and first.name != second.name and second.remind == 3600
    assert sender.send(first.url, Message("title", "text")) is None and hook.about("title")


def test_a_bad_line_or_a_missing_apprise_config_file_is_named_without_its_url(tmp_path):
    with pytest.raises(ConfigError, match="apprise_config: cannot read"):
        configured(tmp_path, "apprise_config = 'urls'")
    for bad in ("discord://s3cret", "s3cret://a", "s3cret !"):
        (tmp_path / "urls").write_text(f"json://127.0.0.1:9/a\n{bad}\n")
        urls, problem = sender.urls_in(str(tmp_path / "urls"), [])
        assert not urls and "cannot use" in problem and "s3cret" not in problem


def test_a_destination_from_an_apprise_config_file_is_the_same_at_each_reading(tmp_path, monkeypatch):
    copies = ",".join(f"{name}@example.com" for name in "abcdefgh")
    (tmp_path / "urls").write_text(f"mailto://u:p@127.0.0.1:9?from=me@example.com&cc={copies}\n")
    readings = []
    for seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        readings.append(configured(tmp_path, "apprise_config = 'urls'"))
    assert readings[0] == readings[1]


LOGIN = "mailto://127.0.0.1:9?user=me@example.com&pass=a%3Bb&from=me@example.com"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("urls", f"# mine\nlab, home = {LOGIN}\r\n"),
        ("urls", f"{LOGIN}\ninclude ./other"),
        ("urls.yml", "include: other"),
        ("urls.yml", f"urls:\n- {LOGIN}"),
        (
            "urls.yml",
            "urls:\n- mailto://127.0.0.1:9?from=a@b.org:\n    user: me@example.com\n    password: a;b\n    tag: lab",
        ),
        ("urls.yml", f"urls:\n- {LOGIN}:\n  - to: a@example.com\n  - to: b@example.com"),
    ],
)
def test_a_mail_login_in_an_apprise_config_file_stays_as_it_is_written(tmp_path, name, text):
    (tmp_path / "other").write_text(LOGIN)
    (tmp_path / name).write_text(text)
    urls, _ = sender.urls_in(str(tmp_path / name), [])
    services = [sender._service(url) for url, _ in urls]
    assert {(service.user, service.password) for service in services} == {("me@example.com", "a;b")}
    assert len({str(service.targets) for service in services}) == max(1, text.count("- to:"))


@pytest.mark.parametrize(
    "url",
    [
        "mailto://127.0.0.1:9?user=me&pass=a;b=c;&to=you@example.com",
        "mailto://127.0.0.1:9?user=me;pass=a;b=c;;to=you@example.com",
        "mailto://me:a;b=c;@127.0.0.1:9?to=you@example.com",
    ],
)
def test_a_semicolon_is_part_of_a_password(url):
    [destination] = destinations(None, [f"{url}&from=me@example.com"])
    service = sender._service(destination.url)
    assert (service.user, service.password, service.targets) == ("me", "a;b=c;", [(False, "you@example.com")])


def test_a_url_in_an_apprise_config_file_is_named_as_written_and_gets_what_waited_for_its_former_name(home, hook):
    (home.folder / "urls").write_text(hook.url)
    home.config.write_text("[[destination]]\napprise_config = 'urls'")
    former = destinations(None, [sender._service(hook.url).url()])[0].name
    home.state.mkdir()
    with closing(Database(home.state, Path.unlink)) as database:
        Journal(database).append(Event("died", time.time(), "worm", "/worm", "launch"), [former], time.time())
        home.watch()
        wait_for(lambda: not Outbox(database).unsent())
        [delivery] = Journal(database).deliveries(1)
    assert hook.about("died") and delivery.destination == destinations(None, [hook.url])[0].name != former
