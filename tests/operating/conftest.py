import pytest

from tests.operating.receiver import Receiver


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server
