"""The two ways to turn text into vectors: an OpenAI-compatible endpoint, and an ONNX model in this process.

The libraries of the `vectors` extra are optional and slow to import, so each is imported where it is used.
"""

import hashlib
import json
import logging
import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import copy
from functools import lru_cache
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from sitecrawl.config import Options
from sitecrawl.errors import MissingExtraError, SearchError, UsageError
from sitecrawl.search import calls
from sitecrawl.search.calls import RETRYABLE_STATUSES, Caller, StatusError, TooSlowError, UnreachableError
from sitecrawl.search.chunking import hash_of
from sitecrawl.search.vectors import Embedder, Embeddings, pack
from sitecrawl.store import batched

MAX_BATCH_TEXTS = 64  # in a request; lowered when the endpoint refuses so many, or is too slow
MAX_BATCH_CHARACTERS = 120_000  # OpenAI takes 300,000 tokens in a request, and a character can be two
BAD_BATCH_STATUSES = (400, 413, 422, 500)  # llama.cpp answers 500 to a text that is too long

HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
TOKENIZER_FILE = "tokenizer.json"
# In order of preference: quantized weights are a quarter of the size, and faster.
WEIGHTS_FILES = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
# The optional files in which sentence-transformers saves a model's input length, pooling and prompts.
CONFIG_FILES = (
    *("sentence_bert_config.json", "1_Pooling/config.json", "config_sentence_transformers.json"),
    "tokenizer_config.json",
)
DEFAULT_MAX_TOKENS = 256  # MiniLM's, whose ONNX export does not state it
NO_MAX_TOKENS = 1_000_000  # a tokenizer without a limit states a larger number than this
# How the vectors of a text's tokens become one. Its length does not matter, as it is scaled to 1.
POOLINGS: dict[str, Callable[[Any], Any]] = {
    "cls": lambda tokens: tokens[0],
    "lasttoken": lambda tokens: tokens[-1],
    "max": lambda tokens: tokens.max(axis=0),
    "mean": lambda tokens: tokens.mean(axis=0),
    "mean_sqrt_len_tokens": lambda tokens: tokens.mean(axis=0),
}
POOLING_FLAGS = {"pooling_mode_cls_token": "cls", "pooling_mode_lasttoken": "lasttoken"}  # before version 5.4
TEXTS_PER_CORE = 8  # in one batch of a local model

logger = logging.getLogger(__name__)


def check(options: Options) -> None:
    """Refuse embeddings options that cannot work. Uses no network."""
    name = options.embeddings_model
    if options.embeddings_url:
        if not name:
            raise UsageError("embeddings need both embeddings_url and embeddings_model")
        if "@" in urlsplit(options.embeddings_url).netloc:
            raise UsageError("embeddings_url: must not hold credentials; give embeddings_key")
        if not (options.embeddings_key or "").isascii():
            raise UsageError("embeddings_key: must be ASCII")
    elif name:
        folder = _local_folder(name)
        if folder and not _holds_model(folder):
            raise UsageError(
                f"embeddings_model: {name} must hold {TOKENIZER_FILE} and model.onnx or onnx/model.onnx"
            )
        if not folder and not HUB_NAME.fullmatch(name):
            raise UsageError(
                f"embeddings_model: {name} is neither a folder nor a Hugging Face name such as "
                "Xenova/all-MiniLM-L6-v2; for a model on a server, give embeddings_url too"
            )
        if not all(map(find_spec, ("huggingface_hub", "numpy", "onnxruntime", "tokenizers"))):
            raise MissingExtraError("A local embeddings_model", "vectors")


def open_embedder(options: Options, is_stopping: Callable[[], bool] = calls.never) -> Embedder | None:
    """Raises SearchError if a local model cannot be downloaded or loaded."""
    if not (name := options.embeddings_model):
        return None
    if options.embeddings_url:
        return EndpointEmbedder(options, is_stopping)
    call = Caller(f"the model {name}", is_stopping=is_stopping)  # so that a stop need not wait for a download
    return call(lambda: _open_model(name), timeout=math.inf).with_prefixes(options)


