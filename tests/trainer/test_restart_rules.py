"""When `--recover` steps in, as `replay` shows it, and from which weights a run trains on."""

import json
import math
import os
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest
import yaml
from support.training import ELO, LESSON, Clock, Trainer, rising

from mlagents_monitor.config import load
from mlagents_monitor.errors import ConfigError
from mlagents_monitor.monitor.follower import Follower
from mlagents_monitor.results.command_line import Plan
from mlagents_monitor.results.discovery import list_run, locate
from mlagents_monitor.results.model_files import newest_weights
from mlagents_monitor.text import wording
from mlagents_monitor.trainer import recover_rules as rules
from mlagents_monitor.trainer.command import CommandBuilder, trainer_command
from mlagents_monitor.trainer.recover_rules import Activity, RestartRehearsal
from mlagents_monitor.trainer.resume_point import CannotResume, best_resume_point, read_run, resume_point


@pytest.fixture
def settings(tmp_path):
    return load(None, [str(tmp_path / "results")], str(tmp_path / "state"), use_file=False)


@pytest.fixture
def plan(tmp_path):
    return Plan(str(tmp_path / "results"), "run", ())


@pytest.fixture
def trainer(plan):
    trainer = Trainer(plan.folder, Clock(), max_steps=10**6)
    trainer.keep, trainer.settings = 100, b"\thyperparameters:\t\n\t  learning_rate:\t0.0004\n"
    return trainer.launch()


@pytest.fixture
def builder(tmp_path, plan):
    made = []

    def builder(text, *assignments, flags=()):
        (tmp_path / "c.yaml").write_text(text)
        command = trainer_command(["mlagents-learn", str(tmp_path / "c.yaml"), *flags])
        made.append(CommandBuilder(command, plan, assignments, 1, from_best=False))
        return made[-1]

    yield builder
    for each in made:
        each.close()


def restarts(trainer, settings, most=3):
    follower = Follower(location := locate(str(trainer.folder)), settings, lambda *_: None, patient=False)
    rehearsal = RestartRehearsal(most, follower.run)
    return [told for event in follower.replay(list_run(location), trainer.clock.now) for told in rehearsal.after(event)]


@pytest.mark.parametrize(
    ("after", "found"),
    [
        ([10] * 12 + [100] * 30, []),
        ([10] * 80, [("regression", 55_000)]),
        ([70] * 80, [("regression", 90_000)]),
        ([math.nan] * 5, [("non_finite", 41_000)]),
    ],
    ids=["dip", "collapse", "shallow", "nan"],
)
def test_it_goes_back_once_a_fall_has_lasted(trainer, settings, after, found):
    trainer.train([0] * 5 + rising(35) + after, 10)
    assert [(event.trigger, event.behaviors[0].step) for event in restarts(trainer, settings)] == found


def test_a_replay_halves_the_rate_each_time_and_keeps_to_the_limit(trainer, settings):
    trainer.train(rising(40) + ([10] * 20 + [100] * 30) * 3, 10)
    _, second = restarts(trainer, settings, most=2)
    assert "would have trained on" in wording.gist(second) and "1e-4 in place of 2e-4" in wording.gist(second)


def test_a_run_that_its_owner_resumed_into_a_harder_game_is_left_alone(trainer, settings):
    trainer.train(rising(40), 10).exit().launch().train([10] * 25, 10)
    assert restarts(trainer, settings) == []


@pytest.mark.parametrize(("gaps", "found"), [([1700, 1700, 1700], []), ([60, 60, 1700], ["stalled"])])
def test_a_game_that_is_slow_from_its_start_is_not_taken_for_a_hung_one(trainer, settings, gaps, found):
    for gap in gaps:
        trainer.summary(1, gap)
    assert [event.trigger for event in restarts(trainer, settings)] == found


def test_only_the_behavior_that_fell_goes_back(trainer, plan, settings):
    other = Trainer(plan.folder, trainer.clock, "Goalie", 10**6).launch()
    for fallen, healthy in zip(rising(30) + [10] * 30, rising(60), strict=True):
        trainer.train([fallen], 10)
        other.train([healthy], 10)
    point = best_resume_point(plan, settings)
    assert (list(point.back), point.weights["Goalie"].step) == (["Walker"], 60_000) and point.weights[
        "Walker"
    ].step <= 30_000


def test_it_does_not_go_back_to_a_model_from_after_the_fall(trainer, plan, settings):
    trainer.keep = 2
    trainer.train(rising(30) + [10] * 40, 10).exit()
    with pytest.raises(CannotResume, match="from after its fall"):
        best_resume_point(plan, settings)


def test_the_weights_that_a_crash_with_nan_saved_are_passed_over(trainer, plan, settings):
    trainer.train(range(30), 10)
    trainer.step += 400
    trainer.exit()
    assert resume_point(read_run(plan, settings), ["Walker"], after_nan=True).weights["Walker"].step == 30_000


