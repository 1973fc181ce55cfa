"""A copy of a model for a Unity project. It never overwrites a file."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from ..errors import MonitorError
from ..results.files import cause, open_shared
from ..watching.keeper import UNSAFE
from .best_model import Model


def copy_model(model: Model, run_name: str, folder: Path) -> Path:
    """Gives the path of the copy. Asked again, it finds the same copy.

    A model names the file of its weights from inside, so no file is renamed. Where another run's model has the name
    already, the copy goes in a subfolder that is named after its run.
    """
    try:
        digests = {name: _digest(Path(model.folder, name)) for name in model.files}
        place = next(place for place in _places(folder, run_name) if _is_free(place, digests))
        place.mkdir(parents=True, exist_ok=True)
        _copy_all(Path(model.folder), place, [name for name in model.files if not (place / name).exists()])
    except OSError as error:
        raise MonitorError(f"cannot copy {model.path} to {folder}: {cause(error)}") from error
    return place / model.checkpoint.file


def _places(folder: Path, run_name: str) -> Iterator[Path]:
    name = UNSAFE.sub("_", run_name.rpartition("/")[2]) or "_"
    yield from (folder, folder / name)
    yield from (folder / f"{name}-{number}" for number in count(2))


def _is_free(place: Path, digests: dict[str, bytes]) -> bool:
    def fits(path: Path) -> bool:
        return not os.path.lexists(path) or (path.is_file() and _digest(path) == digests[path.name])

    return all(fits(place / name) for name in digests)


def _copy_all(source: Path, place: Path, names: list[str]) -> None:
    """Unity passes over a file whose name starts with a dot, so it sees none that is half written."""
    partials = {name: place / f".{name}.{os.getpid()}.tmp" for name in names}
    with ExitStack() as stack:
        for name, partial in partials.items():
            stack.callback(partial.unlink, missing_ok=True)
            with open_shared(str(source / name)) as original, partial.open("wb") as copy:
                shutil.copyfileobj(original, copy)
        for name, partial in partials.items():
            partial.rename(place / name)


def _digest(path: Path) -> bytes:
    digest = hashlib.sha256()
    with open_shared(str(path)) as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.digest()
