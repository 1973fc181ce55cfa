"""Finds the launches of the command that `run` started, and records how each ended for any monitor to read."""

import os
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import psutil
from msgspec import structs

from ..results.command_line import Plan
from ..results.discovery import locate, scan
from ..results.event_file import origin
from ..results.process import Trainer, find_trainer
from ..watching.launch_claims import Attended, Cause, forget_old_launches, record_launch, store_the_rest

# A launcher exits just after its trainer, and with its code. A script that goes on for longer has more to do.
SCRIPT_GOES_ON = 3.0


@dataclass
class Launch:
    run: str
    name: str  # Of its claim.
    record: Attended
    file: str | None = None  # None until the trainer has made an event file.
    trainer: Trainer | None = None  # None if its process was never in sight.
    gone_since: float | None = None


class Launches:
    def __init__(self, plan: Plan, record: Attended) -> None:
        """Each launch begins with this `record`."""
        self._plan, self._folder, self._record = plan, plan.folder, record
        self._seen = self._event_files()
        self.launches: list[Launch] = []
        self.saw_training = False  # Also where it could not be shown to be the command's.
        self._add(self._folder)  # A record from the start, since a trainer can fail at any moment.
        forget_old_launches(record.began)

    @property
    def under_way(self) -> list[Launch]:
        return [launch for launch in self.launches if launch.record.ended is None]

    def look(self, now: float, ending: Callable[[Launch], Cause]) -> None:
        """Take in new launches. `ending` tells why one ended, of a script that trains several in a row."""
        new = sorted(self._event_files() - self._seen)
        for launch in self.under_way:
            if launch.trainer and launch.trainer.is_gone() and not launch.record.recovers:
                launch.gone_since = launch.gone_since or now
                next_began = any((source := origin(file)) and source.pid != launch.record.pid for _, file in new)
                if next_began or abs(now - launch.gone_since) > SCRIPT_GOES_ON:
                    self.close(launch, ending(launch), now)
        for run, file in new:
            self._consider(run, file)
        self._seen.update(new)
        self.saw_training |= bool(new)
        store_the_rest()

    def hold_endings(self) -> None:
        """Monitors tell no ending until its launch is closed."""
        for launch in self.under_way:
            self._write(launch, may_restart=True)

    def note_dead_thread(self, error: str, now: float) -> None:
        for launch in self.under_way:
            self._write(launch, thread_error=error, thread_ended=now)

    def note_unloaded(self) -> None:
        for launch in self.under_way:
            self._write(launch, unloaded=True)

    def close(self, launch: Launch, outcome: Cause, now: float) -> None:
        self._write(launch, ended=now, outcome=outcome)

    def _consider(self, run: str, file: str) -> None:
        source, trainer = origin(file), find_trainer(file)
        assert source
        if any((o.run, o.record.host, o.record.pid) == (run, source.host, source.pid) for o in self.under_way):
            return  # The event file of a further behavior.
        # A trainer that is out of sight has ended already, or the command started it in a container or on a node.
        if _descends_from_here(trainer) if trainer else self._plan.run_id or source.host == socket.gethostname():
            launch = next((o for o in self.under_way if o.run == run and not o.file), None) or self._add(run)
            launch.file, launch.trainer = file, trainer
            self._write(launch, host=source.host, pid=source.pid)

    def _add(self, run: str) -> Launch:
        name = f"{self._record.began:.3f}-{os.getpid()}-{len(self.launches):04}"
        self.launches.append(launch := Launch(run, name, self._record))
        self._write(launch)
        return launch

    def _write(self, launch: Launch, **changes: object) -> None:
        launch.record = structs.replace(launch.record, **changes)
        record_launch(launch.run, launch.name, launch.record)

    def _event_files(self) -> set[tuple[str, str]]:
        root = locate(self._folder)
        runs = scan(root, root.path, (), lambda _path, _problem: None)
        return {(location.path, name) for location, listing in runs for _, name in listing.event_files}


def _descends_from_here(trainer: Trainer) -> bool:
    with suppress(psutil.Error):
        return os.getpid() in (parent.pid for parent in psutil.Process(trainer.pid).parents())
    return trainer.is_gone()
