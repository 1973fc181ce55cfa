"""A metric that has long made no real gain, and one that gains again. Its state is `Behavior.plateau`."""

from ..criteria import Criteria
from ..facts import Scalar
from ..measure.plateau import Patience
from ..state import Behavior, Run
from .rule import Finding, Rule


def judge(run: Run, behavior: Behavior, fact: Scalar, criteria: Criteria) -> Finding | None:
    plateau = behavior.plateau
    if not plateau.count and behavior.trend.count > 1:
        _catch_up(behavior)
    seconds, plateau.trained = behavior.trained - plateau.trained if plateau.count else 0.0, behavior.trained
    own = criteria.patience_seconds or criteria.patience_steps
    change = plateau.take(
        *(fact.step, seconds, fact.value),
        elo=behavior.metric == "elo",
        patience=Patience(criteria.patience_seconds, criteria.patience_steps) if own else None,
        regressed=behavior.trend.incident is not None,
        sparse=behavior.density != "dense",
    )
    if change is None:
        return None
    if change == "improving":
        return Finding.of("improving", level=plateau.level)
    if change == "all_zero":
        return None if behavior.tag else Finding.of("trouble", cause="zero_reward")
    parameter, lesson = max(behavior.lessons.items(), key=lambda item: item[1], default=(None, None))
    return Finding.of(
        "plateau",
        level=plateau.level,
        since_step=plateau.since_step,
        seconds=plateau.seconds,
        share=plateau.seconds / (max(behavior.trained, plateau.total_seconds) or 1),
        learned=behavior.learned,
        tag=parameter,
        lesson=lesson,
    )


def _catch_up(behavior: Behavior) -> None:
    """A run that release 0.1.0 stored has a curve but no Plateau, and would seem never to have learned."""
    curve, plateau, first = behavior.curve, behavior.plateau, behavior.curve.index(behavior.baseline_step)
    pace = behavior.pace_seconds / (behavior.pace_steps or 1)
    for at in range(first, len(curve.steps) - 1):
        seconds = pace * (curve.steps[at] - curve.steps[max(first, at - 1)])
        plateau.take(curve.steps[at], seconds, curve.values[at], elo=behavior.metric == "elo", patience=None)
    plateau.unheard, plateau.zeros_alerted, plateau.trained = plateau.open, False, behavior.trained


def tell_again(behavior: Behavior) -> None:
    behavior.plateau.unheard, behavior.plateau.zeros_alerted = behavior.plateau.open, False


RULE = Rule("plateau", at_point=judge, after_history=tell_again)
