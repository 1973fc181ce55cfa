"""Errors that are told in a line, with no traceback."""

import errno
import re
import sys

URL = re.compile(r"\b([A-Za-z][\w+.-]{0,30})://\S+")


class MonitorError(Exception):
    exit_code = 1


class ConfigError(MonitorError):
    exit_code = 2


def without_urls(text: str) -> str:
    """Take the URLs out of a text that we did not word. One may be a destination's, and so a secret."""
    return URL.sub(r"\1://...", text)


def fault(error: Exception) -> str:
    """An error that nobody expected, in a short line that may be shown and stored."""
    return without_urls(" ".join(f"{type(error).__name__}: {error}".split()))[:200]


def is_closed_pipe(error: OSError) -> bool:
    """Windows calls it an invalid argument."""
    return isinstance(error, BrokenPipeError) or (sys.platform == "win32" and error.errno == errno.EINVAL)
