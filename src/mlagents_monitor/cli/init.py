import json
import os
import secrets
import sys
from pathlib import Path

import click

from ..atomic_write import replacing
from ..command_words import quoted
from ..errors import ConfigError, MonitorError
from . import options

GUIDE = """\
  ntfy      In the ntfy app, subscribe to a topic that nobody could guess.
            ntfy://TOPIC    or, on your own server, ntfy://HOST:PORT/TOPIC
  Discord   Channel settings > Integrations > Webhooks > Copy Webhook URL.
            https://discord.com/api/webhooks/ID/TOKEN
  Slack     api.slack.com/apps > Create New App > Incoming Webhooks.
            https://hooks.slack.com/services/T.../B.../...
  Telegram  Send /newbot to @BotFather, and write to your new bot.
            tgram://BOT_TOKEN/CHAT_ID    (@userinfobot tells you your id)
  Mail      Make an app password in your mail account.
            mailto://USER:APP_PASSWORD@gmail.com
            mailtos://USER:PASSWORD@HOST?to=ADDRESS"""

TEMPLATE = """\
# mlagents-monitor. Keep this file to yourself: whoever has a URL below can post in your name.
# `mlagents-monitor init --example` explains every key, and `mlagents-monitor check` shows what is in force.
# A running monitor takes up a change by itself.

# Folders of runs, single runs, or status files.
paths = [{paths}]

# The silence that counts as a stall. By default it follows each run's own rhythm.
# stall_after = "30m"

[regression]
# 2 alerts on half the fall, 0.5 only on twice the fall.
sensitivity = 1.0

[best_model]
# Copy the best checkpoint before the trainer deletes it.
keep = true

# A [[destination]] for each place that alerts go to. How to get a URL:
{guide}
"""
DESTINATION = """
[[destination]]
name = "{name}"
url = {url}
# Without this line it is told of everything.
# events = ["regression", "non_finite", "stalled", "completed", "ended_early", "died"]
# In quiet hours only alarms are sent. The rest comes afterwards, in one message.
{quiet}
# One message about all runs, in place of checkpoint alerts.
{digest}
"""
# The keys that `init` offers, each with its question and the usual answer.
OFFERS = {
    "quiet": ("Quiet hours, in which only alarms are sent", "23:00-07:00"),
    "digest": ("A daily digest in place of checkpoint alerts", "08:00"),
}


