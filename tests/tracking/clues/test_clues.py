import math

import pytest

from mlagents_monitor.store import encode
from mlagents_monitor.text.clues import WORDS, to_set
from mlagents_monitor.text.event_json import event_fields
from mlagents_monitor.tracking.clues import CLUES, clues_of
from mlagents_monitor.tracking.clues.traces import ENTROPY, LENGTH, POLICY_LOSS, VALUE, VALUE_LOSS, Traces
from mlagents_monitor.tracking.clues.traces import LEARNING_RATE as RATE
from mlagents_monitor.tracking.tracker import still_holds

PPO = {"trainer_type": "ppo", "batch_size": 256, "buffer_size": 1000, "learning_rate": 3e-4, "normalize": False}
PPO |= {"summary_freq": 1000, "extrinsic.strength": 1}
USUAL = {VALUE: 0.2, POLICY_LOSS: 0.05, VALUE_LOSS: 80.0, RATE: 3e-4}
GROUP = "Environment/Group Cumulative Reward"


def episodes(means, spread=10):
    return [[mean - spread, mean + spread] * 10 for mean in means]


def line(start, end, count=40):
    return [start + (end - start) * at / (count - 1) for at in range(count)]


FLAT = episodes([30, 32, 29, 31] * 10)
LEARNING = episodes(line(30, 200, 20) + [200] * 20)
NOTHING = episodes([0] * 40, 0)
FALLING_ENTROPY = {ENTROPY: line(1.42, 1.3)}
SAC = {"trainer_type": "sac"}
NO_UPDATE = {POLICY_LOSS: None, VALUE_LOSS: None, RATE: None}
CURIOUS = {"Policy/Curiosity Reward": 500.0}


@pytest.fixture
def trained(feeder):
    def trained(rewards, stats=None, max_steps=10**6, **settings):
        run = feeder(max_steps=max_steps, **PPO | settings)
        return run.train(rewards, FALLING_ENTROPY | USUAL | (stats or {}))

    return trained


def names(run):
    return [clue.name for clue in clues_of(run.behavior)]


