"""Defines every key of the config file, reads such a file, and names the line and the cause of a mistake in it.

A key is a field with its type, its Format if people type it in another way, its words and its default. The parsed
value is in `settings.written`. After a change to a key, `python -m mlagents_monitor.config.reference` writes the
example and the docs' table again.
"""

import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_args, get_origin, get_type_hints

import msgspec
from msgspec import Meta, Struct

from ..errors import ConfigError
from . import values
from .values import (
    Amount,
    as_meant,
    hint,
    suggestion,
    with_plain_spaces,
)

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

LARGEST_FILE = 256 << 10
LONGEST_LINE = 4096
# Any character can be a part of a file's name, or of a command.
VERBATIM = ("paths", "state_dir", "folder", "file", "url_file", "apprise_config", "command")

Texts = str | list[str]
Sensitivity = Annotated[float, Meta(ge=0.1, le=10)]


class Format(NamedTuple):
    """How a kind of value stands in the file."""

    typed: Any  # The type that TOML must give.
    read: Callable[[Any, str], object]  # Takes that and the key's name. Raises ConfigError.
    write: Callable[[Any], object] = lambda value: value


DURATION = Format(Amount, values.duration, values.duration_as_typed)
SIZE = Format(Amount, values.size)
THRESHOLD = Format(Amount, values.threshold)
PATIENCE = Format(Amount, values.patience)
GOAL = Format(str, values.goal)
FINITE = Format(float, values.finite)
TAG = Format(str, lambda text, _: text.strip() or None)
PATTERNS = Format(Texts, lambda texts, _: tuple(as_list(texts)), lambda got: got[0] if len(got) == 1 else list(got))


class _Table(Struct, frozen=True, forbid_unknown_fields=True):
    pass


def about(explanation: str, example: object = None) -> Meta:
    """A key's words in the example config and in the docs. With no example, the config shows its default."""
    return Meta(description=explanation, examples=None if example is None else [example])


Runs = Annotated[tuple[str, ...], PATTERNS, about("Patterns for the runs that this is for.", ["worm-*"])]
Behaviors = Annotated[tuple[str, ...], PATTERNS, about("Patterns for the behaviors that this is for.", ["Goalie"])]
Patience = Annotated[
    values.Patience | None,
    PATIENCE,
    about('How long to wait for a gain: a time, or steps such as "5M". By default it grows with the run.', "2h"),
]
StallAfter = Annotated[
    float | None,
    DURATION,
    about("The silence that counts as a stall. By default it follows each run's own rhythm.", "30m"),
]


class Secret(_Table, frozen=True):
    url: Annotated[str | None, about("The URL. Give only one of the keys that say where the URL is.", "URL")] = None
    url_env: Annotated[str | None, about("The environment variable that holds the URL.", "MY_URL")] = None
    url_file: Annotated[str | None, about("The file that holds the URL.", "my-url.txt")] = None


class DestinationTable(Secret, frozen=True):
    name: Annotated[
        str | None, about("What logs call it. With a name, alerts that wait survive a change of the URL.", "phone")
    ] = None
    events: Annotated[
        Texts | None,
        about(
            'The alerts that it gets. By default all, but no checkpoints beside a digest. "!lesson" leaves one out.',
            ["regression", "stalled", "completed", "ended_early", "died"],
        ),
    ] = None
    runs: Runs = ("*",)
    chart: Annotated[bool, about("Whether an alert may carry a picture of the curve.")] = True
    quiet: Annotated[
        str | None,
        about("Hours, in local time, in which only alarms are sent. The rest comes afterwards.", "23:00-07:00"),
    ] = None
    digest: Annotated[
        Amount | None,
        about('One message about all runs that trained: at a time of day, or at an interval such as "4h".', "08:00"),
    ] = None
    remind: Annotated[Amount | None, about("How often to repeat a stall or a regression that is not over.", "2h")] = (
        None
    )
    apprise_config: Annotated[
        str | None, about("An Apprise config file, in place of a URL. Each URL in it is a destination.", "apprise.yml")
    ] = None
    apprise_tags: Annotated[Texts, about("Only the URLs of that file that have one of these tags.", ["lab"])] = []


class HeartbeatTable(Secret, frozen=True):
    every: Annotated[float, DURATION, about("How often the URL is fetched.")] = 60.0


class RegressionTable(_Table, frozen=True):
    sensitivity: Annotated[
        Sensitivity | None,
        about("From 0.1 to 10, and by default 1. At 2, half the fall is enough. At 0.5, it takes twice the fall.", 2),
    ] = None
    threshold: Annotated[
        values.Threshold | None,
        THRESHOLD,
        about("A fixed fall from the best level, in place of `sensitivity`: a share, or a plain number.", "20%"),
    ] = None


