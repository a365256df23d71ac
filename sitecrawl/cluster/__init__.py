"""Runs on many machines: Celery on Redis hands out the steps, and MongoDB is the shared store."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from sitecrawl.config import Options
from sitecrawl.errors import MissingExtraError, UsageError
from sitecrawl.store import is_mongodb

if TYPE_CHECKING:
    from sitecrawl.cluster.submission import Submission as Submission


def check(options: Options) -> None:
    """Refuse options that name no usable cluster. Uses no network."""
    if not options.broker:
        raise UsageError("a cluster needs a broker: set SITECRAWL_BROKER or --broker to a redis:// URI")
    if not options.broker.startswith(("redis://", "rediss://")):
        raise UsageError("broker: must be a redis:// or rediss:// URI")
    if not is_mongodb(options.store_location):
        raise UsageError("workers cannot share SQLite: set SITECRAWL_STORE or --store to a mongodb:// URI")
    if not (find_spec("celery") and find_spec("redis")):
        raise MissingExtraError("A cluster", "cluster")


def submit(options: Options, trace: dict[str, str] | None = None) -> "Submission":
    """Take the site's lock and queue a run. `trace` holds the caller's traceparent and tracestate."""
    check(options)

    from sitecrawl.cluster.submission import enqueue

    return enqueue(options, trace or {})
