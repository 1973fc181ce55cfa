"""Ranks the runs of one behavior, metric and game by their models, names the winner, and groups seeds."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from itertools import takewhile
from math import hypot
from statistics import fmean, stdev
from typing import Literal, NamedTuple, get_args

from ..results.run_setup import PARAMETER
from ..store.sweeps import Sweep, SweepRun, noted_sweeps
from ..text.numbers import metric_name
from ..tracking.facts import Setting
from .contender import Contender as Contender
from .contender import Flaw
from .games import Game, games
from .summary import RunSummary

LUCK = 1.2  # The best of five noisy scores lies about this many standard errors above the truth.
TIE = 2.5  # In standard errors.
SAME_LENGTH = 0.8  # Of two runs that trained about as long, the shorter has this share of the other's steps.

# These have little to do with how well a behavior learns, so they are shown last.
ROUTINE = ("max_steps", "summary_freq", "keep_checkpoints", "checkpoint_interval", "even_checkpoints", "threaded")

# Of a section that only some runs have, such as `curiosity`, one setting is enough.
SECTION_HEADS = (".strength", ".memory_size", ".save_steps")

# Why a run has no rank, in the order in which such runs are listed.
Unranked = Literal["no_model", "untrained", "only_played", "too_short", "never_scored", "no_curve"]
LISTED = (None, *get_args(Unranked))


class SeedGroup(NamedTuple):
    """Runs that differ only in their seed, as far as their files show."""

    label: str
    entries: list[Contender]
    mean: float
    spread: float  # The standard deviation of their best levels.
    chosen: bool  # They were meant as repeats: someone gave each a seed, or a sweep trained one of them again.


class Ranking:
    """The runs of one behavior and one metric, in order. `by_game` gives a ranking for each game among them.

    `entries` has every run: first the `winner`, then the other `ranked` ones, and then those with no rank.
    """

    def __init__(self, entries: list[Contender], game: Game | None = None, whole: "Ranking | None" = None) -> None:
        """The first entry gives the metric. A `game` is a part of the `whole`."""
        standing = self._standing = (whole.entries if whole else entries)[0].behavior.standing
        self.behavior, self.metric, self.goal = standing.label, standing.metric, standing.goal
        self.game, self.is_one_of_several = game or Game(1, entries, []), game is not None
        # The flaw that all the runs have, or a worse one. It costs no rank, so a project with no models has an order.
        flaws = (entry.worth.flaw for entry in entries if not self._unfit(entry))
        self.flaw: Flaw | None = whole.flaw if whole else min(flaws, key=LISTED.index, default=None)
        self.entries: list[Contender] = sorted(
            entries, key=lambda e: (LISTED.index(self.unranked(e)), -e.merit, e.run.name)
        )
        ranked = [entry for entry in self.entries if not self.unranked(entry)]
        # Models that were measured together played the same lesson, whichever they had reached.
        self.lessons_differ = len({e.lessons for e in ranked}) > 1 and not all(e.measured for e in ranked)
        has_winner = ranked and self.metric != "elo" and not self.lessons_differ and self.flaw != "untrained"
        self.winner = _winner(ranked) if has_winner else None
        self.entries.sort(key=lambda entry: entry is not self.winner)
        self.ranked = self.entries[: len(ranked)]
        self._names: dict[str, str] = (
            whole._names if whole else unique_names({entry.run.found.path: entry.run.name for entry in entries})
        )
        self.folder = _shared_folder(map(self.full_name, entries))
        self.sweeps: list[Sweep] = []  # Those that are told with it. Each is told with one ranking.
        self.sweep_runs: dict[str, tuple[Sweep, SweepRun]] = {}  # By the run's folder.

    def in_sweep(self, entry: Contender) -> tuple[Sweep, SweepRun] | None:
        return self.sweep_runs.get(os.path.normcase(entry.run.found.path))

    def by_game(self) -> "list[Ranking]":
        found = games(self.entries)
        return [Ranking(game.entries, game, self) for game in found] if len(found) > 1 else [self]

    def full_name(self, entry: Contender) -> str:
        return self._names[entry.run.found.path]

    def name(self, entry: Contender) -> str:
        """Its name without the `folder` that all the runs are in, which is shown once."""
        return self.full_name(entry)[len(self.folder) :]

    @property
    def title(self) -> str:
        if self.metric is None:
            return f"{self.behavior}, with no curve"
        lower = " (lower is better)" if self.goal == "min" else ""
        game = f", game {self.game.number}" if self.is_one_of_several else ""
        return f"{self.behavior}, by {metric_name(self._standing.metric)}{lower}{game}"

    def measures(self, entry: Contender) -> bool:
        """Whether it has a curve of this ranking's metric. A team that never scored has only its members' reward."""
        return entry.best is not None and entry.behavior.standing.metric == self.metric

    def unranked(self, entry: Contender) -> Unranked | None:
        flaw = entry.worth.flaw
        return self._unfit(entry) or (None if flaw == self.flaw else flaw)

    def _unfit(self, entry: Contender) -> Unranked | None:
        """Why its curve cannot speak for a model."""
        if entry.measured and entry.measured.metric == self.metric:
            return None
        if entry.best is None:
            return "no_curve"
        if entry.behavior.blank or not self.measures(entry):
            return "never_scored"
        return "only_played" if entry.only_played else "too_short" if entry.too_short else None

    @cached_property
    def tied(self) -> list[Contender]:
        """The runs that the winner does not clearly beat."""
        winner = self.winner
        return [entry for entry in self.ranked[1:] if self.are_close(winner, entry)] if winner else []

    def are_close(self, one: Contender, other: Contender) -> bool:
        """Whether chance could have put `one` above `other`."""
        if one.measured and other.measured:
            return other.merit >= one.merit - TIE * hypot(one.worth.error, other.worth.error)
        if self.metric == "elo" or self.unranked(one) or self.unranked(other) or one.lessons != other.lessons:
            return False
        return other.merit >= one.merit - TIE * one.worth.error

    @cached_property
    def has_measured(self) -> bool:
        return any(entry.measured for entry in self.ranked)

    @cached_property
    def machines_differ(self) -> bool:
        return len({entry.machine for entry in self.entries} - {None}) > 1

    @cached_property
    def _values(self) -> dict[str, Counter[Setting | None]]:
        known = [(entry, entry.settings) for entry in self.entries]
        names = dict.fromkeys(name for _, settings in known for name in settings)
        return {name: Counter(settings.get(name) for entry, settings in known if entry.knows(name)) for name in names}

    @cached_property
    def varied(self) -> list[str]:
        """The settings in which the runs differ. The most varied come first."""
        names = [name for name, values in self._values.items() if len(values) > 1]
        return sorted(names, key=lambda name: (name in ROUTINE, max(self._values[name].values())))

    @cached_property
    def usual(self) -> dict[str, Setting | None]:
        """The most common value of each varied setting that tells something.

        That a run lacks a setting mostly follows from another one. People get `began_from` in place of `init_path`.
        """
        telling = (name for name in self.varied if len(self._values[name].keys() - {None}) > 1 or _absence(name))
        return {name: self._values[name].most_common(1)[0][0] for name in telling if name != "init_path"}

    @property
    def same(self) -> int:
        """How many settings are the same in all the runs, of those that at least two runs give."""
        return sum(len(values) == 1 and values.total() > 1 for values in self._values.values())

    def differing(self, entry: Contender) -> dict[str, Setting | None]:
        """Its values of the varied settings, as far as its files give them."""
        settings = entry.settings
        return {name: settings.get(name) for name in self.varied if entry.knows(name)}

    def unusual(self, entry: Contender) -> dict[str, Setting | None]:
        """Its telling settings that differ from the usual ones. A section that it lacks is one, as `gail=none`."""
        own = {name: value for name, value in self.differing(entry).items() if value != self.usual.get(name, value)}
        pairs = ((_absence(name), "none") if value is None else (name, value) for name, value in own.items())
        return {name: value for name, value in pairs if name}

    def apart(self, entry: Contender) -> list[tuple[str, Setting | None, list[Setting | None]]]:
        """Its telling settings that at most half of the other runs share, the rarest first.

        Each has its name, this run's value, and the other values, the most common first.
        """
        found = []
        for name, own in self.differing(entry).items():
            values, label = self._values[name], _absence(name) if own is None else name
            if name in self.usual and label and (share := (values[own] - 1) / (values.total() - 1)) <= 0.5:
                others = [value for value, _ in values.most_common() if value != own]
                found.append(((name in ROUTINE, share), (label, own, others if label == name else [])))
        return [each for _, each in sorted(found, key=lambda pair: pair[0])]

    @cached_property
    def copies(self) -> list[list[Contender]]:
        return copies(self.entries)

    @cached_property
    def repeats(self) -> list[SeedGroup]:
        """Its groups of seeds. Copies count once, and ELOs have no mean, since each is on a scale of its own."""
        further = {id(entry) for group in self.copies for entry in group[1:]}
        fit = [e for e in self.entries if not self._unfit(e) and id(e) not in further and self.metric != "elo"]
        return seed_groups(fit, self._original)

    def _original(self, entry: Contender) -> tuple[str, str]:
        """The run that a sweep trains again in this one, or else this one."""
        found = self.in_sweep(entry)
        return (found[0].folder, found[1].again_of or found[1].name) if found else (entry.run.found.path, "")

    def repeats_of(self, entry: Contender) -> SeedGroup | None:
        return self._repeats_by_entry.get(id(entry))

    @cached_property
    def _repeats_by_entry(self) -> dict[int, SeedGroup]:
        return {id(entry): repeats for repeats in self.repeats for entry in repeats.entries}


def rankings(runs: list[RunSummary]) -> list[Ranking]:
    """Rank each behavior by each metric, in the order of their first runs. Those with no curve come last.

    Each game has a ranking of its own, the newest first.
    """
    groups = defaultdict(list)
    for run in runs:
        for behavior in run.behaviors:
            standing = behavior.standing
            groups[standing.name, standing.metric, standing.goal].append(Contender(run, behavior))
    # Until a team scores, its metric is the reward of its members. It belongs with the teams that did score.
    for (name, metric, _), entries in groups.items():
        if metric == "reward" and (scoring := groups.get((name, "group_reward", "max"))):
            scoring += [entry for entry in entries if entry.behavior.beginning.team]
            entries[:] = [entry for entry in entries if not entry.behavior.beginning.team]
    wholes = sorted(map(Ranking, filter(None, groups.values())), key=lambda ranking: ranking.metric is None)
    found = [ranking for whole in wholes for ranking in whole.by_game()]
    with suppress(ValueError):  # A damaged note leaves the runs to be compared as any others.
        _add_sweeps(found, noted_sweeps())
    return found


def _add_sweeps(found: list[Ranking], sweeps: list[Sweep]) -> None:
    """A sweep is told with a ranking of the behavior that it judged, and with that of its winner if there is one."""
    runs = {os.path.normcase(os.path.join(s.folder, run.name)): (s, run) for s in sweeps for run in s.runs}
    places: dict[str, list[tuple[bool, bool, int]]] = defaultdict(list)
    for at, ranking in enumerate(found if runs else ()):
        ranking.sweep_runs = runs
        for sweep, run in filter(None, map(ranking.in_sweep, ranking.entries)):
            places[sweep.folder].append((ranking.behavior != sweep.behavior, run.name != sweep.winner, at))
    for sweep in (sweep for sweep in sweeps if sweep.folder in places):
        found[min(places[sweep.folder])[-1]].sweeps.append(sweep)


def unique_names(names: dict[str, str]) -> dict[str, str]:
    """Each run's name, by its path. Where runs under different PATHs share one, their folders tell them apart."""
    if len(set(names.values())) == len(names):
        return names
    paths = {path: path.replace(os.sep, "/") for path in names}
    shared = len(_shared_folder(paths.values()))
    return {path: name[shared:] for path, name in paths.items()}


