"""Cut a page into blocks of text, the units that are kept or dropped, and read the hints in their markup."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from sitecrawl.convert.html.dom import BLOCK_TAGS, Element, Node, Text, collapse
from sitecrawl.convert.html.tables import Table

# A hint is what an element's tag, class, id or role says about its part in the page, by one of these words.
# Hints are bits, in this order. The model reads the first eight as one byte, and the next eight as another.
_WORDS_BY_HINT = {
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
    # Dialogs and filters, which are not content even where they hold most of the page.
    "control": "modal dialog popup drawer filter filters facet facets",
}
HINTS = {name: 1 << bit for bit, name in enumerate(_WORDS_BY_HINT)}
CLUTTER = 0xFF00  # the hints from "byline" to "overlay"
_HINT_WORDS = frozenset(" ".join(_WORDS_BY_HINT.values()).split())
_HINT_OF = {
    word: sum(HINTS[name] for name in HINTS if word in _WORDS_BY_HINT[name].split()) for word in _HINT_WORDS
}
# Names that describe a layout, a style or a topic rather than the element. Each alternative starts with a
# plain character, which lets the search skip all others quickly.
_MISLEADING = re.compile(
    r" (?:(?:has|no|with|without|tag|category|hidden)[-_]|starlight-aside)\S*|-hidden\b|:hidden\b"
)
_WORD = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{3,}")


def hints(*names: str) -> int:
    """The bits of the named hints."""
    return sum(HINTS[name] for name in names)


# What a site puts around every page: the clutter other than bylines and comments.
FURNITURE = hints("footer", "menu", "related", "promotion", "aside", "overlay")
IN_CONTENT = hints("main", "article")

LIST_TAGS = frozenset({"ul", "ol"})
# These may be one block, with all that is inside them.
_WHOLE_TAGS = LIST_TAGS | {"pre", "table"}
_NOT_IN_PLAIN_LIST = (*BLOCK_TAGS - LIST_TAGS - {"li"}, "img")
# A box with one of these hints is one block if it is short or mostly links, and has none of the tags below.
_MERGEABLE_HINTS = CLUTTER | hints("header", "form")
_NEVER_MERGED = ("h1", "h2", "h3", "main", "article", "pre", "table", "figure")
_SHORT = 150  # characters; longer clutter may hide content
_MAX_NAMES_LENGTH = 200  # a longer list of classes is a framework's utilities


@dataclass(slots=True, eq=False)
class Box:
    """A block-level element. It holds the page's blocks from `start` up to `end`."""

    element: Element
    tag: str
    parent: "Box | None"
    names: str  # its class, id, role and itemprop
    words: frozenset[str]  # of its tag and names
    hints: int  # Outline adds those of its ancestors
    start: int
    end: int
    group: int = 0  # Outline sets these two
    depth: int = 0


@dataclass(slots=True, eq=False)
class Block:
    """A run of inline content, or a whole code block, data table, plain list, menu or the like."""

    box: Box
    nodes: Sequence[Node]
    text: str
    linked: int  # characters inside links

    @property
    def is_link(self) -> bool:
        return self.linked * 2 > len(self.text)


