"""Lists what users rely on, a name a line. surface.txt has that list for the release at commit 366b7a7."""

import json
import re
import subprocess
import sys
import tempfile
from dataclasses import fields
from importlib import import_module
from urllib.request import ProxyHandler, build_opener

from sitecrawl.audit.catalogue import KINDS
from sitecrawl.cli import COMMANDS, parser_for
from sitecrawl.config import OPTIONS
from sitecrawl.errors import Exit
from sitecrawl.items import PageItem
from sitecrawl.outcomes import REASONS

HOOKS = [
    "name",
    "sitemap_urls",
    "sitemap_rules",
    "sitemap_follow",
    "sitemap_filter",
    "sitemap_alternate_links",
]
PYTHON_NAMES = {
    "sitecrawl": ["extract", "Extraction"],
    "sitecrawl.commands.crawl": ["Command"],
    "sitecrawl.pipelines.content": ["ContentPipeline"],
    "sitecrawl.pipelines.dedupe": ["DedupePipeline"],
    "sitecrawl.pipelines.store": ["StorePipeline"],
    "sitecrawl.pipelines.sitemap": ["SitemapPipeline"],
    "sitecrawl.signals": ["run_finished"],
    "sitecrawl.spiders.sitemap": ["SitemapSpider"],
}


def commands():
    for name in COMMANDS:
        parser = parser_for(name)
        yield from (f"command {name} {flag}" for action in parser._actions for flag in action.option_strings)


def python_names():
    for module, names in PYTHON_NAMES.items():
        yield from (f"python {module}.{name}" for name in names if hasattr(import_module(module), name))
    spider = import_module("sitecrawl.spiders.sitemap").SitemapSpider
    yield from (f"python SitemapSpider.{name}" for name in HOOKS if hasattr(spider, name))
    for record in (PageItem, import_module("sitecrawl").Extraction):
        yield from (f"python {record.__name__}.{field.name}" for field in fields(record))


def routes():
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-P", "-m", "sitecrawl", "serve", "--port", "0", "--out", folder]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                origin = next(
                    found[1] for line in server.stderr if (found := re.search("on (http://.*?),", line))
                )
                with build_opener(ProxyHandler({})).open(f"{origin}/openapi.json") as answer:
                    paths = json.load(answer)["paths"]
            finally:
                server.kill()
    for path, operations in paths.items():
        for method, operation in operations.items():
            yield f"route {method.upper()} {path}"
            yield from (
                f"route {method.upper()} {path} {each['name']}" for each in operation.get("parameters", [])
            )


def defaults():
    version = import_module("sitecrawl").__version__
    return ((name, str(field.default).replace(version, "VERSION")) for name, field in OPTIONS.items())


def surface():
    yield from commands()
    yield from (f"option {name} = {default}" for name, default in defaults())
    yield from (f"exit {code.name} {code.value}" for code in Exit)
    yield from (f"reason {reason} {reason.outcome}" for reason in REASONS)
    yield from (f"finding {code} {kind.severity}" for code, kind in KINDS.items())
    yield from routes()
    yield from python_names()


if __name__ == "__main__":
    print(*sorted(surface()), sep="\n")
