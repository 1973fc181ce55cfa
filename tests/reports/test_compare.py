import codecs
import csv
import io
import random
import re
import time
from pathlib import Path

import pytest
from support.sweep import tuned
from support.training import ELO, GROUP, LESSON, Clock, RealClock, Trainer, rising, status_text

from mlagents_monitor.errors import ConfigError


@pytest.fixture
def run(unstarted):
    def run(name, top=100, behavior="Walker", tags=None, count=20, **settings):
        trainer = tuned(unstarted.trainer(name, behavior=behavior, max_steps=count * 1000), **settings)
        for value in rising(count, top):
            trainer.summary(value, tags=tags and tags(value))
        return trainer.exit()

    return run


def test_runs_are_ranked_with_only_the_settings_that_differ(run, ask):
    run("slow", 50, learning_rate=1e-05, batch_size=512, beta=0.005)
    run("good", 1000, learning_rate=0.0003, batch_size=512, beta=0.005)
    rows = ask.json("compare")
    assert [(row["run"], row["rank"], row["settings"]) for row in rows] == [
        ("good", 1, {"learning_rate": 0.0003}),
        ("slow", 2, {"learning_rate": 1e-05}),
    ]
    title, heading, first, second, basis, last = ask("compare").output.splitlines()
    assert basis == "The models' scores are estimated from the curves."
    assert (title, last) == ("Walker, by reward", "9 other settings are the same.")
    assert [line.split()[-1] for line in (heading, first, second)] == ["learning_rate", "3e-4", "1e-5"]


def test_a_run_in_training_and_a_killed_one_have_settings_too(unstarted, ask):
    tuned(unstarted.trainer("killed"), batch_size=64).train(rising(20))
    tuned(Trainer(unstarted.results / "live", Clock(time.time() - 200)), batch_size=128).train(range(20))
    rows = [(row["state"], row["settings"], row["step_to_90"] is None) for row in ask.json("compare")]
    assert rows == [("running", {"batch_size": 128}, True), ("stalled", {"batch_size": 64}, False)]


def test_the_time_to_most_of_the_gain_leaves_out_the_pause_between_launches(unstarted, ask):
    trainer = unstarted.trainer().launch().train([0, 10, 20, 30, 40]).exit()
    unstarted.clock.advance(86400)
    trainer.launch().train([50, 60, 70, 80, 91] + [100] * 20).exit()
    [row] = ask.json("compare")
    assert (row["step_to_90"], row["seconds_to_90"], row["seconds"]) == (10_000, pytest.approx(100), pytest.approx(300))


def test_behaviors_and_metrics_are_never_ranked_against_each_other(run, ask):
    run("a", 10)
    run("b", 1000, behavior="Worm")
    run("c", tags=lambda value: {ELO: 1200 + value})
    assert sorted((row["run"], row["rank"]) for row in ask.json("compare")) == [("a", 1), ("b", 1), ("c", None)]


def test_it_says_when_the_order_is_within_the_noise(run, ask):
    for name, top in (("a", 100), ("b", 99.5), ("c", 50)):
        run(name, top, seedless=name)
    assert [row["within_noise"] for row in ask.json("compare")] == [False, True, False]
    assert [row["tied"] for row in ask.json("compare")] == [False, True, False]
    assert "a is tied with b: they differ by less than their noise." in ask.prose("compare")


def test_it_says_that_lessons_and_elos_cannot_be_compared(run, ask):
    for lesson in (0, 2):
        run(f"lesson-{lesson}", tags=lambda _, lesson=lesson: {LESSON: lesson})
        run(f"duel-{lesson}", behavior="Boxer", tags=lambda value: {ELO: 1200 + value})
    text = ask.prose("compare")
    assert "were in different lessons" in text and "ELO from different runs is not comparable" in text
    assert "noise" not in text and not any(row["comparable"] or row["group"] for row in ask.json("compare"))


