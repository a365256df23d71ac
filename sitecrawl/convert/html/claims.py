"""What a page's head and structured data claim about it, as evidence of which text is its content."""

import html
import re
from typing import Any, NamedTuple

from sitecrawl.convert.html.head import Head
from sitecrawl.convert.html.structured import type_of

_LONGEST = 5000  # each block is looked for in the description
_TAG = re.compile(r"<[^<>]*>")
_WORD = re.compile(r"[a-z]+")
_OF_THE_SITE = re.compile(r"Organization|WebSite|Person|ImageObject")


class Claims(NamedTuple):
    title: str
    description: str  # the summaries and the opening text of the page, its product or its article
    genre: str  # its schema.org and Open Graph types, and its software
    price: str  # of the product that it offers
    clues: frozenset[str]  # to its type: the words of its genre, title and address


def read_claims(head: Head) -> Claims:
    texts = [head.description[:500]] + [
        item[key][: _LONGEST // 2]
        for item in head.structured.items[:20]
        for key in ("description", "articleBody", "text")
        if isinstance(item.get(key), str) and not _OF_THE_SITE.search(type_of(item))
    ]
    description = _TAG.sub("", html.unescape(" ".join(dict.fromkeys(texts))[:_LONGEST]))
    title, genre = head.title, head.genre
    clues = [f"genre:{word}" for word in _WORD.findall(genre)]
    clues += [f"title:{word}" for word in _WORD.findall(title.lower())]
    # The canonical URL, so that copies of a page at other URLs give the same text.
    for url in head.canonicals[:1]:
        steps = url.lower().rstrip("/").split("/")[3:]
        clues += [f"path:{word}" for word in _WORD.findall(" ".join(steps))]
        clues += [f"steps:{min(len(steps), 4)}", f"hyphens:{min(''.join(steps[-1:]).count('-'), 5)}"]
    return Claims(
        title, " ".join(description.split()), genre, _price(head.structured.items), frozenset(clues)
    )


def _price(items: list[dict[str, Any]]) -> str:
    offers = next((item["offers"] for item in items if "offers" in item), None)
    offer = offers[0] if offers and isinstance(offers, list) else offers
    return str(offer.get("price") or offer.get("lowPrice") or "")[:20] if isinstance(offer, dict) else ""
