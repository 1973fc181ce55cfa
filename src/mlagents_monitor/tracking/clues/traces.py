"""Keeps the traces that all clues are read from: a few figures of each of a behavior's curves, and its settings."""

import math
from statistics import median

from msgspec import Struct, field

from ..facts import Episodes, Scalar, Setting
from ..measure.lengths import LENGTH as LENGTH
from ..measure.lengths import got_fast
from ..measure.verdict import began_trained, has_learned, judge
from ..state import Behavior

ENTROPY = "Policy/Entropy"
POLICY_LOSS = "Losses/Policy Loss"
VALUE_LOSS = "Losses/Value Loss"
VALUE = "Policy/Extrinsic Value Estimate"
LEARNING_RATE = "Policy/Learning Rate"
REWARDS = ("reward", "group_reward")

FIRST_KEPT = 3
LAST_KEPT = 5
# In standard deviations of an episode's reward. Short episodes end first, so a curve can rise with no learning at all.
SLIGHT_GAIN = 0.6
LARGE_GAIN = 2.0
ROUNDING = 1e-4  # A reward is a sum of 32-bit numbers.
# If a resume changes one of these, the curves so far were those of another training.
DECISIVE = ("learning_rate", "batch_size", "curiosity.strength", "rnd.strength", "extrinsic.strength")

# The policy loss is the size of a batch's mean advantage: this over the root of batch_size, while the policy holds.
USUAL_LOSS = 0.8
TOO_HIGH = 3.0
WILD_RATE = 0.01  # Above this learning rate, one update can throw a network far off.


class Trace(Struct, omit_defaults=True):
    """One curve, in constant space."""

    first: list[float] = []
    last: list[float] = []
    count: int = 0
    mean: float = 0.0
    lowest: float = 0.0  # For a reward, of single episodes where the files tell them.
    highest: float = 0.0
    highest_step: int = 0  # That of its highest point.
    first_extreme: float = field(default=0.0, name="first_size")  # The furthest from zero, over its first points.
    leap: float = 0.0  # The largest change from one point to the next.

    def add(self, step: int, value: float) -> None:
        if not self.count or value > self.highest:
            self.highest_step = step
        if self.count:
            self.leap = max(self.leap, abs(value - self.last[-1]))
        else:
            self.lowest = self.highest = value
        if self.count < FIRST_KEPT:
            self.first.append(value)
        self.last = [*self.last[1 - LAST_KEPT :], value]
        self.count += 1
        self.mean += (value - self.mean) / self.count
        self.widen(value, value)

    def widen(self, lowest: float, highest: float) -> None:
        self.lowest, self.highest = min(self.lowest, lowest), max(self.highest, highest)
        if self.count <= FIRST_KEPT:
            self.first_extreme = max(self.highest, self.lowest, key=abs)

    @property
    def start(self) -> float:
        return median(self.first)

    @property
    def now(self) -> float:
        return median(self.last)

    @property
    def size(self) -> float:
        return max(-self.lowest, self.highest)

    @property
    def varies(self) -> bool:
        return self.highest - self.lowest > ROUNDING * self.size


