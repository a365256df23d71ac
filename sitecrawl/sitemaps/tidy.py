"""The form in which programs write nearly all entries, which one pattern reads hundreds at a time.

A tidy entry is a <url> with its fields, images and hreflang links in any usual order, indented or not, and
with or without CDATA. Any other entry is read tag by tag, which is ten times as slow and defines the
result: a property test holds the two ways to the same entries and repairs.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice, permutations
from operator import add
from typing import Any

from sitecrawl.sitemaps.entry import are_normal, one_line

# A captured value has two groups, its CDATA and its text, of which one stays empty.
_VALUE = r"(?: <!\[CDATA\[ [^\]<]{0,4096}+ \]\]> | [^<]{0,4096}+ )"
_CAPTURED = r"(?: <!\[CDATA\[ ([^\]<]{0,4096}+) \]\]> | ([^<]{0,4096}+) )"
_FIELD = r"(?: <!\[CDATA\[ ([^\]<]{0,99}+) \]\]> | ([^<&]{0,99}+) )"  # a reference might need a repair
_NOT_BLANK = r"(?= (?:<!\[CDATA\[)?+ \s*+ [\w/] )"

_IMAGE_TEXT = "|".join(
    f"<image:{name}> {_VALUE} </image:{name}>" for name in ("title", "caption", "geo_location", "license")
)
_IMAGE = rf"""<image:image>\s*+
    <image:loc> {_NOT_BLANK} {_VALUE} </image:loc>\s*+ (?: (?:{_IMAGE_TEXT}) \s*+ ){{0,4}}?
    </image:image>"""
# An address that ends in "=" could pass for the start of another attribute.
_ATTRIBUTES = ('rel="alternate"', 'hreflang="[A-Za-z0-9_-]{1,40}+"', 'href="[h/][^"<]{0,4096}+(?<!=)"')
_IN_ANY_ORDER = "|".join(map(r"\s++".join, permutations(_ATTRIBUTES)))
_LINK = rf"<xhtml:link\s++ (?:{_IN_ANY_ORDER}) \s*+ (?: /> | ></xhtml:link> )"

# The groups: two each for loc, lastmod, changefreq and priority; the links; a mark if they precede the
# images; and the images. "(?(3)(?!))" fails if group 3 has matched already, so no part can occur twice.
TIDY_ENTRY = re.compile(
    rf"""\s*+ <url>\s*+
    <loc> {_NOT_BLANK} {_CAPTURED} </loc>\s*+
    (?: <lastmod>    (?(3)(?!)) (?(4)(?!)) {_FIELD} </lastmod>\s*+
      | <changefreq> (?(5)(?!)) (?(6)(?!)) {_FIELD} </changefreq>\s*+
      | <priority>   (?(7)(?!)) (?(8)(?!)) {_FIELD} </priority>\s*+
      | (?(9)(?!)) ( (?: {_LINK} \s*+ ){{1,1000}}+ )
      | (?(11)(?!)) (?(9)(?=(<))) ( (?: {_IMAGE} \s*+ ){{1,1000}}+ )
    )*?
    </url>""",
    re.VERBOSE,
)

_IMAGE_FIELDS = re.compile(rf"<image:(?!image>)(\w++)> {_CAPTURED}", re.VERBOSE).findall
_LANGUAGES = re.compile(r'hreflang="([^"]*+)').findall
_HREFS = re.compile(r'href="([^"]*+)').findall

Convert = Callable[[str], str]


class TidyRun:
    """Tidy entries that follow one another, as columns."""

    def __init__(self, rows: list[tuple[str, ...]]) -> None:
        groups = list(zip(*rows, strict=True))
        self.locs = _as_text(*groups[0:2])  # with their character references unresolved
        self.lastmods = _merged(*groups[2:4])
        self.changefreqs = _merged(*groups[4:6])
        self.priorities = _merged(*groups[6:8])
        self._links, self._links_first, self._images = groups[8:]

    def extras(self, resolve: Convert, absolute: Convert) -> Iterator[dict[str, Any] | None]:
        """What `Extensions.read` gives, entry by entry, so that repairs are noted in the file's order."""
        if not (any(self._links) or any(self._images)):
            yield from [None] * len(self.locs)
            return
        all_links = "".join(self._links)
        hrefs = _HREFS(all_links)
        all_fields = [_IMAGE_FIELDS(markup) if markup else [] for markup in self._images]
        image_locs = [cdata or text for name, cdata, text in chain(*all_fields) if name == "loc"]
        faultless = are_normal(hrefs + image_locs)
        alternates = (
            {"hreflang": language, "href": href if faultless else absolute(one_line(resolve(href)))}
            for language, href in zip(_LANGUAGES(all_links), hrefs, strict=True)
        )

        def images(fields: list[tuple[str, str, str]]) -> list[dict[str, str]]:
            found = []
            for name, cdata, text in fields:
                if name == "loc":
                    loc = (cdata or text) if faultless else absolute(one_line(cdata or resolve(text)))
                    found.append({"loc": loc})
                elif value := one_line(cdata or resolve(text)):
                    found[-1].setdefault(name, value)
            return found

        for links, links_first, fields in zip(self._links, self._links_first, all_fields, strict=True):
            extras = {"images": images(fields)} if fields and not links_first else {}
            if links:
                extras["alternates"] = list(islice(alternates, links.count("<x")))
            if links_first:
                extras["images"] = images(fields)
            yield extras or None


def _as_text(cdata: Sequence[str], text: Sequence[str]) -> Sequence[str]:
    return _merged([each.replace("&", "&amp;") for each in cdata], text) if any(cdata) else text


def _merged(cdata: Sequence[str], text: Sequence[str]) -> Sequence[str]:
    return list(map(add, cdata, text)) if any(cdata) else text
