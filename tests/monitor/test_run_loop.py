"""A loop that starts `run` again and again."""

import time
from contextlib import closing

from support.trainers import LEARN, OWN_CONSOLE

from mlagents_monitor.monitor.daemon import opened_state
from mlagents_monitor.store import Journal, Outbox
from mlagents_monitor.tracking.events import Event


def test_a_failure_that_was_told_twice_is_left_waiting_and_the_console_says_so(home, hook):
    home.config.write_text(f"[[destination]]\nname = 'hook'\nurl = '{hook.url}'")
    path, flags = str(home.results.resolve() / "worm"), ["--config", home.config, "--state-dir", home.state]
    with opened_state(home.state, as_watch=False) as database, closing(database):
        for seq, when in enumerate((time.time() - 120, time.time() - 60), 1):
            failure = Event(
                "ended_early", when, "worm", path, "", cause="crashed", error="OSError: no Unity", source=str(seq)
            )
            Journal(database).append(failure, ["hook"], when)
            Outbox(database).record("hook", [seq], when, None)
        trainer = [*LEARN, "--run-id", "worm", "--first", "raise OSError('no Unity')"]
        third = home.start("run", *flags, "--", *trainer, **OWN_CONSOLE)
        assert third.ended() == 1 and third.said("you have been told of it already") and not hook.requests
        assert Outbox(database).unsent() == {"hook": 1}
