"""`sweep`, with a scripted trainer."""

import json
import shutil
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from support.command import WINDOWS, wait_for

LEARN = [sys.executable, Path(__file__).parents[1] / "support/sweeping/learn.py", "game.yaml"]
GAME = ["--", *LEARN, "--run-id", "lr", "--env", "Build/Game"]
YAML = """
behaviors:
  Walker:
    trainer_type: ppo
    hyperparameters: {learning_rate: 1e-3, buffer_size: 2048}
"""
TWO = ["--try", "learning_rate=3e-3,1e-3"]
needs_signals = pytest.mark.skipif(WINDOWS, reason="a test cannot press Ctrl+C there")


@pytest.fixture(autouse=True)
def project(home):
    for folder in ("Build", "starts", "trained"):
        (home.folder / folder).mkdir()
    (home.folder / "Build/Game.x86_64").write_text("a game")
    (home.folder / "game.yaml").write_text(YAML)
    fates(home)


def fates(home, **by_run):
    (home.folder / "fates.json").write_text(json.dumps({key.replace("_", "/"): x for key, x in by_run.items()}))


def ended(home, *arguments, code=0):
    lines = home.run("sweep", "--json", *arguments, *GAME, code=code).out.splitlines()
    (end,) = [event for event in map(json.loads, lines) if event["event"] == "sweep_ended"]
    return end


def trained(home, *fields):
    starts = [json.loads(path.read_text()) for path in sorted(home.folder.glob("trained/*"))]
    return [tuple(start[field] for field in fields) for start in starts]


def states(home):
    return {row["run"]: (row["state"], row["behaviors"][0]["step"]) for row in home.json("status", "results")}


def waiting(home, *arguments):
    """A sweep with a run that has come to its `waits_at`."""
    sweep = home.start("sweep", "--json", *arguments, *GAME)
    wait_for(lambda: (home.folder / "waiting").exists() or sweep.process.poll() is not None, 100)
    assert sweep.process.poll() is None, sweep.errors
    return sweep


def test_a_night_with_a_hopeless_run_a_nan_and_a_crash_ends_in_one_message(home, hook):
    fates(home, lr_2={"killed_at": 12_000}, lr_3={"waits_at": 21_000}, lr_4={"nan_at": 2000, "waits_at": 5000})
    watch = home.watch("--notify", hook.url, path=home.results)
    end = ended(home, "--try", "learning_rate=3e-3,1e-3,1e-8,0.9", "--jobs", 4, "--notify", hook.url + "2")
    assert (end["winner"], end["settings"], end["measured"]) == ("lr/2", {"learning_rate": 3e-3}, True)
    assert (round(end["score"]), round(end["own_score"]), end["own_run"]) == (105, 91, "lr/1")
    assert (end["runs"], end["pruned"], end["failed"], end["ties"]) == (4, 2, 0, [])
    assert end["model"] == home.json("best", "lr/2")[0]["best_model"]["path"]
    assert states(home) == {
        "lr/1": ("completed", 40_000),
        "lr/2": ("completed", 40_000),
        "lr/3": ("ended_early", 21_000),
        "lr/4": ("ended_early", 5000),
    }
    assert trained(home, "run_id", "resume", "learning_rate")[-1] == ("lr/2", True, 3e-3)
    assert len(set(trained(home, "base_port"))) == 4
    watch.until("ended_early", 2)
    assert {message["title"] for message in hook.messages} == {"lr: the sweep has a winner"}
    assert (home.folder / "game.yaml").read_text() == YAML


def test_a_lucky_seed_does_not_win_and_a_sweep_that_is_over_trains_nothing(home, hook):
    fates(home, lr_1={"luck": 20})
    flags = [*TWO, "--seeds", 2, "--jobs", 2, "--notify", hook.url]
    done = home.run("sweep", *flags, *GAME)
    assert "plans 2 runs" in done.err and "speaking" not in done.out + done.err
    assert "with learning_rate 3e-3. Your own settings scored 101." in done.out and "mean of 2 trainings" in done.out
    assert len({seed for (seed,) in trained(home, "seed") if seed}) == 2
    assert ended(home, *flags)["seeds"] == 2
    assert (len(trained(home)), len(hook.messages)) == (4, 1)


def test_a_range_is_searched_after_the_owners_settings(home):
    end = ended(home, "--try", "learning_rate=1e-5..1e-4", "--try", "batch_size=64,256", "--runs", 3, "--jobs", 3)
    rates = {run: float(rate) for run, rate in trained(home, "run_id", "learning_rate")}
    assert rates.pop("lr/1") == 1e-3 and len(rates) == 2
    assert all(1e-5 <= rate <= 1e-4 and rate == float(f"{rate:.2g}") for rate in rates.values())
    assert (end["winner"], end["settings"]) == ("lr/1", {"learning_rate": 1e-3, "batch_size": 1024})


def test_a_parameter_that_pays_more_cuts_no_run_and_loses_in_the_owners_game(home):
    (home.folder / "game.yaml").write_text(YAML + "environment_parameters: {pay: 1}\n")
    end = ended(home, "--try", "pay=5,1", "--jobs", 2)
    assert (end["winner"], end["settings"], end["pruned"]) == ("lr/1", {"pay": 1}, 0)
    played = [json.loads(path.read_text())["yaml"] for path in home.folder.glob("starts/*")]
    assert [each["environment_parameters"] for each in played] == [{"pay": 1}] * 2


