"""Every option, declared once. Flags, spider arguments, variables, site files and docs derive from this."""

import os
import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, cast

from pydantic import BaseModel, ConfigDict, Field, field_validator

from sitecrawl import urls
from sitecrawl.config import values
from sitecrawl.config.publication import Publication
from sitecrawl.config.values import AnyCase, HttpUrl, IgnoredFindings, LocalPath, Text, Texts
from sitecrawl.errors import UsageError
from sitecrawl.version import __version__

DATABASE = "sitecrawl.db"
LOGIN = ("http_auth", "http_headers", "login", "cookies_file")
MOST = 10**12  # past any real need, and within what both stores can hold


class Lasts(StrEnum):
    """What remembers an option until it is given again. A secret is never kept, only the need for one."""

    RUN = "run"  # nothing does
    START = "start"  # the start URL that it was given with
    SITE = "site"


RUN, START, SITE = Lasts


def option(lasts: Lasts, default: Any, description: str, *, secret: bool = False, **limits: Any) -> Any:
    """A secret is left out of every dump and repr, and so of the store, reports and logs."""
    facts: dict[str, Any] = {"description": description, "json_schema_extra": {"lasts": lasts}}
    return Field(default, exclude=secret, repr=not secret, **facts, **limits)


class Source(NamedTuple):
    """Where an option was given."""

    kind: Literal["argument", "variable", "site file", "default", "run"]
    name: str = ""

    def __str__(self) -> str:
        return f"{self.kind} {self.name}".strip()


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    url: values.StartUrl | None = option(RUN, None, "Where to start: a sitemap, robots.txt, page or domain.")
    site: values.SiteName | None = option(
        RUN, None, "The site's name. By default, document_id_prefix, or else the host without www."
    )
    out: LocalPath = option(RUN, Path("out"), "The output folder.")
    config: LocalPath | None = option(RUN, None, "A site file, in YAML or JSON.")
    store: Text | None = option(
        RUN, None, f"An SQLite file or a mongodb:// URI. By default, OUT/{DATABASE}.", secret=True
    )
    env: values.EnvName = option(RUN, "current", "The environment that gets the release.")
    reset: Texts = option(RUN, [], "What the site is to forget: names of options, login or spider.")

    allowed_hosts: values.Hosts = option(START, [], "The only hosts to crawl: HOST, HOST:PORT or *.DOMAIN.")
    include: values.Patterns = option(RUN, [], "Check only the pages that match one of these patterns.")
    exclude: values.Patterns = option(START, [], "Skip and remove the pages that match these patterns.")
    max_pages: int | None = option(RUN, None, "Check at most this many pages, best first.", ge=1, le=MOST)
    max_depth: int = option(START, 5, "How many levels of sitemap indexes to follow.", ge=0, le=MOST)
    follow_links: Annotated[bool | Literal["auto"], values.BooleanOrAuto] = option(
        START, "auto", "Also crawl linked pages. With auto, only if the site has no sitemap."
    )
    max_link_depth: int | None = option(
        START, None, "The most links in a row to follow from the start page or a listed page.", ge=0, le=9999
    )
    recency_half_life_days: float = option(
        RUN, 30, "In the crawl's order, a lastmod of this age counts half.", gt=0, le=MOST
    )
    change_frequency_weight: float = option(
        RUN, 0.75, "Order the crawl by changefreq (1), by lastmod (0) or by a mix.", ge=0, le=1
    )

    max_concurrency: int = option(RUN, 3, "The most requests to one host at a time.", ge=1, le=1000)
    throttle_milliseconds: float = option(
        RUN, 250, "The least time between the starts of two requests to one host.", ge=0, le=86_400_000
    )
    respect_robots_txt: bool = option(START, True, "Obey robots.txt. Turn it off for your own site only.")
    respect_noindex: bool = option(START, True, "Leave out pages that are marked noindex.")
    user_agent: Text = option(START, f"sitecrawl/{__version__}", "The User-Agent header.", min_length=1)
    fetch_timeout_seconds: float = option(RUN, 30, "The time for one download or render.", gt=0, le=86_400)
    max_sitemap_bytes: int = option(
        START, 52_428_800, "The largest sitemap to read or write, uncompressed.", ge=1, le=MOST
    )
    max_page_bytes: int = option(START, 10_485_760, "The largest page, uncompressed.", ge=1, le=MOST)
    documents: bool = option(START, False, "Store PDF and Office files as pages.")
    max_document_bytes: int = option(START, 52_428_800, "The largest PDF or Office file.", ge=1, le=MOST)
    allow_private_hosts: bool | None = option(
        RUN, None, "Connect to private and loopback addresses. By default, only if the start URL has one."
    )
    http_auth: values.BasicAuth | None = option(START, None, "Basic auth: user:password.", secret=True)
    http_headers: values.Headers = option(START, {}, "Extra headers, which count as a login.", secret=True)
    login: values.LoginForm | None = option(
        START, None, 'A form to sign in with: {"url": "/login", "fields": {NAME: VALUE}}.', secret=True
    )
    cookies_file: LocalPath | None = option(START, None, "Sign in with this cookies.txt.", secret=True)
    login_hosts: values.Hosts = option(START, [], "Other hosts than the start URL's that get the login.")
    render: Annotated[Literal["never", "auto", "always"], AnyCase] = option(
        START, "auto", "When to use a browser: never, always, or auto for pages that are empty without one."
    )
    browser_path: LocalPath | None = option(RUN, None, "Chromium's executable. By default, it is looked for.")
    keep_selectors: values.Selectors = option(START, [], "CSS selectors for the only content to keep.")
    remove_selectors: values.Selectors = option(START, [], "CSS selectors for what to drop from every page.")
    fields: values.Fields = option(START, {}, "Values to take from each page: NAME=CSS or NAME=XPATH.")
    refresh: Annotated[Literal["conditional", "lastmod", "all"], AnyCase] = option(
        RUN,
        "conditional",
        "Which stored pages to download: conditional (if the server says that they changed), "
        "lastmod (if the sitemap says so) or all.",
    )
    document_id_prefix: values.IdPrefix | None = option(START, None, "The start of each search chunk's id.")
    tags: Texts = option(START, [], "Labels for every page and search chunk.")
    metadata: values.Metadata = option(START, {}, "Values for every page and chunk: NAME=VALUE, or JSON.")

    public_base_url: values.BaseUrl | None = option(
        SITE, None, "The site's address in the generated files. By default, the crawled origin."
    )
    check_links: bool = option(RUN, False, "Find broken links and anchors, and pages that the site has lost.")
    check_outside_links: bool = option(RUN, False, "Like check_links, with the links to other hosts too.")
    audit: Annotated[Literal["sitemap", "seo"], AnyCase] = option(
        RUN, "sitemap", "What to audit: sitemap, or seo to add titles, descriptions, orphans and redirects."
    )
    fail_on: Texts = option(RUN, [], "Findings that make the exit code 5.")
    hold_on: Texts = option(RUN, [], "Findings that make the exit code 5, and hold the new release back.")
    ignore_findings: IgnoredFindings = option(RUN, [], 'Findings to leave out: CODE, or "CODE URL_PATTERN".')
    dry_run: bool = option(RUN, False, "Show what the run would change, and change nothing.")
    allow_mass_removal: bool = option(RUN, False, "Accept a mass removal or an emptied sitemap.")

    chunk_characters: int = option(SITE, 2000, "The largest search chunk.", ge=200, le=30_000)
    search_url: Text | None = option(
        SITE, None, "Sync to opensearch+https://HOST/INDEX or postgresql://HOST/DATABASE.", secret=True
    )
    azure_search_endpoint: HttpUrl | None = option(SITE, None, "Sync to this Azure AI Search service.")
    azure_search_index: Text = option(SITE, "sitecrawl", "The name of the index in Azure AI Search.")
    azure_search_key: Text | None = option(
        SITE, None, "An admin key for Azure AI Search. Without one, Entra ID is used.", secret=True
    )
    embeddings_url: HttpUrl | None = option(SITE, None, "An OpenAI-compatible embeddings endpoint.")
    embeddings_model: Text | None = option(
        SITE, None, "The model for search by meaning: a Hugging Face name, a folder or one at embeddings_url."
    )
    embeddings_query_prefix: str | None = option(
        SITE, None, 'What the model expects before a query, such as "query: ".', max_length=500
    )
    embeddings_document_prefix: str | None = option(
        SITE, None, 'What the model expects before a document, such as "passage: ".', max_length=500
    )
    embeddings_key: Text | None = option(SITE, None, "The API key for embeddings_url.", secret=True)

    webhook_url: HttpUrl | None = option(RUN, None, "Where to POST the report when a run ends.", secret=True)
    broker: Text | None = option(RUN, None, "The redis:// URI of a cluster.", secret=True)
    api_key: Text | None = option(RUN, None, "The key that callers of the HTTP API must send.", secret=True)

    # The rest are no options: our own code sets them.
    publication: Publication | None = None  # from the site file; None keeps what an earlier one declared
    sitemap_file: Path | None = None  # a local sitemap, read in place of the site's
    build: Path | None = None  # a built folder, which answers in place of `url`
    preview: str = ""  # a server that does the same
    robots_user_agent: str | None = None  # Scrapy's ROBOTSTXT_USER_AGENT
    spider: str = ""  # the spider's class, unless it is ours
    sources: dict[str, Source] = {}
    carried_over: list[str] = []  # the options that were not given but remembered

    @field_validator("reset")
    @classmethod
    def _known_names(cls, names: list[str]) -> list[str]:
        known = {values.fold(name): [name] for name in (*OPTIONS, "spider")} | {"login": [*LOGIN]}
        if unknown := next((name for name in names if values.fold(name) not in known), None):
            raise ValueError(f"{unknown} is no option{values.suggestion(unknown, [*OPTIONS, 'login'])}")
        return [each for name in names for each in known[values.fold(name)]]

    @field_validator("store")
    @classmethod
    def _known_store(cls, store: str | None) -> str | None:
        if store and re.match(r"[\w+]+://", store) and not store.startswith(("mongodb://", "mongodb+srv://")):
            raise ValueError("must be a mongodb:// URI or the path of an SQLite file")
        if store and re.fullmatch(r"mongodb:/?[^/].*|([^/]*@)?[\w.-]+:\d+(/[\w-]*)?(\?.*)?", store):
            raise ValueError("looks like a server; start it with mongodb://, or with ./ for a file")
        return store and values.expand_home(store)

    @property
    def site_name(self) -> str:
        if name := self.site or self.document_id_prefix:
            return name
        if address := self.url or self.public_base_url:
            return site_of(address)
        raise UsageError("no site is named: give a url, or metadata.name in the site file")

    @property
    def has_login(self) -> bool:
        return any(getattr(self, name) for name in LOGIN)

    @property
    def server(self) -> str:
        """The start URL, or the preview that gets its requests. A login is for this host."""
        return urls.with_scheme(self.preview or self.url or "")

    @property
    def is_staging(self) -> bool:
        """Whether the site is published on another host than the start URL's."""
        if not (self.url and self.public_base_url):
            return False
        public_hosts = urls.twins(urls.host(urls.normalize(self.public_base_url)))
        return urls.host(urls.with_scheme(self.url)) not in public_hosts

    @property
    def robots_agent(self) -> str:
        """The user agent whose rules in robots.txt and robots tags bind us."""
        return self.robots_user_agent or self.user_agent

    @property
    def site_folder(self) -> Path:
        # On Windows a folder's name cannot hold the colon before a port. No site's name holds a %.
        return self.out / (self.site_name.replace(":", "%3A") if os.name == "nt" else self.site_name)

    @property
    def store_location(self) -> str:
        return self.store or str(self.out / DATABASE)

    def saved(self) -> dict[str, Any]:
        """The options that a run's record keeps: no secrets, one-run switches or this machine's settings."""
        unsaved = {"out", "config", "browser_path", "dry_run", "allow_mass_removal", "reset"}
        unsaved |= {"publication", "spider", "sources", "carried_over"}
        return self.model_dump(mode="json", exclude=unsaved, exclude_defaults=True)


OPTIONS = {name: field for name, field in Options.model_fields.items() if field.description}
LASTS = {name: cast("dict[str, Lasts]", field.json_schema_extra)["lasts"] for name, field in OPTIONS.items()}
SECRETS = [name for name, field in OPTIONS.items() if field.exclude]


def site_of(address: str) -> str:
    """The default name of the site at a URL or bare domain."""
    url = urls.normalize(urls.with_scheme(address))
    return urls.host(url).removeprefix("www.")
