"""The commands that run until they are stopped: `serve` and `worker`."""

import argparse
import logging
import os
from importlib.util import find_spec
from pathlib import Path

from sitecrawl import cluster
from sitecrawl.cli.arguments import all_flags, argument, arguments_from, command, flag_of, flags_for, number
from sitecrawl.cluster.keyring import Keyring
from sitecrawl.config import OPTIONS, load_options
from sitecrawl.config.sitefile import site_files
from sitecrawl.errors import MissingExtraError, UsageError
from sitecrawl.service import OF_ONE_SITE

DEFAULTS = {"max_pages": 200, "max_depth": 2}  # lower than a crawl's, since a caller may wait for the answer
HELPS = {name: f"{OPTIONS[name].description} Default: {value}." for name, value in DEFAULTS.items()}
HELPS["allow_private_hosts"] = "Let callers crawl private, loopback and link-local addresses."
RANGES = {"port": range(65_536), "max_running": range(1, 1001), "max_waiting": range(10_001)}
MIN_REDELIVERY_SECONDS = 4  # a worker holds a lock in Redis for a quarter of it, in whole seconds


@command(
    argument("--host", default="127.0.0.1", help="Where to listen; beyond loopback, only with an API key."),
    argument("--port", type=int, default=8000, metavar="N", help="Default: 8000."),
    argument("--max-running", type=int, default=4, metavar="N", help="Crawls at once. Default: 4."),
    argument("--max-waiting", type=int, default=16, metavar="N", help="Jobs that may queue. Default: 16."),
    all_flags(but=OF_ONE_SITE, helps=HELPS),
    usage="[options]",
)
def serve(args: argparse.Namespace) -> None:
    """Run the HTTP API, with MCP at /mcp. The crawl options that it is given are its defaults."""
    for name, allowed in RANGES.items():
        if getattr(args, name) not in allowed:
            raise UsageError(f"{flag_of(name)}: must be from {allowed[0]} to {allowed[-1]}")
    if not all(map(find_spec, ("fastapi", "fastapi_offline", "prometheus_client", "uvicorn"))):
        raise MissingExtraError("The HTTP API", "api")
    options = load_options(arguments_from(args), defaults=DEFAULTS, unneeded=OF_ONE_SITE)
    if options.broker:
        cluster.check(options)

    from sitecrawl.crawl.session import check_options, check_writable
    from sitecrawl.service import app

    check_options(options)
    check_writable(options.out)
    for name in ("sitecrawl", "uvicorn.access"):
        logging.getLogger(name).setLevel(logging.INFO)
    app.serve(options, args.host, args.port, max_running=args.max_running, max_waiting=args.max_waiting)


@command(
    flags_for("broker", "store", "browser_path"),
    argument(
        "--config", dest="sites", metavar="PATH", help="A site file, or a folder of them, for their secrets."
    ),
    argument("--concurrency", type=number, default=1, metavar="N", help="Crawls at once. Default: 1."),
    argument(
        "--redelivery-seconds",
        type=number,
        default=45,
        metavar="N",
        help="When a dead worker's step goes to another; the same on all workers. Default: 45.",
    ),
    uses_scrapy=True,
)
def worker(args: argparse.Namespace) -> int:
    """Join a cluster: take steps of submitted runs from Redis, and store their pages in MongoDB."""
    if args.concurrency < 1:
        raise UsageError("--concurrency: must be at least 1")
    if args.redelivery_seconds < MIN_REDELIVERY_SECONDS:
        raise UsageError(f"--redelivery-seconds: must be at least {MIN_REDELIVERY_SECONDS}")
    arguments, environ = arguments_from(args), dict(os.environ)
    path = args.sites or environ.get("SITECRAWL_CONFIG")
    environ.pop("SITECRAWL_CONFIG", None)  # it may name a folder, which `load_options` cannot read
    own = load_options(arguments, environ=environ)
    files = site_files(Path(path)) if path else []
    sites = [load_options(arguments | {"config": file}, environ=environ) for file in files]
    if len(sites) == 1:  # one file may also say where the cluster is
        own = own.model_copy(update={"store": sites[0].store, "broker": sites[0].broker})
    cluster.check(own)
    keyring = Keyring(own, sites)

    from sitecrawl.cluster.worker import serve

    return serve(keyring, args.concurrency, args.redelivery_seconds)
