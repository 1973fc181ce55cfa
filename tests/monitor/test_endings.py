"""An ending is the right launch's, and rightly named."""

import copy
import math
import os
import shutil
import time
from pathlib import Path

import pytest
from support.training import ELO, REWARD, Trainer, rising, scalar, status_text

from mlagents_monitor.monitor.follower import Follower
from mlagents_monitor.results.discovery import Location, list_run


def replayed(watcher, name="run"):
    location = Location(str((watcher.results / name).resolve()), name)
    follower = Follower(location, watcher.settings, watcher.warn, patient=False)
    events = follower.replay(list_run(location), watcher.clock.now)
    return " ".join(event.event for event in events if event.event not in ("progress", "checkpoint"))


def test_5653_a_second_start_that_fails_on_the_busy_port_ends_nothing(watcher):
    trainer = watcher.trainer(max_steps=20_000).launch().train(rising(10), 5, after=watcher.look)
    watcher.trainer().exit(save=False, started=watcher.clock.now)
    watcher.look()
    assert replayed(watcher) == "started"
    trainer.train([95] * 10, after=watcher.look).exit()
    watcher.look()
    assert watcher.story() == "started completed"


@pytest.mark.parametrize(("lives_on", "story"), [(120, "started died"), (0, "started ended_early")])
def test_exit_files_that_name_no_start_are_the_trainers_only_if_it_then_goes(unstarted, process, lives_on, story):
    unstarted.clock.now = time.time()
    watcher = unstarted.start()
    watcher.trainer(**process.identity).launch().train(rising(3), after=watcher.look).exit(save=False)
    watcher.look(after=lives_on)
    assert watcher.story() == "started"
    process.kill()
    process.wait()
    watcher.look()
    assert watcher.story() == story


def test_a_run_that_trains_on_after_exit_files_with_no_final_model_is_watched_again(watcher):
    trainer = watcher.trainer(max_steps=6000).launch().train(rising(3)).exit(save=False)
    watcher.look()
    trainer.train([60] * 3).exit()
    watcher.look()
    assert watcher.story() == "started ended_early unstalled completed"


def test_5875_ctrl_c_on_a_hung_run_is_no_progress(watcher):
    trainer = watcher.trainer().launch().train(rising(5), after=watcher.look)
    watcher.look(after=900)
    trainer.step += 230
    trainer.checkpoint()
    watcher.look()
    trainer.exit()
    watcher.look()
    assert watcher.story() == "started stalled ended_early"


def test_replay_has_no_stall_between_an_exit_and_its_resume(watcher):
    trainer = watcher.trainer().launch().train(rising(5)).exit()
    watcher.clock.advance(86400)
    trainer.launch().train([80]).exit()
    assert replayed(watcher) == "started resumed ended_early"


@pytest.mark.parametrize("content", [b"", b'{"Walker": {"checkp', b" " * (5 << 20)], ids=["empty", "cut", "too large"])
@pytest.mark.parametrize(("max_steps", "ending"), [(5000, "completed"), (9000, "ended_early")])
def test_a_run_whose_status_file_is_unreadable_has_exited_all_the_same(watcher, content, max_steps, ending):
    trainer = watcher.trainer(max_steps=max_steps).launch().train(rising(5), after=watcher.look).exit()
    whole = trainer.status.read_bytes()
    trainer.write(trainer.status, content)
    watcher.look()
    watcher.look(after=3600)
    assert "exited, but its status file is unreadable" in watcher.text(ending)
    assert replayed(watcher) == f"started {ending}"
    watcher.save(whole, "run/run_logs/training_status.json")
    assert watcher.story() == f"started {ending}"


