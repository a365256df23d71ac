"""Makes a site's text safe to print."""

import re

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """With a space for each control character, which could steer a terminal."""
    return text if text.isprintable() else _CONTROLS.sub(" ", text)