def test_a_kill_just_after_going_back_does_not_resume_the_collapsed_weights(trainer, plan, settings):
    trainer.train(rising(30) + [10] * 20, 10).exit()
    back = best_resume_point(plan, settings).weights
    trainer.step = back["Walker"].step
    trainer.launch().train([100] * 3)
    assert resume_point(read_run(plan, settings), (), back).weights == back


def test_models_from_before_a_forced_start_are_not_resumed(trainer, plan, settings):
    trainer.train(rising(20), 10).exit().launch(force=True).train([1, 2])
    with pytest.raises(CannotResume, match="no whole checkpoint"):
        resume_point(read_run(plan, settings))


@pytest.mark.parametrize(("cut", "found"), [("", (20, True)), ("checkpoint.pt", (20, False)), ("W-20.pt", (10, False))])
def test_a_resume_takes_the_weights_that_were_last_saved_whole(tmp_path, cut, found):
    """Step 90 is from before the run went back."""
    for saved, name in enumerate(["W-90.pt", "W-10.pt", "W-20.pt", "checkpoint.pt"], 1_700_000_000):
        with zipfile.ZipFile(tmp_path / name, "w") as file:
            file.writestr("data", bytes(1000))
        if name == cut:
            os.truncate(tmp_path / name, 1050)
        os.utime(tmp_path / name, (saved, saved))
    weights = newest_weights(str(tmp_path), 0)
    assert (weights.step, weights.is_default) == found


RESUMES = "checkpoint_settings: {resume: true}\nbehaviors: {Walker: {trainer_type: ppo}}"


@pytest.mark.parametrize(
    "change",
    [
        "memory.memory_size=128",
        "memory.sequence_length=8",
        "shared_critic=true",
        "goal_conditioning_type=none",
        "hidden_units=64",
        "num_layers=3",
        "normalize=true",
        "vis_encode_type=resnet",
        "trainer_type=sac",
        "Walker.num_layers=1",
    ],
)
def test_the_shape_of_a_network_can_change_only_in_a_new_run(trainer, builder, change):
    with pytest.raises(ConfigError, match="would not fit"):
        builder(RESUMES, change)
    assert builder(RESUMES, change, flags=["--initialize-from", "other"]).yaml.is_changed


def test_the_shape_that_a_run_was_trained_with_can_be_set(trainer, builder):
    trainer.settings = b"\thidden_units:\t32\n"
    trainer.launch()
    assert builder(RESUMES, "hidden_units=32", "num_layers=2").yaml.value("Walker", "hidden_units") == 32


SAC = "behaviors: {Walker: {trainer_type: sac}}"
CONTINUOUS, DISCRETE = "Policy/Continuous Entropy Coeff", "Policy/Discrete Entropy Coeff"


def train_with(trainer, tags, count=10, reward=50):
    for _ in range(count):
        trainer.summary(reward, tags=tags)
    return trainer


def given(command):
    return yaml.safe_load(Path(command[1]).read_text())["behaviors"]["Walker"]


def exit_with(trainer, lesson, elo):
    document = json.loads(trainer.exit().status.read_text())
    document["Walker"]["elo"] = elo
    trainer.write(trainer.status, json.dumps(document | {"wall": {"lesson_num": lesson}}))
    return trainer.status.read_bytes()


def test_after_a_kill_it_goes_on_as_it_stood_at_its_checkpoint(trainer, plan, settings, builder):
    train_with(trainer, {LESSON: 2, ELO: 1300, CONTINUOUS: 0.03125, DISCRETE: math.nan}).checkpoint()
    train_with(trainer, {LESSON: 3, ELO: 1400, CONTINUOUS: 0.01}, 3)
    command = builder(SAC).words(point := resume_point(read_run(plan, settings)))
    status = json.loads(trainer.status.read_text())
    assert status == {"metadata": {}, "wall": {"lesson_num": 2}, "Walker": {"elo": 1300}}
    assert given(command)["hyperparameters"] == {"init_entcoef": pytest.approx(0.03125)}
    assert "lesson 2 of wall" in point.notes[0] and "entropy coefficient 0.031" in point.notes[0]


def test_the_coefficient_of_a_kind_of_action_that_it_does_not_have_does_not_count(trainer, plan, settings, builder):
    train_with(trainer, {CONTINUOUS: 1.0, DISCRETE: 0.25}).checkpoint()
    command = builder(SAC).words(resume_point(read_run(plan, settings)))
    assert given(command)["hyperparameters"] == {"init_entcoef": pytest.approx(0.25)}
    assert not trainer.status.exists()


def test_nothing_is_taken_from_the_training_before_a_force(trainer, plan, settings, builder):
    original = exit_with(train_with(trainer, {LESSON: 2, ELO: 1500}, 20), 2, 1500)
    train_with(trainer.launch(force=True), {LESSON: 0}, 20).checkpoint()
    builder(SAC).words(resume_point(read_run(plan, settings)))
    status = json.loads(trainer.status.read_text())
    assert status == {"metadata": {}, "wall": {"lesson_num": 0}, "Walker": {"checkpoints": []}}
    assert [path.read_bytes() for path in trainer.status.parent.glob("*.before-*")] == [original]


