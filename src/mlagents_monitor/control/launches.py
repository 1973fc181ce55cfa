"""Which launches are those of the command that `run` started, and the notes that tell any monitor how they ended."""

import os
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import psutil
from msgspec import structs

from ..results import notes
from ..results.causes import Attended, Cause
from ..results.command_line import Plan
from ..results.discovery import locate, scan
from ..results.event_file import origin
from ..results.process import Trainer, find_trainer, this_process

# A launcher exits just after its trainer, and with its code. A script that goes on for longer has more to do.
SCRIPT_GOES_ON = 3.0


@dataclass
class Launch:
    run: str
    name: str  # Of its note.
    note: Attended
    file: str | None = None  # None until the trainer has made an event file.
    trainer: Trainer | None = None  # None if its process was never in sight.
    gone_since: float | None = None


class Launches:
    def __init__(self, plan: Plan, now: float) -> None:
        self._plan, self._folder, self._began = plan, plan.folder, now
        self._witness = this_process()
        self._seen = self._event_files()
        self.launches: list[Launch] = []
        self.saw_training = False  # Also where it could not be shown to be the command's.
        self._add(self._folder)  # A note from the start, since a trainer can fail at any moment.

    @property
    def under_way(self) -> list[Launch]:
        return [launch for launch in self.launches if launch.note.ended is None]

    def look(self, now: float, ending: Callable[[Launch], Cause]) -> None:
        """Take in new launches. `ending` tells why one ended, of a script that trains several in a row."""
        new = sorted(self._event_files() - self._seen)
        for launch in self.under_way:
            if launch.trainer and launch.trainer.is_gone():
                launch.gone_since = launch.gone_since or now
                next_began = any((source := origin(file)) and source.pid != launch.note.pid for _, file in new)
                if next_began or abs(now - launch.gone_since) > SCRIPT_GOES_ON:
                    self.close(launch, ending(launch), now)
        for run, file in new:
            self._consider(run, file)
        self._seen.update(new)
        self.saw_training |= bool(new)

    def close(self, launch: Launch, outcome: Cause, now: float) -> None:
        self._write(launch, ended=now, outcome=outcome)

    def _consider(self, run: str, file: str) -> None:
        source, trainer = origin(file), find_trainer(file)
        assert source
        if any((o.run, o.note.host, o.note.pid) == (run, source.host, source.pid) for o in self.under_way):
            return  # The event file of a further behavior.
        # A trainer that is out of sight has ended already, or the command started it in a container or on a node.
        if _descends_from_here(trainer) if trainer else self._plan.run_id or source.host == socket.gethostname():
            launch = next((o for o in self.under_way if o.run == run and not o.file), None) or self._add(run)
            launch.file, launch.trainer = file, trainer
            self._write(launch, host=source.host, pid=source.pid)

    def _add(self, run: str) -> Launch:
        name = f"attended-{self._began:.3f}-{os.getpid()}-{len(self.launches):04}"
        self.launches.append(launch := Launch(run, name, Attended(self._witness, self._began)))
        self._write(launch)
        notes.prune(notes.shelf_of(run))
        return launch

    def _write(self, launch: Launch, **changes: object) -> None:
        launch.note = structs.replace(launch.note, **changes)
        notes.write(notes.shelf_of(launch.run), launch.name, launch.note)

    def _event_files(self) -> set[tuple[str, str]]:
        root = locate(self._folder)
        runs = scan(root, root.path, (), lambda _path, _problem: None)
        return {(location.path, name) for location, listing in runs for _, name in listing.event_files}


def _descends_from_here(trainer: Trainer) -> bool:
    with suppress(psutil.Error):
        return os.getpid() in (parent.pid for parent in psutil.Process(trainer.pid).parents())
    return trainer.is_gone()
