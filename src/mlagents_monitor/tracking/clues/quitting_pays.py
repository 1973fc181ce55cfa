"""No episode has earned anything, and the reward has risen only because episodes have become shorter."""

from ..state import Behavior
from .clue import Clue, ClueRule
from .traces import FIRST_KEPT, LAST_KEPT, LENGTH, Traces, has_opponent, imitates

SHORTER = 0.7  # Of the length, and of the penalty, at the start.
SAME_PENALTY = 0.75  # If a step costs less than this share of what it did, the agent has learned something else too.


def find(behavior: Behavior, traces: Traces) -> Clue | None:
    reward, length = traces.reward, traces.curves.get(LENGTH)
    if not reward or not length or reward.count < FIRST_KEPT + LAST_KEPT or behavior.curriculum.changes:
        return None
    if any(trace.highest > 0 for trace in traces.rewards) or has_opponent(behavior) or imitates(behavior.settings):
        return None
    if reward.start >= 0 or length.start <= 0:
        return None
    penalty, steps = reward.now / reward.start, length.now / length.start
    if max(penalty, steps) > SHORTER or penalty < SAME_PENALTY * steps:
        return None
    rewards = {"first_reward": reward.start, "reward": reward.now}
    return Clue("quitting_pays", rewards | {"first_length": length.start, "length": length.now})


RULE = ClueRule((LENGTH,), find)
