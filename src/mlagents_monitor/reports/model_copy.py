"""Copies a model into a Unity project, in a form that Unity reads right. It never overwrites a file.

Unity's importer reads an .onnx.data file from its start, in the order of the graph's tensors, and ignores the offset
that each gives. torch sorts that file by size. To tell, only the graph is read. The weights are read for a copy.
"""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from ..atomic_write import replacing
from ..errors import MonitorError
from ..monitor.kept_models import UNSAFE
from ..results.files import Unreadable, cause, open_shared, read_at
from ..results.model_files import WEIGHTS
from ..results.records import Field, message_class
from .best_model import Model

LARGEST_GRAPH = 16 << 20
LARGEST_ONNX = (1 << 31) - 1  # The limit of protobuf.
LOCATION_ENTRY = b"\n\x08location\x12"
NUMBER, FLOAT, LAST_FIELD = Field.TYPE_INT64, Field.TYPE_FLOAT, 25
# By message of onnx.proto, the fields that lead to a tensor's place or hold numbers. All others are copied as bytes.
MESSAGES: dict[str, dict[int, Any]] = {
    "Model": {1: NUMBER, 5: NUMBER, 7: "Graph", 25: "Function"},
    "Function": {7: "Node"},
    "Graph": {1: "Node", 5: "Tensor", 15: "Sparse"},
    "Node": {5: "Attribute"},
    "Attribute": {2: FLOAT, 3: NUMBER, 7: FLOAT, 8: NUMBER, 20: NUMBER}
    | {5: "Tensor", 6: "Graph", 10: "Tensor", 11: "Graph", 22: "Sparse", 23: "Sparse"},
    "Sparse": {1: "Tensor", 2: "Tensor", 3: NUMBER},
    "Tensor": {1: NUMBER, 2: NUMBER, 13: "Entry", 14: NUMBER},
    "Entry": {},
}
NAMES = {
    "Tensor": {9: "raw_data", 13: "external_data", 14: "data_location"},
    "Entry": {1: "key", 2: "value"},
}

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


class _Apart(NamedTuple):
    """A tensor whose bytes are in the file of weights."""

    tensor: Any
    offset: int
    length: int
    is_initializer: bool


def is_misread(model: str) -> bool:
    """Say whether Unity would misread a model's weights. Raises Unreadable if it cannot be mended, and OSError."""
    return _misread(model) is not None


def mended(model: str) -> bytes | None:
    """Give the model as one file, or None if Unity reads it right as it is. Raises as `is_misread` does."""
    if not (found := _misread(model)):
        return None
    message, tensors = found
    for tensor, offset, length, _ in tensors:
        if len(data := read_at(model + WEIGHTS, offset, length)) < length:
            raise Unreadable("its file of weights is cut short")
        tensor.raw_data[:] = [data]
        del tensor.external_data[:], tensor.data_location[:]
    return bytes(message.SerializeToString())


def _misread(model: str) -> tuple[Any, list[_Apart]] | None:
    """Parse the graph, and give it with the tensors that lie apart, unless they are in Unity's order."""
    graph = read_at(model, 0, LARGEST_GRAPH + 1)
    if LOCATION_ENTRY not in graph:
        return None
    if len(graph) > LARGEST_GRAPH:
        raise Unreadable(f"it has weights in another file, and its graph is larger than {LARGEST_GRAPH >> 20} MiB")
    try:
        message = _model_class().FromString(graph)
        tensors = list(_tensors_apart(message, model + WEIGHTS))
    except (DecodeError, RecursionError):
        raise Unreadable("it is cut short, or no ONNX file") from None
    if _is_in_unitys_order(tensors):
        return None
    if len(graph) + sum(tensor.length for tensor in tensors) > LARGEST_ONNX:
        raise Unreadable("its weights lie in an order that Unity misreads, and they are too large for one file")
    return message, tensors


def _is_in_unitys_order(tensors: list[_Apart]) -> bool:
    """Say whether each lies where Unity reads it: initializers one after another, and any other at the start."""
    position = 0
    for tensor in tensors:
        if tensor.length and tensor.offset != (position if tensor.is_initializer else 0):
            return False
        position += tensor.length if tensor.is_initializer else 0
    return True


def _tensors_apart(message: Any, weights: str) -> Iterator[_Apart]:
    for field, parts in message.ListFields():
        for part in parts if field.message_type else ():
            if field.message_type.name != "Tensor":
                yield from _tensors_apart(part, weights)
            elif place := _place(part, weights):
                yield _Apart(part, *place, is_initializer=message.DESCRIPTOR.name == "Graph")


def _place(tensor: Any, weights: str) -> tuple[int, int] | None:
    """Give a tensor's offset and length in the file of weights, or None if its bytes are in the graph."""
    entries = {b"".join(e.key): b"".join(e.value).decode(errors="replace") for e in tensor.external_data}
    if b"location" not in entries:
        return None
    file, size = os.path.basename(weights), os.path.getsize(weights)
    if entries[b"location"] != file:
        raise Unreadable(f"it names {entries[b'location'][:100]!r} as its file of weights, and not {file}")
    try:
        offset = int(entries.get(b"offset", 0))
        length = int(entries.get(b"length", size - offset))
    except ValueError as error:
        raise Unreadable("the place of a tensor is no number") from error
    if not 0 <= offset <= offset + length <= size:
        raise Unreadable("its file of weights is cut short")
    return offset, length


@cache
def _model_class() -> Any:
    """Make ONNX's message. Every field is declared, and repeats, so that protobuf writes each back as it came."""

    def field(message: str, number: int) -> tuple[str, int, Any]:
        name = NAMES.get(message, {}).get(number, f"field_{number}")
        return name, number, [MESSAGES[message].get(number, Field.TYPE_BYTES)]

    return message_class("Model", {name: [field(name, n) for n in range(1, LAST_FIELD + 1)] for name in MESSAGES})


def unity_warning(model: Model) -> str | None:
    """What to tell someone who would put the model's own files into Unity, if Unity would get them wrong."""
    try:
        if len(model.files) > 1 and is_misread(model.path):
            return "Unity would read its weights in the wrong order. Add --copy-to DIR, for a copy that it reads right."
    except (OSError, Unreadable) as error:
        return f"Unity may read this model wrongly: {cause(error)}."
    return None


def _files_for_unity(model: Model) -> dict[str, Content]:
    if len(model.files) > 1 and (whole := mended(model.path)):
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
