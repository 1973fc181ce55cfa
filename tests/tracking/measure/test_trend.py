import random

import msgspec
import pytest
from support.training import rising

from mlagents_monitor.tracking.criteria import Sensitivity
from mlagents_monitor.tracking.measure.regression import Fall, Trend


def feed(values, trend=None, first=1, elo=False, **rule):
    trend = trend or Trend()
    changes = (
        (trend.judge(at, value, Sensitivity(**rule), elo, "dense"), at) for at, value in enumerate(values, first)
    )
    return [(change, at) for change, at in changes if change]


def kinds(values, *more, **options):
    return [change for change, _ in feed(values, *more, **options)]


def see_saw(swings, turn=20):
    return [1200 + 140 / turn * abs((at + turn) % (2 * turn) - turn) for at in range((2 * swings + 1) * turn)]


def test_a_collapse_is_told_at_its_third_point_and_once():
    assert feed(rising(30) + [5] * 200) == [("regression", 33)]


def test_a_dip_of_two_points_is_no_regression():
    assert feed([*rising(30), 5, 5, 100, 5, 5, 100]) == []


def test_early_wandering_is_quiet():
    assert feed([0, 0, 0, 0, -0.1, -0.3, -0.6, -0.9, -0.7, 0, 0.4]) == []
    assert feed([860, 700, -200, -100, -250, -60, 270, 190, 100, -50, -250, -310]) == []


def test_a_recovery_needs_the_old_level():
    assert feed(rising(30) + [5] * 9 + [75] * 50 + [97] * 3) == [("regression", 33), ("recovered", 92)]


def test_a_second_fall_is_a_second_incident():
    assert [kind for kind, _ in feed(rising(30) + ([5] * 5 + [100] * 9) * 2)] == ["regression", "recovered"] * 2


def test_negative_rewards_are_judged_by_what_was_gained():
    climb = [value - 120 for value in rising(30)]
    assert feed(climb + [-24] * 9) == []
    assert feed(climb + [-90] * 9) == [("regression", 33)]


def test_elo_has_a_margin_in_points():
    climb = [1200 + 5 * at for at in range(30)] + [1350] * 9
    assert feed(climb + [1310] * 9, elo=True) == []
    assert feed(climb + [1270] * 9, elo=True) == [("regression", 42)]


def test_sensitivity_and_thresholds_move_the_margin():
    sag = [100] * 30 + [88] * 5
    assert feed(sag) == feed(sag, threshold=0.2, relative=True) == feed(sag, threshold=15) == []
    assert feed(sag, sensitivity=2) == feed(sag, threshold=0.1, relative=True) == [("regression", 33)]


def test_the_states_follow_a_fall_and_its_recovery():
    feed(rising(30), trend := Trend())
    states = []
    for value in (100, 5, 5, 5, 100, 100, 100):
        feed([value], trend)
        states.append(trend.state)
    assert states == ["steady", "falling", "falling", "regressed", "recovering", "recovering", "steady"]


def test_a_run_that_settles_lower_climbs_and_collapses_again_is_told_again():
    trend = Trend()
    values = [100] * 30 + [30] * 20 + [*range(30, 70)] + [70] * 10 + [20] * 50
    assert feed(values, trend) == [("regression", 33), ("regression", 103)]
    assert (trend.fall, trend.best, trend.since) == (Fall(70, 101), 100, 31)
    assert kinds([100] * 3, trend) == ["recovered"]


def test_a_second_step_down_is_told_too():
    assert kinds([100] * 30 + [60] * 40 + [5] * 40) == ["regression"] * 2


@pytest.mark.parametrize("slope", [0.05, 0.2, 1, 10, 400])
def test_one_long_slide_is_one_regression(slope):
    assert kinds(rising(30) + [100 - at * slope for at in range(1500)]) == ["regression"]


def test_a_noisy_floor_is_not_told_again():
    for chance in map(random.Random, range(10)):
        assert kinds(rising(30) + [chance.gauss(5, 8) for _ in range(500)]) == ["regression"]


def test_a_fall_at_a_resume_says_so_and_becomes_the_baseline_with_no_recovery():
    feed([100] * 30, trend := Trend())
    trend.resume(5)
    assert feed([40] * 20, trend, 31) == [("regression", 38)]
    assert trend.fall == Fall(100, 31, at_resume=True)
    assert feed([40] * 40, trend, 51) == []
    assert (trend.state, trend.best, trend.highest) == ("steady", 40, 40) and trend.baseline_step
    assert kinds([20] * 3, trend) == ["regression"] and not trend.fall.at_resume


