"""What timers.json and configuration.yaml add to an exit. Both are searched, not parsed: the YAML has Python tags."""

import json
import os
import re
import zlib
from contextlib import suppress

from msgspec import Struct

from .event_file import LATEST_TIME, parse_max_steps
from .files import read_at

SEARCHED = 1 << 20
END_TIME = re.compile(rb'"end_time_seconds":\s*"?(\d{1,10})')
COMMAND = re.compile(rb'"command_line_arguments":\s*("(?:[^"\\]|\\.){0,2000}")')
NEXT_TABLE = re.compile(rb"\n\S")
NEXT_BEHAVIOR = re.compile(rb"\n  (?:\? )?(?=[^\s:])")  # An empty name is written as `? ''`.
PROGRAM = re.compile(r"^.*(?:mlagents-learn(?:\.exe|-script\.py)?|learn\.py)(?= )")
NOT_FOR_RESUME = re.compile(r" --(?:force|resume|inference|initialize-from[= ]\S+)(?= |$)")


class Timers(Struct):
    digest: int
    ended: float  # Or 0.
    command: str


class Configuration(Struct):
    max_steps: dict[str, int] = {}
    inference: bool = False


def read_timers(path: str) -> Timers:
    data = read_at(path, 0, SEARCHED)
    ended, command = END_TIME.search(data), ""
    if found := COMMAND.search(data):
        with suppress(ValueError):
            command = json.loads(found[1])
    return Timers(zlib.crc32(data), min(float(ended[1]), LATEST_TIME) if ended else 0.0, command)


def read_configuration(folder: str) -> Configuration:
    try:
        data = read_at(os.path.join(folder, "configuration.yaml"), 0, SEARCHED)
    except OSError:
        return Configuration()
    configuration = Configuration(inference=b"  inference: true" in data)
    behaviors = NEXT_TABLE.split((b"\n" + data).partition(b"\nbehaviors:")[2], 1)[0]
    for part in NEXT_BEHAVIOR.split(behaviors)[1:]:
        name = part.partition(b"\n")[0].rstrip(b":\r").decode("unicode_escape", "replace").strip("'\"")
        if max_steps := parse_max_steps(part[max(0, part.find(b"    max_steps")) :]):
            configuration.max_steps[name] = max_steps
    return configuration


def resume_command(command: str) -> str | None:
    """The launch's own command line, made to resume. Arguments for the game may be secrets, and are left out."""
    command, env_args, _ = command.partition(" --env-args")
    if not PROGRAM.match(command):
        return None
    arguments = NOT_FOR_RESUME.sub("", PROGRAM.sub("", command))
    return f"mlagents-learn{arguments} --resume" + (" --env-args ..." if env_args else "")
