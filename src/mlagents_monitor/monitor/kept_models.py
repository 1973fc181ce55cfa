"""Copies the best models before the trainer deletes them, each with a small JSON file that says what it is."""

from __future__ import annotations

import os
import re
import shutil
import threading
import time
from collections import defaultdict, deque
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct, structs

from ..atomic_write import DRAFT_SUFFIX, draft_of, replacing
from ..results.discovery import MODEL
from ..results.files import Unreadable, Warn, cause, open_shared, read_at
from ..results.model_files import model_files, sizes_of
from ..store import decode, encode
from ..tracking.events import Event, Standing, with_standings
from ..tracking.launches import shelve
from ..tracking.measure import checkpoints
from ..tracking.measure.checkpoints import adopt
from ..tracking.measure.ranking import Checkpoint, better
from ..tracking.state import Behavior, Run

PREFIX = "about-"
LARGEST_FILE = 1 << 16
SAME_START = 0.001
SAVED_LATE = 60.0  # A model can be this much newer than all else that is known of its run.

LONGEST_COPY = 600.0
LONGEST_WAIT = 1.0  # How long an alert waits for a copy that is under way.
UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^[. ]|[. ]$')
MEASURED = "-measured"  # After a behavior's name, the folder of its best played model.
TRIES_IF_REFUSED, REFUSAL_PASSES_IN = 5, 0.1
ROOM_FOR = 3  # Models: the copy, and the trainer's next checkpoint, which it writes twice.
NO_ROOM = "its disk is nearly full, and the trainer may need what is left. Make room there"
AT_CAP = "the kept models are at their cap. Delete old ones there, or raise best_model.max_size"


