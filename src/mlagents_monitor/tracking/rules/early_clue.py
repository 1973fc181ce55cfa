"""Tells of a clue once, as soon as it is sure. It also keeps the traces that all clues are read from."""

from msgspec import Struct

from ..clues import EARLY, TAGS, found_by, no_updates
from ..clues.traces import ENTROPY, LARGE_GAIN, LEARNING_RATE, REWARDS, Traces
from ..criteria import Criteria
from ..facts import Episodes, Scalar
from ..measure.verdict import is_too_short
from ..state import Behavior, Run
from .rule import Finding, Rule


class EarlyClues(Struct, omit_defaults=True):
    alerted: list[str] = []


def judge(run: Run, behavior: Behavior, fact: Scalar, criteria: Criteria) -> Finding | None:
    if not fact.file:
        return None  # It is a checkpoint's reward, from the status file.
    traces = behavior.state(Traces)
    traces.take(behavior, fact)
    # The trainer writes the rate after the losses of an update. With no update, it writes neither.
    if fact.tag != LEARNING_RATE and not (fact.tag == ENTROPY and no_updates.find(behavior, traces)):
        return None
    strongest, state = next(iter(found_by(EARLY, behavior)), None), behavior.state(EarlyClues)
    if not strongest or not strongest.sure or strongest.name in state.alerted:
        return None
    if traces.has_gained(behavior, LARGE_GAIN) and not is_too_short(behavior):
        return None  # Should it collapse, that alert carries the clue.
    state.alerted.append(strongest.name)
    return Finding.of("clue", tag=strongest.name)


def note_episodes(run: Run, behavior: Behavior, fact: Episodes, criteria: Criteria) -> None:
    behavior.state(Traces).take_episodes(fact)


def after_history(behavior: Behavior) -> None:
    behavior.state(EarlyClues).alerted = []


def is_open(run: Run, behavior: Behavior, tag: str | None) -> bool:
    return any(clue.name == tag for clue in found_by(EARLY, behavior))


RULE = Rule(
    "clue", TAGS, REWARDS, at_number=judge, at_episodes=note_episodes, after_history=after_history, is_open=is_open
)
