"""Note the fragment that names each heading and API entry, and remove their permalink marks."""

import re
from itertools import islice
from urllib.parse import unquote

from sitecrawl.convert.html.dom import BLOCK_TAGS, HEADING_TAGS, Element, Finder, Node, Text, text_of

# These attributes carry the result to the Markdown writer. Setting an id instead would sway the model.
FRAGMENT = "data-sitecrawl-fragment"
ENTRY_NAME = "data-sitecrawl-entry"

_MAX_LENGTH = 300  # of a fragment or a name, which each of its search chunks repeats
_MAX_WRAPPERS = 4  # between a heading and the section whose id it takes
_MAX_LEADING_NODES = 20  # without text before a heading; the bound keeps the time linear
_MAX_BADGE_NODES = 10  # a section with more is no row of badges
_PERMALINK = re.compile(r"[\W_]*|(?:perma|anchor )?link(?: to this \w+)?|anchor", re.IGNORECASE)
_PERMALINK_CLASSES = "a.headerlink, a.hash-link, a.header-anchor"
# The signatures of pdoc, RDoc, Haddock and rustdoc's fields. Other generators write theirs as <dt>.
_OTHER_ENTRIES = ".pdoc div.attr, .method-detail div.method-heading, p.src:has(> a.def), span.structfield"
_BACK_LINKS = ("top", "toc", "contents")  # a link to one of these is no permalink
_SECTION = re.compile(r"sect|chapter|appendix|refentry")
_WORD = re.compile(r"\w+")
_PATH = re.compile(r"(?:\w+\.)+(\w+)")
_DOMAIN = re.compile(r"^(?:c|structfield)\.")  # these prefixes of ids are a language and a kind, and no owner


def note_anchors(finder: Finder) -> None:
    for entry in finder.select(_OTHER_ENTRIES):
        entry.tag = "dt"
        entry.attrs["id"] = entry.attr("id") or _name_inside(entry) or _section_id(entry)
    for element in list(finder.body.iter_elements((*HEADING_TAGS, "dt"))):
        has_markup = element.select_one("a, span[id]")
        links = has_markup and element.select('a[href*="#"]')
        permalink = _remove_permalinks(element, links) if links else ""
        fragment = element.attr("id") or permalink or (_name_inside(element) if has_markup else "")
        if element.tag != "dt":
            fragment = fragment or _section_id(element) or _name_before(element) or _lead_badges(element)
        elif fragment and not element.has_class("label"):  # a footnote's label is no API entry
            element.attrs[ENTRY_NAME] = _entry_name(element, fragment)[:_MAX_LENGTH]
        else:
            continue
        if 0 < len(fragment) <= _MAX_LENGTH:
            element.attrs[FRAGMENT] = fragment


def _remove_permalinks(heading: Element, links: list[Element]) -> str:
    """Remove marks such as "¶", and unlink links within the page. Return the permalink's fragment or ""."""
    permalink, whole = "", heading.text.strip()
    for link in links:
        page, _, fragment = (link.attr("href") or "").partition("#")
        text = link.text.strip()
        is_mark = _PERMALINK.fullmatch(text) or link.matches(_PERMALINK_CLASSES)
        if is_mark and text != whole:
            link.decompose()
            if not page and fragment not in _BACK_LINKS:
                permalink = unquote(fragment).replace("\0", "")
        elif not page and not fragment.startswith(("/", "!")):
            del link.attrs["href"]
    return permalink


def _name_inside(heading: Element) -> str:
    target = heading.select_one("a[name], :is(a, span)[id]:not(sup *, [role=doc-noteref])")
    return _name(target) if target else ""


def _name_before(heading: Element) -> str:
    """The name of an empty anchor just above the heading, or above a list that starts with it."""
    for node in islice(heading.previous_siblings, 2):
        if any(node.stripped_strings):
            return ""
        if type(node) is Element:
            target = node.select_one("a") or node
            return _name(target) if target.tag in ("a", "span") else ""
    parent = heading.parent
    return _name_before(parent) if type(parent) is Element and parent.tag in ("li", "ul") else ""


def _section_id(heading: Element) -> str:
    """The id of the nearest element that starts with the heading."""
    inner: Node = heading
    for outer in islice(heading.ancestors, _MAX_WRAPPERS):
        if type(outer) is not Element or outer.tag in ("body", "main") or not _comes_first(inner):
            break
        # The wrapper of a whole page starts with its h1, and is no section.
        is_section = heading.tag != "h1" or _SECTION.search(f"{outer.tag} {outer.attr('class')}")
        if is_section and (name := outer.attr("id")):
            return name
        inner = outer
    return ""


def _lead_badges(heading: Element) -> str:
    """If a <section> is only badges and the heading, put the heading first and return the section's id."""
    section = heading.parent
    if type(section) is not Element or section.tag != "section" or not (name := section.attr("id")):
        return ""
    blocks = (node for node in section if type(node) is Element and node.tag in BLOCK_TAGS)
    if len(section) > _MAX_BADGE_NODES or list(blocks) != [heading]:
        return ""
    section.insert(0, heading.extract())
    return name


def _comes_first(node: Node) -> bool:
    """Whether no text comes before the node in its parent."""
    for count, before in enumerate(node.previous_siblings):
        if count > _MAX_LEADING_NODES or (type(before) in (Text, Element) and any(before.stripped_strings)):
            return False
    return True


def _name(element: Element) -> str:
    return element.attr("id") or element.attr("name") or ""


def _entry_name(term: Element, fragment: str) -> str:
    """The full name of an API entry, such as "pathlib.Path.glob" where the page shows only "glob"."""
    own = term.select_one(".sig-name, .descname, .name:not(code), .method-name, a.def")
    if not own and (path := _PATH.fullmatch(fragment)) and path[1] in _WORD.findall(term.text):
        return _DOMAIN.sub("", fragment)
    if not own:
        code = term.select_one("code")
        return text_of(code if code and term.text.lstrip().startswith(code.text) else term)
    name = text_of(own)
    if fragment.endswith(f".{name}"):
        return _DOMAIN.sub("", fragment)
    prefix = term.select_one(".sig-prename:has(+ .sig-name), .descclassname:has(+ .descname)")
    return text_of(prefix) + name if prefix else name