@click.command(short_help="Set up alerts, step by step.", epilog=f"\b\nHow to get a URL:\n{GUIDE}")
@options.paths
@options.notify
@click.option("--quiet", metavar="HOURS", help="Send only alarms in these hours, such as 23:00-07:00.")
@click.option("--digest", metavar="TIME", help="Sum up all runs at this time, such as 08:00, and send no checkpoints.")
@click.option("--send", is_flag=True, help="Then send a test alert.")
@click.option("--service", is_flag=True, help="Then keep watching in the background, as `service install` does.")
@click.option("--example", is_flag=True, help="Write nothing, but print a config that explains every key.")
@click.option("--force", is_flag=True, help="Replace a config that is there.")
@click.option("--config", metavar="FILE", help="Where to write it, in place of your config folder.")
@options.verbose
def init(
    paths: tuple[str, ...],
    notify: tuple[str, ...],
    quiet: str | None,
    digest: str | None,
    send: bool,
    service: bool,
    example: bool,
    force: bool,
    config: str | None,
) -> None:
    """Write a config, send a test alert, and start watching in the background.

    On a terminal, and without --notify, it asks about each. Otherwise it does what the flags say.

    \b
    Examples:
      mlagents-monitor init
      mlagents-monitor init results --notify ntfy://a-topic-of-your-own --send --service
    """
    from ..alerts.transport import Transport
    from ..config import default_config_file, destinations, load, reference, values
    from ..config.values import pattern
    from ..service.status import monitor_in
    from .check import send_sample
    from .service import install, is_ready

    if example:
        click.echo(reference.example(), nl=False)
        return
    file = values.path(config, "--config", Path.cwd()) if config else default_config_file()
    if file.exists() and not force:
        raise ConfigError(f"{file} is there already. Edit it, or replace it with --force")
    ask = not notify and sys.stdin is not None and sys.stdin.isatty()
    if not paths:
        found = str(_find_results())
        paths = (click.prompt("The trainer's results folder", found).strip("'\" ") if ask else found,)
    folders = [pattern(path, "PATH", Path.cwd()) for path in paths]
    targets = destinations(None, notify or ([_ask_for_url()] if ask else []))
    for name, value in (("send", send), ("quiet", quiet), ("digest", digest)):
        if value and not targets:
            raise ConfigError(f"--{name} needs a destination. Give --notify URL")
    offers = {"quiet": _offered("quiet", quiet, ask), "digest": _offered("digest", digest, ask)}
    Transport().validate(targets)

    guide = "\n".join(f"#{line}" for line in GUIDE.splitlines())
    text = TEMPLATE.format(paths=", ".join(_quoted(str(folder)) for folder in folders), guide=guide)
    text += "".join(DESTINATION.format(name=target.name, url=_quoted(target.url), **offers) for target in targets)
    _write_private(file, text)

    settings = load(str(file))

    flag = f" --config {quoted(str(file))}" if config else ""
    click.echo(f"Wrote {file}")
    if not targets:
        click.echo(f"It has no destination yet: add one there, or run this with --force --notify URL.\n{GUIDE}")
    if send or (ask and click.confirm("Send a test alert now?", default=True)):
        send_sample(targets)
    else:
        click.echo(f"Send a test alert:  mlagents-monitor check --send{flag}")
    question = "Keep watching in the background, from now on and at every login?"
    if service or (ask and is_ready() and click.confirm(question, default=True)):
        install((), str(file), None)
    elif not config and (running := monitor_in(settings.state_dir, settings.config_id)):
        click.echo(f"A monitor is running (pid {running.pid}), and now uses this config with its own flags.")
    else:
        click.echo(f"Start watching:     mlagents-monitor watch{flag}")
        click.echo(f"In the background:  mlagents-monitor service install{flag}")


def _find_results() -> Path:
    here = Path.cwd()
    near = [here / "results", *sorted(here.glob("*/results")), *(parent / "results" for parent in here.parents)]
    return next((folder for folder in near if os.path.isdir(folder)), near[0])


def _ask_for_url() -> str:
    from ..alerts.transport import Transport
    from ..config import destinations

    click.echo(f"\nWhere should alerts go?\n{GUIDE}\n")
    while url := click.prompt("Paste a URL, or press Enter for a new ntfy topic", "", show_default=False).strip("'\" "):
        try:
            Transport().validate(destinations(None, [url]))
            return str(url)
        except ConfigError as error:
            click.echo(str(error).partition(": ")[2])
    topic = f"mlagents-{secrets.token_hex(6)}"
    click.echo(f"In the ntfy app, subscribe to the topic {topic}")
    return f"ntfy://{topic}"


def _offered(key: str, given: str | None, ask: bool) -> str:
    """The config's line for one of OFFERS. It is a comment unless that is wanted."""
    from ..config.values import quiet_hours, time_or_interval

    question, usual = OFFERS[key]
    check = quiet_hours if key == "quiet" else time_or_interval
    if given:
        check(given, f"--{key}")
    while ask and given is None:
        answer = click.prompt(f"{question}? Type yes for {usual}, or your own", "no").strip("'\" ")
        given = {"y": usual, "yes": usual, "n": "", "no": ""}.get(answer.lower(), answer)
        try:
            if given:
                check(given, key)
        except ConfigError as error:
            click.echo(str(error).partition(": ")[2])
            given = None
    return f"{key} = {_quoted(given)}" if given else f'# {key} = "{usual}"'


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # A JSON string is a TOML string.


def _write_private(file: Path, text: str) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file) as [draft]:
            draft.touch(0o600, exist_ok=False)
            draft.write_text(text, "utf-8")
    except OSError as error:
        raise MonitorError(f"cannot write {file}: {error.strerror}. Choose another place with --config") from error
