"""What is known of a run. These fields are stored: add one with a default, and never rename one."""

from functools import reduce
from statistics import median_low
from typing import Any, Literal, TypeVar

from msgspec import Struct, convert, field

from .facts import Exited, Final, Metric, Setting
from .measure.curve import Curve
from .measure.margin import YOUNG_POINTS, Density
from .measure.plateau import Plateau
from .measure.trend import Trend

State = Literal["running", "stalled", "completed", "ended_early", "died"]
Verdict = Literal["improving", "level", "collapsed", "never_learned"]
SPARSE_SUMMARIES = 20
ENDED = ("completed", "ended_early", "died")
S = TypeVar("S", bound=Struct)


class Checkpoint(Struct, omit_defaults=True):
    time: float
    step: int
    file: str
    value: float | None = None
    score: float | None = None  # The median of the curve around it.
    gone: bool = False  # Its model is neither in the run nor among the kept ones.


class Setback(Struct, frozen=True):
    """Something that a resume did not carry over."""

    what: Literal["elo", "lesson"]
    name: str  # Of the behavior, or of the curriculum's parameter.
    before: float
    after: float


class Behavior(Struct, omit_defaults=True):
    name: str
    file: str = ""  # Its newest event file.
    step: int = 0
    max_steps: int | None = None
    summary_step: int | None = None  # None until this launch's first summary.
    summary_gap: int = 0  # The steps between two summaries.

    metric: Metric | None = None
    from_checkpoints: bool = False  # The curve holds the status file's rewards, for want of summaries.
    curve: Curve = field(default_factory=Curve)
    trend: Trend = field(default_factory=Trend)
    lessons: dict[str, int] = {}  # The number of the present lesson, by the curriculum's parameter.
    lesson_steps: list[int] = []  # The steps at which a lesson changed.

    told: list[int] = []  # The steps of its checkpoints, sorted.
    checkpoints: list[Checkpoint] = []  # The newest few, and those whose score can still change, in order of step.
    settled: Checkpoint | None = None  # The best of the checkpoints whose score can no longer change.
    final: Final | None = None
    unexported: str | None = None  # The .pt file of a model whose export failed.

    non_finite: bool = False  # This launch has had a NaN or an infinity.
    dry: int = 0  # How many summaries in a row have had no episode that ended.
    longest_dry: int | None = None  # The longest such row that came to an end. None until an episode has ended.
    dry_told: bool = False

    paced_at: float | None = None  # The time of the last step that counted toward its pace.
    # The steps taken and the seconds that they took, as sums in which the older ones fade.
    pace_steps: float = 0.0
    pace_seconds: float = 0.0

    self_play: bool = False
    init_path: bool = False  # Its launch began from another model's weights.
    non_finite_step: int = -1  # The last step that had a NaN or an infinity.
    peak: float | None = None  # The highest score that a checkpoint at any step of this lesson would have had.
    told_value: float | None = None  # The value that its last checkpoint was told with.
    highest_told: float | None = None  # The highest such value in this lesson.

    tag: str | None = None  # The stat that its owner chose as the metric.
    goal: Literal["max", "min"] = "max"  # With "min", the curve and the scores hold the values with their sign turned.
    shelf: str = ""  # Added to the folder of its kept model, once its scores cannot be compared with earlier ones.
    trained: float = 0.0  # Its seconds of training, without pauses.
    stride: tuple[int, float] | None = None  # The steps and seconds of its last advance. None after a pause.
    model_bytes: int = 0  # The size of its last checkpoint.
    plateau: Plateau = field(default_factory=Plateau)
    target_told: float | None = None
    missing: list[str] = []  # The stats that the config names, and that it does not write.
    fell_at: int | None = None  # The step of a fall at a resume, whose low level became the baseline.
    before_fall: Checkpoint | None = None  # Its best model until then.
    spare: Checkpoint | None = None  # As `settled`, among those that are not gone.
    settings: dict[str, Setting] = {}  # The trainer's, in its newest launch.
    rule_states: dict[str, Any] = {}  # See `state`.

    # Release 0.2.0 stored these. They are moved when they are read.
    old_excursions: Any = field(default=None, name="excursions")

    def __post_init__(self) -> None:
        if self.old_excursions:
            self.rule_states["Excursions"], self.old_excursions = {"by_bound": self.old_excursions}, None
        if self.missing:
            self.rule_states.setdefault("Waits", {"alerted": self.missing})

    def state(self, kind: type[S]) -> S:
        """A rule's own state, which lasts until a fresh start. It is stored under the name of its struct."""
        return _state(self.rule_states, kind)

    @property
    def value(self) -> float | None:
        return self.curve.values[-1] if self.curve.values else None

    @property
    def best(self) -> float | None:
        """The best level. A median lags, so a short or rising curve gives its top point."""
        trend = self.trend
        best = trend.highest if trend.count <= YOUNG_POINTS else trend.best
        if best is None:
            return None
        # It is never below a checkpoint's score, yet does not depend on which checkpoints are still known.
        newest = self.curve.values[-min(4, trend.count) :]
        ends = [median_low(newest[start:]) for start in range(len(newest))]
        return max([best, best if self.peak is None else self.peak, *ends])

    @property
    def poisoned(self) -> bool:
        """It has had a NaN, and no whole summary without one since."""
        return self.non_finite and (self.summary_step or self.step) <= self.non_finite_step + self.summary_gap

    @property
    def latest(self) -> Checkpoint | None:
        return self.checkpoints[-1] if self.checkpoints else None

    @property
    def best_checkpoint(self) -> Checkpoint | None:
        return reduce(better, self.checkpoints, self.settled)

    @property
    def at_hand(self) -> list[Checkpoint]:
        """The checkpoints that could be the best one to use, because their models still exist."""
        return [c for c in (self.settled, self.spare, *self.checkpoints) if c and not c.gone]

    @property
    def best_at_hand(self) -> Checkpoint | None:
        return reduce(better, self.at_hand, None)

    @property
    def better_before_fall(self) -> Checkpoint | None:
        best = self.best_checkpoint
        return self.before_fall if better(self.before_fall, best) is self.before_fall else None

    @property
    def lesson_step(self) -> int:
        return self.lesson_steps[-1] if self.lesson_steps else 0

    @property
    def baseline_step(self) -> int:
        """Points before this step are of another lesson or environment."""
        return max(self.lesson_step, self.trend.baseline_step or 0)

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
    def learned(self) -> bool:
        """A curve can also be flat because the learning was done before it began."""
        before = self.baseline_step > 0 or self.init_path or bool(self.shelf)
        return self.plateau.learned or before or self.target_told is not None

    @property
    def verdict(self) -> tuple[Verdict | None, int | None]:
        """How it stands, and since which step."""
        if self.trend.incident is not None:
            return "collapsed", self.trend.since
        if self.poisoned:
            return "collapsed", None
        # That the environment was changed is only a guess, until the curve rises from its new baseline.
        if self.trend.baseline_step and not self.plateau.learned:
            return "collapsed", self.fell_at
        verdict = self.plateau.verdict
        if verdict == "level" and self.trend.falling and not self.plateau.open:
            return None, None  # Its newest points are far down, but too few to call it a collapse.
        if verdict == "never_learned" and (self.learned or self.from_checkpoints):
            verdict = "level"
        return verdict, self.plateau.top_step if verdict == "level" else None

    @property
    def short(self) -> bool:
        return self.max_steps is not None and self.step < self.max_steps

    @property
    def eta(self) -> float | None:
        if self.max_steps is None or not self.pace_steps:
            return None
        return max(0, self.max_steps - self.step) * self.pace_seconds / self.pace_steps


