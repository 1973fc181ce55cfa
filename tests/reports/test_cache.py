"""What an earlier command has cached changes no answer."""

import os
import random
import shutil
import time

import platformdirs
import pytest
from msgspec import to_builtins
from support.training import rising

from mlagents_monitor.config import load
from mlagents_monitor.reports.best_model import stored_records
from mlagents_monitor.reports.cache import CachedRuns, read_runs
from mlagents_monitor.reports.summary import Summarizer
from mlagents_monitor.results.discovery import locate, scan

NOW = time.time() + 3600


def cache_folder():
    return platformdirs.user_cache_path("mlagents-monitor", appauthor=False)


def only_run(settings):
    root = locate(settings.paths[0])
    [run] = scan(root, root.path, (), print)
    return run


def answer(settings, depth="figures"):
    [reading] = read_runs([only_run(settings)], settings, NOW, depth)
    return ascii(to_builtins(reading.summary, enc_hook=str))


def fresh_answer(settings, depth="figures"):
    location, listing = only_run(settings)
    summary = Summarizer(location, settings, lambda *_: None, depth).summary(listing, [], NOW)
    return ascii(to_builtins(summary, enc_hook=str))


def ready(settings, run=None):
    """Whether a run's summary is cached."""
    location, listing = run or only_run(settings)
    cached = CachedRuns(settings, "figures", NOW)
    records = stored_records({location.path: listing.marks}, settings)[location.path]
    found = bool(cached.summary(cached.stamp(location, listing, records)))
    cached.close()
    return found


@pytest.fixture
def settings(unstarted):
    return load(None, [str(unstarted.results)], str(unstarted.state), use_file=False)


def test_an_unchanged_run_is_not_read_again_and_a_grown_one_is(unstarted, settings):
    trainer = unstarted.trainer().launch().train(rising(20), 5)
    assert not ready(settings)
    answer(settings)
    assert ready(settings)
    trainer.train([100.0] * 3)
    assert not ready(settings)
    assert answer(settings) == fresh_answer(settings)
    trainer.exit()
    assert not ready(settings)


@pytest.mark.parametrize(("seed", "depth"), [(1, "standing"), (2, "figures"), (3, "figures"), (4, "curves")])
def test_after_any_change_the_answer_is_that_of_a_fresh_reading(unstarted, settings, seed, depth):
    chance = random.Random(seed)
    trainer = unstarted.trainer().launch().train(rising(20), 5)

    def a_model():
        return chance.choice(sorted(trainer.folder.glob("*/*.onnx")) or [trainer.folder / "none"])

    def train():
        level = chance.choice([3, 100, 100, 200])
        trainer.train([level + chance.random() for _ in range(chance.randint(1, 15))])

    changes = [
        *[train] * 5,
        trainer.checkpoint,
        lambda: trainer.exit().launch(),
        lambda: trainer.launch(force=True).train(rising(10), 5),
        lambda: a_model().unlink(missing_ok=True),
        lambda: a_model().write_bytes(b""),
    ]
    for change in [*chance.choices(changes, k=20), trainer.exit]:
        change()
        assert answer(settings, depth) == fresh_answer(settings, depth) == answer(settings, depth)


@pytest.mark.parametrize("exits", [True, False])
def test_an_event_file_that_arrives_after_the_models_is_read_anew(unstarted, settings, exits):
    trainer = unstarted.trainer().launch().train([*rising(30), *[5] * 30], 10)
    trainer = trainer.exit() if exits else trainer
    data, stat = trainer.events.read_bytes(), trainer.events.stat()
    for part in (data[: len(data) // 3], data):
        trainer.events.write_bytes(part)
        os.utime(trainer.events, ns=(stat.st_atime_ns, stat.st_mtime_ns))
        assert answer(settings) == fresh_answer(settings)


def test_another_config_is_another_answer(unstarted, settings, tmp_path):
    unstarted.trainer().launch().train(rising(20), 5).exit()
    before = answer(settings)
    (tmp_path / "min.toml").write_text("[[metric]]\ntag = 'Environment/Cumulative Reward'\ngoal = 'min'")
    other = load(str(tmp_path / "min.toml"), settings.paths, str(unstarted.state))
    assert answer(other) == fresh_answer(other) != before


def test_a_kept_model_that_is_deleted_is_missed(watcher, ask):
    watcher.trainer().launch().train(rising(30) + [10.0] * 40, 5, after=watcher.look).exit()
    watcher.look()
    assert ask.json("best", "run")[0]["kept_at"]
    shutil.rmtree(watcher.state / "best")
    assert not ask.json("best", "run")[0]["kept_at"]


@pytest.mark.parametrize("moved", [False, True])
def test_a_change_in_one_runs_kept_models_leaves_the_others_cached(watcher, moved):
    for name in "ab":
        watcher.trainer(name).launch().train(rising(30), 5, after=watcher.look).exit()
        watcher.look()
    settings, root = watcher.settings, locate(str(watcher.results))
    runs = sorted(scan(root, root.path, (), print), key=lambda run: run[0].name)
    model = next((settings.best_folder / "b").rglob("*.onnx"))
    if moved:  # Only its description says whose it is.
        (settings.best_folder / "other").mkdir()
        model = model.parent.rename(settings.best_folder / "other" / model.parent.name) / model.name
    list(read_runs(runs, settings, NOW, "figures"))
    assert [ready(settings, run) for run in runs] == [True, True]
    model.unlink()
    assert [ready(settings, run) for run in runs] == [True, False]


@pytest.mark.parametrize("harm", ["garbage", "cut", "a changed name", "no folder"])
def test_a_damaged_or_unwritable_cache_changes_nothing(unstarted, settings, harm):
    unstarted.trainer().launch().train(rising(20), 5).exit()
    right = answer(settings)
    [file] = cache_folder().iterdir()
    data = file.read_bytes()
    if harm == "no folder":
        shutil.rmtree(cache_folder())
        cache_folder().write_text("")
    else:
        damaged = {"garbage": b"x" * 9000, "cut": data[:5000], "a changed name": data.replace(b"Walker", b"Talker")}
        file.write_bytes(damaged[harm])
    assert [answer(settings) for _ in range(2)] == [right, right]
    assert ready(settings) == (harm != "no folder")


def test_no_cache_is_written_under_a_path(unstarted, settings, monkeypatch):
    for variable in ("XDG_CACHE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(variable, str(unstarted.results / "cache"))
    unstarted.trainer().launch().train(rising(5)).exit()
    assert answer(settings) == fresh_answer(settings) and os.listdir(unstarted.results) == ["run"]
