"""From the bytes of a response to Markdown and metadata.

Importing this package is cheap: `convert` loads the converter for a kind of body when it first meets one.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from sitecrawl.convert.media import sniffed_kind
from sitecrawl.outcomes import Reason

VERSION = 5  # raise it when the same bytes give another result, so that stored pages are converted again
MODEL_FILE = files(__name__) / "html" / "model.json"


class Payload(NamedTuple):
    """A response's body, with the options that shape its conversion."""

    body: bytes
    content_type: str
    url: str
    keep: Sequence[str] = ()  # CSS selectors of the content
    remove: Sequence[str] = ()  # CSS selectors of what is never content
    agent: str = "sitecrawl"  # robots meta tags with this name apply to us
    fields: Mapping[str, str] = {}  # the CSS or XPath selector of each of the user's fields
    is_rendered: bool = False  # its scripts have run, and got all that they asked for


class Anchor(NamedTuple):
    """A place in the Markdown that a URL's fragment can name: a heading, an API entry, a PDF's page."""

    line: int  # counted from 0
    fragment: str  # without the #
    name: str = ""  # the title of a section that has no heading, such as an API entry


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
    problem: Reason | None = None  # why it is not the page that was asked for
    structured_data: tuple[Any, ...] = field(default=(), hash=False)  # its JSON-LD
    anchors: tuple[Anchor, ...] = ()
    # Pairs of a kind and a URL. Two kinds qualify a URL of `links`: "nofollow" if every link to it says so,
    # and "indirect" if only an image map or a <link>, such as rel=next, names it. The other kinds add URLs:
    # "external" for a followable link to another host, "nofollow" for any other, "frame", "image", "file" for
    # whatever else the page loads, and "source" for its Markdown.
    link_kinds: tuple[tuple[str, str], ...] = ()
    title_tag: str = ""  # the <title> alone, whereas `title` may come from Open Graph or a heading
    meta_description: str = ""  # the meta tag alone, whereas `description` may come from Open Graph
    googlebot: str = ""  # the robots directives for Googlebot alone
    ids: tuple[str, ...] = ()  # all that a link's fragment can name
    fragments: dict[str, list[str]] = field(default_factory=dict, hash=False)  # that its links name, by URL
    fields: dict[str, Any] = field(default_factory=dict, hash=False)
    omission: str = ""  # what the text lacks, as in "page 3 could not be read"

    @property
    def canonical(self) -> str:
        """The canonical URL, or "" if the page names none or several."""
        return self.canonicals[0] if len(self.canonicals) == 1 else ""


@cache
def model_hash() -> str:
    """Names the packaged model, so that pages are extracted again when it changes."""
    return hashlib.sha256(MODEL_FILE.read_bytes().strip()).hexdigest()[:16]


def convert(payload: Payload) -> Extraction:
    """Raise a FetchError, with its reason, for a body that cannot become a page."""
    kind = sniffed_kind(payload.content_type, payload.url, payload.body)
    if kind == "html":
        from sitecrawl.convert.html import convert_html

        return convert_html(payload)
    if kind == "text":
        from sitecrawl.convert.text import convert_text

        return convert_text(payload)
    from sitecrawl.convert.documents import convert_document
    from sitecrawl.convert.text import with_links

    return with_links(convert_document(payload), payload.url)
