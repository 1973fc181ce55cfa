CONFIG = "[[metric]]\ntag = 'Stats/Wins'"


def test_a_chosen_stat_that_stops_is_told_and_the_reward_takes_over(feeder):
    run = feeder(CONFIG).stats("Stats/Wins", [*range(20)]).save().train([50] * 20).save()
    assert "has written no Stats/Wins since step 20k" in run.text("trouble") and len(run.of("trouble")) == 1
    assert (run.behavior.metric, run.behavior.best_checkpoint.step) == ("reward", 40_000)


def test_a_stat_that_has_always_been_rare_is_not_missing(feeder):
    assert feeder(CONFIG).stats("Stats/Wins", [*[1, *[None] * 9] * 3, *[None] * 25, 1]).story() == "started"
