import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.sweep import tuned
from support.training import rising

from mlagents_monitor.cli.summaries import summary_of
from mlagents_monitor.config import load
from mlagents_monitor.reports.live_files import LiveSummaries
from mlagents_monitor.reports.measured import Measurement, models_left, record
from mlagents_monitor.results.discovery import list_run, locate
from mlagents_monitor.trainer.resume_point import best_resume_point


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


def test_every_view_says_where_the_score_is_from(trained, ask):
    def views():
        ask("report", "-o", "page.html")
        return [ask.prose("best", "run"), ask.prose("status"), ask.prose("why"), Path("page.html").read_text("utf-8")]

    assert all("estimated reward " in view for view in views())
    assert "estimated from the curves" in ask.prose("compare")
    assert "mlagents-monitor eval run -- mlagents-learn" in ask.prose("best", "run")
    measure(trained, [120, 80])
    assert all("measured reward 120 ±1" in view for view in views())
    assert "were measured in one game" in ask.prose("compare") and " eval " not in ask.prose("best", "run")


def test_an_estimate_among_measured_scores_is_marked(trained, ask):
    trained.trainer("other").launch().train([*range(0, 50, 5), *[50] * 20], 5).exit()
    assert "~" not in ask.prose("compare")
    measure(trained, [120, 80])
    ask("report", "-o", "page.html")
    table, page = ask.prose("compare"), Path("page.html").read_text("utf-8")
    assert "run 120 " in table and "other ~50 " in table and "Scores with ~ are estimated." in table
    assert '"120">120<' in page and '"50">~50<' in page


def test_the_winner_is_what_is_copied(trained, ask):
    winner, _ = measure(trained, [120, 80])
    [row] = ask.json("best", "run", "--copy-to", "Models")
    assert Path(row["copied_to"]).read_bytes() == Path(winner.path).read_bytes()


@pytest.mark.parametrize(("level", "is_preferred"), [(100, False), (200, True)])
def test_a_later_model_is_not_hidden(unstarted, ask, level, is_preferred):
    trainer = train(unstarted, rising(50))
    winner, _ = measure(unstarted, [120, 80])
    trainer.launch().train([level - 1, level + 1] * 15, 5).exit()
    [row] = ask.json("best", "run")
    assert row["best_model"]["step"] == (80_000 if is_preferred else winner.checkpoint.step)
    assert ("measured" in row["best_model"]) != is_preferred and "is unmeasured" in ask.prose("best", "run")


def test_a_monitor_keeps_the_winner_beside_its_own_choice(watcher, ask):
    trainer = tuned(watcher.trainer(), 5000).train(rising(30), 5, after=watcher.look)
    winner, _ = measure(watcher, [120, 80])
    trainer.train([99, 101] * 15, 5, after=watcher.look).exit()
    watcher.look()
    [row] = ask.json("best", "run")
    assert not Path(winner.path).exists() and Path(row["path"]).name == winner.checkpoint.file


def ranks(ask):
    return {row["run"]: (row["game"], row["rank"]) for row in ask.json("compare")}


def test_runs_that_were_measured_together_are_ranked_together(unstarted, ask):
    for name, top in {"good": 100, "weak": 90, "paid": 10_000, "paid-too": 9000}.items():
        train(unstarted, rising(50, top), name)
    measure(unstarted, [105], "good")
    measure(unstarted, [33], "paid")
    found = ranks(ask)
    game = found["good"][0]
    assert found == {"good": (game, 1), "weak": (game, 2), "paid": (game, 3), "paid-too": (3 - game, 1)}


def test_scores_of_two_games_are_not_ranked_together(unstarted, ask):
    for name in "ab":
        train(unstarted, rising(50), name)
        measure(unstarted, [100], name, game=name)
    assert ranks(ask) == {"b": (1, 1), "a": (2, 1)}
    measure(unstarted, [110], "a", game="b")
    assert ranks(ask) == {"a": (1, 1), "b": (1, 2)}


def test_a_renamed_run_keeps_its_scores_with_no_kept_copy(trained, ask):
    measure(trained, [120, 80])
    shutil.rmtree(trained.state / "best")
    (trained.results / "run").rename(trained.results / "renamed")
    assert ask.json("best", "renamed")[0]["best_model"]["measured"]["score"] == 120


def test_a_resume_from_the_best_takes_the_measured_winner(trained):
    winner, _ = measure(trained, [120, 80])
    plan = SimpleNamespace(folder=str(trained.results / "run"))
    point = best_resume_point(plan, load(use_file=False, state_dir=str(trained.state)))
    assert Path(point.weights["Walker"].path).read_bytes() == Path(winner.weights).read_bytes()


def test_the_page_that_a_monitor_writes_takes_up_a_new_score(watcher):
    train(watcher, rising(50))
    watcher.look()
    board = LiveSummaries(watcher.settings, watcher.database, watcher.monitor.troubles, "standing")

    def measured():
        [run] = board.refresh(watcher.monitor.known, watcher.clock.now)
        return run.behaviors[0].model.checkpoint.measured

    assert measured() is None
    measure(watcher, [120, 80])
    assert measured().score == 120
