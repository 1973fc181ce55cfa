"""Keeps a sweep in an Optuna study, in one file that several machines can share.

Each run is a trial. A process that works on the sweep is a worker. Optuna leaves the trial of a worker that has gone
as it is, so each trial names its worker, and each worker shows that it is alive.
"""

import math
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import optuna
from msgspec import Struct, convert, to_builtins
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import RandomSampler, TPESampler
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import TrialState

from ..config.settings import host_id
from ..errors import ConfigError
from ..store.database import Presence
from ..store.sweeps import SweepRun
from ..tracking.facts import Metric
from .pruning import Progress
from .space import Settings, Space, Try

BEAT = 15.0
SILENCE = 90.0  # A worker on another machine has gone if it was seen not to beat for this long. Clocks play no part.
RANDOM_RUNS = 4  # Optuna's default of ten could be all that a night has room for.
MOST_DRAWS = 30  # If so many draws in a row give settings that were tried, there are no others.
WORKER = "worker "
LINE_START = b'{"op_code"'
ENDS = {"completed": TrialState.COMPLETE, "cut_short": TrialState.PRUNED, "failed": TrialState.FAIL}


class Entry(Struct, omit_defaults=True):
    """All that the study holds of one run. These fields are stored."""

    run: SweepRun
    trial: int
    worker: str = ""  # The last one that had it.
    was_begun: bool = False  # It goes on from what an earlier worker has trained.
    seed: int | None = None  # Of a finalist that is trained again.
    ended: float = 0.0

    # Of the behavior by which it is judged, once it trains.
    behavior: str = ""
    metric: Metric | None = None
    sign: int = 1  # -1 if lower is better.
    max_steps: int | None = None
    game: str | None = None  # Curves can be compared if they have this in common. None if this one cannot be at all.
    progress: Progress | None = None

    @property
    def merit(self) -> float:
        """Its estimate as a number that is higher for a better run. A later lesson beats any reward."""
        value = self.sign * (self.run.estimate or 0.0)
        return self.run.lesson + value / (1 + abs(value)) / 2


class Beat(Struct):
    """When a worker was at work, by its own clock. These fields are stored."""

    began: float
    last: float
    has_left: bool = False


