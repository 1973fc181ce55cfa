"""Stores the scores that models got when they were played. They hold for every config."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from os import fsdecode, fsencode
from typing import NamedTuple

from ..tracking.measure.ranking import Measurement
from .database import Database, decode, encode


class Score(NamedTuple):
    """A measurement, and the model that it is of. These fields are stored."""

    behavior: str
    file: str
    size: int  # Of all that Unity needs. With the name, it spares the reading of models that cannot be this one.
    digest: str  # Of the same files.
    measurement: Measurement


class Scores:
    """The scores of each run's models. A model has one for each game and metric."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, path: str, mark: str, scores: Iterable[Score]) -> None:
        """Store scores of the run at `path`. `mark` is what it will be known by if it is renamed."""
        with self._database.transaction():
            for score in scores:
                key = encode([*score[:4], score.measurement.game, score.measurement.metric])
                row = fsencode(mark), key, fsencode(path), encode(score)
                self._database.change("REPLACE INTO scores VALUES (?, ?, ?, ?)", *row)

    def of_runs(self, marks: Mapping[str, Sequence[str]]) -> dict[str, tuple[Score, ...]]:
        """Load the scores of the runs that have any, the oldest first. Both `marks` and the result are by path."""
        stored: dict[str, dict[int, str]] = defaultdict(dict)
        for row, path, mark, text in self._database.query("SELECT rowid, path, mark, score FROM scores"):
            with suppress(TypeError):
                stored[fsdecode(path)][row] = stored[fsdecode(mark)][row] = text
        found: dict[str, tuple[Score, ...]] = {}
        for path, own in marks.items() if stored else ():
            for _, text in sorted({row for key in (path, *own) for row in stored.get(key, {}).items()}):
                with suppress(ValueError, TypeError):
                    found[path] = (*found.get(path, ()), decode(text, Score))
        return found
