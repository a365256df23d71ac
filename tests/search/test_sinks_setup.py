"""search_url, logins, certificates, and indexes that someone else made."""

import base64
import re
import ssl
import sys
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest
import trustme
from OpenSSL import crypto

from sitecrawl.config import Options
from sitecrawl.errors import MissingExtraError, UsageError
from sitecrawl.report.webhook import notify
from sitecrawl.search import SyncResult, check, remote, sync_after_run
from sitecrawl.store import SiteStore
from tests.search import fake_lucene
from tests.search.fake_azure import FakeAzure
from tests.search.pages import push, put, search, sections, url
from tests.website import ROOT, run, sitecrawl

PASSWORD = "hunter2/@é+ #"
needs_opensearch = pytest.mark.xdist_group("opensearch")


@pytest.fixture
def site(local_site):
    put(local_site, "a", sections("ant", "bee"))
    return local_site


@pytest.fixture
def embeddings(azure):
    return {name: value for name, value in azure.options(vectors=True).items() if "embeddings" in name}


@pytest.mark.parametrize(
    ("search_url", "address"),
    [
        ("opensearch+https://me:hunter2@Host/docs/", "opensearch+https://host:443/docs"),
        (" OpenSearch+HTTP://[::1]:9200/proxy/docs ", "opensearch+http://[::1]:9200/proxy/docs"),
        ("postgres://me:hun@ter2@Host/app?sslmode=require", "postgresql://host:5432/app"),
        ("postgresql://host:5432/app?password=hunter2", "postgresql://host:5432/app"),
        ("postgresql:///app?host=/run/postgresql", "postgresql:///run/postgresql:5432/app"),
        ("postgresql://host/app?options=-csearch_path%3Ddocs", "postgresql://host:5432/app?search_path=docs"),
    ],
)
def test_an_address_has_one_spelling_and_no_secret(search_url, address):
    assert remote.open_sink(Options(search_url=search_url)).address == address


@pytest.mark.parametrize(
    ("search_url", "message"),
    [
        ("https://me:hunter2@host/docs", "must start with"),
        ("me:hunter2@host/docs", "must start with"),
        ("opensearch+https://me:hunter2@host", "HOST/INDEX"),
        ("opensearch+https://me:hunter2@host/Docs", "lowercase"),
        ("opensearch+https://me:hunter2@host/docs-*", "lowercase"),
        ("opensearch+https://me:12/hunter2@host/docs", "percent-encoded"),
        ("postgresql://me:hunter2#@host/app", "percent-encoded"),
        ("postgresql://me:hunter2?@host/app", "percent-encoded"),
        ("postgresql://me:[hunter2]@host/app", "percent-encoded"),
        ("postgresql://me:hunter2/app", "must look like"),
        ("postgresql://me:hunter2@host", "must name a database"),
        ("postgresql://host/app?password=a&hunter2=b", "does not know"),
    ],
)
def test_a_bad_search_url_is_refused_but_not_repeated(search_url, message):
    with pytest.raises(UsageError, match=message) as refused:
        check(Options(search_url=search_url))
    assert "hunter2" not in str(refused.value)


def test_two_indexes_at_once_are_refused(azure):
    with pytest.raises(UsageError, match="not both"):
        check(Options(search_url="postgresql://host/app", **azure.options()))


@pytest.mark.parametrize(
    ("extra", "client", "scheme"),
    [("opensearch", "opensearchpy", "opensearch+https"), ("postgresql", "psycopg", "postgresql")],
)
def test_a_missing_client_names_the_extra(monkeypatch, extra, client, scheme):
    monkeypatch.setitem(sys.modules, client, None)
    with pytest.raises(MissingExtraError, match=extra):
        check(Options(search_url=f"{scheme}://host/docs"))


