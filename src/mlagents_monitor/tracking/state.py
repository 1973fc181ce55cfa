"""What is known of a run. These fields are stored: add one with a default, and never rename one."""

from typing import Any, Literal, TypeVar

from msgspec import Struct, convert, field

from .facts import Exited, Final, Metric, Setting
from .measure.curve import Curve, EpisodeSums
from .measure.plateau import Plateau
from .measure.ranking import Checkpoint as Checkpoint
from .measure.ranking import choose, is_really_better
from .measure.regression import Density, Trend

State = Literal["running", "stalled", "completed", "ended_early", "died"]
Verdict = Literal["improving", "level", "collapsed", "never_learned", "no_episodes"]
SPARSE_SUMMARIES = 20
ENDED = ("completed", "ended_early", "died")
S = TypeVar("S", bound=Struct)


class Abandoned(Struct):
    """A launch took up from an earlier step. What came after that step, and before that time, was left behind."""

    time: float  # When that launch began.
    step: int  # Of its first summary.


class Resume(Struct, omit_defaults=True):
    """Where a later launch's part of the curve begins. A checkpoint is judged only by the part of its own launch."""

    first: int | None = None  # The step of its first summary.
    saves: list[int] = []  # The steps that it saved before that summary.


class Setback(Struct, frozen=True):
    """Something that a resume did not carry over."""

    what: Literal["elo", "lesson", "step"]
    name: str  # Of the behavior, or of the curriculum's parameter.
    before: float
    after: float


class Saves(Struct, omit_defaults=True):
    """A behavior's checkpoints, and which of them are the best. `measure/checkpoints.py` keeps this up to date."""

    steps: list[int] = []  # Of all that it has saved, sorted.
    recent: list[Checkpoint] = []  # The newest few, and those whose score can still change, in order of step.
    settled: Checkpoint | None = None  # The best of those whose score can no longer change.
    spare: Checkpoint | None = None  # As `settled`, among those that are not gone.
    before_fall: Checkpoint | None = None  # The best before a fall at a resume, or on a part that was abandoned.
    shelf: str = ""  # Added to the folder of the kept model, once the scores cannot be compared with earlier ones.
    last_value: float | None = None  # The value that the last checkpoint was told with.
    highest_value: float | None = None  # The highest such value in this lesson.
    size: int = 0  # Of the last checkpoint, in bytes.
    saved_over: list[int] = []  # The steps whose files in the run now hold weights that did not load.


class Speed(Struct, omit_defaults=True):
    """How fast a behavior trains. `measure/series.py` keeps this up to date."""

    counted_at: float | None = None  # The time of the last step that counted.
    # The steps taken and the seconds that they took, as sums in which the older ones fade.
    steps: float = 0.0
    seconds: float = 0.0
    trained: float = 0.0  # All its seconds of training, without pauses.
    stride: tuple[int, float] | None = None  # The steps and seconds of its last advance. None after a pause.


class Curriculum(Struct, omit_defaults=True):
    """A behavior's lessons. `rules/lessons.py` keeps this up to date."""

    lessons: dict[str, int] = {}  # The number of the present lesson, by the curriculum's parameter.
    changes: list[int] = []  # The steps at which a lesson of its own changed.
    last_change: int = 0  # The step at which a lesson last changed, even if it was another behavior's.


class NonFinite(Struct, omit_defaults=True):
    """The NaNs and infinities of a behavior's present launch. `rules/non_finite.py` notes them."""

    seen: bool = False
    last_step: int = -1  # The last step that had one.
    sound_until: int = 0  # The last step before the newest spell of them.


class DrySpell(Struct, omit_defaults=True):
    """Summaries in a row in which no episode ended. `rules/no_episodes.py` counts them."""

    summaries: int = 0
    longest: int | None = None  # The longest such row that came to an end. None until an episode has ended.
    told: bool = False


class Target(Struct, omit_defaults=True):
    """The owner's target that a behavior has reached in this lesson. `rules/target.py` notes it."""

    reached: float | None = None
    step: int = 0


class Past(Struct, omit_defaults=True):
    """How a behavior's launches follow on from each other. `launches.py` keeps this up to date."""

    resumes: list[Resume] = []  # The newest few.
    abandoned: list[Abandoned] = []  # The newest few.
    unloaded: str | None = None  # Why this launch's weights did not load: a setting that was changed, or "at all".
    head_start: bool = False  # It had been trained before its first summary here.
    fell_at: int | None = None  # The step of a fall at a resume, whose low level became the baseline.

    @property
    def just_resumed(self) -> bool:
        """Whether a later launch has begun, and has not logged a summary yet."""
        return bool(self.resumes) and self.resumes[-1].first is None


