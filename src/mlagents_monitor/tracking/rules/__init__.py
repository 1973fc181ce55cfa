"""The rules, a file each, in the order in which they are asked. `rule.py` says what a rule is."""

from . import (
    bounds,
    early_clue,
    lessons,
    low_disk,
    missing_tags,
    no_episodes,
    non_finite,
    plateau,
    regression,
    slowdown,
    target,
)

# A behavior's level, verdict and model rest on these, so every command needs them.
VERDICT_RULES = (
    no_episodes.RULE,
    non_finite.RULE,
    lessons.RULE,
    missing_tags.RULE,
    regression.RULE,
    plateau.RULE,
    target.RULE,
)
RULES = (
    *VERDICT_RULES,
    bounds.RULE,
    early_clue.RULE,
    slowdown.RULE,
    low_disk.RULE,
)
