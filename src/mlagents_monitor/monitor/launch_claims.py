"""Records in the shared claims what only `run` and `stop` know of a launch: how it ended, and who asked it to."""

import hashlib
import os
import threading
from contextlib import suppress

from msgspec import Struct

from ..store import StoreError
from ..store.trainer_notes import trainer_notes
from ..tracking.facts import Recovery

KEEP_FOR = 90 * 86400.0

_storing = threading.RLock()  # Or one launch's thread could store an old note of another's over its new one.


class Cause(Struct, frozen=True, omit_defaults=True):
    """Why a launch ended. These become the fields of the same names in an ending."""

    cause: str = "unknown"
    error: str | None = None
    stopped_by: str | None = None  # "ctrl_c", "stop", "action", "recover", "sweep", "editor", or a signal.
    trigger: str | None = None  # The kind of event for which the monitor stopped it.
    recovery: Recovery | None = None


class LaunchNote(Struct, frozen=True):
    """A launch under `run`. These fields are stored."""

    began: float
    host: str | None = None  # With the pid, as the launch's event files name it. None while there are none.
    pid: int | None = None
    ended: float | None = None
    outcome: Cause = Cause()
    recovers: bool = False  # It is under `--recover`.
    may_restart: bool = False  # Its trainer is going or has gone, and `--recover` has yet to say what follows.
    resume: str | None = None  # The command that resumes it, if its trainer's own record would not do.
    goes_back: bool = False  # `--recover` will stop it after a collapse or NaN, which it does not do in the Editor.
    thread_error: str | None = None  # The last exception that ended one of its threads, while the process lived on.
    thread_ended: float = 0.0
    unloaded: bool = False  # The trainer has warned that its weights did not load.
    in_sweep: bool = False  # A sweep has started it, and will tell how it did.


class StopRequest(Struct, frozen=True):
    """The one Ctrl+C that a trainer was sent. These fields are stored."""

    host: str
    pid: int
    time: float
    by: str
    trigger: str | None = None


# What `run` could not store, as on a full disk. It still knows this itself, and stores it when it can.
_unstored: dict[str, LaunchNote | StopRequest] = {}


def record_launch(run: str, name: str, launch: LaunchNote) -> None:
    """Store the note of a launch. If that fails, it is kept for `store_the_rest`."""
    with _storing:
        _unstored[launch_work(run) + name] = launch
        store_the_rest()


def launches_of(run: str) -> list[LaunchNote]:
    """List the notes of a run's launches.

    Oldest first. One whose `run` was killed before it ended is left out, since it will never say more.
    """
    work = launch_work(run)
    stored = {
        claim.work: claim.read(LaunchNote) for claim in trainer_notes().starting_with(work) if claim.state != "lapsed"
    }
    own = {key: note for key, note in _unstored.copy().items() if key.startswith(work) and isinstance(note, LaunchNote)}
    return [launch for _, launch in sorted((stored | own).items())]


def claim_signal(request: StopRequest, since: float, *, own_child: bool) -> bool:
    """Record a request to stop.

    Says whether this is the trainer's first Ctrl+C. An earlier process with its pid ended before `since`.

    Raises StoreError if that cannot be stored. For its own child `run` need not wait for that, since no other
    process can claim the signal either while nothing can be stored.
    """
    if request_to(request.host, request.pid, since):
        return False
    work = signal_work(request.host, request.pid)
    try:
        return trainer_notes().once(work, request.time, request, since)
    except StoreError:
        if not own_child:
            raise
        return _unstored.setdefault(work, request) is request


def take_back_signal(request: StopRequest) -> None:
    """Withdraw a request to stop whose signal could not be sent after all."""
    _unstored.pop(work := signal_work(request.host, request.pid), None)
    with suppress(StoreError):
        trainer_notes().forget(work)


def request_to(host: str | None, pid: int | None, since: float) -> StopRequest | None:
    """Find the request that this process stop, if one was made at or after `since`."""
    work = signal_work(host, pid)
    found = [_unstored.get(work), *(claim.read(StopRequest) for claim in trainer_notes().starting_with(work))]
    return next((request for request in found if isinstance(request, StopRequest) and request.time >= since), None)


def end_for_good(run: str, by: str, now: float) -> bool:
    """Tell a `run --recover` to start no further trainer. Says whether there is one."""
    if is_there := any(launch.recovers and launch.ended is None for launch in launches_of(run)):
        _unstored[signal_work(run_key(run), None)] = StopRequest("", 0, now, by)
        store_the_rest()
    return is_there


def last_word(run: str, since: float) -> str | None:
    """Say who has ended the run for good, if anybody has."""
    request = request_to(run_key(run), None, since)
    return request.by if request else None


def store_the_rest() -> None:
    """Try to store the notes that are so far only in memory."""
    with _storing, suppress(StoreError):
        for work, note in _unstored.copy().items():
            if isinstance(note, StopRequest):
                trainer_notes().finish(work, note.time, note)
            elif note.ended is None:
                trainer_notes().take(work, note.began, note=note)
            else:
                trainer_notes().finish(work, note.ended, note)
            _unstored.pop(work, None)


def forget_old_launches(now: float) -> None:
    with suppress(StoreError):
        for kind in ("launch ", "signal "):
            trainer_notes().prune(kind, now - KEEP_FOR)


def run_key(run: str) -> str:
    """Make the short key that stands for a run's path.

    Release 0.2.0 named a run's notes and its spare state folder like this.
    """
    return "run-" + hashlib.sha256(ascii(os.path.normcase(run)).encode()).hexdigest()[:16]


def launch_work(run: str) -> str:
    """Give the start of the names of a run's launch notes."""
    return f"launch {run_key(run)} "


def signal_work(host: str | None, pid: int | None) -> str:
    """Name the note of a trainer's Ctrl+C.

    It goes by the process, whose run is not always known. An order about a whole run has its key as `host`.
    """
    return f"signal {host!a} {pid}."
