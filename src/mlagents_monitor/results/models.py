"""A run's models over time: which are new and whole, and which of them an exit left to use."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from msgspec import Struct, structs

from ..tracking.facts import Final, Saved
from .discovery import MODEL, Listing
from .event_file import origin
from .model_files import WEIGHTS, Sizes, is_small, model_files, sizes_of

SETTLES = 0.2
LONGEST_HELD_BACK = 86400.0  # How long a mounted drive may bring models while it holds the event file back.


class Usual(Struct):
    """How large a behavior's whole models are, by suffix. These fields are stored."""

    launch: int  # The time in the name of its event file. Another launch may train another network.
    sizes: Sizes


class ModelScanner:
    """Finds the models of a run that are new and whole."""

    def __init__(self, folder: str, known: dict[str, float], usual: dict[str, Usual] | None = None) -> None:
        """`known` has the time of each whole model, and `usual` is by behavior. Both are kept up to date."""
        self._folder, self._known, self._usual = folder, known, {} if usual is None else usual
        self.growing: dict[str, tuple[int, float]] = {}  # A model's size, and since when.
        self.cut: set[str] = set()  # Those that the last survey found to be cut short, or without their weights.

    def new(self, listing: Listing, now: float) -> list[Saved]:
        """Give the models that are new.

        A model is written once its size stands still, or something later has been written.
        """
        models, written, growing = _present(self._folder, listing), [], {}
        newest = max([listing.modified, *(model.time for model, _ in models)])
        for model, size in models:
            last_size, since = self.growing.get(model.file, (None, now))
            since = since if size == last_size else now
            if self._known.get(model.file) == model.time or model.time < newest or abs(now - since) >= SETTLES:
                written.append(model)
            else:
                growing[model.file] = size, since
        self.growing = growing
        return self._unknown(listing, written, history=False)

    def up_to(self, listing: Listing, time: float) -> list[Saved]:
        """Give the models that were saved earlier.

        Those of history, of which only the ones that are too small are opened.
        """
        return self._unknown(listing, [m for m, _ in _present(self._folder, listing) if m.time <= time], history=True)

    def _unknown(self, listing: Listing, written: list[Saved], *, history: bool) -> list[Saved]:
        unknown = [model for model in written if self._known.get(model.file) != model.time]
        offset = listing.clock_offset() if unknown else 0.0
        unknown.sort(key=lambda model: (model.time, model.step))
        written_last = cache(lambda: listing.written)
        new = [_dated(model, offset, listing, written_last) for model in unknown]
        sizes = {model.file: self._whole_size(listing, model, history=history) for model in new}
        self.cut = {name for name, size in sizes.items() if not size}
        self._known.clear()
        self._known.update((model.file, model.time) for model in written if model.file not in self.cut)
        return [structs.replace(model, size=sizes[model.file]) for model in new if sizes[model.file]]

    def _whole_size(self, listing: Listing, model: Saved, *, history: bool) -> int:
        """Of all its files, or 0 if it is not whole."""
        sources = (origin(name) for behavior, name in listing.event_files if behavior == model.behavior)
        launch = max((source.time for source in sources if source and source.time <= model.time), default=0)
        before = self._usual.get(model.behavior)
        usual = before.sizes if before and before.launch == launch else {}
        folder = os.path.join(self._folder, model.behavior)
        sizes = sizes_of(folder, model.file)
        in_doubt = not history or any(is_small(name, size, usual) for name, size in sizes.items())
        if in_doubt and not model_files(folder, model.file, usual):
            return 0
        # With no event file, nothing tells one launch from the next.
        if launch and launch >= (before.launch if before else 0):
            self._usual[model.behavior] = Usual(launch, usual | {os.path.splitext(n)[1]: s for n, s in sizes.items()})
        return sum(sizes.values())


def usable(folder: str, listing: Listing, behavior: str, final: Final) -> Final:
    """Choose which file of a final model to use.

    The final model is a copy of the last checkpoint's .onnx alone. If that is not enough, use the checkpoint.
    """
    last = f"{behavior}-{final.step}.onnx"
    if (behavior, last) not in listing.models or final.file != f"{behavior}.onnx":
        return final
    with suppress(OSError):
        has_weights = (behavior, last + WEIGHTS) in listing.models and _size(folder, behavior, last + WEIGHTS) > 0
        if has_weights or _size(folder, final.file) < _size(folder, behavior, last):
            return structs.replace(final, file=last)
    return final


def finals_on_disk(folder: str, listing: Listing) -> dict[str, Final | None]:
    """Find the final models by their files.

    For want of a status file: a final model that is no older than its behavior's newest checkpoint.
    """
    finals: dict[str, Final | None] = {}
    offset = listing.clock_offset()
    for model, _ in sorted(_present(folder, listing), key=lambda found: (found[0].time, found[0].step)):
        name, finals[model.behavior] = model.behavior + os.path.splitext(model.file)[1], None
        with suppress(OSError):
            if os.stat(os.path.join(folder, name)).st_mtime >= model.time:
                finals[model.behavior] = Final(max(0.0, model.time + offset), model.step, name)
    return finals


def unexported(listing: Listing) -> dict[str, str]:
    """By behavior, the last .pt file that has no .onnx."""
    exported = {name.rpartition(".")[0] for _, name in listing.models if not name.endswith(".pt")}
    orphans = [
        (int(found[2]), behavior, name)
        for behavior, name in listing.models
        if name.endswith(".pt") and name[:-3] not in exported and (found := MODEL.fullmatch(name))
    ]
    return {behavior: name for _, behavior, name in sorted(orphans)}


def saved_times(folder: str, listing: Listing, offset: float, written: float) -> list[float]:
    """The times of a run's models, by the trainer's clock. `written` is when its other files end."""
    return [_dated(model, offset, listing, lambda: written).time for model, _ in _present(folder, listing)]


def _dated(model: Saved, offset: float, listing: Listing, written: Callable[[], float]) -> Saved:
    """By the trainer's clock. A model that is far newer than all else was put there later, as by `git lfs pull`."""
    time = max(0.0, model.time + offset)
    oldest = min((file.modified for file in listing.event_files.values()), default=0.0)
    if model.time - oldest > LONGEST_HELD_BACK and time - written() > LONGEST_HELD_BACK:
        time = written()
    return structs.replace(model, time=time)


def _present(folder: str, listing: Listing) -> list[tuple[Saved, int]]:
    """Each model with its size. Its time is still the file system's."""
    models = []
    for behavior, name in listing.models:
        found = MODEL.fullmatch(name)
        if found and found[1] == behavior and found[3] != "pt":
            with suppress(OSError):
                stat = os.stat(os.path.join(folder, behavior, name))
                models.append((Saved(max(0.0, stat.st_mtime), behavior, int(found[2]), name), stat.st_size))
    return models


def _size(*path: str) -> int:
    return os.stat(os.path.join(*path)).st_size
