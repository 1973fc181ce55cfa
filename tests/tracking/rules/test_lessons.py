from support.training import LESSON


def test_a_new_lesson_is_told_and_a_lower_reward_in_it_is_no_regression(feeder):
    run = feeder().train([90] * 20, {LESSON: 0}).train([10] * 20, {LESSON: 1})
    assert run.story() == "started lesson" and run.behavior.best == 10
