"""An ONNX sentence-embedding model, run in this process."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from sitecrawl.errors import SearchError
from sitecrawl.search.embedders import files
from sitecrawl.search.records import hash_of
from sitecrawl.store import batched

DEFAULT_TOKENS = 256  # of a text, where the model's files do not say how many it was trained on
TEXTS_PER_CORE = 8  # in one batch


class LocalEmbedder:
    def __init__(self, name: str, folder: Path) -> None:
        # By default onnxruntime reports its use to Microsoft.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime  # type: ignore[import-untyped]
        from tokenizers import Tokenizer

        def settings_in(file: str) -> Any:
            return json.loads((folder / file).read_bytes()) if (folder / file).is_file() else {}

        self._name = name
        weights = files.weights_in(folder)
        tokens = settings_in(files.LENGTH).get("max_seq_length") or DEFAULT_TOKENS
        pooling = settings_in(files.POOLING)
        prompts = settings_in(files.PROMPTS).get("prompts") or {}
        self._query_prompt = prompts.get("query", "")
        self._text_prompt = prompts.get("document") or prompts.get("passage", "")
        self._pooled = slice(None)  # the tokens whose mean is the text's vector
        if pooling.get("pooling_mode_cls_token"):
            self._pooled = slice(1)
        elif pooling.get("pooling_mode_lasttoken"):
            self._pooled = slice(-1, None)
        with weights.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
        self.identity = hash_of(content, tokens, pooling, self._text_prompt)

        self._tokenizer = Tokenizer.from_file(str(folder / files.TOKENIZER))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(tokens)
        threads = onnxruntime.SessionOptions()
        threads.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(weights, threads, providers=["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]

    def embed(self, texts: Sequence[str]) -> Iterator[dict[str, bytes | str]]:
        """Each core takes one text at a time. That needs no padding, and no text sways another's vector."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        with ThreadPoolExecutor(cores) as pool:
            for batch in batched(texts, cores * TEXTS_PER_CORE):
                vectors = pool.map(self._vector, (self._text_prompt + text for text in batch))
                yield dict(zip(batch, vectors, strict=True))

    def embed_query(self, text: str) -> bytes:
        return self._vector(self._query_prompt + text)

    def _vector(self, text: str) -> bytes:
        try:
            tokens = self._tokenizer.encode(text)
            given = {
                "input_ids": tokens.ids,
                "attention_mask": tokens.attention_mask,
                "token_type_ids": tokens.type_ids,
                "position_ids": range(len(tokens)),
            }
            inputs = {name: np.array([given[name]], np.int64) for name in self._inputs if name in given}
            [[output]] = self._session.run([self._output], inputs)
        except Exception as error:  # neither library has a root for its errors
            cause = " ".join(str(error).split())[:400]
            raise SearchError(f"the model {self._name} cannot be run: {cause}") from error
        vector = output[self._pooled].mean(axis=0) if output.ndim == 2 else output
        return bytes((vector / (np.linalg.norm(vector) or 1)).astype("<f4").tobytes())


def load(name: str) -> LocalEmbedder:
    """A request for a Caller. The model stays loaded for the next search."""
    folder = files.folder_of(name)
    return _loaded(name, folder, files.weights_in(folder).stat().st_mtime_ns)


@lru_cache(2)
def _loaded(name: str, folder: Path, _modified: int) -> LocalEmbedder:
    try:
        return LocalEmbedder(name, folder)
    except Exception as error:
        raise SearchError(f"cannot be loaded: {error}") from error
