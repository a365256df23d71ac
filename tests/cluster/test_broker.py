"""A Redis that others use too, or that speaks TLS."""

import asyncio
import os
import subprocess
import sys
import time

import pytest
import trustme
from celery import Celery
from redis import Redis

from sitecrawl.cluster.broker import Broker, BrokerError
from sitecrawl.cluster.pacing import SharedPacer
from sitecrawl.config import Options
from tests.cluster.machines import REDELIVERY_SECONDS, report_of
from tests.services import Service, free_port, program, wait_until
from tests.website import ROOT


def test_another_celery_apps_long_task_is_left_alone(cluster, website):
    website.publish(["/a"])
    command = [
        sys.executable,
        "-m",
        "celery",
        "-A",
        "tests.cluster.neighbour",
        "worker",
        "--pool=threads",
        "-c2",
    ]
    neighbour = subprocess.Popen(command, cwd=ROOT, env=os.environ | {"BROKER": cluster.broker})
    try:
        with Redis.from_url(cluster.broker) as redis:
            cluster.start()
            Celery(broker=cluster.broker, set_as_current=False).send_task("work")
            wait_until(lambda: redis.get("starts"), "the neighbour's task")
            overdue = time.monotonic() + 1.5 * REDELIVERY_SECONDS
            assert report_of(cluster.submit(website))["totalIngested"] == 1
            time.sleep(max(0, overdue - time.monotonic()))

            assert (redis.get("starts"), redis.llen("celery"), redis.hlen("unacked")) == (b"1", 0, 1)
    finally:
        neighbour.kill()
        neighbour.wait()


@pytest.fixture(scope="module")
def tls_redis(tmp_path_factory):
    """Its URI, and the file of its authority."""
    folder, port, authority = tmp_path_factory.mktemp("tls"), free_port(), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem := folder / "own.pem")
    tls = ["--tls-port", port, "--tls-cert-file", pem, "--tls-key-file", pem, "--tls-auth-clients", "no"]
    with Service([program("redis-server"), "--port", 0, "--bind", "127.0.0.1", "--dir", folder, *tls], port):
        yield f"rediss://127.0.0.1:{port}/0", folder / "ca.pem"


@pytest.mark.parametrize(
    "query",
    [
        "ssl_cert_reqs=CERT_NONE",
        "ssl_cert_reqs=none",
        "ssl_ca_certs={}&ssl_cert_reqs=CERT_REQUIRED",
        "ssl_cert_reqs=required&ssl_ca_certs={}",
        "ssl_ca_certs={}",
    ],
)
def test_celerys_spelling_of_tls_options_serves_every_client(tls_redis, query):
    uri, authority = tls_redis
    broker = Broker(f"{uri}?{query.format(authority)}")
    with broker.celery.connection_for_write() as connection:
        assert connection.ensure_connection(max_retries=0).default_channel.client.ping()
    assert broker.celery.backend.client.ping()
    pacer = SharedPacer(broker, Options(), lambda: False, lambda _: False, pytest.fail)
    assert asyncio.run(pacer.claim(query, 0)) == 0


@pytest.mark.parametrize("query", ["", "?ssl_cert_reqs=CERT_REQUIRED"])
def test_an_unknown_certificate_is_refused(tls_redis, query):
    with pytest.raises(BrokerError, match="certificate"):
        Broker(tls_redis[0] + query)
