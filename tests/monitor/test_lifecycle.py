import os
import shutil

import pytest
from support.training import ELO, GROUP, REWARD, hyperparameters, rising, scalar, status_text


def test_a_run_that_reaches_max_steps_is_completed(watcher):
    watcher.trainer(max_steps=20_000).launch().train(rising(20), 5, after=watcher.look).exit()
    watcher.look()
    assert watcher.story() == "started completed"
    assert watcher.steps() == [5000, 10_000, 15_000, 20_000]


def test_a_final_checkpoint_one_summary_short_is_no_completion(watcher):
    watcher.trainer(max_steps=20_000).launch().train(rising(19)).exit()
    watcher.look()
    assert watcher.story() == "started ended_early"
    assert "To resume: mlagents-learn walk.yaml --run-id=run --resume" in watcher.text("ended_early")


def test_every_behavior_must_reach_max_steps(watcher):
    prey = watcher.trainer(behavior="Prey Bot-2", max_steps=9000).launch().train(rising(4))
    watcher.trainer(max_steps=3000).launch().train(rising(3)).exit()
    watcher.look()
    assert watcher.story() == "started ended_early"
    assert [s.name for s in watcher.of("ended_early")[0].behaviors] == [prey.behavior, "Walker"]


def test_old_exit_files_do_not_end_a_forced_launch(watcher):
    trainer = watcher.trainer(max_steps=5000).launch().train(rising(5), 2).exit()
    watcher.look()
    trainer.launch(force=True).train(rising(4), 2, after=watcher.look)
    watcher.start().look()
    assert watcher.story() == "started completed started"
    assert watcher.steps() == [2000, 4000, 5000, 2000, 4000]


def test_a_resume_with_a_higher_max_steps_ends_again(watcher):
    trainer = watcher.trainer(max_steps=5000).launch().train(rising(5)).exit()
    watcher.look()
    trainer.max_steps = 9000
    trainer.launch().train([80] * 4, after=watcher.look).exit()
    watcher.look()
    assert watcher.story() == "started completed resumed completed"


def test_inference_after_an_early_end_leaves_the_state_as_it_was(watcher):
    trainer = watcher.trainer(max_steps=8000).launch().train(rising(5)).exit()
    watcher.look()
    trainer.launch().train([80] * 9, after=watcher.look).exit(save=False, inference=True)
    watcher.look()
    watcher.start().look(after=3600)
    assert watcher.story() == "started ended_early resumed"
    assert watcher.of("found")[-1].state == "ended_early"


def test_history_is_shown_and_not_told(unstarted):
    unstarted.trainer("done", max_steps=5000).launch().train(rising(5), 2).exit()
    unstarted.trainer("a/b/cut-off").launch().train([*rising(20), 0, 0, 0, 0])
    unstarted.clock.advance(7200)
    unstarted.start().look(after=7200)
    assert {(event.event, event.run, event.state) for event in unstarted.events} == {
        ("found", "done", "completed"),
        ("found", "a/b/cut-off", "stalled"),
    }
    assert unstarted.kept() == []


def test_history_left_unread_is_the_baseline_when_its_run_resumes(unstarted):
    trainers = [unstarted.trainer(f"run-{n}").launch().train(rising(20), 5).exit() for n in range(8)]
    unstarted.start().start()
    trainers[-1].launch().train([3] * 9, after=unstarted.look)
    assert unstarted.story() == "resumed regression"
    assert unstarted.of("regression")[0].behavior.best_model.step == 20_000
    assert unstarted.steps() == []


def test_what_happened_while_the_monitor_was_down_is_news(watcher):
    watcher.trainer().launch().train([*rising(20), 0, 0, 0]).exit()
    watcher.clock.advance(86400)
    watcher.start()
    assert watcher.story() == "started regression ended_early"


def test_an_old_run_whose_files_trickle_in_is_history(unstarted):
    old = unstarted.trainer("../elsewhere").launch().train([*rising(20), 0, 0, 0], 5).exit()
    unstarted.start()
    for source in sorted(old.folder.rglob("*.*")):
        target = unstarted.results / "run" / source.relative_to(old.folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, target)
        unstarted.look(after=600)
    assert {event.event for event in unstarted.events} == {"found"}


def test_a_model_that_is_still_growing_is_not_told(watcher):
    trainer = watcher.trainer().launch().train(rising(3), after=watcher.look)
    for size in (0, 10, 20, 30):
        trainer.write(trainer.folder / "Walker/Walker-3000.onnx", b"x" * size)
        watcher.clock.advance(0.25)
        watcher.monitor.step(watcher.clock.now)
    assert watcher.steps() == []
    watcher.look()
    assert watcher.steps() == [3000]


