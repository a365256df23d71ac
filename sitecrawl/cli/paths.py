"""Tells a path from a web address, for the commands that take either."""

import os
import re

from sitecrawl.config.sitefile import SUFFIXES as SITE_FILES

SITEMAPS = (".xml", ".gz", ".txt", ".rss", ".atom")
SPELT_AS_A_PATH = re.compile(r"[./\\~]|[A-Za-z]:[/\\]")


def names_a_path(word: str) -> bool:
    """Whether a word names a path, even a missing one. A domain stays one beside a folder of its name."""
    if "://" in word:
        return False
    first, name = word.partition("/")[0], word.lower()
    if SPELT_AS_A_PATH.match(word) or name.endswith(SITE_FILES):
        return True
    # os.path, because Path's tests raise for a name that is too long.
    if name.endswith(SITEMAPS) and (first == word or os.path.isfile(word)):  # noqa: PTH113
        return True
    return not starts_with_a_host(word) and os.path.isdir(first)  # noqa: PTH112


def starts_with_a_host(word: str) -> bool:
    """False for one plain name such as `wiki`, which could as well be a file or a folder."""
    first = word.partition("/")[0]
    return "." in first or ":" in first or first.lower() == "localhost"
