"""A URL on its way through a run: first a task, then a visit."""

from dataclasses import dataclass, field
from typing import Any

from sitecrawl.errors import FetchError
from sitecrawl.items import PageItem
from sitecrawl.store import Answer, Listing, Page

TEMPORARY = frozenset({302, 303, 307})
# Reasons that are evidence about a page, and not merely a failure to get it.
EVIDENCE = {"not_found": Answer.GONE, "noindex": Answer.NOINDEX, "robots_txt": Answer.FORBIDDEN}


@dataclass(slots=True)
class Task:
    """A URL to fetch, what the store knows of it, and how its download went."""

    listing: Listing
    known: Page | None = None  # the URL's own record or, if it redirects, its target's
    is_link_check: bool = False
    http_status: int = 0
    redirects: list[list[Any]] = field(default_factory=list)  # [status, URL led to]
    body_hash: str = ""
    size: int = 0  # of the body

    @property
    def url(self) -> str:
        return self.listing.url

    @property
    def is_diverted(self) -> bool:
        """Whether it led somewhere for now, as to a login page, which speaks only for itself."""
        return any(status in TEMPORARY for status, _ in self.redirects)


@dataclass(slots=True)
class Visit:
    """How a task ended."""

    task: Task
    reason: str
    detail: str = ""
    answer: Page | None = None  # of the URL where redirects ended; None if there was no usable one
    not_modified: bool = False  # the answer is only a confirmation of the stored one
    links: dict[str, str] = field(default_factory=dict)  # of a page that is not stored, but leads on


def unsuccessful(task: Task, error: FetchError) -> Visit:
    """The visit of a URL that gave no page to store. Some of the reasons for that remove a stored one."""
    answer = EVIDENCE.get(error.reason)
    # Our scope's refusals end with the URL refused. Those of a project's own middleware prove nothing.
    if error.reason in ("host", "pattern") and task.redirects and str(error).endswith(task.redirects[-1][1]):
        answer = Answer.MOVED_AWAY
    if task.is_diverted and answer != Answer.GONE:
        answer = None
    return Visit(task, error.reason, str(error), Page(task.url, answer=answer) if answer else None)


def links_of_item(item: PageItem) -> dict[str, Any]:
    return {"links": item.links, "link_kinds": item.link_kinds}
