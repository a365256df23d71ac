"""Put a document together as a browser would, where a page is sent in parts or in disguise."""

import re
from itertools import islice

from sitecrawl.convert.html.dom import MAX_DEPTH, Comment, Document, Element, Node, Text, select_each

# React's calls that move a part: the ids of a boundary and its content, or of a segment and its placeholder.
_MOVE = re.compile(r"""\$R[CRS]\(\s*["']([^"']{1,100})["']\s*,\s*["']([^"']{1,100})["']""")
_SLOT_ID = re.compile(r"(.*)[BP](:[0-9a-f]+)")
_BOUNDARY_STARTS = ("$", "$?", "$!", "$~")
_LONGEST_FALLBACK = 200  # siblings
_MASKED = ("a[data-cfemail]", "span[data-cfemail]", "template[data-cfemail]")
_MASKED_LINK = "/cdn-cgi/l/email-protection"


def assemble(document: Document) -> bool:
    """Return whether elements may have moved."""
    if select_each(document, f'a[href*="{_MASKED_LINK}"]', *_MASKED):
        _unmask_addresses(document)
    if templates := document.select("template"):
        roots: dict[object, Element] = {}  # a host has only its first
        for template in document.select("template:is([shadowrootmode], [shadowroot])"):
            roots.setdefault(template.parent, template)
        for template in reversed(roots.values()):  # inner ones first
            _attach_shadow(template)
        _place_streamed_parts(document)
        document.remove("template")
    return bool(templates)


def _attach_shadow(template: Element) -> None:
    """Show the host's shadow tree, with the host's own children in its slots."""
    host = template.parent
    if type(host) is not Element or host.tag in ("head", "html"):
        return
    template.remove("style")  # they would apply to the whole page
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
    """React sends a fallback in place, and the content later in a hidden element."""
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
        # A slot may have gone with the fallback of an earlier one.
        if part and slot.closest("html") and part not in above and len(above) < MAX_DEPTH:
            _remove_fallback(slot)
            slot.replace_with(*part.children, Text(""))
            part.decompose()


def _remove_fallback(slot: Element) -> None:
    start = slot.previous_sibling
    if type(start) is not Comment or start.data not in _BOUNDARY_STARTS:
        return
    fallback: list[Node] = []
    depth = 1
    for node in islice(slot.next_siblings, _LONGEST_FALLBACK):
        if type(node) is Comment:
            depth += (node.data in _BOUNDARY_STARTS) - (node.data == "/$")
        if not depth:
            for each in fallback:
                each.extract()
            return
        fallback.append(node)


def _unmask_addresses(document: Document) -> None:
    """Cloudflare masks whatever looks like an e-mail address, even a package's version."""
    for element in select_each(document, *_MASKED):
        if text := _unmasked(element.attr("data-cfemail") or ""):
            element.replace_with(Text(text))
    for link in document.select(f'a[href*="{_MASKED_LINK}"]'):
        address = _unmasked((link.attr("href") or "").partition("#")[2])
        link.attrs["href"] = f"mailto:{address}" if address else "javascript:"


def _unmasked(digits: str) -> str:
    """The first byte is the key to the others."""
    try:
        key, *data = bytes.fromhex(digits)
        text = bytes(byte ^ key for byte in data).decode()
    except ValueError:
        return ""
    return text if text.isprintable() else ""
