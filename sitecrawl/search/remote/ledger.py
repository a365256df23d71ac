"""The store's record of what each search server's index holds.

An id is recorded as in doubt before it is sent, and confirmed once it is acknowledged. Whenever a
process dies, the index therefore holds no chunk that the ledger cannot name.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from sitecrawl.search.chunking import hash_of
from sitecrawl.store import Range, SiteStore, batched

IN_DOUBT = ""
NOTE_PREFIX = "search "  # this and an index's address name the note that holds its epoch


@dataclass(slots=True)
class LedgerEntry:
    """What one index holds of one page."""

    TABLE: ClassVar[str] = "search_entries"

    key: str  # a hash of the index's address, a space, and the URL
    epoch: int = 0  # if the ledger's epoch has moved on from this, all these chunks are in doubt
    stamp: str = ""  # empty until the index holds exactly the page's chunks
    chunks: dict[str, str] = field(default_factory=dict)  # id -> a hash of the chunk, or IN_DOUBT
    vectors: list[str] = field(default_factory=list)  # the keys of the vectors that its chunks use


class Ledger:
    """A site's entries for the index at one address."""

    def __init__(self, site: SiteStore, address: str) -> None:
        self._site = site
        self._entries = site.table(LedgerEntry)
        self._prefix = f"{hash_of(address)[:12]} "
        self._note = NOTE_PREFIX + address
        self._epoch: int = site.note(self._note, [0])[0]

    def doubt_everything(self) -> None:
        """Put every chunk in doubt with a single write, by starting a new epoch."""
        self._epoch += 1
        self._write_note()

    def correct(self, held: Mapping[str, Collection[str]]) -> None:
        """Take the ids that the index really holds, by URL. Any on which the two disagree are in doubt."""
        for urls in batched({*held, *(url for url, _ in self.stamps())}):
            entries = dict(self.read(urls))
            for url, entry in entries.items():
                entry.chunks |= dict.fromkeys(entry.chunks.keys() ^ {*held.get(url, ())}, IN_DOUBT)
                entry.stamp = ""
            self.write(list(entries.values()))

    def stamps(self) -> Iterator[tuple[str, str]]:
        """Each page's URL and stamp, in the order of the URLs."""
        for entry in self._scan(["epoch", "stamp"]):
            yield entry.key.removeprefix(self._prefix), entry.stamp if entry.epoch == self._epoch else ""

    def any_confirmed_id(self) -> str | None:
        entries = (entry for entry in self._scan(["epoch", "chunks"]) if entry.epoch == self._epoch)
        return next((key for entry in entries for key, held in entry.chunks.items() if held), None)

    def read(self, urls: Sequence[str]) -> Iterator[tuple[str, LedgerEntry]]:
        keys = {url: self._prefix + url for url in urls}
        found = self._entries.get_many(keys.values())
        for url, key in keys.items():
            entry = found.get(key) or LedgerEntry(key)
            if entry.epoch != self._epoch:
                entry.epoch, entry.chunks = self._epoch, dict.fromkeys(entry.chunks, IN_DOUBT)
            yield url, entry

    def write(self, entries: Sequence[LedgerEntry]) -> None:
        if entries:  # the note goes first, as `addresses` finds the entries through it
            self._write_note()
        self._entries.put([entry for entry in entries if entry.stamp or entry.chunks])
        for keys in batched(entry.key for entry in entries if not (entry.stamp or entry.chunks)):
            self._entries.delete(key=keys)

    def is_empty(self) -> bool:
        return not any(entry.chunks for entry in self._scan(["chunks"]))

    def erase(self) -> None:
        self._entries.delete(key=_starting_with(self._prefix))
        self._site.notes.delete(name=self._note)

    def _write_note(self) -> None:
        self._site.set_note(self._note, [self._epoch])

    def _scan(self, columns: Sequence[str]) -> Iterator[LedgerEntry]:
        return self._entries.scan(columns, key=_starting_with(self._prefix))


def addresses(site: SiteStore) -> list[str]:
    """The addresses of the indexes that may hold chunks of the site."""
    notes = site.notes.scan(["name"], name=_starting_with(NOTE_PREFIX))
    noted = (note.name.removeprefix(NOTE_PREFIX) for note in notes)
    return [address for address in noted if not Ledger(site, address).is_empty()]


def used_vector_keys(site: SiteStore) -> Iterator[str]:
    """The keys of the vectors that any of the site's search servers uses."""
    return (key for entry in site.table(LedgerEntry).scan(["vectors"]) for key in entry.vectors)


def _starting_with(prefix: str) -> Range:
    """The keys that go on from a prefix which ends in a space. The next character after a space is "!"."""
    return Range(prefix, f"{prefix[:-1]}!")
