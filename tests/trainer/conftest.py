import pytest
from support.trainers import Trainers


@pytest.fixture(autouse=True)
def same_state_area(tmp_path, monkeypatch):
    """In this process and in the commands that it starts alike."""
    for variable in ("XDG_STATE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(variable, str(tmp_path / "xdg-state"))


@pytest.fixture
def trainers(tmp_path):
    trainers = Trainers(tmp_path)
    yield trainers
    trainers.close()
