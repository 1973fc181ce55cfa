"""Updates hardly change the network: at a low learning rate, the entropy stays where it began. For PPO and POCA."""

import math

from ..state import Behavior
from .clue import Clue, ClueRule
from .traces import ENTROPY, LARGE_GAIN, Traces, on_policy, setting

FEWEST_UPDATES = 10
SURE_UPDATES = 20
LOW_RATE = 1e-4
VERY_LOW_RATE = 2e-5
STILL_ENTROPY = 0.003  # How far it has moved, as a share of its size.
SLOW_ENTROPY = 0.02  # At a very low rate, this is enough.
RATE_TO_TRY = 1e-3  # The top of the range that ML-Agents calls typical.


def find(behavior: Behavior, traces: Traces) -> Clue | None:
    entropy, rate = traces.curves.get(ENTROPY), setting(behavior, "learning_rate")
    if not entropy or entropy.count < 3 or traces.updates < FEWEST_UPDATES or not 0 < rate < LOW_RATE:
        return None
    moved = entropy.highest - entropy.lowest
    still, very_low = moved < STILL_ENTROPY * entropy.size, rate <= VERY_LOW_RATE
    slow = very_low and moved < SLOW_ENTROPY * entropy.size
    if not ((still or slow) and on_policy(behavior.settings)) or traces.has_gained(behavior, LARGE_GAIN):
        return None
    sure = still and very_low and traces.updates >= SURE_UPDATES
    evidence = {"updates": round(traces.updates), "entropy": entropy.now, "entropy_moved": moved, "learning_rate": rate}
    few_steps_left = 2 * behavior.step > (behavior.max_steps or math.inf)
    return Clue("policy_frozen", evidence, {"learning_rate": RATE_TO_TRY}, new_run=few_steps_left, sure=sure)


RULE = ClueRule((ENTROPY,), find, early=True)
