"""Events. Each has all that its message needs when it is made, and is never changed: make a changed copy instead.

These fields are stored and printed, so none may be renamed.
"""

import hashlib
from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct, ValidationError, convert, structs, to_builtins

from .clues import clues_at_end, clues_of
from .clues.clue import Clue
from .facts import Metric, Recovery
from .kinds import Severity, traits
from .measure import verdict
from .measure.checkpoints import CHECKPOINTS_KEPT
from .measure.curve import Curve
from .measure.regression import ELO_MARGIN, NOISES
from .state import ENDED, Behavior, Checkpoint, Run, Setback, State, Verdict

FEW_RUNS = 5  # Up to this many runs are shown in full at the start. More are only counted.
SPARKLINE_WIDTH = 16
WITH_CLUES = ("clue", "plateau", "regression", *ENDED)
OF_THE_METRIC = ("progress", "checkpoint")  # Their `value` is a point of the metric. Any other is a rule's own.
FAR_BELOW = 0.25  # A model that lacks this share of the run's gain is far below its best.
FAR_IN_SIZE = 0.2  # It must also lack this share of the best level, or else most of the gain.
NO_BETTER = 0.1  # One that has no more than this share of it is no better than untrained.


class Picture(Struct):
    curve: Curve
    checkpoints: list[int]
    lessons: list[int]
    fall: int | None
    plateau: int | None = None  # The step since which it has been level.


class Standing(Struct, omit_defaults=True):
    """Where a behavior stood."""

    name: str
    step: int
    max_steps: int | None
    metric: Metric | None
    value: float | None
    best: float | None
    eta_seconds: float | None = None
    sparkline: str = ""
    unhealthy: bool = False  # In a regression, or past a NaN.
    checkpoints: list[Checkpoint] = []
    best_model: Checkpoint | None = None  # The model to use. It has no score only if no model has one.
    kept_at: str | None = None
    final_model: str | None = None
    unexported: str | None = None
    picture: Picture | None = None
    goal: Literal["max", "min"] = "max"  # Whether a higher or a lower value of the metric is better.
    verdict: Verdict | None = None  # None if there is none to give yet.
    since_step: int | None = None  # Since when it has been level or collapsed, or has had no episode.
    poisoned: bool = False  # Its newest numbers are NaN, so its newest weights are of no use.
    init_path: bool = False
    shelf: str = ""
    final_cut: bool = False  # Its final model was cut short.
    before_fall: Checkpoint | None = None  # A better model, from before a fall at a resume or from an abandoned part.
    level: float | None = None  # The running median. `value` is the last point alone.
    too_early: bool = False  # It has no verdict because it has trained too little.
    untrained: float | None = None  # The level at which it began, if it began untrained and in this lesson.
    noise: float = 0.0  # How far single points scatter.
    fell_at_resume: bool = False  # At any time in this lesson.
    down_since_resume: bool = False  # That is the fall which its verdict names.
    clues: list[Clue] = []  # Strongest first.
    unloaded: str | None = None  # As in a Behavior.

    @property
    def label(self) -> str:
        return self.name or "(unnamed)"

    @property
    def model_flaw(self) -> Literal["untrained", "far_below"] | None:
        """Whether the model to use is no better than untrained, or far below the best level."""
        if not self.best_model or (score := self.best_model.score) is None or self.best is None or self.too_early:
            return None
        sign = -1 if self.goal == "min" else 1
        lacks = sign * (self.best - score)
        if played := self.best_model.measured:  # It can clear a model, but its game may pay less than the curve's did.
            lacks = min(lacks, sign * (self.best - played.score))
        gain = abs(self.best) if self.untrained is None else sign * (self.best - self.untrained)
        far = min(max(FAR_BELOW * gain, FAR_IN_SIZE * abs(self.best)), (1 - FAR_BELOW) * gain)
        is_sure = lacks > (ELO_MARGIN if self.metric == "elo" else max(far, NOISES / 2 * self.noise))
        at_start = is_sure and self.untrained is not None and lacks >= (1 - NO_BETTER) * gain
        return "untrained" if at_start or self.verdict == "never_learned" else "far_below" if is_sure else None


