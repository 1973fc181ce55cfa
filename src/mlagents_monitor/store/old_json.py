"""Rewrites the JSON that formats 1 to 3 stored into that of format 4.

It works on plain dicts, and imports none of today's structs, which may change. There is a function for each kind of
object. It changes that object in place, and calls the functions of those inside it.
"""

import hashlib
import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

Json = dict[str, Any]
DAMAGED = (ValueError, TypeError, KeyError, AttributeError, RecursionError)
SETBACK = re.compile(r"The (ELO|lesson) of (.*) went back from (\S+) to (\S+)", re.DOTALL)


def upgraded_record(text: str) -> str:
    return _rewritten(text, _record)


def upgraded_event(text: str) -> str:
    return _rewritten(text, _event)


def id_of_event(text: str) -> str | None:
    """The id that an event of format 1 or 2 was printed with."""
    with suppress(*DAMAGED):
        event = json.loads(text)
        name = event["behavior"]["name"] if event.get("behavior") else None
        step = max((standing["step"] for standing in _standings(event)), default=0)
        source = ascii((event["path"], event["launch"], name, event["event"], step, event.get("tag")))
        return hashlib.sha256((source + event.get("source", "")).encode()).hexdigest()[:16]
    return None


def _rewritten(text: str, change: Callable[[Json], None]) -> str:
    """Damaged text stays as it is, for its reader to tell of."""
    with suppress(*DAMAGED):
        change(value := json.loads(text))
        return json.dumps(value, separators=(",", ":"))
    return text


def _record(record: Json) -> None:
    if record.pop("live", False):
        record["phase"] = "news"
    _launch(record["run"].get("launch", {}))
    for behavior in record["run"].get("behaviors", {}).values():
        _behavior(behavior)


def _launch(launch: Json) -> None:
    _setbacks(launch)
    for field, rule in (("pace", "Pace"), ("disk", "Disk")):
        if state := launch.pop(field, None):
            launch.setdefault("rule_states", {})[rule] = state
    if launch.get("displaced"):
        _launch(launch["displaced"])


def _behavior(behavior: Json) -> None:
    if excursions := behavior.pop("excursions", None):
        behavior.setdefault("rule_states", {})["Excursions"] = {"by_bound": excursions}
    if missing := behavior.get("missing"):
        behavior.setdefault("rule_states", {}).setdefault("Waits", {"alerted": missing})
    if lesson_steps := behavior.get("lesson_steps"):
        curve = behavior.setdefault("curve", {})
        curve["start"] = max(curve.get("start", 0), lesson_steps[-1])


def _event(event: Json) -> None:
    _setbacks(event)
    for standing in _standings(event):
        _standing(standing)


def _standings(event: Json) -> list[Json]:
    return [event["behavior"]] if event.get("behavior") else event.get("behaviors", [])


def _standing(standing: Json) -> None:
    if standing.get("level") is None and standing["value"] is not None:
        standing["level"] = standing["value"]


def _setbacks(holder: Json) -> None:
    """Format 1 had them as sentences."""
    for found in filter(None, map(SETBACK.fullmatch, holder.pop("went_back", []))):
        before, after = (float(number.replace(",", "")) for number in (found[3], found[4]))
        setback = {"what": found[1].lower(), "name": found[2], "before": before, "after": after}
        holder.setdefault("setbacks", []).append(setback)
