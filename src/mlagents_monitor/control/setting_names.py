"""The settings that `--set` can change: their names, their types, and their places in the trainer's YAML.

They are those of ML-Agents 1.1.0. A name is as `compare` shows it, with no `hyperparameters.` or the like before it.
"""

import math
from contextlib import suppress
from typing import NamedTuple

from ..errors import ConfigError
from ..tracking.facts import Setting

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


def value_of(key: str, text: str, kind: Kind) -> Setting:
    """Raises ConfigError."""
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
