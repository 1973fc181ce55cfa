import json
import os
import subprocess
import sys
import time

import pytest
from support.command import COMMAND, WINDOWS, linux_only, wait_for
from support.training import Clock, RealClock, Trainer, rising, status_text

from mlagents_monitor import __version__
from mlagents_monitor.cli.demo import PATIENCE

COMMANDS = ["watch", "status", "why", "replay", "log", "demo", "init", "check", "service"]


@pytest.fixture
def history(home):
    clock = Clock(time.time() - 90_000)
    Trainer(home.results / "done é走", clock, max_steps=30_000).launch().train(rising(20) + [1] * 10, 5).exit()
    Trainer(home.results / ("a-very-long-name/" * 4 + "cut"), clock).launch().train(rising(9), 5)
    Trainer(home.results / "live", Clock(time.time() - 100)).launch().train(rising(9), 5)


def test_the_demo_tells_a_whole_story_and_sends_it(home, hook):
    told = home.json("demo", "--notify", hook.url)
    events = [event["event"] for event in told if event["event"] != "progress"]
    assert [(event["cause"], event["error"]) for event in told if event["event"] == "trouble"] == []
    assert " ".join(e for e in events if e != "checkpoint") == "watching started plateau regression recovered completed"
    assert events.count("checkpoint") == 5 and hook.about("regression") and hook.about("completed")
    assert [clue["clue"] for event in told for clue in event.get("clues", [])] == ["policy_unstable"]


def test_the_demo_waits_for_a_slow_destination(home, hook):
    hook.answering.clear()
    late = home.folder / "late"
    home.tamper(f"""
import os, sys, time
real = time.monotonic
time.monotonic = lambda: real() + {PATIENCE + 1} * ("demo" in sys.argv and os.path.exists({str(late)!r}))
""")
    demo = home.start("demo", "--json", "--notify", f"{hook.url}?rto=60")
    demo.until("completed")
    time.sleep(0.3)  # The demo notes when its training ended.
    late.touch()
    time.sleep(1)  # It asks twice a second whether it is over.
    hook.answering.set()
    assert demo.ended(60) == 0 and hook.about("completed")


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples(home, command):
    assert f"mlagents-monitor {command}" in home.run(command, "--help").out.partition("Examples:")[2]


def test_it_runs_as_a_module():
    done = subprocess.run([sys.executable, "-m", "mlagents_monitor", "--version"], capture_output=True, input=b"")
    assert __version__ in done.stdout.decode()


def test_status_lists_active_runs_first_in_80_columns(home, history):
    lines = home.run("status").out.splitlines()
    assert max(map(len, lines)) <= 80 and "\x1b" not in "".join(lines)
    assert lines[1].split()[:3] == ["live", "training", "9k/100k"]
    rows = home.json("status")
    assert [row["state"] for row in rows] == ["running", "stalled", "completed"]
    expected = {"name": "Walker", "step": 30_000, "max_steps": 30_000, "metric": "reward", "value": 1}
    assert rows[2]["behaviors"][0].items() >= expected.items() and rows[2]["behaviors"][0]["best"] > 95


def test_status_reads_hundreds_of_runs_and_one_bad_one_stops_no_other(home):
    for number in range(210):
        (home.results / f"run-{number}").mkdir()
        (home.results / f"run-{number}/training_status.json").write_text(status_text([number]) if number else "{")
    done = home.run("status", "--json")
    values = [b["value"] for line in done.out.splitlines() for b in json.loads(line)["behaviors"]]
    assert sorted(values) == [*range(1, 210)] and done.err.count("line 1, column 2") == 1


def test_replay_prints_the_story_and_stores_nothing(home, history):
    events = home.json("replay", "results/done é走")
    kinds = [event["event"] for event in events if event["event"] not in ("progress", "checkpoint")]
    assert kinds == ["started", "regression", "completed"]
    assert len({event["id"] for event in events}) == len(events)
    assert not (home.folder / "xdg-state").exists()


@pytest.mark.parametrize("encoding", ["cp1252", "cp437", "ascii"])
def test_a_pipe_that_is_not_utf8_gets_every_line(home, history, encoding):
    for command in ("status", "replay"):
        assert "completed" in home.run(command, PYTHONIOENCODING=encoding).out


def test_a_closed_pipe_is_quiet(home):
    Trainer(home.results / "long", Clock()).launch().train([1] * 2000)
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "replay", "--json"], cwd=home.folder, env=home.env, **pipes) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_the_console_is_never_blank_and_is_plain_in_a_pipe(home, history):
    watch = home.start("watch", "--state-dir", home.state)
    wait_for(lambda: any("watching" in line for line in watch.lines))
    text = "".join(watch.lines)
    assert text.count("found") == 3 and "Walker-25000.onnx" in text and "\x1b" not in text