CASES = {
    "healthy": (LEARNING, {}, {}, []),
    "a fault in the game": (FLAT, {}, {}, []),
    "no reward": (NOTHING, {}, {}, ["no_reward"]),
    "always the same penalty": (episodes([-1] * 40, 0), {}, {}, ["no_reward"]),
    "wins and losses that cancel": (episodes([0] * 40, 1), {}, {}, []),
    "only the group is rewarded": (NOTHING, {GROUP: [0.0, 1.0] * 20}, {"trainer_type": "poca"}, []),
    "imitation needs no reward": (NOTHING, {}, {"gail.strength": 1}, []),
    "a trained agent that always wins": (episodes([1] * 40, 0), {}, {"init_path": "a.pt"}, []),
    "no reward under SAC": (NOTHING, {}, SAC, ["no_reward"]),
    "few updates": (FLAT, {POLICY_LOSS: ([None] * 19 + [0.05]) * 2}, {"buffer_size": 20_000}, ["few_updates"]),
    "SAC's buffer is not emptied": (FLAT[:9], {}, {"trainer_type": "sac", "buffer_size": 10**5}, []),
    "a batch above the buffer": (FLAT, NO_UPDATE, {"batch_size": 4000}, ["no_updates"]),
    "agents that overfill the buffer": (FLAT, {}, {"batch_size": 1024}, []),
    "cloning moves the policy too": (FLAT, {POLICY_LOSS: 0.3}, {"behavioral_cloning.strength": 1}, []),
    "inference": (FLAT, {POLICY_LOSS: None}, {}, []),
    "frozen": (FLAT, {ENTROPY: 1.0986}, {"learning_rate": 1e-6}, ["policy_frozen"]),
    "a low rate that works": (LEARNING, {ENTROPY: 1.0986}, {"learning_rate": 1e-5}, []),
    "a high loss": (FLAT, {POLICY_LOSS: 0.3}, {}, ["policy_unstable"]),
    "a high loss with a memory": (FLAT, {POLICY_LOSS: 0.3}, {"memory.sequence_length": 64}, []),
    "SAC's loss is another thing": (FLAT, {POLICY_LOSS: 30.0}, SAC, []),
    "one high loss": (FLAT, {POLICY_LOSS: [0.3] + [0.05] * 39}, {}, []),
    "the entropy is gone": (FLAT, {ENTROPY: [1.1] + [0.0] * 39}, {}, ["policy_unstable"]),
    "a sure policy that has learned": (LEARNING, {ENTROPY: line(1.1, 0, 30) + [0.0] * 10}, {}, []),
    "large inputs": (FLAT, {VALUE: 2400.0, POLICY_LOSS: 0.3}, {}, ["inputs_too_large"]),
    "large inputs of both signs": (FLAT, {VALUE_LOSS: 1e9}, {}, ["inputs_too_large"]),
    "inputs a little too large": (FLAT, {VALUE_LOSS: 6300.0, POLICY_LOSS: 0.3}, {}, ["inputs_too_large"]),
    "large inputs under SAC": (FLAT, {VALUE: None, "Policy/Extrinsic Value": -4e3}, SAC, ["inputs_too_large"]),
    "SAC's bonus for random actions": (FLAT, {VALUE: None, "Policy/Extrinsic Value": 400.0}, SAC, []),
    "large rewards": (episodes([3e6] * 40, 1e6), {VALUE_LOSS: 1e12}, {}, []),
    "tiny rewards": (episodes([3e-3] * 40, 1e-3), {VALUE_LOSS: 0.1}, {}, []),
    "a wild first update": (FLAT, {VALUE_LOSS: 3e8, POLICY_LOSS: 0.3}, {"learning_rate": 1}, ["policy_unstable"]),
    "curiosity": (FLAT, CURIOUS, {"curiosity.strength": 1}, ["side_reward_dominates"]),
    "weak curiosity whose estimate runs away": (
        FLAT,
        {"Policy/Curiosity Reward": 0.1, "Policy/Curiosity Value Estimate": line(0, 9000)},
        {"curiosity.strength": 0.02, "curiosity.gamma": 0.99},
        ["side_reward_dominates"],
    ),
    "curiosity that works": (LEARNING, CURIOUS, {"curiosity.strength": 1}, []),
    "quitting": (episodes(line(-30, -10), 2), {LENGTH: line(30, 10)}, {}, ["quitting_pays"]),
    "finding a goal sooner": (episodes(line(-30, -10), 12), {LENGTH: line(30, 10)}, {}, []),
    "stalling": (episodes([-2] * 40, 1), {LENGTH: line(15, 600)}, {}, ["stalling_pays"]),
    "numbers that are none": (FLAT, {VALUE: math.nan, LENGTH: math.inf, RATE: math.nan}, {"batch_size": "x"}, []),
}


@pytest.mark.parametrize("case", CASES)
def test_a_clue_is_given_only_where_it_holds(trained, case):
    rewards, stats, settings, expected = CASES[case]
    assert names(trained(rewards, stats, **settings)) == expected


def test_each_clue_has_its_words():
    assert {rule.find.__module__.rpartition(".")[2] for rule in CLUES} == set(WORDS)


@pytest.mark.parametrize(("rate", "expected"), [(line(3e-4, 0), ["schedule_ran_out"]), (3e-4, [])])
def test_a_schedule_runs_out_but_a_constant_rate_does_not(trained, rate, expected):
    run = trained(
        [[mean - 10, mean - 10, mean + 20, mean] + [mean - 100, mean + 100] * (mean > 60) for mean in line(30, 90)],
        {RATE: rate},
        40_000,
    )
    assert names(run) == expected


