"""Curiosity or RND pays far more than the game does. GAIL is meant to, and is left out."""

from ..state import Behavior
from .clue import Clue, ClueRule, rounded
from .traces import Traces
from .training import imitates, setting

SIDE_REWARDS = {"curiosity": "Policy/Curiosity Reward", "rnd": "Policy/Rnd Reward"}
FEWEST_SUMMARIES = 5
TIMES_THE_REWARD = 3.0
SHARE_TO_TRY = 0.1


def find(behavior: Behavior, traces: Traces) -> Clue | None:
    reward = traces.reward
    if not reward or not reward.varies or imitates(behavior) or not traces.is_failing(behavior):
        return None
    # A mean near zero can hide large wins and losses.
    size = max(abs(reward.now), traces.scatter.now if traces.scatter.count else reward.size)
    size *= setting(behavior, "extrinsic.strength")
    for name, tag in SIDE_REWARDS.items():
        side, strength = traces.curves.get(tag), setting(behavior, f"{name}.strength")
        if side and strength and side.count >= FEWEST_SUMMARIES and side.mean > TIMES_THE_REWARD * size > 0:
            evidence = {"side_reward": side.mean, "game_reward": size, "strength": strength}
            lower = rounded(strength * SHARE_TO_TRY * size / side.mean)
            new_run = not traces.has_gained(behavior)
            return Clue("side_reward_dominates", evidence, {f"{name}.strength": lower}, new_run)
    return None


RULE = ClueRule(tuple(SIDE_REWARDS.values()), find)
