"""Changes the trainer's settings in a private copy of its YAML. The user's file is only read.

First come the settings that `--set` can change: their names, their types, and their places in the YAML. They are
those of ML-Agents 1.1.0. A name is as `compare` shows it, with no `hyperparameters.` or the like before it.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from typing import Any, NamedTuple

import yaml

from ..errors import ConfigError
from ..results.command_line import read_yaml
from ..results.run_setup import PARAMETER
from ..tracking.facts import Setting

Path = tuple[Any, ...]
DEFAULTS = ("default_settings",)
PARAMETERS = ("environment_parameters",)

Kind = type | tuple[str, ...]  # A type, or the words to choose from.


class Place(NamedTuple):
    path: tuple[str, ...]  # Under a behavior.
    kind: Kind
    trainers: tuple[str, ...] = ()  # The trainer types that have it, unless all do.


def _section(path: str, trainers: str = "", **kinds: Kind) -> list[Place]:
    return [Place((*path.split(), key), kind, tuple(trainers.split())) for key, kind in kinds.items()]


def _network(path: str) -> list[Place]:
    encoders = ("simple", "nature_cnn", "resnet", "match3", "fully_connected")
    return [
        *_section(path, normalize=bool, hidden_units=int, num_layers=int, deterministic=bool),
        *_section(path, vis_encode_type=encoders, goal_conditioning_type=("hyper", "none")),
        *_section(f"{path} memory", sequence_length=int, memory_size=int),
    ]


def _side_reward(name: str) -> list[Place]:
    path = f"reward_signals {name}"
    return [*_section(path, gamma=float, strength=float, learning_rate=float), *_network(f"{path} network_settings")]


def name_of(path: tuple[str, ...]) -> str:
    return ".".join(path[1:] if path[0] in ("hyperparameters", "network_settings", "reward_signals") else path)


_SCHEDULE = ("linear", "constant")
_ALL = [
    *_section("", trainer_type=str, max_steps=int, time_horizon=int, summary_freq=int, threaded=bool),
    *_section("", checkpoint_interval=int, keep_checkpoints=int, even_checkpoints=bool),
    *_section("hyperparameters", batch_size=int, buffer_size=int),
    *_section("hyperparameters", learning_rate=float, learning_rate_schedule=_SCHEDULE),
    *_section("hyperparameters", "ppo poca", beta=float, epsilon=float, lambd=float, num_epoch=int),
    *_section("hyperparameters", "ppo poca", beta_schedule=_SCHEDULE, epsilon_schedule=_SCHEDULE),
    *_section("hyperparameters", "ppo", shared_critic=bool),
    *_section("hyperparameters", "sac", buffer_init_steps=int, tau=float, steps_per_update=float, init_entcoef=float),
    *_section("hyperparameters", "sac", save_replay_buffer=bool, reward_signal_steps_per_update=float),
    *_network("network_settings"),
    *_section("reward_signals extrinsic", gamma=float, strength=float),
    *(place for name in ("curiosity", "gail", "rnd") for place in _side_reward(name)),
    *_section("reward_signals gail", use_actions=bool, use_vail=bool, demo_path=str),
    *_section("self_play", save_steps=int, team_change=int, swap_steps=int, window=int),
    *_section("self_play", play_against_latest_model_ratio=float, initial_elo=float),
    *_section("behavioral_cloning", demo_path=str, steps=int, strength=float, samples_per_update=int),
    *_section("behavioral_cloning", num_epoch=int, batch_size=int),
]
PLACES = {name_of(place.path): place for place in _ALL}
TRAINERS = ("ppo", "poca", "sac")
# These belong to no behavior. The trainer has a flag for each, which wins over the YAML.
FLAGS = {"num_envs": int, "num_areas": int, "seed": int, "time_scale": float}
# Saved weights do not fit a network in which one of these differs. The trainer then only warns, and starts anew.
# Each has its default. A network has no memory unless the YAML gives it one.
_NETWORK: dict[str, Setting | None] = {
    "normalize": False,
    "hidden_units": 128,
    "num_layers": 2,
    "vis_encode_type": "simple",
    "goal_conditioning_type": "hyper",
    "memory.memory_size": None,
    "memory.sequence_length": None,
}
SHAPE: dict[str, Setting | None] = _NETWORK | {"trainer_type": "ppo", "shared_critic": False}
# The same for the networks of the further rewards, where a run has them.
SIDE_SHAPE = (
    *(f"{reward}.network_settings.{name}" for reward in ("curiosity", "gail", "rnd") for name in _NETWORK),
    *("gail.use_actions", "gail.use_vail"),
)
# The defaults of the settings that people tune.
USUAL = SHAPE | {
    "learning_rate": 3e-4,
    "learning_rate_schedule": "linear",
    "batch_size": 1024,
    "buffer_size": 10240,
    "beta": 5e-3,
    "epsilon": 0.2,
    "lambd": 0.95,
    "num_epoch": 3,
    "time_horizon": 64,
    "max_steps": 500_000,
    "extrinsic.gamma": 0.99,
    "extrinsic.strength": 1.0,
    "tau": 5e-3,
    "steps_per_update": 1.0,
    "init_entcoef": 1.0,
}
USUAL_IN_SAC = {"learning_rate_schedule": "constant", "batch_size": 128, "buffer_size": 50_000}


def value_of(key: str, text: str, kind: Kind) -> Setting:
    """Parse a setting's value. Raises ConfigError."""
    if kind is str and text:
        return text
    if kind is bool and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if isinstance(kind, tuple) and text.lower() in kind:
        return text.lower()
    if kind in (int, float):
        with suppress(ValueError):
            # `compare` shows a large number as 500k or 10M.
            number = float(text[:-1] + {"k": "e3", "M": "e6", "B": "e9"}.get(text[-1:], text[-1:]))
            if 0 <= number < math.inf and (kind is float or number.is_integer()):
                return number if kind is float else int(number)
    words: dict[Kind, str] = {int: "a whole number, 0 or more", float: "a number, 0 or more, such as 0.2 or 1e-4"}
    words |= {bool: "true or false", str: "a value"}
    wanted = " or ".join(kind) if isinstance(kind, tuple) else words[kind]
    raise ConfigError(f"--set {key}: '{text}' does not fit. Give {wanted}")


