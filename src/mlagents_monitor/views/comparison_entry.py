"""One behavior of one run, as a comparison sees it."""

import re
from typing import NamedTuple

from ..results.run_setup import RUN_SETTINGS
from ..tracking.facts import Setting
from .summary import BehaviorSummary, RunSummary

# The highest of a few dozen noisy levels lies about this many standard errors above the truth.
LUCK = 2.5
WHOLE_RUN = 10  # With the trainer's default settings, a whole run has this many summaries.


class Entry(NamedTuple):
    run: RunSummary
    behavior: BehaviorSummary

    @property
    def best(self) -> float | None:
        return self.behavior.standing.best

    @property
    def sign(self) -> int:
        return 1 if self.behavior.standing.goal == "max" else -1

    @property
    def merit(self) -> float:
        """Its best level, with the sign that makes higher better."""
        return self.sign * (self.best or 0.0)

    @property
    def luck(self) -> float:
        """How much chance may have added to its best level."""
        return LUCK * self.behavior.best_error

    @property
    def sure_merit(self) -> float:
        """Its merit less the luck. A run that is still improving can count on its last level, which is no peak."""
        standing, sure = self.behavior.standing, self.merit - self.luck
        if standing.verdict == "improving" and standing.level is not None:
            return max(sure, self.sign * standing.level - self.behavior.best_error / 2)
        return sure

    @property
    def too_short(self) -> bool:
        """It has too few summaries or episodes, or is so young that it has no verdict."""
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
        return bool(self.run.setup if setting in RUN_SETTINGS else self.behavior.settings)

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
