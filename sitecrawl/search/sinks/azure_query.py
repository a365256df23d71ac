"""A search in Azure's terms: Lucene's syntax for the words, and OData for the filters.

What a user typed reaches either only inside quotes, so none of it is ever syntax.
"""

import re
from typing import Any

from sitecrawl.errors import SearchError
from sitecrawl.search.sinks.documents import CHUNK_FIELDS, HEADING_WEIGHT, Clause, Criteria

TEXT_FIELDS = ["title", "headings", "text"]
# A term also counts a little as typed, in the text fields. That finds the English stop words, which the
# analyzer of `words` drops, and the documents of an earlier release, which have no `words`.
AS_TYPED_WEIGHT = 0.1


def request(site_name: str, criteria: Criteria, vector: object | None, *, has_words: bool) -> dict[str, Any]:
    """The arguments of SearchClient.search. Without `has_words`, it names only the first release's fields."""
    if criteria.under and not has_words:
        raise SearchError("has an index that cannot filter by path yet: run sitecrawl sync")
    filters = [f"site eq {_literal(site_name)}"]
    filters += [f"tags/any(each: each eq {_literal(tag)})" for tag in criteria.tags]
    filters += [f"paths/any(each: each eq {_literal(criteria.under)})"] if criteria.under else []
    if criteria.except_urls:  # a stored URL holds no space
        filters.append(f"not search.in(url, {_literal(' '.join(criteria.except_urls))}, ' ')")
    arguments: dict[str, Any] = {
        "select": [name for name in CHUNK_FIELDS if has_words or name not in ("link", "position")]
    }
    if vector is None:
        arguments |= {"search_text": _lucene(criteria.terms, has_words), "search_fields": TEXT_FIELDS}
        arguments |= {"query_type": "full", "search_mode": "any"}
    else:
        arguments["vector_queries"] = [vector]
        if criteria.required:
            phrases = _literal(_lucene(criteria.required, has_words))
            filters.append(f"search.ismatch({phrases}, '{','.join(TEXT_FIELDS)}', 'full', 'any')")
    return arguments | {"filter": " and ".join(filters)}


def _lucene(terms: list[Clause], has_words: bool) -> str:
    clauses = []
    for term in terms:
        typed = re.sub(r'["\\]', " ", term.typed)
        places = [f'"{typed}"^{AS_TYPED_WEIGHT}']
        if has_words:
            places += [f'words:"{term.words}"', f'heading_words:"{term.words}"^{HEADING_WEIGHT}']
        clauses.append(f"{'+' if term.is_required else ''}({' '.join(places)})")
    return " ".join(clauses)


def _literal(text: str) -> str:
    return "'{}'".format(text.replace("'", "''"))
