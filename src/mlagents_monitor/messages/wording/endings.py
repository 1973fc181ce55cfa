"""How a launch ended, in words: what it reached, which model to use, and how to go on."""

from ...tracking.events import Event, Standing
from ...tracking.measure.margin import NOISES
from ...tracking.state import ENDED
from ..figures import clipped, duration, metric_name, number, steps
from . import causes, clues, models
from .commands import about_run, train_anew, train_on
from .learning import verdict
from .places import MOST_BEHAVIORS, sentence, steps_reached

FAR = 0.25  # Of the level.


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
    since = " after the last restart" if event.recovery and event.recovery.restarts else ""
    lasted = f"Ran for {duration(event.seconds)}{since}, " if event.seconds is not None else ""
    lines = [*filter(None, (_result(standing, event) for standing in shown)), sentence(lasted + f"ended {when}")]
    lines = [*filter(None, map(models.not_loaded, shown)), *lines, *clues.in_alert(event)]
    if event.unreadable:
        lines.insert(0, f"The trainer exited, but its status file is unreadable: {clipped(event.unreadable, 150)}.")
    named = [line for standing in shown for line in _models(standing, event)] + models.how_to_get(event)
    # A message that is too long loses its last lines.
    return lines + (named + how_to_go_on(event) if len(shown) <= 2 else how_to_go_on(event) + named)


def going_back(event: Event) -> list[str]:
    """For a run that has collapsed or given NaN. A plain --resume would train on from those weights."""
    fallen = [s for s in event.standings if s.verdict == "collapsed" or s.poisoned or _saved_untrained(s)]
    if not any(map(_has_model_from_before, fallen)):
        return []
    command = clipped(
        train_on(event.path, event.resume or event.command, from_best=True, settings=clues.to_set(event)), 400
    )
    if event.event in ENDED:
        return [f"To train on from that model: {command}"]
    stop = f"stop it ({clipped(about_run('stop', event.run), 200)})"
    unless = ", if it stays down" if event.event == "regression" else ""
    if event.details.get("goes_back"):
        return [f"--recover goes back to that model{unless}. To do it yourself, {stop} and run: {command}"]
    return [f"To go back to that model{unless}, {stop} and run: {command}"]


def _saved_untrained(standing: Standing) -> bool:
    """Whether its launch did not load its weights, and has saved nothing that is the model to use."""
    model = standing.best_model
    return bool(standing.unloaded and model and (model.step < standing.step or not standing.final_model))


def _has_model_from_before(standing: Standing) -> bool:
    if standing.best_model and standing.best_model.gone:
        return False
    if _saved_untrained(standing):
        return True
    if not (model := standing.best_model) or model.step >= standing.step:
        return False
    return not standing.model_flaw or model.step < (standing.since_step or standing.step)


def unexported(event: Event) -> str | None:
    return next((standing.unexported for standing in event.behaviors if standing.unexported), None)


def _result(standing: Standing, event: Event) -> str | None:
    if standing.level is None or standing.value is None:
        return f"{clipped(standing.label)}: {verdict(standing)}" if standing.verdict else None
    final = f"final {metric_name(standing.metric)} {number(standing.level)}"
    # A level does not follow one or two points. Whoever has seen the last one elsewhere should find it here too.
    if abs(standing.value - standing.level) > max(FAR * abs(standing.level), NOISES * standing.noise):
        final += f" (last summary {number(standing.value)})"
    best = "" if standing.best is None else f", best {number(standing.best)}"
    gained_since = event.trigger == "plateau" and standing.verdict == "improving"
    how = "It had begun to gain again by then." if gained_since else verdict(standing)
    return f"{clipped(standing.label)}: {final}{best}. {how}".rstrip()


def _models(standing: Standing, event: Event) -> list[str]:
    lines = []
    if event.event == "died" and standing.checkpoints:
        last = standing.checkpoints[-1].step
        lines.append(
            f"Its last whole checkpoint is of step {steps(last)}; {steps(max(0, standing.step - last))} steps lost."
        )
    if standing.final_cut:
        lines.append("Its final model is cut short, and will not load. Is the disk full?")
    if model := models.line(standing):
        lines.append(model)
    if standing.before_fall:
        lines.append(models.left_behind(standing))
    return lines


def how_to_go_on(event: Event) -> list[str]:
    if back := going_back(event):
        return back
    settings = clues.to_set(event, new_run=True)
    if settings and (anew := train_anew(event.path, event.resume or event.command, settings)):
        return [f"For that new run: {clipped(anew, 400)}", *_how_to_resume(event, "To resume it unchanged")]
    return _how_to_resume(event, "To resume")


def _how_to_resume(event: Event, lead: str) -> list[str]:
    if event.event == "completed" or causes.never_trained(event):
        return []
    if any(standing.poisoned for standing in event.behaviors):
        return ["Do not resume it: its last weights gave NaN, and it has no earlier model to go back to."]
    if any(standing.verdict == "collapsed" for standing in event.behaviors):
        return ["A resume would train on from the collapsed weights, and no model from before the fall is left."]
    if not any(s.checkpoints or s.final_model or s.unexported for s in event.behaviors):
        return ["There is no checkpoint, so nothing to resume from."]
    lines = [f"{lead}: {clipped(train_on(event.path, event.resume or event.command), 400)}"]
    if any(standing.init_path for standing in event.behaviors):
        lines.append("If the YAML has an init_path, take it out first, or training rolls back to that model.")
    return lines
