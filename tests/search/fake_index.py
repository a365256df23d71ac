"""The rules of one index in the stand-in for Azure AI Search."""

import math
import re
from collections import Counter
from dataclasses import dataclass

from tests.search import fake_lucene

VECTOR = "Collection(Edm.Single)"
TYPES = {"Edm.String": str, "Edm.Int32": int, "Collection(Edm.String)": list, VECTOR: list}
MAX_TERM_BYTES = 32_766
PHRASE = r'(?:(\w+):)?"([^"\\]*)"(?:\^([\d.]+))?'
GROUP = rf"\+?\((?:{PHRASE} ?)+\)"
LITERAL = r"'((?:[^']|'')*)'"
CONDITION = (
    rf"(\w+) eq {LITERAL}|(\w+)/any\(each: each eq {LITERAL}\)"
    rf"|search\.ismatch\({LITERAL}, {LITERAL}, 'full', 'any'\)|not search\.in\(url, {LITERAL}, ' '\)"
    rf"|search\.in\(site, {LITERAL}, '/'\)"
)


class RefusalError(Exception):
    def __init__(self, status, message, headers=None):
        super().__init__(message)
        self.status, self.headers = status, headers or {}


def require(condition, message, status=400):
    if not condition:
        raise RefusalError(status, message)


def check_definition(definition, old):
    require(re.fullmatch(r"(?=.{2,128}$)[a-z0-9]([_-]?[a-z0-9])*", definition["name"]), "Invalid index name")
    fields = {field["name"]: field for field in definition["fields"]}
    require(len(fields) == len(definition["fields"]), "Duplicate field")
    keys = [field["type"] for field in fields.values() if field.get("key")]
    require(keys == ["Edm.String"], "An index needs exactly one key, of type Edm.String")
    vector_search = definition.get("vectorSearch") or {}
    algorithms = {algorithm["name"] for algorithm in vector_search.get("algorithms", [])}
    profiles = {each["name"] for each in vector_search.get("profiles", []) if each["algorithm"] in algorithms}
    for name, field in fields.items():
        require(re.fullmatch(r"(?!azureSearch)[A-Za-z]\w{0,127}", name, re.ASCII), f"Invalid field {name}")
        require(field["type"] in TYPES, f"Unknown type of {name}")
        require(not (field["type"].startswith("Collection") and field.get("sortable")), "Cannot be sortable")
        require(field.get("analyzer") in (None, "en.lucene"), f"Unknown analyzer of {name}")
        require(not field.get("analyzer") or field.get("searchable", True), "An analyzer needs searchable")
        if field["type"] == VECTOR:
            require(2 <= field.get("dimensions", 0) <= 4096, "Invalid dimensions")
            require(field.get("vectorSearchProfile") in profiles, "Unknown vector search profile")
            require(field.get("searchable") and not field.get("filterable"), "Invalid vector field")
    for field in old["fields"] if old else []:
        require(fields.get(field["name"]) == field, f"Existing field '{field['name']}' cannot be changed")


