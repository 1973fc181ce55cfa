"""Delivery to one destination: decide, send, record. At least once, and in order."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

import structlog
from msgspec import structs

from ..config import Destination
from ..errors import MonitorError
from ..messages.compose import BRIEF, LONGEST, Message, Writer, compose
from ..messages.figures import counted, moment
from ..tracking.events import Event
from .outcomes import SENT, Outcome
from .refusals import Part, Sifter
from .retries import LONGEST_PAUSE, Retries, backoff
from .stages import Mutes, Outbox, Stages, Waiting
from .transport import Transport

__all__ = ["Courier", "Outbox", "Periodical", "Witness", "backoff"]

IDLE = 5.0
PARTIAL_TRIES = 3
ASIDE_AT_LEAST, ASIDE_AT_MOST = 600.0, 86400.0
DIRECT_EVERY = 6 * 3600.0


class Periodical(Protocol):
    """A message that time brings about, and no event: a digest or a reminder."""

    def keep_up(self, now: float) -> None:
        """Called at every step, also while nothing may be sent."""

    def due(self, now: float) -> Writer | None: ...
    def sent(self, now: float) -> None: ...


class Witness(Protocol):
    """Tells the owner, by other ways, of what goes wrong with this destination."""

    def failing(self, reason: str, now: float) -> None: ...
    def working(self) -> None: ...
    def set_aside(self, reason: str, now: float) -> None: ...


class Respite(Protocol):
    """From when to when the service has asked to be left alone. It outlasts a courier, which a reload replaces."""

    def load(self) -> tuple[float, float]: ...
    def save(self, since: float, until: float) -> None: ...


class Courier:
    def __init__(
        self,
        destination: Destination,
        outbox: Outbox,
        transport: Transport,
        confirm: Callable[[list[Event]], None],
        mutes: Mutes | None = None,
        witness: Witness | None = None,
        periodicals: Sequence[Periodical] = (),
        fields: Callable[[Event], dict[str, Any]] | None = None,
        earlier: Outbox | None = None,
        respite: Respite | None = None,
    ) -> None:
        """`confirm` takes back from the events what is not true by the time they are sent.

        `fields` turns an event into data, for a destination that takes it. `earlier` has the alerts of earlier starts,
        if they are not in `outbox`.
        """
        self.destination, self.transport = destination, transport
        self._outbox, self._confirm, self._witness, self._fields = outbox, confirm, witness, fields
        self._log = structlog.get_logger(destination=destination.name)
        self.wake = threading.Event()
        self.direct: Message | None = None  # Tried once, for when the outbox cannot be written.
        self._direct_at: float | None = None
        self._direct_count = 0
        self._stages = Stages(destination, outbox, mutes, earlier)
        self._sifter, self._retries = Sifter(), Retries()
        self._periodicals = [(periodical, Retries()) for periodical in periodicals]
        self._last = SENT  # How the last try ended, but for those of alerts that are set aside.
        self._respite = respite
        self._asked_to_wait: tuple[float, float] | None = None  # From when to when.
        self._backlog = True
        self._unrecorded: Callable[[], None] | None = None

    def step(self, now: float) -> float:
        """Send at most one message. Gives the seconds until there may be more to do."""
        try:
            self._send_direct(now)
            self._record_success()
            for periodical, _ in self._periodicals:
                periodical.keep_up(now)
            if self._stages.admit(now):
                self._retries.hurry()
            wait = min(IDLE, self._send_next(now))
            self._report(now)
            return wait
        except MonitorError:  # The disk is full, of which the monitor's loop tells.
            return IDLE

    def before_exit(self, now: float) -> int:
        """Gives how many alerts are left waiting because they only repeat what was sent. Any thread may call this."""
        return self._stages.before_exit(now)

    def _send_next(self, now: float) -> float:
        if self._asked_to_wait is None:  # Only now is the courier before this one sure to have ended.
            self._asked_to_wait = self._respite.load() if self._respite else (0.0, 0.0)
        since, until = self._asked_to_wait
        if since <= now < until:
            return until - now
        if not self._sifter.busy and (left := self._retries.seconds_left(now)):
            # A digest need not wait behind an alert that may never get through.
            return 0 if self._retries.message_is_suspect and self._send_periodical(now) else left
        waiting = self._stages.due(now)
        if part := self._sifter.next_part(waiting):
            self._send_part(part, waiting, now)
        elif waiting:
            self._send_waiting(waiting, now)
        else:
            self._backlog = False
            self._retries.note(SENT, now)
            if not (self._send_periodical(now) or self._send_aside(now)):
                return IDLE
        return 0

    def _send_waiting(self, waiting: Waiting, now: float) -> None:
        # After a refusal the night's alerts are treated like any backlog, which can be split.
        night = [] if self._retries.message_is_suspect else self._of_the_night(waiting)
        outcome = self._send_night(night, now) if night else self._send_alerts(Part(waiting), now)[0]
        self._note(outcome, self._retries, now)
        if outcome.verdict != "sent":
            self._backlog = True
            self._outbox.record(self.destination.name, [seq for seq, _ in waiting], now, outcome.reason)
            if self._retries.message_is_suspect:
                self._sifter.probe(waiting, shorter_too=outcome.verdict == "refused")

    def _send_part(self, part: Part, waiting: Waiting, now: float) -> None:
        outcome, taken = self._send_alerts(part, now)
        if outcome.verdict == "sent":
            self._note(outcome, self._retries, now)
            self._sifter.got_through([row for row in waiting if row[0] not in taken])
        elif outcome.verdict not in ("refused", "doubtful"):
            self._note(outcome, self._retries, now)
            self._sifter.give_up()
        elif self._sifter.is_at_fault(part):
            self._set_aside(part.waiting, outcome, now)
            problem = f"{outcome.reason}, though it takes others. `mlagents-monitor log` shows the alert"
            self._log.warning("alert_set_aside", problem=problem, run=part.waiting[0][1].run)
            if self._witness and part.waiting[0][1].event != "trouble":
                self._witness.set_aside(outcome.reason or "", now)

    def _send_aside(self, now: float) -> bool:
        """They are tried in brief, since it may be their length or a detail that the service objects to."""
        aside = self._outbox.aside(self.destination.name, now)
        if not (aside := [row for row in aside if not self._stages.hushed(now, row[1].path)]):
            return False
        alike = [row for row in aside if (row[1].path, row[1].event) == (aside[0][1].path, aside[0][1].event)]
        outcome, _ = self._send_alerts(Part(alike, BRIEF), now)
        if outcome.verdict != "sent":
            self._set_aside(alike, outcome, now)
        return True

    def _send_periodical(self, now: float) -> bool:
        for periodical, retries in self._periodicals:
            if not (retries.seconds_left(now) or self._stages.hushed(now)) and (write := periodical.due(now)):
                outcome = self._attempt(write, BRIEF if retries.message_is_suspect else LONGEST, retries, now)
                self._note(outcome, retries, now)
                if outcome.verdict == "sent":
                    self._record_success(partial(periodical.sent, now))
                return True
        return False

    def _send_direct(self, now: float) -> None:
        """A disk that is nearly full fails again and again, so this is sent once in some hours, with a count."""
        message, self.direct = self.direct, None
        if not message:
            return
        self._direct_count += 1
        if self._direct_at is not None:
            if 0 <= now - self._direct_at < DIRECT_EVERY:
                self._log.debug("alert_held", title=message.title, reason="repeating")
                return
            times = f"It has happened {counted(self._direct_count, 'time')} since {moment(self._direct_at, now)}."
            message = structs.replace(message, body=f"{message.body}\n{times}")
        if self.transport.send(self.destination, message) is None:
            self._direct_at, self._direct_count = now, 0

    def _of_the_night(self, waiting: Waiting) -> Waiting:
        """Those that quiet hours held back, if they are first in line."""
        held = self._outbox.held_for(self.destination.name, "quiet") if self.destination.quiet else set()
        return [row for row in waiting if row[0] in held] if waiting[0][0] in held else []

    def _send_night(self, night: Waiting, now: float) -> Outcome:
        from ..messages.overviews import after_quiet

        events = self._confirmed(night)
        rows = [(seq, event, "new") for (seq, _), event in zip(night, events, strict=True)]
        for path, first in {event.path: seq for seq, event in reversed(night)}.items():
            rows += [(*row, "told") for row in self._outbox.overtakers(self.destination.name, path, first)]
        story = [(event, mark == "told") for _, event, mark in sorted(rows, key=lambda row: row[0])]
        outcome = self._attempt(
            lambda room: self._with_data(after_quiet(story, now, room), events), LONGEST, self._retries, now
        )
        if outcome.verdict == "sent":
            self._record_sent([seq for seq, _ in night], now)
        return outcome

    def _send_alerts(self, part: Part, now: float) -> tuple[Outcome, set[int]]:
        """As many as one message holds. Gives their numbers too."""
        events = self._confirmed(part.waiting)
        taken: list[int] = []

        def write(room: int) -> Message:
            message, taken[:] = compose(events, now, self._backlog, room)
            return self._with_data(message, [events[at] for at in taken])

        outcome = self._attempt(write, part.room, self._retries, now)
        seqs = [part.waiting[at][0] for at in taken]
        if outcome.verdict == "sent":
            self._record_sent(seqs, now)
        return outcome, set(seqs)

    def _attempt(self, write: Writer, room: int, retries: Retries, now: float) -> Outcome:
        message, outcome = self.transport.fit(self.destination, write, room)
        self._asked_to_wait = (now, now + min(LONGEST_PAUSE, outcome.retry_after))
        if self._respite and outcome.retry_after:
            with suppress(MonitorError):  # With a full disk, the outcome must still be dealt with.
                self._respite.save(*self._asked_to_wait)
        if outcome.verdict == "partly_sent" and retries.failures + 1 >= PARTIAL_TRIES:
            # Each further try would repeat it to the recipients who have it.
            self._log.warning("sent_in_part", problem=f"{outcome.reason} for some of the URL's recipients")
            outcome = SENT
        self._log.debug(outcome.verdict, title=message.title, retry_after=outcome.retry_after or None)
        return outcome

    def _note(self, outcome: Outcome, retries: Retries, now: float) -> None:
        retries.note(outcome, now)
        before, self._last = self._last.reason, outcome
        if outcome.reason and outcome.reason != before:
            self._log.warning("send_failed", problem=f"{outcome.reason}. Alerts wait, and are tried again")
        elif before and not outcome.reason:
            self._log.info("sending_again")

    def _report(self, now: float) -> None:
        """It is failing only while something waits to be tried again."""
        rows = (self._retries, *(retries for _, retries in self._periodicals if not self._stages.hushed(now)))
        if self._witness and self._last.reason and any(retries.failures for retries in rows):
            self._witness.failing(self._last.reason, now)
        elif self._witness:
            self._witness.working()

    def _set_aside(self, waiting: Waiting, outcome: Outcome, now: float) -> None:
        """It waits for as long as it is old, so its tries grow rare."""
        name, seqs = self.destination.name, [seq for seq, _ in waiting]
        until = now + min(ASIDE_AT_MOST, max(ASIDE_AT_LEAST, now - waiting[0][1].time))
        self._outbox.record(name, seqs, now, outcome.reason)
        self._outbox.hold(name, [(seq, "set_aside", until) for seq in seqs])

    def _confirmed(self, waiting: Waiting) -> list[Event]:
        events = [event for _, event in waiting]
        self._confirm(events)
        return events

    def _with_data(self, message: Message, events: list[Event]) -> Message:
        return structs.replace(message, data=list(map(self._fields, events))) if self._fields else message

    def _record_sent(self, seqs: list[int], now: float) -> None:
        self._record_success(partial(self._outbox.record, self.destination.name, seqs, now, None))

    def _record_success(self, record: Callable[[], None] | None = None) -> None:
        """Until this works nothing more is sent, or a full disk would repeat one message for ever."""
        self._unrecorded = record or self._unrecorded
        if self._unrecorded:
            self._unrecorded()
            self._unrecorded = None
