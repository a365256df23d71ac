"""The converter for each kind of body."""

from sitecrawl.convert.contract import Converter, Extraction, Payload
from sitecrawl.convert.html.extraction import convert_html
from sitecrawl.convert.media import sniffed_kind
from sitecrawl.convert.text import convert_text

CONVERTERS: dict[str, Converter] = {
    "html": convert_html,
    "text": convert_text,
}


def convert(payload: Payload) -> Extraction:
    return CONVERTERS[sniffed_kind(payload.content_type, payload.url, payload.body)](payload)
