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
        if not side or not strength or side.count < FEWEST_SUMMARIES:
            continue
        # It fades as the agent comes to know the game. Where the reward has sunk, the harm was done before that.
        paid = max(side.mean, side.now) if reward.now < reward.start else side.now
        if paid > TIMES_THE_REWARD * size > 0:
            evidence = {"side_reward": paid, "game_reward": size, "strength": strength}
            lower = rounded(strength * SHARE_TO_TRY * size / paid)
            new_run = not traces.has_gained(behavior)
            return Clue("side_reward_dominates", evidence, {f"{name}.strength": lower}, new_run)
    return None


RULE = ClueRule(tuple(SIDE_REWARDS.values()), find)
