"""Which certificates the clients of search servers and embeddings endpoints trust."""

import os
from codecs import BOM_UTF8
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from sitecrawl.errors import SearchError

FILE = "authorities.pem"


def authorities() -> str:
    """A path to the usual roots and those in SSL_CERT_FILE, which the requests library would ignore."""
    import certifi

    usual = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE") or certifi.where()
    private = os.environ.get("SSL_CERT_FILE")
    if not private or private == usual or Path(usual).is_dir():
        return usual
    try:
        return str(Path(_folder_with(Path(usual).read_bytes(), Path(private).read_bytes()).name, FILE))
    except OSError as error:
        raise SearchError(f"cannot be verified, as a file of certificates cannot be read: {error}") from None


@cache
def _folder_with(*bundles: bytes) -> TemporaryDirectory[str]:
    """The clients take one file only. The cache keeps this one for as long as the process runs."""
    folder = TemporaryDirectory(prefix="sitecrawl-")
    Path(folder.name, FILE).write_bytes(b"\n".join(bundle.removeprefix(BOM_UTF8) for bundle in bundles))
    return folder
