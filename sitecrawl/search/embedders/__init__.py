"""What turns text into vectors: a local model, or an embeddings endpoint."""

import math
from collections.abc import Callable
from importlib.util import find_spec
from urllib.parse import urlsplit

from sitecrawl.config import Options
from sitecrawl.errors import MissingExtraError, UsageError
from sitecrawl.search import calls
from sitecrawl.search.embedders import files
from sitecrawl.search.embedders.endpoint import EndpointEmbedder
from sitecrawl.search.vectors import Embedder


def check(options: Options) -> None:
    """Refuse options that cannot work. Uses no network."""
    if options.embeddings_url:
        if not options.embeddings_model:
            raise UsageError("embeddings need both embeddings_url and embeddings_model")
        if "@" in urlsplit(options.embeddings_url).netloc:
            raise UsageError("embeddings_url: must not hold credentials; give embeddings_key")
        if not (options.embeddings_key or "").isascii():
            raise UsageError("embeddings_key: must be ASCII")
    elif options.embeddings_model:
        files.check(options.embeddings_model)
        if not all(map(find_spec, ("huggingface_hub", "numpy", "onnxruntime", "tokenizers"))):
            raise MissingExtraError("A local embeddings_model", "vectors")


def open_embedder(options: Options, is_stopping: Callable[[], bool] = calls.never) -> Embedder | None:
    """Raises SearchError if a local model cannot be had."""
    if not (name := options.embeddings_model):
        return None
    if options.embeddings_url:
        return EndpointEmbedder(options, is_stopping)

    from sitecrawl.search.embedders import local

    # Through a Caller, so that a stop need not wait for a download.
    call = calls.Caller(f"the model {name}", is_stopping=is_stopping)
    return call(lambda: local.load(name), seconds=math.inf)
