"""The saved settings. With the stored pages, they determine every byte of a release."""

import time
import zlib
from dataclasses import dataclass, field, fields, replace
from typing import ClassVar

from sitecrawl import urls
from sitecrawl.config import OPTIONS, Options, Publication
from sitecrawl.store import SiteStore

NOTE = "release settings"
CRAWL_OPTIONS = ("respect_noindex", "max_sitemap_bytes")


@dataclass(slots=True)
class Declaration:
    """What the site file declared, as compressed JSON: plain, it could outgrow a MongoDB document."""

    TABLE: ClassVar[str] = "declarations"

    name: str
    data: bytes = b""


@dataclass(frozen=True)
class Settings:
    publication: Publication = field(default_factory=Publication)
    given_base: str = ""  # the last run's public_base_url, wherever it came from
    start_origin: str = ""  # stands in for the crawled origin while no page is stored
    respect_noindex: bool = True
    max_sitemap_bytes: int = OPTIONS["max_sitemap_bytes"].default
    unfetched: int = 0  # pages and sitemaps that no crawl has had an answer from
    crawled_at: float = 0.0  # by which the age of news is judged, so that a later build has the same bytes
    is_private: bool = False  # whether the site was private when these were saved

    @property
    def base(self) -> str:
        return self.given_base or self.publication.seo.public_base_url or ""

    def is_staging(self, crawled_origin: str) -> bool:
        """Whether the release is for another host than the one that was crawled."""
        crawled = [urls.host(origin) for origin in (crawled_origin, self.start_origin) if origin]
        return bool(self.base) and set(urls.twins(urls.host(urls.normalize(self.base)))).isdisjoint(crawled)

    def hides_private(self, crawled_origin: str) -> bool:
        """Whether the release must keep to what the site publishes itself. Staging is meant to go public."""
        return self.is_private and not (
            self.publication.seo.include_private or self.is_staging(crawled_origin)
        )

    def for_crawl(self, options: Options, unfetched: int) -> "Settings":
        """A crawl replaces every setting, but keeps an earlier site file's declarations if it has none."""
        start, publication = options.url or "", options.publication or self.publication
        if "public_base_url" in options.reset:
            seo = publication.seo.model_copy(update={"public_base_url": None})
            publication = publication.model_copy(update={"seo": seo})
        return Settings(
            publication=publication,
            given_base=options.public_base_url or "",
            start_origin=start and urls.origin(urls.with_scheme(start)),
            respect_noindex=options.respect_noindex,
            max_sitemap_bytes=options.max_sitemap_bytes,
            unfetched=unfetched,
            crawled_at=time.time(),
            is_private=self.is_private,
        )

    def for_build(self, options: Options) -> "Settings":
        """A build changes only what it is given."""
        changes = {name: getattr(options, name) for name in CRAWL_OPTIONS if name in options.model_fields_set}
        if options.publication or options.public_base_url:
            changes["publication"] = options.publication or self.publication
            changes["given_base"] = options.public_base_url or ""
        return replace(self, **changes)


def load_settings(site: SiteStore) -> Settings:
    values = site.note(NOTE, {})
    if declared := site.table(Declaration).get("publication"):
        values["publication"] = Publication.model_validate_json(zlib.decompress(declared.data))
    return Settings(**values)


def save_settings(site: SiteStore, settings: Settings) -> None:
    values = {each.name: getattr(settings, each.name) for each in fields(settings)}
    declared = values.pop("publication").model_dump_json(exclude_unset=True)
    site.table(Declaration).put([Declaration("publication", zlib.compress(declared.encode()))])
    site.set_note(NOTE, values)
