"""How a launch ended, in words: what it reached, which model to use, and how to go on."""

from ...tracking.events import Event, Standing
from ..figures import clipped, duration, metric_name, number, steps
from . import causes
from .commands import train_on
from .learning import verdict
from .places import MOST_BEHAVIORS, best_model, sentence, steps_reached


def completed(event: Event) -> str:
    at = steps_reached(event)
    if any(standing.max_steps is None for standing in event.behaviors):
        return f"Exited with a final model at step {at}. No file gives max_steps, so it may have stopped short."
    return f"Reached step {at}."


def ended_early(event: Event) -> str:
    at = steps_reached(event)
    if causes.never_trained(event):
        return f"{causes.verb(event)} before it began to train.{causes.why(event)}"
    if file := unexported(event):
        return f"The ONNX export failed at step {at}. Its weights are in {clipped(file)}.{causes.why(event)}"
    saved = event.behaviors and all(standing.final_model is not None for standing in event.behaviors)
    return f"{causes.verb(event)} at step {at}{'' if saved else ', with no final model'}.{causes.why(event)}"


def died(event: Event) -> str:
    gone = f"The trainer's process {'was killed' if event.cause == 'killed' else 'is gone'}"
    return f"{gone} at step {steps_reached(event)}, and wrote no exit files.{causes.why(event)}"


def summing_up(event: Event, when: str) -> list[str]:
    shown = event.behaviors[:MOST_BEHAVIORS]
    lasted = f"Ran for {duration(event.seconds)}, " if event.seconds is not None else ""
    lines = [*filter(None, map(_result, shown)), sentence(lasted + f"ended {when}")]
    if event.unreadable:
        lines.insert(0, f"The trainer exited, but its status file is unreadable: {clipped(event.unreadable, 150)}.")
    models = [line for standing in shown for line in _models(standing, event)]
    # A message that is too long loses its last lines.
    return lines + (models + _resume(event) if len(shown) <= 2 else _resume(event) + models)


def model_to_use(standing: Standing) -> str | None:
    best = standing.best_model and standing.best_model.file
    if best and (standing.unhealthy or not standing.final_model):
        return best
    if standing.poisoned:
        return None
    return standing.final_model or (standing.checkpoints[-1].file if standing.checkpoints else None)


def unexported(event: Event) -> str | None:
    return next((standing.unexported for standing in event.behaviors if standing.unexported), None)


def _result(standing: Standing) -> str | None:
    if standing.value is None:
        return None
    best = "" if standing.best is None else f", best {number(standing.best)}"
    final = f"final {metric_name(standing.metric)} {number(standing.value)}"
    return f"{clipped(standing.label)}: {final}{best}. {verdict(standing)}".rstrip()


def _models(standing: Standing, event: Event) -> list[str]:
    lines = []
    if event.event == "died" and standing.checkpoints:
        last = standing.checkpoints[-1]
        lines.append(
            f"Last whole checkpoint: {clipped(last.file)}; {steps(max(0, standing.step - last.step))} steps lost."
        )
    if standing.final_cut:
        lines.append("Its final model is cut short, and will not load. Is the disk full?")
    model, best = model_to_use(standing), best_model(standing, event)
    if best and standing.best_model and model == standing.best_model.file:
        lines.append(best.replace("Best model", "Best model, and the one to use", 1))
    else:
        why = ""
        if best and standing.best_model and model == standing.final_model:
            is_copy = standing.best_model.step == standing.step
            why = ", a copy of the best model" if is_copy else ", the final one, as the run did not end in a regression"
        lines += filter(None, [model and f"Model to use: {clipped(model)}{why}", best])
    return lines + ([before_fall(standing)] if standing.before_fall else [])


def before_fall(standing: Standing) -> str:
    earlier = standing.before_fall
    assert earlier and earlier.score is not None
    return (
        f"Before it fell at a resume, its best model was {clipped(earlier.file)} "
        f"({metric_name(standing.metric)} {number(earlier.score)}). "
        "If you did not change the environment then, use that one."
    )


def _resume(event: Event) -> list[str]:
    if event.event == "completed" or causes.never_trained(event):
        return []
    if any(standing.poisoned for standing in event.behaviors):
        return ["Do not resume it: its last weights gave NaN. Start a new run, from an earlier model if it has one."]
    if not any(s.checkpoints or s.final_model or s.unexported for s in event.behaviors):
        return ["There is no checkpoint, so nothing to resume from."]
    lines = [f"To resume: {clipped(train_on(event.path, event.resume), 400)}"]
    if any(standing.init_path for standing in event.behaviors):
        lines.append("If the YAML has an init_path, take it out first, or training rolls back to that model.")
    return lines
