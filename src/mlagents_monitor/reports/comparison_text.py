"""Words a ranking: the table that `compare` prints, and the remarks that the page shows too."""

from collections.abc import Iterable, Iterator, Mapping
from statistics import median

from ..text import models, verdicts
from ..text.numbers import brief, clipped, counted, figure, local, number, plain, setting, steps
from ..text.tables import Column, rows, width_of, wrapped
from ..tracking.facts import Setting
from .comparison import TIE, Contender, Ranking
from .sweep_text import sweep_remarks

MOST_NAMED = 4
MOST_TIED = 10
MOST_GROUPS = 5
BEST_FEW = 10
MOST_SETTINGS = 4

UNRANKED = {
    "no_model": "No model with a score is on disk, so not ranked",
    "untrained": "No model that is better than untrained, so not ranked",
    "only_played": "Only played, with --inference, so not ranked",
    "too_short": "Too short to rank",
}

NARROWEST_NAME = 8
ESTIMATE = "~"


def ranking_lines(ranking: Ranking, width: int, show_all: bool) -> Iterator[str]:
    """A table of the best runs, a line for the others, and the remarks."""
    if ranking.metric is None and not show_all:
        for remark in (f"{ranking.title}: {names(ranking, ranking.entries)}.", *sweep_remarks(ranking)):
            yield from wrapped(remark, width)
        return
    most = len(ranking.entries) if show_all else BEST_FEW
    entries, folded = ranking.entries[:most], ranking.ranked[most:]
    shown = Ranking(entries)  # Only the settings in which these differ are worth a column.
    yield from wrapped(ranking.title + (f", in {ranking.folder}" if ranking.folder else ""), width)
    yield from _table(ranking, entries, shown, width, None if show_all else MOST_SETTINGS)
    if hidden := len(ranking.entries) - len(entries):
        yield from wrapped(f"{_folded(ranking, folded, hidden)} --all shows them.", width)
    for remark in (*remarks(ranking), sameness(shown)):
        yield from wrapped(remark, width)
    yield from [""] if ranking.sweeps else []
    for remark in sweep_remarks(ranking):
        yield from wrapped(remark, width)


def remarks(ranking: Ranking) -> Iterator[str]:
    """Who is tied with the winner, what makes the order doubtful, which runs have no rank, and the seeds."""
    if ranking.game.witnesses:
        yield _about_the_game(ranking)
    if ranking.winner or ranking.has_measured:
        yield _about_the_scores(ranking)
    if ranking.winner and len(ranking.ranked) > 1:
        yield from _about_the_winner(ranking, ranking.winner)
    yield from _about_the_order(ranking)
    for reason, words in UNRANKED.items():
        if unranked := [entry for entry in ranking.entries if ranking.unranked(entry) == reason]:
            yield f"{words}: {names(ranking, unranked)}."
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
            f"their best levels have a mean of {number(repeats.mean)}, spread ±{number(repeats.spread)}."
        )
    if len(ranking.repeats) > MOST_GROUPS:
        yield f"compare --csv has {counted(len(ranking.repeats) - MOST_GROUPS, 'more group')}."


def _about_the_game(ranking: Ranking) -> str:
    witnesses = ranking.game.witnesses
    starts = [entry.start for entry in witnesses if entry.start]
    low, high = (number(pick(start.mean for start in starts)) for pick in (min, max))
    scatter = median(start.scatter for start in starts)
    began = (low if low == high else f"{low} to {high}") + (f" (±{number(scatter)} an episode)" if scatter else "")
    reason = " Other runs began so differently that the game or its rewards seem to have changed. The newest is first."
    return f"Untrained, {names(ranking, witnesses)} began at {began}.{reason if ranking.game.number == 1 else ''}"


def _about_the_scores(ranking: Ranking) -> str:
    """Which scores come from playing the models, and which from the curves."""
    played = [entry for entry in ranking.ranked if entry.measured]
    if not (results := [entry.measured for entry in played if entry.measured]):
        return f"The models' scores are {models.basis(None)} from the curves."
    day = f"{local(max(result.time for result in results)):%Y-%m-%d}"
    how = f"were {models.basis(results[0])} in one game, last on {day}."
    if not any(score_cell(ranking, entry).startswith(ESTIMATE) for entry in ranking.entries):
        return f"The models' scores {how}"
    return f"The models of {names(ranking, played, MOST_TIED)} {how} Scores with {ESTIMATE} are {models.basis(None)}."


