"""How a command declares its arguments, and how it gets its options and its site from them."""

import argparse
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, get_args, get_origin

from sitecrawl.config import OPTIONS, Options, load_options, site_of
from sitecrawl.config.logins import OF_A_CRAWL
from sitecrawl.store import SiteStore, open_store

if TYPE_CHECKING:
    from sitecrawl.site import Site

LOCATION = ("out", "store", "config")
INDEX_OPTIONS = (
    *("chunk_characters", "search_url", "azure_search_endpoint", "azure_search_index", "azure_search_key"),
    *("embeddings_url", "embeddings_model", "embeddings_key"),
    *("embeddings_query_prefix", "embeddings_document_prefix"),
)
# Options that are mappings: the form of one entry, and what separates the entries.
PAIRS = {
    "metadata": ("NAME=VALUE", ","),
    "http_headers": ("NAME:VALUE", "\n"),
    "fields": ("NAME=SELECTOR", "\n"),
}
# The headings of --help, for the commands that take most options.
TASKS = {
    "common": "follow_links max_pages include exclude site out store config dry_run reset",
    "what to crawl": "allowed_hosts documents max_depth max_link_depth refresh respect_noindex "
    "recency_half_life_days change_frequency_weight allow_mass_removal",
    "pace and limits": "throttle_milliseconds max_concurrency respect_robots_txt fetch_timeout_seconds "
    "max_page_bytes max_document_bytes max_sitemap_bytes",
    "access": "http_auth http_headers login cookies_file login_hosts user_agent allow_private_hosts",
    "content": "keep_selectors remove_selectors fields render browser_path tags metadata",
    "sitemap and audit": "public_base_url env check_links check_outside_links audit fail_on hold_on "
    "ignore_findings",
    "search": "embeddings_model embeddings_url embeddings_key embeddings_query_prefix "
    "embeddings_document_prefix chunk_characters document_id_prefix search_url "
    "azure_search_endpoint azure_search_index azure_search_key",
    "operating": "webhook_url broker api_key",
}

Run = Callable[[argparse.Namespace], int | None]  # returns the exit code; None stands for 0
Argument = Callable[[argparse.ArgumentParser], object]  # adds one or more arguments to a parser


@dataclass(frozen=True)
class Command:
    run: Run  # its docstring is the description in --help
    arguments: Iterable[Argument]
    usage: str  # what follows its name in --help, where a list of all flags would be too long
    uses_scrapy: bool  # which sets up logging itself


def command(*arguments: Argument, usage: str = "", uses_scrapy: bool = False) -> Callable[[Run], Command]:
    """Make a function the subcommand of the same name."""
    return lambda run: Command(run, arguments, usage, uses_scrapy)


def argument(name: str, **details: Any) -> Argument:
    return lambda parser: parser.add_argument(name, **details)


def switch(flag: str, description: str) -> Argument:
    return argument(flag, action="store_true", help=description)


def repeatable(flag: str, metavar: str, description: str) -> Argument:
    return argument(flag, action="append", default=[], metavar=metavar, help=description)


def flags_for(*options: str) -> Argument:
    return lambda parser: _add_options(parser, options)


def all_flags(*, but: Container[str], helps: Mapping[str, str] = {}) -> Argument:
    """The options, under a heading for each task. `helps` replaces the descriptions of some."""

    def add(parser: argparse.ArgumentParser) -> None:
        for task, names in TASKS.items():
            _add_options(parser, [name for name in names.split() if name not in but], task, helps)

    return add


def site_and_flags_for(*options: str) -> Argument:
    """SITE, the flags that say where its store is, and those of any further options."""

    def add(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("site", metavar="SITE", help="the site's name, or its URL")
        _add_options(parser, [*LOCATION, *options])

    return add


def number(text: str) -> int:
    """The type of a flag that takes a count."""
    if not 0 <= (value := int(text)) < 2**31:
        raise argparse.ArgumentTypeError(f"must be from 0 to {2**31 - 1}")
    return value


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


BOOLEAN_FLAGS = {
    flag_of(name)
    for name, field in OPTIONS.items()
    if bool in (field.annotation, *get_args(field.annotation))
}


class _Repeatable(argparse.Action):
    """Joins the values of a flag that is given several times, with `const` between them."""

    def __call__(self, _parser: Any, namespace: argparse.Namespace, value: Any, _flag: Any = None) -> None:
        earlier = getattr(namespace, self.dest, None)
        setattr(namespace, self.dest, f"{earlier}{self.const}{value}" if earlier else value)


def _add_options(
    parser: argparse.ArgumentParser, names: Iterable[str], heading: str = "", helps: Mapping[str, str] = {}
) -> None:
    add = parser.add_argument_group(heading).add_argument if heading else parser.add_argument
    for name in names:
        field, flag = OPTIONS[name], flag_of(name)
        default = "" if field.default in (None, [], {}) else f" Default: {str(field.default).lower()}."
        shared: dict[str, Any] = {"dest": name, "default": argparse.SUPPRESS}
        described: dict[str, Any] = shared | {"help": helps.get(name, f"{field.description}{default}")}
        if flag in BOOLEAN_FLAGS:
            add(flag, nargs="?", const=True, metavar="BOOL", **described)
            add(flag_of(f"no_{name}"), action="store_false", help=argparse.SUPPRESS, **shared)
        elif get_origin(field.annotation) is list:
            add(flag, action=_Repeatable, const=",", metavar="A,B", **described)
        elif name in PAIRS:
            pair, separator = PAIRS[name]
            add(flag, action=_Repeatable, const=separator, metavar=pair, **described)
        else:
            add(flag, metavar=name.rpartition("_")[2].upper(), **described)


def arguments_from(args: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name, value in vars(args).items() if name in OPTIONS and value is not None}


def options_for_reading(args: argparse.Namespace) -> Options:
    """The options of a command that does not crawl. SITE is left out, as it may be a URL and not a name."""
    arguments = {name: value for name, value in arguments_from(args).items() if name != "site"}
    return load_options(arguments, unneeded=OF_A_CRAWL)


def site_from(args: argparse.Namespace) -> "Site":
    from sitecrawl.site import Site

    arguments = arguments_from(args)
    return Site(arguments.pop("site"), **arguments)


@contextmanager
def open_site(args: argparse.Namespace) -> Iterator[tuple[SiteStore, Options]]:
    """Open the site that SITE names, for what `Site` does not offer. It must be in the store already."""
    from sitecrawl.memory import check_store
    from sitecrawl.site.lookup import find_site

    options = options_for_reading(args)
    with suppress(ValueError):  # a URL that is not valid names no site, as `find_site` will say
        name = site_of(args.site) if "/" in args.site else args.site
        check_store(options.model_copy(update={"site": name}))
    with open_store(options.store_location, create=False) as store:
        site = find_site(store, args.site)
        yield site, options.model_copy(update={"site": site.name})