@dataclass
class Index:
    definition: dict
    documents: dict

    def __post_init__(self):
        self.fields = {field["name"]: field for field in self.definition["fields"]}
        self.key = next(name for name, field in self.fields.items() if field.get("key"))

    def check_batch(self, actions):
        """What fails a batch as a whole."""
        require(0 < len(actions) <= 1000, "A batch holds 1 to 1000 actions")
        for action in actions:
            kind = action.get("@search.action", "upload")
            require(kind in ("upload", "merge", "mergeOrUpload", "delete"), f"Unknown action {kind}")
            require(re.fullmatch(r"(?!_)[\w=-]{1,1024}", action.get(self.key, ""), re.ASCII), "Invalid key")
            for name in action.keys() - {"@search.action"}:
                require(name in self.fields, f"The property '{name}' does not exist")
                field, value = self.fields[name], action[name]
                require(value is None or isinstance(value, TYPES[field["type"]]), f"Invalid value for {name}")
                require(field["type"] != VECTOR or len(value) == field["dimensions"], "Wrong dimensions")
        require(
            len({action[self.key] for action in actions}) == len(actions), "A key twice: order is undefined"
        )

    def apply(self, action):
        document = dict(action)
        kind, key = document.pop("@search.action", "upload"), document[self.key]
        if kind == "delete":
            self.documents.pop(key, None)
            return 200, None
        for name, value in document.items():
            whole = any(self.fields[name].get(flag, True) for flag in ("filterable", "sortable", "facetable"))
            if whole and any(len(term.encode()) > MAX_TERM_BYTES for term in fake_lucene.strings(value)):
                return 400, f"Field '{name}' contains a term that is too large to process"
        old = self.documents.get(key)
        if kind == "merge" and not old:
            return 404, "Document not found"
        self.documents[key] = document if kind == "upload" else (old or {}) | document
        return 200 if old else 201, None

    def visible(self, document, names=None):
        shown = [name for name, field in self.fields.items() if field.get("retrievable", True)]
        require(set(names or []) <= set(shown), "A selected field is not retrievable")
        return {name: document.get(name) for name in names or shown}

    def search(self, request):
        candidates = self._filtered(request["filter"])
        select = request["select"].split(",")
        require(set(select) <= set(self.fields), "Could not find a property")
        if request.get("search") == "*":
            scores = dict.fromkeys(candidates, 1)
        elif "search" in request:
            require((request["queryType"], request["searchMode"]) == ("full", "any"), "Not supported here")
            scores = self._scores(request["search"], request["searchFields"], candidates)
        else:
            (query,) = request["vectorQueries"]
            name = query["fields"]
            require(len(query["vector"]) == self.fields.get(name, {}).get("dimensions"), "Wrong vector field")
            distances = sorted(
                (math.dist(document[name], query["vector"]), key)
                for key, document in candidates.items()
                if document.get(name)
            )
            scores = {key: 1 / (1 + distance) for distance, key in distances[: query["k"]]}
        best = sorted(scores, key=scores.get, reverse=True)[: request.get("top", 50)]
        return [{"@search.score": scores[key], **self.visible(candidates[key], select)} for key in best]

    def _scores(self, query, default_fields, documents):
        """Takes groups of quoted phrases only, so that an operator which slipped through is an error."""
        require(re.fullmatch(rf"(?:{GROUP} ?)+", query), "The query holds syntax")
        scores, left = Counter(), set(documents)
        for group in re.finditer(GROUP, query):
            found = Counter()
            for field, text, boost in re.findall(PHRASE, group[0]):
                for name in [field] if field else default_fields.split(","):
                    require(
                        name in self.fields and self.fields[name].get("searchable", True), "Not searchable"
                    )
                    analyzer = self.fields[name].get("analyzer")
                    for key, score in fake_lucene.scores(text, name, analyzer, documents).items():
                        found[key] += score * float(boost or 1)
            scores.update(found)
            if group[0].startswith("+"):
                left &= set(found)
        return {key: score for key, score in scores.items() if key in left}

    def _filtered(self, expression):
        require(re.fullmatch(rf"(?:{CONDITION})(?: and (?:{CONDITION}))*", expression), "Invalid filter")
        documents = self.documents
        for found in re.finditer(CONDITION, expression):
            name, value, collection, member, query, fields, urls, sites = (
                part and part.replace("''", "'") for part in found.groups()
            )
            if urls:
                keys = [key for key, each in documents.items() if each["url"] not in urls.split(" ")]
            elif sites:
                keys = [key for key, each in documents.items() if each["site"] in sites.split("/")]
            elif query:
                keys = self._scores(query, fields, documents)
            else:
                name, value = (name, value) if name else (collection, member)
                require(name in self.fields and self.fields[name].get("filterable", True), "Invalid filter")
                require(bool(collection) == self.fields[name]["type"].startswith("Collection"), "Wrong type")
                keys = [
                    key for key, each in documents.items() if value in fake_lucene.strings(each.get(name))
                ]
            documents = {key: documents[key] for key in keys}
        return documents
