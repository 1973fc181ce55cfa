"""The reward never varies, so no action is better than another."""

from ..state import Behavior
from .clue import Clue, ClueRule
from .traces import Traces, imitates

FEWEST_SUMMARIES = 3
SURE_UPDATES = 20  # A rare reward can take a while to be found.
SURE_STEPS = 20_000
SURE_EPISODES = 200
SURE_SUMMARIES = 20  # In place of the episodes, where the files do not count them.


def find(behavior: Behavior, traces: Traces) -> Clue | None:
    reward = traces.reward
    if not reward or reward.count < FEWEST_SUMMARIES or any(trace.varies for trace in traces.rewards):
        return None
    solved = reward.now > 0 and not traces.untrained  # A trained agent may win every episode.
    # In self-play, wins and losses cancel in a mean.
    if (
        solved
        or imitates(behavior.settings)
        or not traces.is_failing(behavior)
        or (behavior.self_play and not traces.episodes)
    ):
        return None
    evidence = {"reward": reward.now, "summaries": reward.count}
    enough = traces.episodes >= SURE_EPISODES if traces.episodes else reward.count >= SURE_SUMMARIES
    sure = enough and traces.updates >= SURE_UPDATES and behavior.step >= SURE_STEPS
    return Clue("no_reward", evidence | ({"episodes": traces.episodes} if traces.episodes else {}), sure=sure)


RULE = ClueRule((), find, early=True)
