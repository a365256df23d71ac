"""A strict local stand-in for Azure AI Search and for an OpenAI-compatible embeddings endpoint.

    with FakeAzure() as azure:
        crawl(url, **azure.options())            # options(vectors=True) adds the embeddings endpoint
        azure.documents()                        # {id: document}; azure.urls() is the set of their URLs
        azure.writes                             # actions received; also uploaded, deleted and embedded
        azure.fail_requests(429, times=2)        # the next two batches; times=None until heal()
        azure.fail_items(503, lambda document: "word" in document.get("text", ""))   # gives a 207
        azure.heal()

It enforces the limits, names and errors that Microsoft documents. It splits words as Lucene does, and
ranks only roughly as the service does.
"""

import hashlib
import json
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from tests.search.fake_index import Index, RefusalError, check_definition, require

KEY = "local-admin-key"
TOKEN = "local-entra-token"
EMBEDDINGS_KEY = "local-embeddings-key"
MAX_BYTES = 16 * 1024 * 1024
API_VERSIONS = {"2024-07-01", "2025-09-01", "2026-04-01", "2026-10-01"}
ROUTE = re.compile(r"/indexes\('([^']+)'\)(?:/docs(?:/search\.(index|post\.search)|\('([^']+)'\)))?")


@dataclass
class Fault:
    status: int
    matches: object
    times: int | None
    headers: dict | None = None

    def strikes(self, subject):
        if self.times == 0 or not self.matches(subject):
            return False
        self.times = self.times and self.times - 1
        return True


