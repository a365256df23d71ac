"""From an HTML page to the Markdown of its main content, and its metadata.

`_run_steps` shows the steps. Most of them change the one parsed tree, so their order matters.

1. `parsing` builds the tree.
2. `head`, `structured`, `links` and `bylines` read the whole page. `resolver` makes its URLs absolute.
3. `clean` removes what is never content, and rewrites idioms as plain HTML.
4. `problems` recognises an error page or an empty shell.
5. `members` makes a section of each member of an API.
6. `pruning` removes the boilerplate. `blocks` and `outline` cut the page up, `model` rates each block, and
   `selection` chooses among them.
7. `markdown` writes what is left, with the help of `inline` and `tables`.
"""

from collections.abc import Sequence

from sitecrawl.convert import Extraction, Payload
from sitecrawl.convert.fields import read_fields
from sitecrawl.convert.html.bylines import read_byline
from sitecrawl.convert.html.clean import clean
from sitecrawl.convert.html.clean.labels import place_labels
from sitecrawl.convert.html.clean.styles import read_style_sheets
from sitecrawl.convert.html.dom import body_of, check_selector
from sitecrawl.convert.html.head import Head
from sitecrawl.convert.html.links import read_links
from sitecrawl.convert.html.markdown import Written, to_markdown
from sitecrawl.convert.html.members import mark_members
from sitecrawl.convert.html.parsing import is_too_deep, parse_page
from sitecrawl.convert.html.problems import diagnose, is_form
from sitecrawl.convert.html.pruning import prune
from sitecrawl.outcomes import Reason
from sitecrawl.text import decode, storable

__all__ = ["Extraction", "check_selector", "extract"]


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
    for selector in (*keep, *remove):
        check_selector(selector)
    return _extract(source, Payload(b"", "", url, keep, remove, agent))


def convert_html(payload: Payload) -> Extraction:
    return _extract(decode(payload.body, payload.content_type), payload)


def _extract(source: str, payload: Payload) -> Extraction:
    try:
        return _run_steps(source, payload)
    except RecursionError:  # the caller's own stack was already deep
        return Extraction(problem=Reason.TOO_DEEP)


def _run_steps(source: str, payload: Payload) -> Extraction:
    if (document := parse_page(source)) is None:
        return Extraction(problem=Reason.TOO_DEEP)
    head, body = Head(document, storable(payload.url)), body_of(document)
    links = read_links(document, head.resolver, head.generator)
    author, published, modified = read_byline(body, head)
    asks_for_password = is_form(document, head.title)
    is_content_known = clean(body, head.generator, read_style_sheets(document), payload.keep, payload.remove)
    if is_too_deep(document):  # for the steps below, which recurse. Cleaning has left far less to search.
        return Extraction(problem=Reason.TOO_DEEP)
    problem = (
        Reason.FORM
        if asks_for_password
        else diagnose(body, head.title, source, is_rendered=payload.is_rendered)
    )
    members = mark_members(body, head)
    if not is_content_known:
        prune(body, head, members)
    place_labels(body)
    written = Written() if problem == Reason.EMPTY_SHELL else to_markdown(body, head.resolver)
    return Extraction(
        markdown=written.markdown,
        title=head.title,
        description=head.description,
        language=head.language,
        author=author,
        published=published,
        modified=modified,
        canonicals=head.canonicals,
        robots=head.robots(payload.agent),
        refresh=head.refresh(body),
        hreflang=head.hreflang,
        images=written.images,
        problem=problem or (None if written.markdown else Reason.EMPTY_SHELL),
        anchors=written.anchors,
        title_tag=head.title_tag,
        meta_description=head.meta_description,
        googlebot=head.googlebot,
        structured_data=head.structured.values,
        fields=read_fields(source, payload.fields) if payload.fields else {},
        **links._asdict(),
    )
