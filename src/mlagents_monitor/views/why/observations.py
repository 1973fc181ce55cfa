"""What the files show of a behavior that has no clue, and what to check in Unity."""

from collections.abc import Iterator

from ...messages.figures import number
from ...tracking.clues.traces import LAST_KEPT, LENGTH, POLICY_LOSS, Traces
from ...tracking.clues.training import on_policy
from ...tracking.facts import Setting

SAME = 0.02  # A spread of this share of the size.
SEVERAL_EPISODES = 5  # In a summary. With fewer, their spread says little.


def observations(traces: Traces, settings: dict[str, Setting]) -> Iterator[str]:
    if POLICY_LOSS in traces.curves and on_policy(settings):
        yield f"The trainer made about {round(traces.earlier_updates + traces.updates):,} ordinary updates."
    reward, length = traces.reward, traces.curves.get(LENGTH)
    if not reward:
        yield "No episode has ended."
        return
    if length and _runs_out_of_time(traces):
        yield f"Its episodes all last about {number(length.now)} steps, so they seem to run out of time."
    if _gives_the_same(traces):
        yield f"Nearly all of its latest episodes gave the same reward, {number(reward.now)}."
    if traces.episodes and reward.varies:
        yield f"Single episodes have given from {number(reward.lowest)} to {number(reward.highest)}."


def checks(traces: Traces) -> list[str]:
    """The likeliest first."""
    if not traces.reward:
        return ["Does the agent call EndEpisode(), or have a Max Step?"]
    play = "Play it yourself (Behavior Type: Heuristic Only). Can you earn the reward in the time that it has?"
    sight = "Do its observations tell it all that you need to play, such as where the goal is?"
    rare = "Does it meet the reward by chance? If not, reward steps toward the goal, or begin with an easier lesson."
    return [rare, play, sight] if _runs_out_of_time(traces) or _gives_the_same(traces) else [sight, play, rare]


def _runs_out_of_time(traces: Traces) -> bool:
    length = traces.curves.get(LENGTH)
    if not length or length.count < LAST_KEPT:
        return False
    return min(length.last) > (1 - SAME / 10) * length.highest


def _gives_the_same(traces: Traces) -> bool:
    reward = traces.reward
    if not reward or traces.scatter.count < LAST_KEPT or traces.episodes < SEVERAL_EPISODES * reward.count:
        return False
    return max(traces.scatter.now, abs(reward.last[-1] - reward.now)) <= SAME * abs(reward.now)