def test_what_the_exit_of_these_very_weights_wrote_stays(trainer, plan, settings, builder):
    original = exit_with(train_with(trainer, {LESSON: 1, ELO: 1300}), 2, 1310.5)
    builder(SAC).words(resume_point(read_run(plan, settings)))
    assert trainer.status.read_bytes() == original and not [*trainer.status.parent.glob("*.before-*")]


def test_a_status_file_that_a_kill_cut_short_is_replaced(trainer, plan, settings, builder):
    train_with(trainer, {LESSON: 1}).checkpoint()
    trainer.write(trainer.status, '{"Walker": {"checkp')
    builder(SAC).words(resume_point(read_run(plan, settings)))
    assert json.loads(trainer.status.read_text()) == {"metadata": {}, "wall": {"lesson_num": 1}}


def test_going_back_takes_the_elo_back_unless_no_trainer_starts(trainer, plan, settings, builder):
    for elo in [1200 + value for value in rising(20)] + [1300] * 20 + [1100] * 30:
        train_with(trainer, {ELO: elo}, 1)
        if trainer.step % 10_000 == 0:
            trainer.checkpoint()
    original = exit_with(trainer, 0, 1100)
    (going_back := builder(SAC)).words(best_resume_point(plan, settings))
    assert json.loads(trainer.status.read_text())["Walker"]["elo"] == pytest.approx(1300, abs=2)
    going_back.close()
    assert trainer.status.read_bytes() == original


@pytest.mark.parametrize("is_here", [True, False])
def test_a_restart_has_the_yaml_that_the_run_began_with(trainer, plan, settings, builder, tmp_path, is_here):
    trainer.train(rising(10), 10)
    point = resume_point(read_run(plan, settings))
    point.weights["Walker"] = point.weights["Walker"]._replace(is_default=True)
    own = (made := builder(SAC)).words()[1]
    assert (made.words(point, is_here=is_here)[1] != own) == is_here
    Path(own).write_text("behaviors: {Walker: {trainer_type: ppo}}")
    assert given(made.words(point, is_here=is_here)) == {"trainer_type": "sac"}


@pytest.mark.parametrize(
    ("error", "failure"),
    [
        ("RuntimeError: The observations provided had NaN values.", ("crashed", ())),
        ("RuntimeError: Continuous NaN action detected.", ("non_finite", ("Walker",))),
    ],
)
def test_a_nan_from_the_game_is_a_crash(trainer, plan, settings, error, failure):
    trainer.train(rising(20), 10).exit()
    assert rules.at_exit(read_run(plan, settings).run, "crashed", error) == failure


@pytest.mark.parametrize(
    ("trainer_at", "helpers_at", "now", "hangs"),
    [
        (0, 0, 30, False),
        (0, 0, 61, True),
        (3000, 0, 3000, False),
        (3700, 0, 3700, True),
        (0, 200, 200, False),
        (0, 310, 310, True),
    ],
)
def test_a_trainer_that_computes_gets_an_hour_and_its_game_far_less(trainer_at, helpers_at, now, hangs):
    activity = Activity(0)
    activity.trainer_at, activity.helpers_at, activity.worked_at = trainer_at, helpers_at, now
    assert rules.has_hung(activity, 300, now) == hangs


@pytest.mark.parametrize(
    ("trainer_at", "wrote_at", "now", "is_killed"),
    [(0, 0, 31, True), (600, 0, 600, False), (0, 590, 600, False), (3700, 0, 3700, True)],
)
def test_a_trainer_is_not_killed_while_it_computes_or_saves(trainer_at, wrote_at, now, is_killed):
    activity = Activity(0)
    activity.trainer_at, activity.helpers_at = trainer_at, now
    assert rules.will_not_save(activity, wrote_at, now) == is_killed


@pytest.mark.skipif(sys.platform == "win32", reason="Wine gives no processor time of another process")
def test_a_game_that_spins_is_not_taken_for_its_trainer():
    game = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        (activity := Activity(0)).look([os.getpid()], 0)
        time.sleep(1.5)
        activity.look([os.getpid()], 3)
    finally:
        game.kill()
        game.wait()
    assert (activity.trainer_at, activity.helpers_at) == (0, 3)


@pytest.mark.skipif(sys.platform == "win32", reason="Python can run behind a launcher there, with another pid")
def test_a_trainer_that_only_polls_for_its_game_gets_less_time():
    code = "import os\nprint(flush=True)\nwhile True: os.stat('.')"
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as trainer:
        try:
            trainer.stdout.readline()
            time.sleep(0.2)
            (activity := Activity(0)).look([trainer.pid], 0)
            time.sleep(1)
            activity.look([trainer.pid], 1)
        finally:
            trainer.kill()
    assert (activity.trainer_at, activity.worked_at) == (1, 0)
    activity.trainer_at = 901
    assert not rules.has_hung(activity, 400, 901) and rules.has_hung(activity, 300, 901)
