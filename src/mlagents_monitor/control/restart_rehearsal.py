"""For `replay --recover`: where the trainer of a past run would have been started again."""

from collections.abc import Iterator

from ..tracking.events import Event, about_run
from ..tracking.facts import Recovery, Restart, Setting
from ..tracking.state import Run
from . import restart_rules as rules


class RestartRehearsal:
    """The past cannot be changed, so after each restart the run goes on as it really did."""

    def __init__(self, most: int, run: Run, stall_after: float | None = None) -> None:
        self._most, self._run, self._stall_after = most, run, stall_after
        self._restarts: list[Restart] = []
        self._launch = ""
        self._chosen: dict[str, int] = {}  # As `why_not_back` takes them.
        self._handled: set[tuple[str, str, tuple[int | None, ...]]] = set()

    def after(self, event: Event) -> Iterator[Event]:
        run = self._run
        if run.launch.id != self._launch:
            self._launch, self._chosen = run.launch.id, {}
        if run.launch.before and event.behavior and event.event == "progress":
            self._chosen.setdefault(event.behavior.name, event.behavior.step - 1)
        # The files alone cannot tell a crash from Ctrl+C.
        if event.event == "died" or (event.event == "ended_early" and event.cause in ("crashed", "killed")):
            failure = rules.at_exit(run, event.cause, event.error)
        else:
            failure = rules.while_training(run, self._stall_after)
        if not failure or rules.why_no_more(len(self._restarts), self._most):
            return
        fallen = [run.behaviors[name] for name in failure.fallen]
        marks = [each.trend.since if failure.trigger == "regression" else None for each in fallen]
        episode = (run.launch.id, failure.trigger, tuple(marks or [each.step for each in rules.in_launch(run)]))
        if episode in self._handled or rules.why_not_back(run, failure, self._chosen):
            return
        self._handled.add(episode)
        before: dict[str, Setting] = {}
        after: dict[str, Setting] = {}
        for behavior in fallen:
            key = rules.rate_key(behavior.name, among_several=len(run.launch.files) > 1)
            earlier = [restart.settings[key] for restart in self._restarts if key in restart.settings]
            if isinstance(rate := earlier[-1] if earlier else behavior.settings.get("learning_rate"), float):
                before[key], after[key] = rate, rate / 2
        # The trainer has deleted most of the models that a monitor would have kept.
        best = [each.best_checkpoint for each in fallen]
        known = [c for c, mark in zip(best, marks, strict=True) if c and (mark is None or c.step < mark)]
        starts = known if fallen else [each.latest for each in rules.in_launch(run) if each.latest]
        step, model = max((c.step for c in starts), default=None), ", ".join(c.file for c in known) or None
        restart = Restart(len(self._restarts) + 1, self._most, failure.trigger, step, model, after, before)
        self._restarts.append(restart)
        details = {"trigger": failure.trigger, "model": model, "error": event.error, "dry_run": True}
        recovery = Recovery([*self._restarts], goes_on=True)
        yield about_run(run, "restarted", event.time, recovery=recovery, source=event.id, **details)
