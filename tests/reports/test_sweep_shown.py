"""What `compare`, `why` and the page say of a sweep."""

import random

import pytest
from support.sweep import tuned
from support.training import rising

from mlagents_monitor.errors import MonitorError
from mlagents_monitor.monitor.launch_claims import Cause, LaunchNote, record_launch
from mlagents_monitor.reports.sweep_effects import effects
from mlagents_monitor.store.sweeps import Sweep, SweepRun, note_sweep


def run(name, rate, batch, estimate, state="completed", **more):
    return SweepRun(str(name), {"learning_rate": rate, "batch_size": batch}, state=state, estimate=estimate, **more)


def grid():
    tried = [(rate, batch, top) for rate, top in ((3e-3, 100), (1e-7, 20)) for batch in (64, 128, 256, 512)]
    runs = [run(at, rate, batch, top - at) for at, (rate, batch, top) in enumerate(tried, 1)]
    for each in runs[-2:]:
        each.state, each.reason = "cut_short", "behind"
    return runs


@pytest.fixture
def swept(unstarted):
    def swept(runs, curve=None, **facts):
        folder = (unstarted.results / "lr").resolve()
        for each in (each for each in runs if each.estimate):
            trainer, began = unstarted.trainer(f"lr/{each.name}"), unstarted.clock.now
            tuned(trainer, **each.settings).train(curve or rising(20, each.estimate)).exit()
            cause = Cause("stopped", stopped_by="sweep", trigger=each.reason) if each.reason else Cause()
            note = LaunchNote(began, trainer.host, trainer.pid, unstarted.clock.now, cause, in_sweep=True)
            record_launch(str(folder / each.name), "1", note)
        note_sweep(Sweep("lr", str(folder), ["batch_size", "learning_rate"], runs, "Walker", "reward", **facts), 0.0)

    return swept


def test_compare_and_the_page_show_the_winner_what_mattered_and_what_was_cut(unstarted, swept, ask):
    swept([*grid(), run(9, 1.0, 64, None, "failed", reason="<b>no port</b>")], winner="1", ties=["2"])
    unstarted.trainer("other").launch().train(rising(20, 50)).exit()
    ask("report", "-o", "page.html")
    page, table = (unstarted.folder / "page.html").read_text("utf-8"), ask.prose("compare")
    for sentence in (
        "The sweep lr chose lr/1, with learning_rate 3e-3 and batch_size 64.",
        "Among its finalists, it could not tell that run from lr/2.",
        "learning_rate seems to matter: 1e-7 gave 13.5 (4 runs), 3e-3 gave 97.5 (4 runs).",
        "512 gave 54 (2 runs). These runs cannot tell that from luck.",
        "Cut short (it was clearly behind the other runs): lr/7 and lr/8.",
    ):
        assert table.count(sentence) == page.count(sentence) == 1
    assert "Failed (<b>no port</b>): lr/9." in table and "Failed (&lt;b&gt;no port" in page
    assert "This table ranks" not in table
    rows = {row["run"]: row.get("sweep") for row in ask.json("compare")}
    assert rows["lr/8"] == {"name": "lr", "state": "cut_short", "reason": "behind", "won": False}
    assert rows["lr/1"]["won"] and rows["other"] is None
    assert "sweep" not in ask.prose("compare", "results/other")
    summary = ask.prose("why", "results")
    assert "The sweep lr chose lr/1, with learning_rate 3e-3 and batch_size 64." in summary
    assert "2 got cut short by a sweep" in summary and "What went wrong" not in summary
    why = "Its sweep cut it short because it was clearly behind the other runs."
    assert why in ask.prose("why", "lr/8") and why in page


def test_a_sweeps_name_stands_for_its_runs_and_in_best_for_its_winner(swept, ask):
    swept([run(1, 3e-3, 64, 90), run(2, 1e-3, 64, 100)], winner="1")
    assert [row["run"] for name in ("lr", "results/lr") for row in ask.json("best", name)] == ["lr/1", "lr/1"]
    assert {row["run"] for row in ask.json("why", "lr")} == {"lr/1", "lr/2"}
    assert "Of 2 runs" in ask.prose("why", "lr") and "lr/2,Walker" in ask.prose("export", "lr")
    assert "The sweep lr chose lr/1" in ask.prose("status")


