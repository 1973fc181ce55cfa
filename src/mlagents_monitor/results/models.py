"""Model files: which are new, and whether they are whole."""

import os
from contextlib import suppress

from msgspec import structs

from ..tracking.facts import Saved
from .discovery import MODEL, Listing

SETTLES = 0.2


class Models:
    def __init__(self, folder: str, known: dict[str, float]) -> None:
        """`known` is the stored time of each whole model, and is kept up to date."""
        self._folder, self._known = folder, known
        self.growing: dict[str, tuple[int, float]] = {}  # A model's size, and since when.

    def new(self, listing: Listing, now: float) -> list[Saved]:
        """A model is whole once its size stands still, or something later has been written."""
        models, whole, growing = self._present(listing), [], {}
        newest = max([listing.modified, *(model.time for model, _ in models)])
        for model, size in models:
            last_size, since = self.growing.get(model.file, (None, now))
            since = since if size == last_size else now
            if self._known.get(model.file) == model.time or model.time < newest or abs(now - since) >= SETTLES:
                whole.append(model)
            else:
                growing[model.file] = size, since
        self.growing = growing
        return self._unknown(listing, whole)

    def up_to(self, listing: Listing, time: float) -> list[Saved]:
        """Those of history, which are taken to be whole."""
        return self._unknown(listing, [model for model, _ in self._present(listing) if model.time <= time])

    def _present(self, listing: Listing) -> list[tuple[Saved, int]]:
        models = []
        for behavior, name in listing.models:
            found = MODEL.fullmatch(name)
            if found and found[1] == behavior and found[3] != "pt":
                with suppress(OSError):
                    stat = os.stat(os.path.join(self._folder, behavior, name))
                    if stat.st_size:
                        models.append((Saved(max(0.0, stat.st_mtime), behavior, int(found[2]), name), stat.st_size))
        return models

    def _unknown(self, listing: Listing, whole: list[Saved]) -> list[Saved]:
        new = [model for model in whole if self._known.get(model.file) != model.time]
        self._known.clear()
        self._known.update((model.file, model.time) for model in whole)
        offset = listing.clock_offset() if new else 0.0
        return [structs.replace(model, time=max(0.0, model.time + offset)) for model in new]


def unexported(listing: Listing) -> dict[str, str]:
    """By behavior, the last .pt file that has no .onnx."""
    exported = {name.rpartition(".")[0] for _, name in listing.models if not name.endswith(".pt")}
    orphans = [
        (int(found[2]), behavior, name)
        for behavior, name in listing.models
        if name.endswith(".pt") and name[:-3] not in exported and (found := MODEL.fullmatch(name))
    ]
    return {behavior: name for _, behavior, name in sorted(orphans)}
