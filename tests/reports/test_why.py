import json
import tarfile

import pytest
from support.training import Clock, Trainer, rising


@pytest.fixture
def planted(home, data):
    with tarfile.open(data / "planted.tar.xz") as archive:
        for member in archive:
            if member.isfile():
                (home.folder / member.name).parent.mkdir(parents=True, exist_ok=True)
                (home.folder / member.name).write_bytes(archive.extractfile(member).read())
    return json.loads((home.folder / "faults.json").read_text())


def said(home, *arguments):
    return " ".join(home.run("why", *arguments).out.split())


def test_each_planted_fault_is_named_first_and_no_other_run_has_a_clue(home, planted):
    rows = {row["run"]: row["clues"] for row in home.json("why")}
    assert {run: clues[0]["clue"] if clues else None for run, clues in rows.items()} == {
        run: fault["clue"] for run, fault in planted.items()
    }
    assert rows["pole-12"][0]["try"] == {"normalize": True} and rows["pole-12"][0]["command"].endswith("=pole-12-new")
    assert rows["pole-05"][0]["try"] is None and rows["pole-05"][0]["evidence"]["reward"] == 0
    assert rows["pole-02"][0]["command"].startswith("mlagents-monitor run --from-best --set max_steps=60000 -- ")


def test_a_run_with_no_clue_gets_what_the_files_show_and_a_better_run_beside_it(home, planted):
    text = said(home, "pole-06")
    assert "The trainer made about 38 ordinary updates" in text and "Check in Unity" in text
    assert "An earlier run did better: pole-" in text and "pole-13" not in text  # Its rewards are of another game.
    home.run("report", "-o", "page.html")
    page = " ".join((home.folder / "page.html").read_text("utf-8").split())
    assert text[text.index("An earlier run") : text.index(" Check in Unity")] in page


def test_a_behavior_of_an_earlier_launch_is_explained_too(home):
    clock = Clock()
    for name in ("Older", "Middle", "New"):
        Trainer(home.results / "run", clock, behavior=name, pid=len(name) + ord(name[0])).launch().train(rising(9))
    assert sorted(row["behavior"] for row in home.json("why", "results/run")) == ["Middle", "New", "Older"]


def test_a_name_that_is_no_run_is_an_error(home):
    Trainer(home.results / "worm", Clock()).launch()
    assert "Did you mean 'worm'?" in home.run("why", "wurm", code=2).err


def test_a_collapse_comes_with_what_else_moved_then(home):
    trainer = Trainer(home.results / "run", Clock())
    trainer.settings = b"\tbeta:\t0.005\n"
    trainer.launch().train(rising(30), 5).exit()
    trainer.settings = b"\tbeta:\t0.5\n"
    trainer.launch()
    for _ in range(12):
        trainer.summary(1, tags={"Policy/Entropy": 3.0})
    text = said(home, "run")
    assert "It was resumed at step 30k, now with beta 0.5. - The entropy rose from 1.4 to 3." in text
    assert "does not prove a cause" in text and "mlagents-monitor run --from-best -- " in text
    assert "The drop came right at the resume at step 30k." in text


@pytest.mark.parametrize("name", ["lr$high", "a$PATH", "5%to%9"])
def test_a_name_is_not_read_as_a_variable(home, name):
    Trainer(home.results / name, Clock()).launch().train(rising(9))
    assert [row["run"] for row in home.json("why", name)] == [name]


def test_a_collapse_whose_only_model_is_the_last_is_not_sent_back_to_it(home):
    Trainer(home.results / "run", Clock()).launch().train(rising(30) + [40] * 10).exit()
    text = said(home, "run")
    assert "collapsed" in text and text.endswith("If not, start a new run.")


def test_a_collapse_that_only_the_verdict_of_an_ended_run_shows_gets_advice(home):
    noisy = [level + 26 * (-1) ** at for at, level in enumerate([*range(0, 100, 4), *range(100, 0, -4)])]
    Trainer(home.results / "run", Clock()).launch().train(noisy, 10).exit()
    text = said(home, "run")
    assert "collapsed" in text and "Try first: check whether the game changed" in text and "not sure" not in text
