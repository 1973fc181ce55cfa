"""It has not learned, but its policy has had too few updates to judge. For PPO and POCA."""

import math

from ..facts import Setting
from ..state import Behavior
from .clue import Clue, ClueRule, rounded
from .traces import LARGE_GAIN, SLIGHT_GAIN, Traces, collapse_step, on_policy, setting

TOO_FEW = 30
VERY_FEW = 20
ENOUGH = 45  # The trainer's own defaults give 48.
WANTED = 100
SMALLEST_BUFFER = 2048
BATCHES_A_BUFFER = 8


def find(behavior: Behavior, traces: Traces) -> Clue | None:
    updates, buffer = round(traces.earlier_updates + traces.updates), setting(behavior, "buffer_size")
    if updates >= TOO_FEW or not buffer or not on_policy(behavior.settings):
        return None
    if not traces.file or (not traces.updates and behavior.step > 2 * buffer):
        return None  # Steps with no update at all are those of --inference.
    if traces.has_gained(behavior, LARGE_GAIN if updates < VERY_FEW else SLIGHT_GAIN) or collapse_step(behavior):
        return None
    evidence = {"updates": updates, "steps": behavior.step, "buffer_size": buffer}
    return Clue("few_updates", evidence, _with_more_updates(behavior, buffer))


def _with_more_updates(behavior: Behavior, buffer: float) -> dict[str, Setting]:
    """A smaller buffer comes first, since it costs no time. Nothing needs changing if it only has to train on."""
    steps = behavior.max_steps
    if not steps or (steps >= ENOUGH * buffer and behavior.short):
        return {}
    settings: dict[str, Setting] = {}
    smaller = max(SMALLEST_BUFFER, 2 ** int(math.log2(max(1, steps / WANTED))))
    if smaller < buffer:
        settings["buffer_size"] = buffer = smaller
        if setting(behavior, "batch_size") > smaller // BATCHES_A_BUFFER:
            settings["batch_size"] = smaller // BATCHES_A_BUFFER
    if (needed := int(rounded(behavior.step + WANTED * buffer, 2))) > steps:
        settings["max_steps"] = needed
    return settings


RULE = ClueRule((), find)
