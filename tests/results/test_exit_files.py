import pytest

from mlagents_monitor.results.exits import Configuration, read_configuration

ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(200))


@pytest.mark.parametrize(
    ("text", "max_steps"),
    [
        ("behaviors: {A: {max_steps: 5.0e5}}", {"A": 500_000}),
        ("behaviors:\n  A: &same\n    max_steps: 7\n  B: *same\n", {"A": 7, "B": 7}),
        ("behaviors:\n  A: !!python/object/apply:os.abort\n    max_steps: 7\n", {"A": 7}),
        (ALIASES + "behaviors: {A: {max_steps: *a200}, B: {max_steps: 7}}", {"B": 7}),
        ("behaviors: {A: {max_steps: 7}}\n" + "# filler\n" * 150_000 + "[", {"A": 7}),
        ("- " * 5000 + "x", {}),
        ("behaviors: [1, 2]", {}),
        ("behaviors: {A: \0", {}),
    ],
    ids=["flow", "alias", "python tag", "many aliases", "past the limit", "deep", "a list", "broken"],
)
def test_the_configuration_is_read_as_yaml_and_does_no_harm(tmp_path, text, max_steps):
    (tmp_path / "configuration.yaml").write_text(text)
    assert read_configuration(str(tmp_path)) == Configuration(max_steps)


@pytest.mark.parametrize(("table", "inference"), [("checkpoint_settings", True), ("environment_parameters", False)])
def test_only_the_trainers_own_key_marks_an_inference(tmp_path, table, inference):
    (tmp_path / "configuration.yaml").write_text(f"{table}:\n  inference: true\n")
    assert read_configuration(str(tmp_path), max_steps_known=True).inference == inference
