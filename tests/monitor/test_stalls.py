import json

import pytest
from support.training import rising, status_text


@pytest.mark.parametrize(("gap", "quiet", "told"), [(5, 285, 300), (400, 1190, 1210)])
def test_a_stall_follows_the_rhythm(watcher, gap, quiet, told):
    watcher.trainer().launch().train(rising(5), gap=gap, after=watcher.look)
    watcher.look(after=quiet)
    assert watcher.story() == "started"
    watcher.look(after=told - quiet - 2)
    assert watcher.story() == "started stalled"


def test_a_fixed_limit_takes_the_place_of_the_rhythm(unstarted):
    unstarted.start('stall_after = "30s"').trainer().launch().train(rising(3), after=unstarted.look)
    unstarted.look(after=30)
    assert "No progress for 30 s" in unstarted.text("stalled")


def test_after_sleep_the_trainer_has_time_to_write(watcher):
    trainer = watcher.trainer().launch().train(rising(5), after=watcher.look)
    watcher.clock.advance(8 * 3600)
    watcher.monitor.time_jumped(watcher.clock.now)
    watcher.look(after=200)
    trainer.train([90], after=watcher.look)
    assert watcher.story() == "started"
    watcher.look(after=300)  # The night was not learnt as a gap.
    assert watcher.story() == "started stalled"


def test_the_deadline_outlives_a_restart(watcher):
    watcher.trainer().launch().train(rising(5), after=watcher.look)
    watcher.clock.advance(200)
    watcher.start().look(after=100)
    watcher.start().look(after=1000)
    assert watcher.story() == "started stalled"


def test_an_old_run_that_moves_again_was_never_told_stalled_so_is_not_unstalled(unstarted):
    trainer = unstarted.trainer().launch().train(rising(5))
    unstarted.start().look(after=5000)
    trainer.train([90], after=unstarted.look)
    assert unstarted.story() == ""


def test_a_status_file_alone_stalls_by_the_rhythm_of_its_checkpoints(watcher):
    watcher.save(status_text([1]))
    watcher.look(after=7200)
    assert watcher.story() == ""
    watcher.save(status_text([1, 2]))
    watcher.look(after=300)
    assert watcher.story() == "stalled"


def test_one_long_hang_does_not_hide_the_next(watcher):
    trainer = watcher.trainer().launch().train(rising(5), after=watcher.look)
    watcher.look(after=8 * 3600)
    trainer.train([90] * 5, after=watcher.look)
    watcher.look(after=1800)
    assert watcher.story() == "started stalled unstalled stalled"


def test_two_behaviors_that_save_together_make_no_rhythm(watcher):
    first, second = status_text([1]), status_text([1], began=1_700_000_002, behavior="Fly")
    watcher.save(json.dumps(json.loads(first) | json.loads(second)))
    watcher.look(after=7200)
    assert watcher.story() == ""


def test_a_few_long_hiccups_do_not_hide_a_real_hang(watcher):
    trainer = watcher.trainer().launch().train(rising(5), after=watcher.look)
    for hiccup in (280, 800, 2300, 6500):
        trainer.train([90], gap=hiccup).train([90] * 3, after=watcher.look)
    watcher.look(after=1800)
    assert watcher.story() == "started stalled"


def test_a_long_pause_that_recurs_is_learnt(watcher):
    trainer = watcher.trainer().launch()
    for level in range(5):
        trainer.train([10 * level] * 6, after=watcher.look)
        watcher.look(after=2400)
    assert watcher.story() == "started stalled unstalled stalled unstalled"
