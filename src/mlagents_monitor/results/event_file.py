"""Reads an event file as facts, from a saved offset: the settings that open it, and then its numbers."""

import ast
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from google.protobuf.message import DecodeError
from msgspec import Struct

from ..tracking.facts import Episodes, Measure, Opened, Scalar, Setting
from .files import Warn, read_at
from .records import CHUNK, EventMessage, continues, last_event_time, read_records

LONGEST_TEXT = 64 << 10
DEEPEST_NESTING = 8
MOST_SETTINGS = 300
# These sections are left out of a name, since the names in them are unique and are what people call them.
SECTIONS = ("hyperparameters", "network_settings", "reward_signals")
UNUSED = "extrinsic.network_settings."  # The trainer writes these, but that reward has no network.

LATEST_TIME = 2.0**33
SAME_CLOCK = 10.0
OPENING = 4096  # The trainer writes its hyperparameters first, right after the "brain.Event" version record.
LONGEST_SCALAR = 512  # Longer records are histograms or text.
TAGS_SEARCHED = 1 << 20
EVERY_TAG = frozenset({"*"})  # As the `tags` to read.
MEASURES: dict[str, Measure] = {
    "Environment/Cumulative Reward": "reward",
    "Environment/Group Cumulative Reward": "group_reward",
    "Self-play/ELO": "elo",
    "Policy/Entropy": "vital",
}
HISTOGRAMS = {f"{tag}_hist": measure for tag, measure in MEASURES.items() if "reward" in measure}
# Some summaries have neither a reward nor the entropy, and skimming must count them as a full reading does.
IN_EVERY_SUMMARY = "Policy/Extrinsic Value Estimate"
LONG_AND_WANTED = re.compile(rb"Hyperparameters|Cumulative Reward_hist")
MOST_EPISODES = 2**53
NAME = re.compile(r"events\.out\.tfevents\.(\d{1,10})\.(.*?)(?:\.(\d{1,10})\.\d+)?(?:\.v2)?")
# Unity, editors and sync tools put files beside an event file that begin with its name.
SIDE_FILE = re.compile(r"\.\d+\.\d+[^\d.]|\.\d+\.\d+\.(?!v2)\D|[ ~:]|\.(?:meta|bak|tmp|part|gz|zip)$")
NUMERIC_HOST = re.compile(r"\d+\.\d+")  # An old name that ends in an IP address holds no pid.
LESSON = re.compile(r"Environment/Lesson(?: Number)?/(.+)", re.DOTALL)  # With no parameter, it is a user's own stat.
TRAINERS_TAGS = (b"Hyperparameters", *(tag.encode() for tag in MEASURES))
MAX_STEPS = re.compile(rb"\bmax_steps:?\s+(\d{1,19}(?:\.\d*)?(?:e\+?\d{1,2})?)", re.IGNORECASE)


class Tail(Struct, omit_defaults=True):
    """How far an event file has been read."""

    behavior: str
    file: str
    first: bool
    size: int = 0
    modified: float = 0.0
    offset: int = 0
    seal: int | None = None
    opened: bool = False
    caught_up: bool = False
    alive: bool = False  # As in an Opened.


