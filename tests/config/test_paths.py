"""Paths as people type them, and the state folder that follows from them."""

import os
from pathlib import Path

import pytest
from support.monitors import registered

from mlagents_monitor.config import load, settings, values
from mlagents_monitor.errors import ConfigError
from mlagents_monitor.monitor.running import take_up_config
from mlagents_monitor.store import Runs


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """Each system has only one of the two variables."""
    monkeypatch.delenv("HOME" if os.name == "nt" else "USERPROFILE", raising=False)
    monkeypatch.setenv("USERPROFILE" if os.name == "nt" else "HOME", str(tmp_path / "me"))
    for place in ("config", "state"):
        monkeypatch.setattr(f"platformdirs.user_{place}_path", lambda *_, place=place, **__: tmp_path / place)
    monkeypatch.chdir(tmp_path)


def folders(*names):
    for name in names:
        Path(name).mkdir(parents=True)
    return tuple(map(os.path.abspath, names))


def watched_since(settings, now):
    """Starts a monitor's state, and gives the time since which it has watched."""
    with registered(settings) as database:
        take_up_config(settings, database)
        Runs(database).add_root("runs", now)
        return Runs(database).since("runs")


@pytest.mark.parametrize("home", ["~", "$HOME", "${HOME}", "%USERPROFILE%", "%userprofile%", "$env:USERPROFILE"])
@pytest.mark.parametrize("slash", ["/", "\\"])
def test_the_home_folder_is_known_by_every_shells_name(loaded, tmp_path, home, slash):
    typed, meant = f"{home}{slash}runs", tmp_path / "me/runs"
    assert load(paths=[typed]).paths == loaded(f"paths = '{typed}'").paths == (str(meant),)
    assert loaded(f"state_dir = '{typed}'").state_dir == meant


def test_an_actions_program_is_expanded_like_any_path(loaded, tmp_path):
    [action] = loaded("[[action]]\non = 'died'\ncommand = ['%USERPROFILE%/bin/next', '$HOME']").actions
    assert (Path(action.program), action.command[1]) == (tmp_path / "me/bin/next", "$HOME")


def test_any_variable_is_expanded_and_one_that_is_not_set_is_named(monkeypatch):
    monkeypatch.setenv("SCRATCH", os.path.abspath("big disk"))
    assert load(paths=["$SCRATCH/a", "%SCRATCH%/a"]).paths == (os.path.abspath("big disk/a"),)
    with pytest.raises(ConfigError, match="variable NO_SUCH_THING, which is not set"):
        load(paths=["$NO_SUCH_THING/a"])


@pytest.mark.parametrize("name", ["$HOME", "%USERPROFILE%", "~/runs", "~old", "!new", "a\u00a0b", "[1]", "50% of $5"])
def test_a_folder_that_really_has_such_a_name_is_taken(name):
    made = folders(name)
    assert load(paths=[name]).paths == made


def test_a_folder_named_like_a_variable_may_lack_its_results_yet():
    folders("cost$saving")
    assert load(paths=["cost$saving/results"]).paths == (os.path.abspath("cost$saving/results"),)


@pytest.mark.skipif(os.name == "nt", reason="Windows allows no * in a name")
def test_a_folder_that_really_has_a_star_is_no_pattern():
    star, _ = folders("a*", "ab")
    assert load(paths=["a*"]).paths == (star,)


def test_a_star_stands_for_folders_and_status_files():
    one, two, _, _ = folders("[x]/sweep-1", "[x]/sweep-2", "[x]/other", "[x]/sweep-2/inner")
    for name in ("sweep-1.meta", "sweep-3.json"):
        Path("[x]", name).touch()
    assert load(paths=["[x]/sweep-*"]).paths == (one, two, os.path.abspath("[x]/sweep-3.json"))
    assert load(paths=["*/sweep-?"]).paths == (one, two)
    assert load(paths=["[x]/**"]).paths == (os.path.abspath("[x]"),)


def test_a_star_for_one_place_must_match_one(tmp_path):
    one, _ = folders("sweep-1", "sweep-2")
    assert values.path("s*1", "--state-dir", tmp_path) == Path(one)
    with pytest.raises(ConfigError, match="matches 2"):
        values.path("sweep-*", "--state-dir", tmp_path)


def test_the_state_of_a_star_stays_when_more_matches_it():
    before = load(paths=["sweep-*"])
    folders("sweep-1")
    assert load(paths=["sweep-*"]).config_id == before.config_id


def test_a_new_config_carries_on_with_the_state_of_a_watch_that_had_none(loaded):
    watched_since(load(paths=["runs"]), 1)
    assert watched_since(loaded("paths = ['runs', 'more']"), 2) == 1
    assert watched_since(loaded("paths = 'moved'"), 3) == 1
    Path("second.toml").write_text("paths = 'runs'")
    assert watched_since(load("second.toml"), 4) == 4


def test_a_config_that_has_a_state_keeps_it(loaded):
    watched_since(loaded("paths = 'runs'"), 1)
    watched_since(load(paths=["runs"], use_file=False), 2)
    assert watched_since(loaded("paths = 'runs'"), 3) == 1


def test_a_service_that_names_a_released_folder_gets_the_one_state():
    assert load(state_dir=str(settings.state_root() / "0123abcd")).state_dir == load().state_dir
