import os
import shutil
from pathlib import Path

import pytest
from support.command import Home
from support.sweep import tuned
from support.training import rising

from mlagents_monitor.errors import ConfigError, MonitorError
from mlagents_monitor.reports.summary import Summarizer
from mlagents_monitor.results.discovery import list_run, locate

COLLAPSE = rising(30) + [10.0] * 20


def test_a_model_that_the_trainer_deleted_is_found_among_the_kept_ones(watcher, ask):
    tuned(watcher.trainer(), 5000).train(COLLAPSE, 5, after=watcher.look).exit()
    watcher.look()
    [row] = ask.json("best", "run")
    assert row["best_model"]["score"] > 95 and row["lost_model"] is None
    assert Path(row["path"]).parent == Path(row["kept_at"]) and Path(row["path"]).is_relative_to(
        watcher.state.resolve()
    )
    assert ask.json("status")[0]["behaviors"][0]["best_model"]["path"] == row["path"]
    assert ask("best", "run").output.splitlines()[0] == row["path"]


def test_it_says_what_was_rotated_away_before_anyone_watched(unstarted, ask):
    tuned(unstarted.trainer(), 5000).train(COLLAPSE, 5).exit()
    [row] = ask.json("best", "run")
    assert (row["best_model"]["score"], Path(row["path"]).is_file()) == (10, True)
    assert row["lost_model"]["score"] > 95 and row["lost_model"]["step"] in (20_000, 25_000, 30_000)
    assert "was deleted by the trainer (keep_checkpoints)" in ask.prose("best", "run")


def test_nothing_is_lost_of_a_run_that_only_rose(unstarted, ask):
    tuned(unstarted.trainer(), 5000).train(rising(50), 5).exit()
    assert ask.json("best", "run")[0]["lost_model"] is None


def test_a_kept_copy_that_was_deleted_too_is_named_as_lost(watcher, ask):
    watcher.trainer().launch().train(COLLAPSE, 5, after=watcher.look).exit()
    watcher.look()
    shutil.rmtree(watcher.state / "best")
    [row] = ask.json("best", "run")
    assert Path(row["path"]).is_file() and row["lost_model"]["cause"] == "missing" and row["lost_model"]["score"] > 95


def test_a_forced_run_has_neither_the_old_kept_model_nor_a_leftover(watcher, ask):
    trainer = watcher.trainer().launch().train(rising(30), 10, after=watcher.look).exit()
    watcher.look()
    trainer.launch(force=True).train(rising(8, top=5), 4).exit()
    assert Path(ask.json("best", "run")[0]["path"]) == (trainer.folder / "Walker/Walker-8000.onnx").resolve()
    shutil.copytree(trainer.folder, watcher.results / "copy", copy_function=shutil.copy)
    assert ask.json("best", "copy")[0]["best_model"]["file"] == "Walker-8000.onnx"


def test_the_final_model_serves_when_the_checkpoints_were_cleared_away(unstarted, ask):
    trainer = unstarted.trainer().launch().train(rising(10)).exit()
    for path in trainer.folder.glob("Walker/Walker-*"):
        path.unlink()
    [row] = ask.json("best", "run")
    assert (Path(row["path"]).name, row["lost_model"]) == ("Walker.onnx", None)
    (trainer.folder / "Walker.onnx").unlink()
    with pytest.raises(MonitorError, match="no whole model of Walker"):
        ask("best", "run")
    assert not {"best_model", "final_model"} & ask.json("status")[0]["behaviors"][0].keys()


def test_a_copy_has_the_weights_and_overwrites_nothing(unstarted, ask):
    for name in ("one", "two"):
        trainer = unstarted.trainer(name)
        trainer.weights_apart = True
        trainer.launch().train(rising(10)).exit()
    copies = [Path(ask.json("best", name, "--copy-to", "Assets/Models")[0]["copied_to"]) for name in ("one", "two") * 2]
    assert copies[:2] == copies[2:]
    files = sorted(path.relative_to("Assets/Models").as_posix() for path in Path("Assets").rglob("*") if path.is_file())
    names = ["Walker-10000.onnx", "Walker-10000.onnx.data"]
    assert files == names + [f"two/{name}" for name in names]
    for run, copy in zip(("one", "two"), copies, strict=False):
        for name in names:
            assert copy.with_name(name).read_bytes() == (unstarted.results / run / "Walker" / name).read_bytes()


