"""What the files show of a behavior that has no clue, and what to check in Unity."""

from collections.abc import Iterator

from ...messages.figures import number, steps
from ...tracking.clues.traces import LAST_KEPT, LENGTH, POLICY_LOSS, Traces
from ...tracking.clues.training import on_policy
from ..summary import BehaviorSummary

SAME = 0.02  # A spread of this share of the size.
SAME_LENGTH = 0.002
SEVERAL_EPISODES = 5  # In a summary. With fewer, their spread says little.
MOST_CHECKS = 3

ENDS = "Can the agent get stuck? Give it a Max Step, and check that EndEpisode() is reached."
WINS = "Does each game end with a last reward above 0 for the winner, and below 0 for the loser? The ELO counts those."
RARE = "Does it meet the reward by chance? If not, reward steps toward the goal, or begin with an easier lesson."
PLAY = "Play it yourself (Behavior Type: Heuristic Only). Can you earn the reward in the time that it has?"
SIGHT = "Do its observations tell it all that you need to play, such as where the goal is?"


def observations(behavior: BehaviorSummary) -> Iterator[str]:
    traces = behavior.traces
    if POLICY_LOSS in traces.curves and on_policy(behavior.settings):
        yield f"The trainer made about {round(traces.earlier_updates + traces.updates):,} ordinary updates."
    reward, length = traces.reward, traces.curves.get(LENGTH)
    if not reward:
        yield "No episode has ended."
    elif step := _episodes_stopped(behavior):
        yield f"No episode has ended since step {steps(step)}."
    elif length and _runs_out_of_time(traces):
        yield f"Its episodes all last about {number(length.now)} steps, so they seem to run out of time."
    if reward and _gives_the_same(traces):
        yield f"Nearly all of its latest episodes gave the same reward, about {number(reward.now)}."
    if reward and traces.episodes and reward.varies:
        yield f"Single episodes have given from {number(reward.lowest)} to {number(reward.highest)}."


def checks(behavior: BehaviorSummary) -> list[str]:
    """The likeliest first."""
    traces = behavior.traces
    first = [ENDS] if not traces.reward or _episodes_stopped(behavior) else []
    first += [WINS] if behavior.standing.metric == "elo" else []
    rest = [RARE, PLAY, SIGHT] if _runs_out_of_time(traces) or _gives_the_same(traces) else [SIGHT, PLAY, RARE]
    return [*first, *rest][:MOST_CHECKS]


def _episodes_stopped(behavior: BehaviorSummary) -> int | None:
    """The step of the last summary in which an episode ended, if that is long ago."""
    lengths, summaries = behavior.logged.stats.get(LENGTH), behavior.logged.times.steps
    if not lengths or not lengths.steps or len(summaries) <= 2 * LAST_KEPT:
        return None
    return lengths.steps[-1] if lengths.steps[-1] < summaries[-2 * LAST_KEPT] else None


def _runs_out_of_time(traces: Traces) -> bool:
    length = traces.curves.get(LENGTH)
    return length is not None and length.count >= LAST_KEPT and min(length.last) > (1 - SAME_LENGTH) * length.highest


def _gives_the_same(traces: Traces) -> bool:
    reward = traces.reward
    if not reward or traces.scatter.count < LAST_KEPT or traces.episodes < SEVERAL_EPISODES * reward.count:
        return False
    # A mean that is almost the lowest reward leaves room for only a few better episodes.
    spread = min(traces.scatter.now, reward.now - reward.lowest)
    return max(spread, abs(reward.last[-1] - reward.now)) <= SAME * abs(reward.now)
