"""How far a document may expand, and the errors for one that cannot become a page."""

import io
import zipfile

from sitecrawl.errors import FetchError
from sitecrawl.outcomes import Reason

MAX_UNPACKED_BYTES = 200_000_000  # all the entries of an Office or OpenDocument file together
MAX_ELEMENTS = 1_000_000  # in its XML; anydoc takes up to 800 bytes of memory for each
MAX_TEXT_BYTES = 12_000_000  # with its anchors, a page must fit into MongoDB's 16 MB
MAX_MEMORY_BYTES = 1_200_000_000  # the pool ends a worker above this, in case the other limits miss a file
READ_BYTES = 2**20


def markup_bytes(body: bytes) -> int:
    """The unpacked size of an archive's XML, which predicts the work of converting it. 0 for other files."""
    try:
        with zipfile.ZipFile(io.BytesIO(body)) as archive:
            return sum(entry.file_size for entry in _markup(archive))
    except Exception:  # zipfile has many errors for damage
        return 0


def check_archive(body: bytes) -> None:
    """Refuse an archive that is locked, broken or too large inside, before anything is built from it."""
    try:
        with zipfile.ZipFile(io.BytesIO(body)) as archive:
            if _is_encrypted(archive):
                raise needs_password()
            _check(sum(entry.file_size for entry in archive.infolist()), MAX_UNPACKED_BYTES, "bytes unpacked")
            elements = 0
            for entry in _markup(archive):
                with archive.open(entry) as file:
                    while data := file.read(READ_BYTES):
                        elements += data.count(b"<") - data.count(b"</")
                        _check(elements, MAX_ELEMENTS, "XML elements")
    except FetchError:
        raise
    except Exception as error:
        raise FetchError(Reason.DAMAGED, f"the archive is cut off or broken: {error}") from None


def check_text_size(size: int) -> None:
    _check(size, MAX_TEXT_BYTES, "bytes of text")


def needs_password() -> FetchError:
    return FetchError(Reason.ENCRYPTED, "it needs a password")


def _is_encrypted(archive: zipfile.ZipFile) -> bool:
    """Whether ZIP itself encrypts an entry, or OpenDocument has put everything in "encrypted-package"."""
    return any(entry.flag_bits & 1 or entry.filename == "encrypted-package" for entry in archive.infolist())


def _markup(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    return [entry for entry in archive.infolist() if entry.filename.lower().endswith(".xml")]


def _check(amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise FetchError(Reason.EXPANDS_TOO_FAR, f"it has over {limit:,} {unit}")
