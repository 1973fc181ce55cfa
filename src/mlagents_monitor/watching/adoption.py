"""Brings a run's record in line with the models that another monitor has kept of it, such as an earlier Slurm job's."""

from ..tracking.lifecycle.going_back import shelve
from ..tracking.measure.checkpoints import adopt
from ..tracking.state import Run
from .keeper import Keeper, as_checkpoint
from .kept_models import kept_in


def adopt_kept_models(keeper: Keeper, run: Run) -> None:
    keeper.take_over(run)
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
