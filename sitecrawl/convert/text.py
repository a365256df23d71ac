"""Plain text and Markdown, which are stored as they are, but for front matter and headings' anchors."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sitecrawl import urls
from sitecrawl.convert import Anchor, Extraction, Payload
from sitecrawl.dates import iso_date
from sitecrawl.outcomes import Reason
from sitecrawl.text import decode, storable

_HEADING = re.compile(r"(?<![^\r\n])#{1,6}[ \t]+([^\r\n]{1,300})")
_TITLE_WITHIN = 2000  # characters from the start; a later heading names a section
_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)[ \t]*(?>\r\n?|\n)(.{0,20000}?)(?<=[\r\n])(?:\1|\.\.\.)[ \t]*(?:[\r\n]+|\Z)", re.DOTALL
)
_MAX_BRACKETS = 200  # in front matter, as deep nesting is slow to refuse
_MARKDOWN_NAME = re.compile(r"\.(?:md|mdx|markdown)(?:$|\?)", re.IGNORECASE)
_PHP_ERROR = re.compile(r"\s*(?:PHP )?(?:Fatal|Parse) error: .{0,1500}\.php\b.{0,1500}\Z", re.DOTALL)
_CODE = re.compile(r"^[ \t]*+(`{3,}+|~{3,}+).*?(?:^[ \t]*+\1|\Z)|`[^`\n]{1,1000}+`", re.MULTILINE | re.DOTALL)
_TARGET = r"(<[^<>\n]{1,2048}+>|(?:\\.|[^\s()]|\([^\s()]{0,200}+\)){1,2048}+)"
_LINK = re.compile(
    rf"(?:(!)\[[^][\n]{{0,500}}+)?\]\(\s?{_TARGET}(?=[\s)])"  # [text](URL), or an image
    rf"|^ {{0,3}}\[[^]^\n]{{1,500}}+\]:[ \t]*+{_TARGET}(?=[ \t]*+(?:[\"'(]|\r?$))"  # [name]: URL
    r"|<(https?://[^<>\s]{1,2048}+)>",
    re.MULTILINE,
)
_INLINE_MARKS = re.compile(r"\\(\W)|!?\[([^]]*)\]\([^)]*\)|(\*\*|[*`])([^*`]+)\3|</?(?:a|sup)\b[^>]*>")
_ANCHOR = r"""<a\s+(?:name|id)=["']?([^"'<>\s]{1,300})["']?[^<>\r\n]{0,300}+>(?:([^<>\r\n]{0,300}+)</a>)?"""
# Code, which is passed over, or a heading with an anchor in it or on a line of its own above it.
_NAMED_HEADING = re.compile(
    rf"{_CODE.pattern}|^(?P<above><a [^<>\r\n]{{1,300}}+>(?:</a>)?\s{{1,4}}+)?"
    r"(?P<heading>#{1,6}[ \t][^\r\n]*+)",
    _CODE.flags,
)
_NAME_IN_HEADING = re.compile(rf"`[^`]*+`|{_ANCHOR}|\{{#([\w.:-]{{1,300}})\}}\s*$")
_ESCAPE = re.compile(r"\\(\W)")
# The front matter keys for each field, as Jekyll, Hugo, Docusaurus, Astro and MkDocs name them.
_KEYS = {
    "title": ("title",),
    "description": ("description", "summary", "excerpt"),
    "language": ("lang", "language"),
    "author": ("author", "authors"),
    "published": ("date", "publishdate", "pubdate", "published", "publishedat", "created"),
    "modified": ("lastmod", "lastmodifiedat", "lastmodified", "lastupdate", "lastupdated", "updated",
                 "updatedat", "updateddate", "modified"),
}  # fmt: skip


def convert_text(payload: Payload) -> Extraction:
    text = decode(payload.body, payload.content_type)
    found = _FRONT_MATTER.match(text)
    stated = _front_matter(found[1], re.sub(r"\r\n?", "\n", found[2])) if found else {}
    fields: dict[str, Any] = {
        name: next(filter(None, (_one_line(stated.get(key)) for key in keys)), "")
        for name, keys in _KEYS.items()
    }
    if found and any(fields.values()) and text[found.end() :].strip():
        text = text[found.end() :]
    is_markdown = "markdown" in payload.content_type.lower() or _MARKDOWN_NAME.search(payload.url)
    text, anchors = _take_anchors(text) if is_markdown and ("<a" in text or "{#" in text) else (text, ())
    heading = _HEADING.search(text, 0, _TITLE_WITHIN)
    fields["title"] = fields["title"] or (without_marks(heading[1]).strip(" #") if heading else "")
    for name in "published", "modified":
        fields[name] = iso_date(fields[name])
    extraction = Extraction(text, problem=_problem(text), anchors=anchors, **fields)
    return with_links(extraction, payload.url) if is_markdown else extraction


def _problem(text: str) -> Reason | None:
    if not text.strip():
        return Reason.EMPTY_SHELL
    return Reason.UNAVAILABLE if _PHP_ERROR.match(text) else None


def without_marks(heading: str) -> str:
    """A heading as plain text."""
    return _INLINE_MARKS.sub(r"\1\2\4", heading)


def _take_anchors(markdown: str) -> tuple[str, tuple[Anchor, ...]]:
    """Move each <a name="x"> and {#x} out of its heading, and into an Anchor."""
    anchors: dict[str, Anchor] = {}
    line = position = 0

    def cleaned(found: re.Match[str]) -> str:
        nonlocal line, position
        if not (heading := found["heading"]):
            return found[0]
        line += len(re.findall(r"\r\n?|\n", markdown[position : found.start("heading")]))
        position = found.start("heading")
        for tag in _NAME_IN_HEADING.finditer(found[0][:2000]):
            if fragment := tag[1] or tag[3]:
                anchors.setdefault(fragment, Anchor(line, fragment))
                marks, _, words = heading.replace(tag[0], tag[2] or "").partition(" ")
                heading = f"{marks} {words.strip()}"
        return (found["above"] or "") + heading

    return _NAMED_HEADING.sub(cleaned, markdown), tuple(anchors.values())


def with_links(extraction: Extraction, url: str) -> Extraction:
    """Fill in the links that its Markdown has outside code."""
    own: dict[str, None] = {}
    kinds: dict[tuple[str, str], None] = {}
    for found in _LINK.finditer(_CODE.sub("", extraction.markdown)):
        with suppress(ValueError):
            target = urls.resolve(url, _ESCAPE.sub(r"\1", found[found.lastindex or 0].strip("<>")))
            if found[1]:
                kinds["image", target] = None
            elif urls.host(target) == urls.host(urls.normalize(url)):
                own[target] = None
            else:
                kinds["external", target] = None
    return replace(extraction, links=tuple(own), link_kinds=tuple(kinds))


def _front_matter(fence: str, source: str) -> dict[str, object]:
    """Parse front matter, or return {} if it is invalid. Keys are in lower case, without separators."""
    import tomllib  # imported late, as few sites need them and they would slow every worker's start

    import yaml

    if max(source.count("["), source.count("{")) > _MAX_BRACKETS:
        return {}
    try:
        # This loader gives only text, lists and mappings, so "title: No" and dates stay as written.
        values = tomllib.loads(source) if fence == "+++" else yaml.load(source, yaml.BaseLoader)
    except (ValueError, OverflowError, RecursionError, yaml.YAMLError):
        return {}
    if not isinstance(values, dict):
        return {}
    return {re.sub("[-_.]", "", key.lower()): value for key, value in values.items()}


def _one_line(value: object) -> str:
    """A value as one line. Authors may come as a list, and an author or a date as a mapping."""
    values = value[:20] if isinstance(value, list) else [value]
    values = [
        each.get("name") or each.get("date") or each.get("created") if isinstance(each, dict) else each
        for each in values
    ]
    texts = [str(each)[:5000] for each in values if each and not isinstance(each, list | dict | bool)]
    return storable(" ".join(", ".join(texts).replace("\0", "").split()))
