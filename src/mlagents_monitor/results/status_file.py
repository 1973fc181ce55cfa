"""training_status.json: what it says, and what is new in it."""

import json
import math
import re
from typing import Any

from msgspec import Struct

from ..tracking.facts import Final, Listed, Metric
from .event_file import LATEST_TIME
from .files import Unreadable, read_at

LARGEST_FILE = 4 << 20
MOST_CONTAINERS = 50_000
DEEPEST_NESTING = 32
MOST_BEHAVIORS = 100
LARGEST_VALUE = 3.5e38  # The trainer's numbers are 32-bit floats.
STRUCTURE = re.compile(r'"(?:[^"\\]+|\\.)*(?:"|\\?\Z)|([\[{])|([\]}])', re.DOTALL)


class ListedCheckpoint(Struct, frozen=True, array_like=True):
    step: int
    time: float
    file: str
    value: float | None


class Section(Struct, omit_defaults=True):
    """One behavior's part of the file."""

    entries: list[ListedCheckpoint]
    metric: Metric = "reward"
    final: Final | None = None


class Status(Struct, omit_defaults=True):
    behaviors: dict[str, Section] = {}
    lessons: dict[str, int] = {}

    @property
    def finals(self) -> dict[str, Final | None]:
        return {name: section.final for name, section in self.behaviors.items()}


def parse_status(data: bytes) -> Status:
    """Parse training_status.json, within the limits above."""
    if len(data) > LARGEST_FILE:
        raise Unreadable(f"it is over the limit of {LARGEST_FILE >> 20} MiB")
    text = data.decode(json.detect_encoding(data), "replace")
    start = max(0, text.find("{"))
    _check_structure(text, start)
    try:
        # A title is blanked, not cut, so that an error's line and column are the file's.
        document = json.loads(re.sub(r"[^\n]", " ", text[:start]) + text[start:], object_hook=_folded)
    except json.JSONDecodeError as error:
        raise Unreadable(f"line {error.lineno}, column {error.colno}: {error.msg}") from None
    except ValueError:
        raise Unreadable("a number in it is too long") from None
    if not isinstance(document, dict):
        raise Unreadable("it holds no JSON object")
    status = Status()
    for name, part in document.items():
        if not isinstance(part, dict):
            continue
        if "checkpoints" in part or "final_checkpoint" in part:
            status.behaviors[name] = _section(name, part)
        elif isinstance(part.get("lesson_num"), int):
            status.lessons[name] = part["lesson_num"]
    if max(len(status.behaviors), len(status.lessons)) > MOST_BEHAVIORS:
        raise Unreadable(f"it is over the limit of {MOST_BEHAVIORS} behaviors or curricula")
    return status


def last_saved(path: str) -> float:
    """The time of the newest checkpoint that the file lists, or 0."""
    try:
        sections = parse_status(read_at(path, 0, LARGEST_FILE + 1)).behaviors.values()
    except (OSError, Unreadable):
        return 0.0
    return max((entry.time for section in sections for entry in section.entries), default=0.0)


def newly_listed(old: Status, new: Status, modified: float) -> list[Listed]:
    """The new and the changed checkpoints. Those that left the list were rotated away, which is no news."""
    facts = []
    for name, section in new.behaviors.items():
        known = {entry.step: entry for entry in old.behaviors[name].entries} if name in old.behaviors else {}
        last = known[max(known)] if known else None
        time, top = 0.0, section.entries[-1].step if section.entries else 0
        # A list that has no time in common with the one before is another run's, as after a restore.
        edited = not {entry.time for entry in known.values()}.isdisjoint(entry.time for entry in section.entries)
        for entry in section.entries:
            pasted = edited and last and entry.step > last.step and entry.time <= last.time  # A copy, by hand.
            # Facts are sorted by time, and these must stay in order.
            time = max(time, modified if pasted else entry.time or modified)
            before = known.get(entry.step)
            same_save = before is not None and before.time == entry.time
            if before and same_save and (entry.value is None or repr(before.value) == repr(entry.value)):
                continue
            lessons = new.lessons if entry.step == top else {}
            facts.append(
                Listed(time, name, entry.step, entry.file, section.metric, entry.value, top, same_save, lessons)
            )
    return facts


def _check_structure(text: str, start: int) -> None:
    """Refuse, before it is built, a document that would take much memory or stack."""
    containers = text.count("{") + text.count("[")
    if containers > MOST_CONTAINERS or text.count(",") > 4 * MOST_CONTAINERS:
        raise Unreadable(
            f"it is over the limit of {MOST_CONTAINERS:,} objects and lists, or {4 * MOST_CONTAINERS:,} items"
        )
    if containers <= DEEPEST_NESTING:
        return
    depth = 0
    for token in STRUCTURE.finditer(text, start):
        depth += bool(token[1]) - bool(token[2])
        if depth > DEEPEST_NESTING:
            raise Unreadable(f"it is nested deeper than the limit of {DEEPEST_NESTING}")


def _folded(members: dict[str, Any]) -> dict[str, Any]:
    """Field names count in any letter case; a behavior's name, which has an object as its value, keeps its own."""
    return {
        key if isinstance(value, dict) and key.lower() != "final_checkpoint" else key.lower(): value
        for key, value in members.items()
    }


def _section(name: str, part: dict[str, Any]) -> Section:
    listed = part.get("checkpoints") or []
    if not isinstance(listed, list):
        raise Unreadable(f"the checkpoints of {name} are not a list")
    by_step: dict[int, ListedCheckpoint] = {}
    for item in listed:
        entry = _entry(name, item)
        if entry.value is not None or entry.step not in by_step:  # A step can repeat, saved again with no episode.
            by_step[entry.step] = entry
    section = Section([by_step[step] for step in sorted(by_step)])
    if (elo := _number(name, part, "elo")) is not None:
        # The reward says little in self-play, and the file has only the ELO of the moment.
        last = section.entries[-1:]
        section.entries = [
            ListedCheckpoint(e.step, e.time, e.file, elo if e in last else None) for e in section.entries
        ]
        section.metric = "elo"
    if part.get("final_checkpoint"):
        final = _entry(name, part["final_checkpoint"])
        section.final = Final(final.time, final.step, final.file)
    return section


def _entry(name: str, item: Any) -> ListedCheckpoint:
    step = _number(name, item, "steps") if isinstance(item, dict) else None
    if step is None or not 0 <= step < 2**63:
        raise Unreadable(f"a checkpoint of {name} has no valid 'steps'")
    time, path = _number(name, item, "creation_time") or 0.0, item.get("file_path")
    file = path.replace("\\", "/").rpartition("/")[2][:255] if isinstance(path, str) else ""
    return ListedCheckpoint(int(step), time if 0 < time < LATEST_TIME else 0.0, file, _number(name, item, "reward"))


def _number(name: str, members: dict[str, Any], key: str) -> float | None:
    value = members.get(key)
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise Unreadable(f"'{key}' of {name} is not a number; write it without quotes")
    return math.inf if abs(value) > LARGEST_VALUE else float(value)
