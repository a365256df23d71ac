"""What the subcommands have in common: flags made from options, and opening a site."""

import argparse
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any, get_origin

from sitecrawl.config import OPTIONS, Options, load_options, site_of
from sitecrawl.errors import UsageError
from sitecrawl.store import RunRecord, SiteStore, open_store
from sitecrawl.store.records import Note

LOCATION = ("out", "store", "config")
PAIRS = {"metadata": ("NAME=VALUE", ","), "http_headers": ("NAME:VALUE", "\n")}


class _Repeatable(argparse.Action):
    """Joins the values of a flag that is given several times, with `const` between them."""

    def __call__(self, _parser: Any, namespace: argparse.Namespace, value: Any, _flag: Any = None) -> None:
        earlier = getattr(namespace, self.dest, None)
        setattr(namespace, self.dest, f"{earlier}{self.const}{value}" if earlier else value)


def add_options(parser: argparse.ArgumentParser, names: Iterable[str]) -> None:
    for name in names:
        field, flag = OPTIONS[name], name.replace("_", "-")
        default = "" if field.default in (None, [], {}) else f" Default: {str(field.default).lower()}."
        shared: dict[str, Any] = {"dest": name, "default": argparse.SUPPRESS}
        described: dict[str, Any] = shared | {"help": f"{field.description}{default}"}
        if field.annotation in (bool, bool | None):
            parser.add_argument(f"--{flag}", nargs="?", const=True, metavar="BOOL", **described)
            parser.add_argument(f"--no-{flag}", action="store_false", help=argparse.SUPPRESS, **shared)
        elif get_origin(field.annotation) is list:
            parser.add_argument(f"--{flag}", action=_Repeatable, const=",", metavar="A,B", **described)
        elif name in PAIRS:
            pair, separator = PAIRS[name]
            parser.add_argument(f"--{flag}", action=_Repeatable, const=separator, metavar=pair, **described)
        else:
            parser.add_argument(f"--{flag}", metavar=name.rpartition("_")[2].upper(), **described)


def add_site(parser: argparse.ArgumentParser, *options: str) -> None:
    """Add SITE, the flags that say where its store is, and any further options."""
    parser.add_argument("site", metavar="SITE", help="the site's name, or its URL")
    add_options(parser, [*LOCATION, *options])


def number(text: str) -> int:
    """The type of a flag that takes a count."""
    if not 0 <= (value := int(text)) < 2**31:
        raise argparse.ArgumentTypeError(f"must be from 0 to {2**31 - 1}")
    return value


def arguments_from(args: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name, value in vars(args).items() if name in OPTIONS and value is not None}


@contextmanager
def open_site(args: argparse.Namespace) -> Iterator[tuple[SiteStore, Options]]:
    """Open the site that SITE names. It must be in the store already."""
    arguments = arguments_from(args)
    name = arguments.pop("site")
    options = load_options(arguments)
    with open_store(options.store_location, create=False) as store:
        known = sorted({*store.sites(RunRecord), *store.sites(Note)})
        with suppress(ValueError):
            name = name if name in known or site_of(name) not in known else site_of(name)
        if name not in known:
            raise UsageError(
                f"no site {name} in {store.location}; it holds: {', '.join(known[:20]) or 'none'}"
            )
        yield SiteStore(store, name), options.model_copy(update={"site": name})


def moment(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%dT%H:%M:%SZ}"


def print_json(value: Any) -> None:
    # Escaped, because some readers split lines at these characters.
    line = json.dumps(value, ensure_ascii=False)
    print(line.replace("\x85", "\\u0085").replace("\u2028", "\\u2028").replace("\u2029", "\\u2029"))
