"""Several monitors around one run: whichever is looking, nothing is lost and nothing is done twice."""

import random
import shlex
import signal
import sys
import time
from collections import Counter
from contextlib import closing

import pytest
from support.command import linux_only, wait_for
from support.trainers import LEARN, OWN_CONSOLE
from support.training import rising
from support.watching import Watcher

from mlagents_monitor.config import Destination
from mlagents_monitor.config.settings import GUEST
from mlagents_monitor.monitor.running import name_in
from mlagents_monitor.store import Database, Journal, Outbox

NOTE = [sys.executable, "-c", "import json, sys; open('acted', 'a').write(json.load(sys.stdin)['id'] + ' ')"]
COLLAPSE = "trainer.train([100] * 13 + [5] * 25, 5, after=lambda: time.sleep(%s))"


def action(*on, more=""):
    return f"[[action]]\non = {list(on)}\ncommand = {NOTE!r}\n{more}\n".replace("\\\\", "/")


def acted(home):
    return (home.folder / "acted").read_text().split() if (home.folder / "acted").exists() else []


def told(hook):
    return [event for message in hook.messages for event in message["events"]]


def start_run(home, name="run", *flags, fails=False):
    trainer = [*LEARN, "--run-id", name, "--first", "sys.exit(3)" if fails else ""]
    return home.start("run", "--json", "--config", home.config, *flags, "--", *trainer, **OWN_CONSOLE)


@pytest.fixture
def pair(unstarted):
    """A `watch` and a `run` with one state folder and one clock, each with a destination of its own."""
    other = Watcher(unstarted.folder / "other")
    other.clock, other.state, other.paths = unstarted.clock, unstarted.state, unstarted.paths
    unstarted.destinations, other.destinations = [Destination("a", "json://a")], [Destination("b", "json://b")]
    yield unstarted.start(), other.start(rank=GUEST)
    other.close()


def test_both_show_all_and_the_journal_has_it_once_for_the_destinations_of_both(pair):
    first, second = pair
    first.trainer().launch().train([*rising(20), *[5] * 6], 5, after=lambda: (first.look(), second.look())).exit()
    first.look(), second.look(2)
    assert first.story() == second.story() == "started regression ended_early"
    assert first.steps("progress")[1:] == second.steps("progress")[-25:]
    entries = Journal(first.database).after(0)
    assert len({entry.event.id for entry in entries}) == len(entries)
    assert Outbox(first.database).unsent() == {"a": len(entries), "b": len(entries)}


def test_one_takes_over_from_the_stored_state_when_the_other_has_gone(pair):
    first, second = pair
    trainer = first.trainer().launch().train(rising(10), 5, after=lambda: (first.look(), second.look()))
    first.close()
    trainer.train([100] * 10 + [5] * 30, 5, after=second.look).exit()
    second.look(2)
    assert second.story() == "started regression ended_early" and second.kept()[0] in (
        "Walker-15000.onnx",
        "Walker-20000.onnx",
    )
    first.start().look(2)
    assert first.story() == "started regression ended_early", "a watch catches up on what a `run` told meanwhile"
    assert len(set(Outbox(first.database).unsent().values())) == 1


def test_an_ending_that_its_holder_never_stored_is_told_by_the_other(pair):
    first, second = pair
    first.trainer().launch().train(rising(10), 5, after=lambda: (first.look(), second.look())).exit()
    second.look()
    first.close()
    second.look(2)
    assert second.story() == "started ended_early"


@pytest.mark.parametrize(
    ("name", "found"), [(".out/a", False), ("game/Temp/a", False), ("Temp/a", True), ("b.c", True)]
)
def test_a_monitor_has_no_name_for_a_run_that_it_would_never_find(tmp_path, name, found):
    (tmp_path / "game/Assets").mkdir(parents=True)
    assert name_in(str(tmp_path / name), [str(tmp_path)]) == (name if found else None)


@pytest.mark.parametrize("left", ["paths = ['results']", ""])
def test_run_does_not_carry_out_a_stop_that_has_just_been_deleted(home, trainers, left):
    home.config.write_text(f"{left}\n[[action]]\non = ['regression']\nstop = true")
    running = start_run(home)
    trainers.training()
    home.config.write_text(left)
    trainers.order(COLLAPSE % 0)
    running.until("regression")
    running.until("watching", 2) if left else running.until("trouble")
    trainers.order("trainer.exit(); sys.exit(0)")
    assert (running.ended(), trainers.interrupts(), running.of("action")) == (0, 0, [])


def watch_with_another_config(home, *flags):
    """In the default state, and with the same text as the config that `run` gets."""
    (config := home.folder / "other.toml").write_text(home.config.read_text())
    (watch := home.start("watch", "--json", "--config", config, home.results, *flags)).until("watching")
    return watch


def test_an_action_that_is_edited_runs_once_in_its_new_form_also_with_two_configs(home, trainers, hook):
    home.config.write_text(f"[[destination]]\nurl = '{hook.url}'\n" + action("ended_early"))
    watch, running = watch_with_another_config(home), start_run(home)
    trainers.training()
    home.config.write_text(f"[[destination]]\nurl = '{hook.url}'\n" + action("ended_early", "died"))
    trainers.order("trainer.exit(); sys.exit(0)")
    assert running.ended() == 0
    wait_for(lambda: acted(home) and watch.of("ended_early"))
    assert len(acted(home)) == 1 and [event["event"] for event in told(hook)].count("ended_early") == 1


