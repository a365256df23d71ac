"""A command that reads or syncs an index takes the options that it is not given from the site's last run."""

from typing import Any

from sitecrawl.config import Options
from sitecrawl.search.embedders.files import local_folder
from sitecrawl.store import SiteStore

EMBEDDINGS = "embeddings"  # note: the model of the latest sync, and the run that it followed


def as_crawled(site: SiteStore, options: Options) -> Options:
    """Otherwise a bare command would undo that run's work."""
    if not (run := site.last_run()):
        return options
    synced = site.note(EMBEDDINGS, {})
    saved = run.options | (synced if synced.get("run") == run.number else {})
    azure = _service(saved.get("azure_search_endpoint"))
    names = {"chunk_characters"}
    if azure and azure == _service(options.azure_search_endpoint):
        names |= {"azure_search_index", "embeddings_url", "embeddings_model"}
    elif not azure and _means_the_same_model(options, saved):
        names |= {"embeddings_url", "embeddings_model"}
    missing = names - options.model_fields_set
    return options.model_copy(update={name: saved[name] for name in missing if name in saved})


def note_model(site: SiteStore, options: Options) -> None:
    """A run keeps its options itself, but not those of a later sync, nor where a relative path led."""
    if options.embeddings_model and (run := site.last_run()):
        folder = None if options.embeddings_url else local_folder(options.embeddings_model)
        model = str(folder or options.embeddings_model)
        site.set_note(
            EMBEDDINGS,
            {"run": run.number, "embeddings_url": options.embeddings_url, "embeddings_model": model},
        )


def _means_the_same_model(options: Options, saved: dict[str, Any]) -> bool:
    """Another model, named without an endpoint, is a local one."""
    given = "embeddings_model" in options.model_fields_set
    return not given or options.embeddings_model == saved.get("embeddings_model")


def _service(endpoint: str | None) -> str:
    return (endpoint or "").rstrip("/").lower()
