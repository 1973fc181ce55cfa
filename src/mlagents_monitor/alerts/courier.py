"""Delivers alerts to one destination: decides, drafts, sends and records. At least once, and in order.

Of the processes that share a state folder, the one that holds the claim "deliver NAME" does it.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple, Protocol

import structlog
from msgspec import Struct, structs

from ..config import Destination
from ..config.settings import RESIDENT
from ..errors import MonitorError, fault
from ..store import Claims, Notes, Outbox
from ..store.claims import EVERY_CONFIG
from ..store.journal import OutboxRow
from ..text import wording
from ..text.messages import BRIEF, LONGEST, Message, Writer, compose, cut, is_routine
from ..text.numbers import counted, moment
from ..tracking.events import Event
from .retries import SUSPECT_AFTER, Part, RefusalFinder, Retries, in_line
from .stages import Situation, Stop, count_routine_message, due_rows, with_more_to_say
from .transport import SENT, Transport

Fields = Callable[[Event], dict[str, Any]]

DELIVER = "deliver "
SENDING = RESIDENT + 1  # The rank of that claim. Nobody takes it over in the middle of a send.
IDLE, STAND_BY, A_MOMENT = 5.0, 2.0, 0.5
PARTIAL_TRIES = 3
LONGEST_SEND = 300.0  # An older claim on a URL is one that its holder could not release.
FAILING_FOR = 3600.0
ASIDE_AT_LEAST, ASIDE_AT_MOST = 600.0, 86400.0
NAMESAKE = (
    "another monitor with this state folder has another URL under this name, and these alerts go there. "
    "Give the destination a name of its own"
)
DIRECT_EVERY = 6 * 3600.0


class Courier:
    """Sends one destination its alerts, digests and reminders, and records how each send went."""

    def __init__(
        self,
        destination: Destination,
        outbox: Outbox,
        transport: Transport,
        confirm: Callable[[list[Event]], None],
        *,
        rank: int = RESIDENT,
        fields: Fields | None = None,
        still_holds: Callable[[Event], bool] = lambda _: True,
        stop_of: Callable[[Event], Stop | None] = lambda _: None,
        periodicals: Callable[[float], dict[str, Periodical]] = lambda _: {},
        troubles: TroubleListener | None = None,
    ) -> None:
        """`periodicals` loads them, by topic, whenever this process takes up the destination."""
        self.destination, self.transport = destination, transport
        self.wake = threading.Event()
        self.direct: Message | None = None  # Tried once, for when nothing can be stored.
        self._name, self._outbox, self._database = destination.name, outbox, outbox.database
        self._rank, self._still_holds, self._load_periodicals, self._troubles = rank, still_holds, periodicals, troubles
        self._drafter = Drafter(destination, outbox, confirm, fields, stop_of)
        self._claims, self._work = Claims(outbox.database), DELIVER + destination.name
        self._urls, self._url = Claims(outbox.database, EVERY_CONFIG), f"send to {destination.url_digest}"
        self._claim_note = DeliveryClaim(
            rank, destination.url_digest, () if destination.digest is None else destination.runs
        )
        self._log = structlog.get_logger(destination=destination.name)
        self._has_begun = self._has_warned = self._has_url = False
        self._problem: str | None = None  # The last that the console was told of.
        self._unrecorded: Callable[[], None] | None = None
        self._direct_at, self._direct_count = -DIRECT_EVERY, 0

    def step(self, now: float) -> float:
        """Send at most one message. Gives the seconds until there may be more to do."""
        self._send_direct(now)
        try:
            self._record(now)
            if not self._take_up(now):
                return STAND_BY
            at = Situation(self.destination, self._outbox, self._still_holds, now, self._drafter.stop_of)
            due = due_rows(at)
            draft = self._next_draft(due, at)
            wait = self._send(draft, due, at) if draft else self._retries.seconds_left("alerts", now) or IDLE
            self._report(now)
            return min(IDLE, wait)
        except MonitorError:  # The disk is full, of which the monitor's loop tells.
            return IDLE
        except Exception as error:  # Such as a digest that cannot be written. Alerts go before those.
            self._tell_fault(f"its messages to {self._name}", fault(error), now)
            return IDLE

    def release(self) -> None:
        """Leave the destination to other processes. Call it after the last step."""
        with suppress(MonitorError):
            self._claims.release(self._work)

    def before_exit(self, now: float) -> int:
        """Let go the repeats that say something new, since no monitor may come. Gives how many stay held.

        Any thread may call this.
        """
        if not (held := self._outbox.repeating(self._name, now)):
            return 0
        paths = with_more_to_say(held, self._outbox, self._name, now)
        self._outbox.hold(self._name, [(row.seq, "last_word", now) for row in held if row.event.path in paths])
        return sum(row.event.path not in paths for row in held)

    def _take_up(self, now: float) -> bool:
        """Says whether this process delivers. One that takes over forgets all that it knew, and loads it anew."""
        if self._has_begun and self._claims.holds(self._work):
            return True
        self._has_begun = False
        with self._database.transaction():
            if not self._claims.take(self._work, now, self._rank, self._claim_note):
                self._warn_of_namesake()
                return False
            self._outbox.end_holds(self._name, now)  # The config may have changed since they were made.
        self._retries, self._refusals = Retries(self.destination, Notes(self._database, self._name)), RefusalFinder()
        self._periodicals = self._load_periodicals(now)
        self._has_begun = self._backlog = True
        return True

    def _warn_of_namesake(self) -> None:
        held = self._claims.get(self._work)
        if (
            held
            and held.note
            and held.read(DeliveryClaim).url_digest != self._claim_note.url_digest
            and not self._has_warned
        ):
            self._has_warned = True
            self._log.warning("destination_shared", problem=NAMESAKE)

    def _next_draft(self, due: list[OutboxRow], at: Situation) -> Draft | None:
        now, retries = at.now, self._retries
        news = self._refusals.busy or any(not row.attempts for row in due)
        if not due:
            self._backlog = False
            retries.forget("alerts")
        elif not retries.seconds_left("alerts", now, news) and (part := self._refusals.next_part(due)):
            return self._drafter.draft(part, now, self._backlog)
        for topic, periodical in self._periodicals.items():
            if retries.seconds_left(topic, now):
                continue
            if not (at.quiet_end or at.mute_end()) and (write := periodical.due(now)):
                return Draft(topic, write, BRIEF if retries.is_suspect(topic) else LONGEST)
            retries.forget(topic)
        return None

    def _send(self, draft: Draft, due: list[OutboxRow], at: Situation) -> float:
        """The one way in which a message goes out. Gives the seconds until the next may."""
        now = at.now
        with self._database.transaction():
            if not (self._claims.holds(self._work) and self._claims.take(self._work, now, SENDING, self._claim_note)):
                return STAND_BY
            had = self._outbox.address(self._name, [row.seq for row in draft.rows], self.destination.url_digest)
            is_free = not had and self._take_url(now)
        if not is_free:
            self._record(now, partial(self._outbox.record, self._name, had, now, None))
            return 0 if had else A_MOMENT
        message, outcome = self.transport.fit(self.destination, draft.write, draft.room)
        if outcome.verdict == "partly_sent" and self._retries.count(draft.topic) + 1 >= PARTIAL_TRIES:
            # Each further try would repeat it to the recipients who have it.
            self._log.warning("sent_in_part", problem=f"{outcome.reason} for some of the URL's recipients")
            if self._troubles:
                self._troubles.tell("sent_in_part", self._name, outcome.reason or "", now)
            outcome = SENT
        self._log.debug(outcome.verdict, title=message.title, retry_after=outcome.retry_after or None)
        if outcome.chart_fault:
            self._tell_fault("its charts", outcome.chart_fault, now)
        self._retries.ask_to_wait(outcome.retry_after, now)
        if outcome.verdict == "sent":
            if self._problem:
                self._log.info("sending_again")
            self._refusals.sent()
            self._retries.note(draft.topic, outcome, now)
            self._record(now, partial(self._store_success, draft, message, at))
        elif draft.rows and self._refusals.busy and outcome.verdict in SUSPECT_AFTER:
            self._set_aside(self._refusals.refused(), outcome.reason or "", now)
        else:
            self._retries.note(draft.topic, outcome, now)
            tried = [row.seq for row in in_line(due) or draft.rows] if draft.rows else []
            if tried:
                self._backlog = True
                self._refusals.failed(in_line(due), outcome, self._retries.is_suspect("alerts"))
            self._record(now, partial(self._outbox.record, self._name, tried, now, outcome.reason))
        return 0

    def _take_url(self, now: float) -> bool:
        """One courier at a time sends to a URL, so that two names or configs for it repeat no alert."""
        held = self._urls.get(self._url)
        is_taken = held and held.state in ("held", "mine") and abs(now - held.time) < LONGEST_SEND
        self._has_url = self._has_url or not is_taken
        if self._has_url:
            self._urls.forget(self._url)
            self._urls.take(self._url, now)
        return self._has_url

    def _store_success(self, draft: Draft, message: Message, at: Situation) -> None:
        self._outbox.record(self._name, message.seqs, at.now, None)
        self._backlog |= len({row.event.path for row in draft.rows}) > 1  # The rest of a flood shares messages too.
        if not draft.rows:
            self._periodicals[draft.topic].sent(at.now)
        elif all(is_routine(row.event) for row in draft.rows):
            count_routine_message(at)

    def _set_aside(self, rows: list[OutboxRow], reason: str, now: float) -> None:
        def store() -> None:
            # It waits for as long as it is old, so its tries grow rare.
            waits = {row.seq: min(ASIDE_AT_MOST, max(ASIDE_AT_LEAST, now - rows[0].event.time)) for row in rows}
            self._outbox.record(self._name, list(waits), now, reason)
            self._outbox.hold(self._name, [(seq, "set_aside", now + wait) for seq, wait in waits.items()])

        self._record(now, store)
        for row in in_line(rows)[:1]:
            problem = f"{reason}, though it takes others. `mlagents-monitor log` shows the alert"
            self._log.warning("alert_set_aside", problem=problem, run=row.event.run)
            if self._troubles and row.event.event != "trouble":
                self._troubles.tell("alert_refused", self._name, reason, now)
                self._troubles.over("alert_refused", self._name)

    def _record(self, now: float, store: Callable[[], None] | None = None) -> None:
        """Store how a send went. Until that works nothing more is sent, or a full disk would repeat it for ever."""
        self._unrecorded = store or self._unrecorded
        if self._unrecorded:
            with self._database.transaction():
                self._unrecorded()
                self._retries.save()
                self._claims.take(self._work, now, self._rank, self._claim_note)
                if self._has_url:
                    self._urls.release(self._url)
            self._unrecorded, self._has_url = None, False

    def _report(self, now: float) -> None:
        """Tell the console why sending fails, and the other destinations once it has failed for long."""
        before, self._problem = self._problem, self._retries.problem
        if self._problem and self._problem != before:
            self._log.warning("send_failed", problem=f"{self._problem}. Alerts wait, and are tried again")
        if self._troubles and self._problem and now - self._retries.failing_since >= FAILING_FOR:
            self._troubles.tell("destination_failing", self._name, self._problem, now)
        elif self._troubles and before and not self._problem:
            self._troubles.over("destination_failing", self._name)

    def _tell_fault(self, place: str, error: str, now: float) -> None:
        if self._troubles:
            self._troubles.tell("fault", place, error, now)

    def _send_direct(self, now: float) -> None:
        """A disk that is nearly full fails again and again, so this is sent once in some hours, with a count."""
        message, self.direct = self.direct, None
        if not message:
            return
        self._direct_count += 1
        if 0 <= now - self._direct_at < DIRECT_EVERY:
            self._log.debug("alert_held", title=message.title, reason="repeating")
            return
        if self._direct_at > 0:
            times = f"It has happened {counted(self._direct_count, 'time')} since {moment(self._direct_at, now)}."
            message = structs.replace(message, body=f"{message.body}\n{times}")
        if self.transport.send(self.destination, message) is None:
            self._direct_at, self._direct_count = now, 0


class Draft(NamedTuple):
    """A message that is ready to be written, with the rows of the outbox that it covers."""

    topic: str  # "alerts", "digest" or "reminder".
    write: Writer
    room: int
    rows: Sequence[OutboxRow] = ()  # The most that it can hold. The message says which it does hold.


class Drafter(NamedTuple):
    """Turns a destination's waiting rows into messages."""

    destination: Destination
    outbox: Outbox
    confirm: Callable[[list[Event]], None]  # Takes back from the events what is not true by the time they are sent.
    fields: Fields | None  # Turns an event into data, for a destination that takes it.
    stop_of: Callable[[Event], Stop | None]

    def draft(self, part: Part, now: float, backlog: bool) -> Draft:
        """The first message of these rows. A row with which no message can be written goes alone, in a plain form."""
        rows, room = part
        try:
            draft = self._draft(part, now, backlog)
            draft.write(room)
        except MonitorError:
            raise
        except Exception as error:  # One bad alert never stops the others.
            if len(rows) > 1:
                return self.draft(Part(rows[: len(rows) // 2], room), now, backlog)
            return Draft("alerts", partial(self._plain, rows[0], error), room, rows)
        return draft

    def _plain(self, row: OutboxRow, error: Exception, room: int) -> Message:
        title, data = cut(wording.title(row.event), room // 2), [self.fields(row.event)] if self.fields else []
        text = cut(wording.plain_form(row.event, error), room - len(title))
        return Message(title, text, "warning", data=data, seqs=[row.seq])

    def _with_stop(self, event: Event) -> Event:
        """An alarm is worded by how its launch stands as it is sent. Its JSON stays as it is in the journal."""
        stop = self.stop_of(event) if event.event in wording.OFFER_A_STOP else None
        if not stop or stop.stage == "due":
            return event
        return structs.replace(event, details=event.details | {"stop": stop.stage}, stopped_by=stop.by or None)

    def _draft(self, part: Part, now: float, backlog: bool) -> Draft:
        """A night's alerts are always one message, and so is routine news."""
        rows, room = part
        night = [row for row in rows if row.held == "quiet"] if rows[0].held == "quiet" else []
        in_one = bool(night) or all(is_routine(row.event) for row in rows)
        if not in_one:
            rows = [rows[at] for at in compose([row.event for row in rows], now, backlog, room)[1]]
        rows = night or rows
        events = list(self.outbox.events(row.seq for row in rows).values())
        self.confirm(events)
        worded = [*map(self._with_stop, events)]
        story = {row.seq: (event, False) for row, event in zip(rows, events, strict=True)}
        for path, first in {row.event.path: row.seq for row in reversed(night)}.items():
            story |= {row.seq: (row.event, True) for row in self.outbox.overtakers(self.destination.name, path, first)}

        @cache
        def write(room: int) -> Message:
            if in_one:
                from ..text.digests import news_of_runs

                message = news_of_runs([story[seq] for seq in sorted(story)], now, room, after_quiet=bool(night))
                taken = list(range(len(rows)))
            else:
                message, taken = compose(worded, now, backlog=True, room=room)
            data = [self.fields(events[at]) for at in taken] if self.fields else []
            return structs.replace(message, data=data, seqs=[rows[at].seq for at in taken])

        return Draft("alerts", write, room, rows)


class Periodical(Protocol):
    """A message that time brings about, and no event: a digest or a reminder."""

    def due(self, now: float) -> Writer | None: ...
    def sent(self, now: float) -> None: ...


class TroubleListener(Protocol):
    """Hears when a destination begins to fail, and when that is over."""

    def tell(self, cause: str, place: str, error: str, now: float) -> None: ...
    def over(self, cause: str, place: str) -> None: ...


class DeliveryClaim(Struct):
    """The note of the claim, from which a monitor with another config learns who gets digests."""

    rank: int
    url_digest: str
    digest_of: tuple[str, ...]  # Patterns for the runs that its digest has. It may have none.
