import pytest
from support.training import LESSON, rising

from mlagents_monitor.monitor.follower import Record
from mlagents_monitor.store import decode, encode
from mlagents_monitor.store.migrations import upgraded_record
from mlagents_monitor.tracking.rules.bounds import Excursions
from mlagents_monitor.tracking.rules.low_disk import Disk
from mlagents_monitor.tracking.rules.slowdown import Pace
from mlagents_monitor.tracking.state import Run, Setback
from mlagents_monitor.tracking.tracker import still_holds


@pytest.mark.parametrize(
    ("then", "states"),
    [
        (lambda f: f.train([50] * 5).exit(), "completed"),
        (lambda f: f.exit(), "ended_early"),
        (lambda f: f.kill(), "died"),
        (lambda f: f.wait(400).kill(), "stalled died"),
        (lambda f: f.wait(400).train([50]), "stalled unstalled"),
        (lambda f: f.kill().train([50]), "died unstalled"),
        (lambda f: f.kill().exit(), "died ended_early"),
        (lambda f: f.exit().kill().wait(9000), "ended_early"),
        (lambda f: f.exit().launch().train([50] * 5).exit(), "ended_early resumed completed"),
    ],
)
def test_a_run_moves_between_its_states(feeder, then, states):
    assert then(feeder(max_steps=10_000).train([50] * 5)).story() == f"started {states}"


def test_an_event_does_not_change_as_the_run_goes_on(feeder):
    run = feeder().train(rising(20)).save().train([0] * 3)
    told, before = list(run.events), encode(run.events)
    run.train([100] * 300).save().exit().launch().train([1])
    assert encode(told) == before


def test_a_resume_says_in_numbers_what_went_back(feeder):
    run = feeder().train([50, 50], {LESSON: 3}).exit()
    run.launch().train([None], {LESSON: 1})
    assert run.of("resumed")[0].setbacks == [Setback("lesson", "wall", 3, 1)] and not run.of("lesson")


@pytest.mark.parametrize(
    ("kind", "begins", "ends"),
    [
        ("stalled", lambda run: run.wait(400), lambda run: run.train([100])),
        ("died", lambda run: run.kill(), lambda run: run.launch()),
        ("regression", lambda run: run.train([0] * 3), lambda run: run.train([100] * 3)),
        ("regression", lambda run: run.train([0] * 3), lambda run: run.exit()),
        ("non_finite", lambda run: run.train([float("nan")]), lambda run: run.train([100] * 2)),
        ("no_episodes", lambda run: run.train([None] * 20), lambda run: run.train([100])),
    ],
)
def test_an_alarm_holds_until_its_cause_is_over(feeder, kind, begins, ends):
    run = begins(feeder().train(rising(20)))
    [alarm] = run.of(kind)
    assert still_holds(run.run, alarm) and not still_holds(ends(run).run, alarm)


def test_the_rules_take_over_what_the_second_release_stored():
    launch = '{"pace": {"slow": true}, "disk": {"told": 5.0}}'
    behavior = '{"name": "W", "excursions": {"x 1 2": {"outside": true}}, "awaited": {"y": -2}, "missing": ["y"]}'
    stored = f'{{"run": {{"name": "r", "path": "/r", "launch": {launch}, "behaviors": {{"W": {behavior}}}}}}}'
    run = decode(upgraded_record(stored), Record).run
    run = decode(encode(run), Run)
    assert run.launch.state(Pace).slow and run.launch.state(Disk).free_at_alert == 5
    assert run.behaviors["W"].state(Excursions).by_bound["x 1 2"].outside