def _shared_folder(names: Iterable[str]) -> str:
    folders = zip(*(name.split("/")[:-1] for name in names), strict=False)
    return "".join(f"{parts[0]}/" for parts in takewhile(lambda parts: len(set(parts)) == 1, folders))


def _absence(setting: str) -> str:
    """What a run does without if it lacks this setting. Empty if another setting says that already."""
    if setting.startswith(PARAMETER) or setting == "env_path":
        return setting
    return setting.rpartition(".")[0] if setting.endswith(SECTION_HEADS) and setting.count(".") == 1 else ""


def seed_groups(entries: list[Contender], original: Callable[[Contender], object]) -> list[SeedGroup]:
    """Group runs that have a best level. The group with the best mean comes first.

    Runs with one `original` are seeds, however their curves differ.
    """

    def are_chosen(group: list[Contender]) -> bool:
        return all(entry.run.seed is not None for entry in group) or len(set(map(original, group))) == 1

    by_setup: dict[object, list[list[Contender]]] = defaultdict(list)
    for entry in entries:
        if entry.run.setup and entry.behavior.settings:
            key = frozenset(entry.settings.items()), entry.lessons, entry.began_from, entry.run.setup.game_options
            group = next((group for group in by_setup[key] if original(entry) in map(original, group)), None)
            group = group or next((group for group in by_setup[key] if _belongs(entry, group)), None)
            if group:
                group.append(entry)
            else:
                by_setup[key].append([entry])
    found = [(g, [entry.best or 0.0 for entry in g]) for groups in by_setup.values() for g in groups if len(g) > 1]
    found.sort(key=lambda item: -item[0][0].sign * fmean(item[1]))
    return [SeedGroup(_label(at), g, fmean(bests), stdev(bests), are_chosen(g)) for at, (g, bests) in enumerate(found)]


