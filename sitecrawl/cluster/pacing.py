"""The pacer of a cluster: each host's next start, pause and open requests are kept in Redis."""

import itertools
import secrets
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import asdict
from typing import Any

from redis import RedisError
from redis.asyncio import Redis

from sitecrawl.cluster.broker import TIMEOUTS, Broker, BrokerError
from sitecrawl.config import Options
from sitecrawl.errors import StoppedError
from sitecrawl.fetch.pacing import Health, Pacer

SLOT_SECONDS = 5  # an open request's slot expires unless it is renewed, so a dead worker's are freed

# Every script goes by the clock of Redis, so those of the workers need not agree.
PRELUDE = f"""
local pace, slots, takers = KEYS[1], KEYS[2], KEYS[3]
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6
local function occupy(slot)
    redis.call('ZADD', slots, now + {SLOT_SECONDS}, slot)
    redis.call('EXPIRE', slots, {SLOT_SECONDS})
end
"""
CLAIM = """
local gap, limit, held = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local taker, slot = ARGV[4], ARGV[5]
local times = redis.call('HMGET', pace, 'last_start', 'paused_until')
local wait = math.max((times[1] or 0) + gap, tonumber(times[2] or 0)) - now
if wait > 0 then return tostring(wait) end

redis.call('ZADD', takers, now + 0.5, taker)
redis.call('EXPIRE', takers, 1)
redis.call('ZREMRANGEBYSCORE', takers, 0, now)
redis.call('ZREMRANGEBYSCORE', slots, 0, now)
-- Without shares, the crawl that frees a slot would always be the first to take it again.
local share = math.ceil(limit / redis.call('ZCARD', takers))
if held >= share or redis.call('ZCARD', slots) >= limit then return '0.01' end

occupy(slot)
redis.call('HSET', pace, 'last_start', now)
redis.call('EXPIRE', pace, 3600 + math.ceil(gap))
return '0'
"""
PAUSE = """
local paused_until = tonumber(redis.call('HGET', pace, 'paused_until') or 0)
redis.call('HSET', pace, 'paused_until', math.max(paused_until, now + ARGV[1]))
redis.call('EXPIRE', pace, 3600)
"""
RENEW = "for _, slot in ipairs(ARGV) do if redis.call('ZSCORE', slots, slot) then occupy(slot) end end"
RELEASE = "redis.call('ZREM', slots, ARGV[1])"


class SharedPacer(Pacer):
    def __init__(
        self,
        broker: Broker,
        options: Options,
        is_stopping: Callable[[], bool],
        is_put_off: Callable[[Mapping[str, Any]], bool],
        on_error: Callable[[Exception], None],
    ) -> None:
        """`is_put_off` tells by a request's meta whether it is left to the next turn."""
        super().__init__(options.throttle_milliseconds / 1000, options.max_concurrency, is_stopping)
        redis = self._redis = Redis.from_url(broker.uri, max_connections=2**16, **TIMEOUTS)
        self._scripts = {
            text: redis.register_script(PRELUDE + text) for text in (CLAIM, PAUSE, RENEW, RELEASE)
        }
        self._limit = options.max_concurrency
        self._is_put_off = is_put_off
        self._on_error = on_error
        self._name = secrets.token_hex(8)
        self._numbers = itertools.count()
        self._slots: dict[str, list[str]] = defaultdict(list)
        self._due: dict[str, float] = {}

    @asynccontextmanager
    async def turn(self, host: str, kind: str, meta: Mapping[str, Any]) -> AsyncIterator[None]:
        async with super().turn(host, kind, meta):
            try:
                yield
            finally:
                await self._run(RELEASE, host, self._slots[host].pop())

    def check(self, host: str, kind: str, meta: Mapping[str, Any]) -> None:
        if self._is_put_off(meta):
            raise StoppedError("the turn is over")
        super().check(host, kind, meta)

    async def close(self) -> None:
        await self._redis.aclose()

    async def claim(self, host: str, gap: float) -> float:
        slot, held = f"{self._name} {next(self._numbers)}", self._slots[host]
        wait = await self._run(CLAIM, host, gap, self._limit, len(held), self._name, slot)
        self._due[host] = time.monotonic() + wait
        if not wait:
            held.append(slot)
        return wait

    async def pause(self, host: str, seconds: float) -> None:
        await super().pause(host, seconds)
        await self._run(PAUSE, host, seconds)

    async def renew(self) -> None:
        for host, held in list(self._slots.items()):
            if held:
                await self._run(RENEW, host, *held)

    def longest_wait(self) -> float:
        """Seconds until every host that was asked for takes a request again."""
        return max(max(self._due.values(), default=0) - time.monotonic(), 0)

    def remember(self) -> dict[str, Any]:
        """What the hosts have said of their load, and shown of their health, for the next turn."""
        return {
            host: [pace.penalty, pace.asked_too_much, sorted(pace.given_up), asdict(pace.health["page"])]
            for host, pace in self.hosts.items()
        }

    def recall(self, memory: dict[str, Any]) -> None:
        for host, (penalty, asked_too_much, given_up, health) in memory.items():
            pace = self.hosts[host]
            pace.penalty, pace.asked_too_much, pace.given_up = penalty, asked_too_much, set(given_up)
            pace.health["page"] = Health(**health)

    async def _run(self, script: str, host: str, *arguments: str | float) -> float:
        keys = [f"sitecrawl:host:{host}:{part}" for part in ("pace", "slots", "takers")]
        try:
            return float(await self._scripts[script](keys, arguments) or 0)
        except RedisError as error:  # no fault of the page, which stays in the frontier
            self._on_error(BrokerError(f"cannot use the broker: {error}"))
            raise StoppedError("the broker is away") from error
