"""Commits visits in batches, off the reactor."""

import asyncio
from collections.abc import Awaitable, Callable

from sitecrawl.run.tasks import Visit

COMMIT_SECONDS = 0.25
MAX_WAITING_VISITS = 500
MAX_WAITING_CHARACTERS = 8_000_000


class Writer:
    def __init__(
        self, commit: Callable[[list[Visit]], Awaitable[None]], on_error: Callable[[Exception], None]
    ) -> None:
        self._commit = commit
        self._on_error = on_error
        self._visits: list[Visit] = []
        self._characters = 0
        self._is_broken = False
        self._writing = asyncio.Lock()
        self._timer: asyncio.Task[None] | None = None

    def add(self, visit: Visit) -> None:
        self._visits.append(visit)
        self._characters += len(visit.answer.markdown) + len(visit.answer.links) if visit.answer else 0
        self._timer = self._timer or asyncio.create_task(self._flush_soon())

    async def make_room(self) -> None:
        """Hold the caller back while the store lags behind."""
        if len(self._visits) >= MAX_WAITING_VISITS or self._characters >= MAX_WAITING_CHARACTERS:
            await self.flush()

    async def flush(self) -> None:
        async with self._writing:
            visits, self._visits, self._characters = self._visits, [], 0
            if visits and not self._is_broken:
                try:
                    await asyncio.shield(self._commit(visits))
                except Exception as error:
                    self._is_broken = True
                    self._on_error(error)

    async def _flush_soon(self) -> None:
        await asyncio.sleep(COMMIT_SECONDS)
        self._timer = None
        await self.flush()
