"""PDF, Office and OpenDocument files. Their libraries are optional, and only a worker imports them."""

from importlib.util import find_spec

from sitecrawl.convert.contract import Extraction, Payload
from sitecrawl.errors import MissingExtraError

LIBRARIES = ("anydoc", "liteparse", "olefile", "pypdf")


def check_installed() -> None:
    if not all(map(find_spec, LIBRARIES)):
        raise MissingExtraError("Reading PDF and Office files", "documents")


def convert_pdf(payload: Payload) -> Extraction:
    check_installed()
    from sitecrawl.convert.documents.pdf import read_pdf

    return read_pdf(payload.body, payload.url)


def convert_office(payload: Payload) -> Extraction:
    check_installed()
    from sitecrawl.convert.documents.office import read_office

    return read_office(payload.body, payload.url)
