import pytest

MB, GB = 10**6, 10**9


def told(feeder, checkpoint, frees):
    run = feeder(max_steps=10**9).train([1])
    run.behavior.saves.size = checkpoint
    looks = (run.train([1], gap=60).follower.tracker.free_space(free, run.clock.now) for free in frees)
    return [event.details.get("free_bytes") for events in looks for event in events]


@pytest.mark.parametrize(("checkpoint", "expected"), [(2 * MB, []), (50 * MB, [400 * MB])])
def test_what_is_low_depends_on_the_size_of_a_checkpoint(feeder, checkpoint, expected):
    assert told(feeder, checkpoint, [400 * MB] * 30) == expected


def test_a_disk_that_fills_steadily_is_told_once_and_two_hours_ahead(feeder):
    [free] = told(feeder, MB, range(30 * GB, 0, -100 * MB))
    assert free == pytest.approx(120 * 100 * MB, rel=0.05)


def test_one_large_download_is_quiet(feeder):
    assert told(feeder, MB, [50 * GB] * 12 + [5 * GB] * 30) == []


def test_it_is_told_again_only_after_real_room_was_made(feeder):
    assert told(feeder, 10 * MB, [90 * MB, 110 * MB, 80 * MB, GB, 70 * MB]) == [90 * MB, 70 * MB]


def test_a_disk_that_fills_by_fits_and_starts_is_told_early_and_once_more_at_the_end(feeder):
    losses = [400 * MB * (minute % 25 < 15) for minute in range(164)]
    early, last = told(feeder, 100 * MB, [40 * GB - sum(losses[:minute]) for minute in range(165)])
    assert early > 30 * GB and last < GB
