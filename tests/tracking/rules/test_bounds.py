from mlagents_monitor.tracking.tracker import still_holds

CONFIG = "[[bound]]\ntag = 'Stats/Speed'\nmin = 0.2\nmax = 2"


def told(feeder, values):
    run = feeder(CONFIG).stats("Stats/Speed", values)
    return [(event.behavior.step // 1000, event.details.get("limit")) for event in run.of("out_of_bounds")]


def test_a_spike_is_quiet_and_a_lasting_move_is_told(feeder):
    assert told(feeder, [1] * 5 + [9, 9] + [1] * 5 + [0.1] * 20) == [(15, 0.2)]


def test_a_stat_that_hovers_at_its_limit_is_told_once_and_again_after_it_was_long_back(feeder):
    assert told(feeder, ([2.1] * 5 + [1.9] * 5) * 4 + [1] * 12 + [3] * 3) == [(5, 2), (55, 2)]


def test_its_alarm_holds_until_the_stat_is_back(feeder):
    run = feeder(CONFIG).stats("Stats/Speed", [3] * 6)
    [alarm] = run.of("out_of_bounds")
    assert still_holds(run.run, alarm) and not still_holds(run.stats("Stats/Speed", [1] * 13).run, alarm)