def test_a_run_with_too_little_training_has_no_rank(run, unstarted, ask):
    unstarted.trainer("lucky").launch().train([130]).exit()
    assert [(row["rank"], row["comparable"]) for row in ask.json("compare")] == [(None, False)]
    run("long")
    rows = [(row["run"], row["rank"], row["unranked"]) for row in ask.json("compare")]
    assert rows == [("long", 1, None), ("lucky", None, "too_short")]
    unstarted.trainer("empty").launch()
    text = ask.prose("compare")
    assert "Not ranked: lucky 130" in text and "Too short to rank: lucky." in text
    assert text.endswith("Walker, with no curve: empty.")


def test_a_young_run_with_no_verdict_has_no_rank(run, unstarted, ask):
    run("long")
    unstarted.trainer("young").launch().train([130, 120] * 3).exit()
    assert [(row["run"], row["rank"]) for row in ask.json("compare")] == [("long", 1), ("young", None)]


def test_a_noisy_peak_does_not_win_but_a_noisy_run_that_is_better_does(run, unstarted, ask):
    run("steady", count=60)
    chance = random.Random(1)
    for name, top, winner in (("spiky", 75, "steady"), ("better", 250, "better")):
        unstarted.trainer(name).launch().train([0] + [chance.gauss(value, 50) for value in rising(60, top)]).exit()
        rows = ask.json("compare")
        assert rows[0]["run"] == winner and max(rows, key=lambda row: row["best"])["run"] == name


def test_a_fresh_breakthrough_is_no_fall(unstarted, ask):
    unstarted.trainer().launch().train([1, 1.1] * 14 + [2, 3, 4.2]).exit()
    [row] = ask.json("compare")
    assert row["level"] == row["best"] > 2 and "still improving" in ask.prose("compare")


def test_a_run_whose_good_model_is_gone_wins_nothing_and_its_peak_is_a_note(run, unstarted, ask):
    run("modest", 50)
    trainer = tuned(unstarted.trainer("fell"), 5000)
    for values in (rising(30), *[[40] * 5] * 6):
        trainer.train(values).checkpoint()
    trainer.exit()
    for path in trainer.folder.glob("*/*-30000.*"):
        path.unlink()
    assert [(row["run"], round(row["score"])) for row in ask.json("compare")] == [("modest", 50), ("fell", 40)]
    assert "fell once had a better model" in ask.prose("compare")


def test_a_run_that_never_learned_wins_nothing(run, unstarted, ask):
    unstarted.trainer("flat", max_steps=60_000).launch().train([24, 25] * 30).exit()
    assert not ask.json("compare")[0]["comparable"]
    run("learned", 22)
    assert [(row["run"], row["unranked"]) for row in ask.json("compare")] == [("learned", None), ("flat", "untrained")]


def test_a_run_with_no_model_is_ranked_only_if_none_has_one(run, unstarted, ask):
    for name, top in (("a", 90), ("b", 100)):
        unstarted.trainer(name).launch().train(rising(20, top))
    assert [(row["run"], row["rank"]) for row in ask.json("compare")] == [("b", 1), ("a", 2)]
    run("whole", 80)
    assert [row["unranked"] for row in ask.json("compare")] == [None, "no_model", "no_model"]


def test_each_game_is_ranked_apart_and_a_run_that_began_from_a_model_goes_with_its_origin(unstarted, ask):
    def train(name, values, **settings):
        tuned(unstarted.trainer(name), **settings).train(values).exit()

    train("old", [value - 900 for value in rising(20, 200)])
    train("new-1", rising(20, 3))
    train("tuned", [value - 800 for value in rising(20, 200)], init_path="results/old/Walker/checkpoint.pt")
    train("new-2", rising(20, 2))
    rows = [(row["run"], row["game"], row["rank"]) for row in ask.json("compare")]
    assert rows == [("new-1", 1, 1), ("new-2", 1, 2), ("tuned", 2, 1), ("old", 2, 2)]
    assert "Untrained, old began at -852." in ask.prose("compare")


def test_a_section_that_only_some_runs_have_is_one_difference(run, ask):
    gail = {f"gail.{name}": 0.5 for name in ("gamma", "strength", "learning_rate")}
    run("a", **gail)
    run("b", 90, **gail)
    run("c", 80)
    text = ask.prose("compare")
    assert "gail.gamma" not in text and ("gail=none" in text or "gail.strength" in text)


