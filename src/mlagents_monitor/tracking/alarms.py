"""Whether what an alarm told of is still so."""

from .events import Event
from .rules import RULES
from .state import Run

IS_OPEN = {rule.kind: rule.is_open for rule in RULES}


def still_holds(run: Run, alarm: Event) -> bool:
    """`run` is as it stands now. An alarm of a kind that has no end holds while its behavior trains."""
    if alarm.event == "stalled":
        return run.launch.id == alarm.launch and run.state == "stalled"
    if alarm.event in ("died", "ended_early"):
        # A start that failed has no launch, so the times decide.
        return run.launch.id == alarm.launch and run.ended if alarm.launch else run.launch.began < int(alarm.time)
    if not (is_open := IS_OPEN.get(alarm.event)):
        return not (alarm.behavior and (run.ended or run.lineage != alarm.lineage))
    about = [
        behavior for behavior in run.behaviors.values() if not alarm.behavior or behavior.name == alarm.behavior.name
    ]
    return not run.ended and run.lineage == alarm.lineage and any(is_open(run, each, alarm.tag) for each in about)
