"""The connection to Redis, and how Celery is set up on it."""

import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any

from kombu.exceptions import OperationalError
from redis import Redis, RedisError
from redis.backoff import ConstantBackoff
from redis.retry import Retry

from sitecrawl.errors import SitecrawlError, UsageError

QUEUE = "sitecrawl"
TASK = "sitecrawl.step"
OUTAGES = (RedisError, OperationalError)
TIMEOUTS: dict[str, Any] = {"socket_connect_timeout": 4, "socket_timeout": 30}
DAY = 86_400
# Under kombu's usual names, our workers would redeliver the running tasks of any other app in the database.
OWN_KEYS = {f"{name}_key": f"sitecrawl:{name}" for name in ("unacked", "unacked_index", "unacked_mutex")}
CERT_REQS = re.compile(r"(?<=[?&]ssl_cert_reqs=)(?:CERT_)?([^&]*)", re.IGNORECASE)


class BrokerError(SitecrawlError):
    """Redis cannot be reached, or refuses a command."""


class Broker:
    def __init__(self, uri: str) -> None:
        self.location = re.sub(r"(?<=://).*@", "", uri).partition("?")[0]  # without secrets, for messages
        # Celery's docs write CERT_REQUIRED, but redis-py takes only "required". Celery takes both.
        self.uri = uri = CERT_REQS.sub(lambda found: found[1].lower(), uri)
        try:
            if re.search(r"://.*[/?#].*@", uri):  # a part of the password would be taken for the host
                raise ValueError
            self.redis = Redis.from_url(
                uri, decode_responses=True, retry=Retry(ConstantBackoff(0.1), 1), **TIMEOUTS
            )
            with self.reaching():
                self.redis.ping()
        except (ValueError, TypeError):
            raise UsageError(
                f"broker: cannot use the Redis URI {self.location}; check its host, port and options, "
                "and percent-encode the password"
            ) from None

    @cached_property
    def celery(self) -> Any:
        return _celery(self.uri)

    @contextmanager
    def reaching(self) -> Iterator[None]:
        try:
            yield
        except OUTAGES as error:
            raise BrokerError(f"cannot use the broker at {self.location}: {error}") from error

    def has_waiting_steps(self) -> bool:
        return bool(self.redis.llen(QUEUE))


@cache
def connect(uri: str) -> Broker:
    """One broker serves all the submissions of a process."""
    return Broker(uri)


def _celery(uri: str) -> Any:
    from celery import Celery  # type: ignore[import-untyped]  # slow to import, and a crawl needs only Redis

    app = Celery("sitecrawl", backend=uri, set_as_current=False)
    app.conf.update(
        broker_read_url=uri,  # unlike broker_url, these win over another application's CELERY_BROKER_URL
        broker_write_url=uri,
        broker_transport_options=TIMEOUTS | OWN_KEYS,
        broker_connection_max_retries=None,
        task_default_queue=QUEUE,
        # A step stays in Redis until it has ended, and a busy worker keeps none from an idle one.
        task_acks_late=True,
        task_reject_on_worker_lost=True,
        worker_disable_prefetch=True,
        worker_prefetch_multiplier=0,  # with a limit, an ack lost in an outage would idle the worker for good
        worker_enable_remote_control=False,
        result_expires=DAY,
        result_chord_expires=90 * DAY,  # a chord lasts as long as its slowest batch
    )
    if uri.startswith("rediss://") and "ssl_cert_reqs" not in uri:  # Celery would not check the certificate
        verified = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
        app.conf.update(broker_use_ssl=verified, redis_backend_use_ssl=verified)
    return app
