"""What a page says about itself, in its head, Open Graph tags and JSON-LD."""

import re
from collections import defaultdict
from itertools import islice

from sitecrawl.convert.html.dom import Document, Element, collapse, select_each, text_of
from sitecrawl.convert.html.resolver import Resolver
from sitecrawl.convert.html.structured import StructuredData, type_of
from sitecrawl.dates import iso_date
from sitecrawl.text import storable

_MAX_VALUE_LENGTH = 5000  # a title or description that is left open may hold the whole page
_REFRESH = re.compile(
    r"""(?=[\d.])(\d{0,9})(?:\.[\d.]*)?\s*[;,\s]\s*(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.*))""",
    re.IGNORECASE | re.ASCII,
)
# A delayed refresh is a redirect only from a stub: one that leaves this soon, and has this little text.
_STUB_SECONDS = 10
_STUB_LENGTH = 500
# A canonical link with one of these attributes names a variant of the page, and Google ignores it.
_VARIANT = "[media], [hreflang], [lang], [type]"
_OTHER_FORMAT = '[type]:not([type=""], [type*=html i])'  # a feed may state its language too
_HEAD_TAGS = ("base", "iframe", "img", "link", "meta", "noscript", "script", "style", "title")
_MAX_HEAD_NODES = 500  # so that many canonical links cannot take quadratic time
_GENERATOR_MARKUP = {  # generators that write no meta tag
    "mdbook": "div[id$=menu-bar] > h1.menu-title",
    "sphinx": 'script:is([src*="_static/documentation_options.js"], [src*="_static/doctools.js"])',
    "swagger": "div:is(.swagger-ui, .swagger-ui-wrap)",
    "typedoc": "script[id^=tsd-]",
}
_PUBLISHED = (
    "article:published_time", "og:published_time", "datepublished", "dcterms.issued", "dcterms.created",
    "dc.date.issued", "dc.date", "citation_publication_date", "pubdate", "publish-date", "date",
)  # fmt: skip
_MODIFIED = ("article:modified_time", "og:updated_time", "datemodified", "dcterms.modified", "last-modified")


class Head:
    """A page's metadata. It is read on construction, so the document may be changed afterwards."""

    def __init__(self, document: Document, url: str) -> None:
        self._url = url
        self._metas = _read_metas(document)
        for generator, selector in _GENERATOR_MARKUP.items():
            if document.select_one(selector):
                self._metas["generator"].append(generator)
        root, base = document.root, document.select_one("base[href]")
        self.resolver = Resolver(url, (base and base.attr("href")) or "")
        self._read_links(document)
        self.structured = StructuredData([each.text for each in document.select('script[type*="ld+json" i]')])
        meta, json_ld = self._meta, self.structured.stated

        title = _first_text(document, "title:not(svg *)")
        self.title_tag = _tidy(title)
        title = title or meta("og:title", "twitter:title") or json_ld("headline") or json_ld("name")
        self.title = _tidy(title or _first_text(document, "h1"))
        self.meta_description = _tidy(meta("description"))
        description = meta("description", "og:description", "twitter:description")
        self.description = _tidy(description or json_ld("description"))
        language = ((root and (root.attr("lang") or root.attr("xml:lang"))) or "").strip()
        language = language or meta("content-language", "og:locale") or json_ld("inLanguage")
        self.language = _tidy(language.partition(",")[0].replace("_", "-"))
        authors = filter(None, [meta("author"), json_ld("author"), meta("article:author", "dc.creator")])
        self.author = _tidy(next((name for name in authors if not name.startswith(("http:", "https:"))), ""))
        self.published = self._date("datePublished", _PUBLISHED)
        self.modified = self._date("dateModified", _MODIFIED)
        self.googlebot = ", ".join(self._metas.get("googlebot", ()))
        self.generator = " ".join(self._metas.get("generator", ())).lower()
        # The genre is the type that the page declares: its schema.org and Open Graph types, and software.
        types = map(type_of, self.structured.items)
        self.genre = " ".join([*types, meta("og:type"), meta("generator")]).lower()

    def _read_links(self, document: Document) -> None:
        canonicals, alternates = [], []
        for link in select_each(document, "link[rel~=canonical i]", "link[hreflang]:not([rel~=canonical i])"):
            rel, href = (link.attr("rel") or "").lower().split(), (link.attr("href") or "").strip()
            if not (url := href and self.resolver.resolve_web(href)):
                continue
            # Like Google, ignore a canonical link in the body, where a visitor's comment could have put it.
            if "canonical" in rel and not link.matches(_VARIANT) and _is_in_head(link):
                canonicals.append(url)
            is_page = "alternate" in rel and not link.matches(_OTHER_FORMAT)
            if is_page and (language := (link.attr("hreflang") or "").strip()):
                alternates.append((language, url))
        self.canonicals, self.hreflang = tuple(dict.fromkeys(canonicals)), tuple(dict.fromkeys(alternates))

    def refresh(self, body: Element) -> str:
        """The URL to which a meta refresh redirects, or "". `body` holds only the main content by now."""
        seconds, target = _parse_refresh(self._meta("refresh"))
        if seconds and (seconds > _STUB_SECONDS or len(text_of(body)) > _STUB_LENGTH):
            return ""
        url = target and self.resolver.resolve_web(target)
        return "" if seconds and url.partition("#")[0] == self._url else url

    def robots(self, agent: str) -> str:
        """The directives of the robots meta tags for all crawlers and for `agent`."""
        names = dict.fromkeys(["robots", agent.lower()])
        said = ", ".join(value for name in names for value in self._metas.get(name, ()))
        # DokuWiki says this, against spam, on its index and for days after each edit. Obeying the second
        # word would cut off every page that such a page leads to.
        return "noindex" if said == "noindex,nofollow" and "dokuwiki" in self.generator else said

    def _meta(self, *names: str) -> str:
        """The content of the first of these meta tags that the page has."""
        for name in names:
            if name in self._metas:
                return self._metas[name][0]
        return ""

    def _date(self, key: str, names: tuple[str, ...]) -> str:
        """The first valid date in Open Graph's tag `names[0]`, the JSON-LD property `key`, or another tag."""
        others = [self._metas[name][0] for name in names if name in self._metas]
        values = filter(None, [self._meta(names[0]), self.structured.stated(key), *others])
        return next(filter(None, map(iso_date, values)), "")


