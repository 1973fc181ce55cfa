import os
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..errors import ConfigError, MonitorError, without_urls
from ..service import NAME
from ..text.numbers import plain
from . import options

if TYPE_CHECKING:
    from ..config import Settings
    from ..service.supervisor import Supervisor

OTHER_WAYS = "Run `mlagents-monitor watch` in a terminal instead, or see docs/reference/background.md"


@click.command(short_help="Keep the monitor running in the background.")
@click.argument("action", type=click.Choice(["install", "status", "restart", "remove", "show"]), default="show")
@options.paths
@options.config
@options.state_dir
@options.verbose
def service(action: str, paths: tuple[str, ...], config: str | None, state_dir: str | None) -> None:
    """Run `watch` in the background: it starts when you log in, and again after a failure.

    This uses systemd on Linux, Task Scheduler on Windows and launchd on macOS, and needs no administrator.
    `show` prints what is installed, or else what `install` would write.

    \b
    Examples:
      mlagents-monitor service install
      mlagents-monitor service status
      mlagents-monitor service remove
    """
    supervisor = _supervisor()
    if action == "install":
        install(paths, config, state_dir)
    elif action == "show":
        _show(supervisor, paths, config, state_dir)
    elif not supervisor.file().exists():
        if action == "restart":
            raise MonitorError(f"the service is not installed. Run `{NAME} service install`")
        click.echo("The service is not installed.")
        if action == "status":
            click.echo(f"A monitor with no console writes its warnings to {_default_log()}")
            _show_monitor(paths, config, state_dir)
    elif action == "status":
        _status(supervisor)
    elif action == "restart":
        _restart(supervisor)
    else:
        _remove(supervisor)


def can_install() -> bool:
    return shutil.which(_supervisor().PROGRAM) is not None


def is_ready() -> bool:
    """Whether the system's supervisor answers.

    A container, or WSL, can have the program and no supervisor behind it.
    """
    try:
        return can_install() and (sys.platform != "linux" or bool(_supervisor().state()))
    except MonitorError:
        return False


def install(paths: tuple[str, ...], config: str | None, state_dir: str | None) -> None:
    from ..config.values import for_other_programs
    from ..service.status import START_TAKES, how_it_started, monitor_in
    from ..service.supervisor import own_search_path

    supervisor = _supervisor()
    if not can_install():
        raise MonitorError(f"this machine has no {supervisor.TITLE}. {OTHER_WAYS}")
    settings = _checked(paths, config, state_dir)
    text, file = supervisor.definition(_arguments(settings, paths, state_dir), own_search_path()), supervisor.file()
    in_the_way = None if file.exists() else monitor_in(settings.state_dir, settings.config_id)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, supervisor.ENCODING, "surrogateescape")
    click.echo(f"Wrote {for_other_programs(file)}")
    for line in (*supervisor.advice(_variables(settings)), *_program_warnings(supervisor, settings)):
        click.echo(line)
    asked = time.time()
    try:
        supervisor.install()
    except MonitorError as error:
        raise MonitorError(f"the service was not started. {error}. {OTHER_WAYS}") from error
    click.echo(how_it_started(supervisor, settings.state_dir, asked, 0 if in_the_way else START_TAKES))


def warnings_for(settings: "Settings") -> list[str]:
    """Say where the service, if it has this config, would not run the programs that this shell would."""
    if not any(action.command for action in settings.actions) or not (supervisor := _supervisor()).file().exists():
        return []
    from ..config import default_config_file

    config = _installed_with(supervisor)[1] or default_config_file()
    is_its_config = settings.file and os.path.realpath(config) == os.path.realpath(settings.file)
    return list(_program_warnings(supervisor, settings)) if is_its_config else []


def _program_warnings(supervisor: "Supervisor", settings: "Settings") -> Iterator[str]:
    search_path = supervisor.search_path_in(_installed(supervisor))
    cure = f"Give its whole path, or run `{NAME} service install` in a shell that finds it."
    for action in settings.actions:
        if not action.command:
            continue
        name, theirs = plain(without_urls(action.command[0])), action.program_on(search_path or os.defpath)
        if not theirs:
            yield f"The service {'does' if search_path else 'may'} not find {name}, the program of an action. {cure}"
        elif (ours := action.program_on(None)) and ours != theirs:
            yield plain(f"For {name}, the service runs {theirs}, and this shell runs {ours}. {cure}")


def _restart(supervisor: "Supervisor") -> None:
    from ..service.status import START_TAKES, how_it_started

    asked = time.time()
    supervisor.restart()
    try:
        click.echo(how_it_started(supervisor, _checked(*_installed_with(supervisor)).state_dir, asked, START_TAKES))
    except ConfigError as error:
        click.echo(_cannot_start(error))


def _supervisor() -> "Supervisor":
    from ..service import launchd, systemd, task_scheduler

    by_system: dict[str, Supervisor] = {"win32": task_scheduler, "darwin": launchd}
    return by_system.get(sys.platform, systemd)


