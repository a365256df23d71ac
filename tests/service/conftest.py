import threading

import pytest

from tests.report.browsing import browser  # noqa: F401 (a fixture)
from tests.service.api import Api


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Api(tmp_path_factory.mktemp("api")) as server:
        yield server


@pytest.fixture
def gate():
    event = threading.Event()
    yield event
    event.set()
