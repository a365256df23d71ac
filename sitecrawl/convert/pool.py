"""A pool in which a worker that dies or hangs fails one page. ProcessPoolExecutor would fail them all."""

import asyncio
import os
import pickle
import sys
from collections import deque
from contextlib import suppress

from sitecrawl.convert import Extraction, Payload
from sitecrawl.convert.job import LENGTH, MARK, attempt
from sitecrawl.errors import FetchError

# A tiny site is done before a process has started.
INLINE_PAGES, INLINE_BYTES = 30, 200_000
MAX_WORKERS = 16  # more than one crawler can keep busy
DEADLINE_SECONDS = 60
# The path is handed over because under Scrapyd the project is an egg that only this process knows.
COMMAND = "import sys; sys.path[:] = sys.argv[1:]; from sitecrawl.convert.job import serve; serve()"


class WorkerLostError(Exception):
    def __init__(self, *, was_its_turn: bool) -> None:
        self.was_its_turn = was_its_turn


class Worker:
    """A process with a queue of jobs, so that it never idles while the reactor is busy."""

    def __init__(self) -> None:
        self.is_alive = True
        self.backlog = 0  # bytes
        self._waiting: deque[asyncio.Future[Extraction | str]] = deque()
        pipe = asyncio.subprocess.PIPE
        # In a session of its own, Ctrl-C reaches only the crawler, which then winds down in order.
        self._process = asyncio.ensure_future(
            asyncio.create_subprocess_exec(
                sys.executable,
                "-c",
                COMMAND,
                *sys.path,
                stdin=pipe,
                stdout=pipe,
                limit=2**22,
                start_new_session=True,
            )
        )
        self._reader = asyncio.create_task(self._read())

    async def run(self, job: Payload) -> Extraction | str:
        self.backlog += len(job.body) + 1
        try:
            process = await self._process
            assert process.stdin
            if not self.is_alive or process.stdin.is_closing():
                self.is_alive = False
                raise WorkerLostError(was_its_turn=not self._waiting)
            result: asyncio.Future[Extraction | str] = asyncio.Future()
            self._waiting.append(result)
            process.stdin.write(pickle.dumps(job))
            return await result
        finally:
            self.backlog -= len(job.body) + 1

    async def close(self) -> None:
        self._reader.cancel()
        with suppress(OSError):
            process = await self._process
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()

    async def _read(self) -> None:
        with suppress(OSError, TimeoutError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            output = (await self._process).stdout
            assert output
            while await self._answer_begins(output):
                async with asyncio.timeout(DEADLINE_SECONDS):
                    [length] = LENGTH.unpack(await output.readexactly(LENGTH.size))
                    result = pickle.loads(await output.readexactly(length))
                if not (waiter := self._waiting.popleft()).done():
                    waiter.set_result(result)
        self.is_alive = False
        for position, waiter in enumerate(self._waiting):
            if not waiter.done():
                waiter.set_exception(WorkerLostError(was_its_turn=position == 0))
        await self.close()

    async def _answer_begins(self, output: asyncio.StreamReader) -> bool:
        """False if the job at the head of the queue has outlasted a whole deadline."""
        while True:
            was_busy = bool(self._waiting)
            with suppress(TimeoutError):
                async with asyncio.timeout(DEADLINE_SECONDS):
                    return bool(await output.readuntil(MARK))
            if was_busy:
                return False


class ConverterPool:
    def __init__(self) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self._size = min(cores or 1, MAX_WORKERS)
        self._workers: list[Worker] = []
        self._jobs = 0

    async def convert(self, job: Payload) -> Extraction:
        self._jobs += 1
        is_tiny = self._jobs <= INLINE_PAGES and len(job.body) <= INLINE_BYTES
        result = attempt(job) if is_tiny else await self._in_a_worker(job)
        if isinstance(result, str):
            raise FetchError("processing_error", result)
        return result

    async def close(self) -> None:
        await asyncio.gather(*(worker.close() for worker in self._workers))

    async def _in_a_worker(self, job: Payload) -> Extraction | str:
        chances = 2  # a worker may also be killed through no fault of its page
        while chances:
            try:
                return await self._least_busy().run(job)
            except WorkerLostError as error:
                chances -= error.was_its_turn
        return "the extraction process died or hung on this page"

    def _least_busy(self) -> Worker:
        self._workers = [worker for worker in self._workers if worker.is_alive]
        if len(self._workers) < self._size and all(worker.backlog for worker in self._workers):
            self._workers.append(Worker())
        return min(self._workers, key=lambda worker: worker.backlog)
