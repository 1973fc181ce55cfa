"""A copy of a model that Unity reads right. It never overwrites a file."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count
from pathlib import Path

from ..atomic_write import replacing
from ..errors import MonitorError
from ..results.files import Unreadable, cause, open_shared
from ..watching.keeper import UNSAFE
from . import onnx_weights
from .best_model import Model

CHUNK = 1 << 20
Content = Callable[[], Iterable[bytes]]


def copy_model(model: Model, run_name: str, folder: Path) -> Path:
    """Copies the model into the folder, and gives the path of the copy. Asked again, it finds the same copy.

    A model names the file of its weights from inside, so no file is renamed. Where another run's model has the name
    already, the copy goes in a subfolder that is named after its run.
    """
    try:
        files = _files_for_unity(model)
        digests = {name: _digest(content()) for name, content in files.items()}
        place = next(place for place in _places(folder, run_name) if _is_free(place, digests))
        place.mkdir(parents=True, exist_ok=True)
        _write_all(place, {name: content for name, content in files.items() if not (place / name).exists()})
    except (OSError, Unreadable) as error:
        raise MonitorError(f"cannot copy {model.path} to {folder}: {cause(error)}") from error
    return place / model.checkpoint.file


def unity_warning(model: Model) -> str | None:
    """What to tell someone who would put the model's own files into Unity, if Unity would get them wrong."""
    try:
        if len(model.files) > 1 and onnx_weights.is_misread(model.path):
            return "Unity would read its weights in the wrong order. Add --copy-to DIR, for a copy that it reads right."
    except (OSError, Unreadable) as error:
        return f"Unity may read this model wrongly: {cause(error)}."
    return None


def _files_for_unity(model: Model) -> dict[str, Content]:
    if len(model.files) > 1 and (whole := onnx_weights.mended(model.path)):
        return {model.checkpoint.file: lambda: [whole]}
    return {name: partial(_chunks, Path(model.folder, name)) for name in model.files}


def _places(folder: Path, run_name: str) -> Iterator[Path]:
    name = UNSAFE.sub("_", run_name.rpartition("/")[2]) or "_"
    yield from (folder, folder / name)
    yield from (folder / f"{name}-{number}" for number in count(2))


def _is_free(place: Path, digests: dict[str, bytes]) -> bool:
    def fits(path: Path) -> bool:
        return not os.path.lexists(path) or (path.is_file() and _digest(_chunks(path)) == digests[path.name])

    return all(fits(place / name) for name in digests)


def _write_all(place: Path, files: dict[str, Content]) -> None:
    with replacing(*(place / name for name in files)) as drafts:
        for draft, content in zip(drafts, files.values(), strict=True):
            with draft.open("wb") as copy:
                copy.writelines(content())


def _chunks(path: Path) -> Iterator[bytes]:
    with open_shared(str(path)) as file:
        while chunk := file.read(CHUNK):
            yield chunk


def _digest(chunks: Iterable[bytes]) -> bytes:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.digest()
