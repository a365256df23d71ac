"""Who wrote a page and when, from its microdata and bylines where its head does not say."""

from typing import NamedTuple

from sitecrawl.convert.html.dates import iso_date
from sitecrawl.convert.html.dom import Element, text_of
from sitecrawl.convert.html.head import Head


class Byline(NamedTuple):
    author: str
    published: str
    modified: str


def read_byline(body: Element, head: Head) -> Byline:
    """Call it before the body is cleaned, which removes much of the markup that it reads."""
    return Byline(
        head.author or _microdata(body, "author"),
        head.published or iso_date(_microdata(body, "datePublished")),
        head.modified or iso_date(_microdata(body, "dateModified")),
    )


def _microdata(body: Element, name: str) -> str:
    found = body.select(f"[itemprop~={name}]")
    if len(found) != 1:
        return ""
    element = found[0].select_one("[itemprop~=name]") or found[0]
    return (element.attr("content") or element.attr("datetime") or text_of(element))[:100]
