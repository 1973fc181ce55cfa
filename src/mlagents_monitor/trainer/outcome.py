"""Works out why a command ended, from its exit code and the last of what it printed."""

import re
import signal
import sys

from ..monitor.launch_claims import Cause, StopRequest
from ..results.command_line import error_line

FAULTS = ("SIGSEGV", "SIGABRT", "SIGBUS", "SIGFPE", "SIGILL")  # A process gets these for its own mistakes.
BY_SIGNAL = 128  # A shell adds the signal's number to this.
WINDOWS_FAULT = 0xC0000000
WINDOWS_CTRL_C = 0xC000013A
COLOUR = re.compile(r"\x1b\[[\d;]*m")
FRAME = re.compile(r'\s+File ".*", line \d+')
YAML_GOES_ON = ("found ", "expected ", "could not find ")  # The second half of the message for a bad YAML.
COMPLAINT = re.compile(r"error|exception|fatal|not found|no module named|no such file|can't open", re.IGNORECASE)
GAME_LEFT = re.compile(r"Restarting worker\[\d+\] after '(.*)")
GAME_GIVEN_UP = "exceeded the allowed number of restarts"


def shell_code(code: int) -> int:
    """The exit code as a shell would give it. Windows has 32 bits of it, which `exit` takes only with a sign."""
    return BY_SIGNAL - code if code < 0 else code - (1 << 32) * (code >= 1 << 31)


def outcome(
    code: int | None, tail: str, asked: StopRequest | None, secrets: tuple[str, ...], *, in_editor: bool = False
) -> Cause:
    """Work out why a command ended.

    `code` is None for a trainer whose exit code a script has kept to itself. Where the command does not show that it
    trains `in_editor`, the trainer's output may.
    """
    lines = COLOUR.sub("", tail).splitlines()
    exception, name = last_exception(lines) if code != 0 else None, _signal(code or 0)
    by, trigger = (asked.by, asked.trigger) if asked else (None, None)
    if name and name != "SIGINT":
        return Cause("crashed" if name in FAULTS else "killed", name, by, trigger)
    in_editor = in_editor or "the Play button" in tail
    left = GAME_LEFT.findall(tail)
    # After the Stop button, the trainer waits for Play and times out. A built game that quits gives the same words.
    if in_editor and left and left[-1].startswith("Communicator has exited") and "UnityTimeOut" in (exception or ""):
        return Cause("stopped", None, by or "editor", trigger)
    if code == 0 and GAME_GIVEN_UP in tail and not (in_editor or asked):
        return Cause("crashed", "the game quit more often than the trainer starts it again")
    if name or code in (0, WINDOWS_CTRL_C) or exception == "KeyboardInterrupt" or (asked and not (code or exception)):
        return Cause("stopped", None, by, trigger)
    if exception:
        return Cause("crashed", error_line(exception, secrets), by, trigger)
    if code is None:
        return Cause()
    if code >= WINDOWS_FAULT:
        return Cause("crashed", bare_exit_code(code), by, trigger)
    last = next((line for line in reversed(lines) if line.strip()), "")
    if COMPLAINT.search(last):
        return Cause("crashed", error_line(last, secrets), by, trigger)
    # On Windows, a program that is ended from outside gets whatever code its killer likes.
    return Cause("unknown" if sys.platform == "win32" else "crashed", bare_exit_code(code), by, trigger)


def bare_exit_code(code: int) -> str:
    """The error of a command that gave no other reason."""
    return f"exit code 0x{code:X}" if code >= WINDOWS_FAULT else f"exit code {code}"


def thread_exception(output: str) -> str | None:
    """The last exception that ended a thread. Python prints it, and the process lives on."""
    _, found, after = output.rpartition("Exception in thread ")
    return last_exception(COLOUR.sub("", after).splitlines()) if found else None


def last_exception(lines: list[str]) -> str | None:
    """The line that ends Python's last traceback, with the indented lines that continue it."""
    found: list[str] = []
    in_frames = ignored = continued = False
    for line in lines:
        indented = line[:1].isspace()
        if line.startswith("Exception ignored"):  # Python prints these as it shuts down, after the real one.
            ignored = True
        elif FRAME.match(line):
            in_frames, continued = True, False
        elif in_frames and line and not indented:
            found, continued = (found, False) if ignored else ([line], True)
            in_frames = ignored = False
        elif continued := continued and (indented or line.startswith(YAML_GOES_ON)):
            found.append(line)
    return " ".join(found).strip() or None


def _signal(code: int) -> str | None:
    number = -code if code < 0 else code - BY_SIGNAL
    if sys.platform != "win32" and number in set(signal.Signals):
        return signal.Signals(number).name
    return f"signal {number}" if code < 0 else None
