"""The `sitecrawl` command. Each subcommand is a function of its name, marked with `arguments.command`."""

import argparse
import difflib
import gc
import logging
import re
import signal
import sys
from collections.abc import Iterable, Sequence
from functools import partial
from importlib import import_module
from itertools import pairwise
from typing import TYPE_CHECKING, NoReturn

from sitecrawl.cli import output
from sitecrawl.errors import Exit, SitecrawlError, UsageError
from sitecrawl.version import __version__

if TYPE_CHECKING:
    from sitecrawl.cli.arguments import Command

# Each command's module and summary. A module is imported only when it is needed, for a quick start.
COMMANDS_BY_TASK = {
    "crawl": {
        "crawl": ("crawl", "crawl a site: store its pages, write its sitemap and a report"),
        "demo": ("crawl", "crawl a small bundled site, offline"),
        "urls": ("urls", "list the entries of a site's sitemaps, or of a local file"),
        "extract": ("extract", "turn one page or file into Markdown, and store nothing"),
    },
    "read and search": {
        "search": ("read", "search a site's pages"),
        "pages": ("read", "print a site's live pages, or write them as .md files"),
        "changes": ("read", "print the pages that a run added, changed or removed"),
        "chunks": ("read", "print the search chunks, to load into an index of your own"),
        "mcp": ("read", "let an AI agent search and read the sites, over MCP"),
    },
    "see what happened": {
        "explain": ("history", "say where a URL was found, what happened to it, and why"),
        "findings": ("history", "print every URL that a finding of the audit affects"),
        "report": ("history", "write the latest run's report again, or print every URL's outcome as CSV"),
        "redirects": ("publish", "write the rules that lead from lost URLs to their new homes"),
        "runs": ("history", "list a site's runs with their results"),
        "sites": ("history", "list the sites in the store, each with its last run"),
    },
    "publish the sitemap": {
        "releases": ("publish", "list a site's releases"),
        "promote": ("publish", "carry a release from one environment to another"),
        "rollback": ("publish", "return an environment to its previous release"),
        "export": ("publish", "write a stored release to the output folder"),
        "build": ("publish", "make a release from a site file, without a crawl"),
        "announce": ("publish", "tell search engines which URLs have changed, by IndexNow"),
    },
    "operate": {
        "sync": ("upkeep", "bring the search index in step, without a crawl"),
        "forget": ("upkeep", "remove a site, or some of its pages, from the store and the index"),
        "serve": ("servers", "run the HTTP API"),
        "submit": ("many", "crawl sites on a cluster"),
        "worker": ("servers", "join a cluster"),
    },
}
COMMANDS = {name: module for group in COMMANDS_BY_TASK.values() for name, (module, _) in group.items()}
INTRODUCTION = """\
usage: sitecrawl COMMAND [options]

Keep a Markdown store, a search index and a canonical sitemap true to a website.

for example:
  sitecrawl crawl example.com
  sitecrawl search example.com 'how do I upload a file?'"""
BOOLEANS = ("true", "false", "yes", "no", "on", "off", "1", "0")
FLAG = re.compile(r"--[a-z-]+")
# Keeps the lines of a description's examples, and most options' help beside their flags.
HELP = partial(argparse.RawDescriptionHelpFormatter, max_help_position=34)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


def main(argv: Sequence[str] | None = None) -> int:
    output.prepare_streams()
    try:
        code = _dispatch(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except SitecrawlError as error:
        output.warn(str(error))
        return error.exit_code
    except BrokenPipeError:  # the reader, such as `head`, has closed the pipe
        return Exit.OK
    except OSError as error:
        output.warn(str(error))
        return Exit.FAILED
    except KeyboardInterrupt:
        return 128 + signal.SIGINT  # as shells report it
    finally:
        output.flush_or_drop()
        gc.freeze()  # the process then exits without collecting garbage
    return code


def _dispatch(argv: list[str]) -> int:
    name = argv[0] if argv else "--help"
    if name in ("-h", "--help"):
        print(_overview())
        return Exit.OK
    if name == "--version":
        print(f"sitecrawl {__version__}")
        return Exit.OK
    if name not in COMMANDS:
        raise UsageError(f"unknown command {name}{_hint(name, COMMANDS)}")

    from sitecrawl.system.processes import tune_process

    tune_process()
    command = _load(name)
    args = parse(name, argv[1:])
    if not command.uses_scrapy:
        logging.basicConfig(format="sitecrawl: %(message)s")
    return int(command.run(args) or Exit.OK)


def _load(name: str) -> "Command":
    command: Command = getattr(import_module(f"{__name__}.{COMMANDS[name]}"), name)
    return command


def parser_for(name: str) -> Parser:
    from inspect import getdoc

    command = _load(name)
    usage = f"%(prog)s {command.usage}" if command.usage else None
    parser = Parser(f"sitecrawl {name}", usage, getdoc(command.run), formatter_class=HELP, allow_abbrev=False)
    for add in command.arguments:
        add(parser)
    return parser


def parse(name: str, words: list[str]) -> argparse.Namespace:
    parser = parser_for(name)
    args, unknown = parser.parse_known_args(_with_boolean_values(words))
    if flag := next((word.partition("=")[0] for word in unknown if word.startswith("--")), None):
        raise UsageError(f"unknown option {flag}{_hint(flag, FLAG.findall(parser.format_help()))}")
    if unknown:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    return args


def _with_boolean_values(words: list[str]) -> list[str]:
    """A boolean flag takes the next word in `--dry-run false`, but not in `--dry-run example.com`."""
    from sitecrawl.cli.arguments import BOOLEAN_FLAGS

    completed = list(words)
    for at, (word, following) in enumerate(pairwise([*words, ""])):
        if word == "--":
            break
        if word in BOOLEAN_FLAGS and following.lower() not in BOOLEANS:
            completed[at] += "=true"
    return completed


def _hint(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, known, n=1)
    return f"; did you mean {close[0]}?" if close else " (see --help)"


def _overview() -> str:
    tasks = (
        "\n".join([f"{task}:", *(f"  {name:<10}{summary}" for name, (_, summary) in commands.items())])
        for task, commands in COMMANDS_BY_TASK.items()
    )
    return "\n\n".join([INTRODUCTION, *tasks, "Run sitecrawl COMMAND --help for a command's options."])
