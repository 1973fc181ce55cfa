"""One event in words, main facts first."""

import os
import shlex
from typing import Literal

from ..tracking.events import Event, Kind, Standing
from ..tracking.state import ENDED
from .figures import METRICS, clipped, duration, fall, moment, number, plain, progress, signed, steps

Severity = Literal["info", "success", "warning", "failure"]

HEADLINES: dict[Kind, tuple[str, Severity]] = {
    "started": ("started", "info"),
    "resumed": ("resumed", "info"),
    "checkpoint": ("new checkpoint", "info"),
    "lesson": ("new lesson", "info"),
    "regression": ("{metric} regression", "warning"),
    "recovered": ("{metric} recovered", "success"),
    "non_finite": ("non-finite numbers (NaN)", "failure"),
    "no_episodes": ("no episodes are ending", "warning"),
    "stalled": ("stalled", "warning"),
    "unstalled": ("unstalled, moving again", "success"),
    "completed": ("completed", "success"),
    "ended_early": ("ended early", "failure"),
    "died": ("died", "failure"),
}
MOST_BEHAVIORS = 4


def title(event: Event) -> str:
    return f"{clipped(event.run)}: {headline(event)}"


def headline(event: Event) -> str:
    return HEADLINES[event.event][0].format(metric=METRICS[event.behavior.metric if event.behavior else None])


def body(event: Event, now: float) -> list[str]:
    lines = [gist(event)]
    when = (f"on {clipped(event.host)} " if event.host else "") + f"at {moment(event.time, now)}"
    shown = event.standings[:MOST_BEHAVIORS]
    if event.event in ENDED:
        lasted = f"Ran for {duration(event.seconds)}, " if event.seconds is not None else ""
        lines += [*filter(None, map(_result, shown)), _sentence(lasted + f"ended {when}")]
        lines += [line for standing in shown for line in _models(standing, event)]
        lines += _resume(event)
    else:
        places = [_place(standing, event) for standing in shown if event.event not in ("started", "resumed")]
        lines.append(_sentence(", ".join([*filter(None, ["; ".join(places)]), when])))
        lines += filter(None, (_best_model(standing, event) for standing in shown))
    return lines + [s.sparkline + f" {clipped(s.label)}" * (len(shown) > 1) for s in shown if s.sparkline]


def gist(event: Event) -> str:
    """What happened, in a line that can stand alone."""
    return _about_behavior(event, event.behavior) if event.behavior else _about_run(event)


def model_to_use(standing: Standing) -> str | None:
    best = standing.best_model and standing.best_model.file
    if best and (standing.unhealthy or not standing.final_model):
        return best
    return standing.final_model or (standing.checkpoints[-1].file if standing.checkpoints else None)


def unexported(event: Event) -> str | None:
    return next((standing.unexported for standing in event.behaviors if standing.unexported), None)


def _about_behavior(event: Event, standing: Standing) -> str:
    name, metric, value, best = clipped(standing.label), METRICS[standing.metric], standing.value, standing.best
    match event.event:
        case "regression" if value is not None and best is not None:
            since = f", since step {steps(event.since_step)}" if event.since_step else ""
            change = fall(value, best, standing.metric)
            return f"{name} fell to {number(value)} from a best of {number(best)} ({change}){since}."
        case "recovered" if value is not None and best is not None:
            return f"{name} is back at {number(value)}; its best is {number(best)}."
        case "lesson":
            return f"{name} is at lesson {event.lesson} of {clipped(event.tag or '')}. Its best starts anew."
        case "non_finite":
            last = f"Last checkpoint before it: {clipped(event.model)}" if event.model else "It has no checkpoint yet"
            return f"{name} has NaN or infinity in {clipped(event.tag or '')}. {last}."
        case "no_episodes":
            yet = " None ever has: check the agent's Max Step and EndEpisode()." if value is None else ""
            return f"{name} takes steps, but no episode has ended in {event.summaries} summaries.{yet}"
    saved = f"{name} saved {clipped(event.model or 'a model')}"
    if value is None:
        return f"{saved}."
    change = "" if event.change is None else f" ({signed(event.change)})"
    return f"{saved}: {metric} {number(value)}{change}{', the best so far' if event.best_so_far else ''}."


