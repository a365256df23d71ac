"""Find the members of an API in a cleaned page, and make each a section that says whose member it is.

A member starts at a heading or a term that is a signature, or that one follows.
"""

import re
from typing import NamedTuple, cast

from sitecrawl.convert.html.clean.anchors import ENTRY_NAME, FRAGMENT
from sitecrawl.convert.html.dom import (
    BLOCK_TAGS,
    HEADING_TAGS,
    HEADINGS,
    Element,
    Text,
    adjacent_element,
    text_of,
)
from sitecrawl.convert.html.head import Head

UNDESCRIBED = "data-sitecrawl-undescribed"  # marks an entry that must not seem to share the next one's text

_MAX_LENGTH = 2000  # characters in a signature; this bounds the time that the patterns take
_MAX_NAME_LENGTH = 300
_LABEL_LEVEL = 4  # from here down, a heading inside a member only labels a part of it, such as "Parameters"
_NAME = r"[A-Za-z_$][\w$]*+"
_PATH = rf"{_NAME}(?:(?:\.|::){_NAME})*"
_WORD = re.compile(_NAME, re.ASCII)
_LIKE_CODE = re.compile(r"^[a-z]|[a-z][A-Z]|_", re.ASCII)
# A fragment that names a member, as do "depth", "Port.depth", "method.depth-1" and "depth(int)".
_NAMING_FRAGMENT = re.compile(rf"[.~]?(?:{_NAME}[.:]+)*({_NAME})(?:-\d+|\(.*)?", re.ASCII)
# Modifiers, a name, its parameters and its result. "Item(s)", "grep(1)" and "Using map()" are no such thing.
_CALL = re.compile(
    rf"(?:\([\w, ]+\) )?(?:[a-z][^ (<]*+ (?:[^ (<]++ ){{0,5}}?)?[#.*&]?(?:{_NAME}[.:#]+)*"
    rf"(operator\b[^(]++|~?{_NAME}[?!=]?|[-+*/%<=>\[\]]{{1,3}}(?=\())(?:<[^()]*>)?"
    r"(?:\((?!\d|e?s\)).*\)| \(\))(?: ?[^\w ].*| const| throws .*)?",
    re.ASCII,
)
_MODIFIER = re.compile(
    r"@|(?:pub|public|protected|private|static|final|const|readonly|va[lr]|let|def|type|class|struct) "
)
_MARKS_CODE = re.compile(r"(?<![a-z])sig(?![a-z])|signature|proto|decl|code|(?<![\w-])name\b", re.IGNORECASE)
_SIGNATURES = "div[class*=signature i]"
_NOT_IN_SIGNATURE = f"p, pre, ul, ol, dl, img, {HEADINGS}"
_KINDS = frozenset({
    "alias", "class", "enum", "enumeration", "function", "interface", "module", "namespace", "package",
    "protocol", "record", "struct", "trait", "union", "variable",
})  # fmt: skip
_KIND = f"(?i:{'|'.join(sorted(_KINDS))})"
# As in "Class Port", "Enum Class Tide", "Module: tides" and "Port Class Template Reference".
_SUBJECT = re.compile(
    rf"(?:\w+ )?{_KIND}:? (?!Reference$)({_PATH})(?i: abstract| deprecated| internal| beta| const)*"
    rf"|({_PATH}) {_KIND}(?: Template)?(?: Reference)?",
    re.ASCII,
)
_TYPE_PARAMETERS = re.compile(r"<.*>")
_PLURAL = re.compile(r"[A-Z]?[a-z]+[^sui]s")


class Member(NamedTuple):
    start: Element  # its heading or term
    signature: Element | None  # None if the start is itself the signature


class _Section(NamedTuple):
    level: int
    owner: str  # the class or module that it is about, or that it lies in
    is_member: bool


