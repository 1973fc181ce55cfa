"""Actions, stepped beside the watching loop with a clock that the test holds."""

import json
import os
import sys
import threading

import psutil
import pytest
from support.command import wait_for
from support.training import Clock, RealClock, Trainer, rising

from mlagents_monitor.config import load
from mlagents_monitor.errors import ConfigError
from mlagents_monitor.monitor.actions import FRESH, SAVES_WITHIN, actors
from mlagents_monitor.monitor.safe_stop import EXIT_TAKES
from mlagents_monitor.monitor.tasks import Context

NAN = float("nan")
NOTE = "import sys; open('got', 'a').write(sys.stdin.read())"
LEVEL = [*rising(12), *[100.0] * 30]
PATIENT = '[plateau]\npatience = "8k"\n'


def table(on, code=NOTE, **more):
    what = {"command": [sys.executable, "-c", code]} if code else {"stop": True}
    return "[[action]]\n" + "".join(
        f"{key} = {json.dumps(value)}\n" for key, value in ({"on": on} | what | more).items()
    )


def actors_of(watcher, is_reloaded=False):
    context = Context(watcher.settings, watcher.destinations, watcher.database, watcher.monitor)
    return [*actors(context, watcher.clock.now, is_reloaded)]


def start(watcher, config=None):
    watcher.start(config)
    watcher.actors = actors_of(watcher)
    return watcher


def act(watcher, after=0.0):
    """What has been done so far, and for which event."""
    watcher.look(after)
    for actor in watcher.actors:
        while actor.step(watcher.clock.now) == 0:
            pass
    return [(event.action, event.trigger) for event in watcher.of("action")]


def got(watcher):
    file = watcher.folder / "got"
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def test_a_command_gets_the_event_on_its_input_and_nothing_of_the_run_on_its_command_line(unstarted):
    watcher = start(unstarted, table("ended_early", f"{NOTE}; assert sys.argv == ['-c']"))
    watcher.trainer("a; $(echo b) & c").launch().train(rising(4), 2).exit()
    assert act(watcher) == [("command", "ended_early")] and watcher.of("action")[0].ok
    [event] = got(watcher)
    assert (event["event"], event["run"], event["id"]) == ("ended_early", "a; $(echo b) & c", watcher.events[-2].id)


def test_it_is_done_once_through_restarts_and_reordered_tables(unstarted):
    first, other = table("ended_early"), table("died", "pass")
    watcher = start(unstarted, first + other)
    watcher.trainer().launch().train(rising(4), 2).exit()
    watcher.look()  # The monitor stops between the event and its action.
    for config in (first + other, other + first + first):
        act(start(watcher, config))
    assert len(got(watcher)) == 1


def test_history_and_what_was_told_before_the_action_was_written_set_nothing_off(unstarted):
    unstarted.trainer("history").launch().train(rising(4), 2).exit()
    unstarted.start().trainer("before").launch().train(rising(4), 2).exit()
    unstarted.look()
    assert act(start(unstarted, table("ended_early"))) == [] and unstarted.story("before") == "started ended_early"


@pytest.mark.parametrize(("down_for", "done"), [(60, 1), (FRESH + 60, 0)])
def test_what_happened_while_the_monitor_was_down_counts_only_while_it_is_fresh(unstarted, down_for, done):
    watcher = start(unstarted, table("ended_early"))
    watcher.trainer().launch().train(rising(4), 2).exit()
    watcher.clock.advance(down_for)
    assert len(act(start(watcher))) == done and watcher.story().startswith("started ended_early")


@pytest.mark.parametrize(("meanwhile", "done"), [("nothing", "abc"), ("a new config", "abc"), ("a restart", "a")])
def test_events_that_queue_behind_a_slow_command_stay_fresh_while_the_monitor_lives(unstarted, meanwhile, done):
    watcher = start(unstarted, table("ended_early"))
    for name in "ab":
        watcher.trainer(name).launch().train(rising(4), 2).exit()
    watcher.look()
    watcher.actors[0].step(watcher.clock.now)  # A step runs one command, which stands for one that takes long.
    watcher.trainer("c").launch().train(rising(4), 2).exit()
    watcher.look()
    watcher.clock.advance(2 * FRESH)
    if meanwhile == "a restart":
        start(watcher)
    elif meanwhile == "a new config":
        watcher.actors[0].finish(lambda: watcher.clock.now, lambda: False)
        watcher.actors = actors_of(watcher, is_reloaded=True)
    act(watcher)
    assert "".join(event["run"] for event in got(watcher)) == done


