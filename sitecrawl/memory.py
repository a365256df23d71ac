"""What a site remembers: the options that last, and which secrets it needs."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from sitecrawl import urls
from sitecrawl.config.options import DATABASE, LASTS, LOGIN, OPTIONS, SECRETS, Lasts, Options, Source, site_of
from sitecrawl.config.values import expand_home
from sitecrawl.errors import StoreError, UsageError
from sitecrawl.sitemaps.discovery import SITEMAP_NAME
from sitecrawl.store import SiteStore, Store, is_mongodb, may_exist, open_store
from sitecrawl.store.plan import LOCAL_FILE, STARTS, start_key
from sitecrawl.store.records import Note
from sitecrawl.system.files import write_atomically

NOTE = "memory"
STORE_FILE = ".store"  # in a site's output folder: where its store is, unless that is the default
# When one of these is given a new value, what was remembered of the others no longer holds.
REPLACES = {
    "search_url": ("azure_search_endpoint", "azure_search_index", "azure_search_key"),
    "azure_search_endpoint": ("search_url", "azure_search_key"),
    "embeddings_url": ("embeddings_key",),
    # Named by itself, a model is a local one.
    "embeddings_model": (
        *("embeddings_url", "embeddings_key", "embeddings_query_prefix", "embeddings_document_prefix"),
    ),
}
# These mean nothing once the other is gone.
DEPENDS_ON = {
    "embeddings_url": "embeddings_model",
    "embeddings_key": "embeddings_url",
    "azure_search_key": "azure_search_endpoint",
}


class Remembered(NamedTuple):
    value: Any  # None for a secret
    source: Source


Values = dict[str, Remembered]


@dataclass
class Start:
    """A start URL of the site."""

    address: str  # as it was last given, or "file NAME" for a local sitemap
    values: Values = field(default_factory=dict)
    spider: str = ""  # the subclass that crawled it

    @property
    def is_url(self) -> bool:
        return not self.address.startswith(f"{LOCAL_FILE} ")


def recall(options: Options) -> Options:
    """Complete a crawl's options from its store, or raise a UsageError if it lacks what the site needs."""
    check_store(options)
    if not may_exist(options.store_location):
        return options
    try:
        with open_store(options.store_location) as store:
            memory = Memory(SiteStore(store, options.site_name))
            memory.require(options)
            return memory.complete(options)
    except StoreError:  # the run meets this too, and reports it
        return options


def as_stored_site(options: Options) -> Options:
    """A dry run that was compared with nothing would pass every check, so it looks for its site's record.

    That may be under another name or, for a preview, under the public address.
    """
    if not (options.dry_run and may_exist(options.store_location)):
        return options
    with suppress(StoreError), open_store(options.store_location) as store:
        starts = [(site.name, site_of(start.address)) for site, start in all_starts(store) if start.is_url]
        for each in (options, _as_public_site(options)):
            host = site_of(each.url or "")
            names = {name for name, start_host in starts if start_host == host}
            if each.site_name in names:
                return each
            if each.site_name == host and not each.site and len(names) == 1:
                return each.model_copy(update={"site": names.pop()})
    return options


def all_starts(store: Store) -> Iterator[tuple[SiteStore, Start]]:
    for name in store.sites(Note):
        site = SiteStore(store, name)
        yield from ((site, start) for start in Memory(site).starts)


def _as_public_site(options: Options) -> Options:
    if not (options.is_staging and (base := options.public_base_url)):
        return options
    preview = urls.mount(base, options.server)
    url = urls.normalize(base.rstrip("/") + options.server.removeprefix(preview))
    return options.model_copy(update={"url": url, "preview": preview})


