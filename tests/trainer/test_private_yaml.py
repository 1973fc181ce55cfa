"""The copy of the trainer's YAML that `--set` changes, and the command that is given it."""

import pytest
import yaml

from mlagents_monitor.errors import ConfigError
from mlagents_monitor.trainer.command import trainer_command
from mlagents_monitor.trainer.settings import PrivateYaml

TWO = """\ufeff
behaviors:
  Striker: &shared
    trainer_type: poca
    hyperparameters: {learning_rate: 3e-4}
  Goalie: *shared
  Coach:
    trainer_type: sac
    init_path: old.pt
    reward_signals: {curiosity: {strength: 0.1}}
"""


@pytest.fixture
def changed(tmp_path):
    def changed(text, *assignments, models=None):
        (tmp_path / "c.yaml").write_text(text, "utf-8")
        copy = PrivateYaml(str(tmp_path / "c.yaml"))
        for assignment in assignments:
            copy.set(assignment)
        if models is not None:
            copy.start_from(models)
        return yaml.safe_load(copy.text())

    return changed


def test_one_behavior_changes_though_it_shares_its_settings_with_another(changed):
    behaviors = changed(TWO, "Goalie.learning_rate=1e-5")["behaviors"]
    assert [behaviors[name]["hyperparameters"]["learning_rate"] for name in ("Striker", "Goalie")] == ["3e-4", 1e-5]


def test_a_setting_goes_to_the_behaviors_that_have_it(changed):
    behaviors = changed(TWO, "beta=0.01", "curiosity.strength=0.5", "max_steps=2M")["behaviors"]
    assert behaviors["Goalie"] == {
        "trainer_type": "poca",
        "hyperparameters": {"learning_rate": "3e-4", "beta": 0.01},
        "max_steps": 2_000_000,
    }
    assert "hyperparameters" not in behaviors["Coach"]
    assert behaviors["Coach"]["reward_signals"] == {"curiosity": {"strength": 0.5}}


def test_default_settings_get_what_the_trainer_needs_beside_a_change(changed):
    document = changed("default_settings: {}", "hyperparameters.batch_size=64", "Worm.rnd.strength=0.1")
    assert document == {
        "default_settings": {"trainer_type": "ppo", "hyperparameters": {"batch_size": 64}},
        "behaviors": {"Worm": {"reward_signals": {"extrinsic": {}, "rnd": {"strength": 0.1}}}},
    }


def test_what_a_behavior_turns_off_stays_off(changed):
    text = "default_settings: {self_play: {window: 10}}\nbehaviors: {Striker: {}, Coach: {self_play: null}}"
    behaviors = changed(text, "self_play.window=5")["behaviors"]
    assert behaviors == {"Striker": {"self_play": {"window": 5}}, "Coach": {"self_play": None}}


def test_the_trainer_type_can_change_where_the_hyperparameters_allow_it(changed):
    assert changed(TWO, "Goalie.trainer_type=SAC")["behaviors"]["Goalie"]["trainer_type"] == "sac"


def test_a_resume_has_only_the_init_paths_that_are_asked_for(changed):
    behaviors = changed(TWO, models={"Goalie": "/é x/Goalie-5.pt"})["behaviors"]
    assert [each.get("init_path") for each in behaviors.values()] == [None, "/é x/Goalie-5.pt", None]


@pytest.mark.parametrize(
    ("text", "assignment", "words"),
    [
        (TWO, "learning-rate=1", "nearest are learning_rate"),
        (TWO, "Golie.beta=1", "nearest are Goalie.beta"),
        (TWO, "strength=1", "nearest are extrinsic.strength, curiosity.strength"),
        (TWO, "Coach.beta=1", "only ppo and poca have it"),
        (TWO, "batch_size=1.5", "a whole number"),
        (TWO, "learning_rate=nan", "a number"),
        (TWO, "learning_rate_schedule=off", "linear or constant"),
        (TWO, "beta", "KEY=VALUE"),
        ("default_settings: {}", "curiosty.learning_rate=1", "nearest are curiosity.learning_rate"),
        (TWO, "trainer_type=dqn", "ppo or poca or sac"),
        ("behaviors: {A: {hyperparameters: {beta: 1}}}", "trainer_type=sac", "sac has no beta, .* from A"),
        ("default_settings: {}", "A.trainer_type=poca", "no shared_critic, .* from default_settings"),
        ("behaviors: {A: {self_play: null}}", "self_play.window=5", "turns that off"),
        ("a: [", "beta=1", "line 1 is not valid YAML"),
    ],
)
def test_a_mistake_is_named(changed, text, assignment, words):
    with pytest.raises(ConfigError, match=words):
        changed(text, assignment)


@pytest.mark.parametrize(
    ("command", "resumed"),
    [
        ("mlagents-learn --forc --init a c.yaml --resume", "mlagents-learn c.yaml --resume"),
        ("uv run --f mlagents-learn --env-args --force", "uv run --f mlagents-learn --resume --env-args --force"),
        ("python mine.py c.yml --run-id a --force", "python mine.py c.yml --run-id a --resume"),
        ("python sweep.py c.yml", None),
    ],
)
def test_a_command_is_made_to_resume(command, resumed):
    words = trainer_command(command.split())
    assert (words and " ".join(words.resumed().words())) == resumed
