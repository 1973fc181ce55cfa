"""A disk that will soon not hold a run's checkpoints, because it is nearly full or is filling fast."""

from itertools import pairwise

from msgspec import Struct, field

from ..criteria import Criteria
from ..facts import Scalar
from ..state import Behavior, Run
from .rule import Finding, Rule

CHECKPOINTS = 10  # The trainer keeps five by default, and writes a new one before it deletes the oldest.
SMALLEST_CHECKPOINT = 1 << 20  # Also the guess before the first one.
SPELL = 5 * 60.0
WARNING = 2 * 3600.0
CLEAR = 2  # It takes this many times the room to end an incident.


class Disk(Struct, omit_defaults=True):
    samples: list[tuple[float, float]] = []  # The time and the free bytes, at the ends of the last two spells.
    free_at_alert: float | None = field(default=None, name="told")  # None unless an incident is open.


def judge(run: Run, behavior: Behavior, fact: Scalar, criteria: Criteria) -> Finding | None:
    """Tell of a disk that is running out. The fact's value is the free space."""
    disk, free = run.launch.state(Disk), fact.value
    if not disk.samples or abs(fact.time - disk.samples[-1][0]) >= SPELL:
        disk.samples = [*disk.samples[-2:], (fact.time, free)]
    # The slower of two spells counts, so that one large download is not taken for a steady loss.
    rates = [(a - b) / abs(later - then) for (then, a), (later, b) in pairwise(disk.samples)]
    losing = max(0.0, min(rates)) if len(rates) == 2 else 0.0
    size = sum(each.saves.size for each in run.behaviors.values())
    least = CHECKPOINTS * max(size, SMALLEST_CHECKPOINT)
    needed = least + losing * min(WARNING, run.eta(behavior) or WARNING)
    if disk.free_at_alert is not None and free >= CLEAR * max(needed, disk.free_at_alert):
        disk.free_at_alert = None
    # After an early warning, there is one more when the room is all but gone.
    if not (free < needed if disk.free_at_alert is None else free < least and disk.free_at_alert >= CLEAR * least):
        return None
    disk.free_at_alert = free
    seconds = free / losing if free < losing * 2 * WARNING else None
    return Finding.of("low_disk", free_bytes=int(free), checkpoint_bytes=size or None, seconds=seconds)


def is_open(run: Run, behavior: Behavior, tag: str | None) -> bool:
    return run.launch.state(Disk).free_at_alert is not None


RULE = Rule("low_disk", at_free_space=judge, is_open=is_open)