def test_no_two_columns_and_no_two_rows_have_one_name(run, ask):
    run("monday/run", count=20)
    run("friday/run", count=30)
    text = ask("compare", "results/monday", "results/friday", "--csv").stdout_bytes.decode("utf-8-sig")
    headings, *rows = csv.reader(io.StringIO(text, newline=""))
    assert len(set(headings)) == len(headings) and {row[0] for row in rows} == {"monday/run", "friday/run"}


def test_a_team_that_never_scored_is_listed_below_those_that_did(run, ask):
    run("scored", 10, tags=lambda value: {GROUP: value - 20})
    run("never", 500, tags=lambda _: {GROUP: 0})
    run("silent", 0, tags=lambda _: {GROUP: 0})
    rows = [(row["run"], row["rank"], row["unranked"]) for row in ask.json("compare")]
    assert rows == [("scored", 1, None), ("never", None, "never_scored"), ("silent", None, "never_scored")]
    text = ask.prose("compare")
    assert "Never scored, so not ranked: never and silent." in text and "500" not in text and "by reward" not in text


def test_a_reward_of_zero_throughout_beats_no_negative_one(run, ask):
    run("zero", 0)
    assert ask.json("compare")[0]["rank"] is None and "0 throughout" in ask.prose("compare")
    run("costs", -5)
    assert [(row["run"], row["rank"]) for row in ask.json("compare")] == [("costs", 1), ("zero", None)]


def test_the_ten_best_are_shown_and_the_data_has_all(run, unstarted, ask):
    for number in range(12):
        run(f"r{number:02}", 100 + 10 * number, count=12, beta=0.1 if number else 0.2)
    Trainer(unstarted.results / "new", RealClock()).launch().train([1])
    text = ask.prose("compare")
    assert "r02 " in text and "r01 " not in text and "beta" not in text
    assert re.search(r"3 more runs, from \d+ down \(in training: new\)\. --all shows them\.", text)
    assert all(word in ask.prose("compare", "--all") for word in ("r00", "beta"))
    assert len(ask.json("compare")) == len(ask("compare", "--csv").stdout.splitlines()) - 1 == 13


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("results\\base\\Walker\\checkpoint.pt", "base"),
        ("/home/me/results/sweep/a/Walker/Walker-5000.pt", "sweep/a"),
        ("./out/base/Walker", "base"),
        ("models/good.pt", "good.pt"),
    ],
)
def test_it_shows_what_a_run_began_from_also_after_a_resume(unstarted, ask, path, name):
    trainer = tuned(unstarted.trainer(), init_path=path).train(rising(5)).exit()
    tuned(trainer).train(rising(5)).exit()
    assert ask.json("compare")[0]["began_from"] == name
    heading, row = ask("compare").output.splitlines()[1:3]
    assert (heading.split()[-1], row.split()[-1]) == ("from", name)


def test_the_machine_is_shown_where_there_are_several(run, unstarted, ask):
    run("a")
    assert "gpu-box" not in ask.prose("compare")
    tuned(unstarted.trainer("b", host="laptop", max_steps=20_000)).train(rising(20, 90)).exit()
    assert [line.split()[-1] for line in ask("compare").output.splitlines()[1:4]] == ["machine", "gpu-box", "laptop"]
    assert [row["host"] for row in ask.json("compare")] == ["gpu-box", "laptop"]


def test_many_runs_with_long_names_and_many_settings_fit_80_columns(run, unstarted, ask):
    for number in range(12):
        run(f"{'a-long-name-' * (number % 9)}{number}", count=3, **{f"setting_{n}": number % n for n in range(2, 12)})
    (unstarted.results / "bare").mkdir()
    (unstarted.results / "bare/training_status.json").write_text(status_text([1, 2], behavior="Walker"))
    lines = ask("compare", "--all").output.splitlines()
    assert max(map(len, lines)) <= 80 and "setting_11=7" in " ".join(lines)
    assert any(line.startswith("Unless a run says otherwise: ") for line in lines)


