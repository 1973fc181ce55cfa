"""Episodes have become far longer, and still end with the same penalty: the agent only puts it off."""

from ..state import Behavior
from .clue import Clue, ClueRule
from .traces import FIRST_KEPT, LAST_KEPT, LENGTH, Traces, has_opponent, imitates

LONGER = 3.0
SAME_PENALTY = 0.75  # Of that at the start.


def find(behavior: Behavior, traces: Traces) -> Clue | None:
    reward, length = traces.reward, traces.curves.get(LENGTH)
    if not reward or not length or reward.count < FIRST_KEPT + LAST_KEPT or behavior.curriculum.changes:
        return None
    # Long episodes end late, so the first summaries have only short ones, whatever the agent does.
    if not 0 < LONGER * max(length.first) < length.now or not reward.now < SAME_PENALTY * reward.start < 0:
        return None
    if has_opponent(behavior) or imitates(behavior.settings) or not traces.is_failing(behavior):
        return None
    rewards = {"first_reward": reward.start, "reward": reward.now}
    return Clue("stalling_pays", rewards | {"first_length": length.start, "length": length.now})


RULE = ClueRule((LENGTH,), find)
