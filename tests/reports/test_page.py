"""What the report says, and which points it holds."""

import html
import json
import random
import re
import time
from pathlib import Path

import pytest
from support.sweep import tuned
from support.training import ENTROPY, LESSON, REWARD, Clock, Trainer, rising

from mlagents_monitor.errors import ConfigError, MonitorError
from mlagents_monitor.monitor.launch_claims import Cause, LaunchNote, record_launch
from mlagents_monitor.reports.curves import MOST_POINTS, MOST_STATS
from mlagents_monitor.tracking.facts import Recovery, Restart


@pytest.fixture
def report(ask):
    """Gives the only run's story, as pairs of a sentence and its time, and the data for its charts."""

    def report():
        ask("report", "-o", "out/page.html")
        text = Path("out/page.html").read_text("utf-8")
        story = re.findall("<li>(.*?) <small>(.*?)</small>", text)
        data = json.loads(re.search('<script type="application/json">(.*?)</script>', text)[1])
        return [(html.unescape(sentence), when) for sentence, when in story], data

    return report


def unpacked(text):
    points, step, gap = {}, 0, 0
    for piece in text.split():
        *change, value = piece.split(":")
        gap = int(change[0]) if change else gap
        points[step := step + gap] = float(value)
    return points


def test_every_point_of_a_long_run_was_logged_and_no_spike_is_lost(unstarted, report):
    chance, trainer = random.Random(1), unstarted.trainer(max_steps=10**8).launch()
    logged = {step: chance.randrange(1000) for step in range(1000, 1_301_000, 1000)} | {77_000: -9000, 78_000: 9000}
    for value in logged.values():
        trainer.summary(value, tags={"Game/Goals": value / 2})
    stats = report()[1]["stats"]
    shown = unpacked(stats[REWARD])
    assert 500 < len(shown) <= MOST_POINTS and shown.items() <= logged.items()
    assert {1000, 77_000, 78_000, 1_300_000} <= shown.keys()
    assert unpacked(stats["Game/Goals"]) == {step: value / 2 for step, value in shown.items()}
    assert set(unpacked(stats[ENTROPY]).values()) == {1.4}


def test_many_stats_of_the_game_leave_room_for_the_trainers(unstarted, report):
    trainer = unstarted.trainer().launch()
    trainer.summary(1, tags={f"Game/{number}": 1 for number in range(99)} | {"Losses/Value Loss": 2})
    stats = report()[1]["stats"]
    assert len(stats) == MOST_STATS + 1 and "Losses/Value Loss" in stats
    assert "more stats than the page can show" in Path("out/page.html").read_text("utf-8")


def test_the_story_is_in_step_order_with_times_and_its_sentences_explain_the_marks(unstarted, report):
    trainer = unstarted.trainer(max_steps=90_000).launch()
    for lesson, values in enumerate((rising(20), rising(25) + [0] * 5 + [100] * 10)):
        for value in values:
            trainer.summary(value, tags={LESSON: lesson})
    trainer.exit().launch().train([100] * 30, 10).exit()
    story, data = report()
    told = " ".join(sentence for sentence, _ in story)
    assert re.search("began.*lesson changed at step 21k.*fell at step 46k.*resumed at step 60k.*Reached step 90k", told)
    assert all(re.fullmatch(r"\d+ \w+ \d{4}, \d\d:\d\d UTC[-+\d:]*", when) for _, when in story)
    assert {"lesson", "fall", "resume"} <= {kind for kind, *_ in data["marks"]} and LESSON in data["stats"]
    assert {text for *_, text in data["marks"]} <= {"\n".join(moment) for moment in story}


def test_the_story_says_from_where_the_best_counts_after_a_changed_environment(unstarted, report):
    unstarted.trainer().launch().train(rising(30)).exit().launch().train([*[20] * 60, *range(20, 40)]).exit()
    told = " ".join(sentence for sentence, _ in report()[0])
    assert "and stayed down. The best level counts only from there." in told and "was down until" not in told


@pytest.mark.parametrize("then", [[], [0] * 30])
def test_a_plateau_ends_with_the_curve_or_at_a_fall(unstarted, report, then):
    trainer = unstarted.trainer(max_steps=10**7).launch().train(rising(30) + [100] * 170 + then, gap=100)
    trainer.step = 9_000_000
    trainer.exit()
    [until] = [until for kind, _, until, _ in report()[1]["marks"] if kind == "plateau"]
    assert 200_000 <= until <= 201_000


def test_a_last_launch_that_saved_at_step_0_does_not_end_the_story_there(unstarted, report):
    trainer = unstarted.trainer().launch().train(rising(20))
    trainer.launch().step = 0
    trainer.exit()
    assert "at step 20k" in report()[0][-1][0]


def test_the_story_has_a_restart_with_what_it_abandoned_and_says_stopped_of_a_run_that_was(unstarted, report):
    def ends(outcome):
        host, pid = trainer.events.name.split(".")[4:6]
        record_launch(str(trainer.folder), str(began), LaunchNote(began, host, int(pid), trainer.clock.now, outcome))

    began, trainer = unstarted.clock.now, unstarted.trainer().launch().train(rising(30) + [0] * 10, 10).exit()
    restart = Restart(1, 3, "regression", 30_000, "Walker-30000.onnx", {"learning_rate": 1.5e-4})
    ends(Cause("stopped", stopped_by="recover", recovery=Recovery([restart], goes_on=True)))
    unstarted.clock.advance(60)
    began, trainer.launch().step = unstarted.clock.now, 30_000
    trainer.train([100] * 15).exit()
    ends(Cause("stopped", stopped_by="stop"))
    story, data = report()
    told = " ".join(sentence for sentence, _ in story)
    assert "restarted it (1 of 3) from step 30k (Walker-30000.onnx), with learning_rate 1.5e-4." in told
    assert "from step 31k to 40k was abandoned" in told
    assert "resumed" not in told and "crashed" not in told and story[-1][0].startswith("Stopped at step 45k")
    assert unpacked(data["abandoned"][0][REWARD]) == dict.fromkeys(range(31_000, 41_000, 1000), 0)
    assert unpacked(data["stats"][REWARD])[35_000] == 100


def test_a_clue_is_on_the_runs_view_and_needs_attention_while_it_trains(unstarted, ask):
    trainer = Trainer(unstarted.results / "blind", Clock(time.time() - 400), max_steps=10**7)
    tuned(trainer, buffer_size=1000)
    for _ in range(40):
        trainer.summary([0.0] * 50, tags={"Losses/Policy Loss": 0.02, "Policy/Learning Rate": 3e-4})
    ask("report")
    text = Path("report.html").read_text("utf-8")
    assert "Clue: it has found no reward to learn from" in text and "blind</a>: the reward never varies" in text


def test_only_its_own_page_is_replaced_unasked(unstarted, ask):
    unstarted.trainer().launch()
    assert ask("report").output == ask("report").output == f"{Path('report.html').absolute()}\n"
    Path("report.html").write_text("my thesis")
    with pytest.raises(ConfigError, match="did not write it"):
        ask("report")
    with pytest.raises(MonitorError, match="cannot write"):
        ask("report", "-o", "results")
    assert Path("report.html").read_text() == "my thesis"
