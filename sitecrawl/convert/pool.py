"""A pool in which a worker that dies or hangs fails one page. ProcessPoolExecutor would fail them all."""

import asyncio
import os
import pickle
import struct
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from typing import NamedTuple

from sitecrawl.convert import Extraction, Payload
from sitecrawl.convert.documents.limits import MAX_MEMORY_BYTES, markup_bytes
from sitecrawl.convert.job import LARGE_BYTES, Failure, attempt
from sitecrawl.convert.media import may_be_document
from sitecrawl.errors import ConverterLostError, FetchError
from sitecrawl.outcomes import Reason
from sitecrawl.system.processes import Child

# A tiny site is done before a process has started.
INLINE_PAGES, INLINE_BYTES = 30, 200_000
MAX_WORKERS = 16  # more than one crawler can keep busy
DEADLINE_SECONDS = 60  # many times what the largest page takes
DOCUMENT_SECONDS_PER_MB = 20  # on top of that: a megabyte of PDF can hold 500 pages
DOCUMENT_WEIGHT = 30  # a document takes about as long as HTML of so many times its size
# Converting takes many times a body's size in memory, so large bodies take turns.
MAX_LARGE_BYTES_AT_ONCE = 20_000_000
DOCUMENT_BULK = 2  # a document, or the XML in it, takes the memory of HTML of so many times its size
TAG_BULK = 100  # a tag takes the memory of so many bytes of text
LENGTH = struct.Struct("!i")  # what precedes each message of a worker's Connection


class Conversion(NamedTuple):
    answer: asyncio.Future[Extraction | Failure]
    weight: int  # the work that it is expected to be, in bytes of HTML
    deadline: float  # in seconds, from when its turn comes
    is_document: bool


class WorkerLostError(Exception):
    """`fate` says what became of the worker, and `was_its_turn` whether this conversion was running."""

    def __init__(self, fate: str, *, was_its_turn: bool) -> None:
        super().__init__(fate)
        self.was_its_turn = was_its_turn


class Worker:
    """A process with a queue of conversions, so that it never idles while the reactor is busy."""

    def __init__(self) -> None:
        self.is_alive = True
        self.backlog = 0  # the weight of its conversions
        self._queue: deque[Conversion] = deque()
        self._seconds = 0  # that the first conversion has taken so far
        self._loop = asyncio.get_running_loop()
        self._child = Child("sitecrawl.convert.job:serve")
        self._writer: asyncio.StreamWriter | None = None
        self._unsent: list[bytes] = []  # until the socket is ready
        self._reader = asyncio.create_task(self._read())
        self._clock = self._loop.call_later(1, self._tick)

    def submit(self, payload: Payload, is_document: bool) -> asyncio.Future[Extraction | Failure]:
        weight, deadline = len(payload.body) + 1, float(DEADLINE_SECONDS)
        if is_document:
            weight, deadline = weight * DOCUMENT_WEIGHT, deadline + weight / 1e6 * DOCUMENT_SECONDS_PER_MB
        message = pickle.dumps(payload, pickle.HIGHEST_PROTOCOL)
        self._unsent += LENGTH.pack(len(message)), message
        self._send()
        answer = self._loop.create_future()
        self._queue.append(Conversion(answer, weight, deadline, is_document))
        self.backlog += weight
        return answer

    async def close(self) -> None:
        self._end()
        for conversion in self._queue:
            conversion.answer.cancel()
        await asyncio.wait([self._reader])

    def _send(self) -> None:
        if self._writer and not self._writer.is_closing():
            self._writer.writelines(self._unsent)
            self._unsent = []

    async def _read(self) -> None:
        """Through a stream: a Connection would block the event loop whenever the worker is busy."""
        reader, self._writer = await asyncio.open_connection(sock=self._child.socket, limit=LARGE_BYTES)
        self._send()
        with closing(self._writer), suppress(EOFError, ConnectionError):
            while True:
                (size,) = LENGTH.unpack(await reader.readexactly(LENGTH.size))
                result = pickle.loads(await reader.readexactly(size))
                conversion = self._queue.popleft()
                self.backlog -= conversion.weight
                self._seconds = 0
                if not conversion.answer.done():
                    conversion.answer.set_result(result)
        self._end()
        is_overdue = self._queue and self._seconds > self._queue[0].deadline
        fate = f"hung for {self._seconds} seconds" if is_overdue else self._child.ending
        for position, conversion in enumerate(self._queue):
            if not conversion.answer.done():
                conversion.answer.set_exception(WorkerLostError(fate, was_its_turn=position == 0))

    def _tick(self) -> None:
        """Enforce the first conversion's limits. Time is counted in ticks, so a suspend costs none."""
        self._clock = self._loop.call_later(1, self._tick)
        if not self._queue:
            return
        conversion = self._queue[0]
        self._seconds += 1
        if conversion.is_document and self._child.resident_bytes > MAX_MEMORY_BYTES:
            if not conversion.answer.done():
                message = f"it takes over {MAX_MEMORY_BYTES:,} bytes of memory"
                conversion.answer.set_result(Failure(Reason.EXPANDS_TOO_FAR, message))
            self._end()
        elif self._seconds > conversion.deadline:
            self._end()

    def _end(self) -> None:
        self.is_alive = False
        self._clock.cancel()
        self._child.close()


