"""The model to use in words: which it is, how good, and how to get it."""

from typing import Protocol

from ..tracking.events import Event, Standing
from ..tracking.launches import AT_ALL
from ..tracking.measure.ranking import Measurement
from .commands import about_run
from .numbers import clipped, metric_name, number, progress, steps

IS_A_COPY = "The trainer has deleted it, and this is the monitor's copy."
NONE_ON_DISK = "No model is on disk."


class LostModel(Protocol):
    """A model that was better than the one to use, and is gone."""

    @property
    def step(self) -> int: ...
    @property
    def score(self) -> float: ...
    @property
    def file(self) -> str | None: ...


def line(standing: Standing, path: str | None = None) -> str:
    """The sentence that names the model to use, or an empty one. `path` is where it has just been found on disk."""
    model = standing.best_model
    if not (name := path or clipped(_name(standing))):
        return ""
    named = f"{name} ({worth(standing)})"
    if model and model.gone and not path:
        return f"The best model at that time, {named}, has been deleted since. `best` names the one to use now."
    is_final = standing.final_model and model and model.step == standing.step
    return f"Model to use: {named}{', the final one' if is_final else ''}."


def worth(standing: Standing, *, with_step: bool = False) -> str:
    """How good the model to use is, such as "estimated reward 37 at step 20k, no better than untrained"."""
    model = standing.best_model
    at = f" at step {steps(model.step)}" if model and with_step else ""
    if not model or (model.score is None and not model.measured):
        why = f"the newest,{at}; it has no score, since no part of the curve speaks for it"
        return why if at else "it has no score"
    side = "above" if standing.goal == "min" else "below"
    flaws = {
        "far_below": f", far {side} the run's best of {number(standing.best or 0)}",
        "untrained": ", no better than untrained",
        None: "",
    }
    played = model.measured
    score = f"{number(played.score)} ±{number(played.error)}" if played else number(model.score or 0.0)
    return f"{basis(played)} {metric_name(standing.metric)} {score}{at}{flaws[standing.model_flaw]}"


def basis(measured: Measurement | None) -> str:
    """The word for where a score comes from: from playing the model, or from the curve."""
    return "measured" if measured else "estimated"


def unmeasured(standing: Standing, step: int) -> str:
    """The sentence about a model that came after the ones that were played."""
    if standing.best_model and standing.best_model.measured:
        return f"A later model, of step {steps(step)}, is unmeasured."
    return "This model is unmeasured, but the curve shows that it is better than the measured ones."


def worth_measuring(run: str) -> str:
    """The advice for a run whose curve does not show which model is best."""
    command = about_run("eval", f"./{run}" if run.startswith("-") else run)
    return (
        f"The curve leaves the choice open. To measure the models: {command} -- mlagents-learn CONFIG.yaml --env GAME"
    )


def lost(standing: Standing, model: LostModel) -> str:
    """The sentence about a better model that can no longer be had."""
    score = f"{metric_name(standing.metric)} {number(model.score)}"
    if model.file:
        return f"The best checkpoint, of step {steps(model.step)} ({score}), is not on disk, or not whole."
    return (
        f"A better model, from about step {steps(model.step)} ({score}), was deleted by the trainer "
        "(keep_checkpoints) before a monitor could keep it."
    )


def export_failed(standing: Standing) -> str:
    """The sentences about a last model that the trainer could not export."""
    at = progress(standing.step, standing.max_steps)
    return f"The ONNX export failed at step {at}. Its weights are in {clipped(standing.unexported or '')}."


def how_to_get(event: Event) -> list[str]:
    """The command that gets a model other than the newest, which may be left only as the monitor's copy."""
    earlier = [s for s in event.standings if s.before_fall or (s.best_model and s.best_model.step < s.step)]
    if not any(standing.before_fall or standing.kept_at for standing in earlier):
        return []
    kept = "A copy is kept. " if any(standing.kept_at for standing in earlier) else ""
    return [f"{kept}To get it: {clipped(about_run('best', event.run), 200)}"]


def left_behind(standing: Standing) -> str:
    """The sentence about a better model from before a fall at a resume, or from an abandoned part."""
    earlier = standing.before_fall
    assert earlier and earlier.score is not None
    score = f"{metric_name(standing.metric)} {number(earlier.score)} at step {steps(earlier.step)}"
    if standing.fell_at_resume:
        return f"Before it fell at a resume, it had {score}. That model is better, unless the environment was changed."
    return f"On the part that it went back from, a model had {score}."


def not_loaded(standing: Standing) -> str:
    """The sentence about a resume whose weights did not load. Empty for any other launch."""
    if not standing.unloaded:
        return ""
    why = "" if standing.unloaded == AT_ALL else f", since {standing.unloaded} was changed"
    return f"The weights of {clipped(standing.label)} did not load{why}. The resume began with an untrained network."


def _name(standing: Standing) -> str:
    """The file of the model to use. An event that an earlier release stored has a best model only if it had a score."""
    if model := standing.best_model:
        return model.file or ("" if model.score is None else f"step {model.step}")
    return "" if standing.poisoned else standing.final_model or ""
