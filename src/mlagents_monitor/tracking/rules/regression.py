"""A metric that loses a real part of what it had, and gets it back. Its state is `Behavior.trend`."""

from ..criteria import Criteria
from ..facts import Scalar
from ..measure import series
from ..measure.plateau import Plateau
from ..measure.ranking import choose
from ..measure.verdict import learns_again
from ..state import Behavior, Run
from .rule import Finding, Rule


def judge(run: Run, behavior: Behavior, fact: Scalar, criteria: Criteria) -> Finding | None:
    trend = behavior.trend
    was_open, baseline, since = trend.incident is not None, trend.baseline_step, trend.since
    untrained = not (behavior.past.head_start or behavior.baseline_step)
    turn = trend.judge(fact.step, fact.value, criteria, behavior.metric == "elo", behavior.density, untrained=untrained)
    if trend.baseline_step != baseline:
        behavior.past.fell_at, behavior.plateau = since, Plateau()
    elif baseline and baseline > behavior.curve.start and learns_again(behavior) and not behavior.past.unloaded:
        # It learns again after a fall at a resume. So the environment was changed, and the old scores do not compare.
        behavior.saves.before_fall = choose(
            [behavior.saves.before_fall, *(c for c in behavior.at_hand if c.step < baseline)]
        )
        series.forget_scores(behavior, shelve=True)
        behavior.curve.begin_anew(baseline)
        for checkpoint in behavior.saves.recent:
            checkpoint.sure = False
    if turn == "regression":
        return _regression(behavior, again=was_open)
    return Finding.of(turn) if turn else None


def change(behavior: Behavior, *, was_open: bool) -> Finding | None:
    """Tell how the incident has changed. After the whole curve has been judged anew."""
    if behavior.trend.incident and not was_open:
        return _regression(behavior, again=False)
    return Finding.of("recovered") if was_open and not behavior.trend.incident else None


def _regression(behavior: Behavior, *, again: bool) -> Finding:
    fall = behavior.trend.fall
    assert fall
    return Finding.of(
        "regression", since_step=fall.since, level=fall.level if again else None, at_resume=fall.at_resume
    )


def is_open(run: Run, behavior: Behavior, tag: str | None) -> bool:
    return behavior.trend.incident is not None


RULE = Rule("regression", at_point=judge, is_open=is_open)
