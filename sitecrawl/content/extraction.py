"""One page in, one Extraction out."""

from collections.abc import Sequence
from dataclasses import dataclass

from sitecrawl.content.dom import (
    attribute_values,
    body_of,
    check_selector,
    has_too_many_tags,
    is_too_deep,
    parse,
)
from sitecrawl.content.encoding import decode, storable
from sitecrawl.content.head import Head
from sitecrawl.content.main_content import drop_boilerplate, prepare
from sitecrawl.content.markdown import to_markdown
from sitecrawl.content.model import Model
from sitecrawl.content.problems import Problem, diagnose

VERSION = 1  # raise it when the same page gives another result, so that stored pages are extracted again


@dataclass(frozen=True, slots=True)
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
    """Return the main content of a page as Markdown, with its metadata.

    If any CSS selector in `keep` matches, the matches are the content. Matches of `remove` never are.
    Robots meta tags addressed to `agent` count beside the general ones.
    """
    keep, remove = ([value] if isinstance(value, str) else value for value in (keep, remove))
    for selector in (*keep, *remove):
        check_selector(selector)
    source = decode(html) if isinstance(html, bytes) else storable(html).removeprefix("\ufeff")
    try:
        return extract_with(None, source, storable(url), keep, remove, agent)
    except RecursionError:  # the caller's own stack was already deep
        return Extraction(problem="too_deep")


def extract_with(
    model: Model | None,
    source: str,
    url: str,
    keep: Sequence[str] = (),
    remove: Sequence[str] = (),
    agent: str = "",
) -> Extraction:
    """Extract with another model than the packaged one, as cross-validation does."""
    if has_too_many_tags(source) or is_too_deep(document := parse(source)):
        return Extraction(problem="too_deep")
    head = Head(document, url)
    links = head.resolver.same_host(attribute_values(document, "a", "href"))
    body = body_of(document)
    is_settled = prepare(body, head, keep, remove)
    problem = diagnose(body, head.title, source)
    if not is_settled:
        drop_boilerplate(body, head, model)
    markdown, images = ("", ()) if problem == "empty_shell" else to_markdown(body, head.resolver)
    return Extraction(
        markdown=markdown,
        title=head.title,
        description=head.description,
        language=head.language,
        author=head.author,
        published=head.published,
        modified=head.modified,
        canonicals=head.canonicals,
        robots=head.robots(agent),
        refresh=head.refresh,
        hreflang=head.hreflang,
        images=images,
        links=links,
        problem=problem,
    )