class OverrideTable(RegressionTable, frozen=True):
    runs: Runs = ("*",)
    behaviors: Behaviors = ("*",)
    patience: Patience = None
    stall_after: StallAfter = None


class PlateauTable(_Table, frozen=True):
    patience: Patience = None


class _ForSomeRuns(_Table, frozen=True):
    runs: Runs = ("*",)
    behaviors: Behaviors = ("*",)


class MetricTable(_ForSomeRuns, frozen=True):
    tag: Annotated[
        str | None,
        TAG,
        about("The stat, as TensorBoard names it. Leave it out to keep the usual metric.", "Stats/Crashes"),
    ] = None
    goal: Annotated[str, GOAL, about('"max" if more is better, or "min" if less is better.', "min")] = "max"
    target: Annotated[float | None, FINITE, about("The level at which you get a `target` alert.", 0.1)] = None


class BoundTable(_ForSomeRuns, frozen=True):
    tag: Annotated[str | None, TAG, about("The stat, as TensorBoard names it.", "Policy/Entropy")] = None
    min: Annotated[float | None, about("The lowest value that is fine.", 0.2)] = None
    max: Annotated[float | None, about("The highest value that is fine.", 3)] = None


class ActionTable(_ForSomeRuns, frozen=True):
    on: Annotated[Texts, about("The events that set it off.", ["plateau", "non_finite"])] = []
    stop: Annotated[bool, about("Whether to ask the run's trainer to save and exit.")] = False
    command: Annotated[Texts, about("A program to start, and its arguments.", ["python", "next.py"])] = []
    timeout: Annotated[float, DURATION, about("How long the command may take.")] = 600.0


class OutputTable(_Table, frozen=True):
    file: Annotated[str | None, about("The file to write. It must be outside the watched folders.", "FILE")] = None


class BestModelTable(_Table, frozen=True):
    keep: Annotated[bool, about("Whether to make the copies.")] = True
    folder: Annotated[
        str | None, about("Where the copies go. By default they go to `best`, beside the state folder.", "best-models")
    ] = None
    max_size: Annotated[
        int | None,
        SIZE,
        about(
            "At this size nothing more is copied, and you are told. By default the disk's room is the limit.", "20GB"
        ),
    ] = None


class ConfigFile(_Table, frozen=True):
    paths: Annotated[
        Texts,
        about(
            "Folders of runs, single runs, or status files. By default it is `results`, where the command is run.",
            ["results"],
        ),
    ] = []
    state_dir: Annotated[
        str | None,
        about("The state folder. It must be on a local disk, and outside `paths`. `check` shows the default.", "state"),
    ] = None
    poll: Annotated[
        float | None,
        DURATION,
        about("Look at the files this often, and use no file events. Few people need this.", "5s"),
    ] = None
    stall_after: StallAfter = None
    stuck_after: Annotated[
        float,
        DURATION,
        about("If a part of the monitor hangs for this long, it exits, so that its service starts it again."),
    ] = 300.0
    keep_journal: Annotated[
        float, DURATION, about("How long `log` remembers an event. An alert that is not yet sent is always kept.")
    ] = 30 * 86400.0
    regression: Annotated[RegressionTable, about("How large a fall counts as a regression.")] = RegressionTable()
    override: Annotated[
        list[OverrideTable], about("Other settings for some runs or behaviors. If two tables match, the later wins.")
    ] = []
    best_model: Annotated[
        BestModelTable, about("A copy of each behavior's best checkpoint, made before the trainer deletes it.")
    ] = BestModelTable()
    heartbeat: Annotated[
        HeartbeatTable,
        about(
            "A URL that is fetched while the monitor is well, so that another service can notice a dead machine.",
            {"url": "https://example.com/ping/your-id"},
        ),
    ] = HeartbeatTable()
    destination: Annotated[
        list[DestinationTable],
        about(
            "A place that alerts go to. `mlagents-monitor init --help` shows how to get its URL.",
            {"url": "ntfy://a-topic-of-your-own"},
        ),
    ] = []
    exclude: Annotated[
        tuple[str, ...], PATTERNS, about("Patterns for runs, or folders of runs, to leave alone.", ["scratch-*"])
    ] = ()
    plateau: Annotated[PlateauTable, about("When a run counts as no longer improving.")] = PlateauTable()
    metric: Annotated[list[MetricTable], about('What "better" means, in place of the reward.')] = []
    bound: Annotated[list[BoundTable], about("A range for any stat. You are told when the stat leaves it.")] = []
    action: Annotated[list[ActionTable], about("Something to do when an event comes: a stop, or a command.")] = []
    report: Annotated[
        OutputTable, about("A web page about all runs, which `watch` keeps up to date.", {"file": "report.html"})
    ] = OutputTable()
    prometheus: Annotated[
        OutputTable,
        about("Figures for Prometheus, in a file which `watch` keeps up to date.", {"file": "mlagents.prom"}),
    ] = OutputTable()


