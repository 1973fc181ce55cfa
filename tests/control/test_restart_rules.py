"""When `--recover` steps in, as `replay` shows it, and from which weights a run trains on."""

import math
import os
import zipfile

import pytest
from support.training import Clock, Trainer, rising

from mlagents_monitor.config import load
from mlagents_monitor.control.restart_rehearsal import RestartRehearsal
from mlagents_monitor.control.trainer_command import trainer_command
from mlagents_monitor.daemon.starts import NoWayOn, Starts, read_run, way_back, way_on
from mlagents_monitor.errors import ConfigError
from mlagents_monitor.messages import wording
from mlagents_monitor.results.command_line import Plan
from mlagents_monitor.results.discovery import list_run, locate
from mlagents_monitor.results.weights import newest_weights
from mlagents_monitor.watching.follower import Follower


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
def starts(tmp_path, plan):
    made = []

    def starts(text, *assignments, flags=()):
        (tmp_path / "c.yaml").write_text(text)
        command = trainer_command(["mlagents-learn", str(tmp_path / "c.yaml"), *flags])
        made.append(Starts(command, plan, assignments, 1, from_best=False))
        return made[-1]

    yield starts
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
    way = way_back(plan, settings)
    assert (list(way.back), way.weights["Goalie"].step) == (["Walker"], 60_000) and way.weights["Walker"].step <= 30_000


def test_it_does_not_go_back_to_a_model_from_after_the_fall(trainer, plan, settings):
    trainer.keep = 2
    trainer.train(rising(30) + [10] * 40, 10).exit()
    with pytest.raises(NoWayOn, match="from after its fall"):
        way_back(plan, settings)


def test_the_weights_that_a_crash_with_nan_saved_are_passed_over(trainer, plan, settings):
    trainer.train(range(30), 10)
    trainer.step += 400
    trainer.exit()
    assert way_on(read_run(plan, settings), ["Walker"], after_nan=True).weights["Walker"].step == 30_000


def test_a_kill_just_after_going_back_does_not_resume_the_collapsed_weights(trainer, plan, settings):
    trainer.train(rising(30) + [10] * 20, 10).exit()
    back = way_back(plan, settings).weights
    trainer.step = back["Walker"].step
    trainer.launch().train([100] * 3)
    assert way_on(read_run(plan, settings), (), back).weights == back


def test_models_from_before_a_forced_start_are_not_resumed(trainer, plan, settings):
    trainer.train(rising(20), 10).exit().launch(force=True).train([1, 2])
    with pytest.raises(NoWayOn, match="no whole checkpoint"):
        way_on(read_run(plan, settings))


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
def test_the_shape_of_a_network_can_change_only_in_a_new_run(trainer, starts, change):
    with pytest.raises(ConfigError, match="would not fit"):
        starts(RESUMES, change)
    assert starts(RESUMES, change, flags=["--initialize-from", "other"]).yaml.is_changed


def test_the_shape_that_a_run_was_trained_with_can_be_set(trainer, starts):
    trainer.settings = b"\thidden_units:\t32\n"
    trainer.launch()
    assert starts(RESUMES, "hidden_units=32", "num_layers=2").yaml.value("Walker", "hidden_units") == 32