class Behavior(Struct, omit_defaults=True):
    """One behavior of a run: how far its present launch is, its curve, and a part for each other concern."""

    name: str

    # Its present launch, which `launches.py` and `progress.py` follow.
    file: str = ""  # Its newest event file.
    settings: dict[str, Setting] = {}  # The trainer's.
    self_play: bool = False
    init_path: bool = False  # It began from another model's weights.
    step: int = 0
    max_steps: int | None = None
    summary_step: int | None = None  # None until this launch's first summary.
    summary_gap: int = 0  # The steps between two summaries.
    final: Final | None = None
    unexported: str | None = None  # The .pt file of a model whose export failed.

    # Its metric, which `measure/` follows.
    metric: Metric | None = None
    tag: str | None = None  # The stat that its owner chose as the metric.
    goal: Literal["max", "min"] = "max"  # With "min", the curve and the scores hold the values with their sign turned.
    missing: list[str] = []  # The stats that the config names, and that it does not write.
    from_checkpoints: bool = False  # The curve holds the status file's rewards, for want of summaries.
    curve: Curve = field(default_factory=Curve)
    trend: Trend = field(default_factory=Trend)
    plateau: Plateau = field(default_factory=Plateau)
    episodes: EpisodeSums = field(default_factory=EpisodeSums)

    saves: Saves = field(default_factory=Saves)
    speed: Speed = field(default_factory=Speed)
    curriculum: Curriculum = field(default_factory=Curriculum)
    nan: NonFinite = field(default_factory=NonFinite)
    dry_spell: DrySpell = field(default_factory=DrySpell)
    target: Target = field(default_factory=Target)
    past: Past = field(default_factory=Past)
    rule_states: dict[str, Any] = {}  # See `state`.

    def state(self, kind: type[S]) -> S:
        """A rule's own state, which lasts until a fresh start. It is stored under the name of its struct."""
        return _state(self.rule_states, kind)

    @property
    def value(self) -> float | None:
        return self.curve.values[-1] if self.curve.values else None

    @property
    def level(self) -> float | None:
        return self.curve.levels()[-1] if self.curve.values else None

    @property
    def best(self) -> float | None:
        """The best level of this lesson."""
        return max(self.curve.levels()[self.curve.first :], default=None)

    @property
    def poisoned(self) -> bool:
        """Say whether a NaN still holds. It has had a NaN, and no whole summary without one since."""
        return self.nan.seen and (self.summary_step or self.step) <= self.nan.last_step + self.summary_gap

    def spoils(self, step: int) -> bool:
        """Whether a model of that step may hold a NaN of this launch."""
        return self.nan.seen and step > self.nan.sound_until and (self.poisoned or step <= self.nan.last_step)

    @property
    def latest(self) -> Checkpoint | None:
        return self.saves.recent[-1] if self.saves.recent else None

    @property
    def best_checkpoint(self) -> Checkpoint | None:
        """The one that would be the model to use, if all models still existed."""
        return choose([self.saves.settled, *self.saves.recent])

    @property
    def at_hand(self) -> list[Checkpoint]:
        """The checkpoints that could be the one to use, because their models still exist."""
        known = (self.saves.settled, self.saves.spare, *self.saves.recent)
        return [c for c in known if c and not c.gone and not self.is_past_the_end(c)]

    @property
    def model_to_use(self) -> Checkpoint | None:
        final = (
            [Checkpoint(self.final.time, self.final.step, self.final.file)] if self.final and self.final.file else []
        )
        return self.choose_among([*self.at_hand, *final])

    def choose_among(self, checkpoints: list[Checkpoint]) -> Checkpoint | None:
        """Choose the checkpoint to use. If none of them has a score, it is the newest that holds no NaN."""
        sound = (checkpoint for checkpoint in checkpoints if not self.spoils(checkpoint.step))
        return choose(checkpoints) or max(sound, key=lambda checkpoint: checkpoint.step, default=None)

    @property
    def better_before_fall(self) -> Checkpoint | None:
        return self.saves.before_fall if is_really_better(self.saves.before_fall, self.best_checkpoint) else None

    def has_abandoned(self, checkpoint: Checkpoint) -> bool:
        return any(checkpoint.step >= part.step and checkpoint.time < part.time for part in self.past.abandoned)

    def is_past_the_end(self, checkpoint: Checkpoint) -> bool:
        """Say whether a model lies beyond where training has come.

        Such a model is from before a --force. In a copy of the run, its file's time no longer shows that.
        """
        return self.final is not None and checkpoint.step > self.final.step

    def is_comparable(self, checkpoint: Checkpoint) -> bool:
        """Whether it is of this lesson, and on the line that training goes on from."""
        return checkpoint.step >= self.curve.start and not self.has_abandoned(checkpoint)

    @property
    def furthest_lesson(self) -> tuple[str, int] | tuple[None, None]:
        """The curriculum's parameter that has come furthest, and its lesson."""
        return (
            max(self.curriculum.lessons.items(), key=lambda item: item[1]) if self.curriculum.lessons else (None, None)
        )

    @property
    def lesson_step(self) -> int:
        return self.curriculum.changes[-1] if self.curriculum.changes else 0

    @property
    def baseline_step(self) -> int:
        """The rules judge the points from this step on. Earlier ones are of another lesson, or may be."""
        return max(self.curve.start, self.trend.baseline_step or 0)

    @property
    def sign(self) -> int:
        return -1 if self.goal == "min" else 1

    def signed(self, value: float | None) -> float | None:
        """A value of the curve, as the trainer wrote it."""
        return value and self.sign * value

    @property
    def density(self) -> Density:
        if self.from_checkpoints:
            return "checkpoints"
        few = self.max_steps is not None and self.max_steps <= SPARSE_SUMMARIES * self.summary_gap
        return "sparse" if few else "dense"

    @property
    def short(self) -> bool:
        return self.max_steps is not None and self.step < self.max_steps

    @property
    def eta(self) -> float | None:
        if self.max_steps is None or not self.speed.steps:
            return None
        return max(0, self.max_steps - self.step) * self.speed.seconds / self.speed.steps


