import shutil

from support.training import REWARD, Clock, Trainer, rising

from mlagents_monitor.cli.config_lines import in_force
from mlagents_monitor.config import destinations, load

CONFIG = """
paths = ["res*", "later-*"]
exclude = "scratch-*"
plateau.patience = "5M"
report.file = "report.html"
prometheus.file = "runs.prom"
override = [{runs = "slow-*", stall_after = "1h", patience = "2h"}]
metric = [{tag = "Environment/Cumulative Rewrad", goal = "min", target = 0.5, behaviors = "Walker"}]
bound = [{tag = "Environment/Cumulative Reward", min = 0, max = 9}]
[[destination]]
name = "phone"
url = "json://127.0.0.1/s3cret"
events = ["*", "!lesson"]
quiet = "11pm-7am"
digest = "8:00"
remind = "2h"
"""


def test_check_shows_all_that_is_in_force_and_the_newest_runs_tags(home):
    for name, time in (("old", 1.70e9), ("new", 1.71e9), ("scratch-1", 1.72e9)):
        Trainer(home.results / name, Clock(time)).launch().train(rising(3))
    home.config.write_text(CONFIG)
    settings = load(str(home.config))
    lines = [f"{label}|{text}" for label, text in in_force(settings, destinations(settings), None)]
    expected = [
        f"watches|{home.folder / 'res*'} (2 runs: new, old)",
        f"watches|{home.folder / 'later-*'} (nothing matches it yet)",
        "excludes|scratch-* (1 run: scratch-1)",
        "stalls|after 1 h, for runs slow-*",
        "plateau|after 5M steps with no gain",
        "plateau|after 2 h with no gain, for runs slow-*",
        "metric|Environment/Cumulative Rewrad: less is better, target 0.5, for behaviors Walker",
        f"bound|{REWARD}: at least 0 and at most 9",
        f"report|{home.folder / 'report.html'}",
        f"prometheus|{home.folder / 'runs.prom'}",
        "tells|phone: every alert but lesson, about every run; quiet 23:00-07:00; a digest at 08:00; reminds every 2 h",
        "tags|Walker in new, the newest run:",
        f"|  {REWARD}",
        f"NOT FOUND|Walker in new has no tag 'Environment/Cumulative Rewrad'. Did you mean '{REWARD}'?",
    ]
    assert [line for line in lines if line in expected] == expected


def test_alerts_that_wait_for_a_name_that_is_gone_are_shown(home, data):
    home.state.mkdir()
    shutil.copy(data / "format-1/state.sqlite3", home.state)
    said = home.run("check", "--config", home.config, "--state-dir", home.state).out
    assert "3 alerts for phone, but no destination has this name now" in said


def test_a_key_with_no_words_of_its_own_is_shown_as_it_is_set(tmp_path):
    (tmp_path / "set.toml").write_text("stuck_after = 120\nkeep_journal = '30d'\npoll = '5s'")
    lines = in_force(load(str(tmp_path / "set.toml")), [], None)
    assert [text for label, text in lines if label == "sets"] == ['stuck_after = "2m"']
