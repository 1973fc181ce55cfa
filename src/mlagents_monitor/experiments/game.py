"""The game in which models are played: the owner's command and YAML, rewritten so that they only play."""

import hashlib
import os
import random
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ..command_words import flag_of
from ..errors import ConfigError
from ..results.command_line import read_plan
from ..tracking.facts import Setting
from ..trainer.command import trainer_command
from ..trainer.ports import free_ports
from ..trainer.settings import PLACES, SHAPE, PrivateYaml

BUILD_SUFFIXES = (".x86_64", ".x86", ".exe", ".app")
# Each flag's table in the YAML, and its default.
FLAG_DEFAULTS = {
    "num_envs": ("env_settings", 1.0),
    "num_areas": ("env_settings", 1.0),
    "seed": ("env_settings", -1.0),
    "time_scale": ("engine_settings", 20.0),
}
# Short trajectories and frequent summaries show how many steps belong to episodes that have not ended yet.
PLAYING = {"summary_freq": 500, "time_horizon": 32, "checkpoint_interval": 10**15, "max_steps": 10**15}


class Player(NamedTuple):
    """What plays one behavior."""

    weights: str  # The absolute path of a .pt file.
    settings: Mapping[str, Setting]  # Those that its run was trained with.


class Game:
    """The build, parameters and flags that all models share."""

    def __init__(self, words: Sequence[str], verb: str, example: str) -> None:
        """Raises ConfigError for the command `verb`, unless the words are a trainer's command with a built game."""
        if not (command := trainer_command(words)):
            raise ConfigError(f"give the trainer's own command after --, as in: {example}")
        self.plan, self.yaml = read_plan(words, os.getcwd()), PrivateYaml(command.config)
        self.command = command.without("--resume", "--load", "--force")
        self.names_a_run = command.has("--run-id") or self.plan.run_id != "ppo"
        left_out = ("behaviors", "default_settings", "checkpoint_settings")
        self._document = {key: value for key, value in self.yaml.document.items() if key not in left_out}
        if parameters := self._table("environment_parameters"):
            self._document["environment_parameters"] = {name: _last_lesson(each) for name, each in parameters.items()}
        if not (build := self._given("--env", "env_settings", "env_path")):
            raise ConfigError(f"{verb} needs a built game, and cannot use the Editor. Give --env, as in: {example}")
        self._build = _stamp(str(build))
        self.copies, self.time_scale = max(1, int(self.flag("num_envs"))), self.flag("time_scale")

    def flag(self, name: str) -> float:
        """Give the value of a setting that belongs to no behavior, such as `num_envs`."""
        flag, (table, default) = "--" + name.replace("_", "-"), FLAG_DEFAULTS[name]
        try:
            return default if (given := self._given(flag, table, name)) is None else float(given)
        except (TypeError, ValueError):
            raise ConfigError(f"the trainer's {flag} must be a number") from None

    def digest(self, behavior: str) -> str:
        """A short name that changes with anything that could change a score. The game's arguments do not show in it."""
        arguments = [*self.command.for_game]
        arguments[:1] = filter(None, [word.partition("=")[2] for word in arguments[:1]])
        facts = [
            self._build,
            sorted(map(ascii, self._table("environment_parameters").items())),
            arguments or [*map(str, self._table("env_settings").get("env_args") or ())],
            self.flag("num_areas"),
            self.time_scale,
            self._is_deterministic(behavior),
        ]
        return hashlib.sha256(ascii(facts).encode()).hexdigest()[:12]

    def is_self_play(self, behavior: str) -> bool:
        return any(self.yaml.value(behavior, name) is not None for name in PLACES if name.startswith("self_play."))

    def words(self, players: Mapping[str, Player], folder: str, *, again: bool, normal_speed: bool) -> list[str]:
        """Write a YAML into `folder`, and give the command that plays it. Its results go to `folder`/play.

        A model that plays `again` gets a new seed, or it would repeat its episodes.
        """
        # With no default_settings, a behavior that has no model is an error, and is never played untrained.
        behaviors = {name: self._behavior(name, player) for name, player in players.items()}
        config = os.path.join(folder, "play.yaml")
        Path(config).write_text(yaml.safe_dump(self._document | {"behaviors": behaviors}), "ascii")
        ours = ["--inference", f"--results-dir={folder}", "--run-id=play", f"--base-port={free_ports(self.copies)}"]
        ours += [f"--seed={random.randrange(10**6)}"] * again + ["--time-scale=1"] * normal_speed
        command = self.command.without("--initialize-from")
        return command._replace(config=config, flags=(*command.flags, *ours)).words()

    def _behavior(self, name: str, player: Player) -> dict[str, Any]:
        """The network is that of the model's run. Only where the run does not say is it the YAML's."""
        is_known = "hidden_units" in player.settings
        shape = {key: player.settings.get(key) if is_known else self.yaml.value(name, key) for key in SHAPE}
        table: dict[str, Any] = {**PLAYING, "trainer_type": "ppo", "init_path": player.weights}
        for key, value in (shape | {"deterministic": self._is_deterministic(name)}).items():
            if value:  # Each switch is off by default, and older trainers lack some.
                *sections, last = PLACES[key].path
                place = table
                for section in sections:
                    place = place.setdefault(section, {})
                place[last] = value
        return table

    def _is_deterministic(self, behavior: str) -> bool:
        return self.command.has("--deterministic") or bool(self.yaml.value(behavior, "deterministic"))

    def _table(self, name: str) -> dict[Any, Any]:
        return found if isinstance(found := self._document.get(name), dict) else {}

    def _given(self, flag: str, table: str, key: str) -> Any:
        """As in the trainer, the last flag wins over the YAML."""
        pairs = pairwise([*self.command.flags, ""])
        values = [word.partition("=")[2] or after for word, after in pairs if flag_of(word) == flag]
        return values[-1] if values else self._table(table).get(key)


def _last_lesson(parameter: Any) -> Any:
    with suppress(TypeError, LookupError):
        return parameter["curriculum"][-1]["value"]
    return parameter


def _stamp(build: str) -> list[tuple[str, int, int]]:
    """The name, size and time of each file of a build, which is found as the trainer finds it."""
    stem = re.sub(r"\.(?:x86_64|x86|exe|app)$", "", build.strip())
    found = [Path(stem + suffix) for suffix in BUILD_SUFFIXES if os.path.exists(stem + suffix)]
    if not (found := found or [path for path in [Path(stem)] if path.is_file()]):
        raise ConfigError(f"there is no built game at {build}. Build it in Unity, and give its path as --env")
    top = found[0].parent
    places = [*found, Path(f"{stem}_Data"), *top.glob("GameAssembly.*")]
    files = sorted(file for place in places for file in (place, *place.rglob("*")) if file.is_file())
    names = {file: file.relative_to(top) for file in files}
    # The game itself writes its timers into a folder named ML-Agents.
    return [
        (name.as_posix(), file.stat().st_size, file.stat().st_mtime_ns)
        for file, name in names.items()
        if "ML-Agents" not in name.parts
    ]
