"""One process's part in a sweep: it trains runs until the sweep is over or paused, and then tells the result."""

import os
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from copy import deepcopy
from pathlib import Path

from msgspec import convert, structs

from ..errors import ConfigError, MonitorError
from ..results.files import cause
from ..store.sweeps import Sweep, note_sweep
from ..text.numbers import clipped, plain
from ..tracking.events import Event
from ..trainer.monitor_thread import MonitorThread
from ..trainer.signals import FORCE_KEY
from . import ranking_text, sweep_console
from .finals import Finals, outcome_of
from .schedule import UNDER_WAY, Budget, failed_alike, is_no_use, next_run, try_again
from .space import Space
from .study import BEAT, Entry, Study
from .training import Training

TICK, LOOK_EVERY = 0.1, 1.0
MOST_DIFFERENCES = 4
GOES_ON = "The sweep is paused. The same command goes on with it."


class Worker:
    """This process's part in a sweep."""

    def __init__(
        self,
        space: Space,
        budget: Budget,
        study: Study,
        monitor: MonitorThread,
        display: sweep_console.Display,
        requests: deque[str],
    ) -> None:
        """`requests` are the process's signals."""
        self._space, self._game, self._budget, self._study = space, space.game, budget, study
        self._monitor, self._display, self._requests = monitor, display, requests
        self._folder = space.game.plan.folder
        self._name = monitor.settings.names[self._folder]
        self._deadline = time.monotonic() + (budget.seconds or float("inf"))
        self._trainings: list[Training] = []
        self._saved: dict[int, object] = {}  # By trial, its progress when it was last stored.
        self._fault = ""
        self._end_before: Event | None = None
        self._has_left = threading.Event()
        self.paused_by: str | None = None
        self.was_over = False  # The sweep had ended before this worker came.

    def join(self, *, is_shared: bool) -> None:
        """Enter the study. Raises ConfigError if its runs could not be compared with this command's, or be lost."""
        study, facts = self._study, self._space.facts()
        with study.locked():
            before, entries, is_alone = study.get("facts"), study.entries(), not study.others()
            has_trained, is_there = any(each.run.step for each in entries), os.path.isdir(self._folder)
            if has_trained and not is_there and (is_shared or not is_alone):
                raise ConfigError(
                    f"the study has runs in {self._name}, but {self._folder} is not there. All machines must see "
                    "one results folder. To begin anew, give another --run-id"
                )
            with_models = {each.parts[-3] for each in Path(self._folder).glob("[0-9]*/*/*.pt")}
            unknown = with_models - {each.run.name for each in entries}  # A new run would overwrite these.
            if any(map(str.isdigit, unknown)) or (before is None and is_there and os.listdir(self._folder)):
                raise ConfigError(f"{self._folder} holds runs that are not of this sweep. Give another --run-id")
            is_empty = not (has_trained or any(each.run.state == "training" for each in entries))
            if before and is_alone and (not is_there or (is_empty and before != facts)):
                study.begin_anew()
            elif before and before != facts:
                raise ConfigError(f"the sweep {self._name} began with another command: {_differences(before, facts)}")
            study.put("facts", facts)
            try_again(study)
            study.beat()
            self._end_before = self._stored_end()
            self._display.say(sweep_console.plan(self._name, self._space, self._budget, study.entries()))

    def work(self) -> Event | None:
        """Train, and then end the sweep. Gives its `sweep_ended`, or None if it is paused or others go on."""
        threading.Thread(target=self._beat, daemon=True).start()
        try:
            next_look = 0.0
            while True:
                self._take_requests()
                if time.monotonic() >= next_look or any(each.is_over for each in self._trainings):
                    next_look = time.monotonic() + LOOK_EVERY
                    if self._tolerant(self._step):
                        break
                time.sleep(TICK)
            return None if self.paused_by or self._has_left.is_set() else self._end()
        finally:
            for each in self._trainings:  # After a fault of ours.
                each.stop("sweep", "time")
            while not all(each.is_over for each in self._trainings):
                time.sleep(TICK)
            self._tolerant(self._leave)

    def _tolerant(self, work: Callable[[], bool | None]) -> bool:
        """Runs train on while the study cannot be reached, as on a network drive. It is tried again."""
        try:
            return bool(work())
        except OSError as error:
            if self._fault != (fault := f"The study cannot be written: {cause(error)}. The sweep tries again."):
                self._fault = fault
                self._display.say(fault)
            return bool(self.paused_by) and all(each.is_over for each in self._trainings)

    def _beat(self) -> None:
        def beat() -> None:
            with self._study.locked():
                self._study.beat(has_left=self._has_left.is_set())
                self._study.others()  # A silence must be noticed also while all of this worker's runs train.

        while not self._has_left.wait(BEAT):
            self._tolerant(beat)

    def _take_requests(self) -> None:
        while self._requests:
            if (meaning := self._requests.popleft()) != "pause":
                if self._trainings and meaning != "force":
                    self._display.say(f"Each run is saving its model. {FORCE_KEY} kills them, unsaved.")
                self.paused_by = self.paused_by or meaning
                for each in self._trainings:
                    each.stop(meaning)
        if time.monotonic() >= self._deadline:
            for each in self._trainings:
                each.stop("sweep", "time")

    def _step(self) -> bool:
        """Judge this worker's runs, store what is new, and start further ones. Says whether it has no more to train."""
        study, entries, over = self._study, self._study.entries(), [each for each in self._trainings if each.is_over]
        self._take_requests()  # A signal for all processes must not pass for one that was meant for a single trainer.
        for each in self._trainings:
            each.look(entries, prunes=self._budget.prunes)
        changed = [each for each in self._trainings if self._saved.get(each.entry.trial) != each.entry.progress]
        is_done = False
        if changed or over or len(self._trainings) < self._budget.jobs:
            with study.locked():
                for each in changed:
                    study.save(entry := deepcopy(each.entry))
                    self._saved[entry.trial] = entry.progress
                for each in over:
                    each.settle()
                    study.save(each.entry)
                    self._trainings.remove(each)
                    self._display.say(sweep_console.line(self._name, each.entry))
                has_started = self._start_more()
                is_done = not self._trainings and self._has_no_more()
                entries = study.entries()
                if over or has_started:
                    self._note(self._sweep(entries))
        own = {each.entry.trial: each.entry for each in self._trainings}
        shown, keys = [own.get(each.trial, each) for each in entries], [each.key for each in self._space.tries]
        self._display.lines = [*sweep_console.table(self._name, keys, shown, self._display.screen.width)]
        return is_done

    def _start_more(self) -> bool:
        study, before = self._study, len(self._trainings)
        while len(self._trainings) < self._budget.jobs and self._may_start():
            if not (entry := next_run(study, self._space, self._budget, self._deadline - time.monotonic())):
                break
            log = study.folder / f"{os.path.basename(self._folder)}-{entry.run.name}.log"
            self._trainings.append(Training(entry, self._space, self._monitor, log))
            if not self._display.screen.is_terminal:
                self._display.say(sweep_console.line(self._name, entry))
        return len(self._trainings) > before

    def _may_start(self) -> bool:
        in_time = time.monotonic() < self._deadline
        return in_time and not self.paused_by and not is_no_use(self._study.entries(), self._space)

    def _has_no_more(self) -> bool:
        """An idle worker stays while others train, since they may be killed. One worker gets to end the sweep."""
        study, others = self._study, self._study.others()
        if self.paused_by:
            return True
        if others and time.monotonic() >= self._deadline:
            if not study.others(heard_after=self._deadline):  # They may have been killed a moment ago.
                return False
            self._has_left.set()
            study.beat(has_left=True)  # At once, so that the last worker knows that it is the last.
            return True
        is_busy = any(each.run.state == "training" and each.worker in others for each in study.entries())
        if is_busy or (study.get("ender") in others and not self._stored_end()):
            return False
        study.put("ender", study.worker)
        return True

    def _end(self) -> Event | None:
        if event := self._stored_end():
            self.was_over = self._end_before is not None and self._end_before.id == event.id
            return event
        study, display = self._study, self._display
        entries = study.entries()
        for entry in entries:
            entry.run.state = "paused" if entry.run.state in UNDER_WAY else entry.run.state
        sweep, table = self._sweep(entries), display.lines
        finals = Finals(sweep, entries, self._monitor.settings)

        def is_stopped() -> bool:
            self._take_requests()
            return bool(self.paused_by)

        if finals.has_models:
            display.say("The finalists are now played in your own game.")
            finals.play(
                self._game,
                self._budget.jobs,
                is_stopped,
                lambda race: setattr(display, "lines", [*table, ranking_text.progress(race)[: display.screen.width]]),
                display.say,
            )
        if is_stopped():
            return None
        display.lines = []
        display.say("\n".join(table))
        event = finals.event(study.seconds(), gave_up=is_no_use(entries, self._space))
        self._note(sweep)
        try:
            self._monitor.tell(event)
            with study.locked():
                study.put("end", {"outcome": event.source, "event": event})
                study.put("try again", [each.run.name for each in failed_alike(entries)] if event.error else [])
        except (MonitorError, OSError) as error:  # The console still gets the answer.
            display.say(plain(f"The result could not be stored: {error}. The same command tries that again."))
        return event

    def _stored_end(self) -> Event | None:
        end = self._study.get("end")
        return convert(end["event"], Event) if end and end["outcome"] == outcome_of(self._study.entries()) else None

    def _leave(self) -> None:
        """The owner hears of a pause that they did not ask for, unless another worker goes on."""
        self._has_left.set()
        with closing(self._study), self._study.locked():
            self._study.beat(has_left=True)
            is_last = not self._study.others()
        if self.paused_by and is_last and self.paused_by not in ("ctrl_c", "force"):
            event = Event("trouble", time.time(), self._name, self._folder, "", host=socket.gethostname())
            self._monitor.tell(
                structs.replace(event, cause="sweep_paused", error=self.paused_by, source=str(event.time))
            )
        if self.paused_by or not (is_last or self._stored_end()):
            self._display.say(
                GOES_ON if is_last else "This worker has left. Others go on with the sweep, and will end it."
            )

    def _sweep(self, entries: Sequence[Entry]) -> Sweep:
        sweep = Sweep(self._name, self._folder, [each.key for each in self._space.tries], [e.run for e in entries])
        if judged := [each for each in entries if each.metric]:
            sweep.behavior, sweep.metric = judged[0].behavior, judged[0].metric
            sweep.goal = "max" if judged[0].sign > 0 else "min"
            sweep.is_comparable = all(each.game is not None and each.game == judged[0].game for each in judged)
        return sweep

    def _note(self, sweep: Sweep) -> None:
        with suppress(MonitorError):  # Only `compare` and the page would miss it.
            note_sweep(sweep, time.time())


def _differences(before: dict[str, str], now: dict[str, str]) -> str:
    names = [name for name in before | now if before.get(name) != now.get(name)]
    said = [
        f"{name} was other"
        if "#" in before.get(name, "")[:1] + now.get(name, "")[:1]
        else f"{name} was {clipped(before.get(name, 'not given'))}, and is {clipped(now.get(name, 'not given'))}"
        for name in names[:MOST_DIFFERENCES]
    ]
    more = f"; and {len(names) - len(said)} more" if len(names) > len(said) else ""
    return plain(f"{'; '.join(said)}{more}. Undo that to go on, or give another --run-id for a new sweep")
