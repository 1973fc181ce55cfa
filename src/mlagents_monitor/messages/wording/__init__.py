"""One event in words, main facts first."""

from collections.abc import Callable

from ...errors import fault
from ...tracking.events import FIELDS, Event, Standing
from ...tracking.kinds import traits
from ...tracking.state import ENDED
from ..figures import clipped, metric_name, moment, number
from . import clues, models, restarts
from .by_kind import GISTS, went_back
from .causes import action_headline
from .endings import going_back, summing_up, unexported
from .learning import plateau_advice
from .models import model_to_use
from .places import MOST_BEHAVIORS, place, sentence

__all__ = ["body", "gist", "headline", "model_to_use", "plain_form", "subject", "title", "unexported", "went_back"]


def subject(event: Event) -> str:
    return clipped(event.run or "mlagents-monitor")


def title(event: Event) -> str:
    return f"{subject(event)}: {headline(event)}"


def headline(event: Event) -> str:
    try:
        return _headline(event)
    except Exception:  # An unknown kind, or a fault that the gist tells of.
        return clipped(event.event.replace("_", " "))


def gist(event: Event) -> str:
    """What happened, in a line that can stand alone."""
    return _or_plain(event, lambda: [_gist(event)])[0]


def body(event: Event, now: float) -> list[str]:
    return _or_plain(event, lambda: _body(event, now))


def plain_form(event: Event, error: Exception) -> str:
    """The bare facts of an event, for when wording it has raised this error."""
    facts = {"behavior": event.behavior and event.behavior.name, "step": event.standings and event.standings[0].step}
    facts |= {"cause": event.cause, "error": event.error, "tag": event.tag, **event.details}
    listed = "".join(f", {key} {value}" for key, value in facts.items() if value not in (None, "", []))
    return f"{clipped(event.event + listed, 400)}. The monitor could not word this ({clipped(fault(error), 200)})."


def _or_plain(event: Event, lines: Callable[[], list[str]]) -> list[str]:
    try:
        return lines()
    except Exception as error:  # One bad alert never stops the others.
        return [plain_form(event, error)]


def _headline(event: Event) -> str:
    if event.event == "action":
        return action_headline(event)
    if event.event == "restarted":
        return restarts.headline(event)
    if event.cause == "second_start_failed":
        return "a second start failed"
    if event.cause == "not_recovered":
        return "collapsed, and not recovered"
    if event.event == "clue" and event.behavior and event.behavior.clues:
        return clues.headline(event.behavior.clues[0])
    if event.learned is False:
        return "not learning"
    return GISTS[event.event][0].format(metric=metric_name(event.behavior.metric if event.behavior else None))


def _gist(event: Event) -> str:
    if event.event not in GISTS:
        return "This release of mlagents-monitor does not know this kind of event."
    wording = GISTS[event.event][1]
    if not isinstance(wording, str):
        return wording(event)
    details = {key: getattr(event.behavior, key, None) for key in ("step", "metric", "value")}
    details |= {key: getattr(event, key) for key in FIELDS} | event.details
    shown = {
        key: number(value) if isinstance(value, float) else clipped(str(value))
        for key, value in details.items()
        if f"{{{key}}}" in wording
    }
    return wording.format_map(shown | {"name": clipped(event.behavior.label) if event.behavior else subject(event)})


def _body(event: Event, now: float) -> list[str]:
    lines = [gist(event)]
    when = (f"on {clipped(event.host)} " if event.host else "") + f"at {moment(event.time, now)}"
    shown = event.standings[:MOST_BEHAVIORS]
    if event.event in ENDED:
        lines += restarts.summed_up(event) + summing_up(event, when)
    else:
        places = [
            place(standing, event) for standing in shown if event.event not in ("started", "resumed", "restarted")
        ]
        lines.append(sentence(", ".join([*filter(None, ["; ".join(places)]), when])))
        lines += clues.in_alert(event)
        named = [line for standing in shown if _has_model_to_name(standing, event) and (line := models.line(standing))]
        lines += named + (models.how_to_get(event) if named and traits(event.event).severity != "info" else [])
        lines += going_back(event) if event.event in ("regression", "non_finite") else []
        lines += plateau_advice(event) if event.event == "plateau" else []
    return lines + [
        f"{s.sparkline} {clipped(s.label)}" if len(shown) > 1 else s.sparkline for s in shown if s.sparkline
    ]


def _has_model_to_name(standing: Standing, event: Event) -> bool:
    if not (model := standing.best_model) or event.event == "checkpoint":
        return bool(model and model.score is not None and model.step != standing.step)
    # An early clue is about a run that has learned nothing, so none of its models is of use.
    return event.event != "clue" and (model.score is not None or event.event == "non_finite")
