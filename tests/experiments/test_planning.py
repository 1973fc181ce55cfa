"""What a sweep refuses, and which runs it plans."""

import math
import time

import pytest
from support.training import Clock, Trainer

from mlagents_monitor.config import load
from mlagents_monitor.errors import ConfigError
from mlagents_monitor.experiments.finals import outcome_of
from mlagents_monitor.experiments.schedule import Budget, finalists, is_no_use, next_run, try_again
from mlagents_monitor.experiments.study import WORKER, Beat, Study
from mlagents_monitor.experiments.sweep import planned
from mlagents_monitor.trainer.monitor_thread import earlier_launch

COMMAND = ["mlagents-learn", "game.yaml", "--run-id", "lr", "--env", "Game"]
NO_LIMIT = Budget(None, None, 1, 1, prunes=True)
YAML = """
behaviors:
  Walker: {trainer_type: ppo, hyperparameters: {learning_rate: 1e-3, buffer_size: 2048}}
environment_parameters: {wall: 2}
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Game.x86_64").touch()
    (tmp_path / "game.yaml").write_text(YAML)


class Rehearsal:
    """A sweep whose runs end at once, as the test says."""

    def __init__(self, folder, *tries, **budget):
        self.budget = NO_LIMIT._replace(**budget)
        self.space, self.file = planned(COMMAND, tries, self.budget), folder / "study.log"
        self.study = Study(self.file, "lr", self.space)

    def train(self, estimate=1.0, left=math.inf, **ending):
        if entry := next_run(self.study, self.space, self.budget, left):
            entry.behavior, entry.game, entry.ended = "Walker", "", entry.trial + 1.0
            for name, value in ({"state": "completed", "estimate": estimate, "seconds": 100} | ending).items():
                setattr(entry.run, name, value)
            self.study.save(entry)
            return entry.run
        return None


@pytest.mark.parametrize(
    "tries, words",
    [
        (["learning_rat=1,2"], "--try learning_rat: the trainer has no such setting. The nearest are learning_rate"),
        (["learning_rate"], "write it as KEY=A,B,C"),
        (["learning_rate=1e-5..1e-2"], "Give a budget"),
        (["learning_rate=1e-2..1e-5"], "from a number to a larger one"),
        (["beta=0,1,0,2"], "write 0.5 with a point"),
        (["normalize=false..true"], "from a number to a larger one"),
        (["batch_size=64,4096"], "batch_size=4096 cannot train: batch_size is above buffer_size (2048)"),
        (["batch_size=32,64", "memory.memory_size=64"], "sequence_length must be from 1 to batch_size"),
        (["memory.memory_size=63"], "must be an even number"),
        (["hidden_units=0,64"], "hidden_units must be above 0"),
        (["trainer_type=ppo,sac", "beta=0.1,0.2"], "only ppo and poca have it"),
        (["beta=1,2", "hyperparameters.beta=3"], "tried twice"),
        ([f"{key}=1,2,3,4,5,6,7,8,9,10,11" for key in ("beta", "epsilon", "lambd")], "1,331 combinations"),
    ],
)
def test_what_cannot_train_is_refused(tries, words):
    with pytest.raises(ConfigError) as refusal:
        planned(COMMAND, tries, NO_LIMIT)
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    "left_out, words", [("--env", "needs a built game"), ("--run-id", "give the trainer a --run-id")]
)
def test_it_needs_a_game_and_a_name(left_out, words):
    at = COMMAND.index(left_out)
    with pytest.raises(ConfigError, match=words):
        planned(COMMAND[:at] + COMMAND[at + 2 :], ["beta=1,2"], NO_LIMIT)


@pytest.mark.parametrize(
    "tried, own",
    [("learning_rate=0.1, 0.001,", 1e-3), ("beta=1e-2,5e-3", 5e-3), ("wall=1,2", 2), ("num_envs=4,1", 1)],
)
def test_the_owners_value_goes_first_however_it_is_given(tmp_path, tried, own):
    run = Rehearsal(tmp_path, tried).train()
    assert run.is_own and [*run.settings.values()] == [own]


def test_a_grid_that_leaves_the_owners_settings_out_has_each_combination_once(tmp_path):
    sweep = Rehearsal(tmp_path, "learning_rate=0.1,0.2", "normalize=true,false")
    runs = [*iter(sweep.train, None)]
    assert len({str(run.settings) for run in runs}) == len(runs) == 4 and not any(run.is_own for run in runs)


def test_a_small_range_of_whole_numbers_trains_none_twice(tmp_path):
    runs = [*iter(Rehearsal(tmp_path, "num_layers=1..2", runs=10).train, None)]
    assert [run.settings["num_layers"] for run in runs] == [2, 1]


def test_only_a_wide_range_has_a_log_scale():
    space = planned(COMMAND, ["learning_rate=1e-5..1e-2", "extrinsic.gamma=0.9..0.999"], NO_LIMIT._replace(runs=5))
    rate, gamma = space.tries
    assert (rate.is_log, gamma.is_log, rate.typed(0.00123456), gamma.typed(0.99712)) == (True, False, 0.0012, 0.997)


def test_time_is_kept_for_the_finalists_seeds(tmp_path):
    sweep = Rehearsal(tmp_path, "learning_rate=1e-5..1e-2", seconds=1000, seeds=2)
    runs = [sweep.train(estimate, left) for estimate, left in [(5, 1000), (9, 700), (1, 600), (7, 500), (0, 390)]]
    assert [run.again_of for run in runs] == [None] * 4 + ["2"]


def test_a_later_lesson_beats_a_higher_reward(tmp_path):
    sweep = Rehearsal(tmp_path, "beta=1,2,3")
    sweep.train(1e6), sweep.train(-50, lesson=1), sweep.train(2e6, state="cut_short", reason="behind")
    assert [entry.run.name for entry in finalists(sweep.study.entries())] == ["2", "1"]


def test_failures_that_share_a_value_do_not_end_the_sweep(tmp_path):
    sweep, ends = Rehearsal(tmp_path, "hidden_units=9999,8", "beta=1,2,3"), []
    for port in range(4):
        sweep.train(None, state="failed", reason=f"error on port {port}")
        ends.append(is_no_use(sweep.study.entries(), sweep.space))
    assert ends == [False, False, False, True]


def test_a_line_that_a_power_cut_left_half_written_loses_no_run(tmp_path):
    sweep = Rehearsal(tmp_path, "beta=1,2,3")
    sweep.train()
    with sweep.file.open("ab") as file:
        file.write(b'{"op_code":4,"work')
    assert Rehearsal(tmp_path, "beta=1,2,3").train().name == "2"
    assert len(Study(sweep.file, "lr", sweep.space).entries()) == 2


def test_a_run_that_was_taken_over_never_starts_anew_after_a_pause(tmp_path):
    sweep = Rehearsal(tmp_path, "beta=1,2")
    next_run(sweep.study, sweep.space, NO_LIMIT, math.inf)
    sweep.study.close()
    heir = Rehearsal(tmp_path, "beta=1,2")
    assert heir.train(None, state="paused").name == "1"  # At step 0, while the first trainer may train on.
    assert next_run(heir.study, heir.space, NO_LIMIT, math.inf).was_begun


def test_failed_runs_are_tried_again_though_a_killed_machine_seems_to_be_there(tmp_path):
    sweep = Rehearsal(tmp_path, "beta=1,2")
    sweep.train(None, state="failed", step=5), sweep.train(None, state="cut_short", step=5)
    sweep.study.put("try again", ["1", "2"])
    sweep.study.put(WORKER + "elsewhere", Beat(1, 2))
    try_again(sweep.study)
    again = [next_run(sweep.study, sweep.space, NO_LIMIT, math.inf) for _ in range(2)]
    assert [(each.run.name, each.was_begun) for each in again] == [("1", True), ("2", False)]


def test_the_end_is_left_only_to_a_machine_that_is_heard_again(tmp_path):
    study = Rehearsal(tmp_path, "beta=1,2").study
    study.put(WORKER + "elsewhere", Beat(1, 2))
    assert study.others() == {"elsewhere"}
    deadline = time.monotonic()
    assert not study.others(heard_after=deadline)
    time.sleep(0.05)  # The clock of Windows is coarse.
    study.put(WORKER + "elsewhere", Beat(1, 3))
    assert study.others(heard_after=deadline) == {"elsewhere"}


def test_a_sweep_that_is_trained_anew_has_an_end_of_its_own(tmp_path):
    sweep = Rehearsal(tmp_path, "beta=1,2")
    sweep.train()
    first, later = sweep.study.entries(), sweep.study.entries()
    later[0].ended += 3600
    assert outcome_of(first) != outcome_of(later)


def test_a_lock_that_another_worker_has_broken_ends_nothing(tmp_path):
    sweep = Rehearsal(tmp_path, "beta=1,2")
    with sweep.study.locked():
        (sweep.study.folder / "turn.lock").unlink()
    assert sweep.train().name == "1"


def test_its_time_counts_up_to_now_and_leaves_out_the_pauses(tmp_path):
    study = Rehearsal(tmp_path, "beta=1,2").study
    study.put(WORKER + "first", Beat(0, 100))
    study.put(WORKER + "second", Beat(50, 150))
    time.sleep(0.05)
    assert 150 < study.seconds() < 1000


def test_the_run_of_a_silent_machine_is_free_once_it_has_stalled(tmp_path):
    clock = Clock()
    Trainer(tmp_path / "results/lr/1", clock).launch().train([1] * 10)
    folder, settings = str(tmp_path / "results/lr/1"), load(use_file=False)
    assert [bool(earlier_launch(folder, settings, clock.now + silence)) for silence in (200, 400)] == [True, False]
