"""Plain text and Markdown, which are stored as they are, apart from front matter."""

import re

from sitecrawl.convert.contract import Extraction, Payload
from sitecrawl.dates import iso_date
from sitecrawl.text import decode, storable

HEADING = re.compile(r"(?<![^\r\n])#{1,6}[ \t]+([^\r\n]{1,300})")
_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)[ \t]*(?>\r\n?|\n)(.{0,20000}?)(?<=[\r\n])(?:\1|\.\.\.)[ \t]*(?:[\r\n]+|\Z)", re.DOTALL
)
_MOST_BRACKETS = 200
# The keys of each field, as Jekyll, Hugo, Docusaurus, Astro and MkDocs name them.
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
    stated = _read(found[1], re.sub(r"\r\n?", "\n", found[2])) if found else {}
    fields = {
        name: next(filter(None, (_text(stated.get(key)) for key in keys)), "") for name, keys in _KEYS.items()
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
        problem=None if text.strip() else "empty_shell",
    )


def _read(fence: str, source: str) -> dict[str, object]:
    """The keys are in lower case, without separators. What is not valid front matter is text."""
    import tomllib  # few sites need these, and each worker would start later

    import yaml

    if max(source.count("["), source.count("{")) > _MOST_BRACKETS:  # deep nesting is slow to refuse
        return {}
    try:
        # This loader gives only text, lists and mappings, so "title: No" and dates stay as written.
        values = tomllib.loads(source) if fence == "+++" else yaml.load(source, yaml.BaseLoader)
    except (ValueError, OverflowError, RecursionError, yaml.YAMLError):
        return {}
    if not isinstance(values, dict):
        return {}
    return {re.sub("[-_.]", "", key.lower()): value for key, value in values.items()}


def _text(value: object) -> str:
    """People may be a list, and a person or a date a mapping."""
    values = value[:20] if isinstance(value, list) else [value]
    values = [
        each.get("name") or each.get("date") or each.get("created") if isinstance(each, dict) else each
        for each in values
    ]
    texts = [str(each)[:5000] for each in values if each and not isinstance(each, list | dict | bool)]
    return storable(" ".join(", ".join(texts).replace("\0", "").split()))