def test_3441_models_are_progress_while_a_drive_holds_the_event_file_back(watcher):
    trainer = watcher.trainer(max_steps=10**6).launch().train(rising(3), gap=20, after=watcher.look)
    trainer.keep, real, trainer.events = 9, trainer.events, watcher.folder / "held back"
    for rewards in ([70] * 12, [95] * 12, [100] * 12, [100] * 3 + [95] * 9, [95] * 12):
        trainer.train(rewards, gap=20).checkpoint()
        watcher.look()
    watcher.look(after=400)
    assert watcher.story() == "started" and [e.behavior.value for e in watcher.of("checkpoint")] == [None] * 5
    held, trainer.events = trainer.events.read_bytes(), real
    trainer.append(held[: len(held) // 2])
    watcher.look()
    assert watcher.of("progress")[-1].behavior.step == 63_000
    trainer.append(held[len(held) // 2 :])
    watcher.look()
    assert watcher.story() == "started" and watcher.kept() == ["Walker-39000.onnx", "Walker-39000.pt"]


def test_a_nan_checkpoint_reward_is_told_at_its_step(watcher):
    watcher.save(status_text([math.nan]))
    assert watcher.steps("non_finite") == [500]


def test_an_ending_names_every_behavior_and_has_no_time_to_go(watcher):
    trainers = [watcher.trainer(behavior=f"Bot{number}").launch() for number in range(5)]
    for trainer in trainers:
        trainer.train(rising(3))
    trainers[0].exit()
    watcher.look()
    assert all(f"Bot{number}: final reward" in watcher.text("ended_early") for number in range(5))
    assert {standing.eta_seconds for standing in watcher.of("ended_early")[0].behaviors} == {None}


def test_two_behaviors_that_take_turns_have_one_time_to_go(watcher):
    teams = [watcher.trainer(behavior=name).launch() for name in ("Goalie", "Striker")]
    for team in teams * 2:
        for _ in range(10):
            team.summary(0, tags={ELO: 1200})
    watcher.look()
    assert watcher.of("progress")[-1].behavior.eta_seconds == pytest.approx(2 * 80 * 10)


def test_no_two_events_share_an_id(watcher):
    for reward in (100, 20, 100, 20, 100):
        watcher.save(status_text([100, 104, 103, 106, reward]), "edited/training_status.json")
    trainer = watcher.trainer().launch().train([1, None, None, 2, None, 3], after=watcher.look)
    watcher.look(after=400)
    trainer.append(scalar(watcher.clock.now, trainer.step, REWARD, 3))
    watcher.look(after=400)
    assert len({event.id for event in watcher.events}) == len(watcher.events) and len(watcher.of("regression")) == 2


def test_after_a_death_the_resume_command_names_the_run_id_and_not_the_name_shown(unstarted, process):
    unstarted.clock.now, unstarted.paths = time.time(), [unstarted.results / "sweep"]
    watcher = unstarted.start()
    watcher.trainer("sweep/lr 3", **process.identity).launch().train(rising(5), 5, after=watcher.look)
    process.kill()
    process.wait()
    watcher.look()
    quote = '"' if os.name == "nt" else "'"
    assert f"CONFIG.yaml --run-id={quote}sweep/lr 3{quote} --resume" in watcher.text("died")


def test_no_resume_is_offered_after_nan_and_one_through_init_path_has_a_warning(watcher):
    watcher.trainer().launch().train([1, 2, math.nan], 1).exit()
    watcher.look()
    assert "--resume" not in watcher.text("ended_early") and watcher.of("ended_early")[0].resume is None
    trainer = watcher.trainer("tuned")
    trainer.settings = b"\tinit_path:\t/models/a.pt\n"
    trainer.launch().train([1]).exit()
    watcher.look()
    assert "init_path, take it out first" in watcher.text("ended_early")


def test_a_users_stat_named_lesson_is_no_curriculum(watcher):
    trainer = watcher.trainer().launch()
    for number in range(4):
        trainer.summary(1, tags={"Environment/Lesson": number})
    watcher.look()
    assert watcher.story() == "started"


def test_training_is_followed_again_after_an_inference_beside_it(watcher):
    trainer = watcher.trainer().launch().train(rising(20), 5, after=watcher.look)
    inference, started = copy.copy(trainer), watcher.clock.now + 1
    inference.listed, inference.pid = [], 7000
    inference.launch()
    trainer.train([100] * 3, after=watcher.look)
    inference.exit(save=False, inference=True, started=started)
    watcher.look(after=3)
    watcher.start()
    trainer.train([100] * 10 + [0] * 10, 5, after=watcher.look).exit()
    watcher.look(after=3)
    assert watcher.story() == "started resumed regression ended_early"


def test_an_exit_counts_though_the_times_inside_timers_json_are_from_before_the_launch(watcher):
    trainer = watcher.trainer().launch().train(rising(5), after=watcher.look).exit(save=False)
    trainer.write(trainer.status.with_name("timers.json"), '{"metadata": {"end_time_seconds": "1600000000"}}')
    watcher.look(after=3)
    assert watcher.story() == "started ended_early"


def test_an_old_run_that_is_restored_over_a_newer_one_is_no_news(watcher):
    old = Trainer(watcher.folder / "old/run", watcher.clock, max_steps=40_000).launch().train(rising(40), 5).exit()
    watcher.look(after=30 * 86400)
    new = watcher.trainer().launch().train(rising(12), 5, after=watcher.look).exit()
    watcher.look(after=3)
    told = len(watcher.events)
    shutil.rmtree(new.folder)
    copy_with_new_times(old, new.folder)
    watcher.look(after=3)
    watcher.look(after=3600)
    assert watcher.events[told:] == []


def copy_with_new_times(trainer, folder):
    for path in sorted(filter(Path.is_file, trainer.folder.rglob("*"))):
        trainer.write(folder / path.relative_to(trainer.folder), path.read_bytes())


def test_a_run_that_ends_in_a_fall_too_short_for_a_regression_is_not_called_level(watcher):
    watcher.trainer().launch().train([*rising(40), 10, 0], after=watcher.look).exit()
    watcher.look(after=3)
    assert watcher.story() == "started ended_early" and "level" not in watcher.text("ended_early")
