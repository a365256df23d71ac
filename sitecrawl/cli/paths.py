"""Tells a path from a web address, for the commands that take either."""

# ruff: noqa: PTH110, PTH112, PTH113
# Path's tests raise for a name that is too long, as a URL may be. Those of os.path do not.

import os
import re

from sitecrawl.config.sitefile import SUFFIXES as SITE_FILES

SITEMAPS = (".xml", ".gz", ".txt", ".rss", ".atom", ".csv", ".tsv")
SPELT_AS_A_PATH = re.compile(r"[./\\~]|[A-Za-z]:[/\\]")
BARE_ADDRESS = re.compile(r"(?:[\w-]+\.)+(?:[^\W\d]{2,}|xn--[\w-]+)|[\w.-]+:\d+|[\d.]{7,15}")
PAGE_FILE = re.compile(r"(?i)\.([xs]?html?|xml|md|markdown|txt|pdf|docx?|xlsx?|pptx?|od[tsp]|zip)$")


def names_a_path(word: str) -> bool:
    """Whether a word names a path, even a missing one. A domain stays one beside a folder of its name."""
    if "://" in word:
        return False
    first, name = word.partition("/")[0], word.lower()
    if SPELT_AS_A_PATH.match(word) or name.endswith(SITE_FILES):
        return True
    if name.endswith(SITEMAPS) and (first == word or os.path.isfile(word)):
        return True
    return not _starts_with_a_host(word) and os.path.isdir(first)


def names_a_sitemap_file(word: str) -> bool:
    """For `urls`, which takes no folder, and a file of any name."""
    exists = os.path.exists(word) and not os.path.isdir(word)
    return names_a_path(word) or exists or not _starts_with_a_host(word)


def names_a_web_page(word: str) -> bool:
    """For `extract`. An existing file wins over a bare domain, and a missing "page.html" is no domain."""
    host = re.split("[/?#]", word)[0]
    is_address = "://" in word or bool(BARE_ADDRESS.fullmatch(host) and not PAGE_FILE.search(host))
    return is_address and not os.path.isfile(word)


def _starts_with_a_host(word: str) -> bool:
    """False for one plain name such as `wiki`, which could as well be a file or a folder."""
    first = word.partition("/")[0]
    return "." in first or ":" in first or first.lower() == "localhost"
