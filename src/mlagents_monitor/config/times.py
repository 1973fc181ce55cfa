"""Times of day, as people type them, on the wall clock of this machine."""

import re
from datetime import date, datetime, time, timedelta
from unicodedata import normalize  # NFKC turns the wide digits and colons of an Asian keyboard into plain ones.

from msgspec import Struct

from ..errors import ConfigError
from . import values
from .values import Amount

CLOCK = re.compile(r"(\d\d?)(?:[:.](\d\d)(?::00)?)? ?([ap]m)?")
DAY = timedelta(days=1)


class QuietHours(Struct, frozen=True):
    start: time
    end: time

    def __str__(self) -> str:
        return f"{self.start:%H:%M}-{self.end:%H:%M}"

    def until(self, now: float) -> float | None:
        """When they end, if they are on. A night is one span of time, though the clocks may show an hour twice."""
        today = date.fromtimestamp(now)
        for day in (today - DAY, today):
            end = _instant(day + DAY if self.end < self.start else day, self.end)
            if _instant(day, self.start) <= now < end:
                return end
        return None


def next_time(rhythm: time | float, after: float) -> float:
    """The first instant past `after` of a time of day, or the end of an interval that begins then."""
    if not isinstance(rhythm, time):
        return after + rhythm
    today = date.fromtimestamp(after)
    return next(instant for day in (today, today + DAY, today + 2 * DAY) if (instant := _instant(day, rhythm)) > after)


def quiet_hours(text: str, key: str) -> QuietHours:
    ends = [_clock(part) for part in re.split("[-~\u2013\u2014]| to ", normalize("NFKC", text))]
    if len(ends) != 2 or ends[0] is None or ends[1] is None:
        raise ConfigError(f"{key}: '{text}' is not a span between two times of day, such as \"23:00-07:00\"")
    if ends[0] == ends[1]:
        raise ConfigError(f"{key}: '{text}' begins when it ends. To hear only of alarms, list them in `events`")
    return QuietHours(ends[0], ends[1])


def time_or_interval(value: Amount, key: str) -> time | float:
    """Text such as "08:00" is a time of day, and never eight minutes."""
    value = normalize("NFKC", value) if isinstance(value, str) else value
    if isinstance(value, str) and re.search(r"(?i):|[ap]m\s*$|^\s*\d\d?\.\d\d\s*$", value):
        if (clock := _clock(value)) is None:
            raise ConfigError(
                f'{key}: \'{value}\' is neither a time of day, such as "08:00", nor a duration, such as "4h"'
            )
        return clock
    return interval(value, key, 'a time of day, such as "08:00", or a duration, such as "8h"')


def interval(value: Amount, key: str, wanted: str = 'a duration, such as "4h" or "90m"') -> float:
    """The time between two messages. It needs a unit: read as seconds, a number that meant hours would flood."""
    if ":" in str(value):
        raise ConfigError(f"{key}: '{value}' could be hours and minutes, or minutes and seconds. Write {wanted}")
    if not re.search(r"(?i)[a-z]\W*$", str(value)):
        raise ConfigError(f"{key}: '{value}' does not end in a unit, so it is not clear what it means. Write {wanted}")
    try:
        return values.duration(value, key)
    except ConfigError:
        raise ConfigError(f"{key}: '{value}' is not a duration above zero. Write {wanted}") from None


def _clock(text: str) -> time | None:
    if not (found := CLOCK.fullmatch(text.strip().lower())):
        return None
    hour, minute = int(found[1]), int(found[2] or 0)
    if minute > 59 or (hour, minute) > (24, 0) or (found[3] and not 1 <= hour <= 12):
        return None
    return time(hour % 12 + 12 * (found[3] == "pm") if found[3] else hour % 24, minute)


def _instant(day: date, clock: time) -> float:
    """A time that the clocks skip counts as an hour later. Of one that they show twice, this is the first."""
    return datetime.combine(day, clock).timestamp()
