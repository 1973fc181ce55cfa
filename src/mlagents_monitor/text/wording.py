"""Words one event: its title, a line that says what happened, and the body of its alert."""

from collections.abc import Callable

from ..errors import fault
from ..tracking.events import FIELDS, Event, Standing
from ..tracking.kinds import traits
from ..tracking.state import ENDED, Setback
from . import clues, endings, models, sweeps
from .commands import about_run
from .numbers import clipped, duration, fall, metric_name, moment, number, signed, size, steps
from .states import MOST_BEHAVIORS, WHY_SILENT, about, place, sentence, silence, steps_reached

OFFER_A_STOP = ("regression", "non_finite", "plateau")  # See `endings.being_stopped`.

CAUSES = {
    "destination_failing": "The destination {place} has failed for an hour: {error}. Its alerts wait.",
    "alert_refused": "{place} refuses an alert, though it takes others: {error}. Read it with mlagents-monitor log.",
    "sent_in_part": "Only some recipients of {place} get its alerts: {error}. Correct its URL.",
    "folder_lost": "The folder {place} is out of reach ({error}), so its training is not watched until it is back.",
    "model_not_kept": "The best model could not be copied, so the trainer may delete it. The folder is {error}.",
    "run_unreadable": "The run in {place} cannot be followed, so you will hear nothing of it: {error}.",
    "metric_missing": "{name} writes no stat named {tag}, so its usual metric is used. The nearest it has: {error}.",
    "tag_missing": "{name} writes no stat named {tag}, so that bound is not watched. The nearest it has: {error}.",
    "zero_reward": "{name}'s reward has been zero throughout, so it cannot show whether it learns. "
    "Choose a stat that can, with [[metric]] in the config.",
    "file_not_written": "The file {place} cannot be kept up to date: {error}.",
    "second_start_failed": "Only a second start of this run failed, and the first has not ended. Error: {error}.",
    "not_recovered": "It has collapsed, and --recover does not take it back: {error}. It trains on as it is. "
    "More: {why}",
    "sweep_paused": "The system stopped the sweep ({error}), and its runs have saved. " + sweeps.GO_ON,
    "fault": "The monitor has a fault in {place}, and goes on with the rest: {error}.",
    "alert_damaged": "An alert about {place} was damaged in the journal. What is left of it: {error}.",
    "state_damaged": "The monitor's database in {place} was damaged, and is set aside. Watching goes on with a new "
    "one, and no model is touched. Check the disk. Error: {error}.",
    "config_broken": "The changed config was refused, and the one before stays in force: {error}.",
}
STOPPED = {
    "metric_missing": "{name} has written no {tag} since step {step}, so its usual metric now chooses its model.",
    "tag_missing": "{name} has written no {tag} since step {step}, so that bound is no longer watched.",
}


def trouble(event: Event) -> str:
    """Word a problem of the monitor itself."""
    text = (STOPPED if event.details.get("since_step") else CAUSES).get(event.cause or "", "{place}: {error}.")
    name, error = clipped(event.behavior.label if event.behavior else ""), clipped(event.error or "", 400).rstrip(".")
    tag, step = clipped(event.tag or ""), steps(event.details.get("since_step", 0))
    why = clipped(about_run("why", event.run), 200)
    return text.format(place=clipped(event.path, 200), error=error, name=name, tag=tag, step=step, why=why)


def subject(event: Event) -> str:
    """The name of the run that an event is about, or the monitor's own."""
    return clipped(event.run or "mlagents-monitor")


def title(event: Event) -> str:
    """An alert's title: the run, and the headline."""
    return f"{subject(event)}: {headline(event)}"


def headline(event: Event) -> str:
    """What happened, in a few words."""
    try:
        return _headline(event)
    except Exception:  # An unknown kind, or a fault that the gist tells of.
        return clipped(event.event.replace("_", " "))


def gist(event: Event) -> str:
    """What happened, in a line that can stand alone."""
    return _or_plain(event, lambda: [_gist(event)])[0]


def body(event: Event, now: float) -> list[str]:
    """The lines of an event's alert, main facts first."""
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
        return _action_headline(event)
    if event.event == "restarted":
        return endings.restart_headline(event)
    if event.event == "sweep_ended":
        return sweeps.headline(event)
    if event.cause == "sweep_paused":
        return "the sweep is paused"
    if event.cause == "second_start_failed":
        return "a second start failed"
    if event.cause == "not_recovered":
        return "collapsed, and not recovered"
    if event.event == "clue" and event.behavior and event.behavior.clues:
        return clues.headline(event.behavior.clues[0])
    if event.details.get("learned") is False:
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
        lines += endings.restart_lines(event) + endings.ending_lines(event, when)
    elif event.event == "sweep_ended":
        lines += sweeps.further_lines(event)
    else:
        places = [
            place(standing, event) for standing in shown if event.event not in ("started", "resumed", "restarted")
        ]
        lines.append(sentence(", ".join([*filter(None, ["; ".join(places)]), when])))
        lines += clues.in_alert(event)
        named = [line for standing in shown if _has_model_to_name(standing, event) and (line := models.line(standing))]
        lines += named + (models.how_to_get(event) if named and traits(event.event).severity != "info" else [])
        lines += endings.being_stopped(event)
        lines += endings.going_back(event) if event.event in ("regression", "non_finite") else []
        lines += _plateau_advice(event) if event.event == "plateau" and "stop" not in event.details else []
    return lines + [
        f"{s.sparkline} {clipped(s.label)}" if len(shown) > 1 else s.sparkline for s in shown if s.sparkline
    ]


