"""A new network's estimates are far beyond any reward. Its weights are small, so its inputs must be large."""

import math

from ..state import Behavior
from .clue import Clue, ClueRule
from .traces import POLICY_LOSS, TOO_HIGH, VALUE, VALUE_LOSS, WILD_RATE, Traces, setting, usual_loss

SMALLEST_ESTIMATE = 10.0  # With inputs near 1, a new network's estimates are near 1, however small the rewards.
TIMES_ANY_REWARD = 3.0  # Once it has had updates, which rightly take its estimates toward the rewards.
SURE_TIMES = 10.0
SAC_VALUE = "Policy/Extrinsic Value"
SMALLEST_UNDER_SAC = 1000.0  # Its estimates hold a bonus for acting at random, which can be in the hundreds.
WILD_TIMES = 100.0  # At a learning rate that could have thrown them there.


def find(behavior: Behavior, traces: Traces) -> Clue | None:
    value, loss = traces.curves.get(VALUE) or traces.curves.get(SAC_VALUE), traces.curves.get(VALUE_LOSS)
    if behavior.settings.get("normalize") is not False or not (traces.untrained and value and traces.rewards):
        return None
    extremes = [trace.first_extreme for trace in traces.rewards]
    reward = sum(map(abs, extremes)) * setting(behavior, "extrinsic.strength", 1)
    estimate, wild = abs(value.first[0]), setting(behavior, "learning_rate") > WILD_RATE
    # Large inputs also make an update at a usual rate go too far. With that second sign, less is enough.
    policy_loss = traces.curves.get(POLICY_LOSS)
    jolted = not wild and policy_loss is not None and policy_loss.first[0] > TOO_HIGH * usual_loss(behavior)
    before_any_update = behavior.summary_gap <= setting(behavior, "buffer_size")
    if VALUE not in traces.curves:
        if estimate < max(SMALLEST_UNDER_SAC, SURE_TIMES * reward):
            return None
    elif not (before_any_update and estimate > max(SMALLEST_ESTIMATE, reward)):
        # Estimates of both signs cancel in their mean, but not in the loss. That also holds other rewards' errors.
        if loss and not wild and sum(name.endswith(".strength") for name in behavior.settings) == 1:
            estimate = max(estimate, math.sqrt(abs(loss.first[0])))
        times = WILD_TIMES if wild else 1 if jolted else TIMES_ANY_REWARD
        if estimate < max(SMALLEST_ESTIMATE, times * reward):
            return None
    evidence = {"first_estimate": estimate, "largest_reward": max(extremes, key=abs)}
    sure = jolted or estimate > SURE_TIMES * reward
    return Clue("inputs_too_large", evidence, {"normalize": True}, new_run=True, sure=sure)


RULE = ClueRule((VALUE, SAC_VALUE, VALUE_LOSS), find, early=True)
