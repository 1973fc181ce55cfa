"""Lists the models of a run that can be played, and records what they scored. Summaries then go by those scores."""

import os
from collections.abc import Sequence
from contextlib import closing

from ..config import Settings
from ..errors import MonitorError
from ..monitor.kept_models import Description, Keeper
from ..results.discovery import list_run, locate
from ..results.files import cause
from ..store import Database
from ..store.database import set_aside
from ..store.folders import has_database
from ..store.scores import Score, Scores
from ..tracking.measure.ranking import Measurement as Measurement
from .best_model import Model
from .summary import RunSummary, read_one


def models_left(settings: Settings, run: RunSummary, behavior: str) -> list[tuple[Model, str]]:
    """List a behavior's whole models by step, the kept ones too, each with the path of its .pt file.

    One with no such file is left out, since the trainer cannot play it.
    """
    try:
        _, summarizer = read_one(run.found.path, settings, "standing")
    except OSError as error:
        raise MonitorError(f"{run.found.path} cannot be read: {cause(error)}") from error
    models = summarizer.models[behavior].every() if behavior in summarizer.models else []
    return [(model, weights) for model in models if (weights := model.weights)]


def record(
    settings: Settings, run: RunSummary, behavior: str, played: Sequence[tuple[Model, Measurement]]
) -> str | None:
    """Store what models of one behavior scored in one game, and keep a copy of the best. Gives why that copy failed.

    A model that has been deleted meanwhile is passed over. Raises MonitorError if the scores cannot be stored.
    """
    there = [(model, result, digest) for model, result in played if (digest := model.digest())]
    if not there:
        return None
    scores = [Score(behavior, model.checkpoint.file, model.size(), digest, result) for model, result, digest in there]
    path = run.found.path
    try:
        mark = min(list_run(locate(path)).marks, default=path)
        has_database(settings.state_dir)  # It takes over the state of an earlier release first.
        settings.state_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
    except OSError as error:
        raise MonitorError(f"the scores of {run.name} cannot be stored: {cause(error)}") from error
    with closing(Database(settings.state_dir, set_aside)) as database:
        Scores(database).add(path, mark, scores)
    winner, *others = (model for model, _, _ in sorted(there, key=lambda each: -each[1].merit))
    return _keep(settings, run, behavior, winner, others)


def _keep(settings: Settings, run: RunSummary, behavior: str, winner: Model, beaten: list[Model]) -> str | None:
    standing, saved = next(b.standing for b in run.behaviors if b.standing.name == behavior), winner.checkpoint
    metric = None if saved.score is None else standing.metric
    description = Description(
        *(run.name, behavior, saved.step, metric, saved.score or 0.0, run.found.host, standing.goal, run.found.path),
        *(run.began, saved.time, saved.value, saved.sure, saved.slack, None, saved.launch),
    )
    keeper = Keeper(settings.best_folder, settings.written.best_model.max_size, lambda *_: None)
    source = os.path.dirname(winner.weights or winner.path)
    keeper.keep_measured(run.found.lineage, source, saved.file, description, [m.checkpoint.file for m in beaten])
    return keeper.problems.pop()[1] if keeper.problems else None
