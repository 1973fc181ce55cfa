"""What all three supervisors are given, and how each is called. A script stands in for the system's program."""

import json
import os
import plistlib
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest
from support.command import linux_only

from mlagents_monitor.errors import MonitorError
from mlagents_monitor.service import launchd, systemd, task_scheduler
from mlagents_monitor.service.supervisor import own_search_path

ARGUMENTS = ["-m", "mlagents_monitor", "watch", "C:\\R&D <é走>\\50% $x", "D:\\", "--config", "it's.toml"]
SEARCH_PATH = os.pathsep.join(["/R&D <é走>/50% $x", "C:\\venv\\"])
SCHEMA = {"": "http://schemas.microsoft.com/windows/2004/02/mit/task"}


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    def stand_in(supervisor, script=""):
        program, calls = tmp_path / supervisor.PROGRAM, tmp_path / "calls"
        program.write_text(f'#!/bin/sh\ncd "{tmp_path}"\necho "$@" >> calls\n{script}\n')
        program.chmod(0o755)
        return lambda: calls.read_text().splitlines()

    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    return stand_in


@pytest.fixture
def task(monkeypatch):
    monkeypatch.setenv("USERDOMAIN", "WORKGROUP")  # As over SSH.
    return ElementTree.fromstring(task_scheduler.definition(ARGUMENTS, SEARCH_PATH).encode(task_scheduler.ENCODING))


@pytest.mark.parametrize("supervisor", [systemd, launchd, task_scheduler])
def test_the_arguments_come_back_as_they_went_in(supervisor):
    assert supervisor.arguments_in(supervisor.definition(ARGUMENTS, SEARCH_PATH))[: len(ARGUMENTS)] == ARGUMENTS
    assert supervisor.search_path_in(supervisor.definition(ARGUMENTS, SEARCH_PATH)) == SEARCH_PATH
    assert (supervisor.arguments_in("damaged"), supervisor.search_path_in("damaged")) == ([], None)


def test_a_task_that_an_earlier_release_wrote_is_still_read():
    assert task_scheduler.arguments_in('<Arguments>"-m" "m" "watch"</Arguments>') == ["-m", "m", "watch"]


def test_the_search_path_has_only_folders_that_mean_the_same_to_a_service(monkeypatch, tmp_path):
    good = str(tmp_path / "bin")
    monkeypatch.setenv("PATH", os.pathsep.join([".", good, "", "bin", good, str(tmp_path / "%UNSET%")]))
    assert own_search_path() == good


@pytest.mark.parametrize(("maker", "folder"), [("uv = 0.11.8", "base"), ("version = 3.10.12", "venv/Scripts")])
def test_an_environment_of_uv_is_started_by_the_pythonw_of_its_base(tmp_path, maker, folder):
    for place in ("base", "venv/Scripts"):
        (tmp_path / place).mkdir(parents=True)
        (tmp_path / place / "pythonw.exe").touch()
    (tmp_path / "venv/pyvenv.cfg").write_text(f"home = {tmp_path / 'base'}\n{maker}\n", "utf-8")
    assert task_scheduler.windowless_python(tmp_path / "venv/Scripts/python.exe") == tmp_path / folder / "pythonw.exe"


def test_the_base_python_runs_the_task_with_our_packages_and_search_path(home):
    home.config.write_text("[[action]]\non = 'died'\ncommand = ['next.bat']\n[[destination]]\nurl = 'json://127.0.0.1'")
    (home.results / "next.bat").touch(0o755)
    task = task_scheduler.definition(
        ["-m", "mlagents_monitor", "check", "--config", str(home.config)], str(home.results)
    )
    command = [sys._base_executable, *task_scheduler.words_in(task)]
    done = subprocess.run(command, env=home.env, cwd=home.folder, input=b"", capture_output=True)
    assert (done.returncode, b"run next.bat in" in done.stdout) == (0, True), done.stderr


