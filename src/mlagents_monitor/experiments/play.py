"""One start of the trainer that plays a model in a scratch folder, and what has come of it so far."""

import os
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..results.command_line import read_plan
from ..results.discovery import list_run, locate
from ..results.event_file import Tail, read_facts
from ..text.numbers import duration, metric_name
from ..tracking.facts import Metric
from ..trainer.launch import Launch
from ..trainer.output import NOT_LOADED, Output
from .game import Game, Player
from .tally import PLENTY, Tally

SHORTEST_ROUND = 1000  # Steps, for each copy of the game.
FILES_HELD = 5.0  # Windows deletes no file of a game that is still on its way out.
# The trainer only warns of weights that have another size, are missing or are left over, and plays without them.
DID_NOT_FIT = re.compile(NOT_LOADED + rb"|these keys \[[^\]]*'(?:network_body|action_model)\.")


class Play:
    """A trainer that plays until it is closed, since it never stops by itself."""

    def __init__(
        self,
        game: Game,
        players: Mapping[str, Player],
        behavior: str,
        metric: Metric,
        scratch: str,
        patience: float,
        *,
        again: bool,
        normal_speed: bool,
    ) -> None:
        """`behavior` is the one that is scored. It has `patience` seconds for each episode."""
        self._folder = tempfile.mkdtemp(dir=scratch)
        self._behavior, self._metric, self._patience = behavior, metric, patience
        self.tally = Tally(metric, SHORTEST_ROUND * game.copies)
        self.began = self._last_episode = self._last_value = time.monotonic()
        self._tail: Tail | None = None
        self._log_read = 0
        words = game.words(players, self._folder, again=again, normal_speed=normal_speed)
        self._log = Path(self._folder, "output.log").open("w", encoding="utf-8")  # noqa: SIM115
        self._output = Output(self._log, self._log)
        self._launch = Launch(words, read_plan(words, os.getcwd()), self._output, lambda _: None)
        self._thread = threading.Thread(target=self._launch.run, daemon=True)
        self._thread.start()

    def look(self) -> str | None:
        """Take in what the trainer has written. Gives the reason why it cannot give a score, if there is one."""
        is_over, ended, values = not self._thread.is_alive(), self.tally.ended, self.tally.values
        with suppress(OSError):
            self._read_events()
        with open(self._log.name, "rb") as log:
            log.seek(self._log_read)
            lines = log.read().rpartition(b"\n")[0]
        self._log_read += len(lines)
        now = time.monotonic()
        self._last_episode = now if self.tally.ended > ended else self._last_episode
        self._last_value = now if self.tally.values > values else self._last_value
        if DID_NOT_FIT.search(lines):
            return "the weights did not load: they are for other observations or actions than the game has"
        if not self.tally.is_finite:
            return f"its {metric_name(self._metric)} is not a number"
        if is_over:
            return f"the trainer ended: {self._launch.cause.error or 'it gave no reason'}"
        if now - self._last_episode > self._patience:
            return f"no episode ended within {duration(self._patience)}. Give the agent a Max Step, or raise --timeout"
        if now - self._last_value > self._patience or (self.tally.ended > PLENTY and not self.tally.values):
            return f"its episodes end, but bring no {metric_name(self._metric)}"
        return None

    def close(self) -> None:
        """End the trainer and its games at once, since they have nothing to save, and delete what they wrote."""
        self._launch.kill()
        self._thread.join()
        self._launch.end_leftovers()
        self._output.close()
        self._log.close()
        deadline = time.monotonic() + FILES_HELD
        while os.path.exists(self._folder) and time.monotonic() < deadline:
            shutil.rmtree(self._folder, ignore_errors=True)
            time.sleep(0.02)

    def _read_events(self) -> None:
        for (behavior, name), file in list_run(locate(os.path.join(self._folder, "play"))).event_files.items():
            if behavior == self._behavior:
                self._tail = self._tail or Tail(behavior, name, first=True)
                self._tail.size = file.size
                for fact in read_facts(file.path, self._tail, lambda *_: None, tags=self.tally.tags):
                    self.tally.add(fact)