def read_facts(
    path: str, tail: Tail, warn: Warn, skim: bool = False, chunk: int = CHUNK, tags: frozenset[str] = frozenset()
) -> Iterator[Opened | Scalar | Episodes]:
    """Give the facts that follow the tail.

    The tail moves past a fact when the next is asked for, so a reader may stop anywhere.

    `tags` are the stats to read beside the usual ones. Without `skim`, any other stat can begin a summary too.
    """
    if not continues(path, tail.offset, tail.seal):
        tail.offset, tail.seal = 0, None
    last_step, behavior, file = None, tail.behavior, tail.file
    every = tags is EVERY_TAG
    dull = _dull(tags) if skim and not every else None
    for data, offset, seal in read_records(path, tail.offset, tail.size, warn, chunk, dull):
        # Old releases put a whole summary into one record, and a tag can be long.
        if len(data) <= LONGEST_SCALAR or LONG_AND_WANTED.search(data, 0, 80) or (every and b"_hist" not in data):
            try:
                message = EventMessage.FromString(data)  # One that is used again keeps all that it has ever held.
            except DecodeError:
                warn(path, "a record that is no event was skipped")
                message = EventMessage()
            step, time = message.step, message.wall_time
            time = time if 0 < time < LATEST_TIME else tail.modified
            for value in message.summary.value[:]:  # A list is quicker to go through.
                measure, tag = _measure(value.tag)
                if value.HasField("simple_value"):
                    number = value.simple_value
                    if not tail.opened:
                        yield _opened(tail, time, {})
                        tail.opened = True
                    matters = tag in tags or (measure != "other" and (measure != "vital" or not math.isfinite(number)))
                    if measure == "lesson" and step >= 0:
                        whole = value.tag.decode(errors="replace")
                        if every or whole in tags:
                            yield Scalar(time, behavior, file, step, "other", whole, number)
                    if (every or matters or step != last_step) and step >= 0:
                        yield Scalar(time, behavior, file, step, measure, tag, number)
                        last_step = step
                elif tag in HISTOGRAMS:
                    head = value.histo
                    figures = head.min, head.max, head.sum, head.squares
                    if 1 <= head.num < MOST_EPISODES and math.isfinite(sum(figures)):
                        yield Episodes(time, behavior, file, step, HISTOGRAMS[tag], int(head.num), *figures)
                elif tag.startswith("Hyperparameters") and not tail.opened:
                    yield _opened(tail, time, parse_settings(tuple(value.tensor.string_val)))
                    tail.opened = True
        tail.offset, tail.seal = offset, seal
    tail.caught_up = True


@lru_cache(maxsize=64)  # Runs that lie side by side often have the same.
def parse_settings(cells: tuple[bytes, ...]) -> dict[str, Setting]:
    """The text that opens an event file, by names such as `curiosity.strength`. One that is not set is left out."""
    texts = [cell[:LONGEST_TEXT].decode(errors="replace") for cell in cells[: 2 * MOST_SETTINGS]]
    pairs = islice(_from_text(texts[0]) if len(texts) == 1 else _from_table(texts), MOST_SETTINGS)
    return {name: value for path, text in pairs if (name := _name(path)) and (value := typed_setting(text)) is not None}


def steps_setting(settings: dict[str, Setting], name: str) -> int | None:
    """A setting that is a number of steps."""
    value = settings.get(name)
    return int(value) if not isinstance(value, str | None) and 1 <= value < 2**64 else None


def _from_text(text: str) -> Iterator[tuple[list[str], str]]:
    """A line is a tab, two spaces for each level of nesting, a key, a colon, a tab and the value."""
    path: list[str] = []
    for line in text.split("\n"):
        key, found, value = line.removeprefix("\t").partition(":\t")
        if found:
            depth = (len(key) - len(key.lstrip(" "))) // 2
            path = [*path[: min(depth, DEEPEST_NESTING)], key.strip()]
            yield path, value


def _from_table(cells: list[str]) -> Iterator[tuple[list[str], str]]:
    """Up to release 0.21: keys and values by turns, with a section written as a Python dict."""
    for key, text in zip(cells[::2], cells[1::2], strict=False):
        value: object = text
        if text.startswith("{"):
            with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                value = ast.literal_eval(text)
        yield from _flattened([key], value)


