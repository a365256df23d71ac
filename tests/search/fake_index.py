"""The rules of one index in the stand-in for Azure AI Search."""

import re
from dataclasses import dataclass

VECTOR = "Collection(Edm.Single)"
TYPES = {"Edm.String": str, "Edm.Int32": int, "Collection(Edm.String)": list, VECTOR: list}
MAX_TERM_BYTES = 32_766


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
            if whole and any(len(term.encode()) > MAX_TERM_BYTES for term in _strings(value)):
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
        """Takes quoted phrases only, so that an operator which slipped through is an error."""
        require(re.fullmatch(r'("[^"\\]*" ?)+', request["search"]), "The query holds syntax")
        require(request["searchMode"] == "all", "Only searchMode=all is supported here")
        names = request["searchFields"].split(",")
        require(all(self.fields[name].get("searchable", True) for name in names), "Not searchable")
        candidates = self._filtered(request.get("filter"))
        phrases = [_tokens(phrase) for phrase in re.findall(r'"([^"]*)"', request["search"])]
        scores = {}
        for key, document in candidates.items():
            text = _tokens(" ".join(part for name in names for part in _strings(document.get(name))))
            if all(counts := [text.count(phrase) for phrase in phrases]):
                scores[key] = float(sum(counts))
        for query in request.get("vectorQueries") or []:
            name = query["fields"]
            require(len(query["vector"]) == self.fields.get(name, {}).get("dimensions"), "Wrong vector field")
            distances = sorted(
                (sum((a - b) ** 2 for a, b in zip(document[name], query["vector"], strict=True)), key)
                for key, document in candidates.items()
                if document.get(name)
            )
            for rank, (_, key) in enumerate(distances[: query["k"]]):
                scores[key] = scores.get(key, 0) + 1 / (60 + rank)
        best = sorted(scores, key=scores.get, reverse=True)[: request.get("top", 50)]
        select = request["select"].split(",")
        return [{"@search.score": scores[key], **self.visible(candidates[key], select)} for key in best]

    def _filtered(self, expression):
        if not expression:
            return self.documents
        found = re.fullmatch(r"(\w+) eq '((?:[^']|'')*)'", expression)
        require(found and self.fields[found[1]].get("filterable", True), "Invalid filter")
        value = found[2].replace("''", "'")
        return {key: document for key, document in self.documents.items() if document.get(found[1]) == value}


def _strings(value):
    return [part for part in (value if isinstance(value, list) else [value]) if isinstance(part, str)]


def _tokens(text):
    return "".join(f" {token} " for token in re.findall(r"\w+", text.lower()))
