"""Is it still learning? A number in a test's name is an issue of Unity-Technologies/ml-agents."""

import shutil
from collections import namedtuple

import pytest
from support.training import ENTROPY, LESSON, rising

from mlagents_monitor.tracking.events import severity

CRASHES = "Stats/Crashes"
BY_CRASHES = f"[[metric]]\ntag = '{CRASHES}'\ngoal = 'min'\n"


def train(watcher, rewards, gap=60, name="run", **tags):
    trainer = watcher.trainer(name, max_steps=10**6).launch()
    return go_on(watcher, trainer, rewards, gap, **tags)


def go_on(watcher, trainer, rewards, gap=60, tag=None, values=()):
    for at, reward in enumerate(rewards):
        trainer.summary(reward, gap, {tag: values[at]} if tag else None)
        if trainer.step % 10_000 == 0:
            trainer.checkpoint()
            watcher.look()
    watcher.look()
    return trainer


def test_1568_a_run_with_nothing_left_to_gain_is_told_with_its_evidence(watcher):
    trainer = train(watcher, rising(80))
    assert watcher.story() == "started plateau"
    text = watcher.text("plateau")
    assert text.startswith("run: no longer improving\nWalker has stayed near reward 99 for 40 min, since step ")
    assert all(words in text for words in ("% of its training", "to go", "Model to use: ", "monitor stop run"))
    go_on(watcher, trainer, [130] * 10)
    assert watcher.story() == "started plateau improving"


def test_188_a_reward_that_never_rose_is_not_learning(watcher):
    train(watcher, [-1, -1.1] * 40)
    assert (
        watcher.text("plateau").startswith("run: not learning")
        and watcher.of("plateau")[0].details.get("learned") is False
    )


def test_469_a_curriculum_that_is_stuck_names_its_lesson(watcher):
    train(watcher, rising(90), tag=LESSON, values=[1] * 10 + [2] * 80)
    assert "stuck in lesson 2 of wall" in watcher.text("plateau")


def test_1584_a_reward_of_zero_gets_one_hint_and_no_verdict(watcher):
    train(watcher, [0] * 200).exit()
    watcher.look()
    assert watcher.story() == "started trouble ended_early" and "[[metric]]" in watcher.text("trouble")
    assert watcher.of("ended_early")[0].behaviors[0].verdict is None


def test_pauses_are_no_part_of_a_plateau(watcher):
    trainer = train(watcher, rising(30), gap=5)
    for _ in range(4):
        watcher.clock.advance(9000)
        go_on(watcher, trainer.launch(), [100] * 10, gap=5)
    assert not watcher.of("plateau")


def test_patience_can_be_set_for_some_runs(unstarted):
    watcher = unstarted.start("[plateau]\npatience = '2h'\n[[override]]\nruns = 'quick'\npatience = '10k'")
    for name in ("quick", "slow"):
        train(watcher, rising(80), name=name)
    assert {event.run for event in watcher.of("plateau")} == {"quick"}


def test_a_plateau_that_began_before_the_watch_is_told_when_the_run_trains_on(unstarted):
    trainer = unstarted.trainer(max_steps=10**6).launch().train(rising(70), gap=60)
    go_on(unstarted.start(), trainer, [100] * 3)
    assert unstarted.story() == "plateau"


def test_a_resume_gets_some_time_before_a_plateau_from_history_is_told(unstarted):
    trainer = unstarted.trainer(max_steps=10**6).launch().train(rising(70), gap=60).exit()
    watcher = unstarted.start()
    go_on(watcher, trainer.launch(), [100] * 8)
    assert watcher.story() == "resumed"
    go_on(watcher, trainer, [100] * 8)
    assert watcher.story() == "resumed plateau"


def test_a_run_that_reached_its_target_is_never_said_not_to_have_learned(unstarted):
    watcher = unstarted.start("[[metric]]\ntarget = 5")
    watcher.trainer(max_steps=20_000).launch().train([9] * 20, 10).exit()
    watcher.look()
    assert watcher.story() == "started target completed" and severity(watcher.of("completed")[0]) == "success"


def test_858_a_stat_of_the_users_own_decides_the_regression_and_the_best_model(unstarted):
    watcher = unstarted.start(BY_CRASHES)
    train(watcher, range(40), gap=5, tag=CRASHES, values=[9] * 5 + [2] * 20 + [8] * 15)
    assert watcher.story() == "started regression" and watcher.kept() == ["Walker-20000.onnx", "Walker-20000.pt"]
    text = watcher.text("regression")
    assert f"run: {CRASHES} regression\nWalker's {CRASHES} rose to 8 from a best of 2 (+6)" in text
    assert f"(estimated {CRASHES} 2)" in text and watcher.start().of("found")[0].behaviors[0].best == 2


def test_history_is_read_by_the_chosen_metric_too(unstarted):
    trainer = unstarted.trainer().launch()
    for value in range(20):
        trainer.summary(1, tags={CRASHES: 30 - value})
    [standing] = unstarted.start(BY_CRASHES).of("found")[0].behaviors
    assert (standing.metric, standing.value, standing.best) == (CRASHES, 11, 11)


def test_a_change_of_metric_starts_a_new_baseline_and_destroys_no_kept_model(watcher):
    trainer = train(watcher, rising(25), gap=5, tag=CRASHES, values=[3] * 25)
    go_on(watcher.start(BY_CRASHES), trainer, [100] * 10, 5, CRASHES, [3] * 10)
    go_on(watcher.start(""), trainer, [50] * 10, 5, CRASHES, [3] * 10)
    assert watcher.story() == "started"
    assert [name for name in watcher.kept() if "onnx" in name] == [f"Walker-{n}0000.onnx" for n in (2, 3, 4)]