class Memory:
    """With `for_crawl` false it is about the site as a whole, as for `sync` and `build`."""

    def __init__(self, site: SiteStore, *, for_crawl: bool = True) -> None:
        note = site.note(NOTE, {})
        self.values = _read(note.get("values", {}), Lasts.SITE)
        self.starts = [  # the latest comes last
            Start(**each | {"values": _read(each["values"], Lasts.START)}) for each in note.get("starts", ())
        ]
        self.retired: list[str] = note.get("retired", [])  # start URLs that a site file no longer names
        self._file_starts: dict[str, str] = note.get("file_starts", {})  # the URL that each site file names
        self._site = site
        self._for_crawl = for_crawl

    def complete(self, options: Options) -> Options:
        """Add the remembered options that were not given."""
        carried = {name: each.value for name, each in self._standing(options).items() if name not in SECRETS}
        return options.model_copy(update=carried | {"carried_over": list(carried)})

    def require(self, options: Options) -> None:
        """Refuse to go on without a secret or a subclass that the site was made with."""
        site, standing = self._site.name, self._standing(options)
        lacking = [name for name in standing if name in SECRETS]
        if options.dry_run:  # it leaves the index alone, and a pull request has no secrets
            lacking = [name for name in lacking if LASTS[name] is not Lasts.SITE]
        if lacking := [name for name in lacking if not (options.build and name in LOGIN)]:
            name, reset = lacking[0], "login" if lacking[0] in LOGIN else lacking[0]
            source = standing[name].source
            where = f"the {source}" if source.kind == "site file" else f"SITECRAWL_{name.upper()}"
            raise UsageError(
                f"{site} needs {name}, which is a secret and so is not stored: give it again, as in "
                f"{where}, or do without it from now on with reset={reset}"
            )
        spider = self._start_of(options).spider
        if spider and not options.spider and "spider" not in options.reset:
            raise UsageError(
                f"{site} was crawled by {spider}, whose rules and pipelines this run lacks: run that spider, "
                "or do without it from now on with reset=spider"
            )

    def keep(self, options: Options) -> None:
        """Remember options that `complete` has returned."""
        values = _given(options) | self._standing(options)
        self.values = {name: each for name, each in values.items() if LASTS[name] is Lasts.SITE}
        if self._for_crawl:
            address = _address(options)
            own = {name: each for name, each in values.items() if LASTS[name] is Lasts.START}
            spider = options.spider or ("" if "spider" in options.reset else self._start_of(options).spider)
            others = [each for each in self.starts if start_key(each.address) != start_key(address)]
            self.starts = [*others, Start(address, own, spider)]
            self._follow_site_file(address, options.sources.get("url"))
        self._save()

    def keep_needs(self, options: Options) -> None:
        """Remember which secrets a cluster's worker has added to the options that were submitted."""
        start = self._start_of(options)
        for name, each in _given(options).items():
            if name in SECRETS:
                (self.values if LASTS[name] is Lasts.SITE else start.values)[name] = each
        self._save()

    def _save(self) -> None:
        note = {"values": self.values, "starts": [asdict(start) for start in self.starts]}
        self._site.set_note(NOTE, note | {"retired": self.retired, "file_starts": self._file_starts})

    def _standing(self, options: Options) -> Values:
        """What is remembered, less what these options give anew, reset or make void."""
        known, void = self.values | self._start_of(options).values, set(options.reset)
        if options.config:
            file = Source("site file", options.config.name)
            void |= {name for name, each in known.items() if each.source == file}
        # The default of a subclass or a server does not overrule what someone chose for this site.
        chosen = {name for name, each in known.items() if each.source.kind != "default"} - {*void, *SECRETS}
        offered = _given(options).items()
        given = {name: new for name, new in offered if new.source.kind != "default" or name not in chosen}
        void.update(given)
        for name in given.keys() & REPLACES.keys():
            if name not in known or known[name].value != given[name].value:
                void.update(REPLACES[name])
        if not given.keys() & set(LOGIN) <= known.keys():  # a login of another kind replaces the old one
            void.update(LOGIN)
        for name, other in DEPENDS_ON.items():
            if other in void and other not in given:
                void.add(name)
        return {name: each for name, each in known.items() if name not in void}

    def _start_of(self, options: Options) -> Start:
        """A new start URL takes over from the latest one that leads to the same pages."""
        if not self._for_crawl:
            return Start("")
        address, latest_first = _address(options), self.starts[::-1]
        same = (each for each in latest_first if start_key(each.address) == start_key(address))
        related = (each for each in latest_first if self._is_related(each.address, options))
        return next(same, None) or next(related, Start(address))

    def _is_related(self, known: str, options: Options) -> bool:
        url, source = urls.with_scheme(options.url or ""), options.sources.get("url")
        if source and source.kind == "site file" and self._file_starts.get(source.name) == known:
            return True
        new, old = start_key(url), start_key(known)
        if new.partition("/")[0] != old.partition("/")[0]:
            return False
        if not SITEMAP_NAME.search(new):  # a page or a folder; a local list stands for the whole host
            return new.startswith(old) or (urls.path(url) == "/" and bool(SITEMAP_NAME.search(old)))
        while (file := self._site.sitemaps.get(url)) and file.depth:
            url = file.parent
        starts = self._site.note(STARTS, {})
        return any(start_key(start) == old and url in starts[start]["roots"] for start in starts)

    def _follow_site_file(self, address: str, source: Source | None) -> None:
        if source and source.kind == "site file":
            old, self._file_starts[source.name] = self._file_starts.get(source.name), address
            if old and old not in self._file_starts.values():
                self.retired.append(old)
                self.starts = [each for each in self.starts if each.address != old]
        self.retired = [each for each in self.retired if each != address]


def _address(options: Options) -> str:
    return f"{LOCAL_FILE} {options.sitemap_file.name}" if options.sitemap_file else options.url or ""


def _given(options: Options) -> Values:
    """The lasting options that were given to this run."""
    names = options.model_fields_set.difference(options.carried_over)
    names = {name for name in names if LASTS.get(name, Lasts.RUN) is not Lasts.RUN}
    values = options.model_dump(mode="json", include=names)
    folder = expand_home(values.get("embeddings_model") or "")
    if os.path.isdir(folder) and not options.embeddings_url:  # noqa: PTH112 (Path raises for a long name)
        values["embeddings_model"] = str(Path(folder).absolute())  # a later run may begin elsewhere
    return {
        name: Remembered(values.get(name), options.sources.get(name, Source("argument")))
        for name in OPTIONS
        if name in names and (name not in SECRETS or getattr(options, name))
    }


def _read(stored: dict[str, Any], lasts: Lasts) -> Values:
    return {
        name: Remembered(value, Source(*source))
        for name, (value, source) in stored.items()
        if LASTS.get(name) is lasts
    }


# An output folder knows its store


def note_store(folder: Path, store: Store) -> None:
    """Call this with each export to a site's output folder."""
    location = store.location if is_mongodb(store.location) else str(Path(store.location).resolve())
    file, content = folder / STORE_FILE, location.encode(errors="replace")
    if location == str((folder.parent / DATABASE).resolve()):
        file.unlink(missing_ok=True)
    elif not file.is_file() or file.read_bytes() != content:
        write_atomically(file, [content])


def check_store(options: Options) -> None:
    """Refuse to fall back to the default store, which knows nothing of the release that it would replace."""
    file = options.site_folder / STORE_FILE
    if not options.store and file.is_file():
        raise UsageError(
            f"{options.site_folder} was written from the store at {file.read_text('utf-8')}: name that in "
            f"store or SITECRAWL_STORE, or move the site with store={options.store_location}"
        )
