"""Small stores that the release with format 1 wrote, and the site that it crawled. See make.py."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pymongo
from bson import json_util

from sitecrawl.store import is_mongodb
from tests.website import Reply, canonical, html, redirect

HERE = Path(__file__).parent
SITE = "docs"
ORIGIN = "http://docs.example"  # stands for the site's, whose port differs each time
PRINTED_ORIGIN = "http://127.0.0.1:8000"  # the site's origin in printed.json


def serve(website, edition):
    website.routes.clear()
    website["/"] = html("Home")
    website["/news"] = html("News", f"This is the {['first', 'second', 'third'][edition - 1]} edition.")
    website["/print"] = html("Home", head=canonical("/"))
    website["/old"] = redirect("/news")
    website["/logo.png"] = Reply(b"\x89PNG\r\n", content_type="image/png")
    if edition != 2:
        website["/offer" if edition == 1 else "/late"] = html(f"Only in edition {edition}")
    website.sitemap(list(website.routes))


def load(location, origin=ORIGIN):
    restore(HERE, location, {ORIGIN: origin})


def dump_name(location):
    return "mongodb.jsonl" if is_mongodb(location) else "sqlite.sql"


def restore(folder, location, replacements):
    """Make a store of the dump in a folder, with some of its strings replaced."""
    text = (folder / dump_name(location)).read_text()
    for old, new in replacements.items():
        text = text.replace(old, new)
    if not is_mongodb(location):
        with closing(sqlite3.connect(location)) as db:
            db.executescript(f"PRAGMA synchronous = OFF; {text}")
        return
    with pymongo.MongoClient(location) as client:
        database = client.get_default_database()
        for name, kind, value in map(json_util.loads, text.splitlines()):
            if kind == "document":
                database[name].insert_one(value)
            else:
                database.command("createIndexes", name, indexes=[value])


def contents(location):
    """The format's version, and each table's rows as its database gives them."""
    if is_mongodb(location):
        with pymongo.MongoClient(location) as client:
            database = client.get_default_database()
            tables = {
                name: list(database[name].find({}, {"_id": False}))
                for name in database.list_collection_names()
            }
        return tables.pop("format")[0]["value"], tables
    with closing(sqlite3.connect(location)) as db:
        db.row_factory = sqlite3.Row
        names = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        tables = {name: list(map(dict, db.execute(f"SELECT * FROM {name}"))) for name in names}
        return db.execute("PRAGMA user_version").fetchone()[0], tables
