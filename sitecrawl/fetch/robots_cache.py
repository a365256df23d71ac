"""Each origin's robots.txt, downloaded once and kept for a day, as RFC 9309 has it."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from sitecrawl import urls
from sitecrawl.errors import FetchError
from sitecrawl.fetch.robots import Robots

# Gives a file's text, or None if the answer does not tell what it says, and the URL where it was found.
DownloadRobots = Callable[[str], Awaitable[tuple[str | None, str]]]

REFRESH_SECONDS = 24 * 3600  # section 2.4


@dataclass
class Reading:
    rules: Robots | FetchError  # an error if the file is unreachable
    text: str | None = None
    expires_at: float = math.inf


class RobotsCache:
    def __init__(
        self, user_agent: str, download: DownloadRobots, on_crawl_delay: Callable[[str, float], None]
    ) -> None:
        self._user_agent = user_agent
        self._download = download
        self._on_crawl_delay = on_crawl_delay
        self._readings: dict[str, Reading] = {}
        self._downloads: dict[str, asyncio.Task[None]] = {}

    async def load(self, origin: str) -> Robots | FetchError:
        """Every caller waits for the origin's one download."""
        reading = self._readings.get(origin)
        if reading is None or reading.expires_at < time.monotonic():
            if origin not in self._downloads:
                self._downloads[origin] = asyncio.create_task(self._read(origin))
            await asyncio.shield(self._downloads[origin])
        return self._readings[origin].rules

    async def rules_for(self, url: str) -> Robots:
        """Raises if the file is unreachable."""
        if isinstance(rules := await self.load(urls.origin(url)), FetchError):
            raise FetchError(rules.reason, str(rules))
        return rules

    def loaded(self, origin: str) -> Robots | FetchError | None:
        reading = self._readings.get(origin)
        return reading.rules if reading else None

    def texts(self) -> dict[str, str]:
        """The file of each origin that could be read."""
        return {origin: each.text for origin, each in self._readings.items() if each.text is not None}

    async def _read(self, origin: str) -> None:
        try:
            text, url = await self._download(f"{origin}/robots.txt")
        except FetchError as error:
            if error.reason not in ("private_address", "interrupted"):
                error = FetchError("robots_unreachable", f"{origin}/robots.txt: {error}")
            reading = self._readings.get(origin) or Reading(error)  # the last good copy outlasts an outage
        else:
            reading = Reading(rules := Robots(text or "", url, self._user_agent), text)
            if rules.crawl_delay:
                self._on_crawl_delay(urls.host(origin), rules.crawl_delay)
        finally:
            del self._downloads[origin]
        reading.expires_at = time.monotonic() + REFRESH_SECONDS
        self._readings[origin] = reading
