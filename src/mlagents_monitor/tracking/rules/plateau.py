"""A metric that has long made no real gain, and one that gains again. Its state is `Behavior.plateau`."""

import math

from ..criteria import Criteria
from ..facts import Scalar
from ..measure import series
from ..measure.lengths import LENGTH, EpisodeLengths
from ..measure.plateau import PlateauPatience
from ..measure.verdict import has_learned
from ..state import Behavior, Run
from .rule import Finding, Rule


def judge(run: Run, behavior: Behavior, fact: Scalar, criteria: Criteria) -> Finding | None:
    if not behavior.plateau.count and behavior.trend.count > 1:  # Release 0.1.0 stored no Plateau.
        series.find_plateau_again(behavior, len(behavior.curve.steps) - 1)
    plateau = behavior.plateau
    seconds, plateau.trained = (
        behavior.speed.trained - plateau.trained if plateau.count else 0.0,
        behavior.speed.trained,
    )
    own = criteria.patience_seconds or criteria.patience_steps
    change = plateau.take(
        *(fact.step, seconds, fact.value),
        elo=behavior.metric == "elo",
        patience=PlateauPatience(criteria.patience_seconds, criteria.patience_steps) if own else None,
        regressed=behavior.trend.incident is not None,
        sparse=behavior.density != "dense",
    )
    if change is None:
        return None
    if change == "improving":
        return Finding.of("improving", level=behavior.level)
    if change == "all_zero":
        return None if behavior.tag else Finding.of("trouble", cause="zero_reward")
    parameter, lesson = behavior.furthest_lesson
    return Finding.of(
        "plateau",
        level=behavior.level,
        since_step=plateau.since_step,
        seconds=plateau.seconds,
        share=plateau.seconds / (max(behavior.speed.trained, plateau.total_seconds) or 1),
        learned=has_learned(behavior),
        tag=parameter,
        lesson=lesson,
    )


def tell_again(behavior: Behavior) -> None:
    behavior.plateau.unheard, behavior.plateau.zeros_alerted = behavior.plateau.open, False


def note_length(run: Run, behavior: Behavior, fact: Scalar, criteria: Criteria) -> None:
    if math.isfinite(fact.value):
        behavior.state(EpisodeLengths).add(fact.value)


RULE = Rule("plateau", (LENGTH,), at_number=note_length, at_point=judge, after_history=tell_again)
