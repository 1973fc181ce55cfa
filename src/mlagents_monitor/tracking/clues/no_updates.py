"""The buffer is emptied before it holds one whole batch, so the policy is never updated. For PPO and POCA."""

from ..facts import Setting
from ..state import Behavior
from .clue import Clue, ClueRule
from .few_updates import BATCHES_A_BUFFER
from .traces import ENTROPY, POLICY_LOSS, Traces, on_policy, setting

BUFFERS = 3  # Many agents can overfill a buffer up to a batch, so the settings alone do not prove it.


def find(behavior: Behavior, traces: Traces) -> Clue | None:
    batch, buffer = setting(behavior, "batch_size"), setting(behavior, "buffer_size")
    entropy = traces.curves.get(ENTROPY)
    if not (0 < buffer < batch and entropy and on_policy(behavior.settings)) or POLICY_LOSS in traces.curves:
        return None
    if (entropy.count - 1) * behavior.summary_gap < BUFFERS * buffer:  # The newest summary's loss may be yet to come.
        return None
    settings: dict[str, Setting] = {"batch_size": max(1, int(buffer // BATCHES_A_BUFFER))}
    return Clue("no_updates", {"batch_size": batch, "buffer_size": buffer}, settings, traces.untrained, sure=True)


RULE = ClueRule((ENTROPY,), find, early=True)
