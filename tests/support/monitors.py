"""This process as a running monitor, for the commands that look for one."""

import time
from contextlib import closing, contextmanager

from mlagents_monitor.monitor.daemon import opened_state
from mlagents_monitor.monitor.running import register


@contextmanager
def registered(settings):
    with opened_state(settings.state_dir, settings.config_id, as_watch=True) as database, closing(database):
        register(settings, database, time.time())
        yield database