def test_what_a_living_monitor_finds_late_is_out_of_date(unstarted):
    watcher = start(unstarted, table("ended_early"))
    watcher.trainer().launch().train(rising(4), 2).exit()
    assert act(watcher, after=FRESH + 60) == [] and watcher.of("ended_early")


def test_an_alarm_that_is_over_or_of_an_earlier_launch_sets_nothing_off(unstarted):
    watcher = start(unstarted, table(["regression", "non_finite"], None) + table(["regression", "non_finite"]))
    watcher.trainer("over").launch().train([*rising(30), *[10] * 8, *[100] * 12], gap=1)
    watcher.trainer("resumed").launch().train([*rising(4), NAN], 2).launch().train(rising(2))
    assert act(watcher) == []
    assert watcher.story("over") == "started regression recovered" and "non_finite" in watcher.story("resumed")


def test_only_the_chosen_runs_and_behaviors_set_it_off(unstarted):
    watcher = start(unstarted, table("non_finite", runs="sweep-*", behaviors="Walker"))
    for name, behavior in (("sweep-1", "Walker"), ("sweep-2", "Prey"), ("main", "Walker")):
        watcher.trainer(name, behavior=behavior).launch().train([1, NAN])
    act(watcher)
    assert [event["run"] for event in got(watcher)] == ["sweep-1"]


@pytest.mark.parametrize(
    ("config", "words"),
    [
        (table("started", "import sys; sys.exit('no such queue')"), "failed: exit code 1: no such queue."),
        ('[[action]]\non = "started"\ncommand = ["./missing"]', "missing, failed: it could not be started"),
    ],
    ids=["fails", "missing"],
)
def test_a_command_that_fails_is_told_with_why(unstarted, config, words):
    start(unstarted, config).trainer().launch()
    act(unstarted)
    assert unstarted.of("action")[0].ok is False and words in unstarted.text("action")


def test_a_command_is_stopped_at_its_time_limit(unstarted):
    start(unstarted, table("started", "while True: __import__('time').sleep(0.1)", timeout="0.3s")).trainer().launch()
    before = psutil.Process().children()
    act(unstarted)
    assert "time limit of 0.3 s" in unstarted.text("action")
    assert not [child for child in psutil.Process().children() if child not in before and "-c" in child.cmdline()]


def test_a_command_that_outlives_the_monitor_is_told_once(unstarted):
    slow = "import os, time; open('begun', 'w')\nwhile not os.path.exists('go'): time.sleep(0.02)"
    watcher = start(unstarted, table("started", slow))
    watcher.trainer().launch()
    watcher.look()
    (thread := threading.Thread(target=watcher.actors[0].step, args=[watcher.clock.now])).start()
    wait_for((watcher.folder / "begun").exists)
    watcher.actors[0].leave(watcher.clock.now)
    (watcher.folder / "go").touch()
    thread.join()
    assert act(watcher) == [("command", "started")] and "still running when the monitor" in watcher.text("action")


def test_a_command_may_leave_the_next_trainer_running(unstarted, trainers):
    (unstarted.folder / "later.py").write_text(
        "import os, sys, time\n"
        "while not os.path.exists('go'): time.sleep(0.02)\n"
        "print('x' * 10**5, file=sys.stderr); open('done', 'w')"
    )
    code = "import subprocess, sys; open('pid', 'w').write(str(subprocess.Popen([sys.executable, 'later.py']).pid))"
    start(unstarted, table("started", code)).trainer().launch()
    act(unstarted)
    trainers.processes.append(psutil.Process(int((unstarted.folder / "pid").read_text())))
    (unstarted.folder / "go").touch()
    assert unstarted.of("action")[0].ok and wait_for((unstarted.folder / "done").exists)


@pytest.mark.parametrize(
    ("config", "why"),
    [
        (PATIENT + table("plateau", None), "no longer improving"),
        ("[[metric]]\ntarget = 90\n" + table("target", None), "target"),
    ],
    ids=["report 1568: nothing left to gain", "reports 1030 and 2162: end at a given reward"],
)
def test_a_stop_saves_the_model_and_the_ending_says_who_stopped_it_and_why(unstarted, trainers, config, why):
    unstarted.clock = RealClock(-1)
    watcher = start(unstarted, config)
    watcher.clock = RealClock()
    trainer = trainers.start("run", "--then", f"trainer.train({LEVEL})")
    wait_for(lambda: act(watcher))
    assert [(event.ok, event.error) for event in watcher.of("action")] == [(True, None)]
    wait_for(lambda: act(watcher) and watcher.of("ended_early"))
    assert (trainer.wait(20), trainers.interrupts(), trainers.saved()) == (0, 1, True)
    assert "The monitor stopped it because" in watcher.text("ended_early") and why in watcher.text("ended_early")


