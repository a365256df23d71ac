"""The stored format changes only on purpose."""

import re
from dataclasses import fields
from importlib import import_module
from pathlib import Path
from typing import get_type_hints

from sitecrawl.store.contract import FORMAT_VERSION
from tests.website import ROOT


def records():
    for path in ROOT.glob("sitecrawl/**/*.py"):
        if re.search(r"TABLE: ClassVar\[str\] =", path.read_text("utf-8")):
            module = import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
            yield from (
                each for each in vars(module).values() if isinstance(each, type) and "TABLE" in vars(each)
            )


def columns():
    for table, record in sorted({record.TABLE: record for record in records()}.items()):
        types = get_type_hints(record)
        for field in fields(record):
            kind = re.sub(r"<class '|'>|typing\.", "", str(types[field.name]))
            yield f"{table}.{field.name} {kind}"


def test_a_change_to_a_stored_record_raises_the_format_version():
    """A new version needs a file of its own here, and a migration from the versions before it."""
    assert (
        list(columns()) == Path(__file__).with_name(f"format_{FORMAT_VERSION}.txt").read_text().splitlines()
    )
