"""Why a launch ended, and what an action did, in words."""

from ...tracking.events import Event
from ..figures import clipped

LONGEST_ERROR = 320
VERBS = {"stopped": "Stopped", "crashed": "Crashed", "killed": "Killed"}
STOPPERS = {
    "ctrl_c": "It was stopped with Ctrl+C",
    "stop": "It was stopped with `mlagents-monitor stop`",
    "SIGTERM": "SIGTERM came, as at a job's time limit or a shutdown, and the monitor asked it to save and exit",
    "editor": "It was stopped with the Editor's Stop button, and Play was not pressed again",
    "force": "It was killed from its terminal, with no time to save",
    "shutdown": "Windows began to shut down or log off, and the monitor asked it to save and exit",
    "SIGHUP": "Its terminal was closed, and the monitor asked it to save and exit",
}
REASONS = {
    "plateau": "it was no longer improving",
    "target": "it reached its target",
    "non_finite": "it gave NaN or infinity",
    "regression": "it had a regression",
    "stalled": "it had stalled",
}


def verb(event: Event) -> str:
    return VERBS.get(event.cause or "", "Stopped or crashed")


def never_trained(event: Event) -> bool:
    return event.event == "ended_early" and not event.behaviors and event.cause in VERBS


def why(event: Event) -> str:
    """Sentences that follow an ending's first, with a space before each. Nothing, if the cause is not known."""
    parts = []
    if event.stopped_by == "action":
        parts.append(f"The monitor stopped it because {_reason(event)}, as an [[action]] in your config asks")
    elif event.stopped_by == "recover":
        parts.append(f"`--recover` stopped it because {_reason(event)}")
    elif event.stopped_by:
        parts.append(STOPPERS.get(event.stopped_by, f"It was stopped by {clipped(event.stopped_by)}"))
    if event.error:
        parts.append(f"{'Signal' if event.cause == 'killed' else 'Error'}: {_error(event)}")
    if event.error == "SIGKILL" and not event.stopped_by:
        parts.append("The system sends that when memory runs out, and a cluster when a job passes its limits")
    return "".join(f" {part}." for part in parts)


def briefly(event: Event) -> str:
    """For the console."""
    names = {"action": f"the monitor: {_reason(event)}", "ctrl_c": "Ctrl+C", "stop": "`stop`"}
    names |= {"recover": f"`--recover`: {_reason(event)}", "editor": "the Editor's Stop button"}
    by = event.stopped_by and f"by {names.get(event.stopped_by, event.stopped_by)}"
    detail = _error(event) if event.error else by
    return verb(event).lower() + (f" ({detail})" if detail else "")


def action_headline(event: Event) -> str:
    if event.action == "stop":
        return "could not be stopped" if event.ok is False else "stopping it"
    return "your command failed" if event.ok is False else "your command ran"


def action(event: Event) -> str:
    """`ok` is None in a replay, where nothing is done."""
    if event.action == "stop":
        if event.ok is None:
            return f"The monitor would have stopped the trainer here, because {_reason(event)}."
        if event.ok:
            return f"The monitor asked the trainer to save and exit, because {_reason(event)}."
        return f"The monitor could not stop the trainer, though {_reason(event)}: {_error(event)}."
    what = f"Your command for `{clipped(event.trigger or '')}`, {clipped(event.tag or '', 120)},"
    if event.ok is None:
        return f"{what} would have run here."
    if event.ok:
        return f"{what} was started, and {_error(event)}." if event.error else f"{what} ran."
    return f"{what} failed: {_error(event)}."


def _reason(event: Event) -> str:
    return REASONS.get(event.trigger or "", f"of a `{clipped(event.trigger or '')}` event")


def _error(event: Event) -> str:
    return clipped(event.error or "", LONGEST_ERROR).rstrip(".")