def test_a_paused_sweep_has_no_best_and_its_runs_do_not_look_crashed(unstarted, swept, ask):
    swept([run(1, 3e-3, 64, 90, "paused", reason="time"), run(2, 1e-3, 64, 10, "cut_short", reason="behind")])
    table = ask.prose("status")
    assert "lr/1 paused" in table and "lr/2 cut short" in table and "The sweep lr is paused." in table
    assert {row["state"] for row in ask.json("status")} == {"ended_early"}
    ask("report", "-o", "page.html")
    page = (unstarted.folder / "page.html").read_text("utf-8")
    assert ">1 paused<" in page and ">1 cut short<" in page and "ended early" not in page + ask.prose("why", "lr/2")
    with pytest.raises(MonitorError, match="The sweep lr has named no winner yet"):
        ask("best", "lr")


def test_a_run_that_was_behind_is_not_to_be_trained_on(swept, ask):
    runs = [
        SweepRun(name, {"buffer_size": 20_000}, estimate=5, reason=why) for name, why in (("1", None), ("2", "behind"))
    ]
    swept(runs, curve=[5, 4, 6] * 3)
    assert [[clue["clue"] for clue in ask.json("why", name)[0]["clues"]] for name in ("lr/1", "lr/2")] == [
        ["few_updates"],
        [],
    ]
    why = ask.prose("why", "lr/2")
    assert "lr/2, Walker: cut short" in why and "no need to train it on" in why and "Try first" not in why


def test_a_lucky_seed_that_leads_the_table_is_explained(swept, ask):
    first = [run(1, 3e-3, 64, 90), run(2, 1e-3, 64, 100)]
    swept([*first, run(3, 3e-3, 64, 85, again_of="1"), run(4, 1e-3, 64, 40, again_of="2")], winner="1")
    table = ask.prose("compare")
    assert "mean of each finalist's seeds. This table ranks single models, so lr/2 may lead here by a lucky" in table
    assert "learning_rate: 1e-3 gave 100, 3e-3 gave 90. Each is one run" in table and "batch_size:" not in table


def test_six_runs_can_show_what_matters():
    runs = [
        run(f"{rate}{size}", rate, size, top + size / 20)
        for rate, top in ((1e-7, 20), (3e-3, 180))
        for size in (64, 128, 256)
    ]
    found = effects(Sweep("lr", "", ["batch_size", "learning_rate"], runs))
    assert [(effect.key, effect.mattered) for effect in found] == [("learning_rate", True), ("batch_size", False)]


def test_scores_that_cannot_be_compared_show_no_effect():
    runs = grid()
    assert not effects(Sweep("lr", "", ["learning_rate"], runs, is_comparable=False))
    runs[0].lesson = 1
    assert not effects(Sweep("lr", "", ["learning_rate"], runs))


def test_a_range_is_shown_in_parts_and_noise_seldom_seems_to_matter():
    chance, mattered = random.Random(1), 0
    for _ in range(40):
        runs = [run(at, at / 1000, 64, chance.gauss(100, 20)) for at in range(1, 13)]
        [effect] = effects(Sweep("lr", "", ["learning_rate", "batch_size"], runs))
        mattered += effect.mattered
    assert [part[:2] for part in effect.parts] == [(0.001, 0.004), (0.005, 0.008), (0.009, 0.012)] and mattered <= 4


def test_a_finalist_and_its_repeats_are_seeds_however_they_end(unstarted, swept, ask):
    swept([run(1, 3e-3, 64, 100), run(2, 3e-3, 64, 10, again_of="1"), run(3, 3e-3, 128, 90)])
    assert {row["run"]: row["group"] for row in ask.json("compare")} == {"lr/1": "A", "lr/2": "A", "lr/3": None}
    assert "the same settings and different seeds" in ask.prose("compare")
