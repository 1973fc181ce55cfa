"""The level reaches its owner's target. It is a median, so a spike cannot. Its state is `Behavior.target_told`."""

from ..criteria import ROUNDING, Criteria
from ..facts import Scalar
from ..state import Behavior, Run
from .rule import Finding, Rule


def judge(run: Run, behavior: Behavior, fact: Scalar, criteria: Criteria) -> Finding | None:
    target, level = criteria.target, behavior.trend.level
    if target != behavior.target_told:
        behavior.target_told = None  # The target that it reached has been changed, so it has one to reach again.
    if target is None or level is None or behavior.target_told is not None:
        return None
    # The trainer writes 32-bit numbers, in which 0.9 is a little less than the 0.9 of the config.
    if level < behavior.sign * target - ROUNDING * abs(target):
        return None
    behavior.target_told = target
    return Finding.of("target", target=target, level=level)


RULE = Rule("target", at_point=judge)