class Key(NamedTuple):
    """One key of the schema."""

    name: str
    type: Any
    format: Format | None
    about: Meta
    default: Any

    @property
    def repeats(self) -> bool:
        """Whether it is a table that may be there many times."""
        return get_origin(self.type) is list

    @property
    def table(self) -> type[Struct] | None:
        kind = get_args(self.type)[0] if self.repeats else self.type
        return kind if isinstance(kind, type(_Table)) else None

    def as_typed(self, value: object) -> object:
        return self.format.write(value) if self.format and value is not None else value


@cache
def keys_of(table: type[Struct]) -> dict[str, Key]:
    keys, types = {}, get_type_hints(table)
    for field in msgspec.structs.fields(table):
        *notes, words = get_args(field.type)
        default = field.default_factory() if callable(field.default_factory) else field.default
        form = next((note for note in notes if isinstance(note, Format)), None)
        keys[field.name] = Key(field.name, types[field.name], form, words, default)
    return keys


def read_text(path: Path, what: str) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise ConfigError(f"{what}: cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{what}: {path} is not UTF-8. Save it as UTF-8, not UTF-16 or ANSI") from None
    if len(text) > LARGEST_FILE:
        raise ConfigError(f"{what}: {path} is over the limit of {LARGEST_FILE >> 10} KiB")
    return text


def read_config(path: Path) -> ConfigFile:
    text = read_text(path, "config")
    lines = text.split("\n")
    if max(map(len, lines)) > LONGEST_LINE:  # The parser's time grows with the square of a dotted key's length.
        raise ConfigError(f"{path}: a line is over the limit of {LONGEST_LINE:,} characters")
    try:
        return msgspec.convert(_parsed(tomllib.loads(text), ConfigFile), ConfigFile)
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path}: {error}{hint(str(error), lines)}") from None
    except RecursionError:
        raise ConfigError(f"{path}: it is nested too deeply") from None
    except (ValueError, msgspec.ValidationError) as error:
        problem, _, key = str(error).replace(" | null", "").partition(" - at `$.")
        raise ConfigError(f"{path}: {key.rstrip('`')}: {problem}" if key else f"{path}: {problem}") from None


def read_places(path: Path) -> ConfigFile:
    """Read only `paths` and `state_dir` from a config that has a mistake, each if it can be read by itself."""
    found: dict[str, object] = {}
    above_tables = re.split(r"(?m)^[ \t]*\[", read_text(path, "config"))[0]
    for statement in re.split(r"(?m)^(?=[ \t]*[\w-]+[ \t]*=)", above_tables):
        if re.match(r"(?i)\s*(paths|state[-_]dir)\s*=", statement):
            with suppress(ValueError, RecursionError):
                keys = _parsed(tomllib.loads(statement[:LONGEST_LINE]), ConfigFile)
                msgspec.convert(keys, ConfigFile)
                found |= keys
    return msgspec.convert(found, ConfigFile)


def as_list(texts: Texts) -> list[str]:
    return [texts] if isinstance(texts, str) else texts


def _parsed(table: Any, schema: type[Struct], name: str = "", place: str = "") -> Any:
    """Put a table's keys in lower case and with underscores, and parse its values. Raises ValueError and ConfigError.

    `place` is the table's name with its number, as in `override[0]`.
    """
    if isinstance(table, list):
        return [_parsed(item, schema, name, f"{name}[{number}]") for number, item in enumerate(table)]
    if not isinstance(table, dict):
        return table
    known, result = keys_of(schema), {}
    for written, value in table.items():
        plain, where = written.lower().replace("-", "_"), f" in [{name}]" if name else ""
        if not (key := known.get(plain)):
            misplaced = name and plain in keys_of(ConfigFile)
            advice = "Move it above the first [table]." if misplaced else suggestion(plain, tuple(known))
            raise ValueError(f"unknown key '{written}'{where}. {advice}")
        if plain in result:
            raise ValueError(f"the key '{plain}'{where} is there twice")
        if key.table:
            has_single_brackets = key.repeats and isinstance(value, dict)
            result[plain] = _parsed([value] if has_single_brackets else value, key.table, plain, plain)
        else:
            value = value if plain in VERBATIM else with_plain_spaces(value)
            value = as_meant(value, key.format.typed if key.format else key.type, f"{name}.{plain}".lstrip("."))
            result[plain] = _read(value, key.format, f"{place}.{plain}".lstrip(".")) if key.format else value
    return result


def _read(value: object, form: Format, key: str) -> object:
    try:
        return form.read(msgspec.convert(value, form.typed), key)
    except msgspec.ValidationError as error:
        problem, _, item = str(error).partition(" - at `$")
        raise ValueError(f"{key}{item.rstrip('`')}: {problem}") from None
