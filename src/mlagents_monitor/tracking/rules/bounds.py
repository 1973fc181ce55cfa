"""A stat leaves the range that its owner has set. It is judged by its median, and told once until it is back."""

import math
from statistics import median

from msgspec import Struct

from ..criteria import Criteria
from ..facts import Scalar
from ..state import Behavior, Run
from .rule import Finding, Rule

MEDIAN_POINTS = 5
BACK_POINTS = 10  # It takes longer to be back than to leave, so that a stat near its limit is told once.


class Excursion(Struct, omit_defaults=True):
    """How one stat stands toward one bound."""

    recent: list[float] = []
    outside: bool = False
    back: int = 0  # For how many points in a row it has been inside again.


class Excursions(Struct, omit_defaults=True):
    by_bound: dict[str, Excursion] = {}


def judge(run: Run, behavior: Behavior, fact: Scalar, criteria: Criteria) -> Finding | None:
    finding = None
    for bound in criteria.bounds:
        if bound.tag != fact.tag or not math.isfinite(fact.value):
            continue
        state = behavior.state(Excursions).by_bound.setdefault(
            f"{bound.tag} {bound.lowest} {bound.highest}", Excursion()
        )
        state.recent = [*state.recent[1 - MEDIAN_POINTS :], fact.value]
        if len(state.recent) < (MEDIAN_POINTS if behavior.density == "dense" else MEDIAN_POINTS // 2 + 1):
            continue
        level = median(state.recent)
        limit = bound.broken_by(level)
        state.back = state.back + 1 if limit is None else 0
        if limit is not None and not state.outside:
            finding = Finding.of("out_of_bounds", tag=bound.tag, stat=level, limit=limit)
        state.outside = limit is not None or (state.outside and state.back < BACK_POINTS)
    return finding


def forget(behavior: Behavior) -> None:
    behavior.state(Excursions).by_bound.clear()


def is_open(run: Run, behavior: Behavior, tag: str | None) -> bool:
    excursions = behavior.state(Excursions).by_bound
    return any(state.outside for bound, state in excursions.items() if bound.rsplit(" ", 2)[0] == tag)


RULE = Rule("out_of_bounds", configured_tags=True, at_number=judge, after_history=forget, is_open=is_open)
