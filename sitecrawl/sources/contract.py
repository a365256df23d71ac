"""Sitemaps begin the frontier. A source adds to it, from what the answers so far lead to."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

from sitecrawl.config import Options
from sitecrawl.store import Listing, SiteStore
from sitecrawl.store.plan import Plan


@dataclass(frozen=True)
class Context:
    site: SiteStore
    run: int
    plan: Plan  # a source keeps its progress here, so that another process can carry on
    options: Options
    refusal: Callable[[str], str]  # why a URL is not to be fetched, or ""
    is_own_host: Callable[[str], bool]


class Source(Protocol):
    def __init__(self, context: Context) -> None: ...

    def leads(self) -> Iterable[Listing]:
        """Asked whenever the frontier has run dry, until no source adds to it.

        Each listing has a rank for its position, or else the reason why it is not to be fetched.
        """
