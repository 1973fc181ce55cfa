import shutil
from statistics import fmean, stdev

import pytest
import yaml
from support.sweep import tuned
from support.training import rising

from mlagents_monitor.errors import ConfigError
from mlagents_monitor.trainer.settings import PrivateYaml

PARAMETERS = "environment_parameters:\n  gravity:\n    sampler_parameters:\n      seed: {}\n      value: {}\n"


@pytest.fixture
def run(unstarted):
    def run(name, values=None, seed=-1, more="", **settings):
        trainer = tuned(unstarted.trainer(name), **settings).train(values or rising(20)).exit()
        with (trainer.folder / "configuration.yaml").open("a", newline="\r\n") as file:
            file.write(f"env_settings:\n  seed: {seed}\n{more}debug: false\n")
        return trainer

    return run


def groups(ask):
    return {row["run"]: row["group"] for row in ask.json("compare")}


def test_runs_that_differ_only_in_their_seed_are_grouped(run, ask):
    for seed, top in ((1, 100), (2, 80), (3, 60)):
        run(f"seed-{seed}", rising(20, top), seed, PARAMETERS.format(seed + 1, 9.8))
    rows = ask.json("compare")
    assert [(row["seed"], row["group"]) for row in rows] == [(1, "A"), (2, "A"), (3, "A")]
    bests = [row["best"] for row in rows]
    assert (rows[0]["group_mean"], rows[0]["group_spread"]) == (fmean(bests), stdev(bests))
    assert "Group A (seed-1, seed-2 and seed-3): their best levels have a mean of " in ask.prose("compare")


@pytest.mark.parametrize(
    "other",
    [
        {"more": "  num_envs: 4\n"},
        {"more": "  num_areas: 4\n"},
        {"more": "  env_path: Builds/second\n"},
        {"more": "  env_args:\n  - --key\n  - s3cret\n"},
        {"more": "engine_settings:\n  time_scale: 1.0\n"},
        {"more": PARAMETERS.format(1, 1.6)},
        {"batch_size": 64},
        {"values": [value - 500 for value in rising(20)]},
        {"values": [24] + [24 + value / 5 for value in rising(19)]},
        {"values": rising(40)},
    ],
    ids=["envs", "areas", "build", "arguments", "speed", "parameter", "setting", "start", "level", "length"],
)
def test_a_run_that_differs_in_more_is_no_seed(run, ask, other):
    run("a")
    run("b", rising(20, 95), more="  num_envs: 1\n  env_args: null\nengine_settings:\n  time_scale: 20.0\n")
    run("other", **other)
    assert groups(ask) == {"a": "A", "b": "A", "other": None}
    assert "s3cret" not in ask.prose("compare", "--json")


def test_chosen_seeds_may_end_far_apart_but_must_differ_and_begin_alike(run, ask):
    run("learned", seed=1)
    run("failed", [24, 25] * 10, seed=2)
    run("same-seed", rising(20, 90), seed=1)
    run("other-game", [value - 500 for value in rising(20)], seed=3)
    assert groups(ask) == {"learned": "A", "failed": "A", "same-seed": None, "other-game": None}
    assert "the game or its rewards seem to have changed" in ask.prose("compare")


def test_a_copy_is_no_seed_even_if_it_was_trained_further(run, unstarted, ask):
    unstarted.trainer("a").launch()  # This launch ended before its first summary.
    trainer = run("a")
    shutil.copytree(trainer.folder, unstarted.results / "backup")
    tuned(trainer).train([100]).exit()
    assert groups(ask) == {"a": None, "backup": None}
    assert "began as copies of one run." in ask.prose("compare")


def test_what_a_run_has_not_written_yet_is_unknown_and_no_difference(run, unstarted, ask):
    run("a", more="  num_envs: 4\n")
    tuned(unstarted.trainer("killed")).train(rising(20, 95))
    assert [(row["group"], row["settings"]) for row in ask.json("compare")] == [(None, {})] * 2
    run("b", rising(20, 90))
    assert [row["settings"] for row in ask.json("compare")] == [{"num_envs": 4}, {"num_envs": 1}, {}]


def test_environment_parameters_are_settings(run, ask):
    lesson = "    - value: {{sampler_type: {}, sampler_parameters: {{seed: 1, {}}}}}\n"
    lessons = lesson.format("constant", "value: 1.0") + lesson.format("uniform", "min_value: 2.0, max_value: 3.5")
    run("a", more=PARAMETERS.format(1, 9.8))
    run("b", rising(20, 90), more=f"environment_parameters:\n  gravity:\n    curriculum:\n{lessons}")
    values = [row["settings"]["environment_parameters.gravity"] for row in ask.json("compare")]
    assert values == [9.8, "1>uniform(2,3.5)"]


def test_set_changes_an_environment_parameter_but_no_curriculum(tmp_path):
    (file := tmp_path / "c.yaml").write_text("environment_parameters: {wind: 1, wall: {curriculum: [{}, {}]}}")
    private = PrivateYaml(str(file))
    private.set("wind=-2")
    private.set("environment_parameters.mass=3")
    assert yaml.safe_load(private.text())["environment_parameters"].items() >= {"wind": -2, "mass": 3}.items()
    for assignment in ("wall=1", "wind=much"):
        with pytest.raises(ConfigError, match="--set w"):
            private.set(assignment)


def test_a_run_that_only_played_has_no_rank(run, ask):
    run("trained", more="checkpoint_settings:\n  inference: true\n  resume: true\n")
    run("played", rising(20, 110), more="checkpoint_settings:\n  inference: true\n")
    assert [(row["run"], row["unranked"]) for row in ask.json("compare")] == [
        ("trained", None),
        ("played", "only_played"),
    ]
