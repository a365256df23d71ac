"""A client for an OpenAI-compatible embeddings endpoint."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain
from urllib.parse import urlsplit

from sitecrawl.config import Options
from sitecrawl.search.calls import PASSING, Caller, StatusError, post_json
from sitecrawl.search.vectors import pack

MAX_TEXTS = 64
MAX_CHARACTERS = 120_000  # OpenAI takes 300,000 tokens in a request, and a character can be two
SERVER_ERROR = 500  # for most servers a passing fault, but llama.cpp's answer to a text that is too long
REFUSALS = (400, 413, 422, SERVER_ERROR)


class EndpointEmbedder:
    def __init__(self, options: Options, is_stopping: Callable[[], bool]) -> None:
        url = urlsplit(options.embeddings_url or "")
        url = url._replace(path=url.path.rstrip("/").removesuffix("/embeddings") + "/embeddings")
        key = options.embeddings_key
        # With Azure OpenAI, the path picks the model.
        self.identity = f"{url.path} {options.embeddings_model}"
        self._model = options.embeddings_model
        self._url = url.geturl()
        self._headers = {"Authorization": f"Bearer {key}", "api-key": key} if key else {}
        self._call = Caller(f"the embeddings endpoint at {url.netloc}", key, is_stopping=is_stopping)
        self._batch_size = min(MAX_TEXTS, MAX_CHARACTERS // options.chunk_characters)
        self._refused_texts = 0

    def embed(self, texts: Sequence[str]) -> Iterator[dict[str, bytes | str]]:
        for batch in self._batches(texts):
            answer = self._ask(batch)
            if isinstance(answer, StatusError):
                self.embed_query("test")  # raises too, unless the fault lies in the batch or has passed
                if answer.status == SERVER_ERROR:
                    answer = self._ask(batch)
            yield from self._settle(batch, answer)

    def embed_query(self, text: str) -> bytes:
        return self._request([text], PASSING)[0]

    def _settle(
        self, batch: Sequence[str], answer: list[bytes] | StatusError
    ) -> Iterator[dict[str, bytes | str]]:
        """A refused batch is halved until its parts are taken, or one text is left."""
        if not isinstance(answer, StatusError):
            yield dict(zip(batch, answer, strict=True))
        elif len(batch) == 1:
            self._refused_texts += 1
            yield {batch[0]: str(answer)}
        else:
            half, refused_before = math.ceil(len(batch) / 2), self._refused_texts
            for part in chain(self._batches(batch[:half]), self._batches(batch[half:])):
                yield from self._settle(part, self._ask(part))
            if self._refused_texts == refused_before:  # no text was at fault, so their number was
                self._batch_size = min(self._batch_size, half)

    def _batches(self, texts: Sequence[str]) -> Iterator[Sequence[str]]:
        """The size may shrink between them."""
        start = 0
        while batch := texts[start : start + self._batch_size]:
            start += len(batch)
            yield batch

    def _ask(self, texts: Sequence[str]) -> list[bytes] | StatusError:
        """The vectors, or the refusal."""
        try:
            return self._request(texts, set(PASSING) - set(REFUSALS))
        except StatusError as error:
            if error.status not in REFUSALS:
                raise
            return error

    def _request(self, texts: Sequence[str], passing: Collection[int]) -> list[bytes]:
        def request() -> list[bytes]:
            rows = post_json(self._url, {"model": self._model, "input": texts}, self._headers)["data"]
            vectors = [row["embedding"] for row in sorted(rows, key=lambda row: row.get("index", 0))]
            if len(vectors) != len(texts) or not all(each and math.isfinite(sum(each)) for each in vectors):
                raise ValueError(f"it does not hold {len(texts)} vectors")
            return [pack(vector) for vector in vectors]

        return self._call(request, passing=passing)
