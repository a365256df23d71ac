"""Plain text and Markdown, which are stored as they are."""

import re

from sitecrawl.convert.contract import Extraction, Payload
from sitecrawl.convert.html import decode

HEADING = re.compile(r"^#{1,6}[ \t]+(.{1,300})", re.MULTILINE)


def convert_text(payload: Payload) -> Extraction:
    text = decode(payload.body, payload.content_type)
    heading = HEADING.search(text, 0, 2000)
    return Extraction(markdown=text.replace("\0", ""), title=heading[1].strip(" #\r") if heading else "")
