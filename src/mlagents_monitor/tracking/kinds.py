"""The one table of event kinds. Routing, the console, the config and `--help` all follow from it."""

from typing import Literal, NamedTuple

Severity = Literal["info", "success", "warning", "failure"]
SEVERITIES: tuple[Severity, ...] = ("info", "success", "warning", "failure")


class Traits(NamedTuple):
    """What holds for every event of one kind."""

    subject: Literal["behavior", "run", "monitor"]  # The monitor's own events, as a sweep's, have no trainer.
    severity: Severity = "info"  # That of an ending also depends on how the run stood: see `events.severity`.
    sent: bool = True  # One that is not sent is not journaled either: only the console shows it.
    batched: bool = False  # After a launch's first few, several go in one message.
    chart: bool = False
    breaks_quiet: bool = False  # It is sent during a destination's quiet hours.
    takes_back: str | None = None  # The alarm that is over when this comes.


KINDS = {
    "started": Traits("run"),
    "resumed": Traits("run"),
    "checkpoint": Traits("behavior", batched=True),
    "regression": Traits("behavior", "warning", chart=True, breaks_quiet=True),
    "recovered": Traits("behavior", "success", takes_back="regression"),
    "lesson": Traits("behavior", batched=True),
    "non_finite": Traits("behavior", "failure", breaks_quiet=True),
    "no_episodes": Traits("behavior", "warning", breaks_quiet=True),
    "clue": Traits("behavior", "warning", chart=True, breaks_quiet=True),
    "plateau": Traits("behavior", "warning", chart=True),
    "improving": Traits("behavior", "success", takes_back="plateau"),
    "target": Traits("behavior", "success", chart=True),
    "out_of_bounds": Traits("behavior", "warning", breaks_quiet=True),
    "slowdown": Traits("run", "warning"),
    "low_disk": Traits("run", "warning", breaks_quiet=True),
    "stalled": Traits("run", "warning", breaks_quiet=True),
    "unstalled": Traits("run", "success", takes_back="stalled"),
    "completed": Traits("run", "success", chart=True),
    "ended_early": Traits("run", "failure", chart=True, breaks_quiet=True),
    "died": Traits("run", "failure", chart=True, breaks_quiet=True),
    "restarted": Traits("run", "warning", chart=True),
    "action": Traits("run"),
    "sweep_ended": Traits("monitor", "success", breaks_quiet=True),
    "trouble": Traits("monitor", "warning", breaks_quiet=True),
    "found": Traits("run", sent=False),
    "progress": Traits("behavior", sent=False),
}
ALERTS = tuple(kind for kind, row in KINDS.items() if row.sent)
UNKNOWN = Traits("run", "warning")


def traits(kind: str) -> Traits:
    """Look up a kind's traits. A journal may hold a kind that only another release knows."""
    return KINDS.get(kind, UNKNOWN)
