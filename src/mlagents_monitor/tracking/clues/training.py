"""What the clues ask about how a behavior is trained, and how it is doing."""

from ..facts import Setting
from ..measure.verdict import judge
from ..state import Behavior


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


def has_memory(behavior: Behavior) -> bool:
    return "memory.sequence_length" in behavior.settings or behavior.settings.get("use_recurrent") is True


def has_opponent(behavior: Behavior) -> bool:
    """In self-play its reward says how good the other side is, too."""
    return behavior.self_play or behavior.metric == "elo"


def collapse_step(behavior: Behavior) -> int | None:
    """The step at which it collapsed, if it has."""
    verdict, since, _ = judge(behavior, training=True)
    return (since or behavior.step) if verdict == "collapsed" else None
