"""Plays a sweep's finalists in the owner's own game, and makes the event that names the winner."""

import hashlib
import math
import os
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from statistics import fmean, stdev
from typing import Any, NamedTuple

from msgspec import structs

from ..config import Settings
from ..errors import MonitorError
from ..reports.contender import Contender
from ..reports.summary import RunSummary, read_one
from ..store.sweeps import Sweep
from ..text.numbers import counted
from ..tracking.events import Event
from .game import Game
from .measuring import measuring
from .race import MOST_EPISODES, PATIENCE, Race, could_beat
from .schedule import UNDER_WAY, failed_alike, finalists, seeds_of
from .study import Entry
from .sweep_console import reason
from .tally import Score

SELF_PLAY = "runs of self-play meet only themselves, so they cannot be ranked. Give a [[metric]] that shows skill"


class Finalist(NamedTuple):
    """One choice of settings, with a model from each of its seeds."""

    first: Entry
    seeds: list[tuple[Entry, Contender]]  # Best first.

    @property
    def score(self) -> Score:
        """The mean of its seeds. Its error is that of the games played, or how the seeds scatter if that is more."""
        worths = [each.worth for _, each in self.seeds]
        error = math.hypot(*(each.error for each in worths)) / len(worths)
        scatter = stdev(each.score for each in worths) / math.sqrt(len(worths)) if worths[1:] else 0.0
        episodes = sum(each.measured.episodes for _, each in self.seeds if each.measured)
        return Score(fmean(each.score for each in worths), max(error, scatter), episodes)


class Finals:
    """The end of a sweep."""

    def __init__(self, sweep: Sweep, entries: Sequence[Entry], settings: Settings) -> None:
        names = {os.path.join(sweep.folder, run.name): f"{sweep.name}/{run.name}" for run in sweep.runs}
        self._sweep, self._entries, self._settings = sweep, entries, structs.replace(settings, names=names)
        self._chosen = finalists(entries)
        own = (each for each in entries if each.run.is_own and not each.run.again_of)
        self._own = next((each for each in own if self._chosen and each.run.estimate is not None), None)
        self._chosen += [self._own] if self._own and self._own not in self._chosen else []
        self._problem = "no model could be played"

    @property
    def has_models(self) -> bool:
        return bool(self._chosen)

    def play(
        self,
        game: Game,
        jobs: int,
        is_stopped: Callable[[], bool],
        show: Callable[[Race], None],
        say: Callable[[str], None],
    ) -> None:
        """Measure the finalists' models, and those of the owner's own settings."""
        runs = [run for first in self._chosen for each in self._seeds(first) if (run := self._summary(each))]
        try:
            with measuring(self._settings, runs, game, say) as (field, scratch):
                field = [each for each in field if each.behavior == self._sweep.behavior]
                Race(field, game, scratch, MOST_EPISODES, jobs, PATIENCE, is_stopped, show).run()
            self._problem = next((each.problem for each in field if each.problem), self._problem)
        except (MonitorError, OSError) as error:
            self._problem = str(error)

    def event(self, seconds: float, *, gave_up: bool) -> Event:
        """Rank the finalists, put the result into the sweep's note, and give the `sweep_ended`."""
        sweep, states = self._sweep, [each.run.state for each in self._entries]
        ranked, notes = self._ranked()
        details: dict[str, Any] = {"winner": None, "settings": {}, "runs": len(states), "ties": []}
        details |= {"pruned": states.count("cut_short"), "failed": states.count("failed")}
        details |= {"unfinished": sum(state in UNDER_WAY for state in states)}
        event = Event("sweep_ended", time.time(), sweep.name, sweep.folder, "", host=socket.gethostname())
        event.source, event.seconds, event.details = outcome_of(self._entries), seconds, details
        if (alike := failed_alike(self._entries)) and (gave_up or not ranked):
            event.error = f"{counted(len(alike), 'run')} in a row ended in the same way: {reason(alike[0].run)}"
        elif not ranked:
            is_self_play = any(each.behavior and each.game is None for each in self._entries)
            event.error = SELF_PLAY if is_self_play else self._problem if self._chosen else "no run has a usable model"
        if ranked:
            (winner, *others), own = ranked, next((each for each in ranked if each.first is self._own), None)
            (entry, best), score = winner.seeds[0], winner.score
            ties = [each.seeds[0] for each in others if could_beat(each.score, score, entry.sign)]
            sweep.winner, sweep.ties = entry.run.name, [each.run.name for each, _ in ties]
            notes += ["Its curve shows that even this run has not learned."] * (
                best.behavior.standing.verdict == "never_learned"
            )
            event.model = best.behavior.model.path if best.behavior.model else None
            details |= {"winner": best.run.name, "winner_path": best.run.found.path, "settings": entry.run.settings}
            details |= {"behavior": entry.behavior, "metric": entry.metric, "measured": bool(best.measured)}
            details |= {"score": score.mean, "score_error": score.error, "episodes": score.episodes or None}
            details |= {"seeds": len(winner.seeds), "ties": [each.run.name for _, each in ties]}
            details |= {"own_run": own and own.seeds[0][1].run.name, "own_score": own and own.score.mean}
            details |= {"note": " ".join(notes) or None}
        return event

    def _ranked(self) -> tuple[list[Finalist], list[str]]:
        """Best first, by measured scores if there are any. Also gives a sentence on those that have none."""
        found = {}
        for first in self._chosen:
            for entry in self._seeds(first):
                run = self._summary(entry)
                for each in run.behaviors if run else ():
                    if run and each.model and each.standing.name == self._sweep.behavior:
                        found[entry.trial] = contender = Contender(run, each)
                        entry.run.measured = contender.measured.score if contender.measured else None
        played = {trial: each for trial, each in found.items() if each.measured}
        unplayed = f"{counted(len(found) - len(played), 'finalist')} could not be played: {self._problem.rstrip('.')}."
        counting = played or (found if self._sweep.is_comparable else {})
        ranked = []
        for first in self._chosen:
            seeds = [(each, counting[each.trial]) for each in self._seeds(first) if each.trial in counting]
            ranked += [Finalist(first, sorted(seeds, key=lambda each: -each[1].merit))] if seeds else []
        # All were played at the last lesson. A curve is of the lesson that its run has reached.
        ranked.sort(key=lambda each: (0 if played else -each.first.run.lesson, -each.first.sign * each.score.mean))
        return ranked, [unplayed] * (len(played) < len(found))

    def _seeds(self, first: Entry) -> list[Entry]:
        """A further seed that has not come to its end would lower the mean."""
        return [
            each
            for each in seeds_of(first, self._entries)
            if each is first or each.run.state in ("completed", "cut_short")
        ]

    def _summary(self, entry: Entry) -> RunSummary | None:
        with suppress(OSError):
            return read_one(os.path.join(self._sweep.folder, entry.run.name), self._settings, "figures")[0]
        return None


def outcome_of(entries: Sequence[Entry]) -> str:
    """Name what a sweep has trained. As long as that stays the same, it has the same end."""
    return hashlib.sha256(ascii([(e.trial, e.run.step, e.ended) for e in entries]).encode()).hexdigest()[:16]
