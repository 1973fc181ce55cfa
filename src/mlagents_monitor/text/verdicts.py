"""A behavior's verdict in words: as a name for a column, and as a sentence."""

from ..tracking.events import Standing
from . import states
from .numbers import metric_name, number, steps

# Its name, its name in a narrow column, and its sentence.
WORDS = {
    "improving": ("still improving", "improving", "It {be} still improving."),
    "level": ("levelled off", "level", "It {have} been level{since}."),
    "collapsed": ("collapsed", "collapsed", "It {have} collapsed{down}."),
    "never_learned": ("never learned", "never learned", "It {never} learned."),
    "no_episodes": ("no episodes", "no episodes", "No episode {have} ended{since_or_ever}."),
    "too_early": ("too early to tell", "too early", "It is too early to tell whether it learns."),
    "poisoned": ("gave NaN", "gave NaN", "Its training gave NaN or infinity."),
    None: ("", "", ""),
}
BLANK = (
    "A reward of 0 throughout says nothing. Self-play is judged by ELO, which the event file has. "
    "For imitation, choose a stat with [[metric]] in the config."
)


def name(standing: Standing, *, narrow: bool = False) -> str:
    """The verdict in a word or two. Empty if it has none for another reason than too little training."""
    usual, short, _ = _words(standing)
    return short if narrow else usual


def name_or_state(standing: Standing, state: str) -> str:
    """The verdict's name or, where there is none to give, that of the run's state."""
    return name(standing) or states.name(state)


def sentence(standing: Standing, *, ended: bool) -> str:
    """The verdict as a sentence, in the past tense for a run that has ended. Empty where its name is."""
    since = f" since step {steps(standing.since_step)}" if standing.since_step else ""
    be, have, never = ("was", "had", "never") if ended else ("is", "has", "has not")
    down = since and f", and {have} been down{since}{', when it was resumed' if standing.down_since_resume else ''}"
    parts = {"since": since, "down": down, "since_or_ever": since or " at all"}
    return _words(standing)[2].format(be=be, have=have, never=never, **parts)


def levels(standing: Standing) -> str:
    """A sentence with the level and the best level, to follow the verdict. Empty if the curve has no level."""
    if standing.level is None or standing.best is None or standing.poisoned:
        return ""
    level = f"{metric_name(standing.metric)} {number(standing.level)}"
    return f"It is near {level}, and its best level is {number(standing.best)}."


def _words(standing: Standing) -> tuple[str, str, str]:
    """The row of WORDS for a behavior. A NaN comes first, since the curve before it no longer tells how it does."""
    return WORDS["poisoned" if standing.poisoned else "too_early" if standing.too_early else standing.verdict]
