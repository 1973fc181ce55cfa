"""An explanation as the JSON object that docs/reference/why.md describes."""

from typing import Any

from ...messages.wording.clues import clue_fields
from .collapse import what_moved
from .explanation import Explanation, command


def why_fields(explained: Explanation) -> dict[str, Any]:
    run, behavior, standing = explained.run, explained.behavior, explained.behavior.standing
    return {
        "run": run.name,
        "path": run.found.path,
        "behavior": standing.name,
        "state": run.state,
        "step": standing.step,
        "metric": standing.metric,
        "level": behavior.level,
        "verdict": standing.verdict,
        "clues": [clue_fields(clue) | {"command": command(run, behavior, clue)} for clue in behavior.clues],
        "moved": list(what_moved(behavior)),
        "better_run": explained.better._asdict() if explained.better else None,
    }
