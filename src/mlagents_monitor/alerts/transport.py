"""The monitor's side of the sender: start it, give it the URL on standard input, and kill it if need be."""

import json
import subprocess
import sys
from pathlib import Path

import msgspec

from ..config import Destination
from ..errors import ConfigError
from .messages import Message

SEND_TIMEOUT = 45.0


class Transport:
    def __init__(self, timeout: float = SEND_TIMEOUT) -> None:
        self._timeout = timeout
        self._child: subprocess.Popen[bytes] | None = None

    def send(self, destination: Destination, message: Message) -> str | None:
        """Why it failed, or None."""
        shown = message if destination.chart else msgspec.structs.replace(message, chart=None)
        return self._ask([destination.url], message=msgspec.to_builtins(shown))[0]

    def validate(self, destinations: list[Destination]) -> None:
        problems = self._ask([destination.url for destination in destinations]) if destinations else []
        for destination, problem in zip(destinations, problems, strict=True):
            if problem:
                raise ConfigError(f"{destination.key} ({destination.name}): {problem}. See `mlagents-monitor init -h`")

    def abort(self) -> None:
        if child := self._child:
            child.kill()

    def _ask(self, urls: list[str], **more: object) -> list[str | None]:
        try:
            with subprocess.Popen(
                [sys.executable, "-m", "mlagents_monitor.alerts.sender"],
                cwd=Path(__file__).parents[2],  # -m imports from here, which must not be the user's folder.
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            ) as child:
                self._child = child
                try:
                    answer, _ = child.communicate(json.dumps({"urls": urls, **more}).encode(), self._timeout)
                finally:
                    child.kill()
            answers: list[str | None] = json.loads(answer.strip().rpartition(b"\n")[2])
            return answers
        except subprocess.TimeoutExpired:
            return [f"no answer within {self._timeout:g} s"] * len(urls)
        except OSError as error:
            return [f"the sending process could not start: {error.strerror}"] * len(urls)
        except ValueError:
            return ["the sending process was stopped, or crashed"] * len(urls)
