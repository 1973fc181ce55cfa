"""Keeps monitors with different state folders, or two names for one URL, from sending the same alert twice.

If the shared claims cannot be written, the alert goes all the same: better twice than never.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from ..config import Destination
from ..errors import MonitorError
from ..store.outbox import Row
from ..store.shared import shared_claims, shared_starting_with

DAY = 86400.0
KEEP_FOR = 30 * DAY
LONGEST_SEND = 300.0  # An older claim is one that its holder could not release.


class Elsewhere(NamedTuple):
    sent: list[int]  # The numbers of the rows that the URL has had already.
    sending: bool


def take(destination: Destination, rows: Sequence[Row], now: float) -> Elsewhere:
    """Claim all of the rows, or none if another courier has sent one or is sending one."""
    with suppress(MonitorError):
        claims = shared_claims()
        with claims.database.transaction():
            found = {row.seq: claim for row in rows if (claim := claims.get(_work(destination, row)))}
            sent = [seq for seq, claim in found.items() if claim.state == "done"]
            sending = any(
                claim.state == "held" or (claim.state == "mine" and claim.read(str) != destination.name)
                for claim in found.values()
                if abs(now - claim.time) < LONGEST_SEND
            )
            for row in () if sent or sending else rows:
                claims.take(_work(destination, row), now, note=destination.name)
        return Elsewhere(sent, sending)
    return Elsewhere([], sending=False)


def finish(destination: Destination, rows: Sequence[Row], sent: Collection[int], now: float) -> None:
    """Mark as done the rows with these numbers, and release the others."""
    with suppress(MonitorError):
        claims = shared_claims()
        with claims.database.transaction():
            for row in rows:
                if row.seq in sent:
                    claims.finish(_work(destination, row), now, destination.name)
                else:
                    claims.release(_work(destination, row))
            if claims.once("prune sends", now, since=now - DAY):
                claims.prune("send ", now - KEEP_FOR)


def was_sent_elsewhere(name: str, row: Row) -> bool:
    """Whether a monitor with another state folder has sent it to a destination of this name."""
    claims = shared_starting_with(f"send {row.event.id} ")
    return any(claim.state == "done" and claim.note and claim.read(str) == name for claim in claims)


def _work(destination: Destination, row: Row) -> str:
    return f"send {row.event.id} {destination.url_digest}"
