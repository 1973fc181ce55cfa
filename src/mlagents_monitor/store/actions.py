"""Which actions have been taken on. A claim is stored before the deed, so that none is done twice."""

from collections.abc import Collection

from . import claims
from .database import Database
from .journal import Journal

CONFIGURED = "action configured "


class Claims:
    def __init__(self, database: Database) -> None:
        self._claims, journal = claims.Claims(database), Journal(database)
        self.last_seq_before, self.noted = journal.last_seq_before, journal.noted

    def claim(self, event_id: str, action: str, now: float) -> bool:
        return self._claims.once(f"action {event_id} {action}", now)

    def has(self, event_id: str, action: str) -> bool:
        return bool(self._claims.get(f"action {event_id} {action}"))

    def enrol(self, actions: Collection[str], now: float) -> dict[str, float]:
        known = {claim.work.removeprefix(CONFIGURED): claim.time for claim in self._claims.starting_with(CONFIGURED)}
        since = {action: min(now, known.get(action, now)) for action in actions}
        for action in known:
            self._claims.forget(CONFIGURED + action)
        for action, time in since.items():
            self._claims.finish(CONFIGURED + action, time)
        return since

    def prune(self, before: float) -> None:
        for claim in self._claims.starting_with("action "):
            if claim.time < before and not claim.work.startswith(CONFIGURED):
                self._claims.forget(claim.work)
