"""What the trainer's files say, one statement at a time. Times are those in the files."""

import math

from msgspec import Struct

Metric = str  # "reward", "group_reward", "elo", or the tag of another stat.
Setting = bool | int | float | str  # The value of one of the trainer's settings.
Measure = str  # One of the first three, or "lesson", "vital" or "other".


class _Fact(Struct, frozen=True, tag=True):
    time: float


class Opened(_Fact, frozen=True):
    """A behavior's event file began."""

    behavior: str
    file: str
    host: str
    pid: int | None
    max_steps: int | None
    first: bool  # No earlier event file lies beside it.
    summary_gap: int = 0  # The steps between two summaries, or 0 if its settings do not say.
    self_play: bool = False
    init_path: bool = False  # It began from another model's weights.
    settings: dict[str, Setting] = {}  # By names such as `batch_size` and `curiosity.strength`.
    alive: bool = False  # Its trainer runs, so it is of the newest launch, though its time is earlier.


class Scalar(_Fact, frozen=True):
    """One number of a summary. A vital one (a loss, the entropy) is read if it is not finite, or a rule names it."""

    behavior: str
    file: str
    step: int
    measure: Measure
    tag: str
    value: float


class Episodes(_Fact, frozen=True):
    """The episodes behind a summary's reward, from the head of its histogram. It follows that reward's Scalar."""

    behavior: str
    file: str
    step: int
    measure: Measure  # "reward" or "group_reward".
    count: int
    lowest: float
    highest: float
    total: float
    squares: float  # The sum of their squares.

    @property
    def scatter(self) -> float:
        """The standard deviation of their rewards."""
        mean = self.total / self.count
        return math.sqrt(max(0.0, self.squares / self.count - mean * mean))


class Saved(_Fact, frozen=True):
    """A model file is whole."""

    behavior: str
    step: int
    file: str
    size: int = 0  # Of all its files.


class Listed(_Fact, frozen=True):
    """The status file has a new or changed checkpoint."""

    behavior: str
    step: int
    file: str
    metric: Metric
    value: float | None
    top_step: int  # The highest step in the same list.
    edited: bool = False
    lessons: dict[str, int] = {}


class Final(Struct, frozen=True, omit_defaults=True):
    time: float
    step: int
    file: str
    cut: bool = False  # The model is not whole. `file` is then empty.


class Restart(Struct, frozen=True, omit_defaults=True):
    """One more start of the trainer by `run --recover`."""

    attempt: int
    of: int
    trigger: str  # "crashed", "killed", "stalled", "regression" or "non_finite".
    step: int | None = None  # From which it trains on.
    model: str | None = None  # The model that it went back to, if it did.
    settings: dict[str, Setting] = {}  # Those that this restart changed.
    before: dict[str, Setting] = {}  # What they were.
    notes: list[str] = []  # Sentences on what could not be taken back.


class Recovery(Struct, frozen=True, omit_defaults=True):
    """What `run --recover` has done up to an ending."""

    restarts: list[Restart] = []
    goes_on: bool = False  # The last of them follows this ending, which is therefore told as `restarted`.
    gave_up: str | None = None  # Why a failure is not followed by a restart.


class Exited(_Fact, frozen=True):
    """The trainer wrote its exit files, which it does after Ctrl+C and a crash too."""

    finals: dict[str, Final | None]
    max_steps: dict[str, int] = {}
    inference: bool = False
    resume: str | None = None
    unexported: dict[str, str] = {}  # By behavior, a .pt file that has no .onnx.
    started: float | None = None  # When the process that wrote the exit files began, if they say.
    trainer_alive: bool = False  # The launch's own process was still there when they were read.
    unreadable: str | None = None  # Why the status file cannot be read. The finals then come from the model files.
    init_path: bool = False
    cause: str | None = None  # This and the next three say why it ended, as in an Event.
    error: str | None = None
    stopped_by: str | None = None
    trigger: str | None = None
    recovery: Recovery | None = None


class Gone(_Fact, frozen=True):
    """The process that wrote this event file was seen alive, and is no more."""

    file: str
    resume: str | None = None
    cause: str | None = None  # This and the next three say why it ended, as in an Event.
    error: str | None = None
    stopped_by: str | None = None
    trigger: str | None = None
    recovery: Recovery | None = None


Fact = Opened | Scalar | Episodes | Saved | Listed | Exited | Gone