def mark_members(body: Element, head: Head) -> list[Member]:
    """Name the members in full and set their signatures as code. Return them if the page is a reference."""
    if "sphinx" in head.generator or "docbook" in head.generator:  # their members are terms, named in full
        for term in body.select(f"dt[{ENTRY_NAME}]:has(+ dd:empty)"):
            term.attrs[UNDESCRIBED] = ""
        return []
    _find_entries(body)
    members = []
    sections = [_Section(0, "", False)]  # those that are open
    for element in list(body.iter_elements((*HEADING_TAGS, "dt"))):
        if element.tag == "dt":
            member = _read_entry(element, sections[-1].owner)
        else:
            member = _read_heading(element, body, head.title, sections)
        if member:
            members.append(member)
    if len(members) < (1 if sections[-1].owner else 2):  # any article may have one heading like a signature
        return []
    for signature in dict.fromkeys([*body.select(_SIGNATURES), *(each.signature for each in members)]):
        if signature and not signature.closest("pre") and not signature.select_one(_NOT_IN_SIGNATURE):
            _set_as_code(signature)
    return members


# Members that start with a heading


def _read_heading(heading: Element, body: Element, title: str, sections: list[_Section]) -> Member | None:
    """Open the heading's section, and return the member that it starts, if any."""
    text, fragment, level = text_of(heading), heading.attr(FRAGMENT) or "", int(heading.tag[1])
    while sections[-1].level >= level:
        sections.pop()
    _, owner, is_in_member = sections[-1]
    subject = _subject(heading, text, title) if level < _LABEL_LEVEL else ""
    name = subject or _candidate(text, fragment)
    if not (name or is_in_member):
        return None
    signature = _signature_after(heading, name) if name else None
    if subject and not signature and heading == body.select_one("h1"):  # a description may come first
        signature = next((each for each in body.select(_SIGNATURES) if name in each.text), None)
    is_member = bool(signature or (name and not subject and _is_signature(heading, text, name)))
    if owner and is_in_member and level >= _LABEL_LEVEL and not (is_member and fragment):
        heading.tag = "summary"  # written as a bold line
        heading.attrs.pop(FRAGMENT, None)
        return None
    if subject and (is_member or level == 1 or (level == 2 and title.startswith(subject))):
        owner = subject
    elif is_member:
        heading = _name_heading(heading, text, name, owner)
    sections.append(_Section(level, owner, is_member))
    return Member(heading, signature) if is_member else None


def _subject(heading: Element, text: str, title: str) -> str:
    """The class, module or function that a heading announces, or ""."""
    if len(text) > _MAX_NAME_LENGTH:
        return ""
    if " " not in text:
        return text if heading.tag == "h1" and "module" in (heading.attr("class") or "") else ""
    has_kind = not _KINDS.isdisjoint(text.lower().replace(":", "").split())
    if not (found := has_kind and _SUBJECT.fullmatch(_TYPE_PARAMETERS.sub("", text))):
        return ""
    name = found[1] or found[2]
    is_topic = _PLURAL.fullmatch(name) and text in title and ":" not in text  # as in "Class Components"
    return "" if is_topic else name


def _candidate(text: str, fragment: str) -> str:
    """The name of the member, if the heading with this text and fragment starts one."""
    if len(text) > _MAX_LENGTH:
        return ""
    if named := fragment and _NAMING_FRAGMENT.fullmatch(fragment):
        for word in _WORD.finditer(text):
            if word[0].lower() == named[1].lower():
                return word[0]
    if call := "(" in text and _CALL.fullmatch(text):
        return call[1]
    badge, _, name = text.rpartition(" ")
    is_named = (badge.isalpha() or not badge) and _WORD.fullmatch(name)
    return name if is_named and ((fragment and not badge) or _LIKE_CODE.search(name)) else ""


def _is_signature(heading: Element, text: str, name: str) -> bool:
    """Whether the heading declares the name, as its form, its markup or its fragment shows."""
    if "(" in text and _CALL.fullmatch(text):
        return True
    fragment = heading.attr(FRAGMENT) or ""
    return name in fragment and (f".{name}" in fragment or _is_marked_as_code(heading))


def _signature_after(heading: Element, name: str) -> Element | None:
    """The first block after the heading, if that declares the name."""
    block = adjacent_element(heading.next_siblings)
    if not block and heading.parent:
        block = adjacent_element(heading.parent.next_siblings)
    name = "new " if name == "constructor" else name
    if not block or (block := _first_block(block)).tag in HEADING_TAGS or name not in block.text:
        return None
    return block if _is_marked_as_code(block) or _reads_as_declaration(text_of(block), name) else None


