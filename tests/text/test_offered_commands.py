import os

from mlagents_monitor.text.commands import train_anew, train_on

RESUME = "mlagents-learn c.yaml --run-id=r --resume"


def test_going_back_takes_the_place_of_resume_and_comes_before_the_games_arguments():
    assert train_on("", f"{RESUME} --env-args ...", from_best=True, settings={"learning_rate": 0.0001}) == (
        "mlagents-monitor run --from-best --set learning_rate=1e-4 -- mlagents-learn c.yaml --run-id=r --env-args ..."
    )


def test_flags_of_the_last_launch_are_carried_on_unless_they_are_set_anew():
    last = f"mlagents-monitor run --recover 3 --set Walker.learning_rate=0.1 --set beta=2 -- {RESUME}"
    assert train_on("", last) == last
    assert train_on("", last, settings={"learning_rate": 0.5, "max_steps": 10**7, "normalize": True}) == (
        "mlagents-monitor run --recover 3 --set beta=2 --set learning_rate=0.5 --set max_steps=10000000"
        f" --set normalize=true -- {RESUME}"
    )


def test_with_no_recorded_command_the_folder_gives_the_run_id():
    command = train_on(os.path.join(os.sep, "game", "results", "a", "b"), None, from_best=True)
    assert command == "mlagents-monitor run --from-best -- mlagents-learn CONFIG.yaml --run-id=a/b"


def test_a_new_run_has_another_id_and_does_not_resume():
    assert train_anew("", "mlagents-learn a.yaml --run-id a --env game --resume", {"normalize": True}) == (
        "mlagents-monitor run --set normalize=true -- mlagents-learn a.yaml --run-id a-new --env game"
    )
    assert train_anew("", "mlagents-learn a.yaml --run-id 'a b' --resume", {}).endswith(" --run-id 'a b'-new")


def test_a_new_run_gets_a_free_id_also_where_the_yaml_named_the_old_one(tmp_path):
    (tmp_path / "ppo-new").mkdir()
    command = train_anew(str(tmp_path / "ppo"), "mlagents-learn a.yaml --resume --env-args ...", {})
    assert command == "mlagents-learn a.yaml --run-id=ppo-new-new --env-args ..."