@pytest.mark.parametrize(
    ("tags", "metric", "value"),
    [
        ({}, "reward", 1),
        ({GROUP: 0}, "reward", 1),
        ({GROUP: 5}, "group_reward", 5),
        ({GROUP: 5, ELO: 1300}, "elo", 1300),
    ],
)
def test_the_measure_is_elo_then_the_group_reward_then_the_reward(watcher, tags, metric, value):
    trainer = watcher.trainer().launch()
    for _ in range(3):
        trainer.summary(1, tags=tags)
    watcher.look()
    last = watcher.of("progress")[-1].behavior
    assert (last.metric, last.value) == (metric, value)


def test_an_event_file_of_an_old_release_is_read(watcher):
    now = watcher.clock.now
    table = hyperparameters(now, b"Hyperparameters", b"trainer", b"ppo", b"max_steps", b"5.0e5")
    watcher.save(table + scalar(now, 1000, REWARD, 2), f"run/Ball/events.out.tfevents.{int(now)}.10.0.0.7")
    assert watcher.of("progress")[0].behavior.max_steps == 500_000


def test_runs_at_any_depth_inside_each_other_and_under_several_paths(unstarted):
    unstarted.paths += [unstarted.folder / "one-run", unstarted.results]
    unstarted.start()
    for name in ("a", "a/b", "x/y/z", "../one-run"):
        unstarted.trainer(name).launch()
        unstarted.look()
    assert [event.run for event in unstarted.of("started")] == ["a", "a/b", "x/y/z", "one-run"]


def test_nothing_is_written_under_the_watched_folder(watcher):
    watcher.trainer().launch().train(rising(10), 2).exit()
    before = {path: os.stat(path).st_mtime_ns for path in watcher.results.rglob("*")}
    watcher.look()
    assert watcher.kept()
    assert {path: os.stat(path).st_mtime_ns for path in watcher.results.rglob("*")} == before


def test_a_status_file_that_comes_before_its_event_file_is_judged_again(watcher):
    trainer = watcher.trainer("../elsewhere").launch().train(rising(5)).exit()
    watcher.save(trainer.status.read_bytes())
    assert "No file gives max_steps" in watcher.text("completed")
    watcher.save(trainer.events.read_bytes(), f"run/Walker/{trainer.events.name}")
    assert watcher.story() == "completed ended_early"


def test_a_final_checkpoint_from_before_a_force_completes_nothing(watcher):
    trainer = watcher.trainer(max_steps=10_000).launch().train(rising(10)).exit()
    watcher.look()
    old_final = trainer.final
    trainer.launch(force=True).train(rising(7), 5, after=watcher.look)
    trainer.final = old_final  # A resume loads it from the old status file, and writes it again when it crashes.
    trainer.launch().exit(save=False)
    watcher.look()
    assert watcher.story() == "started completed started resumed ended_early"
    assert watcher.start().of("found")[0].state == "ended_early"


def test_a_forced_launch_is_followed_though_the_old_event_file_stays(watcher):
    trainer = watcher.trainer(max_steps=20_000).launch().train(rising(20), 5).exit()
    watcher.look()
    trainer.step, trainer.listed, trainer.final = 0, [], None
    trainer.launch().train([1, 2, 3, 4, 5, 6], 5, after=watcher.look).exit()
    watcher.look()
    assert watcher.story() == "started completed started ended_early"
    assert watcher.steps()[-2:] == [5000, 6000]


def test_models_from_before_a_force_stay_old_when_they_come_back_into_sight(watcher):
    trainer = watcher.trainer().launch().train(rising(10), 5).exit()
    trainer.launch(force=True).train(rising(2), after=watcher.look)
    told, folder = watcher.steps(), trainer.folder / "Walker"
    away = folder.rename(watcher.folder / "away")
    watcher.look()
    away.rename(folder)
    watcher.look()
    assert watcher.steps() == told


def test_inference_on_a_run_that_was_cut_off_gives_no_ending(unstarted):
    trainer = unstarted.trainer().launch().train(rising(10), 5)
    unstarted.start()
    trainer.launch().train([90] * 3, after=unstarted.look).exit(save=False, inference=True)
    unstarted.look()
    unstarted.look(after=3600)
    assert unstarted.story() == "resumed"


def test_exit_files_that_come_before_their_launchs_event_file_are_judged_by_their_own_max_steps(watcher):
    trainer = watcher.trainer(max_steps=10_000).launch().train(rising(10)).exit()
    watcher.look()
    trainer.max_steps = 20_000
    trainer.launch().train([90] * 3).exit().events.unlink()
    watcher.look()
    assert watcher.story() == "started completed resumed ended_early"


