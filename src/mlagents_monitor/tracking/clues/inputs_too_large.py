"""A new network's estimates are far beyond any reward. Its weights are small, so its inputs must be large."""

import math

from ..state import Behavior
from .clue import Clue, ClueRule
from .traces import VALUE, VALUE_LOSS, Traces
from .training import setting

SMALLEST_ESTIMATE = 10.0  # With inputs near 1, a new network's estimates are near 1, however small the rewards.
TIMES_ANY_REWARD = 3.0  # Once it has had updates, which rightly take its estimates toward the rewards.
SURE_TIMES = 10.0
WILD_RATE = 0.01  # Above this learning rate, one update can throw the estimates far off.
WILD_TIMES = 100.0


def find(behavior: Behavior, traces: Traces) -> Clue | None:
    value, loss = traces.curves.get(VALUE), traces.curves.get(VALUE_LOSS)
    if behavior.settings.get("normalize") is not False or not (traces.untrained and value and traces.rewards):
        return None
    reward = sum(trace.first_size for trace in traces.rewards) * setting(behavior, "extrinsic.strength", 1)
    estimate = abs(value.first[0])
    before_any_update = behavior.summary_gap <= setting(behavior, "buffer_size")
    if not (before_any_update and estimate > max(SMALLEST_ESTIMATE, reward)):
        # Estimates of both signs cancel in their mean, but not in the loss. That also holds other rewards' errors.
        if loss and sum(name.endswith(".strength") for name in behavior.settings) == 1:
            estimate = max(estimate, math.sqrt(abs(loss.first[0])))
        times = WILD_TIMES if setting(behavior, "learning_rate") > WILD_RATE else TIMES_ANY_REWARD
        if estimate < max(SMALLEST_ESTIMATE, times * reward):
            return None
    evidence = {"first_estimate": estimate, "largest_reward": reward}
    return Clue("inputs_too_large", evidence, {"normalize": True}, new_run=True, sure=estimate > SURE_TIMES * reward)


RULE = ClueRule((VALUE, VALUE_LOSS), find, early=True)
