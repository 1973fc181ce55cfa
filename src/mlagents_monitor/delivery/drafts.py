"""A message that is yet to be written, since only the sender knows how long it may be, and how rows become one."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from msgspec import structs

from ..config import Destination
from ..errors import MonitorError
from ..messages import wording
from ..messages.compose import Message, Writer, compose, cut
from ..messages.importance import is_routine
from ..store import Outbox
from ..store.outbox import Row
from ..tracking.events import Event
from .refusals import Part

Fields = Callable[[Event], dict[str, Any]]


class Draft(NamedTuple):
    topic: str  # "alerts", "digest" or "reminder".
    write: Writer
    room: int
    rows: Sequence[Row] = ()  # The most that it can hold. The message says which it does hold.


class Drafter(NamedTuple):
    destination: Destination
    outbox: Outbox
    confirm: Callable[[list[Event]], None]  # Takes back from the events what is not true by the time they are sent.
    fields: Fields | None  # Turns an event into data, for a destination that takes it.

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

    def _plain(self, row: Row, error: Exception, room: int) -> Message:
        title, data = cut(wording.title(row.event), room // 2), [self.fields(row.event)] if self.fields else []
        text = cut(wording.plain_form(row.event, error), room - len(title))
        return Message(title, text, "warning", data=data, seqs=[row.seq])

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
        story = {row.seq: (event, False) for row, event in zip(rows, events, strict=True)}
        for path, first in {row.event.path: row.seq for row in reversed(night)}.items():
            story |= {row.seq: (row.event, True) for row in self.outbox.overtakers(self.destination.name, path, first)}

        @cache
        def write(room: int) -> Message:
            if in_one:
                from ..messages.overviews import news_of_runs

                message = news_of_runs([story[seq] for seq in sorted(story)], now, room, after_quiet=bool(night))
                taken = list(range(len(rows)))
            else:
                message, taken = compose(events, now, backlog=True, room=room)
            data = [self.fields(events[at]) for at in taken] if self.fields else []
            return structs.replace(message, data=data, seqs=[rows[at].seq for at in taken])

        return Draft("alerts", write, room, rows)
