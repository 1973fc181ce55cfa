"""The clues to why a behavior is not learning, a file each.

Common advice is no clue: in runs with planted faults, rewards 100,000 times too large and a `beta` of 2 did no harm.
"""

from ..state import Behavior, Verdict
from . import (
    few_updates,
    inputs_too_large,
    no_reward,
    no_updates,
    policy_frozen,
    policy_unstable,
    quitting_pays,
    schedule_ran_out,
    side_reward_dominates,
    stalling_pays,
)
from .clue import Clue, ClueRule
from .traces import POLICY_LOSS, Traces

# Strongest first: what stands higher can cause what stands lower.
FAULTS = (
    no_updates.RULE,
    inputs_too_large.RULE,
    no_reward.RULE,
    policy_unstable.RULE,
    policy_frozen.RULE,
    side_reward_dominates.RULE,
    quitting_pays.RULE,
    stalling_pays.RULE,
)
# More training is no cure for any of those, so these are looked for only when there is none.
TOO_SHORT = (schedule_ran_out.RULE, few_updates.RULE)
CLUES = (*FAULTS, *TOO_SHORT)
EARLY = tuple(rule for rule in FAULTS if rule.early)
TAGS = tuple({POLICY_LOSS}.union(*(rule.tags for rule in CLUES)))


def clues_of(behavior: Behavior) -> list[Clue]:
    return found_by(FAULTS, behavior) or found_by(TOO_SHORT, behavior)[:1]


def found_by(rules: tuple[ClueRule, ...], behavior: Behavior) -> list[Clue]:
    traces = behavior.state(Traces)
    return [clue for rule in rules if (clue := rule.find(behavior, traces))]


def clues_at_end(behavior: Behavior, verdict: Verdict | None) -> list[Clue]:
    """Give the clues for an ending's alert.

    A run that went well, or was stopped too soon to judge, hears only of a plain mistake.
    """
    poor = verdict in ("collapsed", "never_learned")
    return [clue for clue in clues_of(behavior) if poor or clue.sure]
