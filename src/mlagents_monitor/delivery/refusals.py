"""Finding the alert that a service refuses, so that it holds up no other.

An outage can look just like a refusal. So each round tries the whole backlog first, and then one part of it as a
probe. Only when a probe gets through is the service known to work. The rest is then sent in ever smaller parts,
and a part that is refused and cannot be split is the one to set aside.
"""

from collections import Counter
from typing import NamedTuple

from ..messages.compose import BRIEF, LONGEST
from ..tracking.kinds import traits
from .stages import Waiting


class Part(NamedTuple):
    waiting: Waiting
    room: int = LONGEST


class Sifter:
    def __init__(self) -> None:
        self._parts: list[Part] = []  # What is to be tried next, in this order.
        self._probed: Counter[int] = Counter()  # How often a probe began with each alert.
        self._service_works = False

    @property
    def busy(self) -> bool:
        return bool(self._parts)

    def next_part(self, waiting: Waiting) -> Part | None:
        """Alerts that have been held back meanwhile are left out."""
        seqs = {seq for seq, _ in waiting}
        while self._parts:
            part = self._parts.pop(0)
            if left := [row for row in part.waiting if row[0] in seqs]:
                return part._replace(waiting=left)
        self._service_works = False
        return None

    def probe(self, waiting: Waiting, *, shorter_too: bool) -> None:
        """The whole was refused again. The oldest part was refused first, so it is the last to be tried."""
        parts = _split(waiting)
        wholes = [*parts[1:], parts[0]] if len(parts) > 1 else []
        pieces = [piece for part in wholes for piece in _split(part)[1:]]
        candidates = [Part(part) for part in wholes + pieces]
        # A service may take less text than Apprise knows.
        candidates += [Part(waiting, BRIEF)] * shorter_too
        if candidates:
            chosen = min(candidates, key=lambda part: self._probed[_key(part)])
            self._probed[_key(chosen)] += 1
            self._parts = [chosen]

    def got_through(self, rest: Waiting) -> None:
        if not self._service_works:
            self._service_works, self._parts = True, [Part(rest)]
            self._probed.clear()

    def is_at_fault(self, part: Part) -> bool:
        """To be asked of each part that is refused."""
        if not self._service_works:
            return False
        if len(smaller := _split(part.waiting)) == 1:
            return True
        self._parts[:0] = map(Part, smaller)
        return False

    def give_up(self) -> None:
        self._parts.clear()


def _key(part: Part) -> int:
    return part.waiting[0][0] if part.room == LONGEST else 0


def _split(waiting: Waiting) -> list[Waiting]:
    """By run or, within one run, by kind. The alerts of one kind read alike, so they would fare alike."""
    several_runs = len({event.path for _, event in waiting}) > 1
    parts: dict[str, Waiting] = {}
    for seq, event in waiting:
        parts.setdefault(event.path if several_runs else event.event, []).append((seq, event))
    if len(parts) == 1 and not traits(waiting[0][1].event).batched and len(waiting) > 1:
        return [waiting[: len(waiting) // 2], waiting[len(waiting) // 2 :]]
    return list(parts.values())
