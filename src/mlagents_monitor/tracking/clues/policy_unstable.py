"""Updates move the policy far too much: its loss is several times too high, or its entropy breaks. For PPO and POCA."""

import math

from ..state import Behavior
from . import inputs_too_large
from .clue import Clue, ClueRule, rounded
from .traces import ENTROPY, POLICY_LOSS, Trace, Traces
from .training import collapse_step, has_memory, on_policy, setting

# The loss is the size of a batch's mean advantage, which is this over the root of batch_size while the policy holds.
USUAL_LOSS = 0.8
TOO_HIGH = 3.0
HIGH_IN_A_ROW = 3
BROKEN_ENTROPY = 0.5  # How far it has moved, as a share of its start.
SUDDEN = 0.15  # How far in one summary.
NEAR = 3  # Summaries.
NO_ENTROPY = 0.002
HIGHEST_RATE = 1e-3  # The top of the range that ML-Agents calls typical.


def find(behavior: Behavior, traces: Traces) -> Clue | None:
    loss, entropy = traces.curves.get(POLICY_LOSS), traces.curves.get(ENTROPY)
    batch, rate = setting(behavior, "batch_size"), setting(behavior, "learning_rate")
    if not (loss and entropy and batch and rate and on_policy(behavior.settings)):
        return None
    usual, first = USUAL_LOSS / math.sqrt(batch), entropy.first[0]
    # With a memory, a batch is a few long sequences, and its loss is many times higher when all is well.
    limit = math.inf if has_memory(behavior) else TOO_HIGH * usual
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
    lower = min(HIGHEST_RATE, rounded(rate / 3))
    # Weights that were thrown so far do not come back. Only after a collapse are there better ones to go on from.
    new_run = fell is None or rate > 10 * HIGHEST_RATE
    return Clue("policy_unstable", evidence, {"learning_rate": lower}, new_run, sure=stays_high or jolted)


def _is_gone(entropy: Trace) -> bool:
    """Discrete actions have become certain. The entropy of continuous ones only passes through zero."""
    return entropy.count > len(entropy.first) and max(map(abs, entropy.last[-3:])) < NO_ENTROPY < entropy.first[0]


RULE = ClueRule((ENTROPY,), find, early=True)
