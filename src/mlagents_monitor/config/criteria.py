"""How behaviors are judged: the config's [plateau], [[metric]] and [[bound]], and the patience of an [[override]]."""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..errors import ConfigError
from ..tracking.criteria import Bound, Criteria
from . import values
from .file import Amount, BoundTable, ConfigFile, MetricTable, OverrideTable, as_list

# A small m is minutes, as in every other duration.
STEPS = re.compile(r"(\d[\d,_]{0,15}(?:\.\d+)?) ?(?:([kKM])(?: ?steps)?|steps)")
GOALS = {"max": "max", "maximize": "max", "maximise": "max", "min": "min", "minimize": "min", "minimise": "min"}


class Choice(NamedTuple):
    """Some fields of Criteria, for some runs and behaviors."""

    runs: tuple[str, ...]
    behaviors: tuple[str, ...]
    fields: dict[str, Any]


def choices(written: ConfigFile) -> Iterator[Choice]:
    if written.plateau.patience is not None:
        yield Choice(("*",), ("*",), _patience(written.plateau.patience, "plateau.patience"))
    for number, override in enumerate(written.override):
        if override.patience is not None:
            yield _choice(override, _patience(override.patience, f"override[{number}].patience"))
    for number, metric in enumerate(written.metric):
        yield _choice(metric, _metric(metric, f"metric[{number}]"))
    for number, bound in enumerate(written.bound):
        yield _choice(bound, {"bounds": (_bound(bound, f"bound[{number}]"),)})


def chosen(choices: tuple[Choice, ...], run: str, behavior: str, **regression: Any) -> Criteria:
    """Later tables win, but bounds add up."""
    fields: dict[str, Any] = {"bounds": ()}
    for choice in choices:
        if values.matches(run, choice.runs) and values.matches(behavior, choice.behaviors):
            fields |= choice.fields | {"bounds": fields["bounds"] + choice.fields.get("bounds", ())}
    return Criteria(**regression, **fields)


def _choice(table: OverrideTable | MetricTable | BoundTable, fields: dict[str, Any]) -> Choice:
    return Choice(tuple(as_list(table.runs)), tuple(as_list(table.behaviors)), fields)


def _patience(value: Amount, key: str) -> dict[str, Any]:
    text = str(value).strip()
    if re.fullmatch(r"[\d.,_]+", text):
        raise ConfigError(f'{key}: {text} could be a time or steps. Give a unit, as in "2h", "5M" or "5000 steps"')
    if not (found := STEPS.fullmatch(text)):
        return {"patience_seconds": values.duration(text, key), "patience_steps": None}
    steps = int(float(re.sub("[,_]", "", found[1])) * {None: 1, "k": 1e3, "K": 1e3, "M": 1e6}[found[2]])
    if not steps:
        raise ConfigError(f"{key}: '{text}' is not above zero")
    return {"patience_seconds": None, "patience_steps": steps}


def _metric(table: MetricTable, key: str) -> dict[str, Any]:
    if table.goal.lower() not in GOALS:
        raise ConfigError(f'{key}.goal: \'{table.goal}\' is neither "max" nor "min"')
    if table.target is not None and not math.isfinite(table.target):
        raise ConfigError(f"{key}.target: it must be a finite number")
    return {"tag": (table.tag or "").strip() or None, "goal": GOALS[table.goal.lower()], "target": table.target}


def _bound(table: BoundTable, key: str) -> Bound:
    limits = [limit for limit in (table.min, table.max) if limit is not None]
    if not (table.tag and limits and all(map(math.isfinite, limits))):
        raise ConfigError(f"{key}: give a tag, and a number as min, as max or as both")
    if limits != sorted(limits):
        raise ConfigError(f"{key}: min is above max")
    return Bound(table.tag.strip(), table.min, table.max)
