"""What every index holds, and what searches and syncs give back."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any, Literal

MAX_ERRORS = 20


@dataclass(frozen=True)
class Chunk:
    """One section of a page, or a part of a long one."""

    id: str
    url: str
    link: str  # the URL with its section's anchor
    title: str
    headings: list[str]
    position: int  # among the page's chunks, counted from 0
    text: str
    tags: list[str]
    metadata: dict[str, Any]


@dataclass(frozen=True)
class Hit(Chunk):
    stale: bool  # the last run could not confirm its page
    snippet: str  # one line of plain text
    score: float  # higher is better; comparable within one search only


@dataclass(frozen=True)
class ChunkChange(Chunk):
    """One step that brings a copy of a site's chunks up to date."""

    stale: bool
    op: Literal["upsert", "delete"]


@dataclass(frozen=True)
class SyncResult:
    """Counts of chunks, and the first errors."""

    written: int = 0
    deleted: int = 0
    failed: int = 0
    errors: list[str] = field(default_factory=list)

    def faults(self) -> list[str]:
        """Empty only if the index is in step."""
        return self.errors or (["some writes failed"] if self.failed else [])


def hash_of(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]