class Study:
    """This worker's view of the study. All that writes must stand in `locked`, and can raise OSError."""

    def __init__(self, file: Path, name: str, space: Space) -> None:
        """Raises ConfigError if the file is something else."""
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._file, self._name, self._space = file, name, space
        self.folder = Path(f"{file}-files")  # For the trainers' output, and for locks.
        if file.is_dir() or (file.is_file() and not LINE_START.startswith(_start_of(file))):
            raise ConfigError(f"{file} is there already, and is no study of Optuna. Give --study another name")
        self.folder.mkdir(parents=True, exist_ok=True)
        self._presence, self._lock = Presence(self.folder), JournalFileOpenLock(str(self.folder / "turn"))
        self._presence.enter()
        self.worker, self._began = self._presence.name, time.time()
        self._beats_seen: dict[str, tuple[float, float]] = {}  # Each worker's last beat, and when it was first seen.
        backend = JournalFileBackend(str(file), JournalFileOpenLock(str(file)))
        with self.locked():
            self._storage = JournalStorage(backend)
            self._open()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep all other workers from writing. A line that a full disk or a power cut left half written is dropped."""
        self._lock.acquire()
        try:
            with open(self._file, "rb+") as file:
                if file.seek(max(0, file.seek(0, os.SEEK_END) - 1)) and file.read() != b"\n":
                    file.seek(0)
                    file.truncate(file.read().rfind(b"\n") + 1)
            yield
        finally:
            with suppress(RuntimeError):  # Another worker has broken the lock while this one stood still.
                self._lock.release()

    def get(self, key: str) -> Any:
        return self._study.user_attrs.get(key)

    def put(self, key: str, value: object) -> None:
        self._study.set_user_attr(key, to_builtins(value))

    def begin_anew(self) -> None:
        optuna.delete_study(study_name=self._name, storage=self._storage)
        self._open()

    def entries(self) -> list[Entry]:
        """List the runs, in the order in which they began. Of one that was tried again, the later trial counts."""
        stored = (trial.user_attrs.get("entry") for trial in self._study.get_trials(deepcopy=False))
        return [*{each["run"]["name"]: convert(each, Entry) for each in stored if each}.values()]

    def save(self, entry: Entry) -> None:
        """Store an entry, and tell Optuna if its run has ended. One that has ended already stays as it is."""
        trial = self._storage.get_trial_id_from_study_id_trial_number(self._id, entry.trial)
        if not self._storage.get_trial(trial).state.is_finished():
            self._storage.set_trial_user_attr(trial, "entry", to_builtins(entry))
            if (state := ENDS.get(entry.run.state)) is not None:
                self._study.tell(entry.trial, entry.merit if state == TrialState.COMPLETE else None, state)

    def new_trial(self, settings: Settings | None = None) -> int:
        """Begin a trial, and give its number. The sampler learns from it only if it is given `settings`."""
        if settings:
            self._study.enqueue_trial(settings)
        return self._study.ask(self._distributions() if settings else None).number

    def draw(self, tried: Sequence[Settings], *, is_guided: bool) -> tuple[int, Settings] | None:
        """Begin a trial with new settings, chosen by the results so far if `is_guided`. None if all are tried."""
        for attempt in range(MOST_DRAWS):
            self._study.sampler = (
                TPESampler(n_startup_trials=RANDOM_RUNS) if is_guided and not attempt else RandomSampler()
            )
            trial = self._study.ask(self._distributions())
            if (settings := {each.key: each.typed(trial.params[each.key]) for each in self._space.tries}) not in tried:
                return trial.number, settings
            self._study.tell(trial, state=TrialState.FAIL)
        return None

    def beat(self, *, has_left: bool = False) -> None:
        self.put(WORKER + self.worker, Beat(self._began, time.time(), has_left))

    def others(self, heard_after: float = -math.inf) -> set[str]:
        """The other workers that are at work. On this machine, the system knows that at once.

        One on another machine counts only if a beat of it was first seen after that time of the monotonic clock.
        """
        alive, now = set(), time.monotonic()
        for worker, beat in self._beats().items():
            if self._beats_seen.get(worker, (None,))[0] != beat.last:
                self._beats_seen[worker] = beat.last, now
            if beat.has_left or worker == self.worker:
                continue
            is_heard = self._beats_seen[worker][1] > max(heard_after, now - SILENCE)
            if self._presence.is_running(worker) if worker.startswith(host_id()) else is_heard:
                alive.add(worker)
        return alive

    def seconds(self) -> float:
        """For how long any worker has been at work."""
        total = until = 0.0
        spans = [(beat.began, beat.last) for beat in self._beats().values()]
        for began, last in sorted([*spans, (self._began, time.time())]):
            total, until = total + max(0.0, last - max(began, until)), max(until, last)
        return total

    def close(self) -> None:
        self._presence.leave()

    def _open(self) -> None:
        where: dict[str, Any] = {"study_name": self._name, "storage": self._storage}
        if self._name in optuna.get_all_study_names(self._storage):
            self._study = optuna.load_study(**where, sampler=RandomSampler())
        else:
            self._study = optuna.create_study(**where, sampler=RandomSampler(), direction="maximize")
        self._id = self._storage.get_study_id_from_name(self._name)

    def _beats(self) -> dict[str, Beat]:
        attributes = self._study.user_attrs.items()
        return {key.removeprefix(WORKER): convert(value, Beat) for key, value in attributes if key.startswith(WORKER)}

    def _distributions(self) -> dict[str, BaseDistribution]:
        return {each.key: _distribution(each) for each in self._space.tries}


def _distribution(tried: Try) -> BaseDistribution:
    if not tried.is_range:
        return CategoricalDistribution(tried.values)
    low, high = tried.values
    return (IntDistribution if isinstance(low, int) else FloatDistribution)(low, high, log=tried.is_log)


def _start_of(file: Path) -> bytes:
    with open(file, "rb") as opened:
        return opened.read(len(LINE_START))
