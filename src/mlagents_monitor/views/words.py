"""A summary in words, so that every view says a thing in the same way."""

from collections.abc import Iterator

from ..messages.figures import duration, metric_name, number, steps
from ..messages.wording.endings import before_fall
from ..tracking.events import Standing
from .summary import BehaviorSummary, RunSummary

VERDICTS = {"level": "levelled off", "collapsed": "collapsed", "never_learned": "never learned"}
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


def verdict(run: RunSummary, behavior: BehaviorSummary) -> str | None:
    """A run in training gets the same patience here as it gets from the alerts."""
    too_soon = run.state == "running" and not behavior.plateau
    return None if too_soon and behavior.standing.verdict in ("level", "never_learned") else behavior.standing.verdict


def outcome(run: RunSummary, behavior: BehaviorSummary) -> str:
    """The verdict on its curve or, where there is none to give, the run's state."""
    return "gave NaN" if behavior.standing.poisoned else VERDICTS.get(verdict(run, behavior) or "") or state(run)


def worth(behavior: BehaviorSummary) -> str:
    """How good its best model is."""
    assert behavior.model
    checkpoint = behavior.model.checkpoint
    if checkpoint.score is None:
        why = "its training has turned to NaN" if behavior.standing.poisoned else "no part of the curve speaks for it"
        return f"the newest, at step {steps(checkpoint.step)}; it has no score, since {why}"
    return f"{metric(behavior.standing)} {number(checkpoint.score)} at step {steps(checkpoint.step)}"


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
        kept = " The trainer has deleted it, and this is the monitor's copy." * (model.folder == model.kept_at)
        yield f"{standing.label}: {worth(behavior)}.{kept}"
    elif standing.unexported:
        yield f"{standing.label}: the export to ONNX failed. The weights are in {standing.unexported}."
    if behavior.lost:
        yield loss(behavior)
    if behavior.before_fall:
        yield f"{before_fall(standing)} It is {behavior.before_fall.path}"
    if behavior.blank:
        yield BLANK
    if model and run.state == "running":
        yield "The run is still training, so a better model may come."
