import random
import subprocess
import sys

import msgspec
import pytest
from support.feeding import Feeder
from support.training import LESSON

pytest.importorskip("optuna")
from mlagents_monitor.experiments.pruning import Progress, is_behind, progress_of

STEPS = 40_000


def flat(share):
    return 30


def good(share):
    return min(200, 30 + 300 * share)


@pytest.fixture
def train(tmp_path_factory):
    """Gives a run's progress after each summary. `reward` and `lesson` are functions of the share of its steps."""
    chance = random.Random(0)

    def train(reward, summaries=20, steps=STEPS, noise=2, lesson=None, scale=1, shift=0):
        run, history = Feeder(tmp_path_factory.mktemp("results"), max_steps=steps), []
        run.trainer.every = steps // summaries
        for share in (n / summaries for n in range(1, summaries + 1)):
            run.train([chance.gauss(reward(share), noise) * scale + shift], lesson and {LESSON: lesson(share)})
            history.append(msgspec.json.decode(msgspec.json.encode(progress_of(run.behavior)), type=Progress))
        return history

    return train


def cut_at(own, *finished, beside=()):
    """Gives the share of its steps at which a run is cut. The runs `beside` it are one summary behind."""
    for at in range(1, len(own)):
        if is_behind(own[at], [*(peer[-1] for peer in finished), *(peer[at - 1] for peer in beside)]):
            return (at + 1) / len(own)
    return None


@pytest.mark.parametrize("summaries", [10, 20])
def test_flat_runs_are_cut_beside_one_good_run_that_still_trains(train, summaries):
    best, one, other = (train(reward, summaries) for reward in (good, flat, flat))
    assert 0.2 <= cut_at(one, beside=[best, other]) <= 0.5
    assert cut_at(best, beside=[one, other]) is None
    assert cut_at(one) is None


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e6, 0), (1, -1000), (1, 1e4)])
def test_neither_scale_nor_sign_matters(train, scale, shift):
    usual = cut_at(train(flat, noise=0), train(good, noise=0))
    assert usual and usual == cut_at(*(train(each, noise=0, scale=scale, shift=shift) for each in (flat, good)))


def test_a_rising_run_is_spared_until_it_stops_rising(train):
    best = train(good)
    assert cut_at(train(lambda share: 30 + 170 * share), best) is None
    assert cut_at(train(lambda share: 30 + 170 * min(share, 0.4)), best) > 0.4


@pytest.mark.parametrize(("reward", "summaries"), [(flat, 10), (flat, 20), (good, 20)])
def test_runs_that_differ_only_by_noise_are_not_cut(train, reward, summaries):
    runs = [train(reward, summaries, noise=10) for _ in range(6)]
    assert [cut_at(own, *(run for run in runs if run is not own)) for own in runs] == [None] * 6


def test_a_later_lesson_beats_a_higher_reward(train):
    stuck = train(lambda share: 100, lesson=lambda share: 0)
    advanced = train(lambda share: 100 if share < 0.2 else 10, lesson=lambda share: int(share >= 0.2))
    assert cut_at(advanced, stuck) is None
    assert 0.4 <= cut_at(stuck, advanced) <= 0.7
    assert cut_at(train(lambda share: 100 * share, lesson=lambda share: 0), advanced) is None


def test_runs_are_compared_at_the_same_step(train):
    def late(share):
        return 30 if share <= 0.5 else 200

    assert cut_at(train(flat), train(late, steps=2 * STEPS)) is None
    assert cut_at(train(flat), train(late, summaries=10, steps=STEPS // 2)) <= 0.4


def test_a_long_run_has_little_news(tmp_path):
    run, chance, stored = Feeder(tmp_path, max_steps=1_000_000), random.Random(0), [Progress()]
    for _ in range(100):
        if (progress := progress_of(run.train([chance.random() for _ in range(10)]).behavior)) != stored[-1]:
            stored.append(progress)
    assert len(stored) <= 25 and len(stored[-1].levels) == 20


def test_steps_that_a_resume_repeats_count_once(tmp_path):
    run = Feeder(tmp_path, max_steps=20_000).train([1] * 4 + [50] * 6).kill()
    run.trainer.step = 4000
    assert progress_of(run.launch().train([1] * 3).behavior).levels == [1] * 7


def test_optuna_says_nothing():
    code = (
        "from mlagents_monitor.experiments.pruning import Progress, is_behind\n"
        "own, peer = (Progress(1000, 0, [level] * 10, [0] * 10) for level in (0, 9))\n"
        "assert is_behind(own, [peer, Progress()]) and not is_behind(own, [Progress()])"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
