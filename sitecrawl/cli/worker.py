"""Join a cluster: take steps of submitted runs from Redis, and store their pages in MongoDB."""

import argparse
import os
from pathlib import Path

from sitecrawl import cluster
from sitecrawl.cli.shared import add_options, arguments_from, number
from sitecrawl.cluster.keyring import Keyring
from sitecrawl.config import load_options
from sitecrawl.config.sitefile import site_files
from sitecrawl.errors import UsageError

USES_SCRAPY = True
MIN_REDELIVERY_SECONDS = 4


def configure(parser: argparse.ArgumentParser) -> None:
    add_options(parser, ["broker", "store", "browser_path"])
    parser.add_argument(
        "--config", dest="sites", metavar="PATH", help="A site file, or a folder of them, for their secrets."
    )
    parser.add_argument(
        "--concurrency", type=number, default=1, metavar="N", help="Crawl processes at once. Default: 1."
    )
    parser.add_argument(
        "--redelivery-seconds",
        type=number,
        default=45,
        metavar="N",
        help="When a dead worker's step goes to another; the same on all workers. Default: 45.",
    )


def run(args: argparse.Namespace) -> int:
    if args.concurrency < 1:
        raise UsageError("--concurrency: must be at least 1")
    if args.redelivery_seconds < MIN_REDELIVERY_SECONDS:
        raise UsageError(f"--redelivery-seconds: must be at least {MIN_REDELIVERY_SECONDS}")
    if not hasattr(os, "fork"):
        raise UsageError("a worker needs a system that can fork, such as Linux")
    arguments, environ = arguments_from(args), dict(os.environ)
    path = args.sites or environ.get("SITECRAWL_CONFIG")
    environ.pop("SITECRAWL_CONFIG", None)
    own = load_options(arguments, environ=environ)
    files = site_files(Path(path)) if path else []
    sites = [load_options(arguments | {"config": file}, environ=environ) for file in files]
    if len(sites) == 1:  # one file may also say where the cluster is
        own = own.model_copy(update={"store": sites[0].store, "broker": sites[0].broker})
    cluster.check(own)
    keyring = Keyring(own, sites)

    from sitecrawl.cluster.worker import serve

    return serve(keyring, args.concurrency, args.redelivery_seconds)
