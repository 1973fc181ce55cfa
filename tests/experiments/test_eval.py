"""`eval`, with a scripted trainer whose models say how they play."""

import json
import signal
import sys
from pathlib import Path

import psutil
import pytest
from support.command import WINDOWS, wait_for
from support.training import GROUP, Clock, Trainer

LEARN = [sys.executable, Path(__file__).parents[1] / "support/playing/learn.py", "game.yaml"]
GAME = ["--", *LEARN, "--env", "Build/Game"]
YAML = """
default_settings: {network_settings: {hidden_units: 512}}
checkpoint_settings: {resume: true}
environment_parameters:
  wall:
    curriculum: [{name: low, value: 1}, {name: high, value: 8}]
"""


@pytest.fixture(autouse=True)
def project(home):
    for folder in ("Build", "starts", "temp"):
        (home.folder / folder).mkdir()
    (home.folder / "Build/Game.x86_64").write_text("a game")
    (home.folder / "game.yaml").write_text(YAML)
    home.env |= dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(home.folder / "temp"))


def trained(home, run, *models, behavior="Walker", units=32, settings=b"", tags=None):
    """A run whose curve rises to its end, with a model at every 3,000 steps."""
    trainer = Trainer(home.results / run, Clock(), behavior)
    trainer.keep, trainer.settings = 9, b"\tnetwork_settings:\t\n\t  hidden_units:\t%d\n" % units + settings
    trainer.launch()
    for model in models:
        for _ in range(3):
            trainer.summary(trainer.step / 100, tags=tags)
        trainer.write(trainer.checkpoint().with_suffix(".pt"), json.dumps({"units": units, **model}).ljust(200))


def played(home, *arguments, flags=(), code=0):
    return [
        json.loads(line) for line in home.run("eval", "--json", *arguments, *GAME, *flags, code=code).out.splitlines()
    ]


def starts(home):
    return [json.loads(path.read_text()) for path in sorted(home.folder.glob("starts/*"))]


def files(home):
    return {path: path.read_bytes() for path in home.results.rglob("*") if path.is_file()}


