"""Rankings as a CSV file that Excel opens right."""

import csv
import io
import re
from typing import Any

from ..messages.figures import plain
from .comparison import Ranking
from .comparison_fields import comparison_fields

COLUMNS = (
    *("run", "behavior", "metric", "goal", "rank", "best", "level", "value", "noise", "step", "max_steps", "seconds"),
    *("step_to_90", "seconds_to_90", "state", "verdict", "lessons", "seed", "group", "group_mean", "group_spread"),
    *("best_model", "path", "unranked", "tied", "best_error", "summaries", "episodes", "began_from", "host"),
)
# Excel would run the first as a formula, and turn the second into a number, a date, a time or a truth value.
FORMULA = re.compile(r"\s*[=+\-@#\uff1d\uff0b\uff0d\uff20]")
CONVERTED = re.compile(r"(?i)true|false|(?=.*\d)[\d\s.,:/%$€£()+\-e]*(?:[ap]m?)?")
MONTH = re.compile(
    r"(?i)jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|"
    r"sep(?:tember|t)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)


def spreadsheet(rankings: list[Ranking]) -> bytes:
    """With the byte order mark by which Excel knows UTF-8. Each setting that differs anywhere has a column."""
    settings = list(dict.fromkeys(name for ranking in rankings for name in ranking.varied))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, [*COLUMNS, *settings]))
    for ranking in rankings:
        for entry, fields in zip(ranking.entries, comparison_fields(ranking), strict=True):
            fields["lessons"] = " ".join(f"{name}={number}" for name, number in fields["lessons"].items())
            fields["best_model"] = fields["best_model"] and fields["best_model"]["path"]
            writer.writerow(map(_cell, [*map(fields.get, COLUMNS), *map(entry.settings.get, settings)]))
    return text.getvalue().encode("utf-8-sig")


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.7g}"  # The trainer's numbers have no more digits than that.
    if not isinstance(value, str):
        return value
    text = plain(value)
    return f"'{text}" if FORMULA.match(text) or CONVERTED.fullmatch(MONTH.sub("", text.strip())) else text
