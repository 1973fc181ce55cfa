"""Sends the alerts that `run` could not, from a process that it leaves behind, so that the next training need not wait.

It follows no run and starts no action. It sends only while no monitor does, and a later one takes its place.
"""

import os
import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from ..alerts.courier import Courier
from ..alerts.transport import Transport
from ..config import Destination, Settings
from ..config.settings import GUEST
from ..monitor.daemon import fields_for, opened_state
from ..monitor.follower import is_open
from ..monitor.kept_models import Keeper
from ..monitor.stops import stop_of
from ..store import Claims, Database, Outbox, Runs, StoreError

HOURS = 24  # Longer than any quiet hours.
LOOK_EVERY = 1.0
NOT_WAITED_FOR = ("repeating", "set_aside", "mute_lasts")  # These reasons to wait can last for days.
# Slurm, PBS, LSF and Colab set these.
JOB_VARIABLES = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "COLAB_RELEASE_TAG")


def would_be_killed() -> bool:
    """Whether a process that is left behind may end with the job, the notebook or the container that `run` is in."""
    return os.getpid() == 1 or any(name in os.environ for name in JOB_VARIABLES)


def leave_behind(settings: Settings, destinations: list[Destination]) -> int | None:
    """Start the process, with the URLs on its standard input. Gives its pid, or None if it could not start."""
    try:
        process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            cwd=Path(__file__).parents[2],  # -m imports from here, which must not be the user's folder.
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),  # A console of its own, which nobody closes.
        )
        assert process.stdin and process.stdout
        with process.stdin, process.stdout:
            process.stdin.write(pickle.dumps((settings, destinations)))
            process.stdin.flush()
            return int(process.stdout.readline())
    except (OSError, ValueError):
        return None


def is_left(outbox: Outbox, destination: Destination) -> bool:
    """Whether it is owed an alert that is worth waiting for."""
    return any(row.held not in NOT_WAITED_FOR for row in outbox.owed(destination.name))


def _send_what_is_left(destination: Destination, settings: Settings, database: Database, began: float) -> None:
    outbox, claims, work = Outbox(database), Claims(database), f"last alerts {destination.name}"
    keeper = Keeper(settings.best_folder, settings.written.best_model.max_size, lambda *_: None)
    keeper.step()  # It has no copy to make, so no alert waits for one.
    courier = Courier(
        destination,
        outbox,
        Transport(),
        keeper.confirm,
        rank=GUEST - 1,
        fields=fields_for(destination),
        still_holds=partial(is_open, Runs(database)),
        stop_of=partial(stop_of, settings, Runs(database)),
    )
    while abs(time.time() - began) < HOURS * 3600 and database.path.exists():
        with suppress(StoreError):  # A full disk may pass.
            if database.damage or not (claims.take(work, began, int(began * 1000)) and is_left(outbox, destination)):
                return
            if not courier.step(time.time()):
                continue
        time.sleep(LOOK_EVERY)


def main() -> None:
    settings, destinations = pickle.load(sys.stdin.buffer)
    with opened_state(settings.state_dir, settings.config_id, as_watch=False) as database, closing(database):
        print(os.getpid(), flush=True)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        send = partial(_send_what_is_left, settings=settings, database=database, began=time.time())
        with ThreadPoolExecutor(len(destinations)) as pool:
            pool.map(send, destinations)


if __name__ == "__main__":
    main()
