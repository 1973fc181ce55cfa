"""Words how a launch ended: why, what it reached, what `--recover` did about it, and how to go on."""

from collections import Counter
from collections.abc import Mapping

from ..tracking.events import Event, Standing
from ..tracking.facts import Restart
from ..tracking.measure.regression import NOISES
from ..tracking.state import ENDED
from . import clues, models, sweeps, verdicts
from .commands import about_run, train_anew, train_on
from .numbers import clipped, counted, duration, metric_name, number, setting, steps
from .states import MOST_BEHAVIORS, sentence, steps_reached

TRIGGERS = {"crashed": "crash", "killed": "kill", "stalled": "hang", "regression": "collapse", "non_finite": "NaN"}
WENT_BACK = ("regression", "non_finite")

FAR = 0.25  # Of the level.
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
STOPPING = {
    "action": "The monitor is stopping it, as an [[action]] in your config asks",
    "recover": "`--recover` is stopping it",
    "sweep": "Its sweep is stopping it",
    "stop": "`mlagents-monitor stop` is stopping it",
    "ctrl_c": "It is stopping after Ctrl+C",
}
REASONS = {
    "plateau": "it was no longer improving",
    "target": "it reached its target",
    "non_finite": "it gave NaN or infinity",
    "regression": "it had a regression",
    "stalled": "it had stalled",
}


def ending(event: Event) -> str:
    """How the launch ended and, if that is known, why. `event.event` is one of ENDED."""
    at = steps_reached(event)
    if event.event == "completed":
        if any(standing.max_steps is None for standing in event.behaviors):
            return f"Exited with a final model at step {at}. No file gives max_steps, so it may have stopped short."
        return f"Reached step {at}."
    verb = VERBS.get(event.cause or "", "Stopped or crashed")
    if event.event == "died":
        gone = "was killed" if event.cause == "killed" else "is gone"
        how = f"The trainer's process {gone} at step {at}, and wrote no exit files."
    elif never_trained(event):
        how = f"{verb} before it began to train."
    elif unexported := next((standing for standing in event.behaviors if standing.unexported), None):
        how = models.export_failed(unexported)
    else:
        saved = event.behaviors and all(standing.final_model is not None for standing in event.behaviors)
        how = f"{verb} at step {at}{'' if saved else ', with no final model'}."
    return how + _why(event)


def restart_headline(event: Event) -> str:
    """Word a restart in a few words, with its count."""
    restart = _last(event)
    went_back = restart.trigger in WENT_BACK
    return f"{'went back to its best model' if went_back else 'restarted'} ({restart.attempt} of {restart.of})"


def restart_sentence(event: Event) -> str:
    """Word a restart: from where, and with which settings."""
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


def restart_lines(event: Event) -> list[str]:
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


def never_trained(event: Event) -> bool:
    """Whether the launch ended before it had any behavior."""
    return event.event == "ended_early" and not event.behaviors and event.cause in VERBS


def _why(event: Event) -> str:
    """The cause of an ending, as sentences with a space before each. Empty if the cause is not known."""
    parts = []
    because = f" because {reason(event)}" if event.trigger else ""
    if event.stopped_by == "action":
        parts.append(f"The monitor stopped it{because}, as an [[action]] in your config asks")
    elif event.stopped_by == "recover":
        parts.append(f"`--recover` stopped it{because}")
    elif event.stopped_by == "sweep":
        parts.append(sweeps.stopped(event.trigger))
    elif event.stopped_by:
        parts.append(STOPPERS.get(event.stopped_by, f"It was stopped by {clipped(event.stopped_by)}"))
    if event.error:
        parts.append(f"{'Signal' if event.cause == 'killed' else 'Error'}: {error(event)}")
    if event.error == "SIGKILL" and not event.stopped_by:
        parts.append("The system sends that when memory runs out, and a cluster when a job passes its limits")
    return "".join(f" {part}." for part in parts)


def reason(event: Event) -> str:
    """Why the monitor stopped a trainer, to follow "because"."""
    return REASONS.get(event.trigger or "", f"of a `{clipped(event.trigger or '')}` event")


def error(event: Event) -> str:
    """The event's error, short enough for an alert and with no full stop."""
    return clipped(event.error or "", LONGEST_ERROR).rstrip(".")


def ending_lines(event: Event, when: str) -> list[str]:
    """The lines of an ending's alert after its first: results, models, and how to go on."""
    shown = event.behaviors[:MOST_BEHAVIORS]
    since = " after the last restart" if event.recovery and event.recovery.restarts else ""
    lasted = f"Ran for {duration(event.seconds)}{since}, " if event.seconds is not None else ""
    lines = [*filter(None, (result(standing, event) for standing in shown)), sentence(lasted + f"ended {when}")]
    lines = [*filter(None, map(models.not_loaded, shown)), *lines, *clues.in_alert(event)]
    if event.unreadable:
        lines.insert(0, f"The trainer exited, but its status file is unreadable: {clipped(event.unreadable, 150)}.")
    named = [line for standing in shown for line in _models(standing, event)] + models.how_to_get(event)
    # A message that is too long loses its last lines.
    return lines + (named + how_to_go_on(event) if len(shown) <= 2 else how_to_go_on(event) + named)


