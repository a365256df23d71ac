"""Makes a crawl's options from the server's own and from a request's body, which is not trusted."""

import asyncio
import json
import math
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from fastapi import HTTPException, Request
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from pydantic.alias_generators import to_camel
from starlette.requests import ClientDisconnect

from sitecrawl import urls
from sitecrawl.config import OPTIONS, Options, load_options, site_of
from sitecrawl.config.values import IdPrefix, Text, fold, suggestion
from sitecrawl.crawl.session import check_options
from sitecrawl.errors import OptionError
from sitecrawl.fetch.addresses import addresses_of, is_private
from sitecrawl.service import OF_ONE_SITE
from sitecrawl.service.problems import FieldError

MAX_BYTES = 64 * 1024  # tags and metadata are copied to every page and chunk
LOOKUP_SECONDS = 5
PRIVATE = "leads to a private, loopback or link-local address, which needs --allow-private-hosts"
MAX_NESTING = 16  # MongoDB and search servers limit the depth of a document
INT32 = 2**31 - 1
UNFIT_TEXT = re.compile(r"[\x00\ud800-\udfff]")
JSON_TYPE = re.compile(r"\s*(application|text)/([\w.-]+\+)?json\s*(;|$)", re.IGNORECASE)
# Shown in /docs. It has no host or prefix but its URL's, so it works with any URL that is put in.
EXAMPLE: dict[str, Any] = {"sitemapUrl": "https://example.com/sitemap.xml", "maxPages": 50}


def _like(option: str, **limits: Any) -> Any:
    return Field(None, description=OPTIONS[option].description, **limits)


class IngestionRequest(BaseModel):
    """What a caller may choose. A key that is absent or null takes the server's default."""

    model_config = ConfigDict(
        strict=True, extra="forbid", alias_generator=to_camel, json_schema_extra={"examples": [EXAMPLE]}
    )

    url: Text = Field(
        alias="sitemapUrl",
        max_length=urls.MAX_URL_LENGTH,
        description="The http or https URL of a sitemap, index, robots.txt or home page.",
    )
    document_id_prefix: IdPrefix | None = Field(
        None, description="The start of every search document's id, and the name of the site."
    )
    tags: list[Annotated[Text, Field(max_length=1000)]] | None = _like("tags", max_length=1000)
    metadata: dict[str, Any] | None = Field(
        None, description="Carried to every stored page and search document."
    )
    allowed_hosts: list[Text] | None = _like("allowed_hosts", max_length=1000)
    max_pages: int | None = _like("max_pages", ge=1, le=INT32)
    max_depth: int | None = _like("max_depth", ge=0, le=INT32)
    throttle_milliseconds: float | None = _like("throttle_milliseconds", ge=0, le=3_600_000)
    respect_robots_txt: bool | None = _like("respect_robots_txt")
    follow_links: bool | None = _like("follow_links")
    max_link_depth: int | None = _like("max_link_depth", ge=0, le=9999)
    documents: bool | None = _like("documents")
    check_links: bool | None = _like("check_links")

    @field_validator("url")
    @classmethod
    def _absolute_without_credentials(cls, url: str) -> str:
        if re.match(r"[^/\\]*[/\\]{2}[^/?#]*@", url):
            raise ValueError("must not hold credentials")
        return urls.normalize(url)


KEYS = {name: field.alias or name for name, field in IngestionRequest.model_fields.items()}


async def read_body(request: Request) -> IngestionRequest:
    # A web page can post any other type to a server on its visitor's machine without asking.
    if not JSON_TYPE.match(request.headers.get("Content-Type", "")):
        raise HTTPException(415, "Content-Type: must be application/json")
    raw = bytearray()
    try:
        async for chunk in request.stream():
            raw += chunk
            if len(raw) > MAX_BYTES:
                raise HTTPException(413, f"body: may hold at most {MAX_BYTES:,} bytes")
    except ClientDisconnect:
        raise HTTPException(400, "body: cut off") from None
    return parse(bytes(raw))


def parse(raw: bytes) -> IngestionRequest:
    try:
        document = json.loads(raw)
    except json.JSONDecodeError as error:
        raise FieldError(("body", f"not valid JSON: {error}")) from None
    except (ValueError, RecursionError):
        cause = "not UTF-8, nested too deeply, or holds a number that is too long"
        raise FieldError(("body", cause)) from None
    if not isinstance(document, dict):
        raise FieldError(("body", "must be a JSON object"))
    given: dict[str, Any] = {}
    for written, value in document.items():
        key = _key(written)
        if key in given:
            raise FieldError((key, "is given twice"))
        _check_fit(key, value)
        given[key] = value
    try:
        return IngestionRequest.model_validate({k: v for k, v in given.items() if v not in (None, "")})
    except ValidationError as error:
        raise FieldError.from_pydantic(error.errors()) from None


def _key(written: str) -> str:
    if key := next((key for key in KEYS.values() if fold(key) == fold(written)), None):
        return key
    if fold(written) in map(fold, OPTIONS.keys() - {"url"}):
        raise FieldError((written[:100], "only the server can set this"))
    raise FieldError((written[:100], f"unknown key{suggestion(written[:100], KEYS.values())}"))


def _check_fit(key: str, value: Any, depth: int = 0) -> None:
    """Refuse what Python reads as JSON, but a store or a search index cannot hold."""
    match value:
        case str() if UNFIT_TEXT.search(value):
            raise FieldError((key, "must not hold NUL or invalid Unicode"))
        case int() if abs(value) >= 2**63:
            raise FieldError((key, "holds a number that is too large"))
        case float() if not math.isfinite(value):
            raise FieldError((key, "holds a number that is not finite"))
        case dict() | list():
            if depth >= MAX_NESTING:
                raise FieldError((key, f"may be nested at most {MAX_NESTING} deep"))
            for inner in [*value, *value.values()] if isinstance(value, dict) else value:
                _check_fit(key, inner, depth + 1)


def options_for(request: IngestionRequest, server: Options) -> Options:
    not_shared = {*OF_ONE_SITE, "config", "api_key"}  # with config, a job would get its declared pages
    names = OPTIONS.keys() & server.model_fields_set - not_shared
    defaults = {name: getattr(server, name) for name in names}
    arguments = request.model_dump(exclude_none=True)
    arguments["allow_private_hosts"] = bool(server.allow_private_hosts)  # None would leave it to the URL
    if not request.document_id_prefix:  # a default prefix would make one site of every caller's
        arguments["site"] = _site_name(request.url, server)
    try:
        options = load_options(arguments, defaults=defaults, environ={})
    except OptionError as error:
        raise FieldError((KEYS.get(error.source, KEYS["url"]), error.cause)) from None
    check_options(options)  # a caller may ask for documents, which need an extra
    return options


async def refuse_private_start(options: Options) -> None:
    """Spare the caller a run that must fail. The crawl checks every address again as it connects."""
    if options.allow_private_hosts or not options.url:
        return
    with suppress(TimeoutError):
        async with asyncio.timeout(LOOKUP_SECONDS):
            if any(map(is_private, await addresses_of(urls.hostname(options.url)))):
                raise FieldError((KEYS["url"], PRIVATE))


def _site_name(url: str, server: Options) -> str:
    name = site_of(url)
    # A site's folder lies beside the SQLite file and its journals.
    if not name or name.partition("-")[0] == Path(server.store_location).name:
        raise FieldError((KEYS["url"], "its host cannot name a site: give a documentIdPrefix"))
    return name
