"""Works out how a behavior is judged, from [regression], [plateau], [[override]], [[metric]] and [[bound]].

A key of the first four that has the name of a field of Criteria sets that field.
"""

import math
from collections.abc import Iterable
from typing import Any, TypeVar

from msgspec import Struct, structs

from ..errors import ConfigError
from ..tracking.criteria import Bound, Criteria
from . import values
from .file import BoundTable, ConfigFile, MetricTable, OverrideTable

Table = TypeVar("Table", OverrideTable, MetricTable, BoundTable)


def criteria_for(written: ConfigFile, run: str, behavior: str) -> Criteria:
    """Join the tables that are for a behavior. Later ones win, but bounds add up."""

    def own(tables: Iterable[Table]) -> list[Table]:
        return [t for t in tables if values.matches(run, t.runs) and values.matches(behavior, t.behaviors)]

    fields: dict[str, Any] = {}
    for table in (written.regression, written.plateau, *own(written.override), *own(written.metric)[-1:]):
        fields |= _fields_set_by(table)
    return Criteria(**fields, bounds=tuple(Bound(str(b.tag), b.min, b.max) for b in own(written.bound)))


def check_bounds(written: ConfigFile) -> None:
    """Raise ConfigError for a [[bound]] whose keys do not fit together."""
    for number, table in enumerate(written.bound):
        limits = [limit for limit in (table.min, table.max) if limit is not None]
        if not (table.tag and limits and all(map(math.isfinite, limits))):
            raise ConfigError(f"bound[{number}]: give a tag, and a number as min, as max or as both")
        if limits != sorted(limits):
            raise ConfigError(f"bound[{number}]: min is above max")


def _fields_set_by(table: Struct) -> dict[str, Any]:
    given = {name: value for name, value in structs.asdict(table).items() if value is not None}
    if "threshold" in given or "sensitivity" in given:  # A sensitivity alone goes back to the scaled margin.
        given["threshold"], given["relative"] = given.get("threshold", (None, False))
    if "patience" in given:
        given["patience_seconds"], given["patience_steps"] = given["patience"]
    return {name: value for name, value in given.items() if name in Criteria.__struct_fields__}
