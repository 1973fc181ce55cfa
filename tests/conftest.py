import socket
from pathlib import Path

import pytest
from hypothesis import settings
from support.command import Home, idle_process
from support.watching import Watcher
from support.webhook import Webhook

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("quick")


@pytest.fixture
def data():
    return Path(__file__).parent / "data"


@pytest.fixture
def unstarted(tmp_path):
    watcher = Watcher(tmp_path)
    yield watcher
    watcher.close()


@pytest.fixture
def watcher(unstarted):
    return unstarted.start()


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path)
    yield home
    for running in home.running:
        running.kill()


@pytest.fixture
def hook():
    hook = Webhook()
    yield hook
    hook.close()


@pytest.fixture
def process():
    process = idle_process()
    process.identity = {"host": socket.gethostname(), "pid": process.pid}
    yield process
    process.kill()
    process.wait()
