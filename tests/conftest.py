import signal
import socket
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from hypothesis import settings
from support.command import Home, idle_process
from support.watching import Watcher
from support.webhook import Webhook

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("quick")

# `nohup` and a script's `&` leave these signals ignored, and the processes that the tests start would inherit that.
# A handler is not inherited, so with one that does nothing they start as they do from a terminal.
for number in signal.Signals:
    if number.name in ("SIGINT", "SIGQUIT", "SIGHUP") and signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


@pytest.fixture(autouse=True)
def own_state_area(tmp_path_factory, monkeypatch):
    """No test sees the claims of another, or those of the user."""
    folder = tmp_path_factory.mktemp("state-area")
    for variable in ("XDG_STATE_HOME", "XDG_CACHE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(variable, str(folder))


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
    for process in home.left_behind():
        with suppress(psutil.Error):
            process.kill()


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