def test_a_trainer_that_does_not_exit_is_told_of_and_not_signalled_again(unstarted, trainers):
    (unstarted.folder / "run.slow").touch()
    unstarted.clock = RealClock(-1)
    watcher = start(unstarted, table("non_finite", None))
    watcher.clock = RealClock()
    trainer = trainers.start("run", "--then", "trainer.summary(float('nan'))")
    wait_for(lambda: act(watcher) and trainers.interrupts())
    watcher.actors[0].step(watcher.clock.now + SAVES_WITHIN + 1)
    assert [event.ok for event in watcher.of("action")] == [True, False] and "not exited" in watcher.text("action")
    assert (trainer.poll(), trainers.interrupts()) == (None, 1)


def test_a_trainer_that_only_seemed_to_be_exiting_is_stopped_after_all(unstarted, trainers):
    unstarted.clock = RealClock(-1)
    watcher = start(unstarted, table("non_finite", None))
    watcher.clock = RealClock()
    trainers.start("run", "--then", "trainer.summary(float('nan'))")
    (copied := watcher.results / "run/Walker.onnx").touch()
    os.utime(copied, (watcher.clock.now + 2,) * 2)
    wait_for(lambda: watcher.look() or watcher.of("non_finite"))
    assert (act(watcher), trainers.interrupts()) == ([], 0)
    watcher.actors[0].step(watcher.clock.now + 2 * EXIT_TAKES)
    assert wait_for(trainers.interrupts) == 1 and watcher.of("action")[0].ok


def test_a_stop_that_cannot_be_made_is_told_once_a_launch(unstarted):
    watcher = start(unstarted, table("checkpoint", None))
    watcher.trainer().launch().train(rising(6), 2)
    assert act(watcher) == [("stop", "checkpoint")] and "another host, gpu-box" in watcher.text("action")


def test_a_run_that_is_saving_its_final_model_is_not_stopped(unstarted):
    watcher = start(unstarted, table("non_finite", None))
    watcher.trainer(max_steps=3000).launch().train([1, 2, NAN])
    assert act(watcher) == [] and watcher.of("non_finite")


def pair(watcher):
    hunter, prey = (watcher.trainer(behavior=name).launch() for name in ("Hunter", "Prey"))
    for count, reward in enumerate(LEVEL):
        hunter.summary(reward)
        prey.summary(count * 10.0)
    return prey


@pytest.mark.parametrize("then", [[410.0] * 40, [420.0 + 10 * n for n in range(58)]], ids=["levels off", "finishes"])
def test_of_two_behaviors_one_plateau_stops_nothing_until_the_other_is_done_too(unstarted, then):
    watcher = start(unstarted, PATIENT + table("plateau", None))
    prey = pair(watcher)
    assert act(watcher) == [] and {event.behavior.name for event in watcher.of("plateau")} == {"Hunter"}
    prey.train(then, gap=60)
    assert act(start(watcher)) == [("stop", "plateau")]


def test_replay_and_check_show_what_would_be_done_and_do_nothing(home):
    home.config.write_text(PATIENT + table("plateau", None) + table("ended_early"))
    Trainer(home.results / "run", Clock()).launch().train(LEVEL, 10).exit()
    shown = [e for e in home.json("replay", "results", "--config", home.config) if e["event"] == "action"]
    assert [(e["action"], e["trigger"], e["dry_run"]) for e in shown] == [
        ("stop", "plateau", True),
        ("command", "ended_early", True),
    ]
    checked = home.run("check", "--config", home.config).out
    assert "on plateau: stop the trainer" in checked and "on ended_early: run " in checked
    assert not (home.folder / "got").exists()


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("stop = true", "name the events"),
        ('on = "platau"\nstop = true', "Did you mean 'plateau'"),
        ('on = "plateau"', "either stop = true or a command"),
        ('on = "plateau"\nstop = true\ncommand = ["x"]', "two .* tables"),
        ('on = "plateau"\ncommand = "python next.py"', "give a list"),
        ('on = "plateau"\ncommand = [""]', "is empty"),
        ('on = "died"\nstop = true', "no trainer to stop"),
        ('on = "action"\ncommand = ["x"]', "set itself off"),
        ('on = "died"\ncommand = ["x"]\ntimeout = "never"', "not a duration"),
    ],
)
def test_a_faulty_table_is_refused_at_the_start(tmp_path, lines, words):
    (tmp_path / "config.toml").write_text(f"[[action]]\n{lines}")
    with pytest.raises(ConfigError, match=rf"action\[0\].*{words}"):
        load(str(tmp_path / "config.toml"))
