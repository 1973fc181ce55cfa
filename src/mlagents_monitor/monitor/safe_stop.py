"""Finds a run's trainer, and sends it the one Ctrl+C that makes it save and exit. A second would lose the model."""

import os
import re
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import psutil

from ..errors import MonitorError
from ..results.discovery import Listing
from ..results.event_file import origin
from ..results.process import CLOCK_SLACK, Trainer, find_trainer, where_it_writes
from ..store import StoreError
from .launch_claims import StopRequest, claim_signal, end_for_good, request_to, take_back_signal

HELPER_TIMEOUT = 20.0
EXIT_TAKES = 60.0  # From the final model to the exit files, at most.
# Away from the terminal, whose Ctrl+C would otherwise reach it at each press.
APART: dict[str, Any] = {"start_new_session": True}
if sys.platform == "win32":
    APART = {"creationflags": subprocess.CREATE_NO_WINDOW}  # It gets a console of its own, which is not shown.

Answer = Literal["asked", "asked_before", "exiting"]
Reach = Literal["trainer", "everyone"]  # On Windows, who else on its console may get the Ctrl+C.


class NotStopped(MonitorError):
    """A trainer was not signalled. The message says why."""


class AlreadyGone(NotStopped):
    """The trainer has gone, and needs no signal."""


class PutOff:
    """Asks again the trainers that seemed to be exiting, and so got no signal. Their final model may be a copy."""

    def __init__(self) -> None:
        self.waiting: dict[Trainer, Callable[[float], object]] = {}

    def note(self, trainer: Trainer, answer: Answer, ask_again: Callable[[float], object]) -> None:
        """Takes each answer of `ask_to_stop`. `ask_again` is given the time."""
        if answer == "exiting":
            self.waiting[trainer] = ask_again

    def follow_up(self, now: float) -> None:
        for trainer in [*self.waiting]:
            ask_again = self.waiting.pop(trainer)
            if not trainer.is_gone():
                ask_again(now)


def trainer_of(run: str, listing: Listing, asker: str | None = None, launch: str | None = None) -> Trainer:
    """Finds the process of the run's newest launch, which must be `launch` if that is given.

    `asker` is a user's name, by default this user's. A pid in a file's name is only a claim, so it is checked.
    """
    launches = [(source, name) for _, name in listing.event_files if (source := origin(name))]
    if not launches:
        raise NotStopped("it has no event file, so its trainer has not begun to train or cannot be known")
    source, file = max(launches, key=lambda found: found[0].time)
    if launch and (meant := origin(launch)) and meant[1:] != source[1:]:
        raise NotStopped("it has been started again since")
    if source.host != socket.gethostname():
        raise NotStopped(f"its trainer was started on another host, {source.host}. Stop it there")
    if source.pid is None:
        raise NotStopped("this old release of ML-Agents does not record its pid. Press Ctrl+C in its terminal")
    if not psutil.pid_exists(source.pid):
        raise AlreadyGone(f"its trainer (pid {source.pid}) has gone already")
    if not (trainer := find_trainer(file)):
        raise AlreadyGone(f"its trainer has gone already, and pid {source.pid} is no longer that process")
    if not _belongs_to(trainer, asker or psutil.Process().username()):
        raise NotStopped(f"pid {trainer.pid} belongs to another user. Only its owner can stop a trainer")
    match where_it_writes(trainer, run):
        case "elsewhere":
            raise NotStopped(f"this folder is a copy: its trainer (pid {trainer.pid}) writes to another one")
        case "unknown":
            raise NotStopped(
                f"nothing shows that pid {trainer.pid} is its trainer: "
                "its command line does not name this run, and it is not seen to write here"
            )
    return trainer


def _belongs_to(trainer: Trainer, user: str) -> bool:
    try:
        return psutil.Process(trainer.pid).username() == user
    except psutil.NoSuchProcess:
        raise AlreadyGone(f"its trainer (pid {trainer.pid}) has gone already") from None
    except psutil.Error:
        return False


def descends_from(pid: int | None, trainer: Trainer) -> bool:
    """Whether it is that process, or was started by it. One that has gone may have been."""
    with suppress(psutil.Error):
        return pid in (trainer.pid, *(parent.pid for parent in psutil.Process(trainer.pid).parents()))
    return trainer.is_gone()