class ConverterPool:
    def __init__(self, *, is_shared: bool = False) -> None:
        """A pool that crawls share converts nothing inline, where one bad page could hold up them all."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self._size = min(cores or 1, MAX_WORKERS)
        self._workers: list[Worker] = []
        self._pages = INLINE_PAGES if is_shared else 0
        self._large_bytes = 0  # with the workers now
        self._room = asyncio.Condition()

    def expect(self, pages: int) -> None:
        """With many pages to come, the workers start at once, and this process never loads the converter."""
        if pages > INLINE_PAGES:
            self._pages += INLINE_PAGES

    async def convert(self, payload: Payload) -> Extraction:
        """Raise a FetchError, with its reason, for a body that cannot become a page."""
        self._pages += 1
        size, is_document = len(payload.body), may_be_document(payload.body)
        if is_document:
            size = DOCUMENT_BULK * max(size, markup_bytes(payload.body))
        elif size > LARGE_BYTES:
            size = max(size, TAG_BULK * payload.body.count(b"<"))
        if size > LARGE_BYTES:
            async with self._room_for(size):
                result = await self._in_a_worker(payload, is_document)
        elif is_document or size > INLINE_BYTES or self._pages > INLINE_PAGES:
            result = await self._in_a_worker(payload, is_document)
        else:
            result = attempt(payload)
        if isinstance(result, Failure):
            raise FetchError(*result)
        return result

    async def close(self) -> None:
        await asyncio.gather(*(worker.close() for worker in self._workers))

    @asynccontextmanager
    async def _room_for(self, size: int) -> AsyncIterator[None]:
        """A body that is over the limit by itself goes alone."""
        async with self._room:
            await self._room.wait_for(lambda: self._large_bytes <= max(MAX_LARGE_BYTES_AT_ONCE - size, 0))
            self._large_bytes += size
        try:
            yield
        finally:
            self._large_bytes -= size
            async with self._room:
                self._room.notify_all()

    async def _in_a_worker(self, payload: Payload, is_document: bool) -> Extraction | Failure:
        chances = 2  # a worker may also be killed through no fault of its page
        while True:
            try:
                return await self._least_busy().submit(payload, is_document)
            except WorkerLostError as error:
                chances -= error.was_its_turn
                if not chances:
                    reason = Reason.DAMAGED if is_document else Reason.PROCESSING_ERROR
                    raise ConverterLostError(reason, f"the process that was converting it {error}") from None

    def _least_busy(self) -> Worker:
        self._workers = [worker for worker in self._workers if worker.is_alive]
        if len(self._workers) < self._size and all(worker.backlog for worker in self._workers):
            self._workers.append(Worker())
        return min(self._workers, key=lambda worker: worker.backlog)
