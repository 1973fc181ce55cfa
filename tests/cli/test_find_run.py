import pytest
from support.command import linux_only
from support.training import Clock, Trainer

from mlagents_monitor.cli.runs import find_run
from mlagents_monitor.config import load
from mlagents_monitor.errors import ConfigError


@pytest.fixture
def find(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("a/worm-3", "a/sweep/one", "a/twin", "b/twin", "elsewhere/far"):
        Trainer(tmp_path / folder, Clock()).launch()
    (tmp_path / "config.toml").write_text('paths = ["a", "b", "missing"]')
    return lambda name: find_run(load("config.toml"), name)[0]


@pytest.mark.parametrize("typed", ["sweep/one", "sweep\\one", "Sweep/One/", "a/sweep/one", "a/sweep/one/run_logs"])
def test_a_run_is_found_by_its_name_or_its_folder(find, tmp_path, typed):
    assert find(typed)[:2] == (str((tmp_path / "a/sweep/one").resolve()), "sweep/one")


def test_a_folder_outside_the_paths_is_a_run_too(find):
    assert find("elsewhere/far").name == "far"


@linux_only("Windows lets few users make a link")
def test_a_linked_run_is_named_by_its_link(find, tmp_path):
    (tmp_path / "a/near").symlink_to(tmp_path / "elsewhere/far")
    assert find("near") == find("a/near") == (str(tmp_path / "elsewhere/far"), "near", None)


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("twin", "could be .*twin or .*twin"),
        ("worm3", "Did you mean 'worm-3'"),
        ("one", "Did you mean 'sweep/one'"),
        ("a", "not a run's folder"),
        ("sweep", "'sweep' is not a run's folder, but holds runs"),
        ("worm-*", "there is no run"),
        ("", "empty"),
    ],
)
def test_a_name_that_fits_no_one_run_is_refused(find, typed, words):
    with pytest.raises(ConfigError, match=words):
        find(typed)


def test_a_name_never_means_another_projects_run(find, tmp_path, monkeypatch):
    for name in ("worm-3", "own"):
        Trainer(tmp_path / "project/results" / name, Clock()).launch()
    (tmp_path / "project/Assets").mkdir()
    monkeypatch.chdir(tmp_path / "project/Assets")
    settings = load(str(tmp_path / "config.toml"))
    with pytest.raises(ConfigError, match=r"could be .*a.worm-3 or .*results.worm-3"):
        find_run(settings, "worm-3")
    assert find_run(settings, "own")[0].path == str((tmp_path / "project/results/own").resolve())