def _has_model_to_name(standing: Standing, event: Event) -> bool:
    if not (model := standing.best_model) or event.event == "checkpoint":
        return bool(model and model.score is not None and model.step != standing.step)
    # An early clue is about a run that has learned nothing, so none of its models is of use.
    return event.event != "clue" and (model.score is not None or event.event == "non_finite")


def went_back(event: Event) -> list[str]:
    """A sentence, with no full stop, for each thing that a resume lost."""
    unloaded = (models.not_loaded(s).rstrip(".") for s in event.behaviors if s.unloaded and event.event == "resumed")
    return [*unloaded, *map(_setback, event.setbacks)]


def _setback(setback: Setback) -> str:
    if setback.what == "step":
        return f"{setback.name} went back to an earlier model, from step {steps(int(setback.before))}"
    what = "ELO" if setback.what == "elo" else "lesson"
    return f"The {what} of {setback.name} went back from {setback.before:,.0f} to {setback.after:,.0f}"


def _started(event: Event) -> str:
    goals = (
        clipped(s.label) + (f" for {steps(s.max_steps)} steps (max_steps)" if s.max_steps else "")
        for s in event.behaviors[:MOST_BEHAVIORS]
    )
    return f"Training {', '.join(goals) or 'began afresh'}."


def _resumed(event: Event) -> str:
    setbacks = (f"{clipped(text, 150)}." for text in went_back(event)[:4])
    return " ".join([f"Training goes on from step {steps_reached(event)}.", *setbacks])


def _checkpoint(event: Event) -> str:
    name, standing = about(event)
    saved = f"{name} saved {clipped(event.model or 'a model')}"
    if standing.value is None:
        return f"{saved}."
    change = "" if event.details.get("change") is None else f" ({signed(event.details['change'])})"
    best = ", the best so far" if event.details.get("best_so_far") else ""
    last = "" if standing.value == standing.level else "last "  # Its score is the level, and not this one point.
    return f"{saved}: {last}{metric_name(standing.metric)} {number(standing.value)}{change}{best}."


def _lesson(event: Event) -> str:
    name, lesson = about(event)[0], f"lesson {event.details.get('lesson')} of {clipped(event.tag or '')}"
    if event.details.get("shared"):
        return f"The curriculum is at {lesson}. {name}'s best starts anew if its curve drops with that."
    return f"{name} is at {lesson}. Its best starts anew."


def _regression(event: Event) -> str:
    name, standing = about(event)
    value, best = standing.level or 0, standing.best or 0
    moved = f"{_whose(name, standing)} {'rose' if standing.goal == 'min' else 'fell'}"
    if event.details.get("level") is None:
        text = f"{moved} to {number(value)} from a best of {number(best)} ({fall(value, best, standing.metric)})"
    else:
        text = f"{moved} again, to {number(value)} from {number(event.details['level'])} (its best was {number(best)})"
    since = f", since step {steps(event.details['since_step'])}" if event.details.get("since_step") else ""
    resumed = (
        " That began with the resume: was the environment or the config changed?"
        if event.details.get("at_resume")
        else ""
    )
    return f"{text}{since}.{f' {models.not_loaded(standing)}' if standing.unloaded else resumed}"


def _recovered(event: Event) -> str:
    name, standing = about(event)
    return (
        f"{_whose(name, standing)} is back at {number(standing.level or 0)}; its best is {number(standing.best or 0)}."
    )


def _whose(name: str, standing: Standing) -> str:
    """Names a behavior's metric. The reward goes without saying."""
    return name if standing.metric == "reward" else f"{name}'s {metric_name(standing.metric)}"


def _out_of_bounds(event: Event) -> str:
    stat, limit = event.figure("stat"), event.figure("limit")
    beyond = f"below your min of {limit:g}" if stat < limit else f"above your max of {limit:g}"
    return f"{about(event)[0]}'s {clipped(event.tag or '')} is steady at {number(stat)}, {beyond}."


def _slowdown(event: Event) -> str:
    paces = f"{number(event.figure('pace'))} steps a second, against its usual {number(event.figure('usual_pace'))}"
    return f"It has slowed to {paces}. Check the machine's memory and heat, and what else runs on it."


def _low_disk(event: Event) -> str:
    takes = (
        f", and a checkpoint takes {size(event.details['checkpoint_bytes'])}"
        if event.details.get("checkpoint_bytes")
        else ""
    )
    filling = f" At the present rate it is full in about {duration(event.seconds)}." if event.seconds else ""
    return (
        f"Its disk has {size(event.figure('free_bytes'))} free{takes}.{filling} A full disk ends training: make room."
    )


