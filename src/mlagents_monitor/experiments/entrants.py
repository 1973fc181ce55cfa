"""Chooses the models that are played, and copies them, since a run that is training deletes its old ones."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from msgspec import structs

from ..config import Settings
from ..reports.best_model import Model
from ..reports.measured import models_left
from ..reports.summary import BehaviorSummary, RunSummary
from ..results.files import cause, open_shared
from ..text.numbers import clipped
from ..tracking.facts import Metric
from .game import Game, Player
from .tally import Batch, Score, score_of

MOST_OF_A_RUN = 3  # Where several runs have the behavior.
SELF_PLAY = "self-play cannot be ranked in this way, since a model would only meet itself"


@dataclass(eq=False)
class Entrant:
    """One model, with what it has scored so far."""

    run: RunSummary
    behavior: str
    metric: Metric
    goal: Literal["max", "min"]
    model: Model | None = None  # Its copy. None if the whole behavior has a problem.
    players: dict[str, Player] = field(default_factory=dict)  # By behavior, its own too.
    played_with: dict[str, str] = field(default_factory=dict)  # The model file of each other behavior.
    problem: str | None = None
    batches: list[Batch] = field(default_factory=list)
    starts: int = 0
    has_failed: bool = False  # It gets no further start, though it may have a score from an earlier one.
    at_normal_speed: Score | None = None

    @property
    def score(self) -> Score | None:
        return None if self.problem else score_of(self.batches)

    @property
    def contest(self) -> tuple[str, Metric, str]:
        """Models are ranked together if they have this in common."""
        return self.behavior, self.metric, self.goal

    @property
    def sign(self) -> int:
        return -1 if self.goal == "min" else 1


def entrants(settings: Settings, runs: Sequence[RunSummary], game: Game, scratch: str) -> Iterator[Entrant]:
    """The models to play, the most promising of each run first. Other behaviors play with their model to use."""
    standings = [each.standing for run in runs for each in run.behaviors]
    teams = {standing.name for standing in standings if standing.metric == "group_reward"}
    for run in runs:
        copies: dict[str, list[Model]] = {}
        problems: dict[str, str] = {}
        for each in run.behaviors:
            name = each.standing.name
            has_rivals = sum(standing.name == name for standing in standings) > 1
            models = _by_promise(settings, run, each)[: MOST_OF_A_RUN if has_rivals else None]
            try:
                copies[name] = [copy for model, weights in models if (copy := _copy(model, weights, scratch))]
            except OSError as error:
                problems[name] = f"a model of {clipped(name)} cannot be copied: {cause(error)}"
            if not copies.get(name):
                problems.setdefault(name, f"no model of {clipped(name)} is left with its .pt file")
        trained = {each.standing.name: each.settings for each in run.behaviors}
        for name, standing in ((each.standing.name, each.standing) for each in run.behaviors):
            criteria = settings.criteria(run.name, name)
            metric = standing.metric if criteria.tag else "group_reward" if name in teams else "reward"
            contest = name, metric or criteria.tag or "reward", criteria.goal
            is_self_play = standing.metric == "elo" or any(key.startswith("self_play") for key in trained[name])
            if problem := SELF_PLAY if is_self_play or game.is_self_play(name) else next(iter(problems.values()), None):
                yield Entrant(run, *contest, problem=problem)
                continue
            others = {other: models[0] for other, models in copies.items() if other != name}
            for model in copies[name]:
                cast = others | {name: model}
                players = {part: Player(each.weights or "", trained[part]) for part, each in cast.items()}
                partners = {other: each.checkpoint.file for other, each in others.items()}
                yield Entrant(run, *contest, model, players, partners)


def _by_promise(settings: Settings, run: RunSummary, behavior: BehaviorSummary) -> list[tuple[Model, str]]:
    """The model to use, the latest, and then the others by the curve."""
    left = models_left(settings, run, behavior.standing.name)
    sign = -1 if behavior.standing.goal == "min" else 1

    def promise(model: Model) -> tuple[bool, bool, bool, float]:
        is_to_use, score = behavior.model is not None and model.path == behavior.model.path, model.checkpoint.score
        return is_to_use, model is left[-1][0], score is not None, sign * (score or 0.0)

    return sorted(left, key=lambda each: promise(each[0]), reverse=True)


def _copy(model: Model, weights: str, scratch: str) -> Model | None:
    """None if the trainer has just deleted it."""
    folder = tempfile.mkdtemp(dir=scratch)
    try:
        for path in (weights, *(os.path.join(model.folder, name) for name in model.files)):
            with open_shared(path) as source, open(os.path.join(folder, os.path.basename(path)), "wb") as copy:
                shutil.copyfileobj(source, copy)
    except FileNotFoundError:
        return None
    return structs.replace(model, folder=folder, kept_at=None)