class Traces(Struct, omit_defaults=True):
    curves: dict[str, Trace] = {}  # By tag. The rewards go by their measure.
    file: str = ""
    decisive: list[float] = []
    untrained: bool = False  # The curves begin with the first summary of a new network.
    earlier_updates: float = 0.0  # Of the policy, before the curves begin.
    updates: float = 0.0  # Since then.
    episodes: int = 0  # 0 if the files do not tell.
    scatter: Trace = field(default_factory=Trace)  # The standard deviation of a summary's episodes.

    @property
    def rewards(self) -> list[Trace]:
        return [self.curves[measure] for measure in REWARDS if measure in self.curves]

    @property
    def reward(self) -> Trace | None:
        """Give the trace of the reward. The group's, if it has ever had one."""
        group = self.curves.get("group_reward")
        return group if group and group.size else self.curves.get("reward")

    def has_gained(self, behavior: Behavior, least: float = SLIGHT_GAIN) -> bool:
        """It has learned, and by more than `least` times what luck does to one episode."""
        if not has_learned(behavior):
            return False
        reward, best = self.reward, behavior.best
        if not (reward and self.scatter.count and self.untrained and behavior.metric in REWARDS) or best is None:
            return True
        gain, luck = best - reward.start, self.scatter.start
        if gain > abs(reward.start):  # An agent that has outgrown its start has also left the luck of its start behind.
            luck = min(luck, self.scatter.now)
        slight = gain <= least * luck
        return not slight or behavior.baseline_step > 0 or began_trained(behavior) or got_fast(behavior)

    def is_failing(self, behavior: Behavior) -> bool:
        """Say whether the behavior is failing to learn. This reads the whole curve, so a clue asks it last."""
        return not self.has_gained(behavior) or collapse_step(behavior) is not None

    def take(self, behavior: Behavior, fact: Scalar) -> None:
        if fact.file != self.file:
            self._launched(behavior, fact)
        if not math.isfinite(fact.value):
            return
        key = fact.measure if fact.measure in REWARDS else fact.tag
        (self.curves.get(key) or self.curves.setdefault(key, Trace())).add(fact.step, fact.value)
        if key == POLICY_LOSS:  # Only a summary with an update has a loss.
            self.updates += max(1.0, behavior.summary_gap / setting(behavior, "buffer_size", math.inf))

    def take_episodes(self, fact: Episodes) -> None:
        if trace := self.curves.get(fact.measure):
            trace.widen(fact.lowest, fact.highest)
            self.episodes += fact.count if fact.measure == "reward" else 0
            if trace is self.reward:
                self.scatter.add(fact.step, fact.scatter)

    def _launched(self, behavior: Behavior, fact: Scalar) -> None:
        decisive = [setting(behavior, name) for name in DECISIVE]
        if not self.file or decisive != self.decisive:
            before = max(0, fact.step - behavior.summary_gap)
            self.untrained = not (before or self.file or behavior.init_path)
            self.earlier_updates = before / setting(behavior, "buffer_size", math.inf)
            self.curves, self.updates, self.episodes, self.scatter = {}, 0.0, 0, Trace()
        elif (loss := self.curves.get(POLICY_LOSS)) and loss.highest_step >= fact.step:
            del self.curves[POLICY_LOSS]  # It has gone back to before its largest update.
        self.file, self.decisive = fact.file, decisive


def setting(behavior: Behavior, name: str, default: float = 0.0) -> float:
    """A setting that should be a positive number."""
    value = behavior.settings.get(name)
    return default if isinstance(value, str | bool | None) or value <= 0 else value


def on_policy(settings: dict[str, Setting]) -> bool:
    """It is trained by PPO or POCA, whose curves mean the same. Old releases call the setting `trainer`."""
    return settings.get("trainer_type", settings.get("trainer")) in ("ppo", "poca")


def imitates(settings: dict[str, Setting]) -> bool:
    """It also learns from demonstrations, and so needs no reward."""
    return any(name.startswith(("gail.", "behavioral_cloning.")) for name in settings)


def clones(behavior: Behavior) -> bool:
    """Cloning also moves its policy, so its policy loss and its entropy say little about the updates."""
    return any(name.startswith("behavioral_cloning.") for name in behavior.settings)


def is_team(settings: dict[str, Setting]) -> bool:
    """It is trained by POCA, which is for agents in a group."""
    return settings.get("trainer_type") == "poca"


def usual_loss(behavior: Behavior) -> float:
    """Its policy loss when all is well, or infinity if that is not known.

    With a memory, a batch is a few long sequences, and the loss is many times higher.
    """
    memory = "memory.sequence_length" in behavior.settings or behavior.settings.get("use_recurrent") is True
    batch = setting(behavior, "batch_size")
    is_known = batch and on_policy(behavior.settings) and not (memory or clones(behavior))
    return USUAL_LOSS / math.sqrt(batch) if is_known else math.inf


def has_opponent(behavior: Behavior) -> bool:
    """Say whether a behavior plays against another. In self-play its reward says how good the other side is, too."""
    return behavior.self_play or behavior.metric == "elo"


def collapse_step(behavior: Behavior) -> int | None:
    """The step at which it collapsed, if it has."""
    verdict, since, _ = judge(behavior, training=True)
    return (since or behavior.step) if verdict == "collapsed" else None