class Layout:
    """An element, cut into boxes and blocks."""

    def __init__(self, root: Element) -> None:
        self.boxes: list[Box] = []  # parents come first; empty ones are left out
        self.blocks: list[Block] = []
        self.images: list[tuple[Element, Box, int]] = []  # each with its box, and the next block's index
        # The run of inline content that has not ended yet.
        self._nodes: list[Node] = []
        self._pieces: list[str] = []
        self._linked = 0
        self._add_box(root, root.tag, None, False, _MERGEABLE_HINTS)

    def _add_box(self, element: Element, tag: str, parent: Box | None, in_link: bool, untried: int) -> None:
        """Add a block-level element and all that is in it.

        `untried` has the hints for which a box may still be merged into one block. A hint that an ancestor
        has was tried there, and trying it again at each level would take quadratic time.
        """
        children = element.children
        has_only_text = parent and len(children) == 1 and type(children[0]) is Text  # which needs no walk
        text = collapse(element.text) if has_only_text else ""
        if parent and not (text or any(element.stripped_strings) or element.select_one("img")):
            return
        attr, blocks = element.attr, self.blocks
        if element.matches("[id], [role], [itemprop]"):  # which is quicker than asking for each
            names = f"{attr('class', '')} {attr('id', '')} {attr('role', '')} {attr('itemprop', '')}"
        else:
            names = f"{attr('class', '')}   "
        names = names[:_MAX_NAMES_LENGTH]
        words, hinted = _read_names(tag, names)
        start = len(blocks)
        box = Box(element, tag, parent, names, words, hinted if parent else 0, start, start + 1)
        self.boxes.append(box)
        if text:
            blocks.append(Block(box, children, text, len(text) * in_link))
        elif (tag in _WHOLE_TAGS or box.hints & untried) and (block := _as_one_block(box, untried)):
            blocks.append(block)
        else:
            self._walk(children, box, in_link, 0 if hinted & HINTS["caption"] else untried & ~box.hints)
            if self._pieces:
                self._end_block(box)
            box.end = len(blocks)

    def _walk(self, nodes: Iterable[Node], box: Box, in_link: bool, untried: int) -> None:
        for node in nodes:
            if type(node) is Text:
                text = node.text
                if self._pieces or not text.isspace():
                    self._nodes.append(node)
                    self._pieces.append(text)
                    if in_link:
                        self._linked += len(text.strip())
            elif type(node) is Element:
                tag = node.tag
                if tag in BLOCK_TAGS:
                    if self._pieces:
                        self._end_block(box)
                    self._add_box(node, tag, box, in_link, untried)
                elif tag == "img":
                    self.images.append((node, box, len(self.blocks)))
                elif tag == "br" and self._pieces:
                    self._pieces.append(" ")
                else:  # an <a> without href is no link, and is often left open around other text
                    is_link = in_link or (tag == "a" and node.attr("href") is not None)
                    self._walk(node.children, box, is_link, untried)

    def _end_block(self, box: Box) -> None:
        if text := collapse("".join(self._pieces)):
            self.blocks.append(Block(box, self._nodes, text, self._linked))
        self._nodes, self._pieces, self._linked = [], [], 0


def _as_one_block(box: Box, mergeable: int) -> Block | None:
    """The box as one block, if it is code, a data table, a plain list, or short or linked clutter."""
    element, tag = box.element, box.tag
    if tag in LIST_TAGS:
        is_unit = bool(box.parent and box.parent.tag != "li") and _lacks(element, _NOT_IN_PLAIN_LIST)
    else:
        is_unit = tag == "pre" or (tag == "table" and Table(element).holds_data())
    if not is_unit and not (box.hints & mergeable and _lacks(element, _NEVER_MERGED)):
        return None
    linked = sum([len(link.text.strip()) for link in element.iter_elements("a") if link.attr("href")])
    block = Block(box, [element], collapse(" ".join(element.strings)), linked)
    if is_unit or len(block.text) >= _SHORT:
        return block if block.text and (is_unit or block.is_link) else None
    return block if block.text and (box.hints & CLUTTER or _lacks(element, ("img",))) else None


def _lacks(element: Element, tags: tuple[str, ...]) -> bool:
    return not any(element.iter_elements(tags))


@lru_cache(maxsize=8192)
def _read_names(tag: str, names: str) -> tuple[frozenset[str], int]:
    """The words and the hints of a tag and its names. "postMeta" and "post-meta" have the same words."""
    parts = _WORD.findall(_MISLEADING.sub("", f" {names}"))
    words = frozenset([f"<{tag}>", *(parts if names.islower() else map(str.lower, parts))])
    found = 0
    for word in words & _HINT_WORDS:
        found |= _HINT_OF[word]
    return words, found
