"""Starts a Celery worker for the steps of runs."""

import logging
import os
import socket
import warnings

from celery import signals  # type: ignore[import-untyped]
from celery.exceptions import SecurityWarning  # type: ignore[import-untyped]

from sitecrawl.cluster import tasks
from sitecrawl.cluster.broker import Broker
from sitecrawl.cluster.forking import warm_up
from sitecrawl.cluster.keyring import Keyring
from sitecrawl.spiders.launch import ECHOES
from sitecrawl.store import open_store

logger = logging.getLogger(__name__)


def serve(keyring: Keyring, concurrency: int, redelivery: float) -> int:
    """Work until SIGTERM or Ctrl-C, which let the turns under way end. Return the exit code."""
    broker = Broker(keyring.own.broker or "")
    with open_store(keyring.own.store_location) as store:
        greeting = f"Ready: steps from {broker.location}, pages to {store.location}, {concurrency} at once"
    _set_up_logging()
    warm_up()
    tasks.register(broker, keyring, redelivery)
    broker.celery.conf.broker_transport_options |= {
        "visibility_timeout": redelivery,
        "unacked_restore_interval": redelivery / 8,
        "unacked_restore_throttle": 1,
        "unacked_mutex_expire": max(int(redelivery / 4), 1),  # a worker may die while it holds this
    }
    broker.celery.conf.update(
        worker_pool_start_method="fork", worker_cancel_long_running_tasks_on_connection_loss=False
    )
    signals.worker_ready.connect(lambda **_: logger.info(greeting), weak=False)
    worker = broker.celery.Worker(
        hostname=f"sitecrawl-{os.getpid()}@{socket.gethostname()}",
        concurrency=concurrency,
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )
    worker.start()
    return int(worker.exitcode or 0)


def _set_up_logging() -> None:
    signals.setup_logging.connect(lambda **_: None, weak=False)  # keeps Celery from doing it
    warnings.simplefilter("ignore", SecurityWarning)  # as root, it asks for a --uid flag that we lack
    handler = logging.StreamHandler()
    handler.addFilter(lambda record: record.levelno >= logging.WARNING or record.name.startswith("sitecrawl"))
    handler.addFilter(lambda record: not record.name.startswith(ECHOES))
    logging.basicConfig(format="%(asctime)s %(message)s", handlers=[handler], force=True)
    logging.getLogger("sitecrawl").setLevel(logging.INFO)
