"""What an element's tag, class, id and role say about its part in the page."""

import re
from functools import lru_cache

# Each hint is one bit. The first eight describe; the last eight mark clutter.
_WORDS = {
    "main": "<main> main",
    "article": "<article> article post entry story blog",
    "text": "prose richtext rich rte wysiwyg markdown description desc faq faqs answer bb cooked editor",
    "product": "product products price pdp",
    "card": "card cards tile teaser excerpt listing results result",
    "form": "<form> form filter filters facet facets sort cart login signin rating quote",
    "header": "<header> header masthead banner topbar announcement",
    "caption": "<figure> caption credit credits gallery",
    "byline": "author byline bio meta tags signature profile disclaimer disclosure",
    "comment": "comment comments commentlist disqus respond reviews review",
    "aside": "<aside> aside sidebar complementary rail",
    "footer": "<footer> footer contentinfo copyright colophon foot",
    "menu": "nav navbar navigation menu submenu breadcrumb breadcrumbs pagination pager toc toolbar skip",
    "related": "related recommended recommendations similar popular trending recent upsell upsells",
    "promotion": "share sharing social newsletter subscribe signup promo cta ad ads advert advertisement",
    "overlay": "cookie cookies consent gdpr modal popup drawer tooltip hidden",
}
HINTS = {name: 1 << bit for bit, name in enumerate(_WORDS)}
CLUTTER = 0xFF00
_HINT_OF = {word: HINTS[name] for name, words in _WORDS.items() for word in words.split()}
# Names that describe a layout, a style or a topic rather than the element.
_MISLEADING = re.compile(
    r"(?:has|no|with|without|tag|category)[-_].+|.+[-:]hidden|hidden-.+|starlight-aside.*"
)
_NAME_PART = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{3,}")


@lru_cache(maxsize=8192)
def hints_in(tag: str, names: str) -> int:
    """The hints of a tag and its space-separated names, as bits."""
    hints = _HINT_OF.get(f"<{tag}>", 0)
    for name in names.split():
        hints |= _hints_in_name(name)
    return hints


@lru_cache(maxsize=8192)
def _hints_in_name(name: str) -> int:
    """A name is split into words, so that "postMeta" and "post-meta" say the same."""
    misleading = _MISLEADING.match(name)
    hints = 0
    for word in _NAME_PART.findall(name, misleading.end() if misleading else 0):
        hints |= _HINT_OF.get(word.lower(), 0)
    return hints
