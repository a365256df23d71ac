import pytest

from sitecrawl.system import processes
from tests import forking


@pytest.fixture(autouse=True)
def _warm_children(monkeypatch):
    monkeypatch.setattr(processes, "subprocess", forking.SUBPROCESS)
