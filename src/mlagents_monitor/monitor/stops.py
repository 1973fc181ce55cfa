"""Says whether the launch that an alert is about is being stopped, so that the owner hears of a stop once."""

from ..alerts.stages import Stop
from ..config import Settings
from ..results.event_file import origin
from ..store import Runs
from ..tracking.events import Event
from .follower import stored_run
from .launch_claims import launches_of, request_to
from .sweep_quiet import note_of


def stop_of(settings: Settings, runs: Runs, event: Event) -> Stop | None:
    """Find the stop of an event's launch. None if it is to train on, or the run has been launched again."""
    source = origin(event.launch)
    request = request_to(source.host, source.pid, source.time) if source else None
    try:
        run = stored_run(runs, event.path)
    except ValueError:  # Its look tells of a record that cannot be read.
        return None
    if not run or run.launch.id != event.launch:
        return None
    if run.ended:
        return Stop("asked", "recover") if run.restarting else Stop("over")
    if request:
        return Stop("asked", request.by, request.time)
    if event.event == "non_finite" and (note := note_of(event, launches_of(event.path))) and note.goes_back:
        return Stop("due", "recover")
    for action in (action for action in settings.actions if not action.command and action.applies_to(event)):
        from .actions import decide

        if decide(action, event, run) == "act":
            return Stop("due", "action")
    return None
