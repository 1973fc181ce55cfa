"""Whichever command is asked, a run has one state, one level, one verdict and one model to use."""

import html
import os
import random
import re
import time
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families
from support import tapes
from support.command import linux_only, wait_for
from support.training import Clock, RealClock, Trainer, rising

from mlagents_monitor.monitor.tasks import Context
from mlagents_monitor.reports.live_files import metrics_export
from mlagents_monitor.text import verdicts
from mlagents_monitor.text.numbers import number

ENDINGS = ("completed", "ended_early")


def watched(watcher, name):
    """Plays the recording under a monitor that also keeps the metrics up to date. Gives the last of them."""
    ops = tapes.operations(name)
    watcher.clock.now = ops[0]["time"] - 5
    watcher.start()
    file = watcher.folder / "monitor.prom"
    export = metrics_export(file, Context(watcher.settings, [], watcher.database, watcher.monitor))
    for count, _ in enumerate(tapes.play(ops, watcher.results)):
        for _ in range(2):
            watcher.clock.advance(0.21)
            watcher.monitor.step(watcher.clock.now)
        while watcher.keeper.step():
            pass
        if count % 20 == 0:
            export.step(watcher.clock.now)
    watcher.look()
    export.step(watcher.clock.now + 600)
    return [sample for family in text_string_to_metric_families(file.read_text("utf-8")) for sample in family.samples]


@pytest.mark.parametrize("name", tapes.NAMES)
def test_all_commands_agree_on_every_recording(unstarted, ask, name):
    samples = watched(unstarted, name)
    ending = unstarted.of(*ENDINGS)[-1]
    [status] = ask.json("status")
    replayed = [event for event in ask.json("replay") if event["event"] in ENDINGS][-1]
    compared = {row["behavior"]: row for row in ask.json("compare")}
    ask("report")
    page = html.unescape(Path("report.html").read_text("utf-8"))
    [exported] = [s.labels["state"] for s in samples if s.name == "mlagents_run_state" and s.value]
    assert ending.event == status["state"] == replayed["event"] == exported
    assert f"1 {exported.replace('_', ' ')}</span>" in page

    for told, shown, again in zip(ending.behaviors, status["behaviors"], replayed["behaviors"], strict=True):
        row = compared[told.name]
        levels = [s.value for s in samples if s.name.endswith("best_level") and s.labels["behavior"] == told.name]
        assert told.best == shown["best"] == again["best"] == row["best"] == (levels or [None])[0]
        for key in ("level", "verdict"):
            assert getattr(told, key) == shown.get(key) == again.get(key) == row[key]
        assert row["state"] == ending.event and verdicts.name(told) in page
        assert told.best is None or f"{number(told.best)}</td>" in page
        assert shown.get("best_model") == row["best_model"]
        if not row["best_model"]:
            assert not told.best_model and "No model is on disk" in page
            continue
        [best] = ask.json("best", ending.run, "--behavior", told.name)
        assert (best["state"], best["best"], best["best_model"]) == (ending.event, told.best, row["best_model"])
        assert Path(best["path"]).is_file() and best["path"] in re.findall("<code>(.*?)</code>", page)
        assert (told.best_model.file, told.best_model.score) == (Path(best["path"]).name, best["best_model"]["score"])
        assert (best["level"], best["verdict"]) == (told.level, told.verdict)


def test_a_death_that_the_monitor_saw_is_in_every_command(unstarted, ask, process):
    unstarted.clock.now = time.time() + 5
    watcher = unstarted.start()
    watcher.trainer(**process.identity).launch().train(rising(4), 2, gap=1, after=watcher.look)
    process.kill(), process.wait()
    watcher.look(2)
    assert watcher.of("died")
    assert [ask.json(*command)[0]["state"] for command in (["status"], ["compare"], ["best", "run"])] == ["died"] * 3


@linux_only("elsewhere a test cannot move the user's state folder")
def test_a_command_with_other_paths_finds_what_the_monitor_kept(home):
    """With no config, the state folder is named after the PATHs."""
    watch = home.start("watch", "results", "--json")
    watch.until("watching")
    trainer = Trainer(home.results / "run", RealClock()).launch().train(rising(20), 20)
    watch.until("checkpoint")
    kept = wait_for(lambda: list((home.folder / "xdg-state").rglob("Walker-20000.onnx")))
    trainer.train([0] * 8, 2).exit()
    watch.until("ended_early")
    assert home.json("compare", "results/run")[0]["best_model"]["path"] == str(kept[0])


def test_status_names_its_metric_and_the_best_model(unstarted, ask):
    Trainer(unstarted.results / "run", Clock()).launch().train(rising(20), 10).exit()
    heading, row, *_ = ask("status").output.splitlines()
    assert heading.split()[3] == "METRIC" and row.split()[4] == "reward"
    assert "Model to use: Walker-20000.onnx (estimated reward 100)" in ask.prose("status")


def test_a_copied_self_play_status_file_is_not_running_and_has_a_hint(unstarted, ask, data):
    (unstarted.results / "SoccerTwos").mkdir()
    (unstarted.results / "SoccerTwos/training_status.json").write_bytes((data / "soccer.txt").read_bytes())
    [row] = ask.json("status")
    assert row["state"] == "stalled" and row["last_activity"].startswith("2023-06")
    assert "best_model" not in row["behaviors"][0]
    assert "Self-play is judged by ELO" in ask.prose("status")


@pytest.mark.parametrize("seed", range(12))
def test_the_model_that_an_ending_names_exists_and_is_the_one_that_best_gives(watcher, ask, seed):
    chance, trainer = random.Random(seed), watcher.trainer(max_steps=10**6)
    trainer.settings, every = b"\tsummary_freq:\t1000\n", chance.choice([1, 2, 5])
    for _ in range(chance.randint(1, 3)):
        trainer.launch().train([50] * 5 * (not trainer.step), every, after=watcher.look)
        for _ in range(chance.randint(1, 3)):
            level, count = chance.uniform(0, 100), chance.randint(3, 12)
            rewards = [None] * count if chance.random() < 0.2 else [chance.gauss(level, 3) for _ in range(count)]
            trainer.train([level, *rewards], every, after=watcher.look)
        trainer.exit()
        watcher.look(after=3)
        [named] = watcher.of("ended_early")[-1].behaviors
        [best] = ask.json("best", "results/run")
        assert os.path.isfile(os.path.join(named.kept_at, named.best_model.file))
        assert best["best_model"]["step"] == named.best_model.step and not best["lost_model"]


def test_status_gives_the_verdict_and_leaves_room_for_the_name(unstarted, ask):
    Trainer(unstarted.results / "a-usual-name", Clock(), max_steps=40_000).launch().train(rising(30) + [0] * 10).exit()
    row = ask("status").output.splitlines()[1]
    assert row.startswith("a-usual-name ") and " collapsed " in row