class TrackedLaunch(Struct, omit_defaults=True):
    """One start of the trainer, up to its ending."""

    id: str = ""
    began: float = 0.0
    host: str | None = None
    pid: int | None = None
    files: dict[str, str] = {}  # Event files by behavior. Empty if only the status file or models tell of it.
    before: State | None = None  # The run's state when it began.
    idle: bool = False  # It has nothing left to train.
    # A `resumed` waits for the first ELO and lessons, to say whether they went back.
    unannounced: bool = False
    awaiting: list[str] = []  # The behaviors and the parameters that it still waits for.
    setbacks: list[Setback] = []
    doubted: Exited | None = None  # Exit files that came while its process lived on, and so may be another's.
    unreadable: bool = False  # It ended with a status file that could not be read.
    displaced: "TrackedLaunch | None" = None  # The launch before, if that had not ended. It may be training still.
    cause: str | None = None  # Why it ended, as in an Event.
    stopped_by: str | None = None
    trigger: str | None = None
    rule_states: dict[str, Any] = {}  # See `state`.

    def state(self, kind: type[S]) -> S:
        """A rule's own state, for a rule about the whole run. Each launch has a new one."""
        return _state(self.rule_states, kind)


class Run(Struct, omit_defaults=True):
    """One results folder: its state, its present launch and its behaviors."""

    name: str
    path: str
    state: State = "running"
    launch: TrackedLaunch = field(default_factory=TrackedLaunch)
    behaviors: dict[str, Behavior] = {}
    lineage: str = ""  # Names the launches since the last fresh start.
    began: float = 0.0  # The time of the last fresh start.
    updated: float = 0.0  # The time of the newest fact.
    resume: str | None = None  # The command that resumes it, if its exit files gave one.

    gaps: list[float] = []  # The newest gaps between summaries, in seconds by the trainer's clock.
    progressed: float | None = None  # When it last made progress, by the trainer's clock. None after a pause.
    heard: float | None = None  # When progress was last seen, by the monitor's clock. None if it cannot stall.
    stall_told: bool = False
    repeats: dict[str, int] = {}  # How often each of its newest events has come with the same launch, kind and step.
    restarting: bool = False  # A `restarted` has told of the next launch, which therefore needs no `resumed`.
    last_resume: str | None = None  # The `resume` of an earlier launch.

    @property
    def ended(self) -> bool:
        return self.state in ENDED

    @property
    def rivals(self) -> list[Behavior]:
        """Its behaviors that take turns to train, as two in self-play do."""
        playing = [behavior for behavior in self.behaviors.values() if behavior.self_play or behavior.metric == "elo"]
        return playing if len(playing) > 1 else []

    def eta(self, behavior: Behavior) -> float | None:
        """Estimate the time to go.

        Rivals finish together, when all have had their turns. One that has had none goes at the others' pace.
        """
        rivals = self.rivals
        if self.ended or all(rival is not behavior for rival in rivals) or behavior.eta is None:
            return None if self.ended else behavior.eta
        pace = behavior.speed.seconds / behavior.speed.steps
        return sum(max(0, (r.max_steps or 0) - r.step) * pace if r.eta is None else r.eta for r in rivals)

    def behavior(self, name: str) -> Behavior:
        if name not in self.behaviors:
            self.behaviors[name] = Behavior(name)
        return self.behaviors[name]


def _state(states: dict[str, Any], kind: type[S]) -> S:
    """A state that has just been read is plain JSON, since only its rule knows its type."""
    state = states.get(kind.__name__)
    if not isinstance(state, kind):
        state = states[kind.__name__] = kind() if state is None else convert(state, kind)
    return state
