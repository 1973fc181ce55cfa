"""Reads what a sweep is to try, and refuses all that the trainer could not train."""

import hashlib
import math
import random
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from itertools import pairwise, product
from typing import Any, NamedTuple

from ..command_words import TAKE_A_NAME, TAKE_A_NUMBER, flag_of
from ..errors import ConfigError
from ..results.run_setup import PARAMETER
from ..text.numbers import plain, setting
from ..tracking.facts import Setting
from ..trainer.settings import FLAGS, PLACES, PrivateYaml, value_of
from .game import Game

LARGEST_GRID = 1000
SEQUENCE_LENGTH = 64  # The trainer's default.
LOG_FROM = 8  # A range whose ends differ by this factor is searched on a log scale.
RANGE = re.compile(r"([^,/\\]+?)\.\.([^,/\\]+)")
ABOVE_ZERO = ("batch_size", "buffer_size", "hidden_units", "num_epoch", "time_horizon", "summary_freq", "max_steps")
# These flags change nothing that is learned, so the machines of one sweep may differ in them.
OF_THE_MACHINE = ("--base-port", "--torch-device", "--no-graphics", "--timeout-wait", "--results-dir", "--debug")

Settings = dict[str, Setting]


class Try(NamedTuple):
    """One `--try`."""

    key: str  # As the owner wrote it.
    behavior: str | None  # The one that the key names.
    name: str  # Of the setting.
    values: tuple[Any, ...]  # Those of a list, or the two ends of a range.
    is_range: bool

    @property
    def is_log(self) -> bool:
        return bool(self.values[0] > 0 and self.values[1] >= LOG_FROM * self.values[0])

    def has(self, value: Any) -> bool:
        return bool(self.values[0] <= value <= self.values[1] if self.is_range else value in self.values)

    def typed(self, value: Any) -> Any:
        """Round a value that was drawn from the range to one that a person would type."""
        if not self.is_range:
            return value
        low, high = self.values
        if isinstance(value, int):
            return value - value % 2 * self.name.endswith("memory_size")
        digits = 2 + max(0, round(math.log10(max(abs(low), abs(high)) / (high - low))))
        return min(high, max(low, float(f"{value:.{digits}g}")))


