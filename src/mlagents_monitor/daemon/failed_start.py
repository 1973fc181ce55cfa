"""Tells of a command under `run` that failed without leaving a trace in any run's files."""

import os
import socket
from contextlib import closing, suppress

from msgspec import structs

from ..config import Settings
from ..errors import MonitorError
from ..results.discovery import list_run, locate
from ..results.process import find_trainer, is_local
from ..store import Database, Journal
from ..tracking.events import Event
from ..watching.follower import Follower
from ..watching.launch_claims import Cause, launches_of
from ..watching.registry import watches_of


def failed_start(cause: Cause, settings: Settings, began: float, now: float) -> Event:
    """An ending, unless an earlier start of the same run goes on."""
    path = settings.paths[0]
    name, source = settings.names.get(path, os.path.basename(path)), f"failed start {began} {os.getpid()}"
    event = Event("ended_early", now, name, path, "", host=socket.gethostname(), source=source, **structs.asdict(cause))
    if launch := earlier_launch(path, settings, now):
        return structs.replace(event, event="trouble", launch=launch, cause="second_start_failed")
    return event


def tell_other_watches(event: Event, settings: Settings) -> None:
    """A `watch` with another config could not learn of it in any other way."""
    for watch in watches_of(event.path, settings.state_dir):
        if watch.config != settings.config_id:
            with (
                suppress(MonitorError),
                closing(Database(settings.state_dir, lambda _: None, watch.config)) as database,
            ):
                Journal(database).append(structs.replace(event, run=watch.name_of(event.path)), [], event.time)


def earlier_launch(path: str, settings: Settings, now: float) -> str | None:
    """What tells the launch that is under way in this folder from others, if one is."""
    with suppress(OSError):
        listing = list_run(location := locate(path))
        files = [file for _, file in listing.event_files]
        if trainer := next(filter(None, (find_trainer(file, path) for file in files)), None):
            return trainer.file
        if not all(map(is_local, files)):
            # A process on another host is out of sight, so its files decide, as they do for `status`.
            follower = Follower(location, settings, lambda *_: None)
            follower.take_as_history(listing, now)
            found = follower.found(listing, now)
            if found.state == "running" and found.host != socket.gethostname():
                return found.launch
    # Another `run`, whose trainer has written nothing yet. Scripts with no run id share a folder, and not a run.
    starting = [launch for launch in launches_of(path) if launch.ended is None and path in settings.names]
    return f"started at {starting[0].began}" if starting else None