class Keeper:
    """Copies the best models to the folder of kept models, one job at a time and within its cap."""

    def __init__(self, folder: Path | None, max_size: int | None, warn: Warn) -> None:
        self._folder, self._max_size, self._warn = folder, max_size, warn
        self._jobs: dict[Path, Job] = {}
        self._failed: dict[Path, Job] = {}  # They wait for `retry`.
        self._used: int | None = None  # The size of all kept models. None until it is first needed.
        self._is_just_measured = False  # No job has been added since.
        self._searched: deque[str] = deque(maxlen=1000)  # The lineages for which `take_over` has searched.
        self._lock = threading.Lock()
        # For the loop to take and tell: the run of each copy that failed, and why.
        self.problems: deque[tuple[Description, str]] = deque(maxlen=100)
        self.wake = threading.Event()
        self._idle = threading.Event()
        self._idle.set()

    @property
    def is_busy(self) -> bool:
        return not self._idle.is_set()

    def place(self, lineage: str, behavior: str, shelf: str = "") -> Path | None:
        """The folder of a behavior's kept model."""
        parts = [*lineage.split("/"), behavior + shelf]
        return self._folder and self._folder.joinpath(*(UNSAFE.sub("_", part) or "_" for part in parts))

    def ask(self, run: Run) -> None:
        """Ask for the run's best models to be copied."""
        for behavior in run.behaviors.values():
            wanted = [c for c in checkpoints.worth_keeping(run, behavior) if MODEL.fullmatch(c.file)]
            target = self.place(run.lineage, behavior.name, behavior.saves.shelf)
            if target and wanted and _is_plain(behavior.name):  # A name from a status file could lead anywhere.
                files, descriptions = [c.file for c in wanted], tuple(describe(run, behavior, c) for c in wanted)
                beaten = tuple(
                    (model, description)
                    for model, description in kept_in(target).items()
                    if model not in files and _is_beaten(behavior, model, description, wanted[0])
                )
                self._add({target: Job(Path(run.path, behavior.name), files, descriptions, beaten)})

    def keep_measured(self, lineage: str, source: str, model: str, about: Description, beaten: list[str]) -> None:
        """Copy the model that played best, at once. It has a folder of its own, from which no estimate removes it."""
        if target := self.place(lineage, about.behavior, MEASURED):
            worse = tuple(kept for kept in kept_in(target).items() if kept[0] in beaten and kept[0] != model)
            self._try(Job(Path(source), [model], (about,), worse), target)

    def take_over(self, run: Run) -> None:
        """Take in the models that were kept of a run under another name or path.

        A run that has moved goes on in their folder. A backup gets copies, since its original goes on there.
        """
        place = self.place(run.lineage, "")
        if not (self._folder and place and run.lineage) or run.lineage in self._searched:
            return
        is_first = not (own := place.parent).is_dir()
        if not (run.launch.before or (run.ended and is_first)):
            return  # The search is slow, and all that a first launch has saved is known.
        self._searched.append(run.lineage)
        index = KeptModels(self._folder)
        for folder, model, description in (kept for name in run.behaviors for kept in index.of(run, name)):
            if is_first and (description.run_has_left or os.path.realpath(description.path) == run.path):
                run.lineage = folder.parent.relative_to(self._folder).as_posix()
                return
            if model not in kept_in(own / folder.name):
                self._try(Job(folder, [model], (description,)), own / folder.name)

    def has(self, run: Run, behavior: Behavior, model: str) -> bool:
        """Say whether a copy of the model is kept.

        A copy that is under way counts. It is looked for first, since it is renamed when it is whole.
        """
        place = self.place(run.lineage, behavior.name, behavior.saves.shelf)
        return place is not None and any(map(os.path.isfile, (draft_of(place / model), place / model)))

    def retry(self) -> bool:
        """Try the failed copies again, since room may have been made. Says whether there were any."""
        with self._lock:
            failed, self._failed = self._failed, {}
            failed = {target: job for target, job in failed.items() if target not in self._jobs}
        self._add(failed)
        return bool(failed)

    def promised(self, event: Event) -> Event:
        """Add to the event where its best models are copied to."""

        def with_place(standing: Standing) -> Standing:
            best, target = standing.best_model, self.place(event.lineage, standing.name, standing.shelf)
            if not (best and best.score is not None and target and best.file and _is_plain(standing.name)):
                return standing
            exists = any(os.path.isfile(place / best.file) for place in (target, Path(event.path, standing.name)))
            return structs.replace(standing, kept_at=str(target) if exists else None)

        return with_standings(event, with_place)

    def confirm(self, events: list[Event]) -> None:
        """Replace each event in the list by one that offers only the models and copies that are there now."""

        def as_it_is(run: str, standing: Standing) -> Standing:
            if not (model := standing.best_model) or not MODEL.fullmatch(model.file):
                return standing
            if standing.kept_at and os.path.isfile(Path(standing.kept_at, model.file)):
                return standing
            # Of a behavior with no model at all, only the other files are in sight here.
            own = Path(run, standing.name)
            is_gone = not os.path.isfile(own / model.file) and _has_models(own)
            kept = kept_in(Path(standing.kept_at)) if is_gone and standing.kept_at else {}
            for file, about in kept.items():  # A better one has taken its place while the alert waited.
                if about and about.sure:
                    return structs.replace(
                        standing, best_model=Checkpoint(about.saved, about.step, file, about.value, about.score)
                    )
            return structs.replace(standing, kept_at=None, best_model=structs.replace(model, gone=is_gone))

        if any(standing.kept_at for event in events for standing in event.standings):
            self._idle.wait(LONGEST_WAIT)
        events[:] = [with_standings(event, partial(as_it_is, event.path)) for event in events]

    def step(self) -> bool:
        """Do one job, if there is one."""
        with self._lock:
            if not self._jobs:
                self._idle.set()
                return False
            target = next(iter(self._jobs))
            job = self._jobs.pop(target)
            if self._failed.get(target) == job:
                return True
            self._failed.pop(target, None)
        self._try(job, target)
        return True

    def _try(self, job: Job, target: Path) -> None:
        """Do a job, and note why it failed. Windows refuses to replace a file at the instant at which it is read."""
        try:
            for _ in range(TRIES_IF_REFUSED):
                with suppress(PermissionError):
                    return self._do(job, target)
                time.sleep(REFUSAL_PASSES_IN)
            self._do(job, target)
        except OSError as error:
            with self._lock:
                self._failed[target] = job
            self.problems.append((job.descriptions[0], cause(error)))
            self._warn(str(self._folder), f"the best model could not be kept: {cause(error)}")

    def _add(self, jobs: dict[Path, Job]) -> None:
        if jobs:
            with self._lock:
                self._jobs |= jobs
                self._is_just_measured = False
                self._idle.clear()
            self.wake.set()

    def _do(self, job: Job, target: Path) -> None:
        """The copy that a model will replace does not count toward the cap."""
        before = _size_of(target)
        try:
            for leftover in target.glob(f"*{DRAFT_SUFFIX}"):  # Of a monitor that was killed in the middle of a copy.
                if time.time() - leftover.stat().st_mtime > LONGEST_COPY:
                    leftover.unlink()
            kept = [self._copy(job.source, target, file, before) for file in job.files]
            present = kept_in(target)
            for file, description in zip(job.files, job.descriptions, strict=False):
                if file in present and present[file] != description:
                    write_description(target, file, description)
            if kept[0]:  # One whose description has changed meanwhile is judged again at the next look.
                _remove(target, [model for model, told in job.beaten if present.get(model) == told], job.files[0])
        finally:
            if self._used is not None:
                self._used += _size_of(target) - before

    def _copy(self, source: Path, target: Path, model: str, replaced: int) -> bool:
        """Says whether the model is kept. It is renamed last, so where it is, its other files are too."""
        sizes, kept = sizes_of(str(source), model), sizes_of(str(target), model)
        # A kept file is whole, so one of its name and another size is another model, which a resume saved over it.
        if kept.keys() >= sizes.keys() or any(kept[name] != size for name, size in sizes.items() if name in kept):
            return model in kept
        with ExitStack() as stack:
            try:
                names = model_files(str(source), model)
                originals = {name: stack.enter_context(open_shared(str(source / name))) for name in names}
            except FileNotFoundError:  # The trainer is deleting it.
                return model in kept
            if not names or names != list(sizes):
                return model in kept
            self._stay_under_cap(sum(sizes.values()) - replaced)
            target.mkdir(parents=True, exist_ok=True)
            disk = shutil.disk_usage(target)
            if disk.total and disk.free < ROOM_FOR * sum(sizes.values()):  # Some mounted drives report no size.
                raise OSError(0, NO_ROOM)
            with suppress(Unreadable), replacing(*(target / name for name in names)) as drafts:
                for name, draft in zip(names, drafts, strict=True):
                    with originals[name] as original, draft.open("wb") as copy:
                        shutil.copyfileobj(original, copy)
                        if copy.tell() != sizes[name]:
                            raise Unreadable("it was overwritten meanwhile")
                # The originals are closed before this wait: on Windows an open file keeps its folder from deletion.
                for draft in drafts:
                    with draft.open("r+b") as written:
                        os.fsync(written.fileno())
                return True
        return False

    def _stay_under_cap(self, size: int) -> None:
        """All kept models are measured once, and again before a copy is refused. Copies that wait share that."""
        if self._max_size is None:
            return
        if self._used is None or (self._used + size > self._max_size and not self._is_just_measured):
            self._is_just_measured = True
            self._used = _size_of(self._folder) if self._folder else 0
        if self._used + size > self._max_size:
            raise OSError(0, AT_CAP)


