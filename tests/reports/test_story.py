"""A run's story tells each thing once, and blames no resume for a fall that came long after it."""

from support.training import rising

from mlagents_monitor.cli.summaries import summaries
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
