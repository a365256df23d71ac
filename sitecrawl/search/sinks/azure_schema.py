"""The fields of the Azure index, and what an existing index must look like."""

from typing import Any

from sitecrawl.errors import SearchError

STRING, STRINGS = "Edm.String", "Collection(Edm.String)"
PROFILE = "sitecrawl"
MAX_DIMENSIONS = 4096
# A built-in analyzer, since adding one of our own would take an existing index offline.
WORDS = {"analyzer": "en.lucene", "retrievable": False}
FLAGS = ("key", "searchable", "filterable", "sortable", "facetable")


def _field(name: str, kind: str, *flags: str) -> dict[str, Any]:
    # Every flag is stated: most default to true, and a filterable value may not pass 32,766 bytes.
    return {"name": name, "type": kind, "retrievable": True} | {flag: flag in flags for flag in FLAGS}


FIELDS = [
    _field("id", STRING, "key", "filterable"),
    _field("site", STRING, "filterable", "facetable"),
    _field("url", STRING, "filterable"),
    _field("title", STRING, "searchable"),
    _field("headings", STRINGS, "searchable"),
    _field("text", STRING, "searchable"),
    _field("tags", STRINGS, "filterable", "facetable"),
    _field("metadata", STRING),  # JSON: its keys differ from site to site
    _field("link", STRING),
    _field("position", "Edm.Int32", "filterable", "sortable"),
    _field("paths", STRINGS, "filterable"),
    _field("words", STRINGS, "searchable") | WORDS,
    _field("heading_words", STRING, "searchable") | WORDS,
]


def completed(index: dict[str, Any], dimensions: int = 0) -> dict[str, Any]:
    """Return the definition with the fields that it lacks. Adding is safe; changing needs a new index."""
    if dimensions > MAX_DIMENSIONS:
        raise SearchError(f"takes at most {MAX_DIMENSIONS} dimensions, and the model gives {dimensions}")
    vector = _field("vector", "Collection(Edm.Single)", "searchable")
    vector |= {"retrievable": False, "dimensions": dimensions, "vectorSearchProfile": PROFILE}
    wanted = [*FIELDS, vector] if dimensions else FIELDS
    present = {field["name"]: field for field in index["fields"]}
    for field in wanted:
        if present and (fault := _fault(field, present.get(field["name"]))):
            raise SearchError(
                f"has an index that does not fit: its field {field['name']} {fault}; "
                "delete it, or name another in azure_search_index"
            )
    missing = [field for field in wanted if field["name"] not in present]
    index = index | {"fields": [*index["fields"], *missing]}
    if vector in missing:
        search = dict(index.get("vectorSearch") or {})
        for part, entry in (("algorithms", {"kind": "hnsw"}), ("profiles", {"algorithm": PROFILE})):
            entries = search.get(part) or []
            if all(other["name"] != PROFILE for other in entries):
                search[part] = [*entries, {"name": PROFILE, **entry}]
        index["vectorSearch"] = search
    return index


def _fault(wanted: dict[str, Any], found: dict[str, Any] | None) -> str:
    if wanted["key"] and not (found and found.get("key")):
        return "must be the key"
    if found is None:
        return ""
    if found["type"] != wanted["type"]:
        return f"is {found['type']}, not {wanted['type']}"
    if found.get("dimensions") != wanted.get("dimensions"):
        return f"has {found.get('dimensions')} dimensions, and the model gives {wanted.get('dimensions')}"
    needed = ["retrievable", "filterable" if wanted["name"] in ("site", "paths") else "searchable"]
    return next((f"must be {flag}" for flag in needed if wanted[flag] and found.get(flag) is False), "")
