"""Words what `eval` finds: its progress, its ranking, and its JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..text.commands import about_run
from ..text.numbers import clipped, counted, duration, figure, metric_name, number, plain
from ..text.tables import Column, rows, wrapped
from .entrants import Entrant
from .race import Race, could_beat, ranked

WORSE = 0.1  # A share of the score that matters, at normal speed.
TIME_SCALE = (
    "So the game depends on the time scale. In Unity, look for movement, forces or timers in Update that belong in "
    "FixedUpdate, for a missing Time.deltaTime, and for waits in real time. Or train with --time-scale 1."
)


def in_order(contest: Sequence[Entrant]) -> list[Entrant]:
    """Best first, and those with no score last."""
    return [*(each for each, _ in ranked(contest)), *(each for each in contest if not each.score)]


def fields(each: Entrant) -> dict[str, Any]:
    score, slow, saved = each.score, each.at_normal_speed, each.model.checkpoint if each.model else None
    return {
        "run": each.run.name,
        "behavior": each.behavior,
        "step": saved.step if saved else None,
        "file": saved.file if saved else None,
        "metric": each.metric,
        "score": score.mean if score else None,
        "error": score.error if score else None,
        "episodes": score.episodes if score else 0,
        "at_normal_speed": slow.mean if slow else None,
        "played_with": each.played_with,
        "problem": each.problem,
    }


def progress(race: Race) -> str:
    done = sum(bool(each.starts or each.problem) and each not in race.playing for each in race.entrants)
    now = ", ".join(f"{_name(each)} ({counted(play.tally.ended, 'episode')})" for each, play in race.playing.items())
    left = "" if (seconds := race.seconds_to_go()) is None else f", about {duration(seconds)} to go"
    return plain(f"{done} of {counted(len(race.entrants), 'model')} played{left}. Playing {now}")


def ranking(contest: Sequence[Entrant], width: int) -> Iterator[str]:
    """The table of one contest, with its winner and its problems."""
    scored, first = ranked(contest), contest[0]
    lower = ", lower is better" if first.goal == "min" else ""
    yield plain(f"{clipped(first.behavior)}, by {metric_name(first.metric)}{lower}")
    if scored:
        columns = [
            Column("SCORE", [figure(score.mean) for _, score in scored]),
            Column("ERROR", [f"{score.error:.2g}" if score.error < 10 else number(score.error) for _, score in scored]),
            Column("EPISODES", [f"{score.episodes:,}" for _, score in scored]),
        ]
        for lines in rows(Column("MODEL", [_name(each) for each, _ in scored], in_words=True), columns, width, 2):
            yield from lines
        yield ""
    for sentence in _findings(contest):
        yield from wrapped(sentence, width)
    if scored:
        winner = scored[0][0]
        only = ["--behavior", winner.behavior] if len(winner.run.behaviors) > 1 else []
        yield f"To copy it: {about_run('best', winner.run.found.path, *only, '--copy-to', 'Assets/Models')}"


def _findings(contest: Sequence[Entrant]) -> Iterator[str]:
    yield from (f"{_name(each)} has no score: {each.problem.rstrip('.')}." for each in contest if each.problem)
    if not (scored := ranked(contest)):
        return
    for run, partners in {each.run.name: each.played_with for each, _ in scored if each.played_with}.items():
        others = ", ".join(f"{clipped(name)} played with {clipped(file)}" for name, file in partners.items())
        yield f"In {clipped(run)}, {others}."
    (winner, top), *rest = scored
    ties = ", ".join(_name(each) for each, score in rest if could_beat(score, top, each.sign))
    yield f"The winner is {_name(winner)}." + (f" Within the error, it ties with {ties}." if ties else "")
    if slow := winner.at_normal_speed:
        is_worse = not could_beat(slow, top, winner.sign) and abs(top.mean - slow.mean) > WORSE * abs(top.mean)
        verdict = f"which is really worse. {TIME_SCALE}" if is_worse else "which is not clearly worse."
        yield f"At normal speed it scores {number(slow.mean)} in {counted(slow.episodes, 'episode')}, {verdict}"


def _name(each: Entrant) -> str:
    return clipped(each.run.name) + (f"/{clipped(each.model.checkpoint.file)}" if each.model else "")
