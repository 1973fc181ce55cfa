import pytest
from support.training import LESSON, Trainer, rising


def test_a_new_lesson_is_told_and_a_lower_reward_in_it_is_no_regression(feeder):
    run = feeder().train([90] * 20, {LESSON: 0}).train([10] * 20, {LESSON: 1})
    assert run.story() == "started lesson" and run.behavior.best == 10


def beside_another(feeder, rewards, change_at):
    """The lesson changes at that summary. A checkpoint comes every ten."""
    run = feeder(summary_freq=1000)
    run.trainer.keep = 100
    other = Trainer(run.trainer.folder, run.clock, "Other", 10**6, pid=run.trainer.pid - 1).launch()
    other.summary(1)
    for at, reward in enumerate(rewards, 1):
        run.trainer.summary(reward, tags={LESSON: int(at >= change_at)})
        if at % 10 == 0:
            run.trainer.checkpoint()
    return run.look()


@pytest.mark.parametrize("change_at", [22, 45])
def test_another_behaviors_lesson_leaves_a_collapse_and_the_good_model(feeder, change_at):
    run = beside_another(feeder, [*rising(15), *[100] * 13, *[10] * 32], change_at)
    assert run.story() == ("started lesson regression" if change_at < 28 else "started regression lesson")
    assert run.behavior.trend.incident and run.behavior.model_to_use.step == 20_000


def test_with_several_behaviors_a_lesson_counts_for_one_that_drops_with_it(feeder):
    run = beside_another(feeder, [*rising(15), *[100] * 10, 90, *[40] * 24], 25)
    assert run.story() == "started lesson" and (run.behavior.best, run.behavior.model_to_use.step) == (40, 50_000)
