"""Runs a crawl in a child process, as Scrapy can run only one in a process's life."""

import asyncio
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from sitecrawl.config import Options
from sitecrawl.errors import Exit, SiteBusyError, SitecrawlError, UsageError
from sitecrawl.report.totals import bare_report
from sitecrawl.system.channels import Channel
from sitecrawl.system.processes import AsyncChild

Json = dict[str, Any]

GRACE_SECONDS = 5  # to wind down and report; a run that is killed after that resumes just as well
ERRORS = {kind.exit_code: kind for kind in (UsageError, SiteBusyError)}


@dataclass
class ChildCrawl:
    """One crawl. Setting `stop` winds it down, and so does cancelling the task that runs it."""

    arguments: Mapping[str, Any]  # the spider's
    settings: Mapping[str, Any] = field(default_factory=dict)  # Scrapy's
    environment: Mapping[str, str] | None = None  # None inherits ours
    on_message: Callable[[Json], None] = lambda _: None  # gets its progress and timings
    stop: asyncio.Event = field(default_factory=asyncio.Event)

    async def run(self) -> Json | None:
        """Return the report, or None if it was stopped before it had one. Raise if it has none otherwise."""
        target = f"{__name__}:{run_in_child.__name__}"
        with AsyncChild(target, dict(self.arguments), dict(self.settings), env=self.environment) as child:
            stopping = asyncio.create_task(self._stop_when_asked(child))
            try:
                last = await self._last_message(child)
            except asyncio.CancelledError:
                self.stop.set()
                await self._last_message(child)
                raise
            finally:
                stopping.cancel()
        if "error" in last:
            raise ERRORS.get(last["exitCode"], SitecrawlError)(last["error"])
        if not last.get("report") and not self.stop.is_set():
            raise SitecrawlError(f"the crawl's process {child.ending} without a report: repeat it to resume")
        return last.get("report")

    async def report(self, options: Options) -> Json:
        """Like `run`, but a crawl that ends without a report gets one too."""
        started_at = time.time()
        try:
            if not self.stop.is_set() and (report := await self.run()):
                return report
        except SitecrawlError as error:
            return failure_report(options, error, started_at)
        stopped = bare_report(options, "the run was stopped before it could report", started_at)
        return stopped | {"interrupted": True, "exitCode": int(Exit.PARTIAL)}

    async def _last_message(self, child: AsyncChild) -> Json:
        last: Json = {}
        async for last in child:
            self.on_message(last)
        return last

    async def _stop_when_asked(self, child: AsyncChild) -> None:
        await self.stop.wait()
        child.stop(GRACE_SECONDS)


def failure_report(options: Options, error: SitecrawlError, started_at: float) -> Json:
    return bare_report(options, str(error), started_at) | {"exitCode": int(error.exit_code)}


def run_in_child(parent: Channel, arguments: Json, settings: Json) -> int:
    from sitecrawl.spiders.child import crawl

    return crawl(arguments, parent.send, settings)