def _read_metas(document: Document) -> defaultdict[str, list[str]]:
    """The contents of the meta tags, by each of their names in lower case."""
    metas, refresh_without_scripts = defaultdict(list), ""
    for element in document.select("meta[content]"):
        if not (content := (element.attr("content") or "").strip()):
            continue
        for attribute in "name", "property", "itemprop", "http-equiv":
            if name := element.attr(attribute):
                name = name.strip().lower()
                if name != "refresh" or (attribute == "http-equiv" and not element.closest("noscript")):
                    metas[name].append(content)
                elif attribute == "http-equiv":
                    refresh_without_scripts = content
    if refresh_without_scripts and _script_leads_to(document, _parse_refresh(refresh_without_scripts)[1]):
        metas["refresh"].append(refresh_without_scripts)
    return metas


def _parse_refresh(content: str) -> tuple[int, str]:
    """The delay in seconds and the target, which is "" if there is none."""
    found = _REFRESH.match(content)
    return (int(found[1] or 0), "".join(found.groups("")[1:]).strip()) if found else (0, "")


def _script_leads_to(document: Document, target: str) -> bool:
    """A refresh in <noscript> is a redirect only if a script sends all other visitors to the same place."""
    scripts = (script.text.replace("\\/", "/") for script in document.select("script:not([src])"))
    return bool(target) and any("location" in script and target in script for script in scripts)


def _first_text(document: Document, selector: str) -> str:
    return next(filter(None, (text_of(element).rstrip("¶ ") for element in document.select(selector))), "")


def _is_in_head(link: Element) -> bool:
    if link.closest("head"):
        return True
    # For a parser that runs no scripts, a tracking pixel in <noscript> ends the head early. The rest of the
    # head then follows that pixel at the start of the body.
    body = link.parent
    if type(body) is not Element or not body.matches("head:has(> noscript:last-child) + body"):
        return False
    before = list(islice(link.previous_siblings, _MAX_HEAD_NODES))
    elements = [node for node in before if type(node) is Element]
    is_early = bool(elements) and elements[-1].tag in ("img", "iframe") and len(before) < _MAX_HEAD_NODES
    return is_early and all(element.tag in _HEAD_TAGS for element in elements)


def _tidy(text: str) -> str:
    return text and storable(collapse(text[:_MAX_VALUE_LENGTH])).replace("\0", "")
