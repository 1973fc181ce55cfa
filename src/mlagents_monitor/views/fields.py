"""A summary as the JSON objects that docs/reference/comparing.md describes."""

from pathlib import Path
from typing import Any

from msgspec import structs

from ..console.fields import event_fields, iso
from .summary import BehaviorSummary, RunSummary


def status_fields(run: RunSummary) -> dict[str, Any]:
    fields = event_fields(run.found)
    for shown, behavior in zip(fields["behaviors"], run.behaviors, strict=True):
        shown |= {key: value for key, value in _models(behavior).items() if value or key == "lost_model"}
    return {key: fields[key] for key in ("run", "path", "state", "behaviors")} | {
        "last_activity": iso(run.last_activity)
    }


def behavior_fields(run: RunSummary, behavior: BehaviorSummary) -> dict[str, Any]:
    standing = behavior.standing
    return {
        "run": run.name,
        "behavior": standing.name,
        "state": run.state,
        "verdict": standing.verdict,
        "too_early": standing.too_early,
        "plateau": behavior.plateau,
        "metric": standing.metric,
        "goal": standing.goal,
        "best": standing.best,
        "level": behavior.level,
        "value": standing.value,
        "step": standing.step,
        "max_steps": standing.max_steps,
    } | _models(behavior)


def best_fields(run: RunSummary, behavior: BehaviorSummary, copy: Path | None) -> dict[str, Any]:
    model = behavior.model
    places = {"path": model and model.path, "kept_at": model and model.kept_at, "copied_to": copy and str(copy)}
    return behavior_fields(run, behavior) | places


def _models(behavior: BehaviorSummary) -> dict[str, Any]:
    best = None
    if model := behavior.model:
        best = {key: getattr(model.checkpoint, key) for key in ("step", "file", "value", "score")}
        best |= {"path": model.path, "files": model.files}
    lost = structs.asdict(behavior.lost) if behavior.lost else None
    return {"best_model": best, "model_flaw": behavior.standing.model_flaw, "lost_model": lost}