class Event(Struct, omit_defaults=True):
    """Something that happened in a run, with all that its message needs."""

    # What it is, and where it is from. The tracker sets these.
    event: str
    time: float
    run: str
    path: str
    launch: str
    lineage: str = ""
    host: str | None = None
    behavior: Standing | None = None  # Set if the event is about one behavior.
    behaviors: list[Standing] = []  # Set if it is about the run.
    state: State | None = None
    source: str = ""  # Tells it from other events of its kind, launch and step.

    # What a rule has found. Its figures are in `details`, under any names, so a new rule needs no field here.
    model: str | None = None
    tag: str | None = None
    seconds: float | None = None  # How long the thing that is told has lasted: a silence, a plateau or a launch.
    details: dict[str, Any] = {}

    # How a launch began or ended, and why. A trouble has a cause and an error too.
    setbacks: list[Setback] = []
    cause: str | None = None  # A word from a fixed list, which docs/reference/events.md gives.
    error: str | None = None  # A line of text that goes with the cause.
    unreadable: str | None = None  # Why an ending's status file could not be read.
    stopped_by: str | None = None  # Who asked the trainer to save and exit.
    recovery: Recovery | None = None  # Set in a `restarted`, and in the last ending under `run --recover`.
    resume: str | None = None
    command: str | None = None  # As `resume`, also while it trains or must not be resumed. For going back.

    # What the monitor did with it.
    trigger: str | None = None  # The kind of event that set an action or a restart off.
    action: Literal["stop", "command"] | None = None
    ok: bool | None = None  # Whether the action was carried out.
    held_until: float | None = None  # When the batch that it waits for is sent.
    left_to_sweep: bool = False  # It goes to no destination, since its run's sweep will tell how all its runs did.

    @property
    def standings(self) -> list[Standing]:
        return [self.behavior] if self.behavior else self.behaviors

    def figure(self, name: str) -> float:
        """One of the numbers in its details, or 0 if it has no such number."""
        return float(self.details.get(name) or 0)

    @property
    def id(self) -> str:
        """Name the event uniquely. From its source alone, so the same whenever it is noticed."""
        name = self.behavior and self.behavior.name
        step = max((standing.step for standing in self.standings), default=0)
        source = ascii((self.path, self.launch, name, self.event, step, self.tag)) + self.source
        return hashlib.sha256(source.encode()).hexdigest()[:16]


# The fields that a finding may fill. The others say what the event is about.
FIELDS = frozenset(Event.__struct_fields__[Event.__struct_fields__.index("state") :]) - {"details"}
_TYPES = {field.name: field.type for field in structs.fields(Event)}


def severity(event: Event) -> Severity:
    """Say how grave an event is.

    Most runs are stopped short of max_steps on purpose, so an ending is as grave as the way the run stood.
    """
    if event.event == "sweep_ended" and (event.error or not event.details.get("winner")):
        return "failure"
    if event.event not in ("completed", "ended_early"):
        return "failure" if event.ok is False else traits(event.event).severity
    lost = not event.behaviors or any(s.poisoned or s.final_cut or s.final_model is None for s in event.behaviors)
    if lost or event.cause in ("crashed", "killed") or (event.recovery and event.recovery.gave_up):
        return "failure"
    verdicts = {standing.verdict for standing in event.behaviors}
    if verdicts & {"collapsed", "never_learned", "no_episodes"} or event.unreadable:
        return "warning"
    if event.event == "completed" or verdicts == {"level"} or event.trigger == "target":
        return "success"
    # It had more to gain, so an end that nobody is known to have asked for may be a crash.
    return "info" if event.cause == "stopped" else "warning"


