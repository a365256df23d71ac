"""The converter for each kind of body."""

from sitecrawl.convert.contract import Converter, Extraction, Payload
from sitecrawl.convert.documents import convert_office, convert_pdf
from sitecrawl.convert.html.extraction import convert_html
from sitecrawl.convert.media import PDF, document_type, sniffed_kind
from sitecrawl.convert.text import convert_text
from sitecrawl.errors import FetchError

CONVERTERS: dict[str, Converter] = {
    "html": convert_html,
    "text": convert_text,
    "pdf": convert_pdf,
    "office": convert_office,
}


def convert(payload: Payload) -> Extraction:
    kind: str = sniffed_kind(payload.content_type, payload.url, payload.body)
    if kind == "file":
        if not (media_type := document_type(payload.body)):
            raise FetchError("not_text", "it is not HTML, text, a PDF or an Office file")
        kind = "pdf" if media_type == PDF else "office"
    return CONVERTERS[kind](payload)
