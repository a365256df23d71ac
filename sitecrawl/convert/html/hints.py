"""What an element's tag, class, id and role say about its part in the page."""

import re
from functools import lru_cache

# Each hint is one bit. The first eight describe, and the next eight mark clutter.
_WORDS = {
    "main": "<main> main",
    "article": "<article> article post entry story blog",
    "text": "prose richtext rich rte wysiwyg markdown description desc faq faqs answer bb cooked editor",
    "product": "product products price pdp",
    "card": "card cards tile teaser excerpt listing results result",
    "form": "<form> form filter filters facet facets sort cart login signin rating quote",
    "header": "<header> header masthead banner topbar announcement",
    "caption": "<figure> <figcaption> caption credit credits gallery",
    "byline": "author byline bio avatar meta tags signature profile disclaimer disclosure",
    "comment": "comment comments commentlist disqus respond reviews review",
    "aside": "<aside> aside sidebar complementary rail",
    "footer": "<footer> footer contentinfo copyright colophon foot",
    "menu": "nav navbar navigation menu submenu breadcrumb breadcrumbs pagination pager toc toolbar skip",
    "related": "related recommended recommendations similar popular trending recent upsell upsells",
    "promotion": "share sharing social newsletter subscribe signup promo cta ad ads advert advertisement",
    "overlay": "cookie cookies consent gdpr modal popup drawer tooltip hidden",
    # Dialogs and filters are doubted even where they are most of the page.
    "control": "modal dialog popup drawer filter filters facet facets",
}
HINTS = {name: 1 << bit for bit, name in enumerate(_WORDS)}
CLUTTER = 0xFF00
_HINT_WORDS = frozenset(" ".join(_WORDS.values()).split())
_HINT_OF = {word: sum(HINTS[name] for name in HINTS if word in _WORDS[name].split()) for word in _HINT_WORDS}
# Names that describe a layout, a style or a topic rather than the element.
_MISLEADING = re.compile(
    r" (?:(?:has|no|with|without|tag|category|hidden)[-_]|starlight-aside)\S*|[-:]hidden\b"
)
_WORD = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{3,}")


def hints(*names: str) -> int:
    return sum(HINTS[name] for name in names)


FURNITURE = hints("footer", "menu", "related", "promotion", "aside", "overlay")
IN_CONTENT = hints("main", "article")


@lru_cache(maxsize=8192)
def read_names(tag: str, names: str) -> tuple[frozenset[str], int]:
    """The words and the hints of a tag and its names. "postMeta" and "post-meta" have the same words."""
    parts = _WORD.findall(_MISLEADING.sub("", f" {names}"))
    words = frozenset([f"<{tag}>", *(parts if names.islower() else map(str.lower, parts))])
    found = 0
    for word in words & _HINT_WORDS:
        found |= _HINT_OF[word]
    return words, found
