"""Feed URIs: what their placeholders stand for, and whether they can be written."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from scrapy import Spider
from scrapy.extensions.feedexport import apply_uri_params

from sitecrawl.config import OPTIONS, Options
from sitecrawl.config.values import suggestion
from sitecrawl.errors import UsageError

SCRAPYS_PLACEHOLDERS = {"time": "time", "batch_time": "time", "batch_id": 1}  # with values to try them by


def option_placeholders(options: Options) -> dict[str, Any]:
    """Each option that has a value and is no secret."""
    return options.model_dump(include=set(OPTIONS), exclude_none=True) | {"site": options.site_name}


def check_feeds(spider: Spider, options: Options) -> None:
    """Refuse a feed that cannot be written before the crawl, not after it."""
    for template, feed in spider.settings.getdict("FEEDS").items():
        if not (feed.get("uri_params") or spider.settings["FEED_URI_PARAMS"]):  # they may fill in anything
            _check_file(_filled_in(str(template), spider, options))


def _filled_in(template: str, spider: Spider, options: Options) -> str:
    attributes = {name: getattr(spider, name, None) for name in dir(spider) if f"%({name})" in template}
    known = attributes | SCRAPYS_PLACEHOLDERS | option_placeholders(options)
    try:
        return apply_uri_params(template, known)
    except KeyError as error:  # the URI is not quoted: it may hold a password
        name = error.args[0]
        raise UsageError(
            f"a feed's URI names %({name})s, which has no value{suggestion(name, known)}"
        ) from None
    except (TypeError, ValueError) as error:
        raise UsageError(f"a feed's URI has a bad placeholder: {error}") from None


def _check_file(uri: str) -> None:
    if uri.startswith("stdout:") or ("://" in uri and not uri.startswith("file:")):
        return
    file = Path(unquote(urlsplit(uri).path) if uri.startswith("file:") else uri)
    nearest = next(path for path in (file, *file.absolute().parents) if os.path.lexists(path))
    kind = "file" if nearest == file else "folder"
    if nearest.is_dir() != (kind == "folder") or not os.access(nearest, os.W_OK):
        raise UsageError(f"cannot write the feed {file}: {nearest} is not a writable {kind}")