@linux_only("the stand-in is a shell script")
def test_task_scheduler_is_given_the_place_to_which_store_python_moved_the_file(stand_in, tmp_path, monkeypatch):
    moved = tmp_path / "Packages/PythonSoftwareFoundation.Python.3.10_qbz5n2kfra8p0/LocalCache/Local"
    moved.mkdir(parents=True)
    (tmp_path / "Local").symlink_to(moved)
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "Local"))
    calls = stand_in(task_scheduler, '[ "$1" != /End ]')
    task_scheduler.install()
    assert f"/XML {moved}/mlagents-monitor/task.xml /F" in calls()[1]
    assert Path(task_scheduler.diagnostics()).is_relative_to(moved)


@pytest.mark.parametrize(
    ("element", "value"),
    [
        ("Triggers/LogonTrigger/UserId", psutil.Process().username()),
        ("Principals/Principal/LogonType", "InteractiveToken"),
        ("Principals/Principal/RunLevel", "LeastPrivilege"),
        ("Triggers/TimeTrigger/Repetition/Interval", "PT1M"),
        ("Triggers/TimeTrigger/Repetition/Duration", None),
        ("Settings/MultipleInstancesPolicy", "IgnoreNew"),
        ("Settings/ExecutionTimeLimit", "PT0S"),
        ("Settings/StopIfGoingOnBatteries", "false"),
        ("Settings/DisallowStartIfOnBatteries", "false"),
        ("Actions/Exec/Command", f'"{task_scheduler.windowless_python(Path(sys.executable))}"'),
    ],
)
def test_the_task_needs_no_administrator_has_no_window_and_never_ends(task, element, value):
    assert task.findtext(element, namespaces=SCHEMA) == value


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows splits a command line this way")
def test_windows_splits_the_tasks_arguments_as_they_were_meant(task):
    line = task.findtext("Actions/Exec/Arguments", namespaces=SCHEMA)
    echo = f'"{sys.executable}" -c "import json, sys; print(json.dumps(sys.argv[1:]))" {line}'
    assert json.loads(subprocess.run(echo, capture_output=True, input=b"").stdout)[4:] == [SEARCH_PATH, *ARGUMENTS]


def test_a_path_that_task_scheduler_would_expand_is_refused():
    with pytest.raises(MonitorError, match="for a variable"):
        task_scheduler.definition(["C:\\50% of %PATH%"], SEARCH_PATH)


def test_the_agent_starts_at_login_and_after_a_failure():
    agent = plistlib.loads(launchd.definition(ARGUMENTS, SEARCH_PATH).encode())
    assert (agent["Label"], agent["RunAtLoad"]) == (launchd.file().stem, True)
    assert (agent["KeepAlive"], agent["ProcessType"]) == ({"SuccessfulExit": False}, "Interactive")
    assert agent["ProgramArguments"] == [sys.executable, *ARGUMENTS, "--log-file", launchd.diagnostics()]


@linux_only("the stand-in is a shell script")
def test_launchd_gets_the_new_agent_only_when_the_old_one_is_gone(stand_in):
    calls = stand_in(launchd, '[ "$1" = print ] && [ "$(grep -c print calls)" -gt 2 ] && exit 113; echo " state = x"')
    assert launchd.state() == "x"
    launchd.install()
    assert [call.split()[0] for call in calls()] == ["print", "bootout", "print", "print", "enable", "bootstrap"]
    assert calls()[-1] == f"bootstrap gui/{os.getuid()} {launchd.file()}" and launchd.state() == "not loaded"


@linux_only("the stand-in is a shell script")
def test_task_scheduler_is_called_in_order_and_read_in_any_language(stand_in):
    calls = stand_in(task_scheduler, """[ "$1" = /End ] && exit 1; echo '"task","N/V","Wird ausgeführt"'""")
    task_scheduler.install()
    task_scheduler.restart()
    assert task_scheduler.state() == "Wird ausgeführt"
    task_scheduler.remove()
    verbs = [re.match(r"/(\w+) /TN mlagents-monitor-\S", call)[1] for call in calls()]
    assert verbs == ["End", "Create", "Run", "End", "Run", "Query", "Change", "End", "Delete"]


@linux_only("the stand-in is a shell script")
def test_a_refusal_is_passed_on_in_the_programs_own_words(stand_in):
    stand_in(task_scheduler, "echo 'ERROR: Access is denied.' >&2; exit 1")
    with pytest.raises(MonitorError, match=r"/Create .* Access is denied"):
        task_scheduler.install()