@linux_only("needs a pseudo-terminal")
@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_colour_unless_no_color_is_set(home, history, no_color):
    ours, theirs = os.openpty()
    subprocess.run([*COMMAND, "status"], cwd=home.folder, env=home.env | {"NO_COLOR": no_color}, stdout=theirs)
    assert (b"\x1b[" in os.read(ours, 4096)) != bool(no_color)
    os.close(ours)
    os.close(theirs)


def test_log_shows_deliveries_filters_and_follows(home, hook):
    hook.status = 401
    home.config.write_text(f"[[destination]]\nname = 'phone'\nurl = '{hook.url}'")
    watch, log = home.watch(), ["log", "--state-dir", home.state]
    follow = home.start(*log, "-f")
    for name in ("one", "two"):
        Trainer(home.results / name, RealClock()).launch().exit(save=False)
    wait_for(lambda: "failed for phone, will retry: the service refused the token" in home.run(*log).out)
    hook.status = 200
    wait_for(lambda: sum("sent to phone" in line for line in follow.lines) == 4)
    [entry] = home.json(*log, "--run", "t*", "--event", "started")
    assert (entry["run"], entry["deliveries"][0]["state"]) == ("two", "sent")
    assert len(home.json(*log, "-n", "3")) == 3
    assert {entry["run"] for entry in home.json(*log, "results/one")} == {"one"}
    watch.kill()
    written = b"".join(path.read_bytes() for path in home.state.iterdir() if path.is_file())
    assert b"s3cret" not in written and not watch.said("s3cret")


def test_init_then_check_sends_a_test_alert(home, hook):
    config = ["--config", home.folder / "new folder/my.toml"]
    assert "--quiet: '23'" in home.run("init", "--notify", hook.url, "--quiet", "23", *config, code=2).err
    home.run("init", "--notify", hook.url, "--quiet", "11pm-7am", *config)
    assert WINDOWS or config[1].stat().st_mode & 0o077 == 0
    assert "--force" in home.run("init", *config, code=2).err
    shown = home.run("check", "--send", *config).out
    assert f"{home.results} (0 runs)" in shown and "every alert" in shown and "s3cret" not in shown
    assert hook.about("test alert") and "quiet 23:00-07:00" in shown and "digest" not in shown
    hook.close()
    assert "refused" in home.run("check", "--send", *config, code=1).out


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["watch", "--notify", "discord://s3cret"], "--notify"),
        (["watch", "--notify", "s3cret"], "needs a scheme"),
        (["check", "--notify", "ntfy://127.0.0.1:1"], "no ntfy topic"),
        (["watch", "ntfy://s3cret"], "goes after --notify"),
        (["watch", "--stall-after", "soon"], "--stall-after: 'soon'"),
        (["watch", "--config", "missing.toml"], "cannot read"),
        (["demo", "ntfy://s3cret"], "unexpected extra argument"),
        (["status", "nowhere"], "does not exist"),
    ],
)
def test_bad_usage_exits_2_with_its_cause_and_no_secret(home, arguments, said):
    error = home.run(*arguments, code=2).err
    assert said in error and "s3cret" not in error and "Traceback" not in error


def test_a_traceback_needs_verbose(home):
    assert "Traceback" in home.run("log", "--state-dir", "none", "--verbose", code=1).err


def test_a_second_monitor_says_who_holds_the_state(home):
    first = home.watch()
    assert f"pid {first.process.pid} " in home.run("watch", "--state-dir", home.state, code=1).err


def test_status_knows_of_a_death_that_the_monitor_saw(home, process):
    watch = home.watch()
    Trainer(home.results / "run", RealClock(), **process.identity).launch().train(rising(3))
    watch.until_step(3000)
    process.kill()
    watch.until("died")
    assert home.json("status", "--state-dir", home.state)[0]["state"] == "died"


def test_verbose_says_why_there_was_no_alert(home, hook):
    Trainer(home.results / "old", Clock()).launch().exit()
    home.config.write_text(f"[[destination]]\nurl = '{hook.url}'\nevents = ['died']")
    watch = home.watch("--verbose")
    Trainer(home.results / "new", RealClock()).launch().train([*rising(20), 0])
    wait_for(lambda: watch.said("trend=falling"))
    assert watch.said("taken_as_history  run=old") and watch.said("event_routed  run=new  kind=started  to=nobody")
    assert not watch.said("s3cret")
