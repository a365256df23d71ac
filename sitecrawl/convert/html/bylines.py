"""Who wrote a page and when, from its microdata and its byline where its head does not say."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from sitecrawl.convert.html.dom import Element, Text, collapse, text_of
from sitecrawl.convert.html.head import Head
from sitecrawl.dates import iso_date

_MARKED = "time, [itemprop~=author], [itemprop^=date], a[rel~=author], [class*=uthor], [class*=yline]"
_AUTHOR = re.compile(r"author(?!i[sz]|ity|ing)|byline")
_DATE = re.compile(r"(?<!up)date|publish|posted|byline|meta|updated|modified|created")
_NAMES = "[itemprop~=name], [rel~=author], .fn, [class*=name i], a[href*=author]"
# Classes and ids of the parts that name the authors and dates of other texts.
_ELSEWHERE = re.compile(
    "comment|review|related|sidebar|widget-area|latest|recent|testimonial|quote|caption|credit"
)
_LINKED_HEADINGS = ":is(h2, h3, h4) a[href]:not([href^='#']), a[href] :is(h2, h3, h4)"
_BY = r"(?:(?:written|posted|published|words|text) )?(?:by|von|par|por|door)\b:?|(?:authors?|autor|auteur):"
_LEAD_IN = re.compile(rf"^(?:{_BY})\s*|^.*?\bby\b:?\s+(?=\w)", re.IGNORECASE)
_PLAIN_BYLINE = re.compile(rf"(?i:{_BY})(?: [A-ZÀ-Þ][\w.'’-]*(?:,| and| &)?){{2,6}}(?= *(?:$|[|·•,–—]|on ))")
_AFTER_NAME = re.compile(
    r"[|·•/–—(@»]| - | (?:on|in|at|is|am|le) |(?<!\w)\d|\b(?:Published|Posted|Updated|Last |Follow)"
    r"|\b(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?(?:,| [A-Z][a-z]+ \d)"
    r"|\b(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*\.? \d"
)
_NOT_A_NAME = re.compile(
    rf"(?:{_BY})$|https?:|\W*$|.*(?:[$€£©]|\.txt)"
    r"|.*\b(?:authors?|posts|articles?|bio|profile|share|more|about|reviewed|edited)\b",
    re.IGNORECASE,
)
_PUBLISHED = re.compile(r"publish|posted|created|pubdate", re.IGNORECASE)
_MODIFIED = re.compile(r"(?<![a-z])update|modified|revised", re.IGNORECASE)
# Genres whose bylines are not read. A manual has none, and those on a product's page belong to its reviews.
_UNSIGNED = re.compile("sphinx|docutils|docbook|product")
_MAX_CANDIDATES = 20  # headings, or marked elements; later ones belong to comments and teasers
# A byline without markup is one of the first few short texts after the heading.
_NEARBY_NODES, _NEARBY_TEXTS, _MAX_NEARBY_LENGTH = 60, 8, 100
_MAX_LINE_LENGTH = 300  # a marked element with more text is a wrapper
_MIN_SENTENCE_LENGTH = 60  # a <time> in a sentence dates some event, and not the page
_MAX_NAME_WORDS, _MAX_NAME_LENGTH = 7, 80  # more is a phrase


def read_byline(body: Element, head: Head) -> tuple[str, str, str]:
    """The head's author and two dates, completed from the body. Cleaning would remove their markup."""
    if _UNSIGNED.search(head.genre) and "article" not in head.genre:
        return head.author, head.published, head.modified
    reader = _BylineReader(body, head.title)
    author, published, modified = head.author or reader.author(), head.published, head.modified
    if not published:
        dates = reader.dates()
        published, modified = dates.get("published", ""), modified or dates.get("modified", "")
    return author, published, modified