class Launch(Struct, omit_defaults=True):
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
    went_back: list[str] = []  # Release 0.1.0 stored `setbacks` here, as sentences.
    setbacks: list[Setback] = []
    doubted: Exited | None = None  # Exit files that came while its process lived on, and so may be another's.
    unreadable: bool = False  # It ended with a status file that could not be read.
    displaced: "Launch | None" = None  # The launch before, if that had not ended. It may be training still.
    cause: str | None = None  # Why it ended, as in an Event.
    stopped_by: str | None = None
    rule_states: dict[str, Any] = {}  # See `state`.

    # Release 0.2.0 stored these. They are moved when they are read.
    old_pace: Any = field(default=None, name="pace")
    old_disk: Any = field(default=None, name="disk")

    def __post_init__(self) -> None:
        if self.old_pace or self.old_disk:
            self.rule_states |= {"Pace": self.old_pace, "Disk": self.old_disk}
            self.old_pace = self.old_disk = None

    def state(self, kind: type[S]) -> S:
        """A rule's own state, for a rule about the whole run. Each launch has a new one."""
        return _state(self.rule_states, kind)


class Run(Struct, omit_defaults=True):
    name: str
    path: str
    state: State = "running"
    launch: Launch = field(default_factory=Launch)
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

    @property
    def ended(self) -> bool:
        return self.state in ENDED

    @property
    def rivals(self) -> list[Behavior]:
        """Its behaviors that take turns to train, as two in self-play do."""
        playing = [behavior for behavior in self.behaviors.values() if behavior.self_play or behavior.metric == "elo"]
        return playing if len(playing) > 1 else []

    def eta(self, behavior: Behavior) -> float | None:
        """Rivals finish together, when all have had their turns. One that has had none goes at the others' pace."""
        rivals = self.rivals
        if self.ended or all(rival is not behavior for rival in rivals) or behavior.eta is None:
            return None if self.ended else behavior.eta
        pace = behavior.pace_seconds / behavior.pace_steps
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


def better(earlier: Checkpoint | None, later: Checkpoint | None) -> Checkpoint | None:
    """The one with the higher score. At a tie the later one, which has had more training."""
    if later is None or later.score is None:
        return earlier if earlier and earlier.score is not None else None
    wins = earlier and earlier.score is not None and (earlier.score, earlier.step) > (later.score, later.step)
    return earlier if wins else later
