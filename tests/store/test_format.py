"""The stored format changes only on purpose."""

import re
from dataclasses import fields
from enum import EnumType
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
                each
                for name, each in vars(module).items()
                # A private record is a migration's view of an older table.
                if isinstance(each, type) and "TABLE" in vars(each) and not name.startswith("_")
            )


def declared():
    """Each column with its type, and each value of the types that are enums."""
    columns, values = [], set()
    for table, record in sorted({record.TABLE: record for record in records()}.items()):
        types = get_type_hints(record, include_extras=True)
        for field in fields(record):
            kind = types[field.name]
            if isinstance(kind, EnumType):
                values |= {f"{kind.__name__} {each.value!r}" for each in kind}
                kind = kind.__name__
            columns.append(f"{table}.{field.name} " + re.sub(r"<class '|'>|typing\.", "", str(kind)))
    return columns, values


def recorded():
    text = Path(__file__).with_name(f"format_{FORMAT_VERSION}.txt").read_text()
    return [part.splitlines() for part in text.split("\n\n")]


def test_a_change_to_a_stored_record_raises_the_format_version():
    """A new version needs a file of its own here, and a migration from the versions before it."""
    assert declared()[0] == recorded()[0]


def test_every_value_that_a_store_may_hold_can_still_be_read():
    assert declared()[1] >= set(recorded()[1])