class Space:
    """All settings that a sweep can give a run, over the owner's YAML as it was at the start."""

    def __init__(self, texts: Sequence[str], game: Game) -> None:
        """`texts` are as `--try` takes them. Raises ConfigError."""
        self.game, self.yaml, self.tries = game, game.yaml, list[Try]()
        try:
            for text in texts:
                self.tries.append(self._read(text))
            if (size := math.prod(len(each.values) for each in self.tries)) > LARGEST_GRID:
                raise ConfigError(f"that makes {size:,} combinations. Try at most {LARGEST_GRID:,}, or give ranges")
            for settings in self._combinations():
                self._refuse_impossible(settings)
        except ConfigError as error:
            raise ConfigError(str(error).replace("--set ", "--try ")) from None
        self.own: Settings = {each.key: value for each in self.tries if (value := self._own(each)) is not None}

    @property
    def is_grid(self) -> bool:
        return not any(each.is_range for each in self.tries)

    @property
    def holds_own(self) -> bool:
        """Whether the owner's own settings are among those that it tries."""
        return all(each.key in self.own and each.has(self.own[each.key]) for each in self.tries)

    def grid(self, *, shuffled: bool) -> list[Settings]:
        """List all combinations, the owner's own first. A budget that may not reach all needs them `shuffled`."""
        combinations = [*self._combinations()]
        if shuffled:
            random.Random(0).shuffle(combinations)
        return sorted(combinations, key=lambda settings: settings != self.own)

    def parameters(self, settings: Settings) -> str:
        """Name the game that these settings give. It depends on the environment parameters among them."""
        return ascii([settings.get(each.key) for each in self.tries if each.name.startswith(PARAMETER)])

    def facts(self) -> dict[str, str]:
        """Give all that must stay the same throughout a sweep, by name. What could be a secret is only a digest."""
        command = self.game.command
        facts = {f"--try {t.key}": (".." if t.is_range else ",").join(map(str, t.values)) for t in self.tries}
        for word, after in pairwise([*command.flags, "--"]):
            if word.startswith("--") and (flag := flag_of(word)) not in OF_THE_MACHINE:
                value = word.partition("=")[2] or ("given" if after.startswith("--") else after)
                facts[flag] = value if value == "given" or flag in (*TAKE_A_NAME, *TAKE_A_NUMBER) else _digest(value)
        facts |= {"--env-args": _digest(command.for_game)} if command.for_game else {}
        return facts | dict(_flattened(self.yaml.document, ""))

    def _read(self, text: str) -> Try:
        key, _, given = map(str.strip, text.partition("="))
        ends = RANGE.fullmatch(given)
        if not (key and (parts := ends.groups() if ends else [part for part in given.split(",") if part.strip()])):
            raise ConfigError(f"--try {text}: write it as KEY=A,B,C or as KEY=LOW..HIGH")
        so_far = self._changed({each.key: each.values[0] for each in self.tries})
        read = [_assign(copy(so_far), key, part.strip()) for part in parts]
        found = Try(key, *read[0][:2], tuple(value for *_, value in read), bool(ends))
        if ends and not (type(found.values[0]) in (int, float) and found.values[0] < found.values[1]):
            raise ConfigError(f"--try {key}: a range goes from a number to a larger one, such as 1e-5..1e-3")
        if len(set(found.values)) < len(found.values):
            raise ConfigError(f"--try {key}: it has a value twice. Commas part the values, so write 0.5 with a point")
        if any(each.name == found.name and each.behavior in (None, found.behavior) for each in self.tries):
            raise ConfigError(f"--try {key}: that setting is tried twice")
        if found.name in FLAGS and found.name != "seed" and 0 in found.values:
            raise ConfigError(f"--try {key}: it must be above 0")
        return found

    def _combinations(self) -> Iterator[Settings]:
        """Of a range, only its ends take part."""
        keys = [each.key for each in self.tries]
        return (dict(zip(keys, values, strict=True)) for values in product(*(each.values for each in self.tries)))

    def _changed(self, settings: Settings) -> PrivateYaml:
        changed = copy(self.yaml)
        for key, value in settings.items():
            _assign(changed, key, str(value))
        return changed

    def _refuse_impossible(self, settings: Settings) -> None:
        changed = self._changed(settings)
        for behavior in changed.behaviors or [""]:
            with suppress(TypeError, ValueError):  # The trainer will say what is wrong with the owner's own value.
                if problem := _problem(changed, behavior):
                    raise ConfigError(f"{worded(settings)} cannot train: {problem}")

    def _own(self, tried: Try) -> Setting | None:
        """The value that the owner's command gives this setting, if that is one value and is known."""
        if tried.name in FLAGS:
            values: list[Any] = [self.game.flag(tried.name)]
        elif tried.name in PLACES:
            behaviors = [tried.behavior] if tried.behavior else self.yaml.behaviors or [""]
            values = [self.yaml.value_or_default(each, tried.name) for each in behaviors]
        else:
            values = [(self.yaml.document.get("environment_parameters") or {}).get(tried.name.removeprefix(PARAMETER))]
        with suppress(ConfigError, ValueError):
            (value,) = {_assign(copy(self.yaml), tried.key, str(each))[2] for each in values if each is not None}
            return value
        return None


def worded(settings: Mapping[str, Setting]) -> str:
    return plain(" ".join(f"{key}={setting(value)}" for key, value in settings.items()))


def _assign(yaml: PrivateYaml, key: str, text: str) -> tuple[str | None, str, Setting]:
    return (None, key, value_of(key, text, FLAGS[key])) if key in FLAGS else yaml.set(f"{key}={text}")


def _problem(yaml: PrivateYaml, behavior: str) -> str | None:
    def value(name: str) -> float:
        return float(yaml.value_or_default(behavior, name))

    if value("batch_size") > value("buffer_size"):
        return f"batch_size is above buffer_size ({value('buffer_size'):.0f}), so it would never update"
    if name := next((name for name in ABOVE_ZERO if yaml.value(behavior, name) == 0), None):
        return f"{name} must be above 0"
    if any(yaml.value(behavior, f"memory.{name}") is not None for name in ("memory_size", "sequence_length")):
        length, size = (yaml.value(behavior, f"memory.{name}") for name in ("sequence_length", "memory_size"))
        if not 0 < (SEQUENCE_LENGTH if length is None else length) <= value("batch_size"):
            return "memory.sequence_length must be from 1 to batch_size"
        if size is not None and (not size or size % 2):
            return "memory.memory_size must be an even number above 0"
    return None


def _flattened(value: Any, name: str) -> Iterator[tuple[str, str]]:
    if name.endswith("env_args"):
        yield name, _digest(value)
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flattened(inner, f"{name}.{key}".lstrip("."))
    else:
        yield name, str(value)


def _digest(value: object) -> str:
    return "#" + hashlib.sha256(ascii(value).encode()).hexdigest()[:4]
