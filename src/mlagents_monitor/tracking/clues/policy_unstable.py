"""Updates move the policy far too much: its loss is several times too high, or its entropy breaks. For PPO and POCA."""

from ..facts import Setting
from ..state import Behavior
from . import inputs_too_large
from .clue import Clue, ClueRule, rounded
from .traces import (
    ENTROPY,
    POLICY_LOSS,
    TOO_HIGH,
    WILD_RATE,
    Trace,
    Traces,
    clones,
    collapse_step,
    on_policy,
    setting,
    usual_loss,
)

HIGH_IN_A_ROW = 3
BROKEN_ENTROPY = 0.5  # How far it has moved, as a share of its start.
SUDDEN = 0.15  # How far in one summary.
NEAR = 3  # Summaries.
NO_ENTROPY = 0.002
HIGHEST_RATE = 1e-3  # The top of the range that ML-Agents calls typical.


def find(behavior: Behavior, traces: Traces) -> Clue | None:
    loss, entropy = traces.curves.get(POLICY_LOSS), traces.curves.get(ENTROPY)
    rate = setting(behavior, "learning_rate")
    if not (loss and entropy and rate and on_policy(behavior.settings)) or (clones(behavior) and rate <= WILD_RATE):
        return None
    usual, first = usual_loss(behavior), entropy.first[0]
    limit = TOO_HIGH * usual
    stays_high = loss.count >= HIGH_IN_A_ROW and min(loss.last[-HIGH_IN_A_ROW:]) > limit
    broke = abs(entropy.last[-1] - first) > BROKEN_ENTROPY * abs(first) and entropy.leap > SUDDEN * abs(first)
    fell = collapse_step(behavior) if loss.highest > limit or _is_gone(entropy) else None
    at_collapse = fell is not None and abs(loss.highest_step - fell) <= NEAR * behavior.summary_gap
    jolted = loss.highest > limit and (broke or at_collapse)
    if not (stays_high or jolted or (_is_gone(entropy) and traces.is_failing(behavior))):
        return None
    if inputs_too_large.find(behavior, traces):
        return None  # That is the cause then, and a lower rate is no cure.
    evidence = {"learning_rate": rate}
    if loss.highest > limit:
        evidence |= {"policy_loss": loss.highest, "usual_policy_loss": usual}
    if broke or _is_gone(entropy):
        evidence |= {"first_entropy": first, "entropy": entropy.last[-1]}
    settings: dict[str, Setting] = {"learning_rate": min(HIGHEST_RATE, rounded(rate / 3))}
    # Weights that were thrown so far do not come back. Only after a collapse are there better ones to go on from.
    new_run = fell is None or rate > WILD_RATE
    if new_run and rate <= WILD_RATE and behavior.settings.get("normalize") is False:
        settings["normalize"] = True  # At a usual rate, large inputs are the likeliest reason.
    return Clue("policy_unstable", evidence, settings, new_run, sure=stays_high or jolted or rate > WILD_RATE)


def _is_gone(entropy: Trace) -> bool:
    """Discrete actions have become certain. The entropy of continuous ones only passes through zero."""
    return entropy.count > len(entropy.first) and max(map(abs, entropy.last[-3:])) < NO_ENTROPY < entropy.first[0]


RULE = ClueRule((ENTROPY,), find, early=True)
