"""What must be said beside a ranking for it to be honest. The terminal and the page say the same."""

from collections.abc import Iterator

from ..messages.figures import clipped, counted, number, setting
from . import words
from .comparison import Entry, Ranking

MOST_NAMED = 4
MOST_GROUPS = 12


def remarks(ranking: Ranking) -> Iterator[str]:
    def names(entries: list[Entry]) -> str:
        shown = [clipped(ranking.name(entry)) for entry in entries]
        if len(shown) > MOST_NAMED:
            shown[MOST_NAMED - 1 :] = [f"{len(shown) - MOST_NAMED + 1:,} more"]
        return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))

    if ranking.metric == "elo" and len(ranking.entries) > 1:
        yield (
            "ELO from different runs is not comparable: each run is rated against its own earlier selves. "
            "This order names no winner. To find one, let the models play each other."
        )
    if ranking.lessons_differ:
        yield "These runs were in different lessons, so a lower level may come from a harder task."
    if ranking.scored and all(entry.behavior.blank for entry in ranking.scored):
        yield words.BLANK
    elif ranking.close_to_first:
        first, close = ranking.scored[:1], ranking.close_to_first
        if len(close) == 1:
            yield f"{names(first + close)} differ by less than their noise."
        else:
            yield f"{names(first)} differs from {names(close)} by less than their noise."
    if pairs := ranking.close_pairs:
        if len(pairs) <= 2:
            yield from (f"{names([*pair])} differ by less than their noise." for pair in pairs)
        else:
            yield f"Further down, {len(pairs):,} runs differ from the one above by less than their noise."
    if ranking.repeats:
        yield "The runs of a group differ only in their seed, unless you changed the game."
    for repeats in ranking.repeats[:MOST_GROUPS]:
        yield (
            f"Group {repeats.label} ({names(repeats.entries)}): "
            f"mean {number(repeats.mean)}, spread ±{number(repeats.spread)}."
        )
    if len(ranking.repeats) > MOST_GROUPS:
        yield f"The mean and spread of {len(ranking.repeats) - MOST_GROUPS:,} more groups are in compare --csv."


def sameness(ranking: Ranking) -> str:
    if sum(bool(entry.behavior.settings) for entry in ranking.entries) < 2 or not ranking.same:
        return ""
    verb = "is" if ranking.same == 1 else "are"
    if ranking.usual:
        return f"{counted(ranking.same, 'other setting')} {verb} the same."
    return f"The {counted(ranking.same, 'setting')} {verb} the same."


def lesson(entry: Entry) -> str:
    """With several parameters in the curriculum, the numbers are in the order of their names."""
    return "/".join(str(number) for _, number in sorted(entry.behavior.lessons.items())) or "-"


def setting_of(entry: Entry, name: str) -> str:
    """A run with no event file has no known settings."""
    return setting(entry.behavior.settings.get(name)) if entry.behavior.settings else "?"