def test_a_fall_some_time_after_a_resume_keeps_its_baseline():
    feed([100] * 30, trend := Trend())
    trend.resume(5)
    assert kinds([100] * 5 + [40] * 200, trend) == ["regression"]
    assert (trend.fall.at_resume, trend.best) == (False, 100)


def test_a_fall_that_began_before_a_resume_is_not_due_to_it():
    feed([100] * 30 + [40], trend := Trend())
    trend.resume(5)
    assert kinds([40] * 200, trend) == ["regression"]
    assert (trend.fall.at_resume, trend.best) == (False, 100)


def test_the_dip_after_a_resume_is_quiet():
    feed(rising(30), trend := Trend())
    trend.resume(5)
    assert feed([10, 20, 40, 60, 99, 100], trend) == []


@pytest.mark.parametrize("turn", [8, 20, 40])
def test_an_elo_that_see_saws_is_told_of_only_its_first_swing(turn):
    assert kinds(see_saw(6, turn), elo=True) == ["regression", "recovered"]


@pytest.mark.parametrize("ending", [[1000] * 3, [1220] * 80], ids=["deeper", "longer"])
def test_a_deeper_or_longer_fall_of_that_elo_is_told(ending):
    assert kinds(see_saw(3) + ending, elo=True) == ["regression", "recovered", "regression"]


def test_a_cluster_of_spikes_is_no_level_to_fall_from():
    spikes = [-2, -2, -2, -0.5, -2, -2, -2, -2, -1, -2] * 5
    assert feed(spikes + [-1.5, -2, 0.5, -1.4, -2, -0.5, -2, 1] + [-2] * 30) == []


@pytest.mark.parametrize("level", [-50, 0, 50])
def test_long_noisy_plateaus_are_quiet(level):
    for chance in map(random.Random, range(20)):
        assert feed([level + min(at, 30) + chance.gauss(0, 8) for at in range(2000)]) == []


def test_a_dip_of_four_points_in_a_noisy_curve_is_quiet():
    chance = random.Random(0)
    values = [min(at, 30) + chance.gauss(0, 4) for at in range(120)]
    values[100:104] = [14, 13, 15, 14]
    assert feed(values) == []


@pytest.mark.parametrize("swing", [250, 500])
def test_a_zigzag_that_then_stays_low_is_told_soon(swing):
    for chance in map(random.Random, range(10)):
        zigzag = [chance.gauss(1100 + swing * (-1) ** at, 50) for at in range(40)]
        [(_, at)] = feed(zigzag + [chance.gauss(-150, 30) for _ in range(60)])
        assert 40 < at <= 53


def test_a_curve_that_wandered_and_then_settled_is_judged_by_its_calm():
    chance, trend = random.Random(1), Trend()
    wandering = [chance.gauss(-1, 0.4) for _ in range(40)]
    assert feed(wandering + [chance.gauss(-0.9, 0.01) for _ in range(40)], trend) == []
    assert feed([-1.2] * 20, trend, 81) == [("regression", 83)]
    assert trend.fall.level == pytest.approx(-0.9, abs=0.02)
    assert kinds([-0.9] * 3, trend) == ["recovered"]


RELEASED = {"recent": [30.0] * 16, "count": 60, "highest": 101, "best": 100, "lowest": 0, "gain": 100, "since": 31}


@pytest.mark.parametrize(
    ("values", "told"),
    [([30] * 100, []), ([100] * 3, ["recovered"]), ([70] * 30 + [10] * 3, ["regression"])],
)
def test_an_incident_stored_by_the_first_release_carries_on(values, told):
    trend = msgspec.convert({**RELEASED, "incident": 30}, Trend)
    assert trend.state == "regressed"
    assert kinds(values, trend, 61) == told


def test_storing_it_after_each_point_changes_nothing():
    values, trend, told = [100] * 30 + [60] * 40 + [5] * 40 + [100] * 3, Trend(), []
    for at, value in enumerate(values, 1):
        told += feed([value], trend, at)
        trend = msgspec.json.decode(msgspec.json.encode(trend), type=Trend)
    assert told == feed(values)
