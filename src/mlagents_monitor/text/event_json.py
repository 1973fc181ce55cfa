"""An event as the JSON object that docs/reference/events.md describes."""

import json
from typing import Any

from ..errors import fault
from ..tracking.events import WITH_CLUES, Event, Standing
from ..tracking.facts import Recovery
from ..tracking.state import Checkpoint
from .clues import clue_fields
from .numbers import local
from .wording import went_back

DETAILS = (
    *("host", "state", "model", "tag", "seconds", "resume"),
    *("cause", "error", "unreadable", "stopped_by", "trigger", "action", "ok"),
)
FLAGS = ("best_so_far", "edited", "at_resume")  # Details that are left out unless they are true.


def iso(time: float) -> str:
    return local(time).isoformat(timespec="milliseconds")


def event_fields(event: Event) -> dict[str, Any]:
    """Give an event's JSON fields.

    All but `event`. They are always fit for strict JSON: NaN is null, and a fault leaves the plain ones.
    """
    plain = {"time": iso(event.time), "id": event.id, "run": event.run, "path": event.path}
    try:
        further = json.loads(json.dumps(_further_fields(event)), parse_constant=lambda _: None)
    except Exception as error:  # One bad alert never stops the others.
        further = {"cause": event.cause, "error": event.error, "fault": fault(error)}
    return plain | {key: value for key, value in further.items() if key not in (*plain, "event")}


def _further_fields(event: Event) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if event.behavior:
        about = _standing(event.behavior)
        fields |= {"behavior": about.pop("name")} | {key: value for key, value in about.items() if value is not None}
    else:
        fields["behaviors"] = [_standing(standing) for standing in event.behaviors]
    fields |= {"cause": "unknown", "error": None} if event.event in ("ended_early", "died") else {}
    fields |= {key: value for key in DETAILS if (value := getattr(event, key)) is not None}
    fields |= {key: value for key, value in event.details.items() if value or key not in FLAGS}
    if event.event in WITH_CLUES:
        fields["clues"] = [clue_fields(clue) | {"behavior": s.name} for s in event.standings for clue in s.clues]
    fields |= _recovery(event.recovery) if event.recovery else {}
    fields |= {"went_back": sentences} if (sentences := went_back(event)) else {}
    return fields | ({"held_until": iso(event.held_until)} if event.held_until else {})


def _recovery(recovery: Recovery) -> dict[str, Any]:
    if not recovery.goes_on:
        return {"restarts": len(recovery.restarts), "gave_up": recovery.gave_up}
    restart = recovery.restarts[-1]
    return {"attempt": restart.attempt, "of": restart.of, "settings": restart.settings}


def _standing(standing: Standing) -> dict[str, Any]:
    always = ("name", "step", "max_steps", "metric", "value", "best")
    known = {
        "level": standing.level,
        "eta_seconds": standing.eta_seconds,
        "last_checkpoint": _checkpoint(standing.checkpoints[-1]) if standing.checkpoints else None,
        "best_model": _checkpoint(standing.best_model)
        if standing.best_model and not standing.best_model.gone
        else None,
        "kept_at": standing.kept_at,
        "final_model": standing.final_model,
        "unexported": standing.unexported,
        "goal": "min" if standing.goal == "min" else None,
        "verdict": standing.verdict,
        "verdict_step": standing.since_step,
        "too_early": standing.too_early or None,
        "model_flaw": standing.model_flaw,
        "weights_not_loaded": bool(standing.unloaded) or None,
        "init_path": standing.init_path or None,
    }
    return {key: getattr(standing, key) for key in always} | {k: v for k, v in known.items() if v is not None}


def _checkpoint(checkpoint: Checkpoint) -> dict[str, Any]:
    return {"step": checkpoint.step, "file": checkpoint.file, "value": checkpoint.value, "score": checkpoint.score}
