"""The installed command, run from outside."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

WINDOWS = sys.platform == "win32"
SCRIPT = Path(sys.executable).with_name("mlagents-monitor")
COMMAND = [str(SCRIPT)] if SCRIPT.exists() else [sys.executable, "-m", "mlagents_monitor"]


def linux_only(reason):
    return pytest.mark.skipif(sys.platform != "linux", reason=reason)


def wait_for(condition, seconds=40):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return result


def insist(action):
    """Windows will not move, replace or remove what the monitor is reading at that instant. People try again."""
    deadline = time.monotonic() + 10 * WINDOWS
    while True:
        try:
            return action()
        except OSError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.02)


class Home:
    """A folder that stands for the user's home, with `results` in it."""

    def __init__(self, folder):
        self.folder, self.results, self.state = folder, folder / "results", folder / "state"
        self.results.mkdir()
        self.config = folder / "config.toml"
        self.config.write_text("")
        self.env = {**os.environ, "XDG_CONFIG_HOME": str(folder / "xdg"), "XDG_STATE_HOME": str(folder / "xdg-state")}
        self.env |= {"PYTHONIOENCODING": "utf-8", "COLUMNS": "80", "NO_COLOR": ""}
        self.running = []

    def run(self, *arguments, code=0, **env):
        command = [*COMMAND, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, cwd=self.folder, env=self.env | env, input=b"", timeout=120)
        done.out, done.err = (
            text.decode(errors="replace").replace("\r\n", "\n") for text in (done.stdout, done.stderr)
        )
        assert done.returncode == code, done.err
        return done

    def json(self, *arguments):
        return [
            json.loads(line, parse_constant=pytest.fail) for line in self.run(*arguments, "--json").out.splitlines()
        ]

    def start(self, *arguments, **options):
        self.running.append(Running([*COMMAND, *map(str, arguments)], cwd=self.folder, env=self.env, **options))
        return self.running[-1]

    def watch(self, *flags, path=None, **options):
        common = ["--json", "--state-dir", self.state, "--config", self.config]
        watch = self.start("watch", path or self.results, *common, *flags, **options)
        wait_for(lambda: watch.of("watching") or watch.process.poll() is not None)
        assert watch.of("watching"), watch.errors
        return watch

    def left_behind(self):
        """The processes that a `run` in this home has left to send its last alerts. Each has a lock file here."""
        found, areas = [], [self.folder, Path(self.env.get("WIN_PD_OVERRIDE_LOCAL_APPDATA", self.folder))]
        for file in (file for area in areas for file in area.glob("**/running/*-*-*")):
            with suppress(psutil.Error, ValueError):
                process = psutil.Process(int(file.name.split("-")[1]))
                found += [process] if "mlagents_monitor.trainer.last_alerts" in process.cmdline() else []
        return list(set(found))

    def tamper(self, code):
        """Run `code` as the command's interpreter starts, to break what lies below the product."""
        (self.folder / "site").mkdir()
        (self.folder / "site/sitecustomize.py").write_text(code)
        self.env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(self.folder / "site"), os.getenv("PYTHONPATH")]))


class Running:
    def __init__(self, command, **options):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.process = subprocess.Popen(command, encoding="utf-8", errors="replace", **streams | options)
        self.lines, self.errors = [], []
        self._readers = [
            threading.Thread(target=lambda source=source, to=to: [to.append(line) for line in source], daemon=True)
            for source, to in ((self.process.stdout, self.lines), (self.process.stderr, self.errors))
        ]
        for reader in self._readers:
            reader.start()

    def of(self, *kinds):
        events = (json.loads(line) for line in list(self.lines) if line.endswith("\n"))
        return [event for event in events if event["event"] in kinds]

    def story(self):
        kinds = "started resumed regression recovered stalled unstalled completed ended_early died"
        return " ".join(event["event"] for event in self.of(*kinds.split()))

    def until(self, kind, count=1):
        return wait_for(lambda: self.of(kind)[count - 1 :])[0]

    def until_step(self, step):
        wait_for(lambda: any(event["step"] == step for event in self.of("progress")))

    def said(self, words):
        return [line for line in self.errors if words in line]

    def ended(self, seconds=40):
        code = self.process.wait(seconds)
        for reader in self._readers:
            reader.join(2)
        return code

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.ended()

    def kill(self):
        self.process.kill()
        self.ended()


def idle_process(command=(sys.executable, "-c", "import time; print(flush=True); time.sleep(300)"), **options):
    """Stands for the trainer's process. The command prints a line when it is up.

    Popen can return before the kernel shows the command line, and a process with none is taken for a kernel thread.
    """
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(command, **streams | options)
    with process.stdout:
        assert process.stdout.readline(), "it did not start"
    return process
