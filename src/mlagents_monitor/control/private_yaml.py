"""The trainer's YAML with changes, as a copy in memory. The user's file is only read."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

import yaml

from ..errors import ConfigError
from ..results.trainer_yaml import read_yaml
from ..tracking.facts import Setting
from .setting_names import FLAGS, PLACES, TRAINERS, Place, name_of, value_of

Path = tuple[Any, ...]
DEFAULTS = ("default_settings",)
DEFAULT_RATE = 3e-4


class PrivateYaml:
    def __init__(self, file: str | None) -> None:
        """With no file, the trainer gives every behavior its defaults. Raises ConfigError."""
        self._document = self._original = read_yaml(file) if file else {"default_settings": {}}
        self._file = file

    @property
    def is_changed(self) -> bool:
        return self._document != self._original

    def is_edited(self) -> bool:
        """Whether the user's file no longer says what it said when it was read."""
        try:
            return self._file is not None and read_yaml(self._file) != self._original
        except ConfigError:
            return True

    def switches_on(self, switch: str) -> bool:
        """Whether it stands in for a flag of the trainer, such as `resume` or `inference`."""
        return bool(self._at(("checkpoint_settings", switch)))

    @property
    def behaviors(self) -> list[str]:
        return [*map(str, self._table(("behaviors",)))]

    def text(self) -> str:
        """In ASCII, which reads the same in every locale."""
        return yaml.safe_dump(self._document, sort_keys=False, width=1 << 20)

    def learning_rate(self, behavior: str) -> float:
        return float(self._in_force(self._part(behavior), PLACES["learning_rate"].path) or DEFAULT_RATE)

    def init_path(self, behavior: str) -> str:
        return str(self._in_force(self._part(behavior), ("init_path",)) or "")

    def value(self, behavior: str, name: str) -> Any:
        """What the behavior is given for a setting of PLACES, or None."""
        return self._in_force(self._part(behavior), PLACES[name].path)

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
        """For a resume. Any other `init_path` goes, since it would roll its behavior back."""
        for part in [*self._parts()]:
            if self._table(part).get("init_path"):
                self._put(part, {key: value for key, value in self._table(part).items() if key != "init_path"})
        for behavior, model in models.items():
            self._put((*self._part(behavior), "init_path"), model)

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
        names = [*places, *FLAGS, *(f"{each}.{name}" for each in known for name in places if "." in key)]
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
        return self._table(path[:-1]).get(path[-1]) if path else self._document

    def _table(self, path: Path) -> dict[Any, Any]:
        return found if isinstance(found := self._at(path), dict) else {}

    def _put(self, path: Path, value: Any) -> None:
        """Each table on the way is copied, since behaviors can share one through an anchor."""
        if path:
            self._put(path[:-1], self._table(path[:-1]) | {path[-1]: value})
        else:
            self._document = value