def test_a_failed_start_reaches_a_watch_that_has_another_config(home, hook):
    watch = watch_with_another_config(home, "--notify", hook.url)
    home.run("run", "--config", home.config, "--", *LEARN, "--run-id", "a", "--first", "raise OSError('bad')", code=1)
    assert watch.until("ended_early")["error"] == "OSError: bad"
    wait_for(lambda: hook.about("bad"))


def test_status_counts_what_waits_for_any_config_until_it_is_sent(home, hook):
    home.config.write_text(f"[[destination]]\nname = 'phone'\nurl = '{hook.url}'")
    hook.status, running = 503, start_run(home, "a", fails=True)
    wait_for(lambda: running.said("Waiting up to"))
    running.process.kill()
    assert "1 alert waiting for phone" in home.run("status").out
    hook.status = 200
    home.start("watch", "--config", home.config)
    wait_for(lambda: "No alert is waiting" in home.run("status").out)


def test_stop_sends_no_signal_that_it_cannot_record(home, trainers):
    trainers.start()
    (home.folder / "no-room").write_text("")
    area = dict.fromkeys(("XDG_STATE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"), str(home.folder / "no-room"))
    assert "press Ctrl+C in the trainer's terminal" in home.run("stop", "results/run", code=1, **area).err
    assert trainers.interrupts() == 0


@linux_only("it sends SIGHUP, and kills at a pace that Wine cannot keep")
@pytest.mark.parametrize("seed", [1])
@pytest.mark.slow
def test_random_starts_kills_and_reloads_lose_nothing_and_do_nothing_twice(home, trainers, hook, seed):
    chance, names = random.Random(seed), ["a", "b", "c"]

    def configure():
        on = chance.sample(["died", "stalled", "non_finite"], chance.randint(0, 2))
        tables = action("regression", *on) + "[[action]]\non = 'regression'\nstop = true\n"
        draft = home.config.with_suffix(".new")
        draft.write_text(
            f"state_dir = 'state'\n[[destination]]\nname = 'p'\nchart = false\nurl = '{hook.url}'\n{tables}"
        )
        draft.replace(home.config)

    configure()
    watch, runs, kills = home.watch(), {name: start_run(home, name) for name in names}, 0
    for name in names:
        trainers.training(name)
        (home.folder / f"{name}.slow").touch()
    for name in names:
        trainers.order(COLLAPSE % chance.uniform(0.15, 0.3), name)
    for _ in range(16):
        time.sleep(chance.uniform(0.1, 0.7))
        move, name = chance.choice(["watch", "run", "edit", "hup", "stop", "outage"]), chance.choice(names)
        # Some monitor must be there to copy a model before the trainer deletes it.
        if move == "watch" and all(run.process.poll() is None for run in runs.values()):
            watch.kill()
            watch, kills = home.watch(), kills + 1
        elif move == "run":
            runs[name].process.kill()
            kills += 1
        elif move == "hup":
            watch.process.send_signal(signal.SIGHUP)
        elif move == "stop":
            home.start("stop", f"results/{name}", "--wait", "1s")
        elif move == "outage":
            hook.status = 703 - hook.status
        else:
            configure()
    hook.status = 200
    wait_for(lambda: len(acted(home)) >= len(names) - kills and all(map(trainers.interrupts, names)))
    for name in names:
        (home.folder / f"{name}.slow").unlink()
    wanted = {(name, kind) for name in names for kind in ("started", "regression", "ended_early")}
    wait_for(lambda: wanted <= {(event["run"], event["event"]) for event in told(hook)}, 60)

    assert [trainers.interrupts(name) for name in names] == [1, 1, 1] and all(map(trainers.saved, names))
    assert len(acted(home)) == len(set(acted(home)))
    assert max(Counter(event["id"] for event in told(hook)).values()) <= 1 + kills
    with closing(Database(home.state)) as database:
        journal = Counter((entry.event.run, entry.event.event) for entry in Journal(database).after(0))
    assert {journal[key] for key in wanted} == {1}
    for name in names:
        assert {path.stem for path in (home.state / "best" / name).rglob("*.onnx")} & {"Walker-10000", "Walker-15000"}


def test_an_action_that_comes_back_leaves_alone_what_happened_without_it(home, trainers):
    home.config.write_text(table := action("regression", "ended_early"))
    watch = home.watch()
    trainers.start()
    home.config.write_text("paths = ['results']")
    watch.until("watching", 2)
    trainers.order(COLLAPSE % 0)
    watch.until("regression")
    home.config.write_text(table)
    watch.until("watching", 3)
    trainers.order("trainer.exit(); sys.exit(0)")
    assert wait_for(lambda: acted(home)) == [watch.until("ended_early")["id"]]


@linux_only("it starts the trainer from a shell script")
def test_a_trainer_that_run_cannot_see_gets_no_second_signal(home, trainers):
    (there := home.folder / "sub").mkdir()
    (there / "a.slow").touch()
    (home.folder / "train.sh").write_text(f"trap : INT; cd sub; {shlex.join(map(str, LEARN))} --run-id a")
    running = home.start("run", "--", "sh", "train.sh", **OWN_CONSOLE)
    trainers.training("sub/a")
    home.start("stop", "sub/results/a", "--wait", "1s").ended()
    running.process.send_signal(signal.SIGINT)
    wait_for(lambda: running.said("Asked the trainer"))
    (there / "a.slow").unlink()
    assert (running.ended(), trainers.interrupts("sub/a")) == (0, 1)
