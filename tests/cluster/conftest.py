import itertools
import sys
import uuid

import pytest

from tests import services
from tests.cluster.machines import Cluster

collect_ignore_glob = [] if sys.platform == "linux" else ["test_*.py"]


@pytest.fixture(scope="package")
def new_cluster(tmp_path_factory, mongod):
    """Makes a cluster without workers, on databases of its own."""
    numbers = itertools.count()
    with services.redis_server(tmp_path_factory.mktemp("redis")) as redis:
        yield lambda: Cluster(
            tmp_path_factory.mktemp("cluster"),
            f"redis://127.0.0.1:{redis.port}/{next(numbers)}",
            f"mongodb://127.0.0.1:{mongod.port}/test_{uuid.uuid4().hex}",
        )


@pytest.fixture
def cluster(new_cluster):
    with new_cluster() as made:
        yield made
