"""A client for an OpenAI-compatible embeddings endpoint."""

import math
from collections.abc import Iterator, Sequence
from urllib.parse import urlsplit

from sitecrawl.config import Options
from sitecrawl.search import calls
from sitecrawl.search.calls import Caller, StatusError
from sitecrawl.search.vectors import pack
from sitecrawl.store import batched

MAX_TEXTS = 64
MAX_CHARACTERS = 120_000  # OpenAI takes 300,000 tokens in a request, and a character can be two
REFUSALS = (400, 413, 422)


class Embedder:
    def __init__(self, options: Options) -> None:
        url = urlsplit(options.embeddings_url or "")
        url = url._replace(path=url.path.rstrip("/").removesuffix("/embeddings") + "/embeddings")
        key = options.embeddings_key
        self.model = options.embeddings_model
        self.identity = f"{url.path} {self.model}"  # with Azure OpenAI, the path chooses the model
        self._url = url.geturl()
        self._headers = {"Authorization": f"Bearer {key}", "api-key": key} if key else {}
        self._batch_size = min(MAX_TEXTS, MAX_CHARACTERS // options.chunk_characters)
        self._call = Caller(f"the embeddings endpoint at {url.netloc}", key)

    def close(self) -> None:
        """No connection stays open."""

    def embed_one(self, text: str) -> bytes:
        return self._request([text])[0]

    embed_query = embed_one

    def embed(self, texts: Sequence[str]) -> Iterator[dict[str, bytes | str]]:
        """Yield, batch by batch, each text's vector or why it was refused. Raises if the endpoint fails."""
        for batch in batched(texts, self._batch_size):
            try:
                yield dict(zip(batch, self._request(batch), strict=True))
            except StatusError as error:
                if error.status not in REFUSALS:
                    raise
                self.embed_one("test")  # raises too, unless the fault lies in the texts
                for text in batch:
                    yield {text: self._alone(text)}

    def _alone(self, text: str) -> bytes | str:
        try:
            return self.embed_one(text)
        except StatusError as error:
            if error.status not in REFUSALS:
                raise
            return str(error)

    def _request(self, texts: list[str]) -> list[bytes]:
        def request() -> list[bytes]:
            body = {"model": self.model, "input": texts}
            rows = sorted(
                calls.post_json(self._url, body, self._headers)["data"], key=lambda row: row.get("index", 0)
            )
            vectors = [row["embedding"] for row in rows]
            if len(vectors) != len(texts) or not all(v and math.isfinite(sum(v)) for v in vectors):
                raise ValueError(f"it does not hold {len(texts)} vectors")
            return [pack(vector) for vector in vectors]

        return self._call(request)
