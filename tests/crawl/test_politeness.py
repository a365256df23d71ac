"""robots.txt, pacing, retries, credentials, TLS and the address rule, as a server sees them."""

import asyncio
import ssl
import threading
import time
from types import SimpleNamespace

import pytest
import trustme

from sitecrawl.errors import FetchError
from sitecrawl.fetch import policy
from sitecrawl.fetch.addresses import AddressGuard, is_private
from tests.website import Crawler, Handler, Reply, Website, html, redirect


def starts(website, prefix="/p"):
    return [hit.at for hit in website.hits if hit.path.startswith(prefix)]


def pages(count):
    return [f"/p{n}" for n in range(count)]


def test_no_request_races_past_a_slow_robots_txt_with_a_bom(website, crawl):
    website["/robots.txt"] = Reply("\ufeffUser-agent: *\nDisallow: /", delay=0.3)
    website.publish(pages(10))
    assert crawl(max_concurrency=10, expect=3)["reasons"] == {"robots_txt": 10}
    assert [hit.path for hit in website.hits] == ["/sitemap.xml", "/robots.txt"]
    assert crawl(respect_robots_txt=False)["totalIngested"] == 10


def test_robots_txt_4xx_allows_and_5xx_holds_the_host_back(website, crawl):
    website.publish(pages(2))
    website["/robots.txt"] = Reply("User-agent: *\nDisallow: /", status=403)
    assert crawl()["totalIngested"] == 2
    website["/robots.txt"] = Reply(html("Unavailable"), status=503)
    report = crawl(expect=3, settings=["RETRY_TIMES=1"])
    assert [hit.path for hit in website.hits] == ["/sitemap.xml", "/robots.txt", "/robots.txt"]
    assert (report["reasons"], report["complete"]) == ({"robots_unreachable": 2}, False)
    assert crawl.listed() == pages(2)


def test_robots_txt_is_matched_by_product_token_followed_and_cut_at_500_kib(website, crawl):
    website.publish(["/a", "/b", "/c"])
    rules = "User-agent: crawl\nUser-agent: site\nDisallow: /\n\nUser-agent: *\nDisallow: /b\n"
    website["/robots.txt"] = redirect("/real-robots.txt")
    website["/real-robots.txt"] = rules + "# padding\n" * 60_000 + "Disallow: /c\n"
    crawl()
    assert crawl.listed() == ["/a", "/c"]


def test_robots_txt_is_read_again_after_a_day_and_outlasts_an_outage(monkeypatch):
    answers = ["", "User-agent: *\nDisallow: /", FetchError("http_error", "HTTP 503")]

    async def download(url):
        if isinstance(answer := answers.pop(0), Exception):
            raise answer
        return answer, url

    async def allowed(hours):
        monkeypatch.setattr(policy, "time", SimpleNamespace(monotonic=lambda: hours * 3600))
        return (await cache.rules_for("http://example.com/")).allows("http://example.com/a")

    async def days():
        return [await allowed(hours) for hours in (0, 23, 25, 50)]

    cache = policy.RobotsCache("sitecrawl", download, print)
    assert asyncio.run(days()) == [True, True, False, False]
    assert answers == []


@pytest.mark.parametrize(("rules", "throttle"), [("", 200), ("User-agent: *\nCrawl-delay: 0.2", 0)])
def test_the_throttle_and_crawl_delay_are_gaps_between_starts(website, crawl, rules, throttle):
    website.robots(rules)
    website.publish(pages(6))
    crawl(throttle_milliseconds=throttle)
    [before_the_first] = starts(website, "/robots.txt")  # the first page itself may arrive late
    assert starts(website)[-1] - before_the_first >= 5 * 0.2


def test_concurrency_is_bounded_per_host(website, crawl):
    lock, four, counts = threading.Lock(), threading.Barrier(4, timeout=60), [0]

    def count(step):
        with lock:
            counts.append(counts[-1] + step)

    def slow(request):
        count(1)
        four.wait()
        time.sleep(0.1)  # for a fifth to show
        count(-1)
        return html(request.path)

    website.routes |= dict.fromkeys(website.publish(pages(12)), slow)
    crawl(max_concurrency=4)
    assert max(counts) == 4


def test_retries_back_off(website, crawl):
    website.publish(["/p"])
    website["/p"] = [Reply(status=500), Reply(status=502), html("At last")]
    crawl(settings=[])
    assert starts(website)[-1] - starts(website)[0] >= 0.5 + 1


def test_retry_after_pauses_the_whole_host_and_429_slows_it_down(website, crawl):
    website.publish(pages(4))
    website["/p0"] = [Reply(status=429, headers={"Retry-After": "1"}), html("Now")]
    assert crawl(settings=[], max_concurrency=1)["totalIngested"] == 4
    refused, *later = starts(website)
    assert later[0] - refused >= 1
    assert later[-1] - refused >= 1.2


def test_a_dead_host_is_given_up_but_a_broken_section_is_not(website, crawl):
    paths = website.publish(pages(100))
    website.routes |= dict.fromkeys(paths[:20] + paths[25:45], Reply(status=502))
    assert crawl(expect=3)["reasons"] == {"stored": 60, "http_error": 40}
    website.routes |= dict.fromkeys(paths, lambda _: None)
    assert crawl(expect=3)["reasons"]["host_down"] > 50
    assert len(crawl.pages()) == 60


