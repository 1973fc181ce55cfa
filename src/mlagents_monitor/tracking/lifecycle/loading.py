"""Finds a resume whose weights did not load. The trainer then saves an untrained network like any other."""

from ..facts import Opened
from ..state import Behavior

# Saved weights do not fit a network in which one of these differs. The trainer only warns, and draws new ones.
DECIDE_SHAPE = ("hidden_units", "num_layers", "memory.memory_size", "normalize")
AT_ALL = "at all"  # As `Behavior.unloaded`, where no changed setting is the cause.


def changed_shape(behavior: Behavior, fact: Opened) -> str | None:
    """The setting that keeps this launch from loading the weights of the one before, if there is one.

    With an `init_path`, or after a launch that did not load, it is not known whose weights are loaded.
    """
    if not (behavior.step and behavior.settings and fact.settings) or fact.init_path or behavior.unloaded:
        return None
    known = (name for name in DECIDE_SHAPE if "." in name or (name in behavior.settings and name in fact.settings))
    return next((name for name in known if behavior.settings.get(name) != fact.settings.get(name)), None)


def takes_save(behavior: Behavior, step: int) -> bool:
    """Note that the present launch has saved this step. Says whether that can be a trained model.

    It cannot at step 0, which a resume saves on its way out if it could not load at all. Nor can it before the first
    summary of a launch whose weights did not load.
    """
    if not behavior.resumes:
        return True
    is_new_launch = behavior.resumes[-1].first is None
    if step == 0 and (behavior.step or behavior.curve.steps):
        behavior.unloaded = AT_ALL if is_new_launch else behavior.unloaded
        return False
    if behavior.unloaded and is_new_launch:
        behavior.saved_over = sorted({*behavior.saved_over, step})
        return False
    return True
