"""What a model does not hold, and a resume from it needs: the lessons, the ELO and SAC's entropy coefficient.

The trainer takes the first two from its status file, which only an exit writes, and starts the third anew. The event
files have all three at every summary. This is the one place that writes into a run's folder, between two launches.
"""

import json
import math
import os
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from statistics import geometric_mean
from typing import Any, NamedTuple

from ..results.discovery import list_run, locate
from ..results.event_file import Tail, origin, read_facts
from ..results.files import read_at
from ..results.status_file import LARGEST_FILE
from ..results.trainer_settings import count_in
from ..results.weights import Weights
from ..tracking.facts import Opened, Scalar, Setting

COEFFICIENTS = frozenset({"Policy/Continuous Entropy Coeff", "Policy/Discrete Entropy Coeff"})
SLACK = 2.0


class Carried(NamedTuple):
    """How one behavior stood at a checkpoint."""

    lessons: dict[str, int]  # By the curriculum's parameter.
    elo: float | None = None
    entropy_coefficient: float | None = None


def carried_at(run: str, behavior: str, weights: Weights) -> Carried:
    """By the last summary before these weights were saved. Raises OSError."""
    files = [
        (origin(name), name, file) for (of, name), file in list_run(locate(run)).event_files.items() if of == behavior
    ]
    lessons: dict[str, int] = {}
    elo, coefficients = None, {}
    settings: dict[str, Setting] = {}
    for at, (source, name, file) in enumerate(sorted(files, key=lambda each: each[1])):
        if at and source and 0 < weights.saved < source.time - SLACK:
            break
        tail, reach = Tail(behavior, name, first=not at, size=file.size), 1
        for fact in read_facts(file.path, tail, lambda *_: None, skim=True, tags=COEFFICIENTS):
            if isinstance(fact, Opened):
                settings = fact.settings
                # The summary that is written just before a checkpoint has a step up to one trajectory higher.
                reach = min(count_in(settings, "time_horizon") or 1, fact.summary_gap or 1)
            elif fact.step >= weights.step + reach:
                break
            elif isinstance(fact, Scalar) and math.isfinite(fact.value):
                if fact.measure == "lesson":
                    lessons[fact.tag] = round(fact.value)
                elif fact.measure == "elo":
                    elo = fact.value
                elif fact.tag in COEFFICIENTS and fact.value > 0 and _has_moved(fact.value, settings):
                    coefficients[fact.tag] = fact.value
    return Carried(lessons, elo, geometric_mean(coefficients.values()) if coefficients else None)


def _has_moved(coefficient: float, settings: Mapping[str, Setting]) -> bool:
    """The coefficient for a kind of action that the behavior does not have stays at its start."""
    start = settings.get("init_entcoef", 1.0)
    return isinstance(start, str) or not math.isclose(coefficient, start, rel_tol=1e-5)


class StatusFile:
    """A run's training_status.json, to be mended for the next launch."""

    def __init__(self, run: str) -> None:
        self._path = os.path.join(run, "run_logs", "training_status.json")
        self._original, self._written = "", b""

    def mend(
        self, weights: Mapping[str, Weights], carried: Mapping[str, Carried], judges: Mapping[str, str], began: float
    ) -> dict[str, Any]:
        """Makes it say what held at these weights, and gives what it then says. Raises OSError.

        What the exit that saved these very weights wrote is exact, and stays. `judges` has the behavior that moves each
        curriculum on. `began` is when this training did: a file from before a --force tells of another.
        """
        old = self._read()
        new = {name: _since(part, began - SLACK) for name, part in (old or {}).items()}
        exact = {name for name, each in weights.items() if _last_step(new.get(name, {})) == each.step}
        newest = max(weights, key=lambda name: weights[name].saved)
        listed = [name for name, part in new.items() if "lesson_num" in part]
        for parameter in dict.fromkeys([*listed, *(name for each in carried.values() for name in each.lessons)]):
            judge = judges[parameter] if judges.get(parameter) in weights else newest
            if judge not in exact or parameter not in listed:
                new.setdefault(parameter, {})["lesson_num"] = carried[judge].lessons.get(parameter, 0)
        for name in weights.keys() - exact:
            new.get(name, {}).pop("elo", None)
            if carried[name].elo is not None:
                new.setdefault(name, {})["elo"] = carried[name].elo
        if new != old:
            self._write({"metadata": {}} | new)  # The trainer refuses a file with no metadata.
        return new

    def put_back(self) -> None:
        """Undoes the last mending, if no trainer has written the file since."""
        with suppress(OSError):
            if self._original and read_at(self._path, 0, LARGEST_FILE) == self._written:
                os.replace(self._original, self._path)

    def _read(self) -> dict[str, dict[str, Any]] | None:
        """None if a kill has cut it short, which would make the resume fail."""
        try:
            document = json.loads(read_at(self._path, 0, LARGEST_FILE))
        except FileNotFoundError:
            return {}
        except (ValueError, RecursionError):
            return None
        is_sound = isinstance(document, dict) and all(isinstance(part, dict) for part in document.values())
        return document if is_sound else None

    def _write(self, document: dict[str, Any]) -> None:
        os.makedirs(os.path.dirname(self._path), exist_ok=True)
        draft, self._original, self._written = f"{self._path}.new", "", json.dumps(document, indent=4).encode()
        with open(draft, "wb") as file:
            file.write(self._written)
        if os.path.exists(self._path):
            self._original = shutil.copy2(self._path, f"{self._path}.before-{time.time_ns() // 10**6}")
            shutil.copystat(self._path, draft)  # Its time stays that of the exit which wrote it.
        os.replace(draft, self._path)


def _since(part: dict[str, Any], began: float) -> dict[str, Any]:
    """Without an earlier training's checkpoints. The trainer would rotate them out, and so delete new namesakes."""

    def is_earlier(entry: Any) -> bool:
        saved = entry.get("creation_time") if isinstance(entry, dict) else None
        return isinstance(saved, int | float) and saved < began

    kept = {key: value for key, value in part.items() if not is_earlier(value)}
    if isinstance(entries := kept.get("checkpoints"), list):
        kept["checkpoints"] = [entry for entry in entries if not is_earlier(entry)]
    return kept


def _last_step(part: dict[str, Any]) -> Any:
    with suppress(LookupError, TypeError):
        return part["checkpoints"][-1]["steps"]
    return None