def _flattened(path: list[str], value: object) -> Iterator[tuple[list[str], str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flattened([*path, str(key)], inner)
    else:
        yield path, str(value)


@lru_cache(maxsize=4096)
def typed_setting(text: str) -> Setting | None:
    if text in ("", "None"):
        return None
    if text in ("True", "False"):
        return text == "True"
    with suppress(ValueError):
        number = float(text)
        if math.isfinite(number):
            return int(number) if number.is_integer() and abs(number) < 2**53 else number
    return text


def _name(path: list[str]) -> str | None:
    name = ".".join(path[1:] if path[0] in SECTIONS else path)
    return None if name.startswith(UNUSED) else name


class Origin(NamedTuple):
    """What an event file's name says."""

    time: int
    host: str
    pid: int | None


@lru_cache(maxsize=4096)
def origin(name: str) -> Origin | None:
    """Read what an event file's name says."""
    if not (found := NAME.fullmatch(name)) or (not found[3] and SIDE_FILE.search(found[2])):
        return None
    pid = int(found[3]) if found[3] and not NUMERIC_HOST.fullmatch(found[2]) else None
    return Origin(int(found[1]), found[2], pid)


def is_foreign(path: str, size: int) -> bool:
    """Whether it is another tool's, or has yet to show whose it is. A broken file is left for the reader to report."""
    try:
        return _opens_as_foreign(path, min(size, OPENING))
    except OSError:
        return False


def tags_in(path: str, size: int) -> list[str]:
    """The tags of the scalars near its start and near its end."""
    message, tags = EventMessage(), set()
    # The second part begins inside a record, which the reader takes for damage and steps over.
    for start in {0, max(0, size - TAGS_SEARCHED)}:
        for data, _, _ in read_records(path, start, min(size, start + TAGS_SEARCHED), lambda *_: None):
            with suppress(DecodeError):
                message.ParseFromString(data if len(data) <= LONGEST_SCALAR else b"")
                tags |= {value.tag for value in message.summary.value if value.HasField("simple_value")}
    return sorted(tag.decode(errors="replace") for tag in tags)


def last_written(path: str, size: int, modified: float) -> float:
    """The time of its last record, by the trainer's clock."""
    with suppress(OSError):
        if (written := last_event_time(path, size)) and 0 < written < LATEST_TIME:
            return written
    return modified


def clock_offset(path: str, size: int, modified: float) -> float:
    """What turns the file system's times into the trainer's: a file server has its own clock, and a copy new dates."""
    offset = last_written(path, size, modified) - modified
    return offset if abs(offset) > SAME_CLOCK else 0.0


def parse_max_steps(text: bytes) -> int | None:
    found = MAX_STEPS.search(text)
    return (int(float(found[1])) or None) if found else None


@lru_cache(maxsize=1 << 14)  # Or each scan would open every file.
def _opens_as_foreign(path: str, size: int) -> bool:
    opening = read_at(path, 0, size)
    if len(opening) < size:
        raise OSError("it is being replaced")  # So that no verdict is remembered.
    return not opening or (b"brain.Event" in opening and not any(tag in opening for tag in TRAINERS_TAGS))


@lru_cache(maxsize=64)
def _dull(tags: frozenset[str]) -> re.Pattern[bytes] | None:
    """Matches an encoded event with a step, and a histogram or a scalar that no rule needs: three records in four."""
    wanted = [tag.encode(errors="replace") for tag in (*MEASURES, *HISTOGRAMS, IN_EVERY_SUMMARY, *tags)]
    if max(map(len, wanted)) > 100:
        return None  # The pattern knows only tags whose length takes one byte.
    length = rb"[\x80-\xff]*[\0-\x7f]"
    not_finite = rb"..[\x80-\xff][\x7f\xff]"  # A float whose exponent is all ones.
    needed = rb"Environment/Lesson|Losses/[^\x15]*\x15%b|(?:%b)[\x15\x2a]" % (
        not_finite,
        b"|".join(map(re.escape, wanted)),
    )
    # These two only show that a summary has begun, which is no news if the reward of the same step is about to follow.
    openers = b"|".join(tag.encode() for tag in ("Policy/Entropy", IN_EVERY_SUMMARY) if tag not in tags) or b"(?!)"
    spare = rb"(?:%b)\x15(?!%b)(?:[^\x10]{0,999}\x10){1,20}?\1\x2a.\x0a.\x0a.Environment/Cumulative Reward\x15" % (
        openers,
        not_finite,
    )
    start = rb"\x09.{8}\x10(?!\0)(%b)\x2a%b\x0a%b\x0a[\0-\x7f]" % (length, length, length)
    return re.compile(rb"%b(?:(?!%b)|%b)" % (start, needed, spare), re.DOTALL)


def _opened(tail: Tail, time: float, settings: dict[str, Setting]) -> Opened:
    source = origin(tail.file)
    assert source
    return Opened(
        *(time, tail.behavior, tail.file, source.host, source.pid, steps_setting(settings, "max_steps"), tail.first),
        summary_gap=steps_setting(settings, "summary_freq") or 0,
        self_play=any(name.startswith("self_play") for name in settings),
        init_path="init_path" in settings,
        settings=settings,
        alive=tail.alive,
    )


@lru_cache(maxsize=1024)
def _measure(raw: bytes) -> tuple[Measure, str]:
    tag = raw.decode(errors="replace")
    if found := LESSON.fullmatch(tag):
        return "lesson", found[1]
    return MEASURES.get(tag, "vital" if tag.startswith("Losses/") else "other"), tag
