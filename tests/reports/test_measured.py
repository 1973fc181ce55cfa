import time
from pathlib import Path

import pytest
from support.sweep import tuned
from support.training import rising

from mlagents_monitor.cli.summaries import summary_of
from mlagents_monitor.config import load
from mlagents_monitor.reports.measured import Measurement, models_left, record
from mlagents_monitor.results.discovery import list_run, locate


def measure(watcher, scores, name="run", game="today", metric="reward"):
    """Record scores for the run's last models, the last score for the newest. Gives those models."""
    settings = load(use_file=False, state_dir=str(watcher.state))
    location = locate(str(watcher.results / name))
    run = summary_of(location, list_run(location), settings, time.time(), "standing")
    behavior = run.behaviors[0].standing.name
    left = models_left(settings, run, behavior)[-len(scores) :]
    assert all(Path(weights).is_file() and weights.endswith(".pt") for _, weights in left)
    results = [Measurement(score, 1.0, 200, metric, "max", game, time.time()) for score in scores]
    models = [model for model, _ in left]
    assert record(settings, run, behavior, list(zip(models, results, strict=True))) is None
    return models


def train(watcher, rewards, name="run"):
    trainer = tuned(watcher.trainer(name), 5000)
    trainer.keep = 5
    trainer.train(rewards, 5).exit()
    return trainer


@pytest.fixture
def trained(unstarted):
    train(unstarted, rising(50))
    return unstarted


def test_the_model_that_played_best_is_the_one_to_use(trained, ask):
    assert "measured" not in ask.json("best", "run")[0]["best_model"]
    _, winner, _ = measure(trained, [90, 120, 80])
    [row] = ask.json("best", "run")
    assert row["path"] == winner.path
    assert row["best_model"]["measured"] == {"score": 120, "error": 1, "episodes": 200}


def test_the_winner_outlasts_its_file_and_the_runs_name(trained, ask):
    winner, _ = measure(trained, [120, 80])
    Path(winner.path).unlink()
    (run := Path(winner.folder).parent).rename(run.with_name("renamed"))
    [row] = ask.json("best", run.with_name("renamed"))
    assert (row["best_model"]["file"], row["best_model"]["measured"]["score"]) == (winner.checkpoint.file, 120)


def test_a_score_is_of_the_content(trained, ask):
    winner, _ = measure(trained, [120, 80])
    data = Path(winner.path).read_bytes()
    Path(winner.path).write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    assert ask.json("best", "run")[0]["path"] != winner.path


def test_only_the_newest_game_and_the_runs_own_metric_count(trained, ask):
    measure(trained, [900, 10, 10], game="old")
    winner, _ = measure(trained, [50, 40], game="new")
    measure(trained, [1, 5000], game="new", metric="Wins")
    assert ask.json("best", "run")[0]["path"] == winner.path
