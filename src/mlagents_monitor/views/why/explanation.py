"""All that `why` says of one behavior."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ...config import Settings
from ...messages.wording.commands import train_anew, train_on
from ...results.discovery import Listing, Location
from ...tracking.clues.clue import Clue
from ...tracking.state import ENDED
from ..comparison_entry import Entry
from ..overview import read_runs
from ..summary import BehaviorSummary, RunSummary, Summarizer
from .better_run import BetterRun, better_runs, runs_beside

Listed = list[tuple[Location, Listing]]


class Explanation(NamedTuple):
    run: RunSummary
    behavior: BehaviorSummary
    better: BetterRun | None


def explain(listed: Listed, runs: list[RunSummary], settings: Settings, now: float) -> list[Explanation]:
    """`runs` are the summaries of the `listed` ones. The runs beside them are read too, to compare with."""
    runs = [*runs, *_earlier_behaviors(listed, runs, settings, now)]
    entries = [Entry(run, behavior) for run in runs for behavior in run.behaviors]
    readings = read_runs(runs_beside(listed, settings), settings, now, "curves")
    others = [reading.summary for reading in readings if reading.summary]
    beside = [Entry(run, behavior) for run in others for behavior in run.behaviors]
    return [Explanation(*entry, better) for entry, better in zip(entries, better_runs(entries, beside), strict=True)]


def command(run: RunSummary, behavior: BehaviorSummary, clue: Clue) -> str | None:
    """The command that tries a clue's settings: in this run if they can change in mid-run, else in a new one."""
    if clue.name == "few_updates" and not clue.settings and behavior.model and run.state in ENDED:
        return train_on(run.found.path, run.found.command)
    if not (clue.settings and (clue.new_run or behavior.model)):
        return None
    whose = f"{behavior.standing.name}." if len(run.behaviors) > 1 else ""
    settings = {whose + name: value for name, value in clue.settings.items()}
    if clue.new_run:
        return train_anew(run.found.path, run.found.command, settings)
    return train_on(run.found.path, run.found.command, from_best=True, settings=settings)


def _earlier_behaviors(listed: Listed, runs: list[RunSummary], settings: Settings, now: float) -> Iterator[RunSummary]:
    """A summary has the behaviors of the last launch. Each other one that left curves gets a summary of its own."""
    present = {run.found.path: {behavior.standing.name for behavior in run.behaviors} for run in runs}
    for location, listing in listed:
        names = {name for name, _ in listing.event_files}
        for name in sorted(names - present.get(location.path, names)):
            files = {key: file for key, file in listing.event_files.items() if key[0] == name}
            # Its files have been read once already, and whatever is wrong with them has been said.
            summarizer = Summarizer(location, settings, lambda _path, _problem: None, "curves")
            with suppress(OSError):
                yield summarizer.summary(Listing(None, None, files, [], []), [], now)