def being_stopped(event: Event) -> list[str]:
    """What an alarm says in place of how to stop, if by the time it is sent that is under way or over."""
    if not (stage := event.details.get("stop")):
        return []
    stopping = STOPPING.get(event.stopped_by or "", "It has been asked to save and exit")
    return ["It has ended since." if stage == "over" else f"{stopping}."]


def going_back(event: Event) -> list[str]:
    """The command that takes a run back to its best model, if a plain --resume would train on from bad weights."""
    fallen = [s for s in event.standings if s.verdict == "collapsed" or s.poisoned or _saved_untrained(s)]
    if not any(map(_has_model_from_before, fallen)):
        return []
    command = clipped(
        train_on(event.path, event.resume or event.command, from_best=True, settings=clues.to_set(event)), 400
    )
    stage = event.details.get("stop")
    if event.event in ENDED or stage == "over":
        return [f"To train on from that model: {command}"]
    if stage and event.stopped_by != "recover":
        return [f"To train on from that model, once it has exited: {command}"]
    stop = f"stop it ({clipped(about_run('stop', event.run), 200)})"
    unless = ", if it stays down" if event.event == "regression" else ""
    if event.details.get("goes_back"):
        return [f"--recover goes back to that model{unless}."]
    return [] if stage else [f"To go back to that model{unless}, {stop} and run: {command}"]


def _saved_untrained(standing: Standing) -> bool:
    """Whether its launch did not load its weights, and has saved nothing that is the model to use."""
    model = standing.best_model
    return bool(standing.unloaded and model and (model.step < standing.step or not standing.final_model))


def _has_model_from_before(standing: Standing) -> bool:
    if standing.best_model and standing.best_model.gone:
        return False
    if _saved_untrained(standing):
        return True
    if not (model := standing.best_model) or model.step >= standing.step:
        return False
    return not standing.model_flaw or model.step < (standing.since_step or standing.step)


def result(standing: Standing, event: Event) -> str:
    """A behavior's final level, best level and verdict."""
    verdict = verdicts.sentence(standing, ended=True)
    if standing.level is None or standing.value is None:
        return f"{clipped(standing.label)}: {verdict}" if standing.verdict or standing.poisoned else ""
    final = f"final {metric_name(standing.metric)} {number(standing.level)}"
    # A level does not follow one or two points. Whoever has seen the last one elsewhere should find it here too.
    if abs(standing.value - standing.level) > max(FAR * abs(standing.level), NOISES * standing.noise):
        final += f" (last summary {number(standing.value)})"
    best = "" if standing.best is None else f", best {number(standing.best)}"
    if event.trigger == "plateau" and standing.verdict == "improving" and not standing.poisoned:
        verdict = "It had begun to gain again by then."
    return f"{clipped(standing.label)}: {final}{best}. {verdict}".rstrip()


def _models(standing: Standing, event: Event) -> list[str]:
    lines = []
    if event.event == "died" and standing.checkpoints:
        last = standing.checkpoints[-1].step
        lines.append(
            f"Its last whole checkpoint is of step {steps(last)}; {steps(max(0, standing.step - last))} steps lost."
        )
    if standing.final_cut:
        lines.append("Its final model is cut short, and will not load. Is the disk full?")
    if model := models.line(standing):
        lines.append(model)
    if standing.before_fall:
        lines.append(models.left_behind(standing))
    return lines


def how_to_go_on(event: Event) -> list[str]:
    """The lines that say how to train on after an ending, or why not to."""
    if event.stopped_by == "sweep":
        return [] if event.trigger in sweeps.WHY_CUT else [sweeps.GO_ON]
    if back := going_back(event):
        return back
    if settings := clues.to_set(event, new_run=True):
        anew = train_anew(event.path, event.resume or event.command, settings)
        return [f"For that new run: {clipped(anew, 400)}", *_how_to_resume(event, "To resume it unchanged")]
    return _how_to_resume(event, "To resume")


def _how_to_resume(event: Event, lead: str) -> list[str]:
    if event.event == "completed" or never_trained(event):
        return []
    if any(standing.poisoned for standing in event.behaviors):
        return ["Do not resume it: its last weights gave NaN, and it has no earlier model to go back to."]
    if any(standing.verdict == "collapsed" for standing in event.behaviors):
        return ["A resume would train on from the collapsed weights, and no model from before the fall is left."]
    if not any(s.checkpoints or s.final_model or s.unexported for s in event.behaviors):
        return ["There is no checkpoint, so nothing to resume from."]
    lines = [f"{lead}: {clipped(train_on(event.path, event.resume or event.command), 400)}"]
    if any(standing.init_path for standing in event.behaviors):
        lines.append("If the YAML has an init_path, take it out first, or training rolls back to that model.")
    return lines
