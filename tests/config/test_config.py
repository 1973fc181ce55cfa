import os

import pytest

from mlagents_monitor.config import destinations, load, values
from mlagents_monitor.errors import ConfigError
from mlagents_monitor.tracking.kinds import ALERTS

CLEAN = """paths = ["runs/ppo"]
stall_after = "10m"
[[destination]]
name = "phone"
url = "json://127.0.0.1/s3cret"
events = ["ended_early"]
"""


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("stall_after", "Stall-After").replace("destination", "Destination").replace("10m", "10 Min"),
        CLEAN.replace('["runs/ppo"]', "'runs\\ppo'"),
        CLEAN.replace("[[destination]]", "[destination]").replace('["ended_early"]', '"Ended Early"'),
        CLEAN.replace('"10m"', "600"),
        CLEAN.replace('"10m"', '"600"'),
        CLEAN.replace("10m", "10\u00a0min").replace("s3cret", "s3cret\u200b") + "# A\u00a0comment",
    ],
    ids=["BOM", "CRLF", "letter case", "backslashes", "single", "seconds", "quoted seconds", "pasted text"],
)
def test_a_file_as_people_type_it_reads_as_the_clean_one(loaded, saved):
    typed, clean = loaded(saved), loaded(CLEAN)
    assert (typed.paths, typed.stall_after, destinations(typed)) == (clean.paths, 600, destinations(clean))


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("stal_after = '1m'", "unknown key 'stal_after'. Did you mean 'stall_after'?"),
        ("[regression]\npoll = '1m'", "Move it above the first [table]"),
        ("poll = 'soon'", "poll: 'soon' is not a duration"),
        ("poll = '-5m'", "poll: '-5m' is not a duration"),
        ("poll = nan", "is not a duration"),
        ("poll = 5m", "text needs quotes"),
        ("poll = '1s'\nPOLL = '2s'", "is there twice"),
        ("[regression]\nsensitivity = 0", "regression.sensitivity"),
        ("[[override]]\nthreshold = 'a lot'", "override[0].threshold"),
        ("[best_model]\nmax_size = 'big'", "best_model.max_size"),
        ('paths = ["C:\\Users\\me"]', "single quotes"),
        ('paths = ["runs\\test\\new"]', "single quotes"),
        (CLEAN.encode("utf-16"), "Save it as UTF-8"),
        (CLEAN.replace("ended_early", "regresion"), "Did you mean 'regression'?"),
        (CLEAN.replace("url =", "url_env ="), "destination[0].url_env"),
        (CLEAN.replace("url =", "url_file ="), "destination[0].url_file"),
        (CLEAN + "url_env = 'X'", "exactly one of"),
        (CLEAN + CLEAN[CLEAN.index("[[") :], "'phone' is there twice"),
        ("a = " + "[\n" * 5000, "config.toml: "),
        (f"```toml\n{CLEAN}```", "code fence"),
        (f"{CLEAN}~~~\n", "code fence"),
        (CLEAN.replace("url =", "url\u00a0="), "a no-break space (U+00A0)"),
        (CLEAN.replace("\nname", "\n\u200bname"), "zero width space"),
        ("paths = 'my\u00a0runs/ppo'", "no-break space"),
        ("paths = '\u202aruns'", "U+202A"),
        ("paths = ['runs', '!runs/old']", "set `exclude`"),
        ("paths = $HOME/runs", "text needs quotes"),
        ("stall_after: 10m", "not YAML"),
        ("[regression]\nsensitivity = 0,5", "with no comma"),
        ("[[metric]]\ntarget = '1,000'", "metric.target: '1,000' is not a number"),
        ("[regression]\nsensitivity = '20'", "regression.sensitivity"),
        ("[best_model]\nkeep = 'maybe'", "neither true nor false"),
        (CLEAN.replace("ended_early", "!checkpont"), "Did you mean 'checkpoint'?"),
        ("#" * 300_000, "over the limit"),
    ],
    ids=lambda value: ascii(value[:24]) if isinstance(value, str) else "bytes",
)
def test_a_fault_is_named_and_the_secret_is_not(loaded, content, said):
    with pytest.raises(ConfigError) as caught:
        destinations(loaded(content))
    assert said in str(caught.value) and "s3cret" not in str(caught.value)


def test_flags_override_the_file(loaded):
    settings = loaded(CLEAN, paths=["other"], stall_after="1h")
    assert (settings.paths, settings.stall_after) == ((os.path.abspath("other"),), 3600)
    assert [target.url for target in destinations(settings, ["json://127.0.0.1/b"])] == ["json://127.0.0.1/b"]


