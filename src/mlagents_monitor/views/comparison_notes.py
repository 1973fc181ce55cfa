"""What must be said beside a ranking for it to be honest. The terminal and the page say the same."""

from collections.abc import Iterator

from ..messages.figures import clipped, counted, figure, number, setting
from ..messages.wording import models, verdicts
from .comparison import Entry, Ranking
from .comparison_seeds import began_out_of_reach

MOST_NAMED = 4
MOST_TIED = 10
MOST_GROUPS = 5
BEST_FEW = 10


def remarks(ranking: Ranking) -> Iterator[str]:
    """Who is tied with the winner, what makes the order doubtful, which runs have no rank, and the seeds."""
    if ranking.winner and len(ranking.ranked) > 1:
        yield from _about_the_winner(ranking, ranking.winner)
    yield from _about_the_order(ranking)
    if short := [entry for entry in ranking.entries if ranking.unranked(entry) == "too_short"]:
        yield f"Too short to rank: {names(ranking, short)}."
    if scoreless := [entry for entry in ranking.entries if ranking.unranked(entry) == "never_scored"]:
        if ranking.metric == "group_reward" or ranking.ranked:
            yield f"Never scored, so not ranked: {names(ranking, scoreless)}."
        else:
            yield verdicts.BLANK
    for group in ranking.copies[:MOST_GROUPS]:
        yield f"{names(ranking, group)} began as copies of one run."
    if not all(repeats.chosen for repeats in ranking.repeats):
        yield "The runs of a group have the same settings and similar curves. No file shows if you changed the game."
    elif ranking.repeats:
        yield "The runs of a group have the same settings and different seeds."
    for repeats in ranking.repeats[:MOST_GROUPS]:
        yield (
            f"Group {repeats.label} ({names(ranking, repeats.entries)}): "
            f"mean {number(repeats.mean)}, spread ±{number(repeats.spread)}."
        )
    if len(ranking.repeats) > MOST_GROUPS:
        yield f"compare --csv has {counted(len(ranking.repeats) - MOST_GROUPS, 'more group')}."


def _about_the_order(ranking: Ranking) -> Iterator[str]:
    if ranking.metric == "elo" and len(ranking.entries) > 1:
        yield (
            "ELO from different runs is not comparable: each run is rated against its own earlier selves. "
            "This order names no winner. To find one, let the models play each other."
        )
    if ranking.lessons_differ:
        yield "These runs were in different lessons, so a lower level may come from a harder task."


def _about_the_winner(ranking: Ranking, winner: Entry) -> Iterator[str]:
    name, standing = names(ranking, [winner]), winner.behavior.standing
    if ranking.tied:
        yield f"{name} is tied with {names(ranking, ranking.tied, MOST_TIED)}: they differ by less than their noise."
    if higher := [entry for entry in ranking.tied if entry.merit > winner.merit]:
        yield f"{names(ranking, higher)} peaked higher, but a noisy curve can do that by luck."
    if standing.model_flaw and winner.behavior.model:
        yield f"{name} leads, but its model to use has {models.worth(winner.behavior.standing, with_step=True)}."
    if other := next((e for e in ranking.ranked[1:BEST_FEW] if began_out_of_reach(winner, e)), None):
        yield (
            f"{name} began at {figure(winner.behavior.first)}, far better than {names(ranking, [other])} "
            "ever was. If the game or its rewards changed, their order says little."
        )


def names(ranking: Ranking, entries: list[Entry], most: int = MOST_NAMED) -> str:
    """Such as "a, b, c and 12 more"."""
    shown = [clipped(ranking.name(entry)) for entry in entries[:most]]
    if len(entries) > most:
        shown[-1] = f"{len(entries) - most + 1:,} more"
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def sameness(ranking: Ranking) -> str:
    if not ranking.same:
        return ""
    verb = "is" if ranking.same == 1 else "are"
    if ranking.varied:
        return f"{counted(ranking.same, 'other setting')} {verb} the same."
    return f"The {counted(ranking.same, 'setting')} {verb} the same."


def lesson(entry: Entry) -> str:
    """Its last lesson. With several parameters in the curriculum, the numbers are in the order of their names."""
    return "/".join(str(number) for _, number in sorted(entry.behavior.lessons.items())) or "-"


def setting_of(entry: Entry, name: str) -> str:
    return setting(entry.settings.get(name)) if entry.knows(name) else "?"
