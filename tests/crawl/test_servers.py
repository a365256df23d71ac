"""Servers that bend the rules: odd cookies, malformed answers and bad certificates."""

import secrets
import select
import socket
import ssl
from datetime import UTC, datetime

import pytest
import trustme
from playwright.sync_api import sync_playwright

from sitecrawl.fetch.browser.chromium import SWITCHES
from sitecrawl.fetch.downloads import fetch_error
from tests.crawl.answers import MALFORMED, READABLE, as_bytes, page, raw
from tests.crawl.shells import headers_of, serve, texts
from tests.services import program
from tests.website import Crawler, Handler, Reply, Website, html, redirect


def setting(*cookies):
    lines = "".join(f"Set-Cookie: {cookie}\r\n" for cookie in cookies)
    return raw(f"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nConnection: close\r\n{lines}\r\n".encode())


def test_cookies_that_a_browser_drops_are_not_sent_back(website, crawl):
    website.publish(["/a", "/b"])
    website["/robots.txt"] = setting("utm=a\x01b", f"x={'x' * 5000}", f"y={'y' * 5000}", "good=1")
    crawl()
    assert list(crawl.pages()) == ["/a", "/b"]
    assert headers_of(website, "/b")[0]["cookie"] == "good=1"


def test_one_pages_language_cookie_does_not_reach_the_others(website, crawl):
    def english(request):
        is_german = "lang=de" in request.headers.get("Cookie", "")
        return redirect(f"/de{request.path}", 302) if is_german else html(f"English {request.path}")

    german = {
        f"/de/{n}": Reply(html(f"Deutsch {n}"), headers={"Set-Cookie": "lang=de; Path=/"}) for n in range(60)
    }
    serve(website, german | {f"/{n}": english for n in range(60)})
    crawl()
    assert len(crawl.pages()) == 120


def test_pages_renew_the_session_that_discovery_began(website, crawl):
    website["/robots.txt"] = setting("session=0")
    # Each refresh is a request of its own, which starts when the page before it has ended.
    website["/a"] = Reply(headers={"Set-Cookie": "session=renewed", "Refresh": "0; url=/logout"})
    website["/logout"] = Reply(headers={"Set-Cookie": "session=; Max-Age=0", "Refresh": "0; url=/b"})
    website["/b"] = html("B")
    website.sitemap(["/a"])
    crawl()
    sent = [headers_of(website, path)[0]["cookie"] for path in ("/a", "/logout", "/b")]
    assert sent == ["session=0", "session=renewed", "session=renewed"]


def test_session_ids_in_links_are_no_change(website, crawl):
    def with_session(request):
        return html(
            request.path, f'See <a href="/b;jsessionid={secrets.token_hex(16).upper()}?x=1">this</a>.'
        )

    serve(website, {"/a": with_session})
    crawl()
    report = crawl()
    assert crawl.reasons() == {"/a": "unchanged"}, report
    assert f"({website.url('/b?x=1')})" in crawl.pages()["/a"]["markdown"]


def test_a_stub_that_refreshes_after_a_second_is_a_redirect(website, crawl):
    website["/new"], website["/newer"] = html("New"), html("Newer")
    stubs = {
        "/meta": html("Moved", "Redirecting.", '<meta http-equiv="refresh" content="1; url=/new">'),
        "/header": Reply(html("Moved", "One moment."), headers={"Refresh": "1; url=/newer"}),
    }
    serve(website, stubs)
    crawl()
    assert crawl.reasons() == dict.fromkeys(stubs, "redirected")
    assert crawl.listed() == ["/new", "/newer"]


def serve_answers(website, answers):
    serve(website, {f"/{name}": raw(as_bytes(answer, name)) for name, answer in answers.items()})


def test_a_malformed_answer_is_read_or_named(website, crawl):
    serve_answers(website, READABLE | MALFORMED)

    report = crawl(expect=3)

    assert crawl.reasons() == {f"/{name}": "stored" for name in READABLE} | {
        f"/{name}": "malformed" for name in MALFORMED
    }
    assert texts(crawl) == {f"/{name}": f"All of {name}, to its end." for name in READABLE}
    assert sum("malformed HTTP response: " in error for error in report["errors"]) == len(MALFORMED)


def test_chromium_reads_none_of_the_answers_that_we_refuse(website):
    serve_answers(website, MALFORMED | {"control": READABLE["no-colon"]})
    read = []
    with sync_playwright() as playwright:
        chromium = program("chromium", "google-chrome", "chromium-browser")
        tab = playwright.chromium.launch(executable_path=chromium, args=SWITCHES).new_page()
        tab.goto(website.url("/control"))
        for name in ("control", *MALFORMED):
            fetch = "(path) => fetch(path).then((answer) => answer.ok && answer.text()).catch(() => '')"
            if tab.evaluate(fetch, f"/{name}") == page(name):
                read.append(name)
    assert read == ["control"]