def test_a_url_comes_from_the_environment_or_a_file(loaded, tmp_path, monkeypatch):
    monkeypatch.setenv("HOOK", "json://127.0.0.1/a")
    (tmp_path / "url.txt").write_bytes(b"\xef\xbb\xbfjson://127.0.0.1/b\r\n")
    found = destinations(loaded("[[destination]]\nurl_env = 'HOOK'\n[[destination]]\nurl_file = 'url.txt'"))
    assert [target.url for target in found] == ["json://127.0.0.1/a", "json://127.0.0.1/b"]
    assert "127.0.0.1" not in repr(found)


def test_all_configs_share_one_state(loaded, tmp_path):
    (tmp_path / "other.toml").write_text("")
    assert loaded("").state_dir == loaded("", paths=["x"]).state_dir == load(str(tmp_path / "other.toml")).state_dir


def test_state_inside_a_watched_folder_is_refused(loaded):
    with pytest.raises(ConfigError, match="inside the watched"):
        loaded("paths = '.'\nstate_dir = 'state'").refuse_writing_under_runs()


def test_a_windows_path_is_taken_on_windows_and_explained_elsewhere(loaded):
    if os.name == "nt":
        assert loaded("paths = ['C:\\runs\\a b', 'c:/runs/c']").paths == ("C:\\runs\\a b", "c:\\runs\\c")
    else:
        with pytest.raises(ConfigError, match="is a Windows path"):
            loaded("paths = 'C:\\runs'")


def test_numbers_and_truths_are_read_in_quotes_and_names_without(loaded):
    clean = "exclude = ['2024']\n[regression]\nsensitivity = 2\n[best_model]\nkeep = false\n[[bound]]\ntag = 'a'\n"
    typed = clean.replace("'2024'", "2024").replace("= 2\n", "= '2'\n").replace("false", "'False'")
    limits = "min = {}\nmax = {}"
    assert loaded(typed + limits.format("' \u22120.5'", "'1e3'")) == loaded(clean + limits.format(-0.5, 1000))


@pytest.mark.parametrize(
    ("patterns", "chosen"),
    [
        (["!scratch-*"], ["worm-1", "worm-2"]),
        (["worm-*", "!*-2"], ["worm-1"]),
        (["!*-2", "WORM-*"], ["worm-1"]),
        (["!worm-1", "! worm-2"], ["scratch-1"]),
        ([], []),
    ],
)
def test_a_pattern_with_an_exclamation_mark_leaves_out(patterns, chosen):
    assert [run for run in ("worm-1", "worm-2", "scratch-1") if values.matches(run, tuple(patterns))] == chosen


def test_an_event_can_be_left_out(loaded):
    [target] = destinations(loaded(CLEAN.replace("ended_early", "!checkpoint")))
    assert set(ALERTS) - set(target.events) == {"checkpoint"}


def test_an_excluded_folder_takes_its_runs_along(loaded):
    settings = loaded("exclude = ['old/', '!old/good']")
    assert [run for run in ("old", "old/a", "old/good", "older") if settings.excludes(run)] == ["old", "old/a"]


def destination_with(folder, keys):
    (folder / "one.toml").write_text(f"[[destination]]\nurl = 'json://127.0.0.1'\n{keys}")
    return destinations(load(str(folder / "one.toml")))[0]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        *((line, "unit") for line in ("digest = '8'", "digest = 8", "digest = '0800'", "digest = '8h30'")),
        *((line, "unit") for line in ("remind = 4", "remind = '1.5'")),
        ("remind = '2:00'", "hours and minutes"),
    ],
)
def test_a_digest_or_reminder_whose_unit_is_not_clear_is_refused(tmp_path, line, cause):
    with pytest.raises(ConfigError, match=f"{line.split()[0]}: .*{cause}.*Write"):
        destination_with(tmp_path, line)


def test_leaving_out_one_kind_beside_a_digest_brings_no_checkpoints_back(tmp_path):
    events = destination_with(tmp_path, "digest = '08:00'\nevents = '!lesson'").events
    assert "died" in events and not {"checkpoint", "lesson"} & set(events)
    assert "checkpoint" in destination_with(tmp_path, "digest = '08:00'\nevents = ['*', '!lesson']").events


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("digest = 08:00:00", "digest = '08:00'"),
        ("digest = '08\uff1a00'", "digest = '08:00'"),
        ("quiet = '23\uff1a00\uff5e07\uff1a00'", "quiet = '23:00-07:00'"),
        ("events = ['regression, died']", "events = ['regression', 'died']"),
    ],
)
def test_a_destination_typed_another_clear_way_is_the_same(loaded, typed, clean):
    head = "[[destination]]\nurl = 'json://127.0.0.1'\n"
    assert destinations(loaded(head + typed)) == destinations(loaded(head + clean))


def test_a_table_that_is_pasted_in_a_second_time_gets_a_hint(loaded):
    with pytest.raises(ConfigError, match="under the first one"):
        loaded("[regression]\n[regression]\nsensitivity = 2")
