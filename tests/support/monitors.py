"""This process as a running monitor, for the commands that look for one."""

import time
from contextlib import closing, contextmanager

from mlagents_monitor.daemon.state_folder import opened_state
from mlagents_monitor.watching.registry import register, unregister


@contextmanager
def registered(settings):
    with opened_state(settings.state_dir, as_watch=True) as database, closing(database):
        settings.claim_state()
        register(settings, database, time.time())
        try:
            yield database
        finally:
            unregister(database)
