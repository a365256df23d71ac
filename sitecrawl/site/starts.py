"""Completes a crawl's arguments when it starts from something other than a URL."""

from pathlib import Path
from typing import Any
from urllib.parse import unquote

from sitecrawl import urls
from sitecrawl.config import OPTIONS, Options, load_options, site_of
from sitecrawl.config.options import LASTS, Lasts
from sitecrawl.config.sitefile import read_site_file
from sitecrawl.config.values import expand_home
from sitecrawl.errors import SitemapError, StoreError, UsageError
from sitecrawl.memory import check_store
from sitecrawl.report import overview
from sitecrawl.site.lookup import find_site
from sitecrawl.sitemaps import SitemapReader
from sitecrawl.store import open_store

Arguments = dict[str, Any]


def from_path(path: Path, arguments: Arguments) -> Arguments:
    path = Path(expand_home(path))
    return from_build(path, arguments) if path.is_dir() else from_sitemap_file(path, arguments)


def from_sitemap_file(path: Path, arguments: Arguments) -> Arguments:
    """Crawl what a local sitemap or URL list names. Without a URL, its first entry says which site it is."""
    options = load_options(arguments)
    base = urls.with_scheme(options.url) if options.url and arguments.get("url") else ""
    try:
        with path.open("rb") as file:
            body = file.read(options.max_sitemap_bytes + 1)
        entries = SitemapReader(body, base or path.absolute().as_uri(), max_bytes=options.max_sitemap_bytes)
        first = next((entry.loc for entry in entries if entry.valid), None)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except SitemapError as error:
        raise UsageError(f"{path}: {error}") from None
    _refuse_guessed_addresses(path, body, entries)
    if not first:
        raise UsageError(f"{path} lists no http or https URL; if its locations are relative, give a url too")
    url = arguments.get("url") or f"{urls.origin(first)}/"
    return arguments | {"url": url, "sitemap_file": path.absolute()}


def is_build(folder: Path) -> bool:
    """A built site has an index.html. So has an output folder, but that one is our overview."""
    index = folder / "index.html"
    return index.is_file() and overview.TITLE.encode() not in index.read_bytes()


def from_build(folder: Path, arguments: Arguments) -> Arguments:
    """Crawl a built folder as the site that it is to become."""
    if not is_build(folder):
        raise UsageError(f"{folder} is no built site, as it has no index.html")
    if not (base := load_options(arguments).public_base_url):
        raise UsageError(f"{folder} is a built site: give the address that it will have in --public-base-url")
    return arguments | {"url": f"{base}/", "public_base_url": base, "build": folder.absolute()}


def _refuse_guessed_addresses(path: Path, body: bytes, entries: SitemapReader) -> None:
    """A list cannot declare its encoding, and the bytes of čaj in cp1250 are èaj in cp1252."""
    guess = entries.repairs.get("not_utf8")
    if entries.kind == "text" and guess and not guess.example.startswith("utf"):
        for written in (unquote(urls.path(entry.loc)) for entry in entries if entry.valid):
            if not written.isascii() and written.encode(guess.example, "replace") in body:
                raise UsageError(
                    f"{path} is not in UTF-8, so {written} is only a guess: save the file as UTF-8"
                )


def as_last_run(arguments: Arguments) -> Arguments:
    """Given a site's name and no URL, repeat its last crawl. Options that are given now still win."""
    if arguments.get("url") or not arguments.get("site"):
        return arguments
    options = load_options(arguments)
    if options.url and options.config and "url" in read_site_file(options.config)[0]:
        return arguments
    check_store(options)
    try:
        saved = _last_options(options)
    except (UsageError, StoreError):
        if options.url:  # a first crawl, or one that will report on its store by itself
            return arguments
        raise
    # SITECRAWL_URL is as good as an argument, unless it is another site's.
    if options.url and site_of(options.url) == site_of(saved["url"]):
        return arguments
    # Only the options of one run are repeated here. The site's memory adds those that last.
    names = saved.keys() & OPTIONS.keys() - {*options.model_fields_set, *options.reset}
    repeated = {name: saved[name] for name in names if LASTS[name] is Lasts.RUN}
    repeated |= {"site": saved["site"], "url": saved["url"]}
    if path := saved.get("sitemap_file"):
        return from_sitemap_file(Path(path), arguments | repeated)
    if folder := saved.get("build"):
        return from_build(Path(folder), {"public_base_url": saved["public_base_url"]} | arguments | repeated)
    return arguments | repeated


def _last_options(options: Options) -> Arguments:
    try:
        with open_store(options.store_location, create=False) as store:
            site = find_site(store, options.site_name)
            crawls = [run.options for run in site.runs.scan(["options"]) if run.options.get("url")]
    except UsageError as error:
        raise UsageError(f"url is required, as there is no crawl to repeat: {error}") from None
    if not crawls:
        raise UsageError(f"url is required, as {site.name} has never been crawled")
    return crawls[-1] | {"site": site.name}
