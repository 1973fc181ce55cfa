"""A clue in words: the likely cause, the numbers that point to it, and what to try."""

from typing import Any, NamedTuple

from ..tracking.clues.clue import Clue
from ..tracking.events import Event
from ..tracking.facts import Setting
from ..tracking.state import ENDED
from .commands import about_run
from .numbers import clipped, counted, number, setting, steps
from .states import about

# These clues have one sign or several. A sentence is said if the evidence has its key.
SIGNS = {
    "policy_unstable": {
        "policy_loss": "The policy loss reached {policy_loss}, where {usual_policy_loss} is usual.",
        "entropy": "The entropy went from {first_entropy} to {entropy}.",
        "learning_rate": "Its learning_rate is {learning_rate}.",
    },
    "side_reward_dominates": {
        "side_reward": "It has paid about {side_reward} an episode.",
        "side_estimate": "The agent has come to expect {side_estimate} from it.",
        "game_reward": "The game's own rewards are about {game_reward} in size.",
    },
}


class Words(NamedTuple):
    """The wording of one clue. In `facts`, a name in braces is a part of the clue's evidence."""

    headline: str
    cause: str
    facts: str
    advice: str = ""  # For a clue with no settings to try.


WORDS = {
    "no_updates": Words(
        "the policy is never updated",
        "its batch_size is larger than its buffer_size",
        "A buffer of {buffer_size} steps never fills a batch of {batch_size}, so the trainer has made no update.",
    ),
    "no_reward": Words(
        "the reward never varies",
        "it has found no reward to learn from",
        "The reward was {reward} in each of {summaries} summaries.",
        "in Unity, check that AddReward() or AddGroupReward() is reached, and reward small steps toward the goal",
    ),
    "few_updates": Words(
        "too few updates",
        "it has had too little training to tell",
        "The policy changes once in buffer_size ({buffer_size}) steps, so {steps} steps gave it {updates}.",
        "more training",
    ),
    "policy_frozen": Words(
        "the policy hardly changes",
        "its learning rate is too low",
        "In {updates} at learning_rate {learning_rate}, the entropy ({entropy}) moved by only {entropy_moved}.",
    ),
    "policy_unstable": Words("the policy is unstable", "its updates change the policy far too much", ""),
    "inputs_too_large": Words(
        "the observations are too large",
        "its observations are very large",
        "At the start it expected gains or losses as large as {first_estimate}, but the reward furthest from 0 was "
        "then {largest_reward}.",
    ),
    "side_reward_dominates": Words(
        "a side reward dominates",
        "{side} outweighs the game's reward",
        "",
    ),
    "quitting_pays": Words(
        "quitting pays",
        "it is paid to end its episodes early",
        "No episode has had a reward above 0. The reward rose only as episodes shrank, from {first_length} steps to "
        "{length}.",
        "unless a quick end is the goal, reward staying alive, or make failing cost more than a whole episode does",
    ),
    "stalling_pays": Words(
        "stalling pays",
        "it has learned to put off a penalty, and not to reach a reward",
        "Episodes grew from {first_length} steps to {length}, and their reward is still negative.",
        "in Unity, reward each step toward the goal, or start nearer to it, so that the agent finds it often",
    ),
    "schedule_ran_out": Words(
        "the schedule ran out",
        "it ran out of steps while it was still gaining",
        "It went from {halfway_level} at halfway to {level} at max_steps ({max_steps}), where the learning rate is 0.",
    ),
}
UNKNOWN = Words("a clue", "one that this release does not know", "", "a newer release of mlagents-monitor")


def headline(clue: Clue) -> str:
    """Name a clue in a few words."""
    return WORDS.get(clue.name, UNKNOWN).headline


def cause(clue: Clue) -> str:
    """What a clue points to, to follow "Likely cause: "."""
    side = "RND" if any(name.startswith("rnd.") for name in clue.settings) else "curiosity"
    return WORDS.get(clue.name, UNKNOWN).cause.format(side=side)


def facts(clue: Clue) -> str:
    """A clue's evidence, in whole sentences."""
    text = WORDS.get(clue.name, UNKNOWN).facts
    if clue.name == "no_reward" and "episodes" in clue.evidence:
        text = "All {episodes} episodes gave a reward of {reward}."
    if clue.name in SIGNS:
        text = " ".join(sentence for name, sentence in SIGNS[clue.name].items() if name in clue.evidence)
    return text.format_map({name: _shown(name, value) for name, value in clue.evidence.items()})


def advice(clue: Clue) -> str:
    """What to change for a clue, to follow "Try: "."""
    if not clue.settings:
        return WORDS.get(clue.name, UNKNOWN).advice
    changes = ", ".join(f"{name}: {setting(value)}" for name, value in clue.settings.items())
    return f"{changes}, in a new run" if clue.new_run else changes


def clue_fields(clue: Clue) -> dict[str, Any]:
    """A clue as a JSON object."""
    return {"clue": clue.name, "evidence": clue.evidence, "try": clue.settings or None, "new_run": clue.new_run}


def early(event: Event) -> str:
    """Word the alert about a clue that is sure early in a run."""
    name, standing = about(event)
    since = "".join(f", since {cause(clue)}. {facts(clue)}" for clue in standing.clues[:1])
    return f"{name} is unlikely to learn well{since or '.'}"


def in_alert(event: Event) -> list[str]:
    """The strongest clue of the first behavior that has one, in two lines."""
    standing = next((standing for standing in event.standings if standing.clues), None)
    if not standing:
        return []
    clue, whose = standing.clues[0], f" for {clipped(standing.label)}" if len(event.standings) > 1 else ""
    more = clipped(about_run("why", event.run), 220)
    has_failed = standing.verdict not in (None, "improving", "level")
    lead = "Clue" if event.event in ENDED and not has_failed else "Likely cause"
    lines = [f"{lead}{whose}: {cause(clue)}. {facts(clue)}", f"Try: {advice(clue)}. More: {more}"]
    return lines[1:] if event.event == "clue" else lines  # That alert opens with the cause.


def to_set(event: Event, *, new_run: bool = False) -> dict[str, Setting]:
    """What the strongest clues would change in mid-run, or in a new run, as `run --set` takes it."""
    return {
        f"{standing.name}.{name}" if len(event.standings) > 1 else name: value
        for standing in event.standings
        for clue in standing.clues[:1]
        for name, value in clue.settings.items()
        if (clue.new_run if new_run else name != "normalize")  # Saved weights would not fit a change of that.
    }


def _shown(name: str, value: float) -> str:
    if name == "updates":
        return counted(round(value), "update") if value else "no update"
    if name in ("steps", "max_steps"):
        return steps(round(value))
    if name in ("learning_rate", "buffer_size", "batch_size"):
        return setting(value if name == "learning_rate" else round(value))
    return number(round(value, 3) if name == "entropy" else value)
