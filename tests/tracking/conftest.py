import pytest
from support.feeding import Feeder


@pytest.fixture
def feeder(tmp_path_factory):
    """Starts a run. It takes the arguments of Feeder."""
    return lambda *arguments, **settings: Feeder(tmp_path_factory.mktemp("results"), *arguments, **settings)
