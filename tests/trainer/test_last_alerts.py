"""A service that is down when `run` ends."""

import sys

from support.command import wait_for
from support.trainers import LEARN


def failing(home, hook, name):
    home.config.write_text(f'[[destination]]\nurl = "{hook.url}"')
    return ["run", "--config", home.config, "--", *LEARN, "--run-id", name, "--first", f"raise OSError('{name} broke')"]


def test_one_process_stays_behind_for_all_runs_sends_their_endings_and_exits(home, hook):
    hook.status = 503
    for name in ("one", "two"):  # It returns only when nothing holds its pipes.
        assert "A process in the background" in home.run(*failing(home, hook, name), code=1).err
    wait_for(lambda: len(home.left_behind()) == 1)
    [process] = home.left_behind()
    assert "s3cret" not in str(process.cmdline()) and (sys.platform == "win32" or process.terminal() is None)
    hook.status = 200
    wait_for(lambda: not home.left_behind(), 90)
    assert [len(hook.about(f"{name} broke")) for name in ("one", "two")] == [1, 1]


def test_a_job_that_would_kill_that_process_waits_for_the_service(home, hook):
    hook.status, home.env["SLURM_JOB_ID"] = 503, "7"
    running = home.start(*failing(home, hook, "job"))
    wait_for(lambda: running.said("Waiting up to 600 s") and len(hook.requests) > 2)
    assert running.process.poll() is None
    hook.status = 200
    assert running.ended() == 1 and hook.about("job broke") and not home.left_behind()