def test_a_run_that_starts_right_after_the_first_look_is_news_though_file_times_lag(watcher):
    lagging = watcher.clock.now - 0.016
    os.utime(watcher.trainer().launch().events, (lagging, lagging))
    watcher.look()
    assert (watcher.story(), watcher.of("found")) == ("started", [])


def test_a_run_renamed_while_the_monitor_was_down_gives_its_name_to_a_new_one(watcher):
    folder = watcher.trainer(max_steps=3000).launch().train(rising(3)).exit().folder
    watcher.look()
    folder.rename(watcher.results / "run_old")
    watcher.trainer().launch()
    watcher.start().look()
    assert (watcher.story("run"), watcher.story("run_old")) == ("started completed started", "")


@pytest.mark.parametrize("unseen", ["Walker", "run_logs", "run_logs/timers.json", "configuration.yaml"])
def test_a_run_renamed_in_the_middle_of_a_look_is_not_told_again(watcher, unseen):
    folder = watcher.trainer().launch().train(rising(5), 2).exit().folder
    watcher.look()
    told, away = watcher.steps(), (folder / unseen).rename(watcher.folder / "away")
    watcher.look()  # It sees what such a look would: only a part of the run.
    away.rename(folder / unseen)
    folder.rename(watcher.results / "new")
    watcher.look(after=10)
    watcher.look()
    assert (watcher.story(), watcher.steps()) == ("started ended_early", told)


@pytest.mark.parametrize(
    ("name", "key"), [("", "? ''\r\n  : trainer_type: ppo"), ("Café", '"Caf\\xE9":'), ("A b-2", "A b-2:")]
)
def test_with_no_event_file_max_steps_comes_from_the_configuration(watcher, name, key):
    (watcher.results / "run").mkdir()
    yaml = f"default_settings:\r\n  max_steps: 10\r\nbehaviors:\r\n  {key}\r\n    max_steps: 500000\r\n"
    (watcher.results / "run/configuration.yaml").write_bytes(yaml.encode())
    watcher.save(status_text([1], final=True, behavior=name))
    assert watcher.story() == "ended_early"


@pytest.mark.parametrize("path", ["results", "results/run"])
def test_a_behavior_with_no_name_belongs_to_its_run_and_not_to_the_folder_above(unstarted, path):
    unstarted.paths = [unstarted.folder / path]
    watcher = unstarted.start()
    watcher.trainer(behavior="", max_steps=25_000).launch().train(rising(20) + [0] * 5, 5, after=watcher.look).exit()
    watcher.look()
    watcher.look(after=3600)
    assert watcher.story() == watcher.story("run") == "started regression completed"
    assert watcher.kept() == ["-15000.onnx", "-15000.pt"] and "(unnamed) fell to 0" in watcher.text("regression")


def test_a_run_of_which_only_an_inference_has_an_event_file_is_not_completed(unstarted):
    trainer = unstarted.trainer().launch().train(rising(5)).exit()
    trainer.events.unlink()
    trainer.launch().train([80]).exit(save=False, inference=True)
    assert unstarted.start().of("found")[0].state == "ended_early"


def test_exit_files_whose_event_file_a_force_deleted_are_judged_by_their_configuration(watcher):
    watcher.trainer().launch().train(rising(5)).exit().launch(force=True)
    watcher.look()
    assert watcher.story() == "ended_early started"


def test_with_many_runs_watching_begins_before_all_are_read_and_loses_nothing(unstarted):
    trainers = [unstarted.trainer(f"run-{number:03}").launch().train(rising(3)) for number in range(120)]
    watcher = unstarted.start(in_portions=True)
    assert not watcher.of("found")
    trainers[-1].exit()
    watcher.look()
    assert watcher.story() == "ended_early" and len(watcher.of("found")) == 119


def test_what_a_run_writes_while_its_portion_of_the_first_look_is_read_is_news(unstarted):
    trainers = [unstarted.trainer(f"run-{number:03}").launch().train(rising(3)) for number in range(60)]
    watcher = unstarted.start(in_portions=True)
    step_began = watcher.clock.now + 1
    watcher.clock.advance(2)
    trainers[-1].exit()
    watcher.monitor.step(step_began)
    watcher.look()
    assert watcher.story() == "ended_early"


def test_a_unity_projects_own_folders_are_not_searched(unstarted):
    watcher = unstarted.start()
    (watcher.results / "venv").mkdir()
    (watcher.results / "venv/pyvenv.cfg").touch()
    for name in ("Assets/ML/a", "results/Library", "Library/PackageCache/sample", "venv/lib/sample"):
        watcher.trainer(name).launch()
    watcher.look()
    assert [event.run for event in watcher.of("started")] == ["Assets/ML/a", "results/Library"]
