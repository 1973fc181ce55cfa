"""Gives summaries and rankings as the JSON objects and the CSV that docs/reference/comparing.md describes."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import structs

from ..text.event_json import event_fields, iso
from ..text.numbers import plain
from .comparison import Ranking
from .comparison_text import score_of
from .summary import BehaviorSummary, RunSummary

COLUMNS = (
    *("run", "behavior", "metric", "goal", "rank", "best", "level", "value", "noise", "step", "max_steps", "seconds"),
    *("step_to_90", "seconds_to_90", "state", "verdict", "lessons", "seed", "group", "group_mean", "group_spread"),
    *("best_model", "path", "unranked", "tied", "best_error", "summaries", "episodes", "began_from", "host"),
    *("game", "score"),
)
CSV_ENCODING = "utf-8-sig"  # With the byte order mark by which Excel knows UTF-8.
# Excel would run the first as a formula, and turn the second into a number, a date, a time or a truth value.
FORMULA = re.compile(r"\s*[=+\-@#\uff1d\uff0b\uff0d\uff20]")
CONVERTED = re.compile(r"(?i)true|false|(?=.*\d)[\d\s.,:/%$€£()+\-e]*(?:[ap]m?)?")
MONTH = re.compile(
    r"(?i)jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|"
    r"sep(?:tember|t)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)


def status_fields(run: RunSummary) -> dict[str, Any]:
    """Give a run as the JSON object of `status`."""
    fields = event_fields(run.found)
    for shown, behavior in zip(fields["behaviors"], run.behaviors, strict=True):
        shown |= {key: value for key, value in _models(behavior).items() if value or key == "lost_model"}
    return {key: fields[key] for key in ("run", "path", "state", "behaviors")} | {
        "last_activity": iso(run.last_activity)
    }


def behavior_fields(run: RunSummary, behavior: BehaviorSummary) -> dict[str, Any]:
    """Give one behavior of a run as a JSON object."""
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
    """Give a model to use as the JSON object of `best`."""
    model = behavior.model
    places = {"path": model and model.path, "kept_at": model and model.kept_at, "copied_to": copy and str(copy)}
    return behavior_fields(run, behavior) | places


def _models(behavior: BehaviorSummary) -> dict[str, Any]:
    best = None
    if model := behavior.model:
        best = {key: getattr(model.checkpoint, key) for key in ("step", "file", "value", "score")}
        best |= {"path": model.path, "files": model.files}
        if measured := model.checkpoint.measured:
            best["measured"] = {key: getattr(measured, key) for key in ("score", "error", "episodes")}
    lost = structs.asdict(behavior.lost) if behavior.lost else None
    return {"best_model": best, "model_flaw": behavior.standing.model_flaw, "lost_model": lost}


def comparison_fields(ranking: Ranking) -> Iterator[dict[str, Any]]:
    """Give the JSON of `compare`."""
    tied = set(map(id, ranking.tied))
    for at, entry in enumerate(ranking.entries):
        run, behavior = entry
        repeats, unranked = ranking.repeats_of(entry), ranking.unranked(entry)
        fields: dict[str, Any] = behavior_fields(run, behavior) | {
            "run": ranking.full_name(entry),
            "path": run.found.path,
            "game": ranking.game.number,
            "score": score_of(ranking, entry),
            "rank": None if unranked or ranking.metric == "elo" else at + 1,
            "unranked": unranked,
            "comparable": ranking.winner is not None,
            "tied": id(entry) in tied,
            "best_error": behavior.best_error,
            "summaries": behavior.summaries,
            "episodes": behavior.episodes,
            "noise": behavior.noise,
            "within_noise": at > 0 and ranking.are_close(ranking.entries[at - 1], entry),
            "seconds": behavior.seconds,
            "step_to_90": entry.nearly[0],
            "seconds_to_90": entry.nearly[1],
            "lessons": behavior.lessons,
            "began_from": entry.began_from,
            "host": entry.machine,
            "seed": run.seed,
            "group": repeats.label if repeats else None,
            "group_mean": repeats.mean if repeats else None,
            "group_spread": repeats.spread if repeats else None,
            "settings": ranking.differing(entry),
        }
        if part := ranking.in_sweep(entry):
            sweep, own = part
            fields["sweep"] = {
                "name": sweep.name,
                "state": own.state,
                "reason": own.reason,
                "won": own.name == sweep.winner,
            }
        yield fields


def spreadsheet(rankings: list[Ranking]) -> bytes:
    """Give the rankings as CSV. Each setting that differs anywhere has a column."""
    settings = list(dict.fromkeys(name for ranking in rankings for name in ranking.varied if name != "max_steps"))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(cell, [*COLUMNS, *(f"settings.{name}" if name in COLUMNS else name for name in settings)]))
    for ranking in rankings:
        for entry, fields in zip(ranking.entries, comparison_fields(ranking), strict=True):
            fields["lessons"] = " ".join(f"{name}={number}" for name, number in fields["lessons"].items())
            fields["best_model"] = fields["best_model"] and fields["best_model"]["path"]
            writer.writerow(map(cell, [*map(fields.get, COLUMNS), *map(entry.settings.get, settings)]))
    return text.getvalue().encode(CSV_ENCODING)


def cell(value: Any) -> Any:
    """Give a value as a cell of a CSV file, in which a text stays text."""
    if isinstance(value, float):
        return f"{value:.7g}"  # The trainer's numbers have no more digits than that.
    if not isinstance(value, str):
        return value
    text = plain(value)
    return f"'{text}" if FORMULA.match(text) or CONVERTED.fullmatch(MONTH.sub("", text.strip())) else text
