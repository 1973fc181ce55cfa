"""`run --recover`, `--from-best` and `--set`, as the installed command, around a trainer that fails on cue."""

import json
import sys
from pathlib import Path

import psutil
import pytest
from support.command import WINDOWS, wait_for
from support.post import table, titles
from support.trainers import LEARN, OWN_CONSOLE

YAML = "behaviors:\n  Walker:\n    trainer_type: ppo\n    hyperparameters:\n      learning_rate: 4.0e-4  # mine\n"
TRAINER = [sys.executable, str(Path(LEARN[1]).with_name("planned") / "learn.py"), "c.yaml", "--run-id", "run"]
PATIENCE = 240  # Several starts in a row, each of which is slow under Wine.
KILL = "die()" if not WINDOWS else "os._exit(1)"


def start(home, plans, *flags, train=("--env", "game")):
    (home.folder / "c.yaml").write_text(YAML)
    (home.folder / "plans").write_text("\n".join(plans))
    arguments = ["run", "--json", "--config", home.config, *flags, "--", *TRAINER, *train]
    return home.start(*arguments, **(OWN_CONSOLE or {"start_new_session": True}))


def starts(home):
    assert (home.folder / "c.yaml").read_text() == YAML
    return [tuple(json.loads(line).values()) for line in (home.folder / "starts").read_text().splitlines()]


def story(running):
    return [event["event"] for event in running.of("resumed", "restarted", "completed", "ended_early", "died")]


def test_a_night_with_a_collapse_and_then_a_kill(home, trainers):
    plans = ["train(rising(30) + [10] * 20); hang()", f"leave_a_game(); train([100] * 20); {KILL}", "finish()"]
    running = start(home, plans, "--recover", 2, train=["--forc", "--env", "game"])
    assert running.ended(PATIENCE) == 0
    first, back, on = starts(home)
    assert back[2] in ("Walker-20000.pt", "Walker-30000.pt")
    assert [first, back, on] == [(False, True, None, 4e-4), (True, False, back[2], 2e-4), (True, False, None, 2e-4)]
    assert (story(running), trainers.interrupts()) == (["restarted", "restarted", "completed"], 1)
    told = [(event["attempt"], event["of"], event["trigger"], event["settings"]) for event in running.of("restarted")]
    assert told == [(1, 2, "regression", {"learning_rate": 2e-4}), (2, 2, "killed", {})]
    assert running.of("completed")[0]["restarts"] == 2
    game = int((home.folder / "game.pid").read_text())
    assert not psutil.pid_exists(game) or psutil.Process(game).status() == psutil.STATUS_ZOMBIE


def test_a_hang_is_resumed_and_a_restart_that_gains_nothing_is_the_last(home, trainers):
    plans = ["train(rising(10)); hang()", "trainer.step += 30; raise ValueError('again')"]
    running = start(home, plans, "--recover", 5, "--stall-after", "1s")
    assert (running.ended(PATIENCE), len(starts(home)), trainers.interrupts()) == (1, 2, 1)
    assert story(running) == ["restarted", "ended_early"] and running.of("restarted")[0]["trigger"] == "stalled"
    ending = running.of("ended_early")[0]
    assert (ending["gave_up"], ending["error"]) == ("the last restart gained nothing", "ValueError: again")
    assert ending["resume"].startswith("mlagents-monitor run --recover 5 -- ")


@pytest.mark.slow
def test_a_trainer_that_computes_is_left_alone(home, trainers):
    running = start(home, ["train(rising(10)); compute(9); finish()"], "--recover", 1, "--stall-after", "1s")
    assert (running.ended(PATIENCE), len(starts(home)), trainers.interrupts()) == (0, 1, 0)


def test_a_start_that_finds_its_port_busy_or_its_replay_buffer_cut_is_tried_again(home):
    cut = "!OSError: Unable to synchronously open file (truncated file: eof = 5000)"
    busy = "!UnityWorkerInUseException: worker number 0 is still in use."
    running = start(home, [f"train(rising(10)); {KILL}", busy, cut, "finish()"], "--recover", 3)
    assert running.ended(PATIENCE) == 0
    assert starts(home)[1:] == [(True, False, None, 4e-4)] * 3 and running.of("completed")[0]["restarts"] == 3


def test_stop_between_two_starts_is_final(home):
    running = start(home, [f"train(rising(10)); {KILL}", "hang()"], "--recover", 5)
    wait_for(lambda: running.said("starts again"))
    said = home.run("stop", "run").out
    running.ended()
    # On a slow machine, `stop` comes only when the second start has begun.
    assert "will not start it again" in said or len(starts(home)) == 2
    assert len(starts(home)) <= 2 and story(running)[-1] in ("died", "ended_early")


def test_a_mistake_is_not_tried_again(home):
    running = start(home, [""], "--recover", 2, train=[])
    assert (running.ended(), len(starts(home)), story(running)) == (1, 1, ["ended_early"])
    assert running.said("press Play")


def test_back_by_hand_and_the_command_to_resume_names_the_owners_yaml(home):
    plans = ["train(rising(30) + [10] * 20)", "train([100] * 5)"]
    start(home, plans).ended()
    running = start(home, plans, "--from-best", "--set", "learning_rate=1e-4")
    assert running.ended() == 0
    assert starts(home)[1] in [(True, False, f"Walker-{step}.pt", 1e-4) for step in (20000, 30000)]
    resume = running.of("ended_early")[0]["resume"]
    assert resume.startswith("mlagents-monitor run --set learning_rate=1e-4 -- ")
    assert resume.endswith(" c.yaml --run-id run --env game --resume")


@pytest.mark.parametrize(
    ("flags", "command", "code", "words"),
    [
        (["--set", "learnin_rate=1"], TRAINER, 2, "The nearest are learning_rate"),
        (["--set", "beta=1"], [sys.executable, "train.py"], 2, "is a script"),
        (["--from-best"], TRAINER, 1, "cannot go back to its best model"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_starts(home, flags, command, code, words):
    (home.folder / "c.yaml").write_text(YAML)
    assert words in home.run("run", *flags, "--", *command, code=code).err
    assert not (home.folder / "starts").exists()


def test_the_ending_says_that_the_trainer_warned_of_weights_that_did_not_load(home):
    warn = "print('[WARNING] Failed to load for module Policy. Initializing', file=sys.stderr)"
    plans = ["train(rising(20))", f"{warn}; train([9] * 2)"]
    start(home, plans).ended()
    running = start(home, plans, train=["--resume"])
    running.ended()
    [behavior] = running.of("ended_early")[0]["behaviors"]
    assert behavior["weights_not_loaded"] and behavior["best_model"]["step"] == 20000


def test_nan_and_the_stop_for_it_are_one_message(home, trainers, hook):
    home.config.write_text(table(hook.url, events=["non_finite", "restarted"]))
    running = start(home, ["train([*rising(30), float('nan')]); hang()", "finish()"], "--recover", 1)
    assert running.ended(PATIENCE) == 0
    assert titles(hook) == ["run: went back to its best model (1 of 1) (earlier: non-finite numbers (NaN))"]
    assert "stop it" not in hook.messages[0]["message"]