def test_a_plain_mistake_is_told_once_and_at_once(trained):
    run = trained(FLAT, {VALUE: 2500.0})
    assert run.story() == "started clue" and run.of("clue")[0].behavior.step == 1000
    title, cause, _, advice, *_ = run.text("clue").splitlines()
    assert title == "run: the observations are too large"
    assert "as large as 2,500, but the reward furthest from 0 was then 30" in cause
    assert advice == "Try: normalize: true, in a new run. More: mlagents-monitor why run"
    assert still_holds(run.run, run.of("clue")[0]) and not still_holds(run.exit().run, run.of("clue")[0])
    assert len(run.launch().train(FLAT, USUAL).of("clue")) == 1


def test_a_reward_that_is_found_late_raises_no_alert(trained):
    assert not trained(NOTHING[:15] + LEARNING[:25]).of("clue")


def test_a_poor_ending_carries_the_clue_and_a_good_one_does_not(trained):
    run = trained(episodes([-2] * 40, 1), {LENGTH: line(15, 600)}).save().exit()
    assert "Likely cause: it has learned to put off a penalty" in run.text("ended_early")
    assert [clue["clue"] for clue in event_fields(run.of("ended_early")[0])["clues"]] == ["stalling_pays"]


def test_a_run_that_is_stopped_at_once_hears_of_no_clue(trained):
    run = trained(FLAT[:3]).save().exit()
    assert names(run) == ["few_updates"] and event_fields(run.of("ended_early")[0])["clues"] == []


def test_a_collapse_carries_its_clue_in_one_alert(trained):
    run = trained(LEARNING).save().train(FLAT[:6], USUAL | {POLICY_LOSS: 0.3})
    assert run.story() == "started regression"
    assert "The policy loss reached 0.3, where 0.05 is usual" in run.text("regression")
    assert "Try: learning_rate: 1e-4. More" in run.text("regression")
    assert "run --from-best --set learning_rate=1e-4 -- " in run.text("regression")


def test_a_resume_with_another_rate_is_judged_afresh(trained):
    run = trained(FLAT, {ENTROPY: 1.0986}, learning_rate=1e-6).save().exit()
    run.trainer.settings = run.trainer.settings.replace(b"1e-06", b"1e-05")
    assert names(run) == ["policy_frozen"] and names(run.launch().train(FLAT[:5], USUAL)) == []


def test_the_traces_do_not_grow(trained):
    run = trained(FLAT)
    size = len(encode(run.behavior.state(Traces)))
    assert len(encode(run.train(FLAT * 10, USUAL).behavior.state(Traces))) < 1.1 * size


def test_history_raises_no_alert_until_the_run_trains_on(unstarted):
    trainer = unstarted.trainer()
    trainer.settings = "".join(f"\t{name}:\t{value}\n" for name, value in PPO.items()).encode()
    trainer.launch().summary(FLAT[0], tags=USUAL | {VALUE: 2500.0})
    unstarted.clock.advance(60)
    watcher = unstarted.start()
    assert not watcher.of("clue")
    for rewards in FLAT[:4]:
        trainer.summary(rewards, tags=USUAL)
        watcher.look()
    assert len(watcher.of("clue")) == 1


def test_a_policy_that_is_never_updated_is_told_early(trained):
    run = trained(FLAT, NO_UPDATE, batch_size=4000)
    assert [event.behavior.step for event in run.of("clue")] == [4000]
    assert "Try: batch_size: 125, in a new run." in run.text("clue")


def test_a_penalty_is_quoted_with_its_sign(trained):
    assert "was then -996" in trained(episodes([-996] * 9, 0), {VALUE: 1e5}).text("clue")


def test_going_back_lowers_a_rate_that_is_blamed(trained):
    run = trained(FLAT, {POLICY_LOSS: 0.3})
    assert to_set(run.of("clue")[0]) == {"learning_rate": 1e-4}
    assert to_set(run.of("clue")[0], new_run=True) == {"learning_rate": 1e-4, "normalize": True}
