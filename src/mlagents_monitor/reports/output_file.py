"""Files that are written for people and for other programs to read."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..atomic_write import replacing


def replace_file(path: Path, pieces: Iterable[bytes], *, public: bool = False) -> None:
    """Writes a file so that a reader sees the old one or the new one, never a part. It keeps its permissions.

    Every user can read a `public` file, and enter the folders that are made for it, whatever the umask is.
    """
    if path.exists() and not path.is_file():  # Such as /dev/stdout, which must not be replaced.
        with path.open("wb") as file:
            file.writelines(pieces)
        return
    path = Path(os.path.realpath(path))
    new_folders = [folder for folder in path.parents if not folder.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as [draft]:
        with draft.open("wb") as file:
            file.writelines(pieces)
        with suppress(OSError):  # There may be no old file, and some drives have no permissions.
            if public:
                draft.chmod(0o644)
                for folder in new_folders:
                    folder.chmod(0o755)
            else:
                shutil.copymode(path, draft)
