"""When a store of an older format is migrated: at the first write, and never under a live run.

A format differs from the one before it by new tables and new columns, so the record classes say all that
there is to do. Until it is done, a missing table reads as empty and a missing column as its default.
"""

from sitecrawl.errors import SiteBusyError
from sitecrawl.store import records
from sitecrawl.store.contract import FORMAT_VERSION, Record, Store, check_format
from sitecrawl.store.lease import Lease, is_held

# The tables of a crawl. Any other is made, or gains its columns, when it is first written to.
CRAWL_RECORDS: list[type[Record]] = [
    each for each in vars(records).values() if isinstance(each, type) and hasattr(each, "TABLE")
]


def prepare_for_writing(store: Store) -> None:
    check_format(store.format(), store.location)
    if store.format() < FORMAT_VERSION:
        _refuse_live_runs(store)
    store.migrate(CRAWL_RECORDS)


def _refuse_live_runs(store: Store) -> None:
    """An older sitecrawl would go on writing its own format."""
    for site in store.sites(Lease):
        leases = store.table(Lease, site)
        for lease in leases.scan():
            # The holder may also be a process like this one, which has just migrated the store.
            if is_held(lease, leases) and store.format() < FORMAT_VERSION:
                doing = "serves the HTTP API" if site.startswith("/") else f"holds {site}"
                raise SiteBusyError(
                    f"the store at {store.location} needs a migration to format {FORMAT_VERSION}, but an "
                    f"older sitecrawl {doing} ({lease.holder}): wait for it to end, or stop it"
                )
