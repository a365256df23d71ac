"""The `extract` command, which converts one page and stores nothing."""

import argparse
import asyncio
import re
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import quote

from sitecrawl import urls
from sitecrawl.cli.arguments import argument, arguments_from, command, flags_for, switch
from sitecrawl.cli.output import print_json, warn
from sitecrawl.cli.paths import names_a_web_page
from sitecrawl.config import Options, load_options
from sitecrawl.convert import Extraction, Payload, convert
from sitecrawl.convert.documents import check_installed
from sitecrawl.convert.media import is_document, may_be_document, sniffed_kind
from sitecrawl.errors import FetchError, SitecrawlError, UsageError
from sitecrawl.outcomes import Reason

OPTIONS = (
    *("keep_selectors", "remove_selectors", "max_page_bytes", "max_document_bytes", "render", "browser_path"),
    *("user_agent", "http_auth", "http_headers", "login_hosts", "allowed_hosts", "allow_private_hosts"),
    *("respect_robots_txt", "respect_noindex", "fetch_timeout_seconds", "config"),
    *("login", "cookies_file", "fields"),
)
HTML_NAME = re.compile(r"\.[xs]?html?$", re.IGNORECASE)
HEAD_BYTES = 1024  # enough to tell the kind of a file


@command(
    argument("file", metavar="FILE|URL", help="HTML, Markdown, text, PDF or Office; - is standard input"),
    argument("--url", help="The URL of a file, to make its links absolute."),
    switch("--json", "Print the metadata too, as one JSON object."),
    flags_for(*OPTIONS),
    uses_scrapy=True,
)
def extract(args: argparse.Namespace) -> None:
    """Print the main content of a file or a web page as Markdown, and store nothing."""
    arguments = arguments_from(args)
    try:
        if names_a_web_page(args.file):
            page = _fetch(arguments | {"url": args.file})
        else:
            options = load_options(arguments)
            url = urls.with_scheme(options.url) if args.url and options.url else ""
            page = _convert(_read(args.file, options), args.file, url, options)
    except FetchError as error:
        raise SitecrawlError(f"{args.file}: {error.reason}: {error}") from None
    if page.problem == Reason.TOO_DEEP:
        raise SitecrawlError(f"{args.file}: {page.problem.meaning}")
    if page.problem:
        warn(f"a crawl would not store this page: {page.problem}")
    if args.json:
        print_json(asdict(page))
    else:
        print(page.markdown.rstrip("\n"))


def _fetch(arguments: dict[str, Any]) -> Extraction:
    from sitecrawl.runner.launch import run_spider, spider_result
    from sitecrawl.spiders.storeless import SinglePageSpider

    page: Extraction = spider_result(run_spider(SinglePageSpider, arguments))
    return page


def _read(name: str, options: Options) -> bytes:
    try:
        with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
            head = file.read(HEAD_BYTES)
            option = "max_document_bytes" if may_be_document(head) else "max_page_bytes"
            limit = getattr(options, option)
            body = head + file.read(max(limit + 1 - len(head), 0))
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from None
    if len(body) > limit:
        raise SitecrawlError(f"{name} is larger than {option} ({limit:,})")
    return body


def _convert(body: bytes, name: str, url: str, options: Options) -> Extraction:
    if is_document(body):
        check_installed()
        return asyncio.run(_in_a_worker(Payload(body, "", url or quote(Path(name).name))))
    selectors = options.keep_selectors, options.remove_selectors
    return convert(Payload(body, _content_type(body, name), url, *selectors, fields=options.fields))


def _content_type(body: bytes, name: str) -> str:
    """What a web server would say of the file."""
    kind = sniffed_kind("", name, body)
    is_markup = body[:HEAD_BYTES].lstrip().startswith(b"<")  # a control character makes it look binary
    if kind == "file" and not is_markup:
        return "application/binary"
    return "text/plain" if kind == "text" and not HTML_NAME.search(name) else "text/html"


async def _in_a_worker(payload: Payload) -> Extraction:
    from sitecrawl.convert.pool import ConverterPool

    pool = ConverterPool()
    try:
        return await pool.convert(payload)
    finally:
        await pool.close()
