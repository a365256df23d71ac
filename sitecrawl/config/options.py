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
    """For whom an option holds until it is given again. Of a secret, only the need for it lasts."""

    RUN = "run"  # it does not last
    START = "start"  # for the start URL that it was given with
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

    url: values.StartUrl | None = option(RUN, None, "A sitemap, index, robots.txt, home page or bare domain.")
    site: values.SiteName | None = option(
        RUN, None, "The site's name. By default, document_id_prefix or else the host, without www."
    )
    out: LocalPath = option(RUN, Path("out"), "The output folder.")
    config: LocalPath | None = option(RUN, None, "A site file, in YAML or JSON.")
    store: Text | None = option(
        RUN,
        None,
        f"A mongodb:// URI, or the path of an SQLite file. By default, OUT/{DATABASE}.",
        secret=True,
    )
    env: values.EnvName = option(RUN, "current", "The environment that gets the release.")
    reset: Texts = option(RUN, [], "Options that the site is to forget. It also takes login and spider.")

    allowed_hosts: values.Hosts = option(
        START,
        [],
        "Hosts for pages and sitemaps. *.example.com is allowed; an entry without a port matches any.",
    )
    include: values.Patterns = option(RUN, [], "Check only the pages that match one of these patterns.")
    exclude: values.Patterns = option(
        START, [], "Pages that match one of these patterns are no part of the site."
    )
    max_pages: int | None = option(
        RUN, None, "Check at most this many pages in a run, best first.", ge=1, le=MOST
    )
    max_depth: int = option(
        START, 5, "How deep to follow sitemap indexes. The first sitemap has depth 0.", ge=0, le=MOST
    )
    follow_links: Annotated[bool | Literal["auto"], values.BooleanOrAuto] = option(
        START, "auto", "Also crawl the pages that pages link to. With auto, only if the site has no sitemap."
    )
    max_link_depth: int | None = option(
        START, None, "How many links to follow from the start page or a listed page.", ge=0, le=9999
    )
    recency_half_life_days: float = option(
        RUN, 30, "The age at which a lastmod counts half in the order of the crawl.", gt=0, le=MOST
    )
    change_frequency_weight: float = option(
        RUN, 0.75, "The weight of changefreq against lastmod in the crawl's order.", ge=0, le=1
    )

    max_concurrency: int = option(RUN, 3, "Requests at once, per host.", ge=1, le=1000)
    throttle_milliseconds: float = option(
        RUN, 250, "The least gap between request starts, per host.", ge=0, le=86_400_000
    )
    respect_robots_txt: bool = option(START, True, "Obey robots.txt. Turn it off for your own site only.")
    respect_noindex: bool = option(START, True, "Leave out pages that are marked noindex.")
    user_agent: Text = option(START, f"sitecrawl/{__version__}", "The User-Agent header.", min_length=1)
    fetch_timeout_seconds: float = option(
        RUN, 30, "The deadline for one whole response or render.", gt=0, le=86_400
    )
    max_sitemap_bytes: int = option(
        START, 52_428_800, "The largest sitemap to read or write, uncompressed.", ge=1, le=MOST
    )
    max_page_bytes: int = option(START, 10_485_760, "The largest page, after decompression.", ge=1, le=MOST)
    documents: bool = option(START, False, "Store PDF and Office files as pages.")
    max_document_bytes: int = option(START, 52_428_800, "The largest PDF or Office file.", ge=1, le=MOST)
    allow_private_hosts: bool | None = option(
        RUN, None, "Connect to private and loopback addresses. By default, only if the start URL has one."
    )
    http_auth: Text | None = option(START, None, "A login: user:password for Basic auth.", secret=True)
    http_headers: values.Headers = option(START, {}, "A login: extra headers for the site.", secret=True)
    login: values.LoginForm | None = option(
        START, None, 'A login: a form, as in {"url": "/login", "fields": {NAME: VALUE}}.', secret=True
    )
    cookies_file: LocalPath | None = option(
        START, None, "A login: the cookies.txt that a browser has exported.", secret=True
    )
    login_hosts: values.Hosts = option(
        START, [], "Hosts that get the login, besides the start URL's and its www twin."
    )
    render: Annotated[Literal["never", "auto", "always"], AnyCase] = option(
        START, "auto", "When to use a browser: never, auto (for empty shells) or always."
    )
    browser_path: LocalPath | None = option(
        RUN, None, "Chromium's executable. By default, the one on PATH, or else Playwright's."
    )
    keep_selectors: values.Selectors = option(
        START, [], "CSS selectors for the content, in place of the heuristics."
    )
    remove_selectors: values.Selectors = option(START, [], "CSS selectors for what to drop from every page.")
    fields: values.Fields = option(
        START, {}, "Values to take from each page: NAME=SELECTOR pairs, in CSS or XPath."
    )
    refresh: Annotated[Literal["conditional", "lastmod", "all"], AnyCase] = option(
        RUN, "conditional", "How to check stored pages: conditional (ETag, Last-Modified), lastmod or all."
    )
    document_id_prefix: values.IdPrefix | None = option(
        START, None, "The start of every search document's id."
    )
    tags: Texts = option(START, [], "Labels for every stored page and search document.")
    metadata: values.Metadata = option(
        START, {}, "Values for every stored page and search document: a JSON object, or name=value pairs."
    )

    public_base_url: values.BaseUrl | None = option(
        SITE, None, "The site's address in the generated files. By default, the crawled origin."
    )
    check_links: bool = option(
        RUN, False, "Check the site's links, files and fragments, and the pages that it used to have."
    )
    check_outside_links: bool = option(RUN, False, "Check links, and those to other hosts too.")
    audit: Annotated[Literal["sitemap", "seo"], AnyCase] = option(
        RUN, "sitemap", "What to audit: sitemap, or seo for titles, descriptions, orphans and redirects too."
    )
    fail_on: Texts = option(RUN, [], "Findings that make the exit code 5.")
    hold_on: Texts = option(RUN, [], "Findings that make the exit code 5, and hold the new release back.")
    ignore_findings: IgnoredFindings = option(
        RUN, [], "Findings to leave out: a code, and perhaps a URL pattern after a space."
    )
    dry_run: bool = option(RUN, False, "Show what the run would change, and change nothing.")
    allow_mass_removal: bool = option(RUN, False, "Accept a mass removal or an emptied sitemap.")

    chunk_characters: int = option(SITE, 2000, "The largest search chunk.", ge=200, le=30_000)
    search_url: Text | None = option(
        SITE,
        None,
        "Keep this index in step: opensearch+https://HOST/INDEX or postgresql://HOST/DATABASE.",
        secret=True,
    )
    azure_search_endpoint: HttpUrl | None = option(SITE, None, "Keep this Azure AI Search service in step.")
    azure_search_index: Text = option(SITE, "sitecrawl", "The name of the index in Azure AI Search.")
    azure_search_key: Text | None = option(
        SITE, None, "An admin key for Azure AI Search. Without one, Entra ID signs in.", secret=True
    )
    embeddings_url: HttpUrl | None = option(
        SITE, None, "An OpenAI-compatible embeddings endpoint, for vectors."
    )
    embeddings_model: Text | None = option(
        SITE,
        None,
        "Search by meaning with this model: a Hugging Face name, a folder, or one at embeddings_url.",
    )
    embeddings_query_prefix: str | None = option(
        SITE, None, 'What the model expects before a query, such as "query: ".', max_length=500
    )
    embeddings_document_prefix: str | None = option(
        SITE, None, 'What the model expects before a document, such as "passage: ".', max_length=500
    )
    embeddings_key: Text | None = option(SITE, None, "The API key for embeddings_url.", secret=True)

    webhook_url: HttpUrl | None = option(RUN, None, "Gets the report in a POST when a run ends.", secret=True)
    broker: Text | None = option(RUN, None, "The redis:// URI of a cluster.", secret=True)
    api_key: Text | None = option(RUN, None, "The key that callers of the HTTP API must send.", secret=True)

    # Not an option: what the site file declares. None keeps what an earlier site file declared.
    publication: Publication | None = None
    # Not options either: a local sitemap to read in place of the site's, a built folder or a preview server
    # that answers in place of `url`, and Scrapy's ROBOTSTXT_USER_AGENT.
    sitemap_file: Path | None = None
    build: Path | None = None
    preview: str = ""
    robots_user_agent: str | None = None
    # Nor these: the class of the spider unless it is ours, where each option was given, and which were not
    # given but remembered.
    spider: str = ""
    sources: dict[str, Source] = {}
    carried_over: list[str] = []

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

    @field_validator("http_auth")
    @classmethod
    def _user_and_password(cls, credentials: str | None) -> str | None:
        if credentials and ":" not in credentials:
            raise ValueError("must be user:password")
        return credentials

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
        public = urls.host(urls.normalize(self.public_base_url)) if self.public_base_url else ""
        return bool(public and self.url) and urls.host(urls.with_scheme(self.url or "")) not in urls.twins(
            public
        )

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