def _load(paths: tuple[str, ...], config: str | None, state_dir: str | None) -> "Settings":
    from ..config import load

    return load(config, paths, state_dir)


def _checked(paths: tuple[str, ...], config: str | None, state_dir: str | None) -> "Settings":
    """Raises the ConfigError with which the service's `watch` would exit."""
    from ..alerts.transport import Transport
    from ..config.destinations import checked_for_a_service

    settings = _load(paths, config, state_dir)
    settings.refuse_writing_under_runs()
    Transport().validate(checked_for_a_service(settings))
    return settings


def _arguments(settings: "Settings", paths: tuple[str, ...], state_dir: str | None) -> list[str]:
    """What the config says stays out of these, so that an edit of it takes effect."""
    settings.refuse_writing_under_runs()
    arguments = ["-m", "mlagents_monitor", "watch"]
    arguments += settings.given if paths or not settings.written.paths else []
    arguments += ["--config", str(settings.file)] if settings.file else []
    arguments += ["--state-dir", str(settings.state_dir)] if state_dir or not settings.written.state_dir else []
    if not settings.written.destination:
        click.echo(f"There is no destination, so the service sends no alerts. Run `{NAME} init`.", err=True)
    return arguments


def _variables(settings: "Settings") -> list[str]:
    """The environment variables that the config needs."""
    from ..config.schema import as_list
    from ..config.values import variables_in

    written = settings.written
    secrets = (*written.destination, written.heartbeat)
    places = [*as_list(written.paths), written.state_dir, written.best_model.folder, *(s.url_file for s in secrets)]
    places += [written.report.file, written.prometheus.file, *(d.apprise_config for d in written.destination)]
    places += [action.command[0] for action in settings.actions if action.command]
    names = [s.url_env for s in secrets if s.url_env] + [name for p in places if p for name in variables_in(p)]
    return list(dict.fromkeys(names))


def _installed(supervisor: "Supervisor") -> str:
    return supervisor.file().read_text(supervisor.ENCODING, "replace")


def _show(supervisor: "Supervisor", paths: tuple[str, ...], config: str | None, state_dir: str | None) -> None:
    from ..service.supervisor import own_search_path

    if supervisor.file().exists() and not (paths or config or state_dir):
        click.echo(_installed(supervisor), nl=False)
        click.echo(f"\nThis is {supervisor.file()}", err=True)
        return
    arguments = _arguments(_load(paths, config, state_dir), paths, state_dir)
    click.echo(supervisor.definition(arguments, own_search_path()), nl=False)
    advice = "`service install` writes this" if can_install() else f"There is no {supervisor.TITLE} here. {OTHER_WAYS}"
    click.echo(f"\n{advice}.", err=True)


def _status(supervisor: "Supervisor") -> None:
    from ..config.values import for_other_programs

    try:
        state = supervisor.state()
    except MonitorError as error:
        state = str(error)
    click.echo(f"The service's file: {for_other_programs(supervisor.file())}\n{supervisor.TITLE} says: {state}")
    click.echo(f"Its warnings and errors: {supervisor.diagnostics()}")
    _show_monitor(*_installed_with(supervisor))


def _installed_with(supervisor: "Supervisor") -> tuple[tuple[str, ...], str | None, str | None]:
    """The service's PATHs, --config and --state-dir."""
    from .watch import watch

    arguments = supervisor.arguments_in(_installed(supervisor))
    after_watch = arguments[arguments.index("watch") + 1 :] if "watch" in arguments else []
    given = watch.make_context("watch", after_watch, resilient_parsing=True).params
    return given["paths"] or (), given["config"], given["state_dir"]


def _cannot_start(error: ConfigError) -> str:
    return plain(without_urls(f"No monitor can start until the config is mended: {error}"))


def _show_monitor(paths: tuple[str, ...], config: str | None, state_dir: str | None) -> None:
    from ..service.status import monitor_in, monitor_lines

    try:
        settings = _checked(paths, config, state_dir)
    except ConfigError as error:
        click.echo(_cannot_start(error))
        if monitor := state_dir and monitor_in(Path(state_dir)):
            click.echo(f"A monitor is still running, with the config from before (pid {monitor.pid}).")
        return
    click.echo(f"Folders: {', '.join(settings.given)}")
    click.echo("\n".join([*monitor_lines(settings, time.time()), *warnings_for(settings)]))


def _default_log() -> str:
    from ..service.diagnostics import default_file

    return str(default_file())


def _remove(supervisor: "Supervisor") -> None:
    try:
        supervisor.remove()
    except MonitorError as error:
        click.echo(f"It may still be running: {error}", err=True)
    supervisor.file().unlink(missing_ok=True)
    click.echo(f"Removed {supervisor.file()}. The config, the state and the kept models are still there.")
