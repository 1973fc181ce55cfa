"""The verdict and the advice fit kinds of run that the reward's curve alone would misjudge."""

from support.training import ENTROPY, rising


def test_learning_to_be_fast_is_learning(unstarted, ask):
    trainer = unstarted.trainer(max_steps=10**6).launch()
    for at in range(50):
        trainer.summary([1.0] * 20, tags={"Environment/Episode Length": max(7, 500 * 0.6**at)})
    trainer.exit()
    assert ask.json("status", "results")[0]["behaviors"][0]["verdict"] == "level"


def test_a_status_file_that_cannot_be_read_is_not_running(unstarted, ask):
    (unstarted.results / "run").mkdir()
    (unstarted.results / "run/training_status.json").write_text("{ cut")
    assert [row["state"] for row in ask.json("status", "results")] == ["stalled"]


def test_a_spike_beside_a_model_is_not_its_score(unstarted, ask):
    trainer = unstarted.trainer(max_steps=10**6).launch()
    trainer.train([[0.1, 0.3] * 10] * 19 + [[917, 919] * 10] * 2 + [[0.1, 0.3] * 10] * 19, 20).exit()
    assert ask.json("best", "run")[0]["best_model"]["score"] < 1


def test_why_does_not_ask_of_a_nan_whether_the_game_changed(unstarted, ask):
    trainer = unstarted.trainer(max_steps=10**6).launch().train(rising(25), 10)
    trainer.summary(100, tags={ENTROPY: float("nan")})
    trainer.exit()
    said = ask.prose("why", "results/run")
    assert "NaN" in said and "game changed" not in said


def test_why_says_that_no_episode_ends_any_more(unstarted, ask):
    trainer = unstarted.trainer(max_steps=10**6).launch()
    for reward in rising(25):
        trainer.summary(reward, tags={"Environment/Episode Length": 50})
    trainer.train([None] * 30, 10).exit()
    assert "No episode has ended since step 25k" in ask.prose("why", "results/run")


def test_why_offers_no_way_back_to_an_untrained_model(unstarted, ask):
    unstarted.trainer(max_steps=10**6).launch().train([5] * 12 + rising(20) + [5] * 30, 62).exit()
    assert "--from-best" not in ask.prose("why", "results/run")
