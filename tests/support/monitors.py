"""This process as a running monitor, for the commands that look for one."""

import time
from contextlib import closing, contextmanager

from mlagents_monitor.daemon.state_folder import opened_state
from mlagents_monitor.watching.registry import register


@contextmanager
def registered(settings):
    with opened_state(settings.state_dir, settings.config_id, as_watch=True) as database, closing(database):
        register(settings, database, time.time())
        yield database
