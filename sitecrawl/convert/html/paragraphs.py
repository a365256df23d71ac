"""Write the inline content of elements as paragraphs."""

from collections.abc import Iterable

from sitecrawl.convert.html import inline
from sitecrawl.convert.html.dom import Element, Node, Text
from sitecrawl.convert.html.images import image_url
from sitecrawl.convert.html.inline import BREAK, LINK, escape, prose, wrap
from sitecrawl.convert.html.links import Resolver
from sitecrawl.convert.html.media import PLAYS

_LINK_SCHEMES = ("http:", "https:", "mailto:", "tel:", "ftp:", "file:")


class ParagraphWriter:
    """The half of the Markdown writer that works within a paragraph."""

    def __init__(self, resolver: Resolver) -> None:
        self.resolver = resolver
        self.images: dict[str, None] = {}
        self.blocks: list[str] = []
        self.line: list[str] = []  # the pieces of the paragraph being written
        self.open: dict[str, tuple[int, str]] = {}  # opening mark: where it starts in `line`, and its closer
        self.one_line = False  # inside a table cell or a heading

    def walk(self, nodes: Iterable[Node]) -> None:
        raise NotImplementedError

    def flush(self) -> None:
        """End the paragraph. Marks that are still open close here and open again in the next one."""
        if not (line := self.line):
            return
        if self.open:
            for opener, (start, closer) in reversed(self.open.items()):
                if self.resolver.spend(len(closer)):
                    self.close(opener, start, closer)
                self.open[opener] = (0, closer)
        if text := inline.finish("".join(line)):
            self.blocks.append(text if self.one_line else inline.paragraph(text))
        line.clear()

    def marked(self, element: Element, opener: str, closer: str) -> None:
        only = element[0] if len(element) == 1 else None
        if opener in self.open:
            self.walk(element)
        elif type(only) is Text:  # this and the next are the usual cases, made quick
            self.line.append(wrap(prose(only.text), opener, closer))
        elif (
            type(only) is Element and only.tag == "code" and len(only) == 1 and type(inner := only[0]) is Text
        ):
            self.line.append(wrap(inline.code(inner.text), opener, closer))
        else:
            self.open[opener] = (len(self.line), closer)
            self.walk(element)
            self.close(opener, *self.open.pop(opener))

    def close(self, opener: str, start: int, closer: str) -> None:
        if start < len(self.line):
            self.line[start:] = [wrap("".join(self.line[start:]), opener, closer)]

    def link(self, element: Element) -> None:
        href = element.attr("href")
        url = "" if href is None else self.resolver.resolve(href)
        if url.startswith(_LINK_SCHEMES) or url[:7].lower().startswith(_LINK_SCHEMES):
            self.marked(element, LINK, f"]({inline.destination(url)})")
        else:
            self.walk(element)

    def image(self, element: Element) -> None:
        if not (url := image_url(element, self.resolver)):
            return
        text, target = escape(element.attr("alt") or "").strip(), inline.destination(url)
        if element.attr(PLAYS) is None:
            self.images[url] = None
            self.line.append(f"![{text}]({target})")
        else:
            self.line.append(f" {text} " if LINK in self.open else f" {LINK}{text}]({target}) ")

    def code(self, element: Element) -> None:
        if len(element) == 1 and type(only := element[0]) is Text:
            self.line.append(inline.code(only.text))
            return
        children = element.children
        if element.select_one("pre, p, div"):
            self.walk(children)
        elif len(children) == 1 and type(children[0]) is Element and children[0].tag == "a":
            children[0].wrap_children(Element("code"))
            self.walk(children)
        else:
            for line_break in element.select("br"):
                line_break.replace_with(Text(" "))
            self.line.append(inline.code(element.text))

    def task(self, checkbox: Element) -> None:
        if not self.line and not self.one_line:
            self.line.append("[ ] " if checkbox.attr("checked") is None else "[x] ")

    def line_break(self, _: Element) -> None:
        if BREAK in self.line[-1:] or (BREAK in self.line[-2:] and self.line[-1].isspace()):
            self.flush()
        elif self.line:
            self.line.append(BREAK)
