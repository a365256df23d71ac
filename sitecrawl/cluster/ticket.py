"""What Redis holds of a submitted run, and the message that asks for a step of it. Neither has a secret."""

import json
from dataclasses import dataclass, field
from typing import Any

from redis.lock import Lock

from sitecrawl.cluster.broker import DAY, Broker
from sitecrawl.config import Options
from sitecrawl.report.webhook import without_private_text

LOCAL = {"out", "config", "browser_path", "sitemap_file"}  # paths mean nothing on another machine
LEAD = "lead"


@dataclass(frozen=True)
class Step:
    """One process's turn at a run.

    The lead discovers, fetches and finishes. When a host can keep several processes busy, the lead splits
    the frontier into batches, which only fetch, and comes back after the last of them.
    """

    token: str
    above: str = ""  # its part of the frontier, by position
    up_to: str = ""  # empty for the lead
    turn: int = 0
    failures: int = 0  # in a row
    memory: dict[str, Any] = field(default_factory=dict)  # what earlier turns learnt about the hosts

    @property
    def is_lead(self) -> bool:
        return not self.up_to


class Ticket:
    """A hash, named by the token of the site's lock.

    From the submitter: options, run, started_at, is_resumed, trace, and perhaps cancelled.
    From the workers: planned after discovery, checked, and at last ended and outcome.
    """

    def __init__(self, broker: Broker, token: str) -> None:
        self.broker = broker
        self.token = token
        self.key = f"sitecrawl:job:{token}"

    def create(self, options: Options, **facts: Any) -> None:
        # Secrets are left out of every dump.
        self.set(options=options.model_dump(mode="json", exclude=LOCAL, exclude_unset=True), **facts)

    def get(self, *names: str) -> list[Any]:
        return [value and json.loads(value) for value in self.broker.redis.hmget(self.key, names)]

    def set(self, **values: Any) -> None:
        self.broker.redis.hset(self.key, mapping={name: json.dumps(value) for name, value in values.items()})

    def add_checked(self, count: int) -> None:
        self.broker.redis.hincrby(self.key, "checked", count)

    def is_wanted(self) -> bool:
        run, *endings = self.get("run", "ended", "cancelled")
        return bool(run) and not any(endings)

    def end(self, outcome: dict[str, Any] | str) -> None:
        """Leave the report, or else why there is none. A later call does not replace it."""
        outcome = outcome if isinstance(outcome, str) else without_private_text(outcome)
        with self.broker.redis.pipeline() as commands:
            commands.hsetnx(self.key, "outcome", json.dumps(outcome))
            commands.hset(self.key, "ended", "true")
            commands.hdel(self.key, "options")
            commands.expire(self.key, 7 * DAY)
            commands.execute()

    def lock(self, name: str, seconds: float) -> Lock:
        return Lock(self.broker.redis, f"{self.key}:lock:{name}", seconds)

    def recall(self, name: str) -> Any:
        text = self.broker.redis.get(f"{self.key}:{name}")
        return text and json.loads(text)

    def keep_for_a_day(self, name: str, value: Any) -> None:
        self.broker.redis.set(f"{self.key}:{name}", json.dumps(value), ex=DAY)