def _about_run(event: Event) -> str:
    shown = event.behaviors[:MOST_BEHAVIORS]
    named = len(shown) > 1
    at = ", ".join(progress(s.step, s.max_steps) + (f" ({clipped(s.label)})" if named else "") for s in shown) or "0"
    match event.event:
        case "started":
            goals = (
                clipped(s.label) + (f" for {steps(s.max_steps)} steps (max_steps)" if s.max_steps else "")
                for s in shown
            )
            return f"Training {', '.join(goals) or 'began afresh'}."
        case "resumed":
            return " ".join(
                [f"Training goes on from step {at}.", *(f"{clipped(t, 150)}." for t in event.went_back[:4])]
            )
        case "stalled":
            return f"No progress for {duration(event.seconds or 0)}. It may hang, be paused, or have been killed."
        case "unstalled":
            return "It is making progress again."
        case "completed" if any(standing.max_steps is None for standing in event.behaviors):
            return f"Exited with a final model at step {at}. No file gives max_steps, so it may have stopped short."
        case "completed":
            return f"Reached step {at}."
        case "ended_early" if file := unexported(event):
            return f"The ONNX export failed at step {at}. Its weights are in {clipped(file)}."
        case "ended_early":
            saved = shown and all(standing.final_model is not None for standing in shown)
            return f"Stopped or crashed at step {at}{'' if saved else ', with no final model'}."
    return f"The trainer's process is gone at step {at}, and wrote no exit files."


def _place(standing: Standing, event: Event) -> str:
    name = f"{clipped(standing.label)} at " if len(event.behaviors) > 1 else ""
    text = f"{name}step {progress(standing.step, standing.max_steps)}"
    if not event.behavior and standing.value is not None:
        text += f", {METRICS[standing.metric]} {number(standing.value)}"
    if standing.eta_seconds and event.event != "stalled":
        text += f", about {duration(standing.eta_seconds)} to go"
    return text


def _result(standing: Standing) -> str | None:
    if standing.value is None:
        return None
    best = "" if standing.best is None else f", best {number(standing.best)}"
    return f"{clipped(standing.label)}: final {METRICS[standing.metric]} {number(standing.value)}{best}."


def _models(standing: Standing, event: Event) -> list[str]:
    lines = []
    if event.event == "died" and standing.checkpoints:
        last = standing.checkpoints[-1]
        lines.append(
            f"Last whole checkpoint: {clipped(last.file)}; {steps(max(0, standing.step - last.step))} steps lost."
        )
    model, best = model_to_use(standing), _best_model(standing, event)
    if best and standing.best_model and model == standing.best_model.file:
        return [*lines, best.replace("Best model", "Best model, and the one to use", 1)]
    return [*lines, *filter(None, [model and f"Model to use: {clipped(model)}", best])]


def _best_model(standing: Standing, event: Event) -> str | None:
    best = standing.best_model
    if not best or best.score is None or (event.event == "checkpoint" and best.step == standing.step):
        return None
    text = f"Best model: {clipped(best.file or f'step {best.step}')} ({METRICS[standing.metric]} {number(best.score)})"
    matters = standing.kept_at and HEADLINES[event.event][1] != "info"
    return f"{text}, kept at {clipped(f'{standing.kept_at}{os.sep}', 300)}" if matters else text


def _resume(event: Event) -> list[str]:
    if event.event == "completed":
        return []
    if not any(s.checkpoints or s.final_model or s.unexported for s in event.behaviors):
        return ["There is no checkpoint, so nothing to resume from."]
    command = event.resume or f"mlagents-learn CONFIG.yaml --run-id={shlex.quote(plain(event.run))} --resume"
    return [f"To resume: {clipped(command, 400)}"]


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}." if text.startswith(("step", "on ", "at ", "ended")) else f"{text}."