def _first_block(block: Element) -> Element:
    """The innermost block that this one starts with. A signature counts as one block."""
    while block.tag != "dt" and (inner := adjacent_element(iter(block))) and inner.tag in BLOCK_TAGS:
        if block.tag == "div" and _MARKS_CODE.search(block.attr("class") or ""):
            break
        block = inner
    return block


def _reads_as_declaration(text: str, name: str) -> bool:
    before, _, after = text.partition(name)
    is_declared = _MODIFIER.match(before) or after.startswith(("(", "<", "?:"))
    is_typed = not before and not name[0].isupper() and after.startswith((":", " :", " ="))
    return bool(is_declared or is_typed) and len(text) < _MAX_LENGTH and not after.endswith((".", "。"))


def _is_marked_as_code(element: Element) -> bool:
    if element.tag == "pre" or _MARKS_CODE.search(element.attr("class") or ""):
        return True
    code = element.select_one("code, tt")
    return bool(code and code.text.strip() == element.text.strip())


def _name_heading(heading: Element, text: str, name: str, owner: str) -> Element:
    """Return a heading with the member's full name. If the old one says more, it follows as a paragraph."""
    fragment = heading.attr(FRAGMENT) or ""
    holder = fragment.removesuffix(f".{name}") if fragment.endswith(f".{name}") else ""
    if owner and holder and (not holder.islower() or owner in holder):  # not the "method" of "method.depth"
        owner = holder
    if owner in ("", name) or owner in _WORD.findall(text.partition(name)[0]) or _joined(owner, name) in text:
        return heading
    if text.removesuffix("()").strip() == name:
        heading.text = _joined(owner, name) + text.removeprefix(name)
        return heading
    named = Element(heading.tag, {FRAGMENT: fragment}, children=[Text(_joined(owner, name))])
    heading.insert_before(named)
    if _is_signature(heading, text, name):
        _set_as_code(heading)
    heading.tag = "p"
    return named


# Members that start with their signature


def _find_entries(body: Element) -> None:
    """Make a term of each signature that starts an element whose id names it."""
    for first in body.select("[id] > div:first-child"):
        holder = cast(Element, first.parent)
        fragment = holder.attr("id") or ""
        named = len(fragment) < _MAX_NAME_LENGTH and _NAMING_FRAGMENT.fullmatch(fragment)
        if not named or first.select_one(f"{_NOT_IN_SIGNATURE}, table") or named[1] not in first.text:
            continue
        if "." in fragment or _reads_as_declaration(text_of(first), named[1]):
            first.tag = "dt"
            first.attrs.update({FRAGMENT: fragment, ENTRY_NAME: fragment[: named.end(1)]})


def _read_entry(term: Element, owner: str) -> Member | None:
    """Give a term that is an API entry its owner's name."""
    if not (name := term.attr(ENTRY_NAME)):
        return None
    is_listed = term.matches("dl > *, dl > div > *")
    if is_listed and term.attr("class") is None and not _is_marked_as_code(term):
        return None
    if not is_listed:
        _set_as_code(term)
    after = adjacent_element(term.next_siblings)
    is_shared = is_listed and after and after.tag == "dt"  # terms in a row share the text after them
    has_text = after and any(after.stripped_strings) and not _first_block(after).attr(ENTRY_NAME)
    if not (is_shared or has_text):
        term.attrs[UNDESCRIBED] = ""
    if owner and f"{owner}." not in f"{name}." and re.fullmatch(_PATH, name):
        term.attrs[ENTRY_NAME] = _joined(owner, name)
    return Member(term, None)


def _joined(owner: str, name: str) -> str:
    """A member's full name. A constructor that repeats its class's name has only that."""
    separator = "::" if "::" in owner else "."
    return owner if owner.endswith(separator + name) else owner + separator + name


def _set_as_code(signature: Element) -> None:
    """Make a signature plain code, as each of its words may have a link or markup of its own."""
    is_block = signature.tag == "div" and signature.select_one("br")
    for end in signature.select("br, div"):
        end.insert_after(Text("\n"))
    text = signature.text.replace("\xa0", " ") if is_block else text_of(signature)
    signature.text = text.replace("\u200b", "")
    signature.wrap_children(Element("pre" if is_block else "code"))