class _BylineReader:
    """Looks for a byline in the elements that are marked as one, and just after the page's heading."""

    def __init__(self, body: Element, title: str) -> None:
        self._body, self._title = body, title

    def author(self) -> str:
        marked = [element for element in self._marked if _AUTHOR.search(_names_of(element))]
        marked.sort(key=lambda element: not (element.attr("itemprop") or element.attr("rel")))
        for element in marked:
            is_wrapper = element in self._heading_ancestors
            if not is_wrapper and self._is_about_this_page(element) and (names := _people_in(element)):
                return names
        lines = filter(None, map(_PLAIN_BYLINE.match, [text_of(each) for each in self._after_heading]))
        return next((_person(line[0]) for line in lines), "")

    def dates(self) -> dict[str, str]:
        """The first date that is given as "published", and the first as "modified"."""
        found: dict[str, str] = {}
        for label, text in self._dated():
            if date := iso_date(text):
                is_modified = _MODIFIED.search(label) and not _PUBLISHED.search(label)
                found.setdefault("modified" if is_modified else "published", date)
        return found

    def _dated(self) -> Iterator[tuple[str, str]]:
        """Yield a label and a text for each element that may hold the page's date. The label tells which."""
        for element in *self._marked, *self._after_heading:
            if element.select_one("time") or len(text := element.text) > _MAX_LINE_LENGTH:
                continue
            names, line = _names_of(element), collapse(text)
            is_date = "event" not in names and self._is_date(element, names, line)
            if is_date and self._is_about_this_page(element):
                before = element.previous_sibling
                label = f"{names} {before.text[-20:] if before else ''} {line}"
                yield label, element.attr("datetime") or element.attr("content") or line

    def _is_date(self, element: Element, names: str, line: str) -> bool:
        """Whether the element's names, words or position mark it as a date of publication or change."""
        if _DATE.search(names):
            return True
        if element.tag != "time":
            return bool(_PUBLISHED.match(line) or _MODIFIED.search(line[:15]) or _PLAIN_BYLINE.match(line))
        if type(element.parent) is Element and _DATE.search(_names_of(element.parent)):
            return True
        sentence = element.closest("p, li, td")
        stands_alone = sentence is None or len(text_of(sentence)) < _MIN_SENTENCE_LENGTH
        return stands_alone and element in self._after_heading

    def _is_about_this_page(self, element: Element) -> bool:
        """Whether the element is not part of a comment, a sidebar or a teaser for another page."""
        holder = element
        for each in element, *element.ancestors:
            if type(each) is not Element or each in self._heading_ancestors or each.tag == "body":
                break
            holder = each
            if each.tag in ("aside", "nav", "blockquote", "figure") or _ELSEWHERE.search(_names_of(each)):
                return False
        return not holder.select_one(_LINKED_HEADINGS) or holder == element

    @cached_property
    def _heading(self) -> Element | None:
        """The longest heading that the title repeats, or else the first <h1>."""
        title = self._title.lower()

        def rank(heading: Element) -> tuple[int, bool]:
            text = text_of(heading).lower()
            return len(text) if text in title else 0, heading.tag == "h1"

        return max(islice(self._body.iter_elements(("h1", "h2")), _MAX_CANDIDATES), key=rank, default=None)

    @cached_property
    def _heading_ancestors(self) -> set[object]:
        return set(self._heading.ancestors) if self._heading else set()

    @cached_property
    def _marked(self) -> list[Element]:
        main = self._heading and self._heading.closest("main")
        return (main or self._body).select(_MARKED)[:_MAX_CANDIDATES]

    @cached_property
    def _after_heading(self) -> list[Element]:
        """The elements of the first few short texts after the heading."""
        nodes = islice(self._heading.following, _NEARBY_NODES) if self._heading else ()
        texts = (node for node in nodes if type(node) is Text and not node.text.isspace())
        short = (text for text in islice(texts, _NEARBY_TEXTS) if len(text.text) < _MAX_NEARBY_LENGTH)
        parents = dict.fromkeys(text.parent for text in short)
        return [each for each in parents if type(each) is Element and each not in self._heading_ancestors]


def _names_of(element: Element) -> str:
    return " ".join(filter(None, map(element.attr, ("class", "id", "itemprop", "rel")))).lower()


def _people_in(element: Element) -> str:
    named = [each for each in element.select(_NAMES)[:10] if not each.select_one(_NAMES)] or [element]
    texts = [each.attr("content") or _text_in(each) for each in named]
    return ", ".join(dict.fromkeys(filter(None, map(_person, texts))))


def _text_in(element: Element) -> str:
    """An element's text, without repeats and without the initials that stand in for a portrait."""
    strings = dict.fromkeys(islice(element.stripped_strings, 12))
    return " ".join(each for each in strings if len(each) > 2 or not each.isupper() or each == "BY")


def _person(text: str) -> str:
    """The name in a text such as "By Name | 5 March", or "" if it holds none."""
    name = _AFTER_NAME.split(_LEAD_IN.sub("", collapse(text[:1000])[:200], 1))[0].strip(" ,:")
    words = len(name.split())
    is_phrase = words > _MAX_NAME_WORDS or (words > 1 and name.islower()) or _NOT_A_NAME.match(name)
    return "" if is_phrase or not 1 < len(name) <= _MAX_NAME_LENGTH else name
