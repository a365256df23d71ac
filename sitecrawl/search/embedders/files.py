"""Finding a local model's files: in a folder, in Hugging Face's cache, or on Hugging Face."""

import logging
import re
from contextlib import suppress
from pathlib import Path

from sitecrawl.errors import SearchError, UsageError

HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
TOKENIZER = "tokenizer.json"
# The first that exists is used. Weights of 8 bits are a quarter of the size, and faster.
WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
# What sentence-transformers notes about a model. Each file is optional.
LENGTH = "sentence_bert_config.json"
POOLING = "1_Pooling/config.json"
PROMPTS = "config_sentence_transformers.json"

logger = logging.getLogger(__name__)


def local_folder(name: str) -> Path | None:
    with suppress(OSError, RuntimeError, ValueError):  # a name that no folder can have
        if (folder := Path(name).expanduser()).is_dir():
            return folder.absolute()
    return None


def check(name: str) -> None:
    if folder := local_folder(name):
        if not _is_complete(folder):
            raise UsageError(
                f"embeddings_model: {name} must hold {TOKENIZER} and model.onnx or onnx/model.onnx"
            )
    elif not HUB_NAME.fullmatch(name):
        raise UsageError(
            f"embeddings_model: {name} is neither a folder nor a Hugging Face name such as "
            "Xenova/all-MiniLM-L6-v2; for a model on a server, give embeddings_url too"
        )


def folder_of(name: str) -> Path:
    """A model is downloaded once. After that it needs no network, and does not change."""
    return local_folder(name) or _cached(name) or _downloaded(name)


def weights_in(folder: Path) -> Path:
    return next(folder / file for file in WEIGHTS if (folder / file).is_file())


def _is_complete(folder: Path) -> bool:
    return (folder / TOKENIZER).is_file() and any((folder / file).is_file() for file in WEIGHTS)


def _cached(name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # the download will say what is wrong with the name
        found = try_to_load_from_cache(name, TOKENIZER)
        if isinstance(found, str) and _is_complete(Path(found).parent):
            return Path(found).parent
    return None


def _downloaded(name: str) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    logger.info("Downloading the model %s", name)
    try:
        folder = Path(hf_hub_download(name, TOKENIZER)).parent
        for file in (LENGTH, POOLING, PROMPTS, *WEIGHTS):
            with suppress(EntryNotFoundError):
                hf_hub_download(name, file)
            if file in WEIGHTS and _is_complete(folder):
                return folder
    except Exception as error:  # the errors of its HTTP client pass through
        raise SearchError(f"is no folder, and cannot be downloaded: {error}") from error
    raise SearchError("has no ONNX file: name an export that has one, such as Xenova/all-MiniLM-L6-v2")