def test_in_the_spreadsheet_a_name_stays_text_and_a_number_a_number(run, ask):
    risky, safe = ["=1+1", "-x", "@a", "007", "1e5", "2-21", "Mar1", "TRUE"], ["3DBall", "é走, two", "run-1", "e"]
    for name in risky + safe:
        run(name, -5, count=2, batch_size=len(name))
    ask("compare", "-o", "runs.csv")
    data = Path("runs.csv").read_bytes()
    assert data == ask("compare", "--csv").stdout_bytes
    assert data.startswith(codecs.BOM_UTF8) and data.endswith(b"\r\n") and b"\r\r" not in data
    rows = list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))
    assert {row["run"] for row in rows} == {*safe, *(f"'{name}" for name in risky)}
    assert all(float(row["best"]) < 0 and int(row["batch_size"]) > 0 for row in rows)


def test_runs_of_one_name_are_told_apart_by_their_folders(run, ask):
    run("monday/run", 10)
    run("friday/run", 100)
    lines = ask("compare", "results/monday", "results/friday").output.splitlines()
    assert [line.split()[0] for line in lines if "completed" in line or "levelled" in line] == [
        "friday/run",
        "monday/run",
    ]


def test_each_run_has_its_verdict(unstarted, ask):
    curves = {"level": rising(60), "fell": rising(40) + [0] * 20, "flat": [1, 1.1] * 30, "rose": range(60)}
    for name, values in curves.items():
        unstarted.trainer(name, max_steps=60_000).launch().train(values).exit()
    for name, gap in (("soon", 10), ("late", 300)):
        Trainer(unstarted.results / name, Clock(time.time() - 60 * gap)).launch().train(rising(60), gap=gap)
    lines = {line.split()[0]: line for line in ask("compare").output.splitlines()[::-1] if line.strip()}
    verdicts = {"level": "levelled off", "fell": "collapsed", "flat": "never learned", "rose": "still improving"}
    for name, verdict in (verdicts | {"soon": "training", "late": "levelled off*"}).items():
        assert verdict in lines[name]


def test_a_stat_that_should_be_low_ranks_the_lowest_first_in_its_own_sign(unstarted, ask):
    watcher = unstarted.start("[[metric]]\ntag = 'Stats/Crashes'\ngoal = 'min'")
    for name, floor in (("careful", 2), ("wild", 7)):
        trainer = tuned(watcher.trainer(name), 5000)
        for count, crashes in enumerate([30, 25, 20, 15, 10] + [floor] * 20 + [40] * 20, 1):
            trainer.summary(1, tags={"Stats/Crashes": crashes})
            if count % 5 == 0:
                trainer.checkpoint()
            if name == "careful":
                watcher.look()
        trainer.exit()
    careful, wild = ask.json("compare")
    assert (careful["run"], careful["metric"], careful["best"], careful["level"]) == ("careful", "Stats/Crashes", 2, 40)
    assert (careful["best_model"]["score"], careful["lost_model"], careful["step_to_90"]) == (2, None, 6000)
    assert (wild["best"], wild["best_model"]["score"], wild["lost_model"]["score"]) == (7, 40, 7)
    assert "Walker, by Stats/Crashes (lower is better)" in ask.prose("compare")


def test_the_table_and_the_data_agree_on_nan_and_on_a_run_that_is_too_young_for_a_verdict(unstarted, ask):
    unstarted.trainer("nan").launch().train(rising(20) + [float("nan")] * 10).exit()
    Trainer(unstarted.results / "young", RealClock()).launch().train([1] * 6)
    assert "gave NaN" in ask("compare", "results").stdout
    assert [row["verdict"] for row in ask.json("compare", "results")] == ["collapsed", None]
    assert "verdict" not in ask.json("status", "results/young")[0]["behaviors"][0]


@pytest.mark.parametrize(
    ("command", "name"), [("report", "walk.yaml"), ("compare", "page.html"), ("compare", "a.xlsx")]
)
def test_a_file_of_another_kind_is_not_overwritten(unstarted, ask, command, name):
    unstarted.trainer().launch().train(rising(5)).exit()
    Path(name).write_text("mine")
    with pytest.raises(ConfigError, match="Give -o another name"):
        ask(command, "-o", name)
    assert Path(name).read_text() == "mine"


def test_a_runs_name_in_place_of_its_folder_gets_a_hint(unstarted, ask):
    unstarted.trainer("worm").launch()
    with pytest.raises(ConfigError, match=r"Did you mean .*results.worm\?"):
        ask("compare", "worm")
