"""Each kind of search server, behind the same few methods, so that one suite can test every sink."""

import json
import uuid

import psycopg
from opensearchpy import OpenSearch, helpers
from psycopg.rows import dict_row

from sitecrawl.config import Options
from sitecrawl.search.remote.sink import CHUNK_FIELDS


class Engine:
    """A new, missing index. `refuse` makes the server itself reject a chunk whose text holds "poison"."""

    def options(self, **more):
        return Options(**self.settings | more)

    def chunks(self, site="example.com"):
        """What the index holds of a site, by id, as the server gives it to any client."""
        return {
            row["id"]: {name: row[name] for name in CHUNK_FIELDS}
            for row in self.rows()
            if row["site"] == site
        }


class AzureEngine(Engine):
    name = "Azure AI Search"

    def __init__(self, server):
        self.server, self.settings = server, server.options()

    def rows(self):
        rows = self.server.documents().values()
        return [row | {name: json.loads(row[name]) for name in ("metadata", "fields")} for row in rows]

    def refuse(self):
        self.server.fail_items(400, lambda document: "poison" in document.get("text", ""))

    def heal(self):
        self.server.heal()

    def drop(self):
        self.server.indexes.clear()

    def back_up(self):
        """Returns a function that restores the index."""
        documents = self.server.documents()
        return lambda: setattr(self.server.indexes["sitecrawl"], "documents", documents)


class OpenSearchEngine(Engine):
    name = "OpenSearch"

    def __init__(self, server):
        self.server, self.index = server, f"test-{uuid.uuid4().hex}"
        self.client = OpenSearch(f"http://127.0.0.1:{server.port}", timeout=120)
        self.settings = {"search_url": f"opensearch+http://127.0.0.1:{server.port}/{self.index}"}

    def rows(self):
        self.client.indices.refresh(index=self.index, ignore_unavailable=True)
        return [
            hit["_source"] for hit in helpers.scan(self.client, index=self.index, ignore_unavailable=True)
        ]

    def refuse(self):
        fail = {"fail": {"if": "ctx.text.contains('poison')", "message": "no poison here"}}
        self.client.ingest.put_pipeline(id="picky", body={"processors": [fail]})
        self.client.indices.put_settings(index=self.index, body={"index.default_pipeline": "picky"})

    def heal(self):
        self.client.indices.put_settings(index=self.index, body={"index.default_pipeline": None})

    def drop(self):
        self.client.indices.delete(index=self.index, ignore_unavailable=True)

    def back_up(self):
        actions = [{"_index": self.index, "_id": row["id"], "_source": row} for row in self.rows()]

        def restore():
            self.client.delete_by_query(index=self.index, body={"query": {"match_all": {}}}, refresh=True)
            helpers.bulk(self.client, actions, refresh=True)

        return restore


class PostgreSQLEngine(Engine):
    name = "PostgreSQL"

    def __init__(self, server):
        self.server, self.database = server, f"test_{uuid.uuid4().hex}"
        self.sql(f"CREATE DATABASE {self.database}", "postgres")
        self.settings = {"search_url": self.url(self.database)}

    def url(self, database, login="postgres"):
        return f"postgresql://{login}@127.0.0.1:{self.server.port}/{database}"

    def sql(self, statement, database=None):
        with psycopg.connect(
            self.url(database or self.database), autocommit=True, row_factory=dict_row
        ) as db:
            cursor = db.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def rows(self):
        exists = self.sql("SELECT 1 FROM pg_tables WHERE tablename = 'sitecrawl_chunks'")
        return self.sql("SELECT * FROM sitecrawl_chunks") if exists else []

    def refuse(self):
        self.sql("ALTER TABLE sitecrawl_chunks ADD CONSTRAINT picky CHECK (text !~ 'poison') NOT VALID")

    def heal(self):
        self.sql("ALTER TABLE sitecrawl_chunks DROP CONSTRAINT IF EXISTS picky")

    def drop(self):
        self.sql("DROP TABLE IF EXISTS sitecrawl_chunks")

    def back_up(self):
        self.sql("CREATE TABLE backup AS TABLE sitecrawl_chunks")
        return lambda: self.sql("TRUNCATE sitecrawl_chunks; INSERT INTO sitecrawl_chunks TABLE backup")
