"""Puts a model's weights inside its .onnx file, where Unity would misread the file that lies beside it.

Unity's importer reads an .onnx.data file from its start, in the order of the graph's tensors, and ignores the offset
that each gives. torch sorts that file by size. To tell, only the graph is read. The weights are read for a copy.
"""

import os
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from ..results.files import Unreadable, read_at
from ..results.model_files import WEIGHTS
from ..results.schema import Field, message_class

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