def test_a_tag_that_the_run_lacks_is_one_trouble_and_the_reward_stands_in(unstarted):
    watcher = unstarted.start("[[metric]]\ntag = 'stats/crash'\ngoal = 'min'\ntarget = 500")
    trainer = train(watcher, rising(25), gap=5, tag=CRASHES, values=[3] * 25)
    go_on(watcher.start(), trainer, [110] * 10, gap=5)
    assert watcher.story() == "started trouble" and f"The nearest it has: {CRASHES}, " in watcher.text("trouble")
    assert watcher.kept() == ["Walker-30000.onnx", "Walker-30000.pt"]


def test_a_lesson_can_be_bounded_like_any_other_stat(unstarted):
    watcher = unstarted.start(f"[[bound]]\ntag = '{LESSON}'\nmax = 1")
    train(watcher, rising(30), gap=5, tag=LESSON, values=[1] * 20 + [2] * 10)
    assert watcher.story() == "started lesson out_of_bounds"


def test_a_collapse_that_lasts_is_also_a_plateau_so_that_a_sweep_moves_on(watcher):
    train(watcher, rising(30) + [5] * 70)
    assert watcher.story() == "started regression plateau" and "has stayed near reward 5 " in watcher.text("plateau")


def test_a_target_that_is_raised_is_no_longer_reached(unstarted):
    trainer = train(unstarted.start("[[metric]]\ntarget = 50"), [60] * 10, gap=5)
    watcher = unstarted.start("[[metric]]\ntarget = 90")
    go_on(watcher, trainer, [60], gap=5)
    [record] = watcher.database.query("SELECT record FROM runs")[0]
    assert watcher.story() == "started target" and "target_told" not in record


def test_281_a_bound_tells_of_an_entropy_that_collapses(unstarted):
    watcher = unstarted.start(f"[[bound]]\ntag = '{ENTROPY}'\nmin = 0.2")
    train(watcher, rising(20), gap=5, tag=ENTROPY, values=[1.4] * 10 + [0.05] * 10)
    assert watcher.story() == "started out_of_bounds"
    assert f"Walker's {ENTROPY} is steady at 0.05, below your min of 0.2." in watcher.text("out_of_bounds")


def test_2086_a_run_that_grows_slower_is_one_slowdown_and_a_slower_resume_is_none(watcher):
    trainer = train(watcher, range(60), gap=40)
    go_on(watcher, trainer, range(60, 100), gap=120)
    trainer.exit()
    watcher.look()
    go_on(watcher, trainer.launch(), range(100, 130), gap=280)
    assert watcher.story() == "started slowdown ended_early resumed"
    assert "against its usual 25" in watcher.text("slowdown")


def test_912_a_disk_that_is_nearly_full_is_told_once(watcher, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "total free")(10**9, 4_000_000))
    train(watcher, range(20))
    assert watcher.story() == "started low_disk" and "Its disk has 4 MB free" in watcher.text("low_disk")


def test_a_fall_at_a_resume_says_so_and_the_old_best_does_not_rule_for_ever(watcher):
    trainer = train(watcher, rising(30), gap=5)
    go_on(watcher, trainer.exit().launch(), [20] * 60, gap=5).exit()
    watcher.look()
    assert "began with the resume" in watcher.text("regression") and not watcher.of("recovered")
    assert watcher.of("ended_early")[-1].behaviors[0].best > 100  # That the game was changed is only a guess so far.
    go_on(watcher, trainer.launch(), range(21, 51), gap=5).exit()
    watcher.look()
    assert watcher.of("ended_early")[-1].behaviors[0].best == 50
    assert "Before it fell at a resume, it had reward 10" in watcher.text("ended_early")
    assert len([name for name in watcher.kept() if "onnx" in name]) == 2


@pytest.mark.parametrize(
    ("rewards", "max_steps", "said", "gravity"),
    [
        (range(40), 40_000, "It was still improving.", "success"),
        (range(40), 99_000, "It was still improving.", "warning"),
        (rising(40), 99_000, "It had been level since step ", "success"),
        (rising(25) + [0] * 6 + [100] * 9, 99_000, "It had been level since step 1", "success"),
        (rising(30) + [0] * 10, 40_000, "It had collapsed, and had been down since step 31k.", "warning"),
        ([-1, -1.1] * 20, 40_000, "It never learned.", "warning"),
    ],
)
def test_an_ending_says_how_the_run_stood_and_is_as_grave_as_that(watcher, rewards, max_steps, said, gravity):
    watcher.trainer(max_steps=max_steps).launch().train(rewards, 10).exit()
    watcher.look()
    [ending] = watcher.of("completed", "ended_early")
    assert said in watcher.text(ending.event) and severity(ending) == gravity


def test_a_checkpoints_value_its_change_and_best_so_far_agree(watcher):
    watcher.trainer().launch().train([1] * 4 + [90] + [50] * 4 + [40] + [95] * 5, 5, after=watcher.look)
    told = [(e.behavior.value, e.details.get("change"), e.details.get("best_so_far")) for e in watcher.of("checkpoint")]
    assert told == [(90, None, False), (40, -50, False), (95, 55, True)]
