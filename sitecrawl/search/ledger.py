"""The store's record of what a remote index holds.

An id is recorded as in doubt before it is sent, and confirmed once it is acknowledged. Whenever a
process dies, the index therefore holds no chunk that the ledger cannot name.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from sitecrawl.search.documents import digest_of
from sitecrawl.store import Range, SiteStore, batched

IN_DOUBT = ""


@dataclass(slots=True)
class LedgerEntry:
    """What one index holds of one page."""

    TABLE: ClassVar[str] = "search_entries"

    key: str  # a hash of the index's address, a space, and the URL
    epoch: int = 0
    stamp: str = ""  # empty until the index holds exactly the page's chunks
    chunks: dict[str, str] = field(default_factory=dict)  # id -> a hash of the document, or IN_DOUBT
    vectors: list[str] = field(default_factory=list)  # the keys of the vectors that its chunks use


class Ledger:
    def __init__(self, site: SiteStore, address: str) -> None:
        self._site = site
        self._entries = site.table(LedgerEntry)
        self._index = digest_of(address)[:12]
        self._note = f"search {address}"
        self.epoch: int
        self.etag: str
        self.epoch, self.etag = site.note(self._note, [0, ""])

    def doubt_everything(self) -> None:
        """One write voids every confirmation, and keeps the ids."""
        self.epoch += 1
        self._site.set_note(self._note, [self.epoch, self.etag])

    def set_etag(self, etag: str) -> None:
        if etag != self.etag:
            self.etag = etag
            self._site.set_note(self._note, [self.epoch, self.etag])

    def stamps(self) -> Iterator[tuple[str, str]]:
        for entry in self._scan(["epoch", "stamp"]):
            yield entry.key.partition(" ")[2], entry.stamp if entry.epoch == self.epoch else ""

    def a_confirmed_id(self) -> str | None:
        entries = (entry for entry in self._scan(["epoch", "chunks"]) if entry.epoch == self.epoch)
        return next((key for entry in entries for key, held in entry.chunks.items() if held), None)

    def vectors_in_use(self) -> Iterator[str]:
        """By any of the site's indexes."""
        return (key for entry in self._entries.scan(["vectors"]) for key in entry.vectors)

    def read(self, urls: Sequence[str]) -> list[LedgerEntry]:
        keys = [f"{self._index} {url}" for url in urls]
        found = self._entries.get_many(keys)
        entries = [found.get(key) or LedgerEntry(key) for key in keys]
        for entry in entries:
            if entry.epoch != self.epoch:
                entry.epoch, entry.chunks = self.epoch, dict.fromkeys(entry.chunks, IN_DOUBT)
        return entries

    def write(self, entries: Sequence[LedgerEntry]) -> None:
        self._entries.put([entry for entry in entries if entry.stamp or entry.chunks])
        for keys in batched(entry.key for entry in entries if not (entry.stamp or entry.chunks)):
            self._entries.delete(key=keys)

    def _scan(self, columns: Sequence[str]) -> Iterator[LedgerEntry]:
        return self._entries.scan(columns, key=Range(f"{self._index} ", f"{self._index}!"))