def _about_the_order(ranking: Ranking) -> Iterator[str]:
    if ranking.flaw == "no_model" and len(ranking.ranked) > 1:
        yield "No trained model with a score is on disk, so this order rests on the curves alone."
    if ranking.flaw == "untrained" and len(ranking.ranked) > 1:
        yield "No run has a model that is better than untrained, so none wins."
    if ranking.metric == "elo" and len(ranking.entries) > 1:
        yield (
            "ELO from different runs is not comparable: each run is rated against its own earlier selves. "
            "This order names no winner. To find one, let the models play each other."
        )
    if ranking.lessons_differ:
        yield "These runs were in different lessons, so a lower level may come from a harder task."


def _about_the_winner(ranking: Ranking, winner: Contender) -> Iterator[str]:
    name = names(ranking, [winner])
    if ranking.tied:
        yield f"{name} is tied with {names(ranking, ranking.tied, MOST_TIED)}: they differ by less than their noise."
    if higher := [entry for entry in ranking.tied if entry.merit > winner.merit]:
        yield f"{names(ranking, higher)} scored higher, but a noisy curve can do that by luck."
    enough = winner.merit + TIE * winner.worth.error
    losers = (e for e in ranking.entries if e.behavior.lost and ranking.unranked(e) in (None, "no_model", "untrained"))
    losers = (e for e in losers if not e.measured)  # Its curve may be of another game.
    peaks = [(e.sign * e.behavior.lost.score, e) for e in losers if e.behavior.lost and e.lessons == winner.lessons]
    peak, entry = max(peaks, key=lambda each: each[0], default=(enough, winner))
    if peak > enough:
        yield f"{names(ranking, [entry])} once had a better model, at {number(entry.sign * peak)}, but it is gone."


def names(ranking: Ranking, entries: list[Contender], most: int = MOST_NAMED) -> str:
    """List names in a phrase. Such as "a, b, c and 12 more"."""
    shown = [clipped(ranking.name(entry)) for entry in entries[:most]]
    if len(entries) > most:
        shown[-1] = f"{len(entries) - most + 1:,} more"
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def sameness(ranking: Ranking) -> str:
    """Say how many settings all the runs share."""
    if not ranking.same:
        return ""
    verb = "is" if ranking.same == 1 else "are"
    if ranking.varied:
        return f"{counted(ranking.same, 'other setting')} {verb} the same."
    return f"The {counted(ranking.same, 'setting')} {verb} the same."


def what_sets_apart(ranking: Ranking, entry: Contender) -> str:
    """Say which model it began from, and in which settings it differs from the other runs."""

    def worded(value: Setting | None) -> str:
        return "none" if value is None else setting(value)

    parts = []
    for name, own, others in ranking.apart(entry):
        values = ", ".join(map(worded, others[:2])) + (", …" if others[2:] else "")
        parts.append(f"{clipped(name)} {worded(own)}" + (f" (also tried: {values})" if others else ""))
    if parts[MOST_SETTINGS + 1 :]:
        parts[MOST_SETTINGS:] = [f"and {len(parts) - MOST_SETTINGS} more"]
    sentences = [f"It began from {clipped(entry.began_from)}."] if entry.began_from else []
    if parts:
        sentences.append(f"It differs in {', '.join(parts)}.")
    if unknown := not_known(entry, ranking.usual):
        sentences.append(f"It has {unknown}.")
    elif not parts and entry.behavior.settings and ranking.same:
        sentences.append("No setting sets it apart from most other runs.")
    return " ".join(sentences)


def not_known(entry: Contender, settings: Iterable[str]) -> str:
    """Count those of these settings that its files do not give. Left out, they would pass for the usual ones."""
    count = sum(not entry.knows(name) for name in settings)
    return counted(count, "unknown setting") if count else ""


def lesson(entry: Contender) -> str:
    """Its last lesson. With several parameters in the curriculum, the numbers are in the order of their names."""
    return "/".join(str(number) for _, number in sorted(entry.behavior.lessons.items())) or "-"


def score_of(ranking: Ranking, entry: Contender) -> float | None:
    """The score of its model, if it has one or is ranked without."""
    has_score = entry.worth.flaw != "no_model" and (entry.behavior.model or entry.run.state == "running")
    return entry.worth.score if not ranking.unranked(entry) or (has_score and ranking.measures(entry)) else None


