"""What `run --recover` did, in words: one restart, and all of them at the run's last ending."""

from collections import Counter
from collections.abc import Mapping

from ...tracking.events import Event
from ...tracking.facts import Restart
from ..figures import clipped, counted, metric_name, number, setting, steps

TRIGGERS = {"crashed": "crash", "killed": "kill", "stalled": "hang", "regression": "collapse", "non_finite": "NaN"}
WENT_BACK = ("regression", "non_finite")


def headline(event: Event) -> str:
    restart = _last(event)
    went_back = restart.trigger in WENT_BACK
    return f"{'went back to its best model' if went_back else 'restarted'} ({restart.attempt} of {restart.of})"


def restarted(event: Event) -> str:
    restart = _last(event)
    start = f" from step {steps(restart.step)}" if restart.step is not None else ""
    model = f" ({clipped(restart.model)})" if restart.model else ""
    changes = [
        f"{clipped(key)} {setting(value)}"
        + (f" in place of {setting(restart.before[key])}" if key in restart.before else "")
        for key, value in restart.settings.items()
    ]
    changed = f", with {' and '.join(changes)}" if changes else ""
    if restart.step is None and restart.trigger in WENT_BACK:
        start = " from its best model"
    verb = "would have trained" if event.details.get("dry_run") else "now trains"
    return " ".join([_what_happened(event, restart), f"It {verb} on{start}{model}{changed}.", *restart.notes])


def carried_over(lessons: Mapping[str, int], elos: Mapping[str, float], coefficients: Mapping[str, float]) -> list[str]:
    """What a resume takes up beside the weights. The last two are by behavior."""
    parts = [f"lesson {lesson} of {clipped(parameter)}" for parameter, lesson in lessons.items() if lesson]
    parts += [f"ELO {number(elo)} for {clipped(name)}" for name, elo in elos.items()]
    parts += [f"entropy coefficient {value:.2g} for {clipped(name)}" for name, value in coefficients.items()]
    return [f"It keeps what it had at that step: {', '.join(parts)}."] if parts else []


def summed_up(event: Event) -> list[str]:
    """The lines of an ending that count its restarts, and say why there is no other."""
    if not (recovery := event.recovery):
        return []
    lines = [f"It is not started again: {recovery.gave_up}."] if recovery.gave_up else []
    if restarts := recovery.restarts:
        counts = Counter(TRIGGERS.get(restart.trigger, restart.trigger) for restart in restarts)
        causes = ", ".join(
            f"a {cause}" if count == 1 else f"a {cause} {count} times" for cause, count in counts.items()
        )
        settings = {key: value for restart in restarts for key, value in restart.settings.items()}
        changed = "".join(f" Its {clipped(key)} was last {setting(value)}." for key, value in settings.items())
        lines.append(f"It was restarted {counted(len(restarts), 'time')}, after {causes}.{changed}")
    return lines


def _last(event: Event) -> Restart:
    assert event.recovery
    return event.recovery.restarts[-1]


def _what_happened(event: Event, restart: Restart) -> str:
    at = f"at step {steps(max((standing.step for standing in event.behaviors), default=0))}"
    fallen = next((standing for standing in event.behaviors if standing.unhealthy), None)
    if restart.trigger == "regression" and fallen and fallen.best is not None and fallen.level is not None:
        fall = f"{metric_name(fallen.metric)} {number(fallen.best)} to {number(fallen.level)}"
        return f"{clipped(fallen.label)} fell from {fall}, and was still down {at}."
    error = f": {clipped(event.error, 320).rstrip('.')}" if event.error and restart.trigger != "stalled" else ""
    if restart.trigger == "non_finite":
        return f"{clipped(fallen.label) if fallen else 'It'} gave NaN or infinity {at}{error}."
    what = {"stalled": "hung", "killed": "was killed", "regression": "had collapsed"}.get(restart.trigger, "crashed")
    return f"The trainer {what} {at}{error}."