def ask_to_stop(
    run: str,
    listing: Listing,
    trainer: Trainer,
    now: float,
    by: str,
    trigger: str | None = None,
    reach: Reach = "trainer",
    own_child: bool = False,
) -> Answer:
    """Sends the Ctrl+C, unless any command or monitor of this user has asked before. Raises NotStopped."""
    if by != "recover":
        end_for_good(run, by, now)  # Also if `--recover` has sent the one signal already.
    begun = source.time if (source := origin(trainer.file)) else trainer.started
    since = min(trainer.started + CLOCK_SLACK, begun)
    if request_to(trainer.host, trainer.pid, since):
        return "asked_before"
    if _has_saved(run, listing, max(now - EXIT_TAKES, begun + 1)):
        return "exiting"
    if in_signal_set(trainer.pid, "SigIgn", signal.SIGINT):
        raise NotStopped(
            f"its trainer (pid {trainer.pid}) ignores SIGINT, as one does that a script starts with `&`. "
            "No other signal would let it save. Next time, start it with `mlagents-monitor run`"
        )
    request = StopRequest(trainer.host, trainer.pid, now, by, trigger)
    try:
        if not claim_signal(request, since, own_child=own_child):  # First, in case this process dies in between.
            return "asked_before"
    except StoreError as error:
        how = "" if sys.platform == "win32" else f", or run `kill -INT {trainer.pid}`"
        raise NotStopped(
            f"the monitor {error}, so it could not keep a second signal from losing the model. "
            f"Make room there, or press Ctrl+C in the trainer's terminal{how}, only once"
        ) from None
    try:
        _interrupt(trainer, reach)
    except NotStopped:
        take_back_signal(request)
        raise
    return "asked"


def in_signal_set(pid: int, name: Literal["SigIgn", "ShdPnd"], number: int) -> bool:
    """Whether the process ignores a signal, or has it pending. Only Linux tells."""
    if sys.platform == "linux":  # Under Wine the file exists too, and is about another process.
        with suppress(OSError):
            if found := re.search(rb"^%b:\s*(\w+)" % name.encode(), Path(f"/proc/{pid}/status").read_bytes(), re.M):
                return bool(int(found[1], 16) >> (number - 1) & 1)
    return False


def press_ctrl_c(pid: int, reach: Reach) -> None:
    """Send a trainer Ctrl+C on Windows.

    A process has one console, so a helper joins the trainer's. Raises NotStopped.
    """
    try:
        helper = subprocess.run(
            [sys.executable, "-m", "mlagents_monitor.monitor.windows_ctrl_c", str(pid), reach],
            cwd=Path(__file__).parents[2],  # -m imports from here, which must not be the user's folder.
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=HELPER_TIMEOUT,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except subprocess.TimeoutExpired:
        return  # It may have been sent, so it counts as the one.
    except OSError as error:
        raise NotStopped(f"the helper that sends Ctrl+C could not start: {error.strerror}") from error
    if helper.returncode == 1:
        raise NotStopped(helper.stdout.decode("utf-8", "replace").strip() or "the helper that sends Ctrl+C crashed")


def _interrupt(trainer: Trainer, reach: Reach) -> None:
    try:
        process = psutil.Process(trainer.pid)  # From here on, psutil guards against the reuse of its pid.
        if trainer.is_gone():
            raise psutil.NoSuchProcess(trainer.pid)
        if sys.platform == "win32":
            press_ctrl_c(trainer.pid, reach)
        else:
            process.send_signal(signal.SIGINT)
    except psutil.NoSuchProcess:
        raise AlreadyGone(f"its trainer (pid {trainer.pid}) has gone already") from None
    except psutil.Error:
        raise NotStopped(f"the system does not allow a signal to pid {trainer.pid}") from None


def _has_saved(run: str, listing: Listing, since: float) -> bool:
    """It has just written a final model, so it is on its way out, and a signal would cost it its exit files."""
    for behavior, _ in listing.event_files:
        with suppress(OSError):
            if os.path.getmtime(os.path.join(run, f"{behavior}.onnx")) > since:
                return True
    return False
