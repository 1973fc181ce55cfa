"""Tiny files that say how a launch under `run` ended, and that a trainer has had its one Ctrl+C.

They are facts about a trainer, which hold whatever the state folder or the machine, so they are in no database.
"""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from urllib.parse import quote, unquote

from ..config.settings import user_area
from .claims import Claim, ClaimState
from .database import Presence, StoreError, decode, encode

SUFFIX = ".json"
LONGEST_WAIT = 5.0  # A Ctrl+C may be waiting behind it.


class TrainerNotes:
    """Stores notes as `Claims` does, with a file for each.

    A method that writes can raise StoreError. One that reads only knows less.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._presence = folder, Presence(folder)

    def take(self, work: str, now: float, note: object) -> None:
        """Write a note that lapses if this process ends before it has finished it."""
        with self._locked():
            self._presence.enter()
            self._write(work, self._presence.name, now, note)

    def finish(self, work: str, now: float, note: object) -> None:
        with self._locked():
            self._write(work, None, now, note)

    def once(self, work: str, now: float, note: object, since: float = -math.inf) -> bool:
        """Mark work as done before doing it. Says whether that is the first time, counting from `since`."""
        with self._locked():
            if is_first := not any(claim.time >= since for claim in self.starting_with(work)):
                self._write(work, None, now, note)
            return is_first

    def forget(self, work: str) -> None:
        with self._locked():
            self._file(work).unlink(missing_ok=True)

    def prune(self, prefix: str, before: float) -> None:
        for claim in self.starting_with(prefix):
            if claim.time < before and claim.state in ("lapsed", "done"):
                self.forget(claim.work)

    def starting_with(self, prefix: str) -> list[Claim]:
        names, found, start = [], [], quote(prefix, safe="")
        with suppress(OSError):
            names = [name for name in os.listdir(self._folder) if name.startswith(start) and name.endswith(SUFFIX)]
        for name in sorted(names):
            with suppress(OSError, ValueError):
                holder, time, note = decode((self._folder / name).read_text("ascii"), tuple[str | None, float, str])
                found.append(Claim(unquote(name.removesuffix(SUFFIX)), self._state(holder), time, note))
        return found

    def _state(self, holder: str | None) -> ClaimState:
        return "done" if holder is None else "held" if self._presence.is_running(holder) else "lapsed"

    def _file(self, work: str) -> Path:
        return self._folder / (quote(work, safe="") + SUFFIX)

    def _write(self, work: str, holder: str | None, now: float, note: object) -> None:
        (draft := self._folder / "draft").write_text(encode([holder, now, encode(note)]), "ascii")
        os.replace(draft, self._file(work))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        import filelock

        try:
            self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            with filelock.FileLock(self._folder / "lock", timeout=LONGEST_WAIT):
                yield
        except (OSError, NotImplementedError) as error:
            raise StoreError(f"cannot write to {self._folder}: {getattr(error, 'strerror', None) or error}") from error


def trainer_notes() -> TrainerNotes:
    """Give this user's notes, which each process opens once."""
    return _opened(user_area() / "trainers", os.getpid())


@cache
def _opened(folder: Path, _pid: int) -> TrainerNotes:
    return TrainerNotes(folder)
