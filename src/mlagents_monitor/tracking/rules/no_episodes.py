"""Steps go on, and no episode ends. Its state is a Behavior's `DrySpell`."""

from ..clues.traces import is_team
from ..criteria import Criteria
from ..facts import Scalar
from ..measure import series
from ..state import Behavior, Run
from .rule import Finding, Rule

FIRST_EPISODE_WITHIN = 10
NEXT_EPISODE_WITHIN = 15
TIMES_LONGEST_DRY = 4


def judge(run: Run, behavior: Behavior, fact: Scalar, criteria: Criteria) -> Finding | None:
    """Count the summaries with no episode, and tell of too many.

    Only when a summary begins is the one before it known to hold no reward.
    """
    dry = behavior.dry_spell.summaries
    behavior.dry_spell.summaries += 1
    if behavior.dry_spell.longest is None:
        half_done = behavior.max_steps is not None and 2 * behavior.step > behavior.max_steps
        too_long = dry >= (FIRST_EPISODE_WITHIN // 2 if half_done else FIRST_EPISODE_WITHIN)
    else:
        too_long = dry >= max(NEXT_EPISODE_WITHIN, TIMES_LONGEST_DRY * behavior.dry_spell.longest)
    if behavior.dry_spell.told or not too_long:
        return None
    behavior.dry_spell.told = True
    return Finding.of("no_episodes", summaries=dry, team=is_team(behavior.settings) or None)


def note_reward(run: Run, behavior: Behavior, fact: Scalar, criteria: Criteria) -> None:
    if fact.file:
        episode_ended(behavior)


def episode_ended(behavior: Behavior) -> None:
    behavior.dry_spell.longest = max(behavior.dry_spell.longest or 0, behavior.dry_spell.summaries - 1)
    behavior.dry_spell.summaries, behavior.dry_spell.told = 0, False


def is_open(run: Run, behavior: Behavior, tag: str | None) -> bool:
    return behavior.dry_spell.told


RULE = Rule("no_episodes", measures=tuple(series.RANK), at_summary=judge, at_number=note_reward, is_open=is_open)