def test_a_password_reaches_postgresql_and_no_log_report_or_store(postgresql, website, tmp_path):
    user, out = f"user_{uuid.uuid4().hex}", tmp_path / "out"
    postgresql.sql(f"CREATE USER {user} PASSWORD '{PASSWORD}'; GRANT CREATE ON SCHEMA public TO {user}")
    website.publish(["/a"])
    printed = ""
    for password, exit_code in (("hunter2-wrong", 3), (PASSWORD, 0)):
        search_url = postgresql.url(postgresql.database, f"{user}:{quote(password, safe='')}")
        command = sitecrawl("crawl", website.origin, "--out", out, "--search-url", search_url)
        done = run(command, expect=exit_code)
        printed += done.stdout + done.stderr
    assert "password authentication failed" in printed
    assert postgresql.rows()
    assert "hunter2" not in printed
    assert not [path for path in out.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_a_table_that_does_not_fit_is_left_alone(postgresql, site):
    postgresql.sql("CREATE TABLE sitecrawl_chunks (id integer)")
    assert "it needs a column id of type text" in sync_after_run(site, postgresql.options()).errors[0]


def test_a_user_who_may_only_write_rows_can_sync_an_existing_table(postgresql, site):
    user = f"user_{uuid.uuid4().hex}"
    postgresql.sql(f"CREATE USER {user} PASSWORD 'hunter2'")
    limited = Options(search_url=postgresql.url(postgresql.database, f"{user}:hunter2"))
    assert "permission denied for schema public" in sync_after_run(site, limited).errors[0]
    sync_after_run(site, postgresql.options())
    postgresql.sql(f"GRANT SELECT, INSERT, DELETE ON sitecrawl_chunks TO {user}")
    put(site, "a", sections("cat"))
    assert sync_after_run(site, limited) == SyncResult(written=1, deleted=2)


def test_text_that_postgresql_cannot_hold_fails_its_chunk_alone(postgresql, site):
    put(site, "b", "Text.", metadata={"key": "\0"})
    result = sync_after_run(site, postgresql.options())
    assert (result.written, result.failed) == (2, 1)


def test_a_table_without_fields_works_until_a_page_has_some_and_its_owner_adds_them(postgresql, site):
    user = f"user_{uuid.uuid4().hex}"
    sync_after_run(site, postgresql.options())
    postgresql.sql(
        f"CREATE USER {user} PASSWORD 'hunter2'; GRANT SELECT, INSERT, DELETE ON sitecrawl_chunks TO {user};"
        "ALTER TABLE sitecrawl_chunks DROP fields, DROP field_values"
    )
    limited = Options(search_url=postgresql.url(postgresql.database, f"{user}:hunter2"))
    put(site, "b", "A cat.")
    assert sync_after_run(site, limited) == SyncResult(written=1)
    assert [hit.fields for hit in search(site, limited, "cat")] == [{}]
    assert search(site, limited, "cat", where={"legs": 4}) == []
    put(site, "b", "A cat.", fields={"legs": 4})
    assert "owner run ALTER TABLE sitecrawl_chunks ADD" in sync_after_run(site, limited).errors[0]
    assert sync_after_run(site, postgresql.options()) == SyncResult(written=1)
    assert [hit.fields for hit in search(site, limited, "cat", where={"legs": 4})] == [{"legs": 4}]


@pytest.mark.parametrize("words", ["core.autocrlf", "upload files", "autocrlf", "/etc/gitconfig"])
def test_the_documented_sql_finds(postgresql, site, words):
    put(site, "git", "Set `core.autocrlf` in /etc/gitconfig before uploading a file.")
    sync_after_run(site, postgresql.options())
    sql = re.search(r"(?s)```sql\n(.*?)```", (ROOT / "docs/search-servers.md").read_text("utf-8"))[1]
    assert [row["link"] for row in postgresql.sql(sql.replace("upload files", words))] == [url("git")]


def test_pgvector_may_be_in_another_schema_and_no_options_reach_a_pooler(postgresql, site, embeddings):
    postgresql.sql('CREATE SCHEMA docs; CREATE SCHEMA "Ext"; CREATE EXTENSION vector SCHEMA "Ext"')
    search_url = f"{postgresql.settings['search_url']}?options=-csearch_path%3Ddocs"
    options = Options(search_url=search_url, **embeddings)
    assert [sync_after_run(site, options).written for _ in range(2)] == [2, 0]
    put(site, "b", "A cat.")
    assert sync_after_run(site, options) == SyncResult(written=1)
    assert len(search(site, options, "animals")) == len(postgresql.sql("TABLE docs.sitecrawl_chunks")) == 3
    assert "options" not in remote.open_sink(options)._conninfo


def test_the_plan_uses_the_hnsw_index_and_a_site_in_a_crowd_gets_all_its_rows(
    postgresql, site, embeddings, monkeypatch
):
    options, crowd = postgresql.options(**embeddings), SiteStore(site.store, "crowd")
    put(crowd, "a", sections(*range(6000)))
    put(site, "b", sections(*range(6000, 6028)))
    for each in (site, crowd):
        assert not sync_after_run(each, options).errors
    postgresql.sql("ANALYZE sitecrawl_chunks")
    plans, execute = [], psycopg.Connection.execute

    def explaining(db, statement, values=None):
        if "<=>" in statement:
            plans.append(str(execute(db, f"EXPLAIN {statement}", values).fetchall()))
        return execute(db, statement, values)

    monkeypatch.setattr(psycopg.Connection, "execute", explaining)
    assert len(search(crowd, options, "animals", limit=30)) == 30
    assert ["Index Scan using sitecrawl_chunks_vector_idx" in plan for plan in plans] == [True]

    for setting in ("hnsw.max_scan_tuples = 1", "enable_sort = off"):  # as in a far larger table
        postgresql.sql(f"ALTER DATABASE {postgresql.database} SET {setting}")
    assert len(search(site, options, "animals", limit=30)) == 30
    assert ["vector_idx" in plan for plan in plans[1:]] == [True, False]


@needs_opensearch
def test_a_template_decides_the_replicas(opensearch, site):
    template = {"index_patterns": [opensearch.index], "template": {"settings": {"number_of_replicas": 2}}}
    opensearch.client.indices.put_index_template(name=opensearch.index, body=template)
    sync_after_run(site, opensearch.options())
    settings = opensearch.client.indices.get_settings(index=opensearch.index)[opensearch.index]["settings"]
    assert (settings["index"]["number_of_replicas"], settings["index"].get("auto_expand_replicas")) == (
        "2",
        None,
    )


def test_an_azure_index_without_fields_is_searched_before_its_next_sync(azure, site):
    push(site, azure)
    del azure.indexes["sitecrawl"].fields["fields"]
    assert [hit.fields for hit in search(site, Options(**azure.options()), "bee")] == [{}]


@needs_opensearch
def test_an_opensearch_index_made_elsewhere_gets_the_fields_it_lacks_or_is_left_alone(opensearch, site):
    def sync_into(**fields):
        opensearch.drop()
        opensearch.client.indices.create(index=opensearch.index, body={"mappings": {"properties": fields}})
        return sync_after_run(site, opensearch.options())

    assert "its field site is text, not keyword" in sync_into(site={"type": "text"}).errors[0]
    assert sync_into(rank={"type": "integer"}) == SyncResult(written=2)
    assert len(search(site, opensearch.options(), "bees")) == 1


@needs_opensearch
def test_a_batch_that_is_too_large_for_the_server_is_halved(opensearch, site):
    put(site, "a", "word " * 400_000)
    assert not sync_after_run(site, opensearch.options(chunk_characters=30_000)).errors
    assert sum(len(row["text"]) for row in opensearch.rows()) > 1_500_000


@needs_opensearch
def test_vectors_on_an_opensearch_without_the_plugin_get_a_plain_error(opensearch, site, embeddings):
    assert "has no k-NN plugin" in sync_after_run(site, opensearch.options(**embeddings)).errors[0]


@needs_opensearch
def test_the_stand_in_for_azure_splits_words_as_lucene_does(opensearch):
    text = "asyncio.gather(x) Shape.__init__ l'installation max_pages 3.11 a.1 1,000 a-b std::map 東京 C++"
    analysis = opensearch.client.indices.analyze(body={"analyzer": "standard", "text": text})
    assert fake_lucene.tokens(text) == [token["token"] for token in analysis["tokens"]]


@contextmanager
def refusing_logins(tls):
    """What the security plugin does, which our OpenSearch lacks. Yields its port and the logins it got."""
    logins = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            logins.append(base64.b64decode(self.headers["Authorization"].split()[1]).decode())
            self.send_error(401, explain=f"{logins[-1]} is unknown")

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.do_GET()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.server_port, logins
        finally:
            server.shutdown()


def test_opensearch_gets_its_login_once_ssl_cert_file_trusts_it(site, private_authority, monkeypatch):
    with refusing_logins(private_authority.tls) as (port, logins):
        options = Options(
            search_url=f"opensearch+https://me:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/docs"
        )
        assert "name that in SSL_CERT_FILE" in sync_after_run(site, options).errors[0]
        monkeypatch.setenv("SSL_CERT_FILE", private_authority.file)
        (error,) = sync_after_run(site, options).errors
    assert logins == [f"me:{PASSWORD}"]
    assert "answered 401" in error
    assert "hunter2" not in error + str(remote.out_of_reach(site, Options()))


def test_azure_and_embeddings_honour_ssl_cert_file(site, azure, private_authority, monkeypatch, caplog):
    with FakeAzure(private_authority.tls) as secure:
        untrusted = "has a certificate that is not trusted (unable to get local issuer certificate)"
        assert untrusted in push(site, secure).errors[0]
        assert untrusted in push(site, azure, vectors=True, embeddings_url=f"{secure.endpoint}/v1").errors[0]
        monkeypatch.setenv("SSL_CERT_FILE", f"{private_authority.file}.missing")
        assert untrusted in push(site, secure).errors[0]
        assert "authority.pem.missing" in caplog.text
        monkeypatch.setenv("SSL_CERT_FILE", private_authority.file)
        assert push(site, secure, vectors=True) == SyncResult(written=2)


@pytest.mark.parametrize("place", ["SSL_CERT_DIR", "REQUESTS_CA_BUNDLE"])
def test_every_client_trusts_the_same_authorities(site, private_authority, tmp_path, monkeypatch, place):
    """SSL_CERT_DIR moves the system's store, in which OpenSSL finds a certificate by its subject's hash."""
    pem = Path(private_authority.file).read_bytes()
    (tmp_path / f"{crypto.load_certificate(crypto.FILETYPE_PEM, pem).subject_name_hash():08x}.0").write_bytes(
        pem
    )
    monkeypatch.setenv(place, str(tmp_path) if place == "SSL_CERT_DIR" else private_authority.file)
    with FakeAzure(private_authority.tls) as secure:
        assert push(site, secure, vectors=True) == SyncResult(written=2)
    with refusing_logins(private_authority.tls) as (port, logins):
        sync_after_run(site, Options(search_url=f"opensearch+https://search:x@127.0.0.1:{port}/docs"))
        notify(Options(webhook_url=f"https://hook:x@127.0.0.1:{port}/"), {"findings": []})
    assert logins == ["search:x", "hook:x"]


def test_a_trusted_certificate_for_another_host_is_refused(site, azure, tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("other.example").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with FakeAzure(tls) as wrong:
        results = [
            push(site, wrong),
            push(site, azure, vectors=True, embeddings_url=f"{wrong.endpoint}/v1"),
            sync_after_run(site, Options(search_url=f"opensearch+{wrong.endpoint}/docs")),
        ]
    assert all("not trusted (IP address mismatch" in result.errors[0] for result in results)