@pytest.mark.parametrize("is_late", [False, True])
def test_bytes_after_a_body_do_not_spoil_the_next_page(website, crawl, is_late):
    """Late ones come when the next request has been sent."""
    surplus = b"<!-- served in 3 ms -->" if is_late else as_bytes(READABLE["no-reason"], "Wrong")

    def keeping_alive(request):
        path = request.path
        while path:
            answer = as_bytes(READABLE["no-reason"], path)
            request.wfile.write(answer if is_late else answer + surplus)
            path = request.rfile.readline().split()[1].decode()
            while request.rfile.readline().strip():
                pass
            request.wfile.write(surplus if is_late else b"")

    paths = [f"/{number}" for number in range(30)]
    serve(website, dict.fromkeys(paths, keeping_alive))
    crawl(max_concurrency=4)
    assert texts(crawl) == {path: f"All of {path}, to its end." for path in paths}


def test_well_formed_answers_keep_their_connection(website, crawl):
    ports = set()

    def noting(request):
        ports.add(request.client_address[1])
        body = html(request.path)
        chunks = {"Content-Length": "", "Transfer-Encoding": "chunked"}
        return Reply(f"{len(body):x}\r\n{body}\r\n0\r\n\r\n", headers=chunks) if "c" in request.path else body

    serve(website, {f"/{number}{kind}": noting for number in range(5) for kind in "cl"})
    assert crawl(max_concurrency=1)["totalIngested"] == 10
    assert len(ports) == 1


def test_only_a_bad_redirect_is_a_redirect_error(website, crawl):
    locations = ["http://[bad", "http://127.0.0.1:99999/", "http://a b/", "mailto:a@example.com"]
    serve(website, {f"/{number}": redirect(location) for number, location in enumerate(locations)})
    crawl(expect=3)
    assert set(crawl.reasons().values()) == {"redirect_error"}
    assert fetch_error(ValueError("a middleware's own")).reason != "redirect_error"


@pytest.fixture
def authority(tmp_path):
    """Its certificate is saved as Notepad would."""
    made = trustme.CA()
    (tmp_path / "ca.pem").write_bytes(b"\xef\xbb\xbf" + made.cert_pem.bytes().replace(b"\n", b"\r\n"))
    return made


def https_site(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate.configure_cert(context)
    website = Website(context)
    website.publish(["/a"])
    return website


def without_chain(issuer):
    certificate = issuer.issue_cert("127.0.0.1")
    return trustme.LeafCert(certificate.private_key_pem.bytes(), certificate.cert_chain_pems[0].bytes(), [])


@pytest.mark.parametrize(
    ("issue", "cause"),
    [
        (lambda ca: without_chain(ca.create_child_ca()), "must send its intermediate certificate"),
        (
            lambda ca: ca.issue_cert("127.0.0.1", not_after=datetime(2020, 1, 1, tzinfo=UTC)),
            "certificate has expired",
        ),
        (lambda ca: ca.issue_cert("other.example"), "certificate is for another host"),
    ],
)
def test_a_bad_certificate_has_a_plain_cause(authority, tmp_path, issue, cause):
    with https_site(issue(authority)) as website:
        crawl = Crawler(website, tmp_path / "out")
        crawl(website.host, expect=1, env={"SSL_CERT_FILE": str(tmp_path / "ca.pem")})
    assert cause in crawl.last.stderr
    assert "_ssl" not in crawl.last.stderr


def test_https_through_a_proxys_tunnel(authority, other_website, tmp_path, monkeypatch):
    def tunnel(request):
        request.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        with socket.create_connection(website.server_address) as server:
            other_end = {server: request.connection, request.connection: server}
            while data := (ready := select.select(other_end, [], [])[0][0]).recv(65_536):
                other_end[ready].sendall(data)

    monkeypatch.setattr(Handler, "do_CONNECT", Handler.do_GET, raising=False)
    env = {"SSL_CERT_FILE": str(tmp_path / "ca.pem"), "https_proxy": other_website.origin, "no_proxy": ""}
    with https_site(authority.issue_cert("127.0.0.1")) as website:
        other_website[website.host] = tunnel
        website["/a"] = raw(as_bytes(READABLE["no-colon"], "a"))
        assert Crawler(website, tmp_path / "out")(env=env)["totalIngested"] == 1
    assert {hit.method for hit in other_website.hits} == {"CONNECT"}


def test_a_missing_intermediate_can_be_supplied(authority, tmp_path):
    issuer = authority.create_child_ca()
    issuer.cert_pem.write_to_path(tmp_path / "ca.pem", append=True)
    with https_site(without_chain(issuer)) as website:
        crawl = Crawler(website, tmp_path / "out")
        assert crawl(env={"SSL_CERT_FILE": str(tmp_path / "ca.pem")})["totalIngested"] == 1


def test_a_private_authority_is_trusted_and_so_are_certifis(authority, tmp_path):
    (tmp_path / "certifi.py").write_text(f"where = lambda: {str(tmp_path / 'roots.pem')!r}")
    (public := trustme.CA()).cert_pem.write_to_path(tmp_path / "roots.pem")
    env = {"SSL_CERT_FILE": str(tmp_path / "ca.pem"), "PYTHONPATH": str(tmp_path)}
    with (
        https_site(authority.issue_cert("127.0.0.1")) as one,
        https_site(public.issue_cert("127.0.0.1")) as two,
    ):
        one.sitemap(["/a", two.url("/a")])
        two["/a"] = html("Two")
        crawl = Crawler(one, tmp_path / "out")
        assert crawl(env=env, allowed_hosts=f"{one.host},{two.host}")["totalIngested"] == 2
