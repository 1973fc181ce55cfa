"""Trains one run of a sweep on a thread, and judges it as it goes."""

import math
import os
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from copy import copy
from pathlib import Path

import psutil

from ..errors import MonitorError, fault
from ..monitor.launch_claims import Cause
from ..monitor.safe_stop import ask_to_stop, trainer_of
from ..reports.contender import Contender
from ..reports.summary import RunSummary, read_one
from ..results.discovery import list_run, locate
from ..text.numbers import plain
from ..tracking.launches import NAN
from ..tracking.rules.early_clue import EarlyClues
from ..tracking.state import Behavior, Run
from ..trainer.command import CommandBuilder
from ..trainer.launch import Launch
from ..trainer.monitor_thread import MonitorThread, earlier_launch
from ..trainer.output import Output
from ..trainer.ports import free_ports
from ..trainer.recover import Recoverer
from ..trainer.resume_point import CannotResume, ResumePoint, keep_best_models, read_run, resume_point
from .pruning import is_behind, progress_of
from .space import Space
from .study import Entry

RESTARTS = 3
WAIT = 1.0
SAVES_WITHIN = 120.0  # The trainer of a killed worker is left alone if it takes longer, since it may hang.


class Training:
    """One run, from wherever it stands to its end or to a pause. It keeps its `entry` up to date."""

    def __init__(self, entry: Entry, space: Space, monitor: MonitorThread, log: Path) -> None:
        self.entry, self._space, self._monitor, self._log = entry, space, monitor, log
        self._game = game = space.game
        self._plan = game.plan._replace(run_id=f"{game.plan.run_id}/{entry.run.name}")
        self._began, self._seconds_before = time.time(), entry.run.seconds
        self._lock = threading.Lock()
        self._recoverer: Recoverer | None = None
        self._asked: tuple[str, str | None] | None = None  # Who wants it to stop, and for what.
        self._hopeless: str | None = None
        self._cause = Cause()
        self._summary: RunSummary | None = None
        monitor.watch_too(self._plan.folder)
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    @property
    def is_over(self) -> bool:
        return not self._thread.is_alive()

    def stop(self, by: str, trigger: str | None = None) -> None:
        """Ask the trainer to save and exit. `by` and `trigger` are as in a Cause, where "force" kills it."""
        with self._lock:
            if self._asked and by != "force":
                return
            self._asked = by, trigger
            if self._recoverer:
                self._recoverer.end(by, trigger)

    def look(self, entries: Sequence[Entry], *, prunes: bool) -> None:
        """Note how far it has come, and stop it if it is hopeless. A NaN stops it even where nothing else would."""
        entry, run = self.entry, self._monitor.stored_run(self._plan.folder)
        entry.run.seconds = self._seconds_before + max(0.0, time.time() - self._began)
        if not (run and run.behaviors and run.updated >= self._began - WAIT) or run.ended or self._asked:
            return
        behavior = self._note(run)
        alike = (each for each in entries if (each.game, each.behavior) == (entry.game, entry.behavior))
        peers = [each.progress for each in alike if each.progress and each.trial != entry.trial]
        # The owner's settings are the yardstick, and a finalist's seeds must all count in its mean.
        may_be_behind = prunes and entry.game is not None and not (entry.run.is_own or entry.run.again_of)
        if any(each.poisoned for each in run.behaviors.values()):
            self._hopeless = trigger = "non_finite"
        elif prunes and (clues := behavior.state(EarlyClues).alerted):
            self._hopeless, trigger = clues[0], "clue"
        elif may_be_behind and behavior.short and entry.progress and is_behind(entry.progress, peers):
            self._hopeless = trigger = "behind"
        else:
            return
        self.stop("sweep", trigger)

    def settle(self) -> None:
        """Say in its entry how it has ended. Call it once it is over."""
        run, summary, cause = self.entry.run, self._summary, self._cause
        behaviors = summary.behaviors if summary else []
        judged = next((each for each in behaviors if each.standing.name == self.entry.behavior), None)
        worth = Contender(summary, judged).worth if summary and judged and judged.model else None
        run.estimate = worth.score if worth and worth.flaw != "no_model" else None
        if any(each.standing.poisoned for each in behaviors) or NAN.search(cause.error or ""):
            run.state, run.reason = "cut_short", "non_finite"
        elif summary and summary.state == "completed":
            run.state, run.reason = "completed", None
        elif self._hopeless:
            run.state, run.reason = "cut_short", self._hopeless
        elif self._asked:
            run.state, run.reason = "paused", None
        elif cause.stopped_by not in (None, "recover") and run.step:
            run.state, run.reason = "cut_short", "stopped"
        else:
            gave_up = cause.recovery.gave_up if cause.recovery else None
            run.state, run.reason = "failed", cause.error or gave_up or "the trainer ended early, and gave no reason"
        self.entry.ended = time.time()

    def _note(self, run: Run) -> Behavior:
        """Bring the entry up to date. Gives the behavior that counts: a tried one, else one that can be compared."""
        entry, named, listed = self.entry, {each.behavior for each in self._space.tries}, self._space.yaml.behaviors

        def is_comparable(behavior: Behavior) -> bool:
            return bool(behavior.tag) or not (behavior.self_play or behavior.metric == "elo")

        def order(each: Behavior) -> tuple[bool, bool, bool, int, str]:
            place = [*listed, each.name].index(each.name)
            return each.name not in named, not each.tag, not is_comparable(each), place, each.name

        behavior = min(run.behaviors.values(), key=order)
        entry.behavior, entry.metric, entry.sign = behavior.name, behavior.metric, behavior.sign
        game = "" if behavior.tag else self._space.parameters(entry.run.settings)
        entry.game, entry.max_steps = game if is_comparable(behavior) else None, behavior.max_steps
        entry.progress, entry.run.step = progress_of(behavior), behavior.step
        entry.run.lesson, entry.run.estimate = (
            sum(behavior.curriculum.lessons.values()),
            behavior.signed(behavior.level),
        )
        return behavior

    def _serve(self) -> None:
        settings = self._monitor.settings
        try:
            if self._wait_for_an_earlier_trainer():
                self._train()
        except Exception as error:  # One bad run never stops the others.
            self._cause = Cause("crashed", str(error) if isinstance(error, MonitorError) else fault(error))
        with suppress(MonitorError, OSError):
            summary, summarizer = read_one(self._plan.folder, settings, "figures")
            run = summarizer.record.run
            if run.behaviors and (self.entry.was_begun or run.updated >= self._began - WAIT):
                self._summary = summary
                self._note(run)

    def _wait_for_an_earlier_trainer(self) -> bool:
        """The trainer of a worker that was killed trains on. It is judged like any other. False if it was stopped."""
        folder, was_there, until = self._plan.folder, self.entry.was_begun, math.inf
        while was_there and (earlier_launch(folder, self._monitor.settings, time.time()) or self._is_starting()):
            if asked := self._asked:
                try:
                    listing = list_run(locate(folder))
                    ask_to_stop(folder, listing, trainer_of(folder, listing), time.time(), *asked, reach="everyone")
                except (MonitorError, OSError):  # It is on another machine, or has nothing to save yet.
                    return False
                until = min(until, time.monotonic() + SAVES_WITHIN)
                if asked[0] == "force" or time.monotonic() > until:
                    return False
            time.sleep(WAIT)
        return not self._asked

    def _is_starting(self) -> bool:
        """Whether a launch of this run is there, which may have written nothing yet. Each leads its own session."""
        flag = f"--run-id={self._plan.run_id}"
        for process in (each for each in psutil.process_iter(["cmdline"]) if flag in (each.info["cmdline"] or ())):
            with suppress(psutil.Error, OSError):
                is_leader = sys.platform == "win32" or os.getsid(process.pid) == process.pid
                if is_leader and process.cwd() == os.getcwd():
                    return True
        return False

    def _train(self) -> None:
        plan, entry, settings = self._plan, self.entry, self._monitor.settings
        point: ResumePoint | None = None
        keep_best_models(plan.folder, settings)  # Also those of a run that is to start anew.
        if entry.was_begun and any(Path(plan.folder).glob("*/*")):
            if (reading := read_run(plan, settings)).run.state == "completed":
                return
            with suppress(CannotResume):  # With no checkpoint it starts anew.
                point = resume_point(reading)
        tried = {} if entry.run.is_own else entry.run.settings
        changes = [f"{key}={value}" for key, value in (tried | ({"seed": entry.seed} if entry.seed else {})).items()]
        ours = [f"--run-id={plan.run_id}", *["--force"] * (not point and os.path.exists(plan.folder))]
        port = f"--base-port={free_ports(int(tried.get('num_envs', self._game.copies)))}"
        command = self._game.command.without("--run-id")
        yaml = copy(self._space.yaml)
        for switch in ("force", "resume"):  # It also makes each launch use a copy, whatever becomes of the file.
            yaml.switch_off(switch)
        builder = CommandBuilder(
            command._replace(flags=(*command.flags, *ours)), plan, changes, yaml=yaml, own_flags=[port]
        )
        with closing(builder), self._log.open("a", encoding="utf-8") as log, closing(Output(log, log)) as output:

            def say(line: str) -> None:
                output.err.insert(f"mlagents-monitor: {plain(line)}{os.linesep}".encode())

            launch = Launch(builder, plan, output, say, point=point, in_sweep=True)
            with self._lock:
                if self._asked:
                    return
                self._recoverer = recoverer = Recoverer(RESTARTS, launch, builder, self._monitor, point)
            launch, _ = recoverer.train()
            launch.end_leftovers()
            self._monitor.wait_until_read(launch)
            self._cause = launch.cause