class FakeAzure:
    def __init__(self, tls=None):
        self.indexes = {}
        self.takes_roles = True  # a new service takes keys only
        self.capacity = None  # in documents; a full service refuses any batch with an upload
        self.dimensions = 8
        self.longest_input = 30_000
        self.lock = threading.RLock()
        self.heal()
        self.reset_counts()
        self._versions = 0
        self._tls, self.port = tls, 0

    @property
    def endpoint(self):
        return f"http{'s' if self._tls else ''}://127.0.0.1:{self.port}"

    def start(self):
        """After `stop`, it comes back on the same port with its documents."""
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), _Handler)
        self._server.azure, self._server.is_up, self.port = self, True, self._server.server_port
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def stop(self):
        self._server.is_up = False
        self._server.shutdown()
        self._server.server_close()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()

    def options(self, *, vectors=False):
        options = {"azure_search_endpoint": self.endpoint, "azure_search_key": KEY}
        if vectors:
            options["embeddings_url"] = f"{self.endpoint}/v1/embeddings"
            options |= {"embeddings_model": "small", "embeddings_key": EMBEDDINGS_KEY}
        return options

    def environ(self, *, vectors=False):
        return {f"SITECRAWL_{name.upper()}": value for name, value in self.options(vectors=vectors).items()}

    def documents(self, index="sitecrawl"):
        with self.lock:
            return dict(self.indexes[index].documents) if index in self.indexes else {}

    def urls(self, index="sitecrawl"):
        return {document["url"] for document in self.documents(index).values()}

    def reset_counts(self):
        self.writes = 0  # actions received, whatever came of them
        self.uploaded, self.deleted = [], []  # the ids of those that were applied
        self.embedded = []  # texts
        self.batches = []  # (actions, bytes)
        self.requests = []  # "read", "define", "lookup", "write", "search" or "embed"

    def fail_requests(self, status, *, times=1, on="write", retry_after=0):
        """Refuse whole requests of one kind, or of "any". Status 0 applies one and drops its answer."""
        headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
        self._request_faults.append(Fault(status, lambda kind: on in (kind, "any"), times, headers))

    def fail_items(self, status, matches=lambda document: True, *, times=None):
        """Fail single actions. A client tries 409, 422 and 503 again, after pauses; 400 is final."""
        self._item_faults.append(Fault(status, matches, times))

    def heal(self):
        self._request_faults, self._item_faults = [], []

    def define(self, definition):
        """Create or update an index, as another client might."""
        old = self.indexes.get(definition["name"])
        check_definition(definition, old and old.definition)
        self._versions += 1
        definition = definition | {"@odata.etag": f'"0x{self._versions:X}"'}
        self.indexes[definition["name"]] = Index(definition, old.documents if old else {})
        return 200 if old else 201, definition

    def vector(self, text):
        return [byte / 256 for byte in hashlib.shake_128(text.encode()).digest(self.dimensions)]

    def answer(self, method, target, headers, raw):
        url = urlsplit(target)
        route = ROUTE.fullmatch(unquote(url.path))
        name, operation, key = route.groups() if route else (None, None, None)
        kind = {
            ("POST", False, None, False): "embed" if url.path.endswith("/embeddings") else None,
            ("GET", True, None, False): "read",
            ("PUT", True, None, False): "define",
            ("DELETE", True, None, False): "drop",
            ("GET", True, None, True): "lookup",
            ("POST", True, "index", False): "write",
            ("POST", True, "post.search", False): "search",
        }.get((method, bool(route), operation, bool(key)))
        require(kind, "No such resource", 404)
        self.requests.append(kind)
        fault = next((fault for fault in self._request_faults if fault.strikes(kind)), None)
        if fault and fault.status:
            raise RefusalError(fault.status, "The service is unwell", fault.headers)
        require(len(raw) <= MAX_BYTES, "The request is too large", 413)
        require(not raw or headers["Content-Type"].startswith("application/json"), "Not JSON", 415)
        body = json.loads(raw or "{}")
        if kind == "embed":
            result = self._embed(headers, body)
        else:
            allowed = headers["api-key"] == KEY or headers["Authorization"] == f"Bearer {TOKEN}"
            require(allowed and (self.takes_roles or headers["api-key"]), "Forbidden", 403)
            require(parse_qs(url.query).get("api-version", [""])[0] in API_VERSIONS, "Invalid api-version")
            result = self._index_request(kind, name, key, headers, body, len(raw))
        return (0, None) if fault else result

    def _index_request(self, kind, name, key, headers, body, size):
        index = self.indexes.get(name)
        if kind == "define":
            require(body.get("name") == name, "The name in the body differs from the one in the URL")
            require(not (index and headers["If-None-Match"] == "*"), "The index exists", 412)
            etag = index and index.definition["@odata.etag"]
            require(headers["If-Match"] in (None, etag), "The precondition evaluated to false", 412)
            return self.define(body)
        require(index, f"The index '{name}' was not found", 404)
        match kind:
            case "read":
                return 200, index.definition
            case "drop":
                del self.indexes[name]
                return 204, None
            case "lookup":
                require(key in index.documents, "Not found", 404)
                return 200, index.visible(index.documents[key])
            case "search":
                return 200, {"value": index.search(body)}
        return self._write(index, body["value"], size)

    def _write(self, index, actions, size):
        self.writes += len(actions)
        self.batches.append((len(actions), size))
        index.check_batch(actions)
        uploads = [action for action in actions if action.get("@search.action") != "delete"]
        is_full = self.capacity is not None and len(index.documents) >= self.capacity
        require(not (uploads and is_full), "Storage quota has been exceeded for this service", 429)
        results = []
        for action in reversed(actions):  # the order within a batch is undefined
            fault = next((fault for fault in self._item_faults if fault.strikes(action)), None)
            status, message = (fault.status, "The document was not indexed") if fault else index.apply(action)
            if status < 300:
                deletes = action.get("@search.action") == "delete"
                (self.deleted if deletes else self.uploaded).append(action[index.key])
            results.append(
                {
                    "key": action[index.key],
                    "status": status < 300,
                    "statusCode": status,
                    "errorMessage": message,
                }
            )
        return 200 if all(result["status"] for result in results) else 207, {"value": results}

    def _embed(self, headers, body):
        sent = headers["Authorization"]
        require(sent == f"Bearer {EMBEDDINGS_KEY}", f"Incorrect API key provided: {sent}", 401)
        require(body.get("model") in ("small", "large"), "Unknown model")
        texts = body["input"]
        require(0 < len(texts) <= 2048 and all(texts), "Invalid input")
        require(max(map(len, texts)) <= self.longest_input, "The input exceeds the context length")
        self.embedded += texts
        rows = [{"index": number, "embedding": self.vector(text)} for number, text in enumerate(texts)]
        return 200, {"object": "list", "model": body["model"], "data": rows[::-1]}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_request(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        azure, headers = self.server.azure, {}
        try:
            require(self.server.is_up, "A connection that was kept open is dropped too", 0)
            with azure.lock:
                status, body = azure.answer(self.command, self.path, self.headers, raw)
        except RefusalError as error:
            status, body, headers = (
                error.status,
                {"error": {"code": "", "message": str(error)}},
                error.headers,
            )
        if not status:
            self.close_connection = True
            return
        payload = b"" if body is None else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(payload),
            **headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(payload)

    do_GET = do_PUT = do_POST = do_DELETE = handle_request  # noqa: N815

    def log_message(self, *_):
        pass
