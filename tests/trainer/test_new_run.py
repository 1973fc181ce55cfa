import pytest

from mlagents_monitor.results.command_line import read_plan
from mlagents_monitor.trainer.command import CommandBuilder, trainer_command


@pytest.mark.parametrize(("run_id", "resumes"), [("old", True), ("old-new", False)])
def test_a_yaml_that_resumes_does_not_keep_a_new_run_from_starting(tmp_path, run_id, resumes):
    config = tmp_path / "a.yaml"
    config.write_text("behaviors: {Pole: {trainer_type: ppo}}\ncheckpoint_settings: {resume: true}\n")
    (tmp_path / "results" / "old").mkdir(parents=True)
    words = ["mlagents-learn", str(config), "--run-id", run_id]
    builder = CommandBuilder(trainer_command(words), read_plan(words, str(tmp_path)), ["learning_rate=1e-4"])
    assert builder.yaml.switches_on("resume") == resumes
