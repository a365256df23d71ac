"""Makes the options of a crawl from the server's own and a caller's."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Any

from sitecrawl import urls
from sitecrawl.config import OPTIONS, Options, load_options, site_of
from sitecrawl.errors import UsageError
from sitecrawl.fetch.addresses import addresses_of, is_private
from sitecrawl.run.session import check_options
from sitecrawl.service import OF_ONE_SITE
from sitecrawl.service.body import KEYS, IngestionRequest
from sitecrawl.service.problems import FieldError

LOOKUP_SECONDS = 5
PRIVATE = "leads to a private, loopback or link-local address, which needs --allow-private-hosts"


def arguments_of(options: Options) -> dict[str, Any]:
    return {name: getattr(options, name) for name in OPTIONS if name in options.model_fields_set}


def options_for(request: IngestionRequest, server: Options) -> Options:
    arguments = {
        name: value
        for name, value in arguments_of(server).items()
        if name not in (*OF_ONE_SITE, "config", "api_key")  # declared pages stay behind with config
    }
    arguments |= request.model_dump(exclude_none=True)
    arguments["allow_private_hosts"] = bool(server.allow_private_hosts)  # None would leave it to the URL
    if not request.document_id_prefix:  # a default prefix would make one site of every caller's
        arguments["site"] = _site_name(request.url, server)
    try:
        options = load_options(arguments, environ={})
    except UsageError as error:
        name, _, cause = str(error).partition(": ")
        raise FieldError((KEYS.get(name, KEYS["url"]), cause)) from None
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
