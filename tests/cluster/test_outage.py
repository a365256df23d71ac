import threading

import pytest
from redis import Redis

from sitecrawl.cluster.broker import BrokerError
from tests import services
from tests.cluster.machines import Cluster, report_of
from tests.service.api import hold_back


def test_a_run_outlasts_a_restart_of_redis(tmp_path, website, mongodb_uri, monkeypatch):
    website.publish(["/a", "/b", "/c"])
    hold_back(website, "/b", gate := threading.Event())

    with (
        services.redis_server(tmp_path) as server,
        Cluster(tmp_path, f"redis://127.0.0.1:{server.port}/0", mongodb_uri) as cluster,
    ):
        cluster.start()
        submission = cluster.submit(website)
        services.wait_until(lambda: "/b" in website.fetched(), "the crawl")
        with Redis.from_url(cluster.broker) as redis:
            redis.save()
        server.stop()
        services.wait_until(lambda: "Cannot use the broker" in cluster.workers[0].log(), "the outage to show")
        assert submission.poll() is None
        monkeypatch.setattr("sitecrawl.cluster.submission.OUTAGE_SECONDS", 0)
        with pytest.raises(BrokerError):
            submission.poll()
        server.start()
        gate.set()

        assert report_of(submission)["reasons"] == {"stored": 3}