class PrivateYaml:
    """The trainer's YAML with changes, in memory."""

    def __init__(self, file: str | None) -> None:
        """With no file, the trainer gives every behavior its defaults. Raises ConfigError."""
        self.document = self._original = read_yaml(file) if file else {"default_settings": {}}
        self._file = file

    @property
    def is_changed(self) -> bool:
        return self.document != self._original

    def is_edited(self) -> bool:
        """Whether the user's file no longer says what it said when it was read."""
        try:
            return self._file is not None and read_yaml(self._file) != self._original
        except ConfigError:
            return True

    def switches_on(self, switch: str) -> bool:
        """Whether it stands in for a flag of the trainer, such as `resume` or `inference`."""
        return bool(self._at(("checkpoint_settings", switch)))

    def switch_off(self, switch: str) -> None:
        self._put(("checkpoint_settings", switch), value=False)

    @property
    def behaviors(self) -> list[str]:
        return [*map(str, self._table(("behaviors",)))]

    def text(self) -> str:
        """The YAML as ASCII text, which reads the same in every locale."""
        return yaml.safe_dump(self.document, sort_keys=False, width=1 << 20)

    def learning_rate(self, behavior: str) -> float:
        return float(self.value_or_default(behavior, "learning_rate"))

    def init_path(self, behavior: str) -> str:
        return str(self._in_force(self._part(behavior), ("init_path",)) or "")

    def value(self, behavior: str, name: str) -> Any:
        """What the behavior is given for a setting of PLACES, or None."""
        return self._in_force(self._part(behavior), PLACES[name].path)

    def value_or_default(self, behavior: str, name: str) -> Any:
        """What the behavior trains with, or None if it is not given and its default is not known here."""
        defaults = USUAL | (USUAL_IN_SAC if self._type_of(self._part(behavior)) == "sac" else {})
        return defaults.get(name) if (given := self.value(behavior, name)) is None else given

    def give(self, behavior: str, name: str, value: Setting) -> None:
        """Changes a setting of PLACES for one behavior."""
        self._change(self._part(behavior), PLACES[name].path, value)

    def lesson_judges(self) -> dict[str, str]:
        """For each curriculum's parameter, the behavior whose results move it to its next lesson."""
        judges: dict[str, str] = {}
        for parameter in self._table(("environment_parameters",)):
            lessons = self._at(("environment_parameters", parameter, "curriculum"))
            with suppress(TypeError, LookupError):
                judges[str(parameter)] = str(lessons[0]["completion_criteria"]["behavior"])
        return judges

    def set(self, assignment: str, trained: Collection[str] = ()) -> tuple[str | None, str, Setting]:
        """Takes `KEY=VALUE` or `Behavior.KEY=VALUE`, and gives those three. Raises ConfigError.

        `trained` are the behaviors that the run is known to have.
        """
        key, found, text = map(str.strip, assignment.partition("="))
        if not found:
            raise ConfigError(f"--set {assignment}: write it as KEY=VALUE, such as learning_rate=1e-4")
        if key.startswith(PARAMETER) or (key in self._table(PARAMETERS) and key not in PLACES):
            return None, *self._set_parameter(key, text)
        behavior, place = self._find(key, trained)
        name = name_of(place.path)
        value = self._trainer_type(key, text) if name == "trainer_type" else value_of(key, text, place.kind)
        parts = [self._part(behavior)] if behavior else [*self._parts()]
        fitting = [part for part in parts if self._fits(part, place)]
        if not fitting:
            only = f"only {' and '.join(place.trainers)} have it" if parts else "the YAML has no behaviors"
            raise ConfigError(f"--set {key}: {only}")
        if not behavior and not (fitting := [part for part in fitting if not self._turns_off(part, place.path[:-1])]):
            raise ConfigError(f"--set {key}: the YAML turns that off with `null`. To turn it on, name the behavior too")
        # A change to one behavior's curiosity or self-play must not turn it on for the others.
        having = [part for part in fitting if self._in_force(part, place.path[:-1]) is not None]
        for part in having if having and "." in name and not name.startswith("extrinsic.") else fitting:
            self._change(part, place.path, value)
        if name == "trainer_type":
            self._refuse_foreign_hyperparameters(key)
        return behavior, name, value

    def start_from(self, models: Mapping[str, str]) -> None:
        """Name the weights from which a resume starts.

        For a resume. Any other `init_path` goes, since it would roll its behavior back.
        """
        for part in [*self._parts()]:
            if self._table(part).get("init_path"):
                self._put(part, {key: value for key, value in self._table(part).items() if key != "init_path"})
        for behavior, model in models.items():
            self._put((*self._part(behavior), "init_path"), model)

    def _set_parameter(self, key: str, text: str) -> tuple[str, Setting]:
        """Gives one of the `environment_parameters` a constant. Only the game knows which there are."""
        name = key.removeprefix(PARAMETER)
        lessons = self._at((*PARAMETERS, name, "curriculum"))
        if isinstance(lessons, list) and len(lessons) > 1:  # A resume would look for a lesson that is gone.
            raise ConfigError(f"--set {key}: it has a curriculum, which one value cannot replace. Change the YAML")
        with suppress(ValueError):
            if name and math.isfinite(value := float(text)):
                self._put((*PARAMETERS, name), value)
                return PARAMETER + name, value
        raise ConfigError(f"--set {key}: write it as {PARAMETER}NAME=NUMBER")

    def _find(self, key: str, trained: Collection[str]) -> tuple[str | None, Place]:
        places = {name_of(place.path): place for place in self._own_places()} | PLACES
        spelled = places | {".".join(place.path): place for place in places.values()}
        known = [*dict.fromkeys([*trained, *self.behaviors])]
        if key in spelled:
            return None, spelled[key]
        for behavior in known:
            if key.startswith(f"{behavior}.") and (place := spelled.get(key[len(behavior) + 1 :])):
                return behavior, place
        behavior, _, name = key.partition(".")
        names = [
            *places,
            *FLAGS,
            *map(str, self._table(PARAMETERS)),
            *(f"{each}.{name}" for each in known for name in places if "." in key),
        ]
        # Under `default_settings`, only the game knows which behaviors there are.
        is_open = self._at(DEFAULTS) is not None and not trained
        if is_open and behavior and name in spelled and not get_close_matches(key, names, 1, 0.93):
            return behavior, spelled[name]
        nearest = [name for name in places if name.endswith(f".{key}")] or get_close_matches(key, names, 3, 0)
        raise ConfigError(f"--set {key}: the trainer has no such setting. The nearest are {', '.join(nearest[:4])}")

    def _trainer_type(self, key: str, text: str) -> Setting:
        """A plugin's trainer is known only if the YAML names it."""
        own = [*map(self._type_of, self._parts())]
        return text if text in own else value_of(key, text, TRAINERS)

    def _type_of(self, part: Path) -> str:
        return str(self._in_force(part, ("trainer_type",)) or "ppo")

    def _refuse_foreign_hyperparameters(self, key: str) -> None:
        """A behavior inherits every hyperparameter of the trainer type of `default_settings`, written there or not."""
        inherited = self._type_of(DEFAULTS) if self._at(DEFAULTS) is not None else None
        for part in self._parts():
            for name, place in PLACES.items():
                is_given = inherited in place.trainers or self._at((*part, *place.path)) is not None
                if is_given and not self._fits(part, place):
                    source = "default_settings" if self._at((*part, *place.path)) is None else part[-1]
                    raise ConfigError(
                        f"--set {key}: {self._type_of(part)} has no {name}, which it would get from {source}. "
                        "Write a YAML for that trainer"
                    )

    def _own_places(self) -> Iterator[Place]:
        """A plugin's trainer, or another release, has hyperparameters of its own."""
        for part in self._parts():
            for key, value in self._table((*part, "hyperparameters")).items():
                yield Place(("hyperparameters", str(key)), type(value) if type(value) in (bool, int, float) else str)

    def _fits(self, part: Path, place: Place) -> bool:
        trainer = self._type_of(part)
        if name_of(place.path) not in PLACES:
            return self._in_force(part, place.path) is not None
        return not place.trainers or trainer in place.trainers or trainer not in TRAINERS

    def _change(self, part: Path, path: Path, value: Setting) -> None:
        if path[0] == "hyperparameters" and not self._in_force(part, ("trainer_type",)):
            self._put((*part, "trainer_type"), "ppo")  # The trainer takes no hyperparameters without it.
        if path[0] == "reward_signals" and not self._in_force(part, path[:1]):
            self._put((*part, "reward_signals", "extrinsic"), {})  # Or the game's own reward would be dropped.
        self._put((*part, *path), value)

    def _parts(self) -> Iterator[Path]:
        if self._at(DEFAULTS) is not None:
            yield DEFAULTS
        yield from map(self._part, self.behaviors)

    def _part(self, behavior: str) -> Path:
        """YAML reads a name such as 2048 as a number."""
        return "behaviors", next((key for key in self._table(("behaviors",)) if str(key) == behavior), behavior)

    def _in_force(self, part: Path, path: Path) -> Any:
        own = self._at((*part, *path))
        return self._at((*DEFAULTS, *path)) if own is None and not self._turns_off(part, path) else own

    def _turns_off(self, part: Path, path: Path) -> bool:
        """Whether it has an explicit `null` on this path, which wins over `default_settings`."""
        return any(self._table((*part, *path[:at])).get(key, ...) is None for at, key in enumerate(path))

    def _at(self, path: Path) -> Any:
        return self._table(path[:-1]).get(path[-1]) if path else self.document

    def _table(self, path: Path) -> dict[Any, Any]:
        return found if isinstance(found := self._at(path), dict) else {}

    def _put(self, path: Path, value: Any) -> None:
        """Each table on the way is copied, since behaviors can share one through an anchor."""
        if path:
            self._put(path[:-1], self._table(path[:-1]) | {path[-1]: value})
        else:
            self.document = value
