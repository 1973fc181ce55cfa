"""A run's story tells each thing once, and blames no resume for a fall that came long after it."""

import html
import re
from pathlib import Path

import pytest
from support.training import rising

from mlagents_monitor.cli.summaries import summaries
from mlagents_monitor.monitor.launch_claims import Cause, LaunchNote, record_launch
from mlagents_monitor.reports.comparison import Contender
from mlagents_monitor.reports.page.story import how_it_does, story


def told(watcher):
    [run] = summaries(watcher.start().settings, watcher.clock.now, "curves")
    entry = Contender(run, run.behaviors[0])
    return story(entry), how_it_does(entry)


def near(level, count):
    return [level + (-1) ** at / 2 for at in range(count)]


def resumed_after_a_rise(watcher):
    return watcher.trainer(max_steps=10**7).launch().train(rising(40)).exit().launch()


def test_a_fall_at_a_resume_is_told_once(unstarted):
    resumed_after_a_rise(unstarted).train(near(20, 60)).exit()
    moments, verdict = told(unstarted)
    assert [moment.step for moment in moments if moment.mark == "fall"] == [41_000]
    assert "when it was resumed" in verdict


def test_a_later_collapse_is_not_blamed_on_that_resume(unstarted):
    resumed_after_a_rise(unstarted).train([*near(20, 60), *range(20, 80), *near(80, 20), *near(5, 30)]).exit()
    moments, verdict = told(unstarted)
    assert [moment.step for moment in moments if moment.mark == "fall"] == [41_000, 181_000]
    assert "collapsed" in verdict and "resumed" not in verdict


def test_no_stretch_without_gain_holds_the_step_at_which_it_had_most_of_its_gain(unstarted):
    slow = [50 + at / 12 + (-1) ** at for at in range(300)]
    unstarted.trainer(max_steps=10**7).launch().train([*rising(20, 50), *slow, *near(75, 200)], gap=600).exit()
    moments, _ = told(unstarted)
    [nearly] = [moment.step for moment in moments if "90% of its gain" in moment.text]
    plateaus = [moment for moment in moments if moment.mark == "plateau"]
    assert plateaus and not any(moment.step < nearly <= moment.until for moment in plateaus)


def test_a_collapse_has_its_time_in_the_headline(unstarted):
    unstarted.trainer().launch().train(rising(30) + [0] * 10).exit()
    moments, verdict = told(unstarted)
    [fall] = [moment for moment in moments if moment.mark == "fall"]
    assert fall.when and f"down since step 31k. It fell on {fall.when}." in verdict


@pytest.mark.parametrize("ending", ["noted kill", "kill", "exit"])
def test_a_kill_is_told_apart_from_a_chosen_rollback(unstarted, ending):
    began, trainer = unstarted.clock.now, unstarted.trainer().launch().train(rising(37), 10)
    if ending == "exit":
        trainer.exit()
    elif ending == "noted kill":
        note = LaunchNote(began, trainer.host, trainer.pid, trainer.clock.now + 1, Cause("killed", "SIGKILL"))
        record_launch(str(trainer.folder), "1", note)
    trainer.launch().step = 30_000
    trainer.train([100] * 15).exit()
    text = " ".join(moment.text for moment in told(unstarted)[0])
    lost = "The trainer ended without saving, as after a kill, so what it had trained from step 31k to 37k was lost."
    assert (lost in text, "went on from an earlier model" in text) == (ending != "exit", ending == "exit")
    assert (f"The trainer was killed: SIGKILL. {lost} It was resumed" in text) == (ending == "noted kill")


@pytest.mark.parametrize("rewards", [near(3, 40), rising(30) + [0] * 10, rising(30) + [float("nan")] * 10])
def test_the_page_has_the_advice_of_why_for_a_failure_with_no_clue(unstarted, ask, rewards):
    unstarted.trainer().launch().train(rewards, 10).exit()
    ask("report", "-o", "page.html")
    [box] = re.findall("<b>What to try</b>(.*?)</div>", Path("page.html").read_text("utf-8"), re.DOTALL)
    shown, why = [html.unescape(text) for text in re.findall(">([^<\n]+)</", box)], ask.prose("why", "run")
    assert all(text in why for text in shown) and why.endswith(shown[-1])
    assert any(text.startswith(("Try first", "Check in Unity")) for text in shown)
