"""What the clues ask about how a behavior is trained, and how it is doing."""

import math

from ..facts import Setting
from ..measure.verdict import judge
from ..state import Behavior

# The policy loss is the size of a batch's mean advantage: this over the root of batch_size, while the policy holds.
USUAL_LOSS = 0.8
TOO_HIGH = 3.0
WILD_RATE = 0.01  # Above this learning rate, one update can throw a network far off.


def setting(behavior: Behavior, name: str, default: float = 0.0) -> float:
    """A setting that should be a positive number."""
    value = behavior.settings.get(name)
    return default if isinstance(value, str | bool | None) or value <= 0 else value


def on_policy(settings: dict[str, Setting]) -> bool:
    """It is trained by PPO or POCA, whose curves mean the same. Old releases call the setting `trainer`."""
    return settings.get("trainer_type", settings.get("trainer")) in ("ppo", "poca")


def imitates(behavior: Behavior) -> bool:
    """It also learns from demonstrations, and so needs no reward."""
    return any(name.startswith(("gail.", "behavioral_cloning.")) for name in behavior.settings)


def usual_loss(behavior: Behavior) -> float:
    """Its policy loss when all is well, or infinity if that is not known.

    With a memory, a batch is a few long sequences, and the loss is many times higher.
    """
    memory = "memory.sequence_length" in behavior.settings or behavior.settings.get("use_recurrent") is True
    batch = setting(behavior, "batch_size")
    return USUAL_LOSS / math.sqrt(batch) if batch and not memory and on_policy(behavior.settings) else math.inf


def has_opponent(behavior: Behavior) -> bool:
    """In self-play its reward says how good the other side is, too."""
    return behavior.self_play or behavior.metric == "elo"


def collapse_step(behavior: Behavior) -> int | None:
    """The step at which it collapsed, if it has."""
    verdict, since, _ = judge(behavior, training=True)
    return (since or behavior.step) if verdict == "collapsed" else None
