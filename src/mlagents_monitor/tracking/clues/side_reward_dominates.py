"""Curiosity or RND pays, or is expected to pay, far more than the game does. GAIL is meant to, and is left out."""

from ..facts import Setting
from ..state import Behavior
from .clue import Clue, ClueRule, rounded
from .traces import Traces, imitates, setting

SIDE_REWARDS = {
    "curiosity": ("Policy/Curiosity Reward", "Policy/Curiosity Value Estimate"),
    "rnd": ("Policy/Rnd Reward", "Policy/Rnd Value Estimate"),
}
FEWEST_SUMMARIES = 5
TIMES_THE_REWARD = 3.0
SHARE_TO_TRY = 0.1

# Its value estimate takes no notice of an episode's end, and can feed on itself at any strength.
# In a run with that fault planted, a lower strength alone did not help.
SMALLEST_RUNAWAY = 10.0
RUNAWAY_TIMES = 100.0
GAMMA_TO_TRY = 0.8


def find(behavior: Behavior, traces: Traces) -> Clue | None:
    found = (_outweighs(name, behavior, traces) for name in SIDE_REWARDS)
    clue = next(filter(None, found), None)
    return clue if clue and not imitates(behavior.settings) and traces.is_failing(behavior) else None


def _outweighs(name: str, behavior: Behavior, traces: Traces) -> Clue | None:
    side, value = map(traces.curves.get, SIDE_REWARDS[name])
    reward, strength = traces.reward, setting(behavior, f"{name}.strength")
    if not (side and strength and reward and reward.varies) or side.count < FEWEST_SUMMARIES:
        return None
    # A mean near zero can hide large wins and losses.
    size = max(abs(reward.now), traces.scatter.now if traces.scatter.count else reward.size)
    size *= setting(behavior, "extrinsic.strength")
    # It fades as the agent comes to know the game. Where the reward has sunk, the harm was done before that.
    paid = max(side.mean, side.now) if reward.now < reward.start else side.now
    evidence: dict[str, float] = {}
    settings: dict[str, Setting] = {}
    if paid > TIMES_THE_REWARD * size > 0:
        evidence |= {"side_reward": paid, "strength": strength}
        settings[f"{name}.strength"] = rounded(strength * SHARE_TO_TRY * size / paid)
    runs_away = value and abs(value.now) > max(SMALLEST_RUNAWAY, RUNAWAY_TIMES * size)
    if value and runs_away and setting(behavior, f"{name}.gamma") > GAMMA_TO_TRY:
        evidence["side_estimate"] = value.now
        settings[f"{name}.gamma"] = GAMMA_TO_TRY
    if not settings:
        return None
    return Clue("side_reward_dominates", evidence | {"game_reward": size}, settings, not traces.has_gained(behavior))


RULE = ClueRule(tuple(tag for tags in SIDE_REWARDS.values() for tag in tags), find)
