"""Which links of a page are followed, and under which URL."""

import re
from collections.abc import Iterable, Iterator

from sitecrawl import urls
from sitecrawl.convert.actions import SIGN_OUT
from sitecrawl.store.records import Page, lines

TRACKING = re.compile(
    r"(?:utm_\w+|mtm_\w+|pk_(?:campaign|kwd|source|medium|content|cid)|hsa_\w+|__hs\w+|_hs(?:enc|mi)|mc_[ce]id"
    r"|[gd]clid|gclsrc|gad_\w+|[gw]braid|srsltid|_ga|_gl|fbclid|igshid|msclkid|ttclid|twclid|yclid|li_fat_id"
    r"|mkt_tok|oly_\w+_id|vero_\w+|s_cid|ref_src)(?:=|$)",
    re.IGNORECASE,
)
ASSET = re.compile(
    r"\.(?:png|jpe?g|gif|svgz?|webp|avif|ico|bmp|tiff?|mp[34]|m4[av]|mov|avi|mkv|webm|og[agv]|wav|flac"
    r"|zip|[bt]?gz|bz2|xz|zst|tar|7z|rar|exe|msi|dmg|pkg|deb|rpm|apk|iso|jar|whl|asc|sig"
    r"|css|rss|atom|woff2?|[ot]tf)$|/llms(?:-full)?\.txt$|sitemap[^/]*\.xml$",
    re.IGNORECASE,
)
# Links that do something when they are requested, or that show a form for that.
ACTION = re.compile(
    SIGN_OUT.pattern + r"|/(?:wp-login|xmlrpc)\.php/?(?:\?|$)|/(?:cdn-cgi|wp-admin)/"
    r"|[?&](?:add[-_]to[-_](?:cart|wishlist)|replytocom|_wpnonce|sectok)="
    r"|[?&](?:action|do)=(?:edit|delete|admin|login|register|resendpwd|purge|watch)(?:&|$)",
    re.IGNORECASE,
)
# What DokuWiki and MediaWiki offer beside each article: its history, its source, tools and forms.
WIKI_VIEW = re.compile(
    r"[?&](?:do=(?:export_\w+|diff|revisions|backlink)|rev=\d{10}|oldid=\d+|printable=yes)(?:&|$)"
    r"|/lib/exe/detail\.php|/_(?:detail|export)/|[?&]title=[^&]*&(?:.*&)?(?:action=(?:history|info|raw)|diff=|redirect=no)"
    r"|[?&]title=[^&]*&returnto=|[/=]Special(?::|%3A)(?!AllPages|PrefixIndex|Categories|MyLanguage)[A-Z]"
)
# Those wikis' lists of all articles, which are followed.
WIKI_INDEX = re.compile(r"[?&](?:do=index|idx=[^&]+)(?:&|$)|[/=]Special(?::|%3A)")
# What no reader wants: a visitor's own basket, a form to write in, and a login with the way back in its URL.
NOT_FOR_READING = re.compile(
    r"^/(?:[a-z]{2}(?:-[a-z]{2})?/)?(?:basket|cart|checkout|wishlist|my-account)/?(?:\?|$)"
    r"|^/(?:user|account)s?/(?:forgot|reset)[-_]password|^/[^/]+/[^/]+/_(?:edit|delete|new|upload|diffpatch)/"
    r"|/(?:review|comment|issue|topic|thread)s?/(?:add|new|create|reply)/?(?:\?|$)"
    r"|/(?:log[-_]?in|sign[-_]?(?:in|up)|register)(?:/|\.\w+)?\?(?:.*&)?(?:next|redirect\w*|return\w*|destination)=",
    re.IGNORECASE,
)
SOURCE_NAME = re.compile(r"\.(?:md|mdx|markdown|txt)$", re.IGNORECASE)
SPHINX_SOURCE = re.compile(r"(.*/)_sources/(.+?)(?:\.(?:rst|md|ipynb))?\.txt")
DOCUMENT_TYPE = re.compile(r"pdf|msword|ms-excel|ms-powerpoint|officedocument|opendocument")
DOCUMENT_NAME = re.compile(r"\.(?:pdf|docx?|xlsx?|pptx?|od[pst])(?:$|\?)", re.IGNORECASE)
PLACE_IN_A_ROUTE = re.compile(r"(#[^?]*)\?id=.*")  # how docsify names a heading
NOFOLLOW = re.compile(r"(?:^|,)\s*(?:nofollow|none)\s*(?:,|$)", re.IGNORECASE)
NOINDEX = re.compile(r"\b(?:noindex|none)\b", re.IGNORECASE)


def link_target(link: str) -> str:
    """The normal URL without tracking parameters. Empty for an action, a wiki's view, or no http(s) URL."""
    url = urls.normal_or_empty(PLACE_IN_A_ROUTE.sub(r"\1", link) if "#" in link else link)
    if "?" in url:
        address, mark, route = url.partition("#")
        page, _, query = address.partition("?")
        pairs = dict.fromkeys(query.split("&"))  # a shop's links may add a filter that is already there
        kept = "&".join(pair for pair in pairs if pair and not TRACKING.match(pair))
        url = f"{page}{'?' if kept else ''}{kept}{mark}{route}"
    return "" if ACTION.search(url) or WIKI_VIEW.search(url) else url


def named_ids(fragments: Iterable[str]) -> Iterator[str]:
    """Those that name an element. The others are routes or parameters for scripts, or text to highlight."""
    for fragment in fragments:
        name = fragment.partition(":~:")[0]
        if name and name[0] not in "!/" and "=" not in name and name.lower() != "top":
            yield name


def is_asset(url: str) -> bool:
    """Whether the name shows a picture, an archive or the like, which is neither a page nor a document."""
    page, _, query = urls.path(url).partition("?")
    if page.endswith("/lib/exe/fetch.php"):  # DokuWiki's media
        return ASSET.search(query) is not None
    return ASSET.search(page) is not None and ":" not in page  # a wiki's File:Logo.png is a page


def is_worth_following(url: str) -> bool:
    return not (is_asset(url) or NOT_FOR_READING.search(urls.path(url)))


def built_by_sphinx(source: str) -> list[str]:
    """Where the page may be that Sphinx made from a file in its _sources folder."""
    if not (found := SPHINX_SOURCE.fullmatch(source)):
        return []
    stem = found[1] + found[2]
    return [stem.removesuffix("index") if stem.endswith("/index") else f"{stem}/", f"{stem}.html"]


def looks_like_document(url: str, content_type: str) -> bool:
    """For a file whose bytes we have not seen."""
    return bool(DOCUMENT_TYPE.search(content_type.lower()) or DOCUMENT_NAME.search(url))


def followable(page: Page, respect_noindex: bool = True) -> set[str]:
    """A page's links and frames, less those that it asks crawlers not to follow."""
    # Staging sites mark every page "noindex, nofollow", so turning off respect_noindex ignores nofollow too.
    if NOFOLLOW.search(page.robots) and (respect_noindex or not NOINDEX.search(page.robots)):
        return set()
    links = set(lines(page.links))
    for line in lines(page.link_kinds):
        kind, _, url = line.partition(" ")
        if kind == "nofollow":
            links.discard(url)
        elif kind not in ("image", "file", "source"):
            links.add(url)
    return links
