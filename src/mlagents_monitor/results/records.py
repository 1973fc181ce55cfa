"""Reads the records of an event file, each with its length and checksums, and decodes them without TensorFlow."""

import re
import struct
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from google.protobuf import descriptor_pb2, message_factory
from google_crc32c import value as crc32c

from .files import Warn, read_at

Field = descriptor_pb2.FieldDescriptorProto
_MESSAGES: dict[str, list[tuple[str, int, Any]]] = {
    "Tensor": [("string_val", 8, [Field.TYPE_BYTES])],
    "Head": [(name, at, Field.TYPE_DOUBLE) for at, name in enumerate(("min", "max", "num", "sum", "squares"), 1)],
    "Value": [
        ("tag", 1, Field.TYPE_BYTES),
        ("simple_value", 2, Field.TYPE_FLOAT),
        ("histo", 5, "Head"),
        ("tensor", 8, "Tensor"),
    ],
    "Summary": [("value", 1, ["Value"])],
    "Event": [("wall_time", 1, Field.TYPE_DOUBLE), ("step", 2, Field.TYPE_INT64), ("summary", 5, "Summary")],
}

LARGEST_RECORD = 4 << 20
LONGEST_DAMAGE = 8 << 20
CHUNK = 256 << 10
HEAD = struct.Struct("<QI")
SEAL = struct.Struct("<I")
FRAME = HEAD.size + SEAL.size
NOTHING = re.compile(b"(?!)")
END_OF_LENGTH = re.compile(rb"[^\0]\0{5}")  # Of a length under 16 MiB, whose last byte is its first, second or third.
START_OF_EVENT = re.compile(rb"\x09(?<=...\0{5}....\x09)(?=(.{8}))", re.DOTALL)  # A fixed first byte is found fast.


def read_records(
    path: str, offset: int, end: int, warn: Warn, chunk: int = CHUNK, skip: re.Pattern[bytes] | None = None
) -> Iterator[tuple[bytes, int, int | None]]:
    """Each whole record's data, the offset after it, and its checksum. The file is closed between reads.

    Records whose data begins like `skip` are passed over, unchecked.
    """
    buffer, base, last, head, is_dull = b"", offset, 0, HEAD.size, (skip or NOTHING).match
    while offset + FRAME <= end:
        at = offset - base
        # Most of the time for history is spent in this loop.
        while (length := _length(buffer[at : at + head])) and is_dull(buffer, at + head) and at + length <= last:
            at += length + FRAME
        offset = base + at
        if length is not None and at + length <= last:
            data = buffer[at + head : at + head + length]
            (seal,) = SEAL.unpack_from(buffer, at + head + length)
            if checksum(data) == seal:
                offset += length + FRAME
                yield data, offset, seal
                continue
        elif length is not None and length > LARGEST_RECORD:
            warn(path, f"a record is over the limit of {LARGEST_RECORD >> 20} MiB, and is skipped")
            if offset + length + FRAME <= end:
                offset += length + FRAME
                yield b"", offset, None
                continue
        elif length is not None or at + HEAD.size > len(buffer):
            needed = (length or 0) + FRAME
            if offset + needed > end:
                return
            buffer, base = read_at(path, offset, min(max(chunk, needed), end - offset)), offset
            if len(buffer) < needed:
                return
            last = len(buffer) - FRAME
            continue
        if (good := _next_good(path, offset, end, warn)) is None:
            return
        warn(path, "a damaged record was skipped")
        offset = good


def message_class(top: str, messages: dict[str, list[tuple[str, int, Any]]]) -> Any:
    """Make the class of the message `top`. Each field is a name, a number and a type, and a type in a list repeats."""
    package = f"mlagents_monitor.{top.lower()}"
    file = descriptor_pb2.FileDescriptorProto(name=f"{package}.proto", package=package)
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for field_name, number, kind in fields:
            field = message.field.add(name=field_name, number=number, label=Field.LABEL_OPTIONAL)
            if isinstance(kind, list):
                field.label, kind = Field.LABEL_REPEATED, kind[0]
            if isinstance(kind, str):
                field.type_name, kind = f".{package}.{kind}", Field.TYPE_MESSAGE
            field.type = kind
    return message_factory.GetMessages([file])[f"{package}.{top}"]


EventMessage = message_class("Event", _MESSAGES)


def checksum(data: bytes) -> int:
    crc: int = crc32c(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def continues(path: str, offset: int, seal: int | None) -> bool:
    """Whether the file still has the record that was read last."""
    return seal is None or read_at(path, offset - SEAL.size, SEAL.size) == SEAL.pack(seal)


@lru_cache(maxsize=4096)  # A file has few different lengths.
def _length(head: bytes) -> int | None:
    if len(head) < HEAD.size:
        return None
    length, check = HEAD.unpack(head)
    return length if checksum(head[:8]) == check else None


def last_event_time(path: str, end: int) -> float | None:
    """The wall time of the last whole record, which is its first field."""
    for reach in (1 << 10, 64 << 10):
        buffer = read_at(path, max(0, end - reach), reach)
        for found in reversed(list(START_OF_EVENT.finditer(buffer))):
            if _is_record(buffer, found.start() - HEAD.size):
                return float(struct.unpack("<d", found[1])[0])
    return None


def _next_good(path: str, bad: int, end: int, warn: Warn) -> int | None:
    """A bad record with no good one after it may be one that is still being written."""
    for reach in (4 << 10, CHUNK, LONGEST_DAMAGE):  # Damage is mostly short, and can be frequent.
        buffer = read_at(path, bad, min(reach, end - bad))
        for found in END_OF_LENGTH.finditer(buffer):
            for at in range(max(1, found.start() - 2), found.start() + 1):
                if _is_record(buffer, at):
                    return bad + at
        if len(buffer) < reach:
            if bad == 0 and any(buffer[: HEAD.size]) and _length(buffer[: HEAD.size]) is None:
                warn(path, "this is not an event file")
            return None
    warn(path, f"more than {LONGEST_DAMAGE >> 20} MiB on end are damaged, so the rest is not read")
    return None


def _is_record(buffer: bytes, at: int) -> bool:
    data, length = at + HEAD.size, _length(buffer[at : at + HEAD.size])
    if length is None or at + length + FRAME > len(buffer):
        return False
    return SEAL.pack(checksum(buffer[data : data + length])) == buffer[data + length : data + length + SEAL.size]