def standing(behavior: Behavior, kind: str, run: Run | None = None, state: State | None = None) -> Standing:
    """Take a snapshot of where a behavior stands.

    All is copied, since the state moves on before the event is stored. Values get their own sign back.

    `state` is the run's, if more is known of it than its facts say.
    """
    signed, eta = behavior.signed, run.eta(behavior) if run else behavior.eta
    result = Standing(behavior.name, behavior.step, behavior.max_steps, behavior.metric, None, None, eta)
    result.value, result.best, result.goal = signed(behavior.value), signed(behavior.best), behavior.goal
    result.level = signed(behavior.level)
    if kind == "progress":
        return result

    curve = behavior.curve.times(behavior.sign)
    result.sparkline = curve.sparkline(SPARKLINE_WIDTH)
    result.unhealthy = behavior.poisoned or behavior.trend.incident is not None
    # The verdict with which a launch ended stands until the next one has added to the curve.
    training = (state or (run and run.state)) == "running" and not behavior.past.just_resumed
    result.verdict, result.since_step, result.too_early = verdict.judge(behavior, training=training)
    result.checkpoints = [
        shown(behavior, c) for c in behavior.saves.recent[-CHECKPOINTS_KEPT if kind == "found" else -1 :]
    ]
    result.best_model = (model := behavior.model_to_use) and shown(behavior, model)
    result.before_fall = (earlier := behavior.better_before_fall) and shown(behavior, earlier)
    result.shelf, result.fell_at_resume, result.noise = (
        behavior.saves.shelf,
        bool(behavior.past.fell_at),
        verdict.noise(behavior),
    )
    if not (curve.start or verdict.began_trained(behavior)):
        result.untrained = signed(verdict.first_level(behavior))
    if behavior.final:
        result.final_model, result.final_cut = behavior.final.file, behavior.final.cut
    result.unexported, result.poisoned, result.init_path = behavior.unexported, behavior.poisoned, behavior.init_path
    result.unloaded = behavior.past.unloaded
    result.down_since_resume = result.fell_at_resume and result.since_step == behavior.past.fell_at
    if kind in WITH_CLUES:
        result.clues = clues_at_end(behavior, result.verdict) if kind in ENDED else clues_of(behavior)
    if traits(kind).chart and len(curve.steps) > 1:
        fall = behavior.trend.since if behavior.trend.incident else None
        level = behavior.plateau.since_step if kind == "plateau" else result.since_step
        level = level if kind == "plateau" or result.verdict == "level" else None
        result.picture = Picture(curve, [*behavior.saves.steps], [*behavior.curriculum.changes], fall, level)
    return result


def shown(behavior: Behavior, checkpoint: Checkpoint) -> Checkpoint:
    """A copy with its figures in the metric's own sign."""
    score = checkpoint.score
    # A score can pass the level: by a swing, or since it stands while the next launch's points lower the level.
    if score is not None and behavior.is_comparable(checkpoint) and (best := behavior.best) is not None:
        score = min(score, best)
    value = behavior.signed(checkpoint.value)
    return Checkpoint(checkpoint.time, checkpoint.step, checkpoint.file, value, behavior.signed(score))


def about_run(run: Run, kind: str, time: float, /, **details: Any) -> Event:
    """Make an event about a whole run."""
    # Behaviors of earlier launches have no part in this one.
    present = [b for b in run.behaviors.values() if b.name in run.launch.files or b.final or not run.launch.files]
    standings = [standing(behavior, kind, run, details.get("state")) for behavior in present]
    return _event(run, kind, time, details, behaviors=standings)


def about_behavior(run: Run, behavior: Behavior, kind: str, time: float, /, **details: Any) -> Event:
    """Make an event about one behavior.

    A `step` is shown in place of the behavior's newest. So is the `value` of a summary or a checkpoint.
    """
    own: dict[str, Any] = {
        key: details.pop(key) for key in ("metric", "value") if key in details and kind in OF_THE_METRIC
    }
    own |= {"step": details.pop("step")} if type(details.get("step")) is int else {}
    now = standing(behavior, kind, run)
    return _event(run, kind, time, details, behavior=structs.replace(now, **own) if own else now)


def with_standings(event: Event, change: Callable[[Standing], Standing]) -> Event:
    """Copy an event, with each of its standings changed."""
    behavior = event.behavior and change(event.behavior)
    return structs.replace(event, behavior=behavior, behaviors=list(map(change, event.behaviors)))


def _fits(key: str, value: object) -> bool:
    """Whether a detail could be read back from the field that has its name."""
    try:
        convert(value, _TYPES[key])
    except ValidationError:
        return False
    return True


def _event(run: Run, kind: str, time: float, details: dict[str, Any], **fields: Any) -> Event:
    fields |= {key: details.pop(key) for key in FIELDS.intersection(details) if _fits(key, details[key])}
    details = {key: value for key, value in details.items() if value is not None}
    details = details and to_builtins(details, enc_hook=str)
    launch = run.launch
    if kind in ("found", "regression", "non_finite", *ENDED):
        fields["command"] = run.resume or run.last_resume
    return Event(kind, time, run.name, run.path, launch.id, run.lineage, launch.host, **fields, details=details)
