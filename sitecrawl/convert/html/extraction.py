"""One page in, one Extraction out."""

from collections.abc import Sequence

from sitecrawl.convert.contract import Extraction, Payload
from sitecrawl.convert.html.assembly import assemble
from sitecrawl.convert.html.bylines import read_byline
from sitecrawl.convert.html.dom import (
    body_of,
    check_selector,
    has_too_many_tags,
    is_too_deep,
    parse,
)
from sitecrawl.convert.html.head import Head
from sitecrawl.convert.html.labels import place_labels
from sitecrawl.convert.html.main_content import drop_boilerplate, prepare
from sitecrawl.convert.html.markdown import Written, to_markdown
from sitecrawl.convert.html.model import Model
from sitecrawl.convert.html.page_links import read_links
from sitecrawl.convert.html.problems import diagnose
from sitecrawl.text import decode, storable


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
    source = decode(html) if isinstance(html, bytes) else storable(html).removeprefix("\ufeff")
    keep, remove = ([value] if isinstance(value, str) else value for value in (keep, remove))
    return _extract(source, url, keep, remove, agent)


def convert_html(payload: Payload) -> Extraction:
    source = decode(payload.body, payload.content_type)
    return _extract(source, payload.url, payload.keep, payload.remove, payload.agent)


def _extract(source: str, url: str, keep: Sequence[str], remove: Sequence[str], agent: str) -> Extraction:
    for selector in (*keep, *remove):
        check_selector(selector)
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
    if assemble(document) and is_too_deep(document):
        return Extraction(problem="too_deep")
    head = Head(document, url)
    links = read_links(document, head.resolver)
    body = body_of(document)
    byline = read_byline(body, head)
    is_settled = prepare(body, head, keep, remove)
    problem = diagnose(body, head.title, source)
    if not is_settled:
        drop_boilerplate(body, head, model)
    place_labels(body)
    written = Written() if problem == "empty_shell" else to_markdown(body, head.resolver)
    return Extraction(
        markdown=written.markdown,
        title=head.title,
        description=head.description,
        language=head.language,
        author=byline.author,
        published=byline.published,
        modified=byline.modified,
        canonicals=head.canonicals,
        robots=head.robots(agent),
        refresh=head.refresh(body),
        hreflang=head.hreflang,
        images=written.images,
        links=links.own,
        problem=problem or (None if written.markdown else "empty_shell"),
        anchors=written.anchors,
        link_kinds=links.kinds,
        title_tag=head.title_tag,
        meta_description=head.meta_description,
        googlebot=head.googlebot,
        structured_data=head.structured.values,
    )
