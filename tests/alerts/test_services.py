"""Real mailpit and ntfy servers, and what Apprise posts for the chat services, all on loopback."""

import json
import os
import re
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from urllib.request import urlopen

import pytest
from msgspec import structs
from support.command import wait_for
from support.training import RealClock, Trainer, rising

from mlagents_monitor.alerts import sender
from mlagents_monitor.text.messages import compose, sample

RUN = "@everyone _a_ [x](y) é走"
BEHAVIOR = "<!channel> <b>*w*</b> <@123> @here"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def get(url):
    with suppress(OSError), urlopen(url, timeout=5) as response:
        return response.read()


@pytest.fixture
def serve(tmp_path):
    servers = []

    def serve(program, *arguments, ready):
        if not shutil.which(program):
            assert not os.getenv("REQUIRE_SERVERS"), f"{program} is not installed"
            pytest.skip(f"{program} is not installed")
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        servers.append(subprocess.Popen([program, *map(str, arguments)], cwd=tmp_path, **quiet))
        wait_for(lambda: get(ready))

    yield serve
    for server in servers:
        server.kill()
        server.wait()


def collapse(home, url):
    watch = home.watch("--notify", url)
    Trainer(home.results / RUN, RealClock()).launch().train(rising(20) + [0] * 3, 5)
    return watch


def test_mail_arrives_with_its_chart(home, serve):
    smtp, web = free_port(), f"127.0.0.1:{free_port()}"
    api = f"http://{web}/api/v1"
    serve("mailpit", "--smtp", f"127.0.0.1:{smtp}", "--listen", web, "--disable-version-check", ready=f"{api}/messages")
    collapse(home, f"mailto://127.0.0.1:{smtp}?from=monitor@example.com&to=me@example.com")
    [found] = wait_for(lambda: json.loads(get(f"{api}/search?query=subject:regression"))["messages"])
    mail = json.loads(get(f"{api}/message/{found['ID']}"))
    assert mail["Subject"] == f"{RUN}: reward regression" and "Walker fell to 0" in mail["Text"]
    assert get(f"{api}/message/{found['ID']}/part/{mail['Attachments'][0]['PartID']}").startswith(b"\x89PNG")


@pytest.mark.parametrize("takes_files", [True, False])
def test_ntfy_gets_the_text_and_if_it_can_the_chart(home, serve, takes_files):
    address = f"127.0.0.1:{free_port()}"
    files = ["--attachment-cache-dir", home.folder / "files", "--base-url", f"http://{address}"] * takes_files
    serve("ntfy", "serve", "--listen-http", address, *files, ready=f"http://{address}/v1/health")
    collapse(home, f"ntfy://{address}/training")

    def regressions():
        time.sleep(0.5)  # Or ntfy's rate limit would turn this reader away.
        notes = map(json.loads, get(f"http://{address}/training/json?poll=1").splitlines())
        return [note for note in notes if "regression" in note.get("title", "")]

    [note] = wait_for(regressions)
    assert "é走" in note["title"] and "Walker fell to 0" in note["message"]
    assert ("attachment" in note) == takes_files and note["priority"] == 4

    path = r"kept at C:\Users\nina\runs\new"
    assert sender.send(f"ntfy://{address}/paths", structs.replace(sample("box"), body=path)) is None
    assert wait_for(lambda: time.sleep(0.1) or get(f"http://{address}/paths/json?poll=1")).count(b"\n") == 1
    assert json.loads(get(f"http://{address}/paths/json?poll=1"))["message"] == path


@pytest.fixture
def longest(watcher):
    """The longest message that a backlog gives, full of markup."""
    watcher.trainer(RUN).launch().train(rising(20) + [0] * 3, 5)
    watcher.look()
    [event] = watcher.of("regression")
    event.behavior.name = BEHAVIOR
    message, _ = compose([event] * 40, watcher.clock.now, backlog=True)
    assert 1500 < len(message.title + message.body) < 1800
    return message


def redirect(monkeypatch, hook, url, attribute):
    monkeypatch.setattr(type(sender.apprise.Apprise.instantiate(url)), attribute, f"http://{hook.address}/")


def test_discord_gets_at_most_2000_characters_with_no_mention_or_markup(monkeypatch, hook, longest):
    url = f"discord://123456789012/{'a' * 40}"
    redirect(monkeypatch, hook, url, "notify_url")
    assert sender.send(url, longest) is None
    text, picture = hook.accepted
    content = json.loads(text)["content"]
    assert len(content) <= 2000 and b"\x89PNG" in picture
    assert content.count("fell to") == longest.body.count("fell to")
    assert not re.search(r"@(everyone|here|\d)", content) and not re.search(r"(?<!\\)[_*<\[]", content)


def test_slack_gets_no_control_sequence(monkeypatch, hook, longest):
    url = "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ"
    redirect(monkeypatch, hook, url, "webhook_url")
    hook.answer = b"ok"
    assert sender.send(url, longest) is None
    [attachment] = hook.messages[0]["attachments"]
    assert "&lt;" in attachment["text"] and "<" not in attachment["text"] and len(attachment["text"]) <= 4000


def test_telegram_gets_at_most_4096_characters_with_names_escaped(monkeypatch, hook, longest):
    url = "tgram://123456789:abcdefg_hijklmnop/100"
    redirect(monkeypatch, hook, url, "notify_url")
    assert sender.send(url, longest) is None
    [text] = [json.loads(body)["text"] for body in hook.accepted if body.startswith(b"{")]
    assert len(text) <= 4096 and re.findall("<[^>]*>", text) == ["<b>", "</b>"]
    assert any(b"\x89PNG" in body for body in hook.accepted)
