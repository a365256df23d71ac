"""The hashes by which a crawl knows our own files again, once the site serves them."""

import hashlib
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

_URL_OF_THE_SITE = re.compile(rb'(?<!=")https?://').search  # as opposed to an XML namespace


@dataclass(slots=True)
class MadeFile:
    """It outlives its release, because a site may go on serving the file."""

    TABLE: ClassVar[str] = "release_hashes"

    digest: str
    name: str = ""  # in its release


def telling_digests(name: str, digest: str, pieces: Iterable[bytes]) -> set[str]:
    """The hashes that a download of this file can have, or none if anybody might have written it.

    That goes for robots.txt and for a file that names no URL. A gzipped file has two hashes, because it
    arrives unpacked when the server declares it with Content-Encoding.
    """
    if name == "robots.txt":
        return set()
    if not name.endswith(".gz"):
        return {digest} if any(map(_URL_OF_THE_SITE, pieces)) else set()
    unpacked, names_a_url = hashlib.sha256(), False
    try:
        for data in map(zlib.decompressobj(wbits=31).decompress, pieces):
            unpacked.update(data)
            names_a_url = names_a_url or bool(_URL_OF_THE_SITE(data))
    except zlib.error:  # our copy is damaged, but the site's need not be
        return {digest}
    return {digest, unpacked.hexdigest()} if names_a_url else set()
