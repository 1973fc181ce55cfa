"""An event as the cells of a console line. A kind with no short form here shows the first line of its alert."""

from ..messages.figures import duration, fall, local, metric_name, number, progress, signed, steps
from ..messages.wording import causes, gist, model_to_use, unexported, went_back
from ..messages.wording.learning import verdict
from ..tracking.events import Event, Standing
from ..tracking.state import ENDED


def place(event: Event) -> str:
    """Of a run with several behaviors, the one with the most to do."""
    standing = max(event.standings, key=lambda s: (s.max_steps or 0) - s.step, default=None)
    return progress(standing.step, standing.max_steps, "/") if standing else ""


def detail(event: Event) -> str:
    parts = _about_behavior(event, event.behavior) if event.behavior else _about_run(event)
    if event.event in ENDED:
        parts += [
            " ".join(f"{s.label}: " * (len(event.behaviors) > 1) + verdict(s) for s in event.behaviors if s.verdict)
        ]
    parts += ["its status file is unreadable"] * bool(event.unreadable)
    if event.held_until:
        parts.append(f"alert waits until {local(event.held_until):%H:%M}")
    return "  ".join(filter(None, parts))


def measure(standing: Standing, value: float | None, change: float | None = None) -> str:
    if value is None:
        return ""
    return f"{metric_name(standing.metric)} {number(value, 1)}" + ("" if change is None else f" ({signed(change, 1)})")


def _about_behavior(event: Event, standing: Standing) -> list[str]:
    value, best = standing.value, standing.best
    eta = f"ETA {duration(standing.eta_seconds)}" if standing.eta_seconds else ""
    match event.event:
        case "regression" if value is not None and best is not None:
            model = standing.best_model and f"best model: {standing.best_model.file}"
            kept = f", kept at {standing.kept_at}" if standing.kept_at else ""
            return [
                f"{measure(standing, value)}, best {number(best, 1)} ({fall(value, best, standing.metric)})",
                "it began with the resume" * event.at_resume,
                model + kept if model else "",
            ]
        case "recovered":
            return [_with_best(standing)]
        case "lesson":
            return [f"{event.tag} is at lesson {event.lesson}"]
        case "non_finite":
            return [f"NaN or infinity in {event.tag}", f"last checkpoint: {event.model}" if event.model else ""]
        case "no_episodes":
            return [f"no episode has ended in {event.summaries} summaries"]
        case "progress" if event.summaries:
            return ["no episode ended in the summary before", eta]
        case "progress" if event.edited:
            return [measure(standing, value), "changed in the status file"]
        case "progress" | "checkpoint":
            return [measure(standing, value, event.change) or event.model or "", "best so far" * event.best_so_far, eta]
    return [gist(event)]


def _about_run(event: Event) -> list[str]:
    behaviors = event.behaviors
    models = ", ".join(filter(None, map(model_to_use, behaviors)))
    model = f"; model: {models}" if models else ""
    results = [(f"{s.label}: " if len(behaviors) > 1 else "") + _with_best(s) for s in behaviors if s.value is not None]
    match event.event:
        case "found":
            return [(event.state or "").replace("_", " "), *results]
        case "started":
            return [s.label + (f", max_steps {steps(s.max_steps)}" if s.max_steps else "") for s in behaviors]
        case "resumed":
            return went_back(event)
        case "stalled":
            return [f"no progress for {duration(event.seconds or 0)}"]
        case "completed":
            unknown = any(standing.max_steps is None for standing in behaviors)
            return [("; ".join(results) + model).removeprefix("; "), "(no file gives max_steps)" * unknown]
        case "ended_early" if file := unexported(event):
            return [f"export failed; weights: {file}"]
        case "ended_early" if causes.never_trained(event):
            return [f"{causes.briefly(event)}, before it began to train"]
        case "ended_early":
            return [f"{causes.briefly(event)}{model or ', with no model'}"]
        case "died":
            return [f"{causes.briefly(event) if event.error else 'its process is gone'}{model or ', with no model'}"]
        case "unstalled":
            return []
    return [gist(event)]


def _with_best(standing: Standing) -> str:
    return measure(standing, standing.value) + ("" if standing.best is None else f", best {number(standing.best, 1)}")
