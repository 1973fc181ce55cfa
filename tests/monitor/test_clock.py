"""A clock that is set back, to before a launch began, hides nothing that the launch does."""

import pytest
from support.command import Home
from support.training import RealClock, Trainer, rising

HOUR = 3600


@pytest.mark.parametrize("summaries_before", [12, 20])
def test_its_checkpoints_and_its_end_are_told(watcher, tmp_path_factory, summaries_before):
    trainer = watcher.trainer(max_steps=40_000).launch().train(rising(summaries_before), 10, after=watcher.look)
    watcher.clock.advance(-HOUR)
    trainer.train([100] * (40 - summaries_before), 10, after=watcher.look).exit()
    watcher.look()
    assert (watcher.story(), watcher.steps()) == ("started completed", [10000, 20000, 30000, 40000])
    [row] = Home(tmp_path_factory.mktemp("home")).json("status", watcher.results)
    assert (row["state"], row["behaviors"][0]["best_model"]["step"]) == ("completed", 40000)


def test_leftovers_from_before_a_forced_start_stay_leftovers(watcher):
    trainer = watcher.trainer(max_steps=30_000).launch().train([500] * 25, 5)
    watcher.clock.advance(2 * HOUR)
    watcher.look()
    trainer.launch(force=True).train(rising(5), after=watcher.look)
    watcher.events.clear()
    watcher.clock.advance(-HOUR)
    trainer.train([100] * 6, 11, after=watcher.look)
    assert watcher.start().steps() == [11000]


def test_a_trainer_on_this_machine_may_end_before_its_next_summary(watcher, process):
    watcher.clock.now = RealClock().now
    trainer = watcher.trainer(max_steps=12_000, **process.identity).launch().train(rising(12), after=watcher.look)
    watcher.clock.advance(-HOUR)
    trainer.exit()
    process.kill(), process.wait()
    watcher.look()
    assert watcher.story() == "started completed"


def test_a_resume_is_followed_though_its_event_file_has_an_earlier_name(watcher, process):
    watcher.clock.now = RealClock().now + HOUR
    first = watcher.trainer().launch().train(rising(20), 10, after=watcher.look).exit()
    watcher.look()
    watcher.clock.now = RealClock().now
    again = Trainer(first.folder, watcher.clock, **process.identity)
    again.step = first.step
    again.launch().train([100] * 10, 10, after=watcher.look).exit()
    watcher.look()
    assert (watcher.story(), watcher.steps()[-1]) == ("started ended_early resumed ended_early", 30000)
