"""Parse a page into the tree that a browser would show.

That includes work which a browser leaves to scripts or does itself: masked e-mail addresses, declarative
shadow DOM, and the parts of a page that React streams.
"""

import re
from itertools import islice

import turbohtml

from sitecrawl.convert.html.dom import Comment, Document, Element, Node, Text, select_each

MAX_DEPTH = 300  # the later steps recurse, and must stay within Python's limit
MAX_TAGS = 500_000  # start tags, which bounds the memory of the tree

_USUAL_DEPTH = 30  # each step of an XPath takes time, but those in a predicate only if the page gets that far
_TOO_DEEP = turbohtml.XPath(f"{'/*' * _USUAL_DEPTH}[*{'/*' * (MAX_DEPTH - _USUAL_DEPTH)}]")

# Left unclosed, these elements swallow the rest of the page as text. A browser is not affected if the page is
# XHTML or the tag is inside <noscript>, so in those two cases we close the tag and parse again.
_RAW_TEXT = ("iframe", "textarea", "title", "script[src]")
_LEFT_OPEN = re.compile(
    r"<(iframe|textarea|title|script(?=[^<>]*src))(?:\s[^<>]*+)?/?(?:(?<=/)>|>(?=\s*+</noscript))",
    re.IGNORECASE,
)
# React's script calls that move a streamed part into place. Their arguments are the ids of the slot and of
# the part, in either order.
_MOVE = re.compile(r"""\$R[CRS]\(\s*["']([^"']{1,100})["']\s*,\s*["']([^"']{1,100})["']""")
_SLOT_ID = re.compile(r"(.*)[BP](:[0-9a-f]+)")
_BOUNDARY_STARTS = ("$", "$?", "$!", "$~")  # the comments that open a Suspense boundary
_MAX_FALLBACK_NODES = 200  # so that many unclosed boundaries cannot take quadratic time
_MASKED = ("a[data-cfemail]", "span[data-cfemail]", "template[data-cfemail]")
_MASKED_LINK = "/cdn-cgi/l/email-protection"


def parse_page(html: str) -> Document | None:
    """The tree that a browser would show, or None if the page has too many tags or is far too deep."""
    if _has_too_many_tags(html):
        return None
    document = _parse(html)
    if any("<" in element.text for element in select_each(document, *_RAW_TEXT)):
        html, closed = _LEFT_OPEN.subn(r"\g<0></\1>", html)
        if closed:
            document = _parse(html)
    _unmask_addresses(document)
    if document.select_one("template"):
        _attach_shadow_roots(document)
        _place_streamed_parts(document)
        document.remove("template")
        if is_too_deep(document):  # the parser stops nesting at 512 levels, but moved parts may lie deeper
            return None
    return document


def is_too_deep(document: Document) -> bool:
    return bool(_TOO_DEEP(document))


def _parse(html: str) -> Document:
    return turbohtml.parse(html, positions=False, allow_declarative_shadow_roots=False)


def _has_too_many_tags(html: str) -> bool:
    tags = html.count("<") if len(html) > MAX_TAGS * len("<a>") else 0
    return tags > MAX_TAGS and tags - html.count("</") > MAX_TAGS


def _unmask_addresses(document: Document) -> None:
    """Undo Cloudflare's masking of whatever looks like an e-mail address, even "package@1.2"."""
    for element in select_each(document, *_MASKED):
        if text := _unmasked(element.attr("data-cfemail") or ""):
            element.replace_with(Text(text))
    for link in document.select(f'a[href*="{_MASKED_LINK}"]'):
        address = _unmasked((link.attr("href") or "").partition("#")[2])
        link.attrs["href"] = f"mailto:{address}" if address else "javascript:"


def _unmasked(digits: str) -> str:
    """Decode hexadecimal digits whose first byte is the XOR key to the others."""
    try:
        key, *data = bytes.fromhex(digits)
        text = bytes(byte ^ key for byte in data).decode()
    except ValueError:
        return ""
    return text if text.isprintable() else ""


def _attach_shadow_roots(document: Document) -> None:
    roots: dict[object, Element] = {}
    for template in document.select("template:is([shadowrootmode], [shadowroot])"):
        roots.setdefault(template.parent, template)  # only a host's first shadow root counts
    for template in reversed(roots.values()):  # inner ones first
        _attach_shadow(template)


def _attach_shadow(template: Element) -> None:
    """Show the host's shadow tree, with the host's own children in its slots."""
    host = template.parent
    if type(host) is not Element or host.tag in ("head", "html"):
        return
    template.remove("style")  # outside the shadow tree, its styles would apply to the whole page
    assigned: dict[str, list[Node]] = {}
    for node in host.children:
        if node != template and type(node) in (Element, Text):
            name = node.attr("slot") if type(node) is Element else ""
            assigned.setdefault(name or "", []).append(node.extract())
    for slot in template.select("slot"):
        if nodes := assigned.pop(slot.attr("name") or "", None):
            slot.clear()
            slot.extend(nodes)
        if slot.parent and slot.attr("slot") is None:
            slot.unwrap()
        else:
            slot.tag = "span"  # it is itself meant for a slot of an inner host
    template.replace_with(*[node for content in template.children for node in content.children], Text(""))


def _place_streamed_parts(document: Document) -> None:
    """Do what React's scripts would: replace each fallback by the content that came later, hidden."""
    slots = [slot for slot in document.select("template[id]") if _SLOT_ID.fullmatch(slot.attr("id") or "")]
    if not slots:
        return
    parts = {part.attr("id"): part for part in document.select('[id*="S:"]')}
    moves = [pair for script in document.select("script") for pair in _MOVE.findall(script.text)]
    partner = {**dict(moves), **{second: first for first, second in moves}}
    for slot in slots:
        name = slot.attr("id") or ""
        part = parts.pop(partner.get(name) or ("" if moves else _SLOT_ID.sub(r"\1S\2", name)), None)
        above = list(islice(slot.ancestors, MAX_DEPTH))
        # The slot is no longer in <html> if it was removed with the fallback of an earlier slot.
        if part and slot.closest("html") and part not in above and len(above) < MAX_DEPTH:
            _remove_fallback(slot)
            slot.replace_with(*part.children, Text(""))
            part.decompose()


def _remove_fallback(slot: Element) -> None:
    """Remove the nodes between a slot and the comment that closes its boundary."""
    start = slot.previous_sibling
    if type(start) is not Comment or start.data not in _BOUNDARY_STARTS:
        return
    nodes, depth = list(islice(slot.next_siblings, _MAX_FALLBACK_NODES)), 1
    for end, node in enumerate(nodes):
        if type(node) is Comment:
            depth += (node.data in _BOUNDARY_STARTS) - (node.data == "/$")
        if not depth:
            for fallback in nodes[:end]:
                fallback.extract()
            return
