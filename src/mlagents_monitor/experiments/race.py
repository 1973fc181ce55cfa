"""Gives episodes to the models whose place is still open, with as few starts of the trainer as it can."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from .entrants import Entrant
from .game import Game
from .play import Play
from .tally import Score, score_of

MOST_EPISODES, PATIENCE = 400, 300.0  # As `eval` has them by default.
FEWEST = 40  # Episodes, before a model can be called behind.
FOR_A_WINNER = 100
SURE = 2.0  # Standard errors.
ALIKE = 0.02  # A smaller share of the score is not worth more episodes.
TICK = 0.1


def ranked(entrants: Sequence[Entrant]) -> list[tuple[Entrant, Score]]:
    """Those of one contest that have a score, best first. Of equal ones the later is first."""
    scored = [(each, score, each.model.checkpoint.step) for each in entrants if (score := each.score) and each.model]
    scored.sort(key=lambda row: (row[0].sign * row[1].mean, row[2]), reverse=True)
    return [(each, score) for each, score, _ in scored]


def could_beat(other: Score, leader: Score, sign: int, by: float = 0.0) -> bool:
    """Whether, within their errors, `other` could be as good as `leader`, or better `by` that share of its score."""
    return sign * (other.mean - leader.mean) + SURE * math.hypot(other.error, leader.error) >= by * abs(leader.mean)


@dataclass
class Race:
    """Each model plays once, until its place is clear. It plays again only if a later one has reopened that."""

    entrants: list[Entrant]
    game: Game
    scratch: str
    most_episodes: int
    jobs: int
    patience: float  # Seconds in which an episode must end.
    is_stopped: Callable[[], bool]
    show: Callable[["Race"], None]  # Called often.

    def __post_init__(self) -> None:
        self.playing: dict[Entrant, Play] = {}
        self._seconds: list[float] = []  # What each start has taken.

    @property
    def contests(self) -> list[list[Entrant]]:
        keys = dict.fromkeys(each.contest for each in self.entrants)
        return [[each for each in self.entrants if each.contest == key] for key in keys]

    @property
    def waiting(self) -> list[Entrant]:
        """Those that need a start, the ones that have had none first."""
        idle = [each for each in self.entrants if not (each.problem or each.has_failed or each in self.playing)]
        return sorted(filter(self._is_open, idle), key=lambda each: each.starts)

    def seconds_to_go(self) -> float | None:
        """By the starts so far or, during the first, by the pace of its episodes."""
        now, wanted = time.monotonic(), 2 * min(FOR_A_WINNER, self.most_episodes)  # With those of the start.
        paces = [(now - play.began) / play.tally.ended for play in self.playing.values() if play.tally.ended]
        if not (self._seconds or paces):
            return None
        usual = fmean(self._seconds) if self._seconds else wanted * fmean(paces)
        under_way = sum(max(1.0, usual - (now - play.began)) for play in self.playing.values())
        return (under_way + usual * len(self.waiting)) / self.jobs

    def run(self) -> None:
        """Play until every place is clear, or it is stopped. What has been measured stays in the entrants."""
        earlier: dict[Entrant, int] = {}  # How many of its batches are from earlier starts.
        try:
            while not self.is_stopped() and ((waiting := self.waiting) or self.playing):
                for each in waiting[: self.jobs - len(self.playing)]:
                    earlier[each], self.playing[each] = len(each.batches), self._start(each, normal_speed=False)
                self.show(self)
                time.sleep(TICK)
                for each, play in list(self.playing.items()):
                    problem = play.look()
                    each.batches[earlier[each] :] = [] if problem else play.tally.counted()
                    if problem:
                        each.has_failed, each.problem = True, None if each.score else problem
                    if problem or not self._is_open(each):
                        self.playing.pop(each).close()
                        self._seconds.append(time.monotonic() - play.began)
        finally:
            while self.playing:
                self.playing.popitem()[1].close()

    def at_normal_speed(self, winner: Entrant) -> str | None:
        """Play it at time scale 1. Gives the reason, if that leads to no score."""
        self._seconds.clear()
        play = self.playing[winner] = self._start(winner, normal_speed=True)
        try:
            while not self.is_stopped():
                self.show(self)
                time.sleep(TICK)
                if problem := play.look():
                    return problem
                score = score_of(play.tally.counted())
                if score and score.episodes >= min(FEWEST, self.most_episodes):
                    winner.at_normal_speed = score
                    return None
            return "it was stopped"
        finally:
            self.playing.pop(winner).close()

    def _start(self, each: Entrant, *, normal_speed: bool) -> Play:
        each.starts += 1
        patience = self.patience * (max(1.0, self.game.time_scale) if normal_speed else 1)
        what = each.players, each.behavior, each.metric
        return Play(self.game, *what, self.scratch, patience, again=each.starts > 1, normal_speed=normal_speed)

    def _is_open(self, each: Entrant) -> bool:
        """Whether more of its episodes could change the winner."""
        if not (score := each.score) or score.episodes < min(FEWEST, self.most_episodes):
            return True
        if score.episodes >= self.most_episodes:
            return False
        (leader, top), *others = ranked([other for other in self.entrants if other.contest == each.contest])
        if each is not leader:
            return _is_doubted(score, top, each.sign) and score.error >= top.error / 2
        doubted = any(_is_doubted(other, top, each.sign) and top.error >= other.error / 2 for _, other in others)
        return doubted or score.episodes < FOR_A_WINNER


def _is_doubted(other: Score, leader: Score, sign: int) -> bool:
    """Scores that have no error at all leave no doubt."""
    return bool(other.error or leader.error) and could_beat(other, leader, sign, ALIKE)
