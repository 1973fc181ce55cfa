"""Writes files so that a reader sees the old one or the new one, and never a part."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DRAFT_SUFFIX = ".part"


def draft_of(path: Path) -> Path:
    """Name the file in which this process writes `path`. Unity passes over a name that starts with a dot."""
    return path.with_name(f".{path.name}.{os.getpid()}{DRAFT_SUFFIX}")


@contextmanager
def replacing(*paths: Path) -> Iterator[list[Path]]:
    """Give a draft to write for each path, and then move them into place, in order. After an error, none is moved."""
    drafts = [draft_of(path) for path in paths]
    try:
        yield drafts
        for draft, path in zip(drafts, paths, strict=True):
            os.replace(draft, path)
    finally:
        for draft in drafts:
            draft.unlink(missing_ok=True)
