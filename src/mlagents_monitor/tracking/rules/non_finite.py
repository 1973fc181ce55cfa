"""A reward, a loss or the entropy that is NaN or infinite. Its state is a Behavior's `NonFinite`."""

import math

from ..criteria import Criteria
from ..facts import Scalar
from ..measure import checkpoints, series
from ..state import Behavior, Run
from .rule import Finding, Rule


def judge(run: Run, behavior: Behavior, fact: Scalar, criteria: Criteria) -> Finding | None:
    if math.isfinite(fact.value):
        return None
    is_news = not behavior.nan.seen
    checkpoints.spoil(behavior, fact.step)
    model = behavior.model_to_use
    return Finding.of("non_finite", step=fact.step, tag=fact.tag, model=model and model.file) if is_news else None


def is_open(run: Run, behavior: Behavior, tag: str | None) -> bool:
    return behavior.poisoned


RULE = Rule("non_finite", measures=(*series.RANK, "vital"), at_number=judge, is_open=is_open)
