"""What the manual tells a user to type is accepted, and it names every public name and no other."""

import re
import shlex
from collections import defaultdict
from dataclasses import fields
from functools import reduce
from typing import get_args

import pytest
from pydantic import BaseModel
from pydantic.alias_generators import to_camel

import sitecrawl
from sitecrawl.audit.catalogue import KINDS, check_options
from sitecrawl.cli import COMMANDS, parse, parser_for
from sitecrawl.cli.arguments import arguments_from
from sitecrawl.config import OPTIONS, Publication, load_options
from sitecrawl.items import PageItem
from sitecrawl.outcomes import Reason
from sitecrawl.service.body import KEYS
from sitecrawl.sitemaps.repairs import REPAIRS
from tests.manual import PAGES
from tests.released.surface import routes
from tests.website import ROOT

FENCE = re.compile(r"(?s)```(\w*)\n(.*?)```")
TEXT = "\n".join(path.read_text("utf-8") for path in PAGES)
BLOCKS = FENCE.findall(TEXT)
SPANS = set(re.findall(r"`([^`\n]+)`", FENCE.sub("", TEXT)))
CODE = "\n".join([*SPANS, *(block for _, block in BLOCKS)])
SOURCE = "\n".join(path.read_text("utf-8") for path in ROOT.glob("sitecrawl/**/*.py"))
FLAGS = {
    name: {flag: action for action in parser_for(name)._actions for flag in action.option_strings}
    for name in COMMANDS
}


def command_lines():
    """The words after `sitecrawl` in each line of a shell example or a workflow."""
    for language, block in BLOCKS:
        if language in ("sh", "bash", "console", "yaml"):
            joined = block.replace("\\\n", " ").replace('"$(cat last-run 2>/dev/null || echo 0)"', "0")
            for line in re.findall(r"(?m)^(?:\$ | +run: | *)(?:\./run )?sitecrawl (\w[^|>&\n]*)", joined):
                yield shlex.split(line, comments=True)


def site_file_keys(model=Publication, above="spec"):
    for name, field in model.model_fields.items():
        key = f"{above}.{to_camel(name).replace('Url', 'URL')}"
        yield key
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from site_file_keys(kind, key)


def table_rows(heading):
    """The cells of each row, in all tables whose first heading this is."""
    tables = re.findall(rf"(?m)^\| {re.escape(heading)} \|.*\n.*\n((?:\|.*\n)+)", TEXT)
    assert tables
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in "".join(tables).splitlines()]


@pytest.mark.parametrize("words", [*command_lines()], ids=" ".join)
def test_a_command_line_is_valid(words):
    arguments = arguments_from(parse(words[0], words[1:]))
    arguments.pop("site", None)  # SITE may be a list of names
    check_options(load_options(arguments, environ={}))


@pytest.mark.parametrize("block", [block for kind, block in BLOCKS if kind == "yaml" and "spec:" in block])
def test_a_site_file_loads(block, tmp_path):
    (file := tmp_path / "site.yaml").write_text(block)
    secrets = dict.fromkeys(re.findall(r"\$\{(\w+)\}", block), "secret")
    check_options(load_options({"config": file}, environ=secrets))


def test_the_values_of_options_are_valid():
    pairs = [span.split("=", 1) for span in SPANS if re.fullmatch(r"\w+=[^A-Z]+", span)]
    pairs = [(name, value) for name, value in pairs if name in OPTIONS]
    pairs += re.findall(r"-[ad] (?!project|spider|setting)(\w+)=(\w[^\sA-Z]*)\s", CODE)  # not Scrapyd's own
    assert len(pairs) > 10
    for name, value in pairs:
        load_options({name: value}, environ={})


def test_the_commands_and_flags_in_prose_exist():
    any_command = {flag for flags in FLAGS.values() for flag in flags} | {"--disguise", "--only", "--version"}
    unknown = []
    for span in SPANS:
        command = span.removeprefix("sitecrawl ").split()[0]
        if re.match(r"sitecrawl [a-z]", span) and command not in COMMANDS:
            unknown.append(span)
        elif command in COMMANDS or command.startswith("--"):
            known = FLAGS.get(command, any_command)
            unknown += [span for flag in re.findall(r"--[a-z-]+", span) if flag not in known]
    assert unknown == []