def score_cell(ranking: Ranking, entry: Contender) -> str:
    """Word the score of its model. Among measured scores, an estimate is marked."""
    score = score_of(ranking, entry)
    return (ESTIMATE if score is not None and ranking.has_measured and not entry.measured else "") + figure(score)


def setting_of(entry: Contender, name: str) -> str:
    """Word a run's value of a setting, or "?" if its files do not give it."""
    return setting(entry.settings.get(name)) if entry.knows(name) else "?"


def _table(ranking: Ranking, entries: list[Contender], shown: Ranking, width: int, most: int | None) -> Iterator[str]:
    """The table of runs. Settings are columns if all fit. If not, each run has a line of the `most` unusual."""
    names = Column("run", [plain(ranking.name(entry)) for entry in entries])
    columns, origins = list(_figures(ranking, entries)), list(_origins(ranking, entries))
    settings = [Column(plain(name), [setting_of(e, name) for e in entries]) for name in shown.usual]
    in_columns = names.width + width_of(columns + origins + settings, 1) <= width
    columns += origins + settings if in_columns else []
    gap = 2 if names.width + width_of(columns, 2) <= width else 1
    headings, *lines = rows(names, columns, width, gap, NARROWEST_NAME)
    yield from headings
    named: set[str] = set()
    for at, entry in enumerate(entries):
        if at == len(ranking.ranked) > 0:
            yield "Not ranked:"
        yield from lines[at]
        if not in_columns:
            origin = {column.heading: column.cells[at] for column in origins if column.cells[at]}
            unusual = [*shown.unusual(entry).items()]
            named.update(few := dict(unusual[:most]))
            more = f" and {len(unusual) - len(few)} more" if len(unusual) > len(few) else ""
            parts = _listed(origin | few) + more, not_known(entry, shown.usual)
            yield from wrapped(", ".join(filter(None, parts)), width, indent="    ")
    if any(map(_trains_on, entries)):
        yield "* It is still training."
    usual = {name: value for name, value in shown.usual.items() if value is not None and name in named}
    if usual and not in_columns:
        yield from wrapped(f"Unless a run says otherwise: {_listed(usual)}", width)


def _figures(ranking: Ranking, entries: list[Contender]) -> Iterator[Column]:
    yield Column("model", [score_cell(ranking, entry) for entry in entries])
    yield Column("best", [figure(e.best if ranking.measures(e) else None) for e in entries])
    yield Column("last", [figure(e.behavior.level if ranking.measures(e) else None) for e in entries])
    yield Column("steps", [steps(entry.behavior.standing.step) for entry in entries])
    nearly = [entry.nearly if ranking.measures(entry) else (None, None) for entry in entries]
    yield Column("90% at", ["-" if step is None else steps(step) for step, _ in nearly])
    yield Column("after", [brief(seconds) for _, seconds in nearly])
    yield Column("verdict", [_verdict(e) for e in entries], in_words=True)
    if ranking.lessons_differ:
        yield Column("lesson", [clipped(lesson(entry), 9) for entry in entries])
    if any(groups := [ranking.repeats_of(entry) for entry in entries]):
        yield Column("group", [group.label if group else "" for group in groups])


def _origins(ranking: Ranking, entries: list[Contender]) -> Iterator[Column]:
    if any(entry.began_from for entry in entries):
        yield Column("from", [clipped(entry.began_from or "", 40) for entry in entries], in_words=True)
    if ranking.machines_differ:
        yield Column("machine", [clipped(entry.machine or "", 40) for entry in entries], in_words=True)


def _folded(ranking: Ranking, ranked: list[Contender], count: int) -> str:
    text = f"{counted(count, 'more run')}"
    if ranked:
        text += f", from {figure(ranked[0].worth.score)} {'down' if ranking.goal == 'max' else 'up'}"
    if training := [entry for entry in ranking.entries[-count:] if entry.run.state == "running"]:
        text += f" (in training: {names(ranking, training)})"
    return f"{text}."


def _verdict(entry: Contender) -> str:
    return verdicts.name_or_state(entry.behavior.standing, entry.run.shown_state) + ("*" if _trains_on(entry) else "")


def _trains_on(entry: Contender) -> bool:
    return entry.run.state == "running" and bool(verdicts.name(entry.behavior.standing))


def _listed(settings: Mapping[str, Setting | None]) -> str:
    return " ".join(f"{name}={setting(value)}" for name, value in settings.items())
