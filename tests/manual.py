"""The manual's pages, and its tables that are made from declarations. Run this module to rewrite those."""

import re

from sitecrawl import __version__, outcomes
from sitecrawl.cli import COMMANDS_BY_TASK
from sitecrawl.config import OPTIONS
from sitecrawl.config.options import LASTS
from tests.website import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def options_table():
    yield "| Option | Default | Lasts for | |\n|---|---|---|---|"
    for name, field in OPTIONS.items():
        shown = str(field.default).lower().replace(__version__, "VERSION")
        default = "" if field.default in (None, [], {}) else f"`{shown}`"
        description = field.description.replace("*", r"\*") + (" A secret." if field.exclude else "")
        yield f"| `{name}` | {default} | {LASTS[name]} | {description} |"


def reasons_table():
    yield "| Outcome | Reason | The URL |\n|---|---|---|"
    for reason in outcomes.REASONS:
        yield f"| {reason.outcome} | `{reason}` | {reason.meaning} |"


def commands_table():
    yield "| To | Command | |\n|---|---|---|"
    for task, commands in COMMANDS_BY_TASK.items():
        for at, (name, (_, summary)) in enumerate(commands.items()):
            yield f"| {'' if at else task} | `{name}` | {summary} |"


TABLES = (
    ("options", "options", options_table),
    ("outcomes", "reasons", reasons_table),
    ("commands", "commands", commands_table),
)


def generated():
    """Each doc that has such a table, with the text that it should have."""
    for name, mark, rows in TABLES:
        path = ROOT / "docs" / f"{name}.md"
        before, after = re.split(f"<!-- {mark} -->.*?<!-- end -->", path.read_text("utf-8"), flags=re.DOTALL)
        yield path, "\n".join([f"{before}<!-- {mark} -->", *rows(), f"<!-- end -->{after}"])


if __name__ == "__main__":
    for path, text in generated():
        path.write_text(text, "utf-8")
