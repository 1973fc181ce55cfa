import json
import os
import shutil

import pytest
import structlog
from click.testing import CliRunner

from mlagents_monitor.cli import cli


@pytest.fixture
def ask(unstarted, monkeypatch):
    """Runs a command in this process, with the watcher's config and state folder, and gives its result."""
    folder = unstarted.folder
    monkeypatch.chdir(folder)
    monkeypatch.setenv("COLUMNS", "80")
    (folder / "config.toml").touch()

    def ask(*arguments, state="state"):
        stateful = [] if arguments[0] == "replay" else ["--state-dir", state]
        words = [*map(str, arguments), "--config", "config.toml", *stateful]
        return CliRunner().invoke(cli, words, catch_exceptions=False)

    def rows(*arguments, **options):
        lines = ask(*arguments, "--json", **options).stdout.splitlines()
        return [json.loads(line, parse_constant=pytest.fail) for line in lines if line.startswith("{")]

    ask.json = rows
    ask.prose = lambda *arguments, **options: " ".join(ask(*arguments, **options).output.split())
    logging = structlog.get_config()
    yield ask
    structlog.configure(**logging)  # A command sets it up for its own streams.


@pytest.fixture(scope="session")
def need():
    """These programs are slow to start and care nothing for the version of Python, so CI runs them once."""

    def need(*programs):
        for program in programs:
            if os.getenv("SKIP_BROWSER_AND_PROMETHEUS"):
                pytest.skip("SKIP_BROWSER_AND_PROMETHEUS is set")
            if not shutil.which(program):
                assert not os.getenv("REQUIRE_SERVERS"), f"{program} is not installed"
                pytest.skip(f"{program} is not installed")

    return need
