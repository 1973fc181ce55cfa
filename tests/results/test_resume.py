import pytest

from mlagents_monitor.command_words import without_secrets
from mlagents_monitor.results.command_line import resume_command

LINUX, WINDOWS = "/home/me/my env/bin/mlagents-learn", "C:\\Program Files\\Scripts\\mlagents-learn.exe"


@pytest.mark.parametrize(
    ("recorded", "arguments"),
    [
        (f"{LINUX} my configs/a.yaml --run-id=run 1 --force", "'my configs/a.yaml' --run-id='run 1'"),
        (f"{WINDOWS} my configs\\a.yaml --run-id run 1", '"my configs\\a.yaml" --run-id "run 1"'),
        (f"{LINUX} --force a b.yaml --env My Game.x86_64", "'a b.yaml' --env 'My Game.x86_64'"),
        (f"{LINUX} --seed 1 a.yaml --initialize-from old run --no-graphics", "--seed 1 a.yaml --no-graphics"),
        (f"{LINUX} --initialize-from old a.yaml", "a.yaml"),
        (f"{LINUX} $(reboot);.yaml", "'$(reboot);.yaml'"),
    ],
)
def test_arguments_get_their_quotes_back(recorded, arguments):
    assert resume_command(recorded, "/results/run 1") == f"mlagents-learn {arguments} --resume"


@pytest.mark.parametrize("joint", " =")
@pytest.mark.parametrize("flag", ["--env-args", "--env-arg", "--env-ar", "--env-a", "--env-"])
def test_the_games_arguments_are_left_out_however_their_flag_is_written(flag, joint):
    line = f"{LINUX} a.yaml --env game {flag}{joint}--key s3cret"
    assert resume_command(line) == "mlagents-learn a.yaml --env game --resume --env-args ..."
    assert without_secrets(f"failed: {line}", []).endswith("--env game --env-args ...")


def test_a_shortened_flag_counts_as_the_whole_one():
    line = f"{LINUX} --f a.yaml --init old --inf --resum --run=new --num-e 4"
    assert resume_command(line, "/results/new") == "mlagents-learn a.yaml --run-id=new --num-envs 4 --resume"
    assert resume_command(line, "/results/renamed") is None


def test_a_renamed_run_has_no_recorded_command():
    assert resume_command(f"{LINUX} a.yaml --run-id=old", "/results/new") is None
