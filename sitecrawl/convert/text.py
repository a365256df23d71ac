"""Plain text and Markdown, which are stored as they are, apart from front matter."""

import re

from sitecrawl.convert import Extraction, Payload
from sitecrawl.dates import iso_date
from sitecrawl.outcomes import Reason
from sitecrawl.text import decode, storable

HEADING = re.compile(r"(?<![^\r\n])#{1,6}[ \t]+([^\r\n]{1,300})")
_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)[ \t]*(?>\r\n?|\n)(.{0,20000}?)(?<=[\r\n])(?:\1|\.\.\.)[ \t]*(?:[\r\n]+|\Z)", re.DOTALL
)
_MAX_BRACKETS = 200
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
    fields = {
        name: next(filter(None, (_one_line(stated.get(key)) for key in keys)), "")
        for name, keys in _KEYS.items()
    }
    if found and any(fields.values()) and text[found.end() :].strip():
        text = text[found.end() :]
    heading = HEADING.search(text, 0, 2000)
    return Extraction(
        markdown=text,
        title=fields["title"] or (heading[1].strip(" #") if heading else ""),
        description=fields["description"],
        language=fields["language"],
        author=fields["author"],
        published=iso_date(fields["published"]),
        modified=iso_date(fields["modified"]),
        problem=None if text.strip() else Reason.EMPTY_SHELL,
    )


def _front_matter(fence: str, source: str) -> dict[str, object]:
    """Parse front matter, or return {} if it is invalid. Keys are in lower case, without separators."""
    import tomllib  # imported late, as few sites need them and they would slow every worker's start

    import yaml

    if max(source.count("["), source.count("{")) > _MAX_BRACKETS:  # deep nesting is slow to refuse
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
