"""Let an AI agent search and read the store's sites: an MCP server on standard input and output."""

import argparse
from importlib.util import find_spec

from sitecrawl.cli.shared import LOCATION, add_options, options_for_reading
from sitecrawl.errors import Exit, MissingExtraError
from sitecrawl.store import open_store

INDEX = ("search_url", "azure_search_endpoint", "azure_search_index", "embeddings_url", "embeddings_model")


def configure(parser: argparse.ArgumentParser) -> None:
    add_options(parser, [*LOCATION, *INDEX])


def run(args: argparse.Namespace) -> int:
    if not find_spec("mcp"):
        raise MissingExtraError("The MCP server", "mcp")
    options = options_for_reading(args)
    with open_store(options.store_location, create=False) as store:
        from sitecrawl.service.agents import create_server

        create_server(store, options).run()
    return Exit.OK
