"""Run the HTTP API. Crawl options given here, in the environment or in a site file are its defaults."""

import argparse
import logging
from importlib.util import find_spec

from sitecrawl.cli.shared import add_all_options, arguments_from, flag_of
from sitecrawl.config import OPTIONS, load_options
from sitecrawl.errors import Exit, MissingExtraError, UsageError
from sitecrawl.service import OF_ONE_SITE

DEFAULTS = {"max_pages": 200, "max_depth": 2}
RANGES = {"port": range(65_536), "max_running": range(1, 1001), "max_waiting": range(10_001)}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options]"
    parser.add_argument(
        "--host", default="127.0.0.1", help="The address to listen on; beyond loopback, only with an API key."
    )
    parser.add_argument("--port", type=int, default=8000, metavar="N", help="Default: 8000.")
    parser.add_argument("--max-running", type=int, default=4, metavar="N", help="Crawls at once. Default: 4.")
    parser.add_argument(
        "--max-waiting", type=int, default=16, metavar="N", help="Jobs that may queue. Default: 16."
    )
    helps = {name: f"{OPTIONS[name].description} Default: {value}." for name, value in DEFAULTS.items()}
    helps["allow_private_hosts"] = "Let callers crawl private, loopback and link-local addresses."
    add_all_options(parser, but=OF_ONE_SITE, helps=helps)


def run(args: argparse.Namespace) -> int:
    for name, allowed in RANGES.items():
        if getattr(args, name) not in allowed:
            raise UsageError(f"{flag_of(name)}: must be from {allowed[0]} to {allowed[-1]}")
    if not all(map(find_spec, ("fastapi", "fastapi_offline", "prometheus_client", "uvicorn"))):
        raise MissingExtraError("The HTTP API", "api")
    options = load_options(arguments_from(args), defaults=DEFAULTS, unneeded=OF_ONE_SITE)
    if options.broker:
        from sitecrawl import cluster

        cluster.check(options)

    from sitecrawl.run.session import check_options, check_writable
    from sitecrawl.service.app import serve

    check_options(options)
    check_writable(options.out)
    for name in ("sitecrawl", "uvicorn.access"):
        logging.getLogger(name).setLevel(logging.INFO)
    serve(options, args.host, args.port, max_running=args.max_running, max_waiting=args.max_waiting)
    return Exit.OK