class EndpointEmbedder:
    """Sends texts in batches. A refused or slow one is halved, to find the bad text or a size that works."""

    def __init__(self, options: Options, is_stopping: Callable[[], bool]) -> None:
        url = urlsplit(options.embeddings_url or "")
        url = url._replace(path=url.path.rstrip("/").removesuffix("/embeddings") + "/embeddings")
        key = options.embeddings_key
        self._query_prefix = options.embeddings_query_prefix or ""
        self._text_prefix = options.embeddings_document_prefix or ""
        # With Azure OpenAI, the path picks the model.
        self.identity = " ".join(filter(None, [url.path, options.embeddings_model, self._text_prefix]))
        self._model = options.embeddings_model
        self._url = url.geturl()
        self._headers = {"Authorization": f"Bearer {key}", "api-key": key} if key else {}
        self._call = Caller(f"the embeddings endpoint at {url.netloc}", key, is_stopping=is_stopping)
        self._batch_size = min(MAX_BATCH_TEXTS, MAX_BATCH_CHARACTERS // options.chunk_characters)
        self._refused_texts = 0

    def embed(self, texts: Sequence[str]) -> Iterator[Embeddings]:
        for batch in self._batches(texts):
            answer = self._try_batch(batch)
            if isinstance(answer, StatusError):
                self.embed_query("test")  # raises if the endpoint refuses everything, and not just this batch
                if answer.status == 500:  # it may have been an outage that has just ended
                    answer = self._try_batch(batch)
            yield from self._halve_if_refused(batch, answer)

    def embed_query(self, text: str) -> bytes:
        return self._call(lambda: self._post([self._query_prefix + text]))[0]

    def _halve_if_refused(
        self, batch: Sequence[str], answer: list[bytes] | SearchError
    ) -> Iterator[Embeddings]:
        if isinstance(answer, list):
            yield dict(zip(batch, answer, strict=True))
        elif len(batch) == 1:
            self._refused_texts += 1
            yield {batch[0]: str(answer)}
        else:
            half, refused_before = math.ceil(len(batch) / 2), self._refused_texts
            for part in chain(self._batches(batch[:half]), self._batches(batch[half:])):
                yield from self._halve_if_refused(part, self._try_batch(part))
            if self._refused_texts == refused_before:  # every text was taken, so the batch was too large
                self._batch_size = min(self._batch_size, half)

    def _batches(self, texts: Sequence[str]) -> Iterator[Sequence[str]]:
        """Like `batched`, but the batch size may shrink on the way."""
        start = 0
        while batch := texts[start : start + self._batch_size]:
            start += len(batch)
            yield batch

    def _try_batch(self, texts: Sequence[str]) -> list[bytes] | SearchError:
        """The vectors, or the error if a smaller batch might avoid it."""
        try:
            return self._call(
                lambda: self._post([self._text_prefix + text for text in texts]),
                retry_on={*RETRYABLE_STATUSES} - {*BAD_BATCH_STATUSES},
                timeout=calls.ANSWER_SECONDS,
            )
        except TooSlowError as error:
            if len(texts) == 1:
                raise
            self._batch_size = math.ceil(len(texts) / 2)
            return error
        except StatusError as error:
            if error.status not in BAD_BATCH_STATUSES:
                raise
            return error

    def _post(self, texts: Sequence[str]) -> list[bytes]:
        try:
            with calls.http_session() as session:
                response = session.post(
                    self._url,
                    json={"model": self._model, "input": texts},
                    headers=self._headers,
                    timeout=(calls.CONNECT_SECONDS, calls.ANSWER_SECONDS + 1),  # the Caller gives up first
                    allow_redirects=False,  # a redirect would carry the key elsewhere
                )
        except OSError as error:
            raise UnreachableError(str(error)) from error
        if response.status_code != 200:
            raise calls.status_error(response)
        rows = sorted(response.json()["data"], key=lambda row: row.get("index", 0))
        vectors = [row["embedding"] for row in rows]
        if len(vectors) != len(texts) or not all(each and math.isfinite(sum(each)) for each in vectors):
            raise ValueError(f"it does not hold {len(texts)} vectors")
        return [pack(vector) for vector in vectors]


class LocalEmbedder:
    """A sentence-embedding model, run by onnxruntime."""

    def __init__(self, name: str, folder: Path) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or onnxruntime reports its use to Microsoft
        import onnxruntime  # type: ignore[import-untyped]
        from tokenizers import Tokenizer

        self._name = name
        length, pooling, prompting, tokenizing = (_optional_json(folder / file) for file in CONFIG_FILES)
        max_tokens = length.get("max_seq_length")
        if not max_tokens and (length or pooling or prompting):  # since version 5.4 the tokenizer has it
            max_tokens = tokenizing.get("model_max_length")
        if not max_tokens or max_tokens > NO_MAX_TOKENS:
            max_tokens = DEFAULT_MAX_TOKENS
        prompts = prompting.get("prompts") or {}
        self._query_prefix = prompts.get("query", "")
        self._text_prefix = prompts.get("document") or prompts.get("passage", "")
        flagged = next((mode for flag, mode in POOLING_FLAGS.items() if pooling.get(flag)), "mean")
        named = pooling.get("pooling_mode") or flagged
        mode = "+".join(named) if isinstance(named, list) else named
        if mode not in POOLINGS:
            raise ValueError(f"its pooling_mode is {mode}, and must be one of {', '.join(POOLINGS)}")
        self._pool = POOLINGS[mode]
        weights = _weights_in(folder)[0]
        with weights.open("rb") as file:
            weights_hash = hashlib.file_digest(file, "sha256").hexdigest()
        # Stored vectors are found by a hash of these, so the form in which they name the mode must stay.
        self._traits = (weights_hash, max_tokens, pooling if mode == flagged else mode)
        self.identity = hash_of(*self._traits, self._text_prefix)

        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(max_tokens)
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(weights, settings, providers=["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]

    def with_prefixes(self, options: Options) -> "LocalEmbedder":
        """The same loaded model, with the options' prefixes in place of its own."""
        other = copy(self)
        other._query_prefix = options.embeddings_query_prefix or self._query_prefix
        other._text_prefix = options.embeddings_document_prefix or self._text_prefix
        other.identity = hash_of(*self._traits, other._text_prefix)
        return other

    def embed(self, texts: Sequence[str]) -> Iterator[Embeddings]:
        """Each core runs one text at a time, so that a vector never depends on the rest of its batch."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        with ThreadPoolExecutor(cores) as pool:
            for batch in batched(texts, cores * TEXTS_PER_CORE):
                vectors = pool.map(self._vector, (self._text_prefix + text for text in batch))
                yield dict(zip(batch, vectors, strict=True))

    def embed_query(self, text: str) -> bytes:
        return self._vector(self._query_prefix + text)

    def _vector(self, text: str) -> bytes:
        """A text that is too long for the model is read in parts, each of which counts by its length."""
        import numpy as np

        try:
            first = self._tokenizer.encode(text)
            vector: Any = sum(len(part) * self._run(part) for part in (first, *first.overflowing))
        except Exception as error:  # neither library's errors have a common base class
            cause = " ".join(str(error).split())[: calls.MAX_CAUSE]
            raise SearchError(f"the model {self._name} cannot be run: {cause}") from error
        return bytes((vector / (np.linalg.norm(vector) or 1)).astype("<f4").tobytes())

    def _run(self, tokens: Any) -> Any:
        import numpy as np

        given = {
            "input_ids": tokens.ids,
            "attention_mask": tokens.attention_mask,
            "token_type_ids": tokens.type_ids,
            "position_ids": range(len(tokens)),
        }
        inputs = {name: np.array([given[name]], np.int64) for name in self._inputs if name in given}
        [[output]] = self._session.run([self._output], inputs)
        return self._pool(output) if output.ndim == 2 else output


def _open_model(name: str) -> LocalEmbedder:
    """A Hugging Face model is downloaded once, so it needs no network later and never changes."""
    folder = _local_folder(name) or _cached_folder(name) or _download(name)
    return _load_model(name, folder, _weights_in(folder)[0].stat().st_mtime_ns)


@lru_cache(2)
def _load_model(name: str, folder: Path, _modified_at: int) -> LocalEmbedder:
    """The cache keeps a model loaded for the next search, until its weights are modified."""
    try:
        return LocalEmbedder(name, folder)
    except Exception as error:
        raise SearchError(f"cannot be loaded: {error}") from error


def _local_folder(name: str) -> Path | None:
    with suppress(OSError, RuntimeError, ValueError):  # raised for a name that no folder can have
        if (folder := Path(name).expanduser()).is_dir():
            return folder.absolute()
    return None


def _cached_folder(name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # the download will say what is wrong with the name
        found = try_to_load_from_cache(name, TOKENIZER_FILE)
        if isinstance(found, str) and _holds_model(Path(found).parent):
            return Path(found).parent
    return None


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    logger.info("Downloading the model %s", name)
    try:
        folder = Path(hf_hub_download(name, TOKENIZER_FILE)).parent
        for file in (*CONFIG_FILES, *WEIGHTS_FILES):  # the weights come last, as they complete the folder
            try:
                hf_hub_download(name, file)
            except EntryNotFoundError as error:
                if isinstance(error, LocalEntryNotFoundError):  # an outage: the model may have the file
                    raise
            if file in WEIGHTS_FILES and _holds_model(folder):
                return folder
    except Exception as error:  # huggingface_hub also lets its HTTP client's errors through
        raise SearchError(f"is no folder, and cannot be downloaded: {error}") from error
    raise SearchError("has no ONNX file: name an export that has one, such as Xenova/all-MiniLM-L6-v2")


def _holds_model(folder: Path) -> bool:
    return (folder / TOKENIZER_FILE).is_file() and bool(_weights_in(folder))


def _weights_in(folder: Path) -> list[Path]:
    return [folder / file for file in WEIGHTS_FILES if (folder / file).is_file()]


def _optional_json(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else {}
