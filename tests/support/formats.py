"""Comparing what a release stored or printed with what today's code does."""

import os
import shutil
import tarfile


def holds(new, old):
    """Later releases may add fields."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    return len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old


def unpack(sample, folder):
    """With the times of its files."""
    with tarfile.open(sample) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            path = folder / member.name
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                shutil.copyfileobj(archive.extractfile(member), file)
            os.utime(path, (member.mtime,) * 2)