def test_the_variables_and_site_file_keys_exist():
    variables = {name.lower() for name in re.findall(r"(?<!vars\.)SITECRAWL_([A-Z_]+)", CODE)}
    assert variables - set(OPTIONS) == {"git_url"}  # which a guide has the reader define
    keys = set(re.findall(r"\bspec(?:\.\w+)+", CODE))
    for cell, *_ in table_rows("Key in `spec.seo`"):
        keys |= {f"spec.seo.{key}" for key in re.findall("`(.*?)`", cell)}
    assert keys - set(site_file_keys()) == set()


def test_the_defaults_in_tables_are_right():
    """Those of the options are generated."""
    for keys, default, _ in table_rows("Key in `spec.seo`"):
        for key in re.findall("`(.*?)`", keys) if default in ("true", "false") else ():
            value = reduce(getattr, re.sub("([A-Z])", r"_\1", key).lower().split("."), Publication().seo)
            assert (key, str(value).lower()) == (key, default)
    actions = FLAGS["worker"] | FLAGS["serve"]
    for flags, default, _ in table_rows("Flag"):
        if default[:1].isdigit():
            assert ", ".join(str(actions[flag].default) for flag in re.findall("`(.*?)`", flags)) == default


def test_every_other_name_is_in_the_source():
    """This catches an option, finding, reason, column or field that was renamed or misspelt."""
    named = {span for span in SPANS if re.fullmatch(r"[a-z]+(_[a-z0-9]+|[A-Z][a-z]+)+", span)}
    words = set(re.findall(r"\w+", SOURCE))
    composed = {"all_proxy", "http_proxy", "https_proxy", "utm_source", "restriction_relationship"}
    assert named - words - {*map(to_camel, words)} == composed  # which the source builds from their parts


def test_the_python_files_exist():
    files = [
        path.as_posix() for top in ("sitecrawl", "benchmarks", "tests") for path in (ROOT / top).rglob("*.py")
    ]
    named = {span.split()[0] for span in SPANS if re.match(r"[\w/]+\.py\b", span)}
    assert [name for name in named if not any(file.endswith(f"/{name}") for file in files)] == []


def test_every_public_name_is_in_the_manual():
    values = [getattr(sitecrawl, name) for name in ("Page", "Change", "Hit", "ChunkChange", "Explanation")]
    of_no_option = (
        flag for flags in FLAGS.values() for flag, each in flags.items() if each.dest not in OPTIONS
    )
    public = {
        *(*OPTIONS, *COMMANDS, *KINDS, *Reason, *REPAIRS, *KEYS.values(), *sitecrawl.__all__, *of_no_option),
        *(key.rpartition(".")[2] for key in site_file_keys()),
        *(field.name for kind in (*values, sitecrawl.Extraction, PageItem) for field in fields(kind)),
        *(to_camel(field.name) for field in fields(sitecrawl.Report) if not field.name.startswith("_")),
        *re.findall(r'TABLE: ClassVar\[str\] = "(\w+)"', SOURCE),
        *re.findall(r'"(sitemaps?_\w+_(?:total|seconds))"', SOURCE),
    }
    assert sorted(public - set(re.findall(r"[\w-]+", CODE)) - {"", "-h"}) == []


def test_the_manual_has_the_routes_of_the_api():
    actual, named = defaultdict(set), {}
    for line in routes():
        _, method, path, *parameter = line.split()
        if f"{{{''.join(parameter)}}}" not in path:
            actual[f"{method} {re.sub('{(.*?)}', lambda name: name[1].upper(), path)}"].update(parameter)
    for span in SPANS:
        if re.match("(GET|POST|DELETE) /", span):
            named[span.partition("?")[0]] = set(re.findall(r"[?&](\w+)=", span))
    actual["POST /ingestion/sitemap"].remove("prefer")  # a header
    assert named == actual | {"POST /mcp": set()}  # which OpenAPI cannot describe