def test_each_behavior_has_a_line_and_mistakes_are_named(unstarted, ask):
    trainers = [unstarted.trainer(behavior=name) for name in ("Hider", "Seeker")]
    for trainer in [trainer.launch() for trainer in trainers]:
        trainer.train(rising(5), 5)
    assert [row["behavior"] for row in ask.json("best", "results/run")] == ["Hider", "Seeker"]
    assert [row["behavior"] for row in ask.json("best", "run", "--behavior", "Seeker")] == ["Seeker"]
    with pytest.raises(ConfigError, match="It has Hider, Seeker"):
        ask("best", "run", "--behavior", "Finder")
    with pytest.raises(MonitorError, match="cannot copy"):
        ask("best", "run", "--copy-to", "config.toml")


def test_a_metric_that_was_tried_and_taken_out_loses_no_kept_model(watcher, ask):
    trainer = watcher.trainer().launch().train(rising(30), 5, after=watcher.look)
    for config, rewards in (("[[metric]]\ntag = 'Policy/Entropy'", [60] * 10), ("", [60] * 30)):
        trainer.train(rewards, 5, after=watcher.start(config).look)
    [best] = ask.json("best", "results/run")
    assert best["best_model"]["score"] > 95 and best["lost_model"] is None


def test_an_excluded_run_is_shown_only_if_it_is_asked_for(unstarted, ask):
    for name in ("scratch", "real"):
        unstarted.trainer(name).launch().train(rising(3)).exit()
    unstarted.start("exclude = 'scratch'")
    assert [[row["run"] for row in ask.json("status", path)] for path in ("results", "results/scratch")] == [
        ["real"],
        ["scratch"],
    ]


def test_the_kept_model_of_a_run_that_was_renamed_since_is_found(watcher, ask):
    trainer = watcher.trainer().launch().train(rising(22) + [5] * 40, 5, after=watcher.look).exit()
    watcher.look(after=3)
    trainer.folder.rename(watcher.results / "good")
    [row] = ask.json("best", "results/good")
    assert row["best_model"]["step"] == 20_000 and os.path.dirname(row["path"]) == row["kept_at"]


def test_the_model_from_before_a_fall_at_a_resume_is_named_too(watcher, tmp_path_factory):
    trainer = watcher.trainer().launch().train(rising(20) + [90] * 10, 5, after=watcher.look).exit()
    trainer.launch().train([1] * 50 + [*range(2, 20)], 5, after=watcher.look).exit()
    watcher.look(after=3)
    [kept] = watcher.state.rglob("Walker/*.onnx")
    # The installed command, because the test runner of the oldest click mixes the two streams.
    done = Home(tmp_path_factory.mktemp("home")).run("best", trainer.folder, "--state-dir", watcher.state)
    assert f"unless the environment was changed. It is {kept}" in done.err
    assert Path(done.out.strip()).is_file()


def test_the_curve_that_stands_in_for_a_missing_stat_outlasts_a_second_reading(unstarted):
    unstarted.start("[[metric]]\ntag = 'Stats/Typo'")
    trainer = unstarted.trainer().launch().train(rising(40))
    location = locate(str(trainer.folder))
    summarizer = Summarizer(location, unstarted.settings, unstarted.warn, "standing")
    for _ in range(6):
        trainer.summary(5)
        [behavior] = summarizer.summary(list_run(location), [], unstarted.clock.now).behaviors
    assert (behavior.standing.metric, behavior.standing.verdict) == ("reward", "collapsed")


@pytest.mark.parametrize("name", ["a\u00a0b\u3000走\u200c", "line\u2028\x7f", "latin-\udce9"], ids=range(3))
def test_a_script_gets_the_path_as_it_is(unstarted, ask, name):
    try:
        unstarted.trainer(name).launch().train(rising(5)).exit()
    except OSError:
        pytest.skip("this file system takes no such name")
    printed = ask("best", f"results/{name}").stdout_bytes.splitlines()[0]  # Click 8.1 mixes stderr in after it.
    assert Path(os.fsdecode(printed)).is_file()
