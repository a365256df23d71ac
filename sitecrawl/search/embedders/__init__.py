"""What turns text into vectors: a local model, or an embeddings endpoint."""

from sitecrawl.config import Options
from sitecrawl.search.vectors import Embedder


def open_embedder(options: Options) -> Embedder | None:
    if not options.embeddings_model:
        return None

    from sitecrawl.search.embeddings import Embedder as Endpoint

    return Endpoint(options)