class Description(Struct, frozen=True):
    """What a kept model says of itself. These fields are stored."""

    run: str
    behavior: str
    step: int
    metric: str | None
    score: float  # In the metric's own sign.
    host: str | None
    goal: Literal["max", "min"] = "max"
    path: str = ""  # The run's folder.
    began: float = 0.0  # The run's last fresh start, by its event file. It is the same on every machine.
    saved: float = 0.0
    value: float | None = None
    sure: bool = False  # This and the next two are as in a Checkpoint.
    slack: float = 0.0
    to_beat: float | None = None
    launch: str = ""  # As in a Checkpoint.

    def is_of(self, run: Run) -> bool:
        """Whether this run saved the model, wherever the run lies now and whatever it is called.

        A backup of a run has the models that were saved before it was made, and none of the later ones.
        """
        has_launch = not self.launch or os.path.exists(os.path.join(run.path, self.behavior, self.launch))
        is_in_time = self.path == run.path or self.saved <= run.updated + SAVED_LATE
        return abs(self.began - run.began) < SAME_START and has_launch and is_in_time

    @property
    def run_has_left(self) -> bool:
        """Whether its run is no longer in the folder from which the model was copied."""
        return not os.path.exists(os.path.join(self.path, self.behavior, self.launch))

    def checkpoint(self, model: str, behavior: Behavior) -> Checkpoint | None:
        """Give the checkpoint as the tracker holds it, or None if it was scored by another metric."""
        if (self.metric, self.goal) != (behavior.metric, behavior.goal):
            return None
        value, score = behavior.signed(self.value), behavior.signed(self.score)
        checkpoint = Checkpoint(self.saved, self.step, model, value, score, launch=self.launch)
        return structs.replace(checkpoint, sure=self.sure, slack=self.slack, to_beat=self.to_beat)


def describe(run: Run, behavior: Behavior, checkpoint: Checkpoint) -> Description:
    """Make the description of a checkpoint that is to be kept."""
    score = behavior.sign * (checkpoint.score or 0.0)
    return Description(
        *(run.name, behavior.name, checkpoint.step, behavior.metric, score, run.launch.host, behavior.goal),
        *(run.path, run.began, checkpoint.time, behavior.signed(checkpoint.value)),
        *(checkpoint.sure, checkpoint.slack, checkpoint.to_beat, checkpoint.launch),
    )


def description_file(folder: Path, model: str) -> Path:
    return folder / f"{PREFIX}{os.path.splitext(model)[0]}.json"


