"""Numbers, times and names, as people read them."""

import math
from datetime import datetime, timezone

from ..tracking.facts import Metric, Setting

METRICS: dict[Metric | None, str] = {"reward": "reward", "group_reward": "group reward", "elo": "ELO", None: "reward"}


def metric_name(metric: Metric | None) -> str:
    """Name a metric. A stat that the user chose goes by its tag."""
    return METRICS.get(metric) or clipped(metric or "", 50)


def number(value: float, decimals: int = 0) -> str:
    """Word a number. Three digits, or from 100 up the whole number and `decimals`."""
    if abs(value) >= 1e9:
        return f"{value:.3g}"
    return f"{value:,.{decimals}f}" if abs(value) >= 99.95 else f"{value + 0.0:.3g}"


def figure(value: float | None) -> str:
    """A number for a column, or a dash for none."""
    return "-" if value is None else number(value)


def signed(value: float, decimals: int = 0) -> str:
    """Word a number with its sign."""
    return ("+" if value >= 0 else "") + number(value, decimals)


def fall(value: float, best: float, metric: Metric | None) -> str:
    """Word the size of a fall. A percentage means nothing from zero or below, across it, or of a rating."""
    return f"{(value - best) / best:+.0%}" if 0 <= value < best and metric != "elo" else signed(value - best)


def steps(count: int, down: bool = False) -> str:
    """Word a number of steps. To three digits."""
    unit: int = 10 ** max(0, len(str(count)) - 3)
    rounded = (count + (0 if down else unit // 2)) // unit * unit
    power = min(3, (len(str(rounded)) - 1) // 3)
    return f"{rounded / 1000**power:g}{' kMB'[power]}".strip()


def progress(step: int, max_steps: int | None, between: str = " of ") -> str:
    """Word how far a run has come. A run short of its goal never looks to be there."""
    if not max_steps:
        return steps(step)
    nearly = step < max_steps and steps(step) == steps(max_steps)
    return f"{steps(min(step, max_steps), nearly)}{between}{steps(max_steps)}"


def duration(seconds: float) -> str:
    if round(seconds) < 60:
        return f"{math.ceil(seconds)} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    days, hours = divmod(hours, 24)
    parts = ((days, "d"), (hours if days < 10 else 0, "h"), (0 if days else minutes, "min"))
    return " ".join(f"{amount} {unit}" for amount, unit in parts if amount)


def brief(seconds: float | None) -> str:
    """A duration for a narrow column, or a dash for none."""
    return "-" if seconds is None else duration(seconds).replace(" min", "m").replace(" ", "").replace(",", "")


def size(count: float) -> str:
    power = min(4, (len(str(int(count))) - 1) // 3)
    return f"{number(count / 1000**power)} {('bytes', 'kB', 'MB', 'GB', 'TB')[power]}"


def local(time: float) -> datetime:
    """Give a time in this machine's zone."""
    # Windows has no local time for the first day of 1970, the date of a file whose time was lost.
    return datetime.fromtimestamp(max(time, 2 * 86400), timezone.utc).astimezone()


def moment(time: float, now: float) -> str:
    """Word a time of day, with its date unless that is today."""
    then, today = local(time), local(now).date()
    day = f", {then.day} {then:%b}" + ("" if then.year == today.year else f" {then.year}")
    return f"{then:%H:%M}{day * (then.date() != today)}"


def counted(count: int, noun: str) -> str:
    """Word a count with its noun, such as "3 runs"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def plain(text: str) -> str:
    """Make a text safe to show.

    With nothing that a terminal or a mail server would act on: no escape, line break or lone surrogate.
    """
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in text)


def clipped(text: str, most: int = 70) -> str:
    """Shorten a name. Names tend to differ at their ends, so it is the middle that goes."""
    text = plain(text)
    head = (most - 1) // 3
    return text if len(text) <= most else f"{text[:head]}…{text[head + 1 - most :]}"


def setting(value: Setting | None) -> str:
    """Word a setting's value. As people type it: 3e-4, 2048, 10M."""
    if value is None or isinstance(value, bool):
        return "-" if value is None else str(value).lower()
    if isinstance(value, str):
        return clipped(value, 40)
    if isinstance(value, int):
        return steps(value) if value >= 10_000 and float(f"{value:.3g}") == value else str(value)
    if 0 < abs(value) < 0.01:
        digits, _, power = f"{value:e}".partition("e")
        return f"{digits.rstrip('0').rstrip('.')}e{int(power)}"
    return f"{value:.7g}"
