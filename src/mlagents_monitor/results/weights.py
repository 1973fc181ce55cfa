"""Finds the weights from which a behavior can be resumed: the .pt files in its folder."""

import os
from contextlib import suppress
from typing import NamedTuple

from .discovery import MODEL
from .model_files import ends_as_it_should, is_small

RESUMED_FROM = "checkpoint.pt"  # The trainer writes each checkpoint a second time, under this name.


class Weights(NamedTuple):
    saved: float
    step: int
    path: str
    is_default: bool = False  # A plain --resume goes on from here.


def newest_weights(folder: str, since: float, last_step: float = float("inf")) -> Weights | None:
    """The last whole ones that were saved after `since`. Those of a higher step may be from before a step back."""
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
    try:
        whole = ends_as_it_should(path, size := os.path.getsize(path))
    except OSError:
        return False
    return not is_small(path, size, {".pt": usual_size}) if whole is None else whole
