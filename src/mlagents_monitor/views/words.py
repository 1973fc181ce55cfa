"""A summary in words, so that every view says a thing in the same way."""

from collections.abc import Iterator

from ..messages.figures import duration, metric_name, number, steps
from ..messages.wording import models
from ..tracking.events import Standing
from .summary import BehaviorSummary, RunSummary

VERDICTS = {
    "improving": "still improving",
    "level": "levelled off",
    "collapsed": "collapsed",
    "never_learned": "never learned",
    "no_episodes": "no episodes",
}
BLANK = (
    "A reward of 0 throughout says nothing. Self-play is judged by ELO, which the event file has. "
    "For imitation, choose a stat with [[metric]] in the config."
)


def metric(standing: Standing) -> str:
    return metric_name(standing.metric)


def figure(value: float | None) -> str:
    return "-" if value is None else number(value)


def brief(seconds: float | None) -> str:
    """A duration for a narrow column."""
    return "-" if seconds is None else duration(seconds).replace(" min", "m").replace(" ", "").replace(",", "")


def state(run: RunSummary) -> str:
    return "training" if run.state == "running" else run.state.replace("_", " ")


def judged(standing: Standing) -> str:
    """Its verdict. Empty if it has none for another reason than too little training."""
    if standing.poisoned:
        return "gave NaN"
    return "too early to tell" if standing.too_early else VERDICTS.get(standing.verdict or "", "")


def outcome(run: RunSummary, behavior: BehaviorSummary) -> str:
    """The verdict on its curve or, where there is none to give, the run's state."""
    return judged(behavior.standing) or state(run)


def worth(behavior: BehaviorSummary) -> str:
    """How good its model to use is."""
    assert behavior.model
    checkpoint = behavior.model.checkpoint
    if checkpoint.score is None:
        return (
            f"the newest, at step {steps(checkpoint.step)}; it has no score, since no part of the curve speaks for it"
        )
    score = f"{metric(behavior.standing)} {number(checkpoint.score)}"
    return f"{score} at step {steps(checkpoint.step)}{models.flaw(behavior.standing)}"


def loss(behavior: BehaviorSummary) -> str:
    """Empty if nothing was lost."""
    if not (lost := behavior.lost):
        return ""
    score = f"{metric(behavior.standing)} {number(lost.score)}"
    if lost.file:
        return f"The best checkpoint, of step {steps(lost.step)} ({score}), is not on disk, or not whole."
    return (
        f"A better model, from about step {steps(lost.step)} ({score}), was deleted by the trainer "
        "(keep_checkpoints) before a monitor could keep it."
    )


def about_model(run: RunSummary, behavior: BehaviorSummary) -> Iterator[str]:
    """What one should know before using it."""
    standing = behavior.standing
    if model := behavior.model:
        is_copy = model.folder == model.kept_at
        kept = " The trainer has deleted it, and this is the monitor's copy." if is_copy else ""
        yield f"{standing.label}: {worth(behavior)}.{kept}"
    elif standing.unexported:
        yield f"{standing.label}: the export to ONNX failed. The weights are in {standing.unexported}."
    elif standing.poisoned:
        yield f"{standing.label}: its training turned to NaN, and no model from before that is left."
    if standing.unloaded:
        yield models.not_loaded(standing)
    if behavior.lost:
        yield loss(behavior)
    if behavior.before_fall:
        yield f"{models.left_behind(standing)} It is {behavior.before_fall.path}"
    if behavior.blank:
        yield BLANK
    if model and run.state == "running":
        yield "The run is still training, so a better model may come."
