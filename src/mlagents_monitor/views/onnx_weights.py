"""Puts a model's weights inside its .onnx file, where Unity would misread the file that lies beside it.

Unity's importer reads an .onnx.data file from its start, in the order of the graph's tensors, and ignores the offset
that each gives. torch sorts that file by size. The model is never loaded: its protobuf fields are only copied.
"""

import os
from collections.abc import Iterator
from typing import NamedTuple

from ..results.files import Unreadable, read_at
from ..results.model_files import WEIGHTS

LARGEST_GRAPH = 16 << 20
LARGEST_ONNX = (1 << 31) - 1  # The limit of protobuf.
DEEPEST = 100
CHUNK = 1 << 20
LOCATION_ENTRY = b"\n\x08location\x12"
# The fields of onnx.proto that lead to a tensor: by kind of message, their numbers and the kinds that they hold.
HOLDS = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node"},
    "graph": {1: "node", 5: "initializer", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
}
RAW_DATA, EXTERNAL_DATA, DATA_LOCATION = 9, 13, 14
VARINT, FIXED_64, WITH_LENGTH, FIXED_32 = 0, 1, 2, 5


class Span(NamedTuple):
    """One tensor's bytes in the file of weights."""

    offset: int
    length: int
    is_initializer: bool


Piece = bytes | Span


def mended(model: str) -> list[Piece] | None:
    """The pieces of one file that holds the whole model, or None if Unity reads it right as it is.

    Raises Unreadable if it needs mending and cannot be mended, and OSError.
    """
    graph = read_at(model, 0, LARGEST_GRAPH + 1)
    if LOCATION_ENTRY not in graph:
        return None
    if len(graph) > LARGEST_GRAPH:
        raise Unreadable(f"it has weights in another file, and its graph is larger than {LARGEST_GRAPH >> 20} MiB")
    weights = model + WEIGHTS
    pieces = _inlined(graph, "model", os.path.basename(weights), os.path.getsize(weights))
    if _is_in_unitys_order([piece for piece in pieces if isinstance(piece, Span)]):
        return None
    if _size(pieces) > LARGEST_ONNX:
        raise Unreadable("its weights lie in an order that Unity misreads, and they are too large for one file")
    return pieces


def content(model: str, pieces: list[Piece]) -> Iterator[bytes]:
    """The mended model's bytes, a little at a time."""
    for piece in pieces:
        if isinstance(piece, bytes):
            yield piece
            continue
        for start in range(0, piece.length, CHUNK):
            wanted = min(CHUNK, piece.length - start)
            chunk = read_at(model + WEIGHTS, piece.offset + start, wanted)
            if len(chunk) < wanted:
                raise Unreadable("its file of weights is cut short")
            yield chunk


def _is_in_unitys_order(spans: list[Span]) -> bool:
    """The initializers share one stream. For any other tensor, Unity opens the file anew."""
    position = 0
    for span in spans:
        if span.length and span.offset != (position if span.is_initializer else 0):
            return False
        position += span.length if span.is_initializer else 0
    return True


def _inlined(message: bytes, kind: str, file: str, size: int, depth: int = 0) -> list[Piece]:
    if LOCATION_ENTRY not in message:
        return [message]
    if depth > DEEPEST:
        raise Unreadable("its graphs are nested too deeply")
    if kind not in HOLDS:
        return _inlined_tensor(message, file, size, is_initializer=kind == "initializer")
    pieces: list[Piece] = []
    for number, whole, inside in _fields(message):
        if inside and number in HOLDS[kind]:
            pieces += _as_field(number, _inlined(inside, HOLDS[kind][number], file, size, depth + 1))
        else:
            pieces.append(whole)
    return pieces


def _inlined_tensor(tensor: bytes, file: str, size: int, *, is_initializer: bool) -> list[Piece]:
    kept: list[Piece] = []
    entries = {}
    for number, whole, inside in _fields(tensor):
        if number == EXTERNAL_DATA:
            pair = {part: text.decode(errors="replace") for part, _, text in _fields(inside)}
            entries[pair.get(1)] = pair.get(2, "")
        elif number != DATA_LOCATION:
            kept.append(whole)
    if "location" not in entries:
        return [tensor]
    if entries["location"] != file:
        raise Unreadable(f"it names {entries['location'][:100]!r} as its file of weights, and not {file}")
    try:
        offset = int(entries.get("offset", 0))
        length = int(entries.get("length", size - offset))
    except ValueError as error:
        raise Unreadable("the place of a tensor is no number") from error
    if not 0 <= offset <= offset + length <= size:
        raise Unreadable("its file of weights is cut short")
    return [*kept, *_as_field(RAW_DATA, [Span(offset, length, is_initializer)])]


def _fields(message: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Each field's number, all of its bytes, and what it holds if that is text or a message."""
    start = 0
    while start < len(message):
        key, after_key = _read_varint(message, start)
        if key & 7 == WITH_LENGTH:
            length, inside = _read_varint(message, after_key)
            end = inside + length
        elif key & 7 == VARINT:
            inside = end = _read_varint(message, after_key)[1]
        elif key & 7 in (FIXED_64, FIXED_32):
            inside = end = after_key + (8 if key & 7 == FIXED_64 else 4)
        else:
            raise Unreadable("it is no ONNX file")
        if end > len(message):
            raise Unreadable("it is cut short, or no ONNX file")
        yield key >> 3, message[start:end], message[inside:end]
        start = end


def _as_field(number: int, pieces: list[Piece]) -> list[Piece]:
    return [_as_varint(number << 3 | WITH_LENGTH) + _as_varint(_size(pieces)), *pieces]


def _size(pieces: list[Piece]) -> int:
    return sum(piece.length if isinstance(piece, Span) else len(piece) for piece in pieces)


def _read_varint(message: bytes, start: int) -> tuple[int, int]:
    """The number, and where it ends."""
    number = 0
    for count, byte in enumerate(message[start : start + 10]):
        number |= (byte & 127) << 7 * count
        if byte < 128:
            return number, start + count + 1
    raise Unreadable("it is cut short, or no ONNX file")


def _as_varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _as_varint(number >> 7)
