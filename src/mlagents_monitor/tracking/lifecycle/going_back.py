"""A launch that takes up from an earlier step: the last checkpoint after a kill, or a model that its owner chose."""

from ..criteria import Sensitivity
from ..measure import checkpoints, series
from ..measure.ranking import Checkpoint, choose
from ..state import Abandoned, Behavior, Run, Setback

MOST_ABANDONED = 20


def go_back(run: Run, behavior: Behavior, step: int, rule: Sensitivity) -> None:
    """`step` is that of the launch's first summary. What earlier launches did from there on is abandoned."""
    curve, began, model = behavior.curve, run.launch.began, choose(behavior.at_hand)
    behavior.abandoned = [*behavior.abandoned[1 - MOST_ABANDONED :], Abandoned(began, step)]
    changes_lesson = step <= curve.start
    series.go_back(behavior, step, rule)
    if lost := [checkpoint for checkpoint in behavior.checkpoints if behavior.has_abandoned(checkpoint)]:
        run.launch.setbacks.append(Setback("step", behavior.name, lost[-1].step, step))
        _forget_models(behavior, step, began, lost[-1].file.rpartition(".")[2])
    if changes_lesson:  # The trainer takes its lessons from the status file, whatever model it loads.
        series.new_baseline(behavior)
    if model and behavior.has_abandoned(model):
        shelve(behavior, model)
    if model and (changes_lesson or behavior.has_abandoned(model)):
        behavior.shelf = _shelf(behavior.abandoned[-1])


def shelve(behavior: Behavior, model: Checkpoint) -> None:
    """Leave an abandoned model where it is kept. The trainer will save others under the same names."""
    part = next(part for part in behavior.abandoned if model.step >= part.step and model.time < part.time)
    behavior.before_fall, behavior.fell_at, behavior.shelf = model, None, _shelf(part)


def _shelf(part: Abandoned) -> str:
    return f"-from-{part.step}-{int(part.time)}"


def _forget_models(behavior: Behavior, step: int, began: float, suffix: str) -> None:
    behavior.checkpoints = [c for c in behavior.checkpoints if not behavior.has_abandoned(c)]
    behavior.told = sorted({*(told for told in behavior.told if told < step), *(c.step for c in behavior.checkpoints)})
    if behavior.told and not behavior.checkpoints:  # The one that it went back to had left the list.
        behavior.checkpoints = [Checkpoint(began, behavior.told[-1], f"{behavior.name}-{behavior.told[-1]}.{suffix}")]
        checkpoints.score(behavior, behavior.checkpoints[0])
    earlier = [c for c in (behavior.settled, behavior.spare) if c and not behavior.has_abandoned(c)]
    behavior.settled, behavior.spare = choose([*earlier, *(c for c in behavior.checkpoints if c.sure)]), None
    behavior.told_value = behavior.latest.value if behavior.latest else None
