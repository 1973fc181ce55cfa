"""Finds the files of a model, and the weights to resume from, and says whether they are whole.

A model is never loaded: only a few marks in its files are looked at.
"""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from .discovery import MODEL
from .files import read_at

WEIGHTS = ".data"  # From torch 2.9 on, the weights of NAME.onnx lie beside it in NAME.onnx.data.
SHARE_OF_USUAL = 0.9  # In one launch, a behavior's models have nearly the same size.
HEAD = 4096
GRAPH_WITHOUT_WEIGHTS = 2 << 20
ONNX_START = re.compile(rb"\x08.\x12", re.DOTALL)  # The format's version, then the producer's name.
GRAPH_FIELD = 7
# Of each tensor in the file of weights, the graph has the offset and the length, as entries of text.
PLACE_IN_WEIGHTS = re.compile(rb"\n\x06offset\x12.(\d{1,18})j.\n\x06length\x12.(\d{1,18})", re.DOTALL)
ZIP_START, ZIP_END, ZIP_END_SIZE = b"PK\3\4", b"PK\5\6", 22

Sizes = dict[str, int]  # By file name, or by suffix.

RESUMED_FROM = "checkpoint.pt"  # The trainer writes each checkpoint a second time, under this name.


def sizes_of(folder: str, model: str) -> Sizes:
    """Give the sizes of a model's files.

    Those of the model's files that are there, in the order in which the trainer writes them.
    """
    sizes = {}
    for name in (f"{os.path.splitext(model)[0]}.pt", model + WEIGHTS, model):
        with suppress(OSError):
            sizes[name] = os.stat(os.path.join(folder, name)).st_size
    return sizes


def model_files(folder: str, model: str, usual: Mapping[str, int] = {}) -> list[str]:
    """The names of all of a model's files, the model itself last. There are none unless it is whole.

    `usual` has the sizes, by suffix, of the models before it. They decide where a file's own format cannot.
    """
    sizes = sizes_of(folder, model)
    try:
        wholes = {name: ends_as_it_should(os.path.join(folder, name), size) for name, size in sizes.items()}
        if model not in sizes:
            return []
        graph = read_at(os.path.join(folder, model), 0, GRAPH_WITHOUT_WEIGHTS)
    except OSError:
        return []
    weights, ends = model + WEIGHTS, [int(at) + int(length) for at, length in PLACE_IN_WEIGHTS.findall(graph)]
    if f".onnx{WEIGHTS}".encode() in graph:
        wholes[weights] = weights in sizes and (sizes[weights] >= max(ends) if ends else None)
    elif wholes[model] and sizes.get(weights) == 0:  # A small network's weights are inside, and that file is empty.
        wholes[weights] = True
    cut = (is_small(name, sizes[name], usual) if whole is None else not whole for name, whole in wholes.items())
    return [] if any(cut) else list(sizes)


def is_small(name: str, size: int, usual: Mapping[str, int]) -> bool:
    """Say whether a model file is empty, or well below the usual size."""
    return size == 0 or size < SHARE_OF_USUAL * usual.get(os.path.splitext(name)[1], 0)


def ends_as_it_should(path: str, size: int) -> bool | None:
    """Say whether a model file has its proper end. None for a format that does not say where it ends."""
    head = read_at(path, 0, HEAD)
    if path.endswith(".pt") and head.startswith(ZIP_START):
        return read_at(path, max(0, size - ZIP_END_SIZE), len(ZIP_END)) == ZIP_END
    if path.endswith(".onnx") and ONNX_START.match(head):
        return _reaches_past_graph(head, size)
    return None


def _reaches_past_graph(head: bytes, size: int) -> bool | None:
    """An ONNX file is a protobuf message: a few short fields, the graph with its length, and the list of operators."""
    at = 0
    while at < len(head):
        key, at = _varint(head, at)
        number, at = _varint(head, at)
        at += number if key & 7 == 2 else 0
        if key >> 3 == GRAPH_FIELD:
            return size > at
    return None if size > len(head) else False


def _varint(data: bytes, at: int) -> tuple[int, int]:
    number = count = 0
    for count, byte in enumerate(data[at : at + 10]):
        number |= (byte & 127) << 7 * count
        if byte < 128:
            break
    return number, at + count + 1


class Weights(NamedTuple):
    saved: float
    step: int
    path: str
    is_default: bool = False  # A plain --resume goes on from here.


def newest_weights(folder: str, since: float, last_step: float = float("inf")) -> Weights | None:
    """Find the weights to resume from.

    The last whole ones that were saved after `since`. Those of a higher step may be from before a step back.
    """
    found: dict[Weights, int] = {}
    with suppress(OSError):
        for name in os.listdir(folder):
            if (model := MODEL.fullmatch(name)) and model[3] == "pt":
                with suppress(OSError):
                    stat = os.stat(path := os.path.join(folder, name))
                    found[Weights(stat.st_mtime, int(model[2]), path)] = stat.st_size
    newest_first = sorted((weights for weights in found if weights.saved >= since), reverse=True)
    usual = max((found[weights] for weights in newest_first[:3]), default=0)
    for weights in newest_first:
        if weights.step <= last_step and is_whole(weights.path, usual):
            is_default = weights is newest_first[0] and is_whole(os.path.join(folder, RESUMED_FROM))
            return weights._replace(is_default=is_default)
    return None


def is_whole(path: str, usual_size: int = 0) -> bool:
    """Say whether a model file was written to its end."""
    try:
        whole = ends_as_it_should(path, size := os.path.getsize(path))
    except OSError:
        return False
    return not is_small(path, size, {".pt": usual_size}) if whole is None else whole
