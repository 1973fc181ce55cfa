"""Windows: a task of the user's own, in Microsoft's Task Scheduler schema."""

import csv
import getpass
import os
import re
import sys
import sysconfig
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from xml.sax.saxutils import escape, unescape

import psutil

from ..config import default_config_file
from ..config.values import for_other_programs
from ..errors import MonitorError
from . import NAME
from .diagnostics import default_file
from .supervisor import call

TITLE = "Task Scheduler"
PROGRAM = "schtasks"
ENCODING = "utf-16"
END_TAKES = 1.0
# A task can set no variables, and may start the base of our environment. So this sets both up, and then acts as -m.
_STARTER = (
    "import os, runpy, site, sys; "
    "sys.executable, packages, os.environ['PATH'], _, module = sys.argv[1:6]; del sys.argv[1:6]; "
    "site.addsitedir(packages); runpy.run_module(module, run_name='__main__', alter_sys=True)"
)

# Only an administrator may make a trigger for any user's login, or a task that runs while nobody is logged in.
# RestartOnFailure gives up after Count tries, and cannot be relied on for a program that started and then failed.
# So a second trigger starts the task every minute, which IgnoreNew turns into nothing while it runs.
# By default a task ends after three days, stops on battery, and has so low a priority that training would starve it.
_TASK = """\
<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.3" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo>
    <Description>Alerts for ML-Agents training. `mlagents-monitor service remove` takes it away.</Description>
  </RegistrationInfo>
  <Triggers>
    <LogonTrigger>
      <UserId>{user}</UserId>
    </LogonTrigger>
    <TimeTrigger>
      <StartBoundary>2024-01-01T00:00:00</StartBoundary>
      <Repetition>
        <Interval>PT1M</Interval>
      </Repetition>
    </TimeTrigger>
  </Triggers>
  <Principals>
    <Principal id="Owner">
      <UserId>{user}</UserId>
      <LogonType>InteractiveToken</LogonType>
      <RunLevel>LeastPrivilege</RunLevel>
    </Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <StartWhenAvailable>true</StartWhenAvailable>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>5</Priority>
    <RestartOnFailure>
      <Interval>PT1M</Interval>
      <Count>3</Count>
    </RestartOnFailure>
  </Settings>
  <Actions Context="Owner">
    <Exec>
      <Command>"{python}"</Command>
      <Arguments>{arguments}</Arguments>
    </Exec>
  </Actions>
</Task>
"""


def file() -> Path:
    """Give the path of the task's definition.

    Task Scheduler keeps a copy of its own. This one shows what was installed.
    """
    return default_config_file().with_name("task.xml")


def definition(arguments: Sequence[str], search_path: str) -> str:
    python = str(windowless_python(Path(sys.executable)))
    words = ["-c", _STARTER, sys.executable, sysconfig.get_path("purelib"), search_path, *arguments]
    for word in (python, *words):
        if any(name in os.environ for name in re.findall(r"(?=%([^%]+)%)", word)):
            raise MonitorError(f"Task Scheduler would take a part of {word} for a variable. Put the path in the config")
    # A path on Windows has no quote in it, and only backslashes before the closing quote need doubling.
    line = " ".join('"' + re.sub(r"(\\+)$", r"\1\1", word) + '"' for word in words)
    # Not $USERDOMAIN: over SSH that can be WORKGROUP, which is no account's domain.
    account = psutil.Process().username()
    return _TASK.format(user=escape(account), python=escape(python), arguments=escape(line))


def windowless_python(python: Path) -> Path:
    """The pythonw.exe to start. That of an environment which uv made can open a console, so its base is taken."""
    with suppress(OSError):
        lines = (python.parent.parent / "pyvenv.cfg").read_text("utf-8", "replace").splitlines()
        environment = {key.strip(): value.strip() for key, _, value in (line.partition("=") for line in lines)}
        if "uv" in environment and (base := Path(environment.get("home", ""), "pythonw.exe")).is_file():
            return base
    return python.with_name("pythonw.exe")


def words_in(definition: str) -> list[str]:
    """All of the arguments that Python gets."""
    line = unescape("".join(re.findall("<Arguments>(.*)</Arguments>", definition)))
    return [re.sub(r"(\\+)\1$", r"\1", word) for word in re.findall('"([^"]*)"', line)]


def arguments_in(definition: str) -> list[str]:
    """Read the monitor's arguments from a definition. A task that an earlier release wrote has no starter."""
    words = words_in(definition)
    return words[5:] if words[:1] == ["-c"] else words


def search_path_in(definition: str) -> str | None:
    words = words_in(definition)
    return words[4] if words[:1] == ["-c"] and len(words) > 4 else None


def install() -> None:
    _end()
    _schtasks("/Create", "/XML", str(for_other_programs(file())), "/F")
    _schtasks("/Run")


def restart() -> None:
    _end()
    _schtasks("/Run")


def remove() -> None:
    """End the task and delete it.

    It is disabled first, or its trigger could start it again between the end and the delete.
    """
    with suppress(MonitorError):
        _schtasks("/Change", "/DISABLE")
    _end()
    _schtasks("/Delete", "/F")


def state() -> str:
    """Give the task's state, which is the last column of a query and is in the language of this Windows."""
    rows = [row for row in csv.reader(_schtasks("/Query", "/FO", "CSV", "/NH").splitlines()) if row]
    return rows[0][-1] if rows else "registered"


def diagnostics() -> str:
    return str(default_file())


def advice(variables: Sequence[str]) -> list[str]:
    names = ", ".join(variables)
    return [f"The service does not see your shell: set {names} with setx, and log in again."] if variables else []


def _end() -> None:
    with suppress(MonitorError):
        _schtasks("/End")
        time.sleep(END_TAKES)  # A start is ignored while the old one still counts as running.


def _user() -> str:
    return os.environ.get("USERNAME") or getpass.getuser()


def _schtasks(verb: str, *arguments: str) -> str:
    """All users of a machine share one list of tasks, so the name has the user's in it."""
    return call(PROGRAM, verb, "/TN", f"{NAME}-{_user()}", *arguments)
