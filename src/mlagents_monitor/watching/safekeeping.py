"""Copies a run's best models at once, before a trainer is started that could delete them or save over them."""

import time
from functools import partial

from ..config import Settings
from ..results.discovery import list_run, locate
from .adoption import adopt_kept_models
from .follower import Follower
from .keeper import Keeper


def keep_best_models(folder: str, settings: Settings) -> str | None:
    """Keep the models to use of the run in `folder`, whether or not a monitor has seen it. Gives why that failed."""
    try:
        listing = list_run(location := locate(folder))
    except OSError:
        return None  # There is no such run yet.
    if not (listing.models and settings.best_folder):
        return None
    keeper, now = Keeper(settings.best_folder, settings.best_max_size, lambda *_: None), time.time()
    follower = Follower(location, settings, lambda *_: None, patient=False)
    follower.is_kept, follower.adopt_kept = keeper.has, partial(adopt_kept_models, keeper)
    follower.take_as_history(listing, now)
    follower.read_history(listing, now)
    follower.note_which_models_exist(listing)
    keeper.ask(follower.run)
    while keeper.step():
        pass
    return keeper.problems.pop()[1] if keeper.problems else None