def copies(entries: list[Contender]) -> list[list[Contender]]:
    """The sets of runs that were copied from one folder. Each may have been trained further since."""
    alike = defaultdict(list)
    for entry in entries:
        alike[entry.behavior.beginning.fingerprint].append(entry)
    return [group for fingerprint, group in alike.items() if fingerprint and len(group) > 1]


def _began_apart(one: Contender, other: Contender) -> bool:
    """Whether their first levels lie far apart. In one game, two agents that begin alike score alike."""
    distance = abs((one.behavior.first or 0.0) - (other.behavior.first or 0.0))
    return distance > max(max(one.gain, other.gain) / 4, 2 * hypot(one.behavior.noise, other.behavior.noise))


def _belongs(entry: Contender, group: list[Contender]) -> bool:
    leader, seed = group[0], entry.run.seed
    if _began_apart(entry, leader):
        return False
    if seed is not None and leader.run.seed is not None:
        return all(seed != member.run.seed for member in group)
    # With no chosen seeds, the same settings mostly mean that someone changed the game and tried again.
    shorter, longer = sorted(each.behavior.standing.step for each in (entry, leader))
    distance = abs((entry.best or 0.0) - (leader.best or 0.0))
    by_chance = 2 * min(entry.behavior.noise, leader.behavior.noise)
    return shorter >= SAME_LENGTH * longer and distance <= max(max(entry.gain, leader.gain) / 2, by_chance)


def _label(number: int) -> str:
    """A to Z, then AA, as a spreadsheet names its columns."""
    return (_label(number // 26 - 1) if number >= 26 else "") + chr(ord("A") + number % 26)


def _winner(ranked: list[Contender]) -> Contender:
    """The run with the best model, unless that is an estimate, and another is clearly better without its luck."""

    def sure(entry: Contender) -> float:
        return entry.merit - LUCK * entry.worth.error

    if ranked[0].measured:
        return ranked[0]
    surest = max(ranked, key=sure)
    return next(e for e in ranked if sure(surest) - sure(e) <= min(e.worth.error, surest.worth.error) / 2)
