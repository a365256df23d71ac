"""What a converter takes and gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

Problem = Literal["soft_404", "challenge", "consent_wall", "unavailable", "empty_shell", "too_deep"]


class Payload(NamedTuple):
    """A response's body, with the options that shape its conversion."""

    body: bytes
    content_type: str
    url: str
    keep: Sequence[str] = ()
    remove: Sequence[str] = ()
    agent: str = "sitecrawl"


class Anchor(NamedTuple):
    """A place in the Markdown that a URL's fragment can name: a heading, an API entry, a PDF's page."""

    line: int  # counted from 0
    fragment: str  # without the #
    name: str = ""  # of a section that begins here without a heading, as an API entry does


@dataclass(frozen=True)  # slots would slow its pickling
class Extraction:
    """The content and metadata of a page. URLs are absolute, and what the page does not state is empty."""

    markdown: str = ""
    title: str = ""
    description: str = ""
    language: str = ""
    author: str = ""
    published: str = ""  # ISO 8601
    modified: str = ""
    canonicals: tuple[str, ...] = ()
    robots: str = ""
    refresh: str = ""  # the target of an immediate <meta http-equiv=refresh>
    hreflang: tuple[tuple[str, str], ...] = ()  # language and URL
    images: tuple[str, ...] = ()  # of the content
    links: tuple[str, ...] = ()  # of the whole page, on its own host
    problem: Problem | None = None  # why this response is not the page
    structured_data: tuple[Any, ...] = field(default=(), hash=False)  # its JSON-LD
    anchors: tuple[Anchor, ...] = ()
    # Kind and URL of what `links` does not say: "nofollow" for one of those that no link lets us follow,
    # "indirect" for one of them that only an image map or a <link>, such as rel=next, names,
    # "external" for a link to another host that may be followed, "frame" and "image".
    link_kinds: tuple[tuple[str, str], ...] = ()
    title_tag: str = ""  # these two as written, where title and description may come from Open Graph
    meta_description: str = ""
    googlebot: str = ""  # the robots directives for Googlebot alone

    @property
    def canonical(self) -> str:
        """The canonical URL, or "" if the page names none or several."""
        return self.canonicals[0] if len(self.canonicals) == 1 else ""


class Converter(Protocol):
    def __call__(self, payload: Payload, /) -> Extraction:
        """Raise a FetchError, with its reason, for a body that cannot become a page."""