def test_a_host_that_answers_every_second_attempt_is_not_dead(website, crawl):
    for path in website.publish(pages(80)):
        website[path] = [Reply(status=504), html(path)]
    assert crawl(settings=[], throttle_milliseconds=5)["totalIngested"] == 80


@pytest.mark.parametrize(("own", "sent"), [("X-A: b", "seen=1"), ("cookie: me=1", "me=1; seen=1")])
def test_cookies_follow_redirects_and_join_the_users_own(website, crawl, own, sent):
    website.sitemap(["/a"])
    website["/a"] = lambda request: (
        html("In") if request.headers["Cookie"] == sent else redirect("/gate", 302)
    )
    website["/gate"] = redirect("/a", 302, **{"Set-Cookie": "seen=1; Path=/"})
    crawl(http_headers=own)
    assert crawl.reasons() == {"/a": "stored"}


def test_a_get_carries_the_default_headers_and_announces_no_body(website, crawl):
    website.publish(["/a"])
    crawl(settings=['DEFAULT_REQUEST_HEADERS={"Accept-Language": "de"}'])
    assert {frozenset(hit.headers) for hit in website.hits} == {
        frozenset({"Host", "User-Agent", "Accept-Language", "Accept-Encoding"})
    }


def test_a_proxys_password_goes_to_the_proxy_and_into_no_message(website, other_website, crawl, monkeypatch):
    proxy = other_website  # it answers for itself, and forwards nothing
    monkeypatch.setattr(Handler, "do_CONNECT", Handler.do_GET, raising=False)
    proxy[website.host] = Reply(status=403)
    proxy[website.url("/a")] = html("A")
    proxy.sitemap([website.url("/a"), f"https://{website.host}/b"], at=website.url("/sitemap.xml"))
    for scheme in ("http", "https"):
        monkeypatch.setenv(f"{scheme}_proxy", f"http://me:hunter%2F2@{proxy.host}")
    monkeypatch.setenv("no_proxy", "")

    report = crawl(expect=3)

    assert (report["totalIngested"], website.hits) == (1, [])
    assert {(hit.method, hit.headers["Proxy-Authorization"]) for hit in proxy.hits} == {
        (method, "Basic bWU6aHVudGVyLzI=") for method in ("GET", "CONNECT")
    }
    assert "403" in str(report["errors"])
    assert "hunter" not in str(report) + crawl.last.stderr


def test_credentials_go_only_to_the_site_and_never_into_the_store(website, other_website, crawl):
    website.publish(["/a"], at="/own.xml")
    website.index(["/own.xml", "/moved.xml"])
    website["/moved.xml"] = redirect(other_website.url("/sitemap.xml"))
    other_website.sitemap([website.url("/a")])

    crawl(
        f"http://me:hunter2@{website.host}/sitemap.xml",
        http_headers="X-Token: sesame",
        settings=["LOG_LEVEL=DEBUG"],
    )

    assert {(hit.headers["Authorization"], hit.headers["X-Token"]) for hit in website.hits} == {
        ("Basic bWU6aHVudGVyMg==", "sesame")
    }
    assert [hit.headers.keys() & {"Authorization", "X-Token"} for hit in other_website.hits] == [set()]
    written = (
        b"".join(file.read_bytes() for file in crawl.out.rglob("*") if file.is_file())
        + crawl.last.stderr.encode()
    )
    assert not any(secret in written for secret in (b"hunter2", b"bWU6aHVudGVyMg", b"sesame"))


def test_certificates_are_verified(tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with Website(context) as website:
        website.publish(["/a"])
        crawl = Crawler(website, tmp_path)
        assert "the server's certificate" in crawl(website.host, expect=1)["errors"][0]
        assert crawl(website.host, env={"SSL_CERT_FILE": str(tmp_path / "ca.pem")})["totalIngested"] == 1


def test_the_guard_refuses_before_connecting(website, crawl):
    website.publish(["/a"])
    for host in (website.host, f"localhost:{website.server_port}"):
        report = crawl(f"http://{host}/sitemap.xml", allow_private_hosts=False, site=crawl.name, expect=1)
        assert "is a private address" in report["errors"][0]
        assert website.hits == []


def test_the_start_address_decides_whether_private_ones_are_allowed():
    # Addresses are only classified here. Nothing connects.
    private = [
        "127.0.0.1",
        "10.1.2.3",
        "169.254.0.1",
        "100.64.0.1",
        "0.0.0.0",
        "::1",
        "fe80::1%eth0",
        "::ffff:127.0.0.1",
    ]
    assert all(map(is_private, [*private, "64:ff9b::7f00:1", "224.0.0.1"]))
    public, local = AddressGuard(None, "93.184.215.14"), AddressGuard(None, "127.0.0.1")
    asyncio.run(public.decide())
    asyncio.run(local.decide())
    local.check("127.0.0.1")
    public.check("93.184.215.14")
    with pytest.raises(FetchError, match="private"):
        public.check("127.0.0.1")
