"""Forgets a whole site."""

from pathlib import Path

from sitecrawl.audit.findings import FindingRow
from sitecrawl.config import Options
from sitecrawl.release.archive import Environment, Piece, Provenance, Release, ReleasedFile
from sitecrawl.release.settings import Declaration
from sitecrawl.run.forget.files import remove_output
from sitecrawl.search import LedgerEntry, Vector
from sitecrawl.store import Not, SiteStore
from sitecrawl.store.contract import Record
from sitecrawl.store.migration import CRAWL_RECORDS
from sitecrawl.store.records import Note

# What names something comes before what it names, so that a kill leaves no reference dangling.
RECORDS: list[type[Record]] = [
    *(Environment, Release, Provenance, Piece, ReleasedFile, Declaration),
    *(LedgerEntry, Vector, FindingRow),
    *(record for record in CRAWL_RECORDS if record is not Note),
]
UNFINISHED = "being forgotten"  # note: the last row to go, by which the same command finds the site again


def forget_site(site: SiteStore, options: Options) -> list[Path]:
    """Return what stays in its output folder. The caller holds the lock, and has emptied any server."""
    site.set_note(UNFINISHED, True)
    kept = remove_output(site, options.site_folder)  # first, as the releases tell which files are ours
    for record in RECORDS:
        site.table(record).delete()
    site.notes.delete(name=Not(UNFINISHED))
    site.store.compact()
    site.notes.delete()
    return kept
