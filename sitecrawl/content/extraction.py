"""One page in, one Extraction out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urldefrag, urljoin, urlsplit

from sitecrawl.content.dom import parse
from sitecrawl.content.encoding import decode

VERSION = 1


@dataclass(frozen=True, slots=True)
class Extraction:
    markdown: str = ""
    title: str = ""
    description: str = ""
    language: str = ""
    author: str = ""
    published: str = ""
    modified: str = ""
    canonicals: tuple[str, ...] = ()
    robots: str = ""
    refresh: str = ""
    hreflang: tuple[tuple[str, str], ...] = ()
    images: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    problem: Literal["soft_404", "challenge", "consent_wall", "empty_shell", "too_deep"] | None = None

    @property
    def canonical(self) -> str:
        """The canonical URL, or "" if the page names none or several."""
        return self.canonicals[0] if len(self.canonicals) == 1 else ""


def extract(
    html: str | bytes,
    url: str,
    *,
    keep: Sequence[str] = (),
    remove: Sequence[str] = (),
    agent: str = "sitecrawl",
) -> Extraction:
    """Return the main content of a page as Markdown, with its metadata."""
    document = parse(decode(html) if isinstance(html, bytes) else html)
    base = document.base_url(url)

    def values(selector: str, name: str) -> list[str]:
        return [(element.attr(name) or "").strip() for element in document.select(selector)]

    title = document.select_one("title")
    refresh = document.meta_refresh(url)
    canonicals = [urljoin(base, href) for href in values("link[rel~=canonical i][href]", "href")]
    links = [urldefrag(urljoin(base, href)).url for href in values("a[href]", "href")]
    robots = values(f'meta[name=robots i], meta[name="{agent}" i]', "content")
    hreflang = zip(values("link[hreflang]", "hreflang"), values("link[hreflang]", "href"), strict=True)
    scripted = document.select_one("script") is not None
    document.remove(", ".join(["script, style, noscript, nav, footer", *remove]))
    document.resolve_links(base)
    roots = document.select(", ".join(keep)) if keep else []
    markdown = "\n\n".join(root.to_markdown().strip() for root in roots or document.select("body"))
    return Extraction(
        markdown=markdown,
        title=" ".join(title.text.split()) if title else "",
        description="".join(values("meta[name=description i]", "content")[:1]),
        language="".join(values("html", "lang")),
        canonicals=tuple(dict.fromkeys(canonicals)),
        robots=", ".join(robots),
        refresh=refresh[1] if refresh and refresh[0] == 0 else "",
        hreflang=tuple((language, urljoin(base, href)) for language, href in hreflang),
        images=tuple(dict.fromkeys(values("img[src^=http]", "src"))),
        links=tuple(dict.fromkeys(link for link in links if urlsplit(link).netloc == urlsplit(url).netloc)),
        problem="empty_shell" if scripted and not markdown else None,
    )
