import os
import signal

import pytest
from support.command import linux_only
from support.training import Clock, Trainer, rising


@linux_only("it holds the command up with a named pipe")
@pytest.mark.parametrize(
    ("command", "number", "code"),
    [
        (["report"], signal.SIGINT, 130),
        (["status"], signal.SIGTERM, 130),
        (["watch"], signal.SIGINT, 0),
    ],
)
def test_a_command_that_is_interrupted_does_not_claim_success(home, command, number, code):
    os.mkfifo(pipe := home.folder / "slow.toml")
    running = home.start(*command, "--config", pipe)
    with open(pipe, "w"):  # This returns once the command reads it.
        running.process.send_signal(number)
        assert running.ended() == code


def test_a_broken_config_does_not_block_status_best_or_why(home):
    Trainer(home.results / "worm", Clock()).launch().train(rising(10), 5).exit()
    home.config.write_text("[[destination]\nurl = 'json://secret@127.0.0.1'")
    for command in (["status"], ["best", "worm"], ["why", "worm"]):
        done = home.run(*command, "--config", home.config)
        assert "worm" in done.out and done.err.count("The config is not used") == 1 and "secret" not in done.err
