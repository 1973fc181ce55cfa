"""The model to use in words: which it is, how good, and how to get it."""

from ...tracking.events import Event, Standing
from ...tracking.lifecycle.loading import AT_ALL
from ..figures import clipped, metric_name, number, steps
from .commands import about_run


def model_to_use(standing: Standing) -> str | None:
    """Its file. An event that an earlier release stored names a best model only if that had a score."""
    if standing.best_model:
        return standing.best_model.file or None
    return None if standing.poisoned else standing.final_model or None


def named(standing: Standing) -> str:
    """With its score. Empty if there is none."""
    model = standing.best_model
    name = model_to_use(standing) or (f"step {model.step}" if model and model.score is not None else "")
    return name and clipped(name) + worth(standing)


def worth(standing: Standing) -> str:
    """To follow its name."""
    if not (model := standing.best_model) or model.score is None:
        return " (it has no score)"
    return f" ({metric_name(standing.metric)} {number(model.score)}{flaw(standing)})"


def flaw(standing: Standing) -> str:
    """To follow its score."""
    if standing.model_flaw == "far_below":
        return f", far {'above' if standing.goal == 'min' else 'below'} the run's best of {number(standing.best or 0)}"
    return ", no better than untrained" if standing.model_flaw else ""


def line(standing: Standing) -> str | None:
    if not (name := named(standing)):
        return None
    if standing.best_model and standing.best_model.gone:
        return f"The best model at that time, {name}, has been deleted since. `best` names the one to use now."
    is_final = standing.final_model and standing.best_model and standing.best_model.step == standing.step
    return f"Model to use: {name}{', the final one' if is_final else ''}."


def how_to_get(event: Event) -> list[str]:
    """For a model that is not the newest. The trainer may have deleted it, and then only the monitor's copy is left."""
    earlier = [s for s in event.standings if s.before_fall or (s.best_model and s.best_model.step < s.step)]
    if not any(standing.before_fall or standing.kept_at for standing in earlier):
        return []
    kept = "A copy is kept. " if any(standing.kept_at for standing in earlier) else ""
    return [f"{kept}To get it: {clipped(about_run('best', event.run), 200)}"]


def left_behind(standing: Standing) -> str:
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
