"""How a run was set up, beyond its behaviors' settings: its game, its seed, and what it began from."""

import math
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec import Struct

from ..tracking.facts import Episodes, Fact, Opened, Scalar, Setting
from .discovery import Listing
from .event_file import LONGEST_TEXT, Tail, read_facts, typed_setting
from .files import read_at

# The settings of the whole run that bear on what it learns, each with the trainer's default.
RUN_SETTINGS: dict[str, Setting | None] = {"num_envs": 1, "num_areas": 1, "time_scale": 20, "env_path": None}
PARAMETER = "environment_parameters."  # The start of the name of each such setting.
PARAMETERS = re.compile(r"^environment_parameters:(?! null).*(?:\n .*)*", re.MULTILINE)
SECTION = re.compile(r"^(?:env|engine|checkpoint)_settings:.*(?:\n .*)*", re.MULTILINE)
KEY_AND_VALUE = re.compile(r"\n  (\w+): (.*(?:\n    .*)*)")  # A long value goes on in further lines.
GAME_OPTIONS = re.compile(PARAMETERS.pattern + r"|^  env_args:\n(?:  [- ] .*\n)+", re.MULTILINE)
SAMPLER_SEED = re.compile(r"\n {6,}seed: .*")  # The trainer makes these from the run's seed.
OPENING_SEARCHED, OPENING_CHUNK = 256 << 10, 16 << 10


class Setup(Struct, frozen=True):
    """What configuration.yaml says. The trainer writes that file when it exits."""

    settings: dict[str, Setting | None]
    seed: int | None  # None if the trainer chose one by chance.
    initialize_from: str | None
    game_options: int  # A checksum of the environment's parameters and arguments, which can hold secrets.
    only_played: bool = False  # It began with --inference. A resume with that flag comes after training.


class Start(Struct, frozen=True):
    """The rewards of the episodes in a behavior's first summary."""

    step: int
    mean: float
    scatter: float = 0.0

    @property
    def size(self) -> float:
        """How far from 0 they lie."""
        return math.hypot(self.mean, self.scatter)


class Beginning(Struct):
    """What a behavior's event files say of its start."""

    init_path: str | None = None
    fingerprint: str | None = None  # Its first reward, with the time and the file. Only a copy has the same.
    team: bool = False  # It writes a group reward, if only one of 0.
    starts: dict[str, Start] = {}  # Of "reward" and "group_reward".


def read_setup(run_folder: str) -> Setup | None:
    """Read it with patterns, since a YAML parser would take longer than the rest of the run does."""
    try:
        data = read_at(os.path.join(run_folder, "configuration.yaml"), 0, 16 * LONGEST_TEXT)
    except OSError:
        return None
    text = data.decode("utf-8-sig", "replace").replace("\r", "")
    if text.startswith("{"):  # The same document in YAML's flow style, which the patterns do not read.
        import yaml

        with suppress(yaml.YAMLError, ValueError, RecursionError):
            text = yaml.safe_dump(yaml.safe_load(text), sort_keys=False)
    pairs = (pair for section in SECTION.findall(text) for pair in KEY_AND_VALUE.findall(section))
    given = {key: " ".join(value.split()).strip("'\"") for key, value in pairs if value != "null"}
    seed = given.get("seed", "")
    return Setup(
        {name: typed_setting(given[name]) if name in given else default for name, default in RUN_SETTINGS.items()}
        | _parameters(text),
        int(seed) if re.fullmatch(r"[0-9]{1,19}", seed) else None,
        given.get("initialize_from"),
        zlib.crc32(SAMPLER_SEED.sub("", "".join(GAME_OPTIONS.findall(text))).encode()),
        given.get("inference") == "true" and given.get("resume") != "true",
    )


def _parameters(text: str) -> dict[str, Setting | None]:
    """The `environment_parameters`, as settings. Few runs have any, so only those pay for a parser."""
    if section := PARAMETERS.search(text):
        import yaml

        with suppress(yaml.YAMLError, RecursionError, AttributeError, TypeError, LookupError):
            table = yaml.load(section[0], getattr(yaml, "CBaseLoader", yaml.BaseLoader))["environment_parameters"]
            return {PARAMETER + name: typed_setting(_worded(value)) for name, value in table.items()}
    return {}


def _worded(value: Any) -> str:
    """A parameter as "9.8", a sampler as "uniform(1,5)", and a curriculum as its lessons' values: "1>2>4"."""
    if isinstance(value, str):
        return value.removesuffix(".0")
    if isinstance(value, list):
        return "..".join(map(_worded, value)) if isinstance(value[0], str) else ",".join(map(_worded, value))
    if "curriculum" in value:
        return ">".join(_worded(lesson["value"]) for lesson in value["curriculum"])
    numbers = ",".join(_worded(number) for key, number in value["sampler_parameters"].items() if key != "seed")
    kind = value.get("sampler_type", "constant")
    return numbers if kind == "constant" else f"{kind}({numbers})"


def read_beginning(listing: Listing, behavior: str) -> Beginning:
    """Read up to its second reward. A later launch no longer says what the first began from."""
    beginning = Beginning()
    for fact in _opening_facts(listing, behavior):
        if isinstance(fact, Scalar | Episodes) and fact.measure in ("reward", "group_reward"):
            _note_start(beginning.starts, fact)
        if isinstance(fact, Opened) and "init_path" in fact.settings and not beginning.fingerprint:
            beginning.init_path = str(fact.settings["init_path"])
        elif isinstance(fact, Scalar) and fact.measure == "group_reward":
            beginning.team = True
        elif isinstance(fact, Scalar) and fact.measure == "reward":
            if beginning.fingerprint:
                break
            beginning.fingerprint = f"{fact.file} {fact.time} {fact.value}"
    return beginning


def _note_start(starts: dict[str, Start], fact: Scalar | Episodes) -> None:
    start = starts.get(fact.measure)
    if isinstance(fact, Scalar):
        if not start and math.isfinite(fact.value):
            starts[fact.measure] = Start(fact.step, fact.value)
    elif start and start.step == fact.step and fact.count and math.isfinite(fact.scatter):
        starts[fact.measure] = Start(start.step, start.mean, fact.scatter)


def _opening_facts(listing: Listing, behavior: str) -> Iterator[Fact]:
    """The start of each of its event files, the oldest first. The first few launches may have had no summary."""
    for (owner, name), file in sorted(listing.event_files.items()):
        if owner == behavior:
            tail = Tail(behavior, name, first=True, size=min(file.size, OPENING_SEARCHED))
            with suppress(OSError):
                yield from read_facts(file.path, tail, lambda *_: None, skim=True, chunk=OPENING_CHUNK)
