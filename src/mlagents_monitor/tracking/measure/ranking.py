"""Which of several checkpoints is the one to use: the latest, unless an earlier one is really better."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct, structs


class Measurement(Struct, frozen=True):
    """What a model scored when it was played. These fields are stored."""

    score: float  # In the metric's own sign.
    error: float  # The standard error.
    episodes: int
    metric: str  # As in a Standing.
    goal: Literal["max", "min"]
    game: str  # A short digest of what was played. Only scores of one game can be compared.
    time: float

    @property
    def merit(self) -> float:
        """Its score, with the sign that makes higher better."""
        return self.score if self.goal == "max" else -self.score


class Checkpoint(Struct, omit_defaults=True):
    """One saved model, with its step and how good it is. These fields are stored."""

    time: float
    step: int
    file: str
    value: float | None = None
    score: float | None = None  # The level of the curve at its step, as far as the summaries there bear it out.
    gone: bool = False  # Its model is neither in the run nor among the kept ones.
    sure: bool = False  # No later point can change its score.
    slack: float = 0.0  # An earlier one must score more than this above it to be really better. It can be negative.
    to_beat: float | None = None  # The top score among the earlier ones whose place it has taken.
    launch: str = ""  # The event file of the launch that saved it, or of a later one.
    measured: Measurement | None = None  # Only a summary knows it. `score` is still the curve's.


def choose(checkpoints: Iterable[Checkpoint | None]) -> Checkpoint | None:
    """Choose the checkpoint to use.

    None if none has a score. The result is a copy that carries the top score, so that it can stand for them all.

    Otherwise a slow decline would hand the place on from each checkpoint to the next, down to the bottom.
    """
    scored = [(c, c.score + c.slack, _claim(c, c.score)) for c in checkpoints if c and c.score is not None]
    if not scored:
        return None
    top = max(claim for _, _, claim in scored)
    latest = max((c for c, at_most, claim in scored if max(at_most, claim) >= top), key=lambda c: c.step)
    return structs.replace(latest, to_beat=top if top > _claim(latest, latest.score or 0.0) else latest.to_beat)


def _claim(checkpoint: Checkpoint, score: float) -> float:
    """What a later one must come near."""
    return score + min(0.0, checkpoint.slack) if checkpoint.to_beat is None else checkpoint.to_beat


def better(earlier: Checkpoint | None, later: Checkpoint | None) -> Checkpoint | None:
    """Whichever of the two `choose` takes. At the same step, the second."""
    chosen = choose([later, earlier])
    return chosen and (later if later and later.score is not None and chosen.step == later.step else earlier)


def is_really_better(one: Checkpoint | None, other: Checkpoint | None) -> bool:
    """Say whether one checkpoint clearly beats another. Whatever their order in time."""
    if one is None or one.score is None:
        return False
    return other is None or other.score is None or one.score > other.score + abs(other.slack)