def write_description(folder: Path, model: str, description: Description) -> None:
    with replacing(description_file(folder, model)) as [draft]:
        draft.write_text(encode(description), "ascii")


def kept_in(folder: Path) -> dict[str, Description | None]:
    """The models in a folder, by file name. One that a release up to 0.2.0 copied has no description."""
    models: dict[str, Description | None] = {}
    with suppress(OSError):
        for name in os.listdir(folder):
            if (found := MODEL.fullmatch(name)) and found[3] != "pt":
                models[name] = None
                with suppress(OSError, ValueError, RecursionError):
                    text = read_at(str(description_file(folder, name)), 0, LARGEST_FILE).decode("utf-8-sig")
                    models[name] = decode(text, Description)
    return models


class Kept(NamedTuple):
    """A kept model: its folder, its file name and its description."""

    folder: Path
    model: str
    description: Description


class KeptModels:
    """Finds a run's kept models by their descriptions, whichever monitor or machine copied them."""

    def __init__(self, folder: Path | None) -> None:
        self._by_start: dict[tuple[str, int], list[Kept]] = defaultdict(list)
        for parent, _, names in os.walk(folder) if folder else ():
            described = kept_in(Path(parent)) if any(name.startswith(PREFIX) for name in names) else {}
            for model, about in described.items():
                if about:
                    self._by_start[about.behavior, round(about.began)].append(Kept(Path(parent), model, about))

    def begun_at(self, began: float, behavior: str) -> list[Kept]:
        """List a behavior's kept models of any run that began at this time."""
        found = self._by_start.get((behavior, round(began)), ())
        return [kept for kept in found if abs(kept.description.began - began) < SAME_START]

    def of(self, run: Run, behavior: str) -> list[Kept]:
        found = self.begun_at(run.began, behavior)
        return sorted((kept for kept in found if kept.description.is_of(run)), key=lambda kept: kept[:2])


class Job(NamedTuple):
    """The files to copy from one folder, and the kept models that they beat."""

    source: Path
    files: list[str]  # The best first.
    descriptions: tuple[Description, ...] = ()  # Of those files.
    beaten: tuple[tuple[str, Description | None], ...] = ()  # The copies that the best one is known to be better than.


def as_checkpoint(behavior: Behavior, model: str, description: Description | None) -> Checkpoint:
    """A kept model, scored by its description or, if it has none, by the curve."""
    checkpoint = Checkpoint(0.0, int(model.rpartition("-")[2].partition(".")[0]), model)
    if description:
        return description.checkpoint(model, behavior) or checkpoint
    checkpoints.score(behavior, checkpoint)
    return checkpoint


def _is_beaten(behavior: Behavior, model: str, description: Description | None, best: Checkpoint) -> bool:
    """Whether a kept model is known to be worse than `best`. One that cannot be judged is not."""
    kept = as_checkpoint(behavior, model, description)
    if description and (kept.score is None or behavior.has_abandoned(kept)):
        return False
    if kept.step in behavior.saves.steps:  # The tracker has weighed it, unless it took it for lost.
        return not any(c.gone and c.step == kept.step for c in (behavior.saves.settled, *behavior.saves.recent) if c)
    return description is not None and (kept.step < behavior.curve.start or better(kept, best) is best)


def _remove(target: Path, models: list[str], best: str) -> None:
    for model in models:
        # A sync tool may bring the .pt later, and until then the older model is the one to train on from.
        if (target / best).with_suffix(".pt").exists() or not (target / model).with_suffix(".pt").exists():
            for path in (*(target / name for name in sizes_of(str(target), model)), description_file(target, model)):
                path.unlink(missing_ok=True)


def _size_of(folder: Path) -> int:
    paths = (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sum(os.path.getsize(path) for path in paths if os.path.exists(path))


def _has_models(folder: Path) -> bool:
    with suppress(OSError, ValueError):
        return any(map(MODEL.fullmatch, os.listdir(folder)))
    return False


def _is_plain(name: str) -> bool:
    return name not in (".", "..") and os.path.basename(name) == name and "\0" not in name


def adopt_kept_models(keeper: Keeper, run: Run) -> None:
    """Let a run take up the models that were kept of it before."""
    keeper.take_over(run)
    for behavior in run.behaviors.values():
        seen = set()
        while (place := keeper.place(run.lineage, behavior.name, behavior.saves.shelf)) and place not in seen:
            seen.add(place)
            for model, description in kept_in(place).items():
                kept = as_checkpoint(behavior, model, description)
                if description and behavior.has_abandoned(kept):
                    shelve(behavior, kept)
                elif kept.score is not None:
                    adopt(behavior, kept)
