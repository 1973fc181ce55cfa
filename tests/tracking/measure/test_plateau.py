import math
import random

import msgspec
import pytest

from mlagents_monitor.tracking.measure.plateau import Plateau, PlateauPatience


def feed(values, gap=60.0, patience=None, every=1000, elo=False, sparse=False):
    plateau = Plateau()
    changes = (
        (plateau.take(at * every, gap, value, elo=elo, patience=patience, sparse=sparse), at)
        for at, value in enumerate(values, 1)
    )
    return plateau, [(change, at) for change, at in changes if change]


def learning(count, seed=0, noise=1.2):
    chance = random.Random(seed)
    return [100 * (1 - math.exp(-at / 10)) + chance.gauss(0, noise) for at in range(1, count + 1)]


@pytest.mark.parametrize("seed", range(10))
def test_a_curve_that_levels_off_is_told_with_its_level_and_since_when(seed):
    [(change, at), *_] = feed(learning(200, seed))[1]
    plateau, _ = feed(learning(at, seed))
    assert (change, plateau.alerts, plateau.seconds) == ("plateau", 1, 2400)
    assert plateau.open and plateau.learned and plateau.level == pytest.approx(100, abs=2)
    assert 25_000 <= plateau.since_step == (at - 40) * 1000 <= 90_000


def test_a_steady_climb_is_never_a_plateau():
    chance = random.Random(0)
    plateau, told = feed([at + chance.gauss(0, 5) for at in range(3000)])
    assert (told, plateau.learned) == ([], True)


def test_a_curve_that_never_rose_gets_an_hour():
    plateau, told = feed([-1.0] * 100)
    assert (told, plateau.learned) == ([("plateau", 63)], False)


def test_patience_grows_with_the_run():
    _, [(_, at)] = feed([*range(900), *[900] * 400])
    assert 1130 <= at <= 1300


def test_a_two_minute_run_never_hears_of_it():
    assert feed(learning(400), gap=0.3)[1] == []


def test_one_long_gap_is_not_hours_of_training():
    assert feed([1, 2], gap=36_000)[0].total_seconds == 3600


def test_a_reminder_comes_each_time_the_plateau_has_doubled():
    plateau, told = feed([5.0] * 500)
    assert ([at - 3 for _, at in told], plateau.alerts) == ([60, 120, 240, 480], 4)


def test_a_late_bloomer_is_improving_and_can_level_off_again():
    plateau, told = feed([1.0] * 80 + learning(110))
    assert [change for change, _ in told] == ["plateau", "improving", "plateau"]
    assert plateau.learned and plateau.alerts == 1


@pytest.mark.parametrize("seed", range(10))
def test_noise_and_a_lone_spike_do_not_end_a_plateau(seed):
    values = learning(1000, seed, noise=5)
    values[500] = 1e6
    plateau, told = feed(values)
    assert ({change for change, _ in told}, plateau.open) == ({"plateau"}, True)


@pytest.mark.parametrize("patience", [PlateauPatience(seconds=10), PlateauPatience(steps=20_000)])
def test_a_short_patience_replaces_the_default(patience):
    for seed in range(20):
        _, told = feed(learning(160, seed), gap=0.3, every=500, patience=patience)
        assert told[0][0] == "plateau" and told[0][1] > 55


def test_a_long_patience_replaces_it_too():
    assert feed(learning(500), patience=PlateauPatience(seconds=36_000))[1] == []


def test_zero_throughout_gets_one_hint_and_is_no_plateau():
    plateau, told = feed([0.0] * 500)
    assert (told, plateau.all_zero, plateau.open) == ([("all_zero", 63)], True, False)


def test_an_elo_gains_in_points():
    assert feed([1200 + at / 20 for at in range(100)], elo=True)[1] == [("plateau", 63)]
    assert feed([1200 + at for at in range(100)], elo=True)[1] == []


def test_a_regression_starts_the_count_anew_and_is_a_plateau_only_once_it_has_settled():
    plateau, _ = feed(learning(100))
    slide = [95 - 0.6 * at for at in range(150)]
    told = [plateau.take(at, 60, v, elo=False, patience=None, regressed=True) for at, v in enumerate(slide + [5] * 120)]
    assert [at for at, change in enumerate(told) if change] == [told.index("plateau")] and told.index("plateau") > 200
    assert plateau.learned and plateau.level == pytest.approx(5, abs=1)


def test_its_state_is_small_and_can_be_stored():
    plateau, _ = feed(learning(5000))
    stored = msgspec.json.encode(plateau)
    assert len(stored) < 500 and msgspec.json.decode(stored, type=Plateau) == plateau
