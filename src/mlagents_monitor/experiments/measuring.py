"""Measures the models of some runs in a game, and stores their scores."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby

from ..config import Settings
from ..errors import MonitorError
from ..reports.measured import Measurement, record
from ..reports.summary import RunSummary
from ..text.numbers import plain
from .entrants import Entrant, entrants
from .game import Game


@contextmanager
def measuring(
    settings: Settings, runs: Sequence[RunSummary], game: Game, say: Callable[[str], None]
) -> Iterator[tuple[list[Entrant], str]]:
    """Give the models to play, and a scratch folder. However the block ends, what they have scored is stored."""
    # No `watch` looks into a folder whose name begins with a dot.
    with tempfile.TemporaryDirectory(prefix=".mlagents-monitor-eval-", ignore_cleanup_errors=True) as scratch:
        field = [*entrants(settings, runs, game, scratch)]
        try:
            yield field, scratch
        finally:
            for (run, behavior), group in groupby(field, lambda each: (each.run, each.behavior)):
                digest, now = game.digest(behavior), time.time()
                played = [
                    (each.model, Measurement(*score, each.metric, each.goal, digest, now))
                    for each in group
                    if each.model and (score := each.score)
                ]
                try:
                    problem = record(settings, run, behavior, played)
                except MonitorError as error:
                    problem = str(error)
                if problem:
                    say(plain(f"warning: {run.name}: {problem}"))
