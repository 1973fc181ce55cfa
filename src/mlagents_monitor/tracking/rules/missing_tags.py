"""A stat that the config names, and that a behavior does not write, or writes no longer."""

from msgspec import Struct

from ..criteria import Criteria
from ..facts import Scalar
from ..state import Behavior, Run
from .rule import Finding, Rule

# A loss is first written after a policy update, and a user's stat when its event first happens.
WITHIN_SUMMARIES = {"dense": 12, "sparse": 4, "checkpoints": 4}
TIMES_LONGEST_WAIT = 4


class Waits(Struct, omit_defaults=True):
    """How long a behavior has gone without the stats that the config names. All are by tag."""

    summaries: dict[str, int] = {}  # Since it last came.
    longest: dict[str, int] = {}  # The longest wait that came to an end.
    last_step: dict[str, int] = {}
    alerted: list[str] = []


def judge(run: Run, behavior: Behavior, fact: Scalar, criteria: Criteria) -> Finding | None:
    if (
        not (criteria.tag or criteria.bounds) or behavior.dry_spell.summaries > 1
    ):  # Most stats wait for an episode to end.
        return None
    waits = behavior.state(Waits)
    for tag in sorted(criteria.tags):
        waits.summaries[tag] = waited = waits.summaries.get(tag, 0) + 1
        patience = max(WITHIN_SUMMARIES[behavior.density], TIMES_LONGEST_WAIT * waits.longest.get(tag, 0))
        if waited > patience and tag not in waits.alerted:
            waits.alerted.append(tag)
            behavior.missing = sorted({*behavior.missing, tag})
            cause = "metric_missing" if tag == criteria.tag else "tag_missing"
            return Finding.of("trouble", cause=cause, tag=tag, since_step=waits.last_step.get(tag))
    return None


def note_tag(run: Run, behavior: Behavior, fact: Scalar, criteria: Criteria) -> None:
    waits, tag = behavior.state(Waits), fact.tag
    waits.longest[tag] = max(waits.longest.get(tag, 0), waits.summaries.get(tag, 0) if tag in waits.last_step else 0)
    waits.summaries[tag], waits.last_step[tag] = 0, fact.step
    for tags in (waits.alerted, behavior.missing):
        if tag in tags:
            tags.remove(tag)


def tell_again(behavior: Behavior) -> None:
    """Let a missing stat be told once more.

    It stays missing meanwhile, or the curve that stands in for it would be dropped.
    """
    behavior.state(Waits).alerted.clear()


RULE = Rule("trouble", configured_tags=True, at_summary=judge, at_number=note_tag, after_history=tell_again)
