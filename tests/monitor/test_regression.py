import pytest
from support.training import rising, status_text


@pytest.mark.parametrize(
    ("rewards", "told"),
    [
        ([1007, 1044, 1064, 1084, 400], True),
        ([1007, 1044, 1064, 1084, 990], False),
        ([100, 200, 300, 400, 50], True),
        ([50, 110, 40, 120, 30], False),
        ([-10, -9, -9.5, -8, -60], True),
        ([0, 0, 0, 0, 0], False),
        ([90, None, 92, 91, None, 10], True),
        ([None] * 5, False),
    ],
)
def test_one_checkpoint_reward_is_enough_if_it_is_far_beyond_the_scatter(watcher, rewards, told):
    watcher.save(status_text(rewards, window=9))
    assert watcher.story() == "regression" * told


def test_a_fall_from_zero_is_given_as_a_difference(watcher):
    watcher.save(status_text([0, 0, 0, 0, -5]))
    assert "fell to -5 from a best of 0 (-5)" in watcher.text("regression")


def test_a_collapse_in_a_run_of_ten_points_is_caught(watcher):
    watcher.trainer(max_steps=10_000).launch().train([2, 9, 40, 80, 95, 99, 100, 100, 4, 3])
    watcher.look()
    assert watcher.steps("regression") == [10_000]


def test_the_dip_after_a_resume_is_quiet(watcher):
    trainer = watcher.trainer().launch().train(rising(30)).exit()
    trainer.launch().train([10, 20, 40, 60, 99, 100])
    watcher.look()
    assert watcher.story() == "started ended_early resumed"


def test_the_alert_gives_the_level_the_best_and_since_when(watcher):
    watcher.trainer().launch().train([100] * 20 + [38] * 3, 10)
    watcher.look()
    assert "Walker fell to 38 from a best of 100 (-62%), since step 21k." in watcher.text("regression")


def test_settings_apply_by_run_and_behavior(unstarted):
    unstarted.start('[[override]]\nruns = "Exp-*"\nbehaviors = ["Walker"]\nthreshold = "5%"')
    for name, behavior in (("exp-1", "Walker"), ("exp-2", "Other"), ("main", "Walker")):
        unstarted.trainer(name, behavior=behavior).launch().train([100] * 20 + [92] * 3)
    unstarted.look()
    assert [event.run for event in unstarted.of("regression")] == ["exp-1"]


def test_what_a_kill_threw_away_is_no_baseline(watcher):
    trainer = watcher.trainer().launch().train(range(1, 96), 50)
    trainer.step = 50_000
    trainer.launch().train(range(51, 96))
    watcher.look()
    assert watcher.story() == "started resumed"


def test_a_second_incident_dates_from_its_own_fall(watcher):
    rewards = [1007, 1044, 1064, 1084, 200, 1200, 300]
    watcher.save(status_text(rewards, window=9))
    assert [event.details.get("since_step") for event in watcher.of("regression")] == [2500, 3500]
