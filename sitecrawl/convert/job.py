"""One body's conversion, and the worker process that does them."""

import os
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NamedTuple

from sitecrawl.convert import Extraction, Payload, convert
from sitecrawl.convert.media import may_be_document
from sitecrawl.errors import FetchError, SitecrawlError
from sitecrawl.outcomes import Reason
from sitecrawl.system.processes import release_memory

LARGE_BYTES = 1_000_000  # converting a larger body takes enough memory to matter


class Failure(NamedTuple):
    """A FetchError, in a form that can be sent between processes."""

    reason: Reason
    message: str


def attempt(payload: Payload) -> Extraction | Failure:
    try:
        return convert(payload)
    except FetchError as error:
        return Failure(error.reason, str(error))
    except Exception as error:  # it fails this page and no other
        message = str(error) if isinstance(error, SitecrawlError) else repr(error)
        return Failure(Reason.PROCESSING_ERROR, message)


def serve(pool: Connection) -> None:
    """Answer payloads in order, each at once, so that the pool knows which one a crash was on."""
    if hasattr(os, "nice"):
        os.nice(5)  # the one process that downloads must never wait for a core
    with suppress(EOFError, ConnectionError):
        while True:
            pool.send(_answer(pool.recv()))


def _answer(payload: Payload) -> Extraction | Failure:
    result = attempt(payload)
    if len(payload.body) > LARGE_BYTES or may_be_document(payload.body):
        release_memory()  # or each worker would keep as much as its largest job took
    return result
