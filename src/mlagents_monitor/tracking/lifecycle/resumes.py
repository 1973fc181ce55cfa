"""A `resumed` waits for the launch's first ELO, lessons and step, so that it can say what went back."""

from ..events import Event, about_run
from ..facts import Scalar
from ..measure import series
from ..measure.margin import ELO_MARGIN
from ..state import Behavior, Run, Setback

DEFAULT_ELO = 1200.0


def postpone(run: Run, behavior: Behavior) -> None:
    run.launch.unannounced = True
    may_go_back = behavior.metric == "elo" or behavior.init_path or behavior.unloaded
    run.launch.awaiting = [*behavior.lessons, *([behavior.name] if may_go_back else [])]


def compare(run: Run, behavior: Behavior, fact: Scalar) -> None:
    """Hold a number of the new launch against the one that the last launch ended with."""
    setbacks = run.launch.setbacks
    if fact.measure == "lesson":
        if fact.value < (lesson := behavior.lessons.get(fact.tag, fact.value)):
            setbacks.append(Setback("lesson", fact.tag, lesson, fact.value))
        heard_of(run, fact.tag)
    elif fact.measure == "elo":
        if (
            behavior.metric == "elo"
            and (before := behavior.value)
            and behavior.sign > 0
            and _is_back_at_start(behavior, before, fact.value)
        ):
            setbacks.append(Setback("elo", behavior.name, before, fact.value))
            series.forget_scores(behavior, shelve=True)
            series.new_series(behavior, "elo")
            behavior.head_start = True
        heard_of(run, behavior.name)


def heard_of(run: Run, name: str) -> None:
    if name in run.launch.awaiting:
        run.launch.awaiting.remove(name)


def announce(run: Run) -> list[Event]:
    launch = run.launch
    if not launch.unannounced:
        return []
    launch.unannounced, launch.awaiting = False, []
    is_told, run.restarting = run.restarting, False
    if is_told and all(setback.what == "step" for setback in launch.setbacks):
        return []
    return [about_run(run, "resumed", launch.began, setbacks=[*launch.setbacks])]


def _is_back_at_start(behavior: Behavior, before: float, elo: float) -> bool:
    from_start = min(abs(elo - start) for start in (behavior.curve.values[0], DEFAULT_ELO))
    return before - elo > max(ELO_MARGIN / 2, 2 * from_start)
