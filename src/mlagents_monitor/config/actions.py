"""What the monitor does on an event: the config's [[action]] tables."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from ..command_words import joined
from ..errors import ConfigError, without_urls
from ..tracking.events import Event
from ..tracking.kinds import traits
from ..tracking.state import ENDED
from . import values
from .schema import ActionTable, ConfigFile, as_list
from .values import with_variables


class Action(Struct, frozen=True):
    on: tuple[str, ...]
    runs: tuple[str, ...]
    behaviors: tuple[str, ...]
    command: tuple[str, ...]  # Empty for a stop.
    timeout: float
    folder: Path  # Where the command runs: beside the config, as its other paths are.

    @property
    def key(self) -> str:
        """Identify the action by what it says, so that to move its table in the file repeats nothing."""
        return hashlib.sha256(ascii((self.on, self.runs, self.behaviors, self.command)).encode()).hexdigest()[:12]

    def in_words(self) -> str:
        """Describe the action. A program that cannot be found is no error: it may be installed before it is needed."""
        if not self.command:
            return f"on {', '.join(self.on)}: stop the trainer"
        missing = "" if self.program_on(None) else " (NOT FOUND, or it cannot be run)"
        command = without_urls(joined(self.command))
        return f"on {', '.join(self.on)}: run {command}{missing} in {self.folder}, for at most {self.timeout:g} s"

    @property
    def program(self) -> str:
        """Find the command's program.

        By itself, Windows would look for a relative path in our folder, and would find only .exe files.
        """
        return self.program_on(None) or self._program_as_named

    def program_on(self, search_path: str | None) -> str | None:
        """The program that is found with this as $PATH, or with our own."""
        return shutil.which(self._program_as_named, path=search_path)

    @property
    def _program_as_named(self) -> str:
        name = os.path.expanduser(with_variables(self.command[0], self.folder))
        return str(self.folder / name) if os.path.dirname(name) else name

    def applies_to(self, event: Event) -> bool:
        if event.event not in self.on or (event.run and not values.matches(event.run, self.runs)):
            return False
        return not event.standings or any(values.matches(s.name, self.behaviors) for s in event.standings)


def actions(written: ConfigFile, folder: Path) -> Iterator[Action]:
    for number, table in enumerate(written.action):
        key = f"action[{number}]"
        yield Action(
            _kinds(table, f"{key}.on"), table.runs, table.behaviors, _command(table, key), table.timeout, folder
        )


def _kinds(table: ActionTable, key: str) -> tuple[str, ...]:
    kinds = values.alerts(as_list(table.on), key)
    if not kinds:
        raise ConfigError(f'{key}: name the events to act on, as in on = ["plateau", "non_finite"]')
    if "action" in kinds:
        raise ConfigError(f"{key}: an action cannot be on 'action', or it would set itself off without end")
    for kind in kinds if table.stop else ():
        if kind in ENDED or traits(kind).subject == "monitor":
            raise ConfigError(f"{key}: at '{kind}' there is no trainer to stop")
    return kinds


def _command(table: ActionTable, key: str) -> tuple[str, ...]:
    if table.stop == bool(table.command):
        raise ConfigError(f"{key}: give either stop = true or a command. To do both, write two [[action]] tables")
    if isinstance(table.command, str):
        raise ConfigError(f'{key}.command: no shell is used, so give a list, as in ["python", "next.py"]')
    if table.command and not table.command[0].strip():
        raise ConfigError(f"{key}.command: its first item, the program, is empty")
    if any("\0" in word for word in table.command):
        raise ConfigError(f"{key}.command: it has a null character")
    return tuple(table.command)
