import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlagents_monitor.command_words import without_secrets
from mlagents_monitor.results.command_line import is_the_trainer, read_plan

YAML = "checkpoint_settings: {run_id: 007, results_dir: out}\nenv_settings: {env_args: [--key, k3y]}\n"


@pytest.mark.parametrize(
    ("line", "folder"),
    [
        ("mlagents-learn", "results/ppo"),
        ("mlagents-learn missing.yaml --run-id=a/b --resume", "results/a/b"),
        ("mlagents-learn --run a --results there bad.yaml", "there/a"),
        ("mlagents-learn --run-id a --run-id b --env game", "results/b"),
        ("mlagents-learn --force c.yaml", "out/7"),
        ("python -m mlagents.trainers.learn c.yaml --run-id a", "out/a"),
        ("mlagents-learn --run-id a --env-args --run-id b --results-dir c c.yaml", "results/a"),
        ("./sweep.sh", "results"),
    ],
)
def test_the_folder_comes_from_the_flags_then_the_yaml_then_the_defaults(tmp_path, line, folder):
    (tmp_path / "c.yaml").write_text(YAML, "utf-8-sig")
    (tmp_path / "bad.yaml").write_text("a:\n\tb: [")
    assert read_plan(line.split(), str(tmp_path)).folder == os.path.realpath(tmp_path / folder)


def test_the_games_arguments_are_secret_whether_flags_or_the_yaml_give_them(tmp_path):
    (tmp_path / "c.yaml").write_text(YAML)
    secrets = read_plan(["mlagents-learn", "c.yaml", "--env-args=one", "two"], str(tmp_path)).secrets
    assert set(secrets) >= {"one", "two", "--key", "k3y"}


@pytest.mark.parametrize(
    ("text", "folder"),
    [
        ("mlagents-learn c.yaml", "out/7"),
        (". env/activate; GPU=1 exec mlagents-learn --force", "results/ppo"),
        ("cd 'my proj' && mlagents-learn --run-id \"a b\" >log 2>&1 | tee x", "my proj/results/a b"),
        ("(cd 'my proj'; make); cd /in/a/container\nmlagents-learn --run-id=a # it's --run-id b", "results/a"),
        ("mlagents-learn --run-id a || mlagents-learn --run-id a --resume", "results/a"),
        ("mlagents-learn --results-dir $PLACE --run-id a", "there/a"),
        ("mlagents-learn --run-id a; mlagents-learn --run-id b", "results"),
        ("for PLACE in a b; do mlagents-learn --run-id $PLACE --results-dir out; done", "out"),
        ("mlagents-learn --run-id run-$(date +%s)", "results"),
        ("mlagents-learn $FLAGS", "results"),
        ("which mlagents-learn && ./sweep.sh", "results"),
        ("echo 'not closed", "results"),
    ],
)
def test_a_shells_text_names_the_run_only_where_that_is_sure(tmp_path, monkeypatch, text, folder):
    monkeypatch.setenv("PLACE", "there")
    (tmp_path / "c.yaml").write_text(YAML)
    (tmp_path / "my proj").mkdir()
    assert read_plan(["srun", "bash", "-lc", text], str(tmp_path)).folder == os.path.realpath(tmp_path / folder)


def test_the_commands_own_words_win_over_a_text_and_only_a_shells_text_names_a_run(tmp_path):
    assert read_plan(["sh", "-c", 'mlagents-learn "$@"', "sh", "--run-id", "a"], str(tmp_path)).run_id == "a"
    assert read_plan(["python", "sweep.py", "--base", "mlagents-learn --force"], str(tmp_path)).run_id is None


@pytest.mark.parametrize(
    "command",
    [
        ["bash", "-c", "mlagents-learn --env-args --token hunter2; echo done"],
        ["bash", "-c", "./train.sh --env-args=--token=$TOKEN"],
        ["cmd", "/c", 'mlagents-learn --env-args $(id -u) "a;b" hunter2>log'],
        ["ssh", "node", "bash -c 'mlagents-learn --env-args hunter2'"],
    ],
    ids=range(4),
)
def test_the_games_arguments_in_a_shells_text_are_secret(tmp_path, monkeypatch, command):
    monkeypatch.setenv("TOKEN", "hunter2")
    assert without_secrets("done with hunter2", read_plan(command, str(tmp_path)).secrets) == "done with ..."


@given(st.text("a c-;()<>$`'\"\\#=\n"))
def test_any_text_can_be_read(text):
    assert read_plan(["sh", "-c", text], os.getcwd()).run_id is None


def test_a_launcher_or_a_script_is_not_the_trainer_itself():
    assert is_the_trainer(["/env/bin/mlagents-learn"]) and is_the_trainer(["python3", "-m", "mlagents.trainers.learn"])
    assert not any(map(is_the_trainer, [["srun", "mlagents-learn"], ["python", "sweep.py", "mlagents-learn"]]))


@pytest.mark.parametrize(("written", "run_id"), [("2026_12_29", "20261229"), ("1.10", "1.1"), ("'007'", "007")])
def test_a_run_id_is_read_as_a_number_first(tmp_path, written, run_id):
    (tmp_path / "c.yaml").write_text(f"checkpoint_settings: {{run_id: {written}}}")
    assert read_plan(["mlagents-learn", "c.yaml"], str(tmp_path)).run_id == run_id


def test_the_yaml_is_in_the_systems_encoding(tmp_path, monkeypatch):
    monkeypatch.setattr("locale.getpreferredencoding", lambda do_setlocale: "cp1252")
    (tmp_path / "c.yaml").write_text("checkpoint_settings: {run_id: é}", "utf-8")
    assert read_plan(["mlagents-learn", "c.yaml"], str(tmp_path)).run_id == "Ã©"
