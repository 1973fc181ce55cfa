"""One behavior of one run as a ranking sees it: how good its model is, and how it was set up."""

import re
from typing import Literal, NamedTuple

from ..results.run_setup import PARAMETER, RUN_SETTINGS, Start
from ..tracking.facts import Setting
from ..tracking.measure.ranking import Measurement
from .summary import BehaviorSummary, RunSummary

WHOLE_RUN = 10  # With the trainer's default settings, a whole run has this many summaries.
SUMMARY_FREQ = 50_000  # The trainer's default.
FIRST_SUMMARIES = 5  # A curve that begins later has lost its start.

Flaw = Literal["no_model", "untrained"]


class Worth(NamedTuple):
    """How good the model is that a run has to ship, in the metric's own sign."""

    score: float
    error: float  # The standard error.
    flaw: Flaw | None = None  # Why it has none to ship.


class Contender(NamedTuple):
    """One behavior of one run, as a ranking sees it."""

    run: RunSummary
    behavior: BehaviorSummary

    @property
    def best(self) -> float | None:
        return self.behavior.standing.best

    @property
    def sign(self) -> int:
        return 1 if self.behavior.standing.goal == "max" else -1

    @property
    def measured(self) -> Measurement | None:
        """What its model to use scored when it was played."""
        return self.behavior.model.checkpoint.measured if self.behavior.model else None

    @property
    def worth(self) -> Worth:
        """The one source of a ranking's scores and errors.

        A measured score comes first. Otherwise, a run that still trains will save a model at its level, and one with
        no model is given the score that it once had.
        """
        if measured := self.measured:
            return Worth(measured.score, measured.error)
        behavior, standing = self.behavior, self.behavior.standing
        scores = [behavior.model.checkpoint.score] if behavior.model else []
        if self.run.state == "running" and not standing.poisoned and standing.verdict != "no_episodes":
            scores.append(behavior.level)
        score = max((each for each in scores if each is not None), key=lambda each: self.sign * each, default=None)
        flaw: Flaw | None = None
        if score is None:
            score, flaw = behavior.lost.score if behavior.lost else behavior.level or 0.0, "no_model"
        if standing.verdict == "never_learned" or (standing.model_flaw == "untrained" and score in scores[:1]):
            flaw = "untrained"
        return Worth(score, behavior.best_error, flaw)

    @property
    def merit(self) -> float:
        """Its score, with the sign that makes higher better."""
        return self.sign * self.worth.score

    @property
    def gain(self) -> float:
        """From its first level to its best."""
        return abs((self.best or 0.0) - (self.behavior.first or 0.0))

    @property
    def start(self) -> Start | None:
        """What it scored untrained. None if it began from a model, never scored, or its first summaries are gone."""
        beginning, metric = self.behavior.beginning, self.behavior.standing.metric
        start = beginning.starts.get(metric or "")
        gap = self.behavior.settings.get("summary_freq")
        is_first = start and start.step <= FIRST_SUMMARIES * (gap if isinstance(gap, int) else SUMMARY_FREQ)
        has_scored = not self.behavior.blank and not (beginning.team and metric == "reward")
        return start if is_first and has_scored and not self.began_from and not self.only_played else None

    @property
    def only_played(self) -> bool:
        return bool(self.run.setup and self.run.setup.only_played)

    @property
    def too_short(self) -> bool:
        """Say whether it is too short to rank.

        It has too few summaries or episodes, or is so young that it has no verdict.
        """
        return self.behavior.too_short or (self.behavior.standing.too_early and self.behavior.summaries < WHOLE_RUN)

    @property
    def nearly(self) -> tuple[int | None, float | None]:
        """The steps and the seconds to 90% of its gain. While it is still gaining, nobody knows what that is."""
        gaining = self.run.state == "running" and self.behavior.standing.verdict in (None, "improving")
        return (None, None) if gaining or self.too_short else (self.behavior.nearly_step, self.behavior.nearly_seconds)

    @property
    def settings(self) -> dict[str, Setting | None]:
        """Its behavior's settings, and those of the whole run, such as `num_envs`."""
        return {**self.behavior.settings, **(self.run.setup.settings if self.run.setup else {})}

    def knows(self, setting: str) -> bool:
        """Whether it has the file that would give this setting."""
        return bool(
            self.run.setup if setting in RUN_SETTINGS or setting.startswith(PARAMETER) else self.behavior.settings
        )

    @property
    def lessons(self) -> frozenset[tuple[str, int]]:
        """Its last lessons, without lesson 0, which the trainer also reports for a parameter with no curriculum."""
        return frozenset(item for item in self.behavior.lessons.items() if item[1])

    @property
    def machine(self) -> str | None:
        """Where its last launch ran."""
        return self.run.found.host

    @property
    def began_from(self) -> str | None:
        """The run whose model it began with. A model that lay outside any run goes by its file's name."""
        path = self.behavior.beginning.init_path
        if path is None:
            return self.run.setup.initialize_from if self.run.setup else None
        parts = re.split(r"[\\/]+", path)
        folders = parts[:-1] if path.endswith(".pt") else parts  # Old releases name the behavior's folder.
        if len(folders) < 2 or folders[-1] != self.behavior.standing.name:
            return parts[-1]
        # A run's id can hold slashes, so all that follows `results` belongs to it.
        return "/".join(["", *folders[:-1]]).rpartition("/results/")[2] if "results" in folders[:-2] else folders[-2]