def _non_finite(event: Event) -> str:
    none = "" if event.model else " It has no model from before that."
    return f"{about(event)[0]} has NaN or infinity in {clipped(event.tag or '')}.{none}"


def _no_episodes(event: Event) -> str:
    name, standing = about(event)
    team = event.details.get("team")
    ends = "EndGroupEpisode() and GroupEpisodeInterrupted()" if team else "the agent's Max Step and EndEpisode()"
    yet = f" None ever has: check {ends}." if standing.value is None else ""
    return f"{name} takes steps, but no episode has ended in {event.details.get('summaries')} summaries.{yet}"


def _stalled(event: Event) -> str:
    cause = f"A thread of the trainer ended with: {event.error}" if event.error else WHY_SILENT
    return f"{silence(event.seconds or 0)}. {cause}"


def _plateau(event: Event) -> str:
    name, standing = about(event)
    stayed = f"{name} has stayed near {_level(event, standing)} for {duration(event.seconds or 0)}"
    since = (
        f"since step {steps(event.details.get('since_step', 0))}: the last {event.figure('share'):.0%} of its training"
    )
    never = "" if event.details.get("learned") else " It has made no real gain since it began."
    lesson = (
        f" It is stuck in lesson {event.details.get('lesson')} of {clipped(event.tag or '')}."
        if event.details.get("lesson")
        else ""
    )
    if event.details.get("lesson") == 0:  # The trainer also writes lesson 0 for a parameter that has no curriculum.
        lesson = f" If {clipped(event.tag or '')} has a curriculum, it is stuck in lesson 0."
    return f"{stayed}, {since}.{never}{lesson}"


def _plateau_advice(event: Event) -> list[str]:
    hope = "Some runs do pick up again." if event.details.get("learned") else "Some runs do start to learn late."
    return [f"{hope} To save and stop: {clipped(about_run('stop', event.run), 200)}"]


def _improving(event: Event) -> str:
    name, standing = about(event)
    return f"{name} is gaining again after its plateau, and is now near {_level(event, standing)}."


def _target(event: Event) -> str:
    name, standing = about(event)
    text = (
        f"{name} has reached its target of {event.details.get('target'):g}: it is steady at {_level(event, standing)}."
    )
    if event.details.get("lesson") is None:
        return text
    lesson = f"lesson {event.details['lesson']} of {clipped(event.tag or '')}"
    return f"{text} That is in {lesson}. If another follows, it counts anew."


def _level(event: Event, standing: Standing) -> str:
    return f"{metric_name(standing.metric)} {number(event.figure('level'))}"


def _action_headline(event: Event) -> str:
    if event.action == "stop":
        return "could not be stopped" if event.ok is False else "stopping it"
    return "your command failed" if event.ok is False else "your command ran"


def _action(event: Event) -> str:
    """What an [[action]] did. `ok` is None in a replay, where nothing is done."""
    if event.action == "stop":
        if event.ok is None:
            return f"The monitor would have stopped the trainer here, because {endings.reason(event)}."
        if event.ok:
            return f"The monitor asked the trainer to save and exit, because {endings.reason(event)}."
        return f"The monitor could not stop the trainer, though {endings.reason(event)}: {endings.error(event)}."
    what = f"Your command for `{clipped(event.trigger or '')}`, {clipped(event.tag or '', 120)},"
    if event.ok is None:
        return f"{what} would have run here."
    if event.ok:
        return f"{what} was started, and {endings.error(event)}." if event.error else f"{what} ran."
    return f"{what} failed: {endings.error(event)}."


# In a plain text, {name} is the behavior, and any other name is a detail that the rule gave.
GISTS: dict[str, tuple[str, str | Callable[[Event], str]]] = {
    "started": ("started", _started),
    "resumed": ("resumed", _resumed),
    "checkpoint": ("new checkpoint", _checkpoint),
    "lesson": ("new lesson", _lesson),
    "regression": ("{metric} regression", _regression),
    "recovered": ("{metric} recovered", _recovered),
    "non_finite": ("non-finite numbers (NaN)", _non_finite),
    "no_episodes": ("no episodes are ending", _no_episodes),
    "clue": ("a likely mistake", clues.early),
    "plateau": ("no longer improving", _plateau),
    "improving": ("improving again", _improving),
    "target": ("target reached", _target),
    "out_of_bounds": ("a stat is out of bounds", _out_of_bounds),
    "slowdown": ("slowdown", _slowdown),
    "low_disk": ("low disk space", _low_disk),
    "stalled": ("stalled", _stalled),
    "unstalled": ("unstalled, moving again", "It is making progress again."),
    "completed": ("completed", endings.ending),
    "ended_early": ("ended early", endings.ending),
    "died": ("died", endings.ending),
    "restarted": ("restarted", endings.restart_sentence),
    "action": ("action", _action),
    "sweep_ended": ("the sweep has ended", sweeps.outcome),
    "trouble": ("trouble with watching", trouble),
}
