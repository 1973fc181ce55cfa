"""Brings a run's record in line with the models that another monitor has kept of it, such as an earlier Slurm job's."""

import os

from ..tracking.lifecycle.going_back import shelve
from ..tracking.measure.checkpoints import adopt
from ..tracking.state import Run
from .keeper import Keeper, as_checkpoint
from .kept_models import kept_in


def adopt_kept_models(keeper: Keeper, run: Run) -> None:
    _go_on_where_it_was_kept(keeper, run)
    for behavior in run.behaviors.values():
        seen = set()
        while (place := keeper.place(run.lineage, behavior.name, behavior.shelf)) and place not in seen:
            seen.add(place)
            for model, description in kept_in(place).items():
                kept = as_checkpoint(behavior, model, description)
                if description and behavior.has_abandoned(kept):
                    shelve(behavior, kept)
                elif kept.score is not None:
                    adopt(behavior, kept)


def _go_on_where_it_was_kept(keeper: Keeper, run: Run) -> None:
    """The folder of a run's kept models is named after its path, which changes when the run is moved."""
    place = keeper.place(run.lineage, "")
    if not (place and run.lineage) or place.parent.is_dir():
        return
    for folder in sorted(place.parents[1].glob("*/*/")):
        for description in filter(None, kept_in(folder).values()):
            has_moved = not os.path.exists(description.path) or os.path.realpath(description.path) == run.path
            if has_moved and description.is_of(run):
                run.lineage = f"{run.lineage.rpartition('/')[0]}/{folder.parent.name}"
                return
