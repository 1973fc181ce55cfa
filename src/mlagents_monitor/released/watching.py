"""The names of release 0.1.0 for following runs, in terms of today's code."""

from ..config import Settings
from ..tracking.events import Event
from ..views.overview import with_deaths
from .in_place import overwrite

MOVED = {
    "follower": ["watching.follower"],
    "monitor": ["watching.monitor"],
    "overview": ["views.overview", "released.watching"],
    "roster": ["watching.roster"],
    "simulation": ["results.simulation"],
    "units": ["service.systemd"],
    "workers": ["daemon.workers"],
}


def mark_deaths(found: list[Event], settings: Settings) -> None:
    overwrite(found, with_deaths(found, settings))
