"""The URLs in an Apprise config file. Apprise itself reads it, in a child process, to keep its memory out of ours."""

from pathlib import Path

from ..child import CHILD_FAILED, answer_of, start_child
from ..errors import ConfigError, MonitorError
from .file import read_text

TIMEOUT = 45.0


def urls_in(file: Path, tags: list[str], key: str) -> dict[str, str]:
    """All of them, or those that have one of the tags: each as it is written, with Apprise's own spelling of it."""
    read_text(file, key)  # Apprise takes a file that it cannot read for an empty one.
    try:
        with start_child() as child:
            answer = answer_of(child, {"config": str(file), "tags": tags}, TIMEOUT)
    except CHILD_FAILED as error:
        raise MonitorError(f"{key}: the process that reads {file} failed. Try again") from error
    if answer["problem"]:
        raise ConfigError(f"{key}: {file}: {answer['problem']}")
    return dict(answer["urls"])