def test_the_result_comes_before_the_wait_for_its_message(home):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"json://127.0.0.1:{silent.getsockname()[1]}"
        sweep = home.start("sweep", *TWO, "--runs", 1, "--notify", url, *GAME)
        wait_for(lambda: sweep.said("for the last alerts"), 100)
        assert sweep.lines[0].startswith("lr/1 scored")
        sweep.kill()


def test_self_play_has_no_winner(home):
    (home.folder / "game.yaml").write_text(YAML + "    self_play: {window: 5}\n")
    end = ended(home, *TWO, "--jobs", 2, code=1)
    assert (end["winner"], end["pruned"]) == (None, 0) and "[[metric]]" in end["error"]


def test_runs_that_all_fail_alike_stop_it_and_are_trained_once_that_is_mended(home, hook):
    fates(home, all={"error": "no licence on port 1"})
    flags = ["--try", "batch_size=32,64,128,256", "--notify", hook.url]
    end = ended(home, *flags, code=1)
    assert (end["runs"], end["failed"], end["winner"]) == (3, 3, None)
    assert len(hook.messages) == 1 and hook.about("no winner", "no licence")
    fates(home, lr_2={"error": "out of memory"})
    end = ended(home, *flags, "--jobs", 4)
    assert (end["runs"], end["failed"], len(end["ties"])) == (4, 1, 2)


def test_the_end_of_its_time_gives_an_answer_and_the_same_command_goes_on(home):
    fates(home, lr_2={"waits_at": 15_000})
    first = waiting(home, *TWO, "--jobs", 2, "--for", "20s" if WINDOWS else "6s")
    assert first.ended(100) == 0 and first.until("sweep_ended")["unfinished"] == 1
    assert states(home)["lr/2"] == ("ended_early", 15_000)
    offered = first.until("ended_early")["resume"]
    assert "--run-id=lr/2" in offered and "--base-port" not in offered
    (home.folder / "game.yaml").write_text(YAML.replace("2048", "4096"))
    refusal = home.run("sweep", "--try", "learning_rate=1e-3", *GAME, "--env-args", "key=hunter22", code=2).err
    assert "buffer_size was 2048, and is 4096" in refusal and "--try learning_rate was" in refusal
    assert "--env-args" in refusal and "hunter22" not in refusal
    (home.folder / "game.yaml").write_text(YAML + "# Only a remark.\n")
    shutil.copytree(home.results / "lr/1", home.results / "lr/3")
    assert "holds runs that are not of this sweep" in home.run("sweep", *TWO, *GAME, code=2).err
    shutil.rmtree(home.results / "lr/3")
    again = home.run("sweep", *TWO, *GAME)
    assert "It has begun 2 already, and goes on with 1 of them." in again.err
    assert "It had 2 runs." in again.out and "unfinished" not in again.out
    assert sorted(trained(home, "run_id", "resume")) == [("lr/1", False), ("lr/2", False), ("lr/2", True)]


@needs_signals
@pytest.mark.parametrize("number, messages", [(signal.SIGINT, 0), (signal.SIGTERM, 1)])
def test_a_signal_makes_all_save_and_only_the_systems_is_told(home, hook, number, messages):
    fates(home, lr_1={"waits_at": 15_000})
    sweep = waiting(home, *TWO, "--notify", hook.url)
    wait_for(lambda: sweep.of("started"))
    sweep.process.send_signal(number)
    assert sweep.ended() == 130 and sweep.said("The same command goes on")
    assert states(home) == {"lr/1": ("ended_early", 15_000)}
    assert len(hook.about("the sweep is paused")) == len(hook.messages) == messages
    table = home.run("status", "results").out
    assert "ended early" not in table and "The sweep lr is paused." in table


@pytest.mark.parametrize("with_its_trainer", [True, False])
def test_a_killed_worker_leaves_its_run_to_another(home, hook, with_its_trainer):
    fates(home, lr_1={"waits_at": 15_000})
    flags = [*TWO, "--study", "study.log", "--notify", hook.url]
    first = waiting(home, *flags)
    second = home.start("sweep", "--json", *flags, *GAME)
    second.until("completed")
    below = psutil.Process(first.process.pid).children(recursive=True)
    worker = [each for each in below if "sweep" in each.cmdline()]  # On Windows, a launcher stands before it.
    for process in [first.process, *(below if with_its_trainer else worker)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    wait_for(lambda: second.said("lr/1"))
    (home.folder / "go").touch()
    assert second.ended(100) == 0 and second.until("sweep_ended")["winner"] == "lr/2"
    assert trained(home, "run_id", "resume") == [("lr/1", False), ("lr/2", False)] + [("lr/1", True)] * with_its_trainer
    assert states(home)["lr/1"] == ("completed", 40_000)
    assert len(hook.about("the sweep")) == 1


def test_it_overwrites_no_run_and_no_file(home):
    (home.results / "lr/Walker").mkdir(parents=True)
    assert "holds runs that are not of this sweep" in home.run("sweep", *TWO, *GAME, code=2).err
    assert "is no study of Optuna" in home.run("sweep", *TWO, "--study", "game.yaml", *GAME, code=2).err
    assert (home.folder / "game.yaml").read_text() == YAML and not trained(home)


def test_without_optuna_it_says_how_to_get_it(home):
    home.tamper("import sys; sys.modules['optuna'] = None")
    assert "-m pip install" in home.run("sweep", *TWO, *GAME, code=1).err
