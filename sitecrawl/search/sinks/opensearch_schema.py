"""The mapping of the OpenSearch index, and what an existing index must look like."""

from typing import Any

from sitecrawl.errors import SearchError

KEYWORD, TEXT = {"type": "keyword"}, {"type": "text"}
WORDS = TEXT | {"analyzer": "sitecrawl"}
FIELDS: dict[str, dict[str, Any]] = {
    "id": KEYWORD,
    "site": KEYWORD,
    "url": KEYWORD,
    "link": KEYWORD,
    "title": TEXT,
    "headings": TEXT,
    "position": {"type": "integer"},
    "text": TEXT,
    "tags": KEYWORD,
    "metadata": {"type": "object", "enabled": False},  # kept but not indexed: sites differ in its keys
    "paths": KEYWORD,
    "words": WORDS,
    "heading_words": WORDS,
}
# The built-in English analyzer would drop "not", "if" and "with", which are keywords in a manual.
ANALYSIS = {"analyzer": {"sitecrawl": {"tokenizer": "whitespace", "filter": ["porter_stem"]}}}
VECTOR = {"type": "knn_vector", "method": {"name": "hnsw", "engine": "lucene", "space_type": "cosinesimil"}}


def definition(has_knn: bool) -> dict[str, Any]:
    settings: dict[str, Any] = {"analysis": ANALYSIS, "index.auto_expand_replicas": "0-1"}
    return {
        "settings": settings | ({"index.knn": True} if has_knn else {}),
        "mappings": {"properties": FIELDS},
    }


def missing(present: dict[str, Any], dimensions: int) -> dict[str, Any]:
    """The fields to add to an index that has these. Raises if one of them does not fit."""
    wanted = FIELDS | ({"vector": VECTOR | {"dimension": dimensions}} if dimensions else {})
    for name, field in wanted.items():
        if name in present and (fault := _fault(field, present[name])):
            raise SearchError(
                f"has an index that does not fit: its field {name} {fault}; "
                "delete it, or name another in search_url"
            )
    # An index that was made elsewhere lacks our analyzer, and one cannot be added while the index is open.
    return {
        name: TEXT | {"analyzer": "english"} if field is WORDS else field
        for name, field in wanted.items()
        if name not in present
    }


def _fault(wanted: dict[str, Any], found: dict[str, Any]) -> str:
    kind = found.get("type", "object")
    if kind != wanted["type"] and not (wanted["type"] == "object" and kind == "flat_object"):
        return f"is {kind}, not {wanted['type']}"
    if found.get("dimension") != wanted.get("dimension"):
        return f"has {found.get('dimension')} dimensions, and the model gives {wanted.get('dimension')}"
    return ""