def assert_nothing_is_left(home):
    def runs(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    wait_for(lambda: not any(runs(pid) for start in starts(home) for pid in start["pids"]), 5)
    assert not list(home.folder.glob("temp/*"))


def test_the_best_player_wins_against_the_curve_and_nothing_else_changes(home):
    trained(home, "a", {"score": 90}, {"score": 20}, {"score": 60})
    before = files(home)
    found = played(home, "--jobs", 3, flags=["--resume", "--deterministic", "--env-args", "key=hunter22"])
    assert [(row["step"], round(row["score"])) for row in found] == [(3000, 90), (9000, 60), (6000, 20)]
    assert found[0]["error"] == pytest.approx(found[0]["episodes"] ** -0.5, rel=0.3)
    assert home.json("best", "a")[0]["best_model"]["file"] == "Walker-3000.onnx"
    assert files(home) == before
    assert_nothing_is_left(home)
    assert len({start["base_port"] for start in starts(home)}) == len(starts(home))
    for start in starts(home):
        assert start["rest"] == ["--env", "Build/Game", "--deterministic", "--inference", "--env-args", "key=hunter22"]
        assert set(start["yaml"]) == {"environment_parameters", "behaviors"}
        assert start["yaml"]["environment_parameters"] == {"wall": 8}


def test_episodes_go_to_close_rivals_and_each_run_has_its_own_network(home):
    trained(home, "a", {"score": 100, "scatter": 60}, units=64)
    trained(home, "b", {"score": -100, "scatter": 60}, {"score": 100.1, "scatter": 60})
    first, second, last = played(home, "a", "b", "--episodes", 500)
    assert min(first["episodes"], second["episodes"]) >= 500 > last["episodes"]
    seeds = [start["seed"] for start in starts(home)]
    assert seeds[:3] == [None] * 3 and all(seeds[3:])  # A second start must not repeat the episodes of the first.


def test_a_model_that_cannot_be_played_has_a_problem_and_no_score(home):
    missing = "[WARNING] Did not find these keys ['action_model._discrete_distribution.branches.1.bias'] in checkpoint."
    critic = "[WARNING] Did not expect these keys ['value_heads.value_heads.curiosity.bias'] in checkpoint."
    models = {"units": 7}, {"says": missing}, {"crashes": "no licence for hunter22"}, {"says": critic}
    trained(home, "a", *({"score": 5, **model} for model in models))
    found = {row["step"]: row for row in played(home, "--jobs", 4, flags=["--env-args", "hunter22"])}
    assert [step for step, row in found.items() if row["score"] is not None] == [12000]
    assert "did not load" in found[3000]["problem"] and "did not load" in found[6000]["problem"]
    assert "no licence" in found[9000]["problem"] and "hunter22" not in found[9000]["problem"]


def test_a_game_with_no_episodes_and_self_play_get_no_score(home):
    trained(home, "a", {"hangs": True})
    trained(home, "b", {"score": 5}, settings=b"\tself_play:\t\n\t  window:\t10\n")
    never, against_itself = played(home, "results", "--timeout", "1s", code=1)
    assert "no episode ended within 1 s" in never["problem"] and "self-play" in against_itself["problem"]
    assert never["score"] is against_itself["score"] is None
    assert_nothing_is_left(home)


def test_each_behavior_goes_by_its_own_metric_and_names_its_partners(home):
    home.config.write_text('[[metric]]\ntag = "Game/Falls"\ngoal = "min"\nbehaviors = ["Walker"]\n')
    trained(home, "a", {"score": 1, "falls": 2}, {"score": 9, "falls": 7}, tags={"Game/Falls": 3})
    trained(home, "a", {"score": 1, "team": 4}, behavior="Team", tags={GROUP: 1})
    found = played(home, "--jobs", 3, "--config", home.config)
    assert sorted((row["metric"], round(row["score"]), row["played_with"]) for row in found) == [
        ("Game/Falls", 2, {"Team": "Team-3000.onnx"}),
        ("Game/Falls", 7, {"Team": "Team-3000.onnx"}),
        ("group_reward", 4, {"Walker": "Walker-6000.onnx"}),
    ]
    assert [row["step"] for row in found if row["behavior"] == "Walker"] == [3000, 6000]


def test_it_names_the_winner_and_a_game_that_depends_on_the_time_scale(home):
    trained(home, "a", {"score": 80, "slow": 30})
    said = " ".join(home.run("eval", "a", "--normal-speed", *GAME).out.split())
    assert "The winner is a/Walker-3000.onnx." in said and "depends on the time scale" in said
    assert "mlagents-monitor best " in said and said.endswith("--copy-to Assets/Models")


@pytest.mark.skipif(WINDOWS, reason="Ctrl+C would reach every process on the tests' console")
def test_ctrl_c_keeps_the_scores_and_a_model_that_was_deleted_and_no_watch_sees_it(home):
    trained(home, "a", {"hangs": True}, {"score": 90}, {"score": 10})
    watch = home.watch(path=home.folder / "temp")
    running = home.start("eval", "--json", "a", *GAME)
    wait_for(lambda: starts(home))
    for path in home.results.glob("a/Walker/Walker-6000.*"):
        path.unlink()
    wait_for(lambda: len(starts(home)) == 3)
    running.process.send_signal(signal.SIGINT)
    assert running.ended() == 130
    assert [row["score"] and round(row["score"]) for row in map(json.loads, running.lines)] == [90, 10, None]
    assert home.json("best", "a")[0]["best_model"]["file"] == "Walker-6000.onnx"
    assert_nothing_is_left(home)
    assert [json.loads(line)["event"] for line in watch.lines] == ["watching"]


@pytest.mark.parametrize(
    ("words", "message"),
    [([], "after --"), (["--", *LEARN], "needs a built game"), (["--", *LEARN, "--env=No"], "no built game at No")],
)
def test_it_says_what_it_needs(home, words, message):
    assert message in home.run("eval", *words, code=2).err
