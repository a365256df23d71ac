"""A login reaches one host, and what it opens stays private."""

import asyncio
import gzip
import json
import os
import sys
from base64 import b64encode

import httpx
import pytest
from redis import Redis

from sitecrawl import Site
from sitecrawl.release.archive import Archive
from sitecrawl.store import SiteStore, open_store
from tests import services
from tests.cluster.machines import Cluster
from tests.operating.receiver import Receiver
from tests.service.api import Api
from tests.services import Service, free_port, wait_until
from tests.website import ROOT, Crawler, Reply, Website, html, redirect, run, sitecrawl

PASSWORD, SENTENCE = "hunter2", "The vault opens with a swordfish."
LOGIN = f"ann:{PASSWORD}"
BASIC = f"Basic {b64encode(LOGIN.encode()).decode()}"
SECRETS = (PASSWORD, BASIC.split()[1], "swordfish")
FORM = html("Sign in", "<form><input name=user><input type='password' name=password></form>")
EVERYTHING = {"llms": {"enabled": True}, "sitemap": {"images": True, "hreflang": True, "gzip": True}}


@pytest.fixture(autouse=True)
def _usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def for_members(page, otherwise=None):
    refusal = otherwise or Reply(status=401)
    return lambda request: page if request.headers["Authorization"] == BASIC else refusal


def secret_page(name, more=""):
    head = f'<meta name=description content="{SENTENCE}">'
    return html("Of the swordfish", f"{SENTENCE} This is {name}. {more}", head)


@pytest.fixture
def club(website):
    """A public site with a members' area, which no sitemap lists. One listed page says more to members."""
    website.routes |= {
        "/": html("Club", 'Welcome. <a href="/members/a">A</a> <a href="/members/b">B</a>'),
        "/news": for_members(secret_page("news", '<img src="/members/x.png" alt=x>'), html("News")),
        "/members/a": for_members(secret_page("a")),
        "/members/b": for_members(secret_page("b")),
    }
    website.sitemap(["/", "/news"])
    return website


def site_file(folder, **spec):
    (path := folder / "site.json").write_text(json.dumps({"spec": {"followLinks": True} | spec}))
    return path


def unpacked(name, data):
    return (gzip.decompress(data) if name.endswith(".gz") else data).decode()


def released(crawl):
    """The text of every environment's files, and of every release in the store."""
    files = [path for path in (crawl.out / crawl.name).glob("*/**/*") if path.is_file()]
    texts = [unpacked(path.name, path.read_bytes()) for path in files]
    with open_store(crawl.store) as store:
        archive = Archive(SiteStore(store, crawl.name))
        for release in archive.releases.scan():
            texts += [unpacked(name, b"".join(archive.read(release, name))) for name in release.files]
    return "\n".join(texts)


def readable_by_others(folder):
    return [path for path in folder.rglob("*") if path.is_file() and path.stat().st_mode & 0o044]


def logins(website):
    return {hit.headers.get("Authorization") for hit in website.hits}


def test_the_environments_url_does_not_replace_a_site_files(club, other_website, tmp_path):
    other_website.publish(["/b"])
    config = site_file(tmp_path, url=other_website.url("/sitemap.xml"), throttleMilliseconds=0)
    env = {"SITECRAWL_URL": club.origin, "SITECRAWL_HTTP_AUTH": LOGIN}
    run(sitecrawl("crawl", "--config", config, "--no-follow-links"), cwd=tmp_path, env=env)
    assert (club.hits, logins(other_website), other_website.fetched()) == ([], {None}, ["/b"])


def test_a_login_without_a_site_is_refused_by_every_way_in(website, tmp_path, monkeypatch):
    monkeypatch.setenv("SITECRAWL_HTTP_AUTH", LOGIN)
    scrapy = [sys.executable, "-m", "scrapy", "crawl", "sitemap", "-a", f"url={website.origin}"]
    commands = [sitecrawl(name, website.origin) for name in ("crawl", "urls", "extract", "submit")]
    for command in (scrapy, sitecrawl("serve"), *commands):
        assert "export SITECRAWL_URL=" in run(command, env={"SITECRAWL_OUT": tmp_path}, expect=2).stderr
    assert website.hits == []


@pytest.mark.parametrize("is_named", [False, True])
def test_another_host_gets_the_login_only_by_login_hosts(website, other_website, crawl, is_named):
    website.publish(["/a"])
    other_website.publish(["/b"])
    website.sitemap(["/a", other_website.url("/b")])
    named = {"login_hosts": other_website.host} if is_named else {}
    crawl(http_auth=LOGIN, allowed_hosts=f"{website.host},{other_website.host}", **named)
    assert (logins(website), logins(other_website)) == ({BASIC}, {BASIC if is_named else None})


def test_a_bare_domain_that_falls_back_to_http_gets_no_login(website, crawl):
    website.publish(["/a"])
    assert crawl(website.host, http_auth=LOGIN, http_headers=f"X-Key: {PASSWORD}")["totalIngested"] == 1
    assert not any(secret in str(website.hits) for secret in SECRETS)
    assert "Not sending the login" in crawl.last.stderr


def test_a_members_area_is_stored_but_not_released(club, crawl_each_store, tmp_path):
    crawl = crawl_each_store
    assert crawl(config=site_file(tmp_path, seo=EVERYTHING), http_auth=LOGIN)["private"]
    assert SENTENCE in crawl.pages()["/members/a"]["markdown"]
    assert crawl.listed() == ["/", "/news"]
    crawl.cli("promote", "--from", "current", "--to", "production")
    run(sitecrawl("build", "--site", crawl.name, "--out", crawl.out, "--store", crawl.store))
    assert club.url("/news") in (crawl.out / crawl.name / "production/llms.txt").read_text()
    assert not any(word in released(crawl) for word in ("members", "swordfish"))


def test_a_private_site_that_lists_nothing_has_no_release(club, crawl, tmp_path):
    del club.routes["/sitemap.xml"]
    report = crawl("/", http_auth=LOGIN, follow_links=True)
    assert (report["totalIngested"], report["release"], released(crawl)) == (3, None, "")
    (listing := tmp_path / "urls.txt").write_text(club.url("/members/a"))
    assert crawl(listing, http_auth=LOGIN)["release"] is None


@pytest.mark.parametrize("seo", [{"publicBaseURL": "https://example.com"}, {"includePrivate": True}])
def test_staging_and_a_deliberate_choice_give_the_whole_release(club, crawl, tmp_path, seo):
    crawl(config=site_file(tmp_path, seo=EVERYTHING | seo), http_auth=LOGIN)
    assert crawl.sitemap().count("<loc>") == 4
    assert SENTENCE in (crawl.out / crawl.name / "current/llms-full.txt").read_text()


def test_the_sites_own_address_over_https_is_no_staging(club, crawl, tmp_path):
    crawl(config=site_file(tmp_path, seo=EVERYTHING), http_auth=LOGIN, public_base_url=f"https://{club.host}")
    assert not any(word in released(crawl) for word in ("members", "swordfish"))


@pytest.mark.parametrize("has_sitemap", [True, False])
def test_a_site_becomes_private_with_all_that_was_made_of_it(club, crawl, tmp_path, has_sitemap):
    """Its first crawl got in without a login that we know of, as an earlier version's did."""
    club.routes |= {path: secret_page(path) for path in ("/news", "/members/a", "/members/b")}
    if not has_sitemap:
        del club.routes["/sitemap.xml"]
    config = site_file(tmp_path, seo=EVERYTHING)
    crawl("/", config=config)
    crawl.cli("promote", "--from", "current", "--to", "production")
    assert crawl.cli("search", "swordfish").stdout
    assert "swordfish" in released(crawl)

    crawl("/", config=config, http_auth=LOGIN)

    assert not any(word in released(crawl) for word in ("members", "swordfish"))
    assert (crawl.out / crawl.name / "production/sitemap.xml").exists() == has_sitemap
    assert [path for path in readable_by_others(crawl.out) if b"swordfish" in path.read_bytes()] == []


@pytest.mark.parametrize("part_bytes", [50_000, 400])
def test_forgotten_pages_leave_every_release_and_nothing_else_changes(
    website, crawl_each_store, tmp_path, part_bytes
):
    crawl, config = crawl_each_store, site_file(tmp_path, seo=EVERYTHING, followLinks=False)
    paths = website.publish(["/", "/docs/a", "/docs/b", "/docs/vault", "/vault/", "/vault/key"])
    website.routes |= {path: secret_page(path) for path in paths if "vault" in path}
    build = sitecrawl("build", "--site", crawl.name, "--out", crawl.out, "--store", crawl.store)
    crawl(config=config, public_base_url="https://example.com")
    run([*build, "--max-sitemap-bytes", part_bytes])
    crawl.cli("promote", "--from", "current", "--to", "production")
    website["/docs/a"] = html("Not promoted")
    crawl(config=config)

    crawl.cli("forget", "--matching", "vault", "--yes")

    assert not any(word in released(crawl).lower() for word in ("vault", "swordfish"))
    production = crawl.out / crawl.name / "production"
    text = (production / "llms-full.txt").read_text()
    assert ("Page /docs/a" in text, "Page /docs/b" in text, "Not promoted" in text) == (True, True, False)
    sitemaps = [unpacked(path.name, path.read_bytes()) for path in production.glob("sitemap*.gz")]
    assert "".join(sitemaps).count("<url>") == 3
    assert all("<url>" in sitemap for sitemap in sitemaps)
    crawl.cli("rollback")


@pytest.mark.parametrize(
    "wall", [Reply(status=401), redirect("/login", 302), FORM], ids=["401", "302", "form"]
)
def test_a_login_that_has_lapsed_stops_the_run_and_costs_no_page(website, crawl, wall):
    website.routes |= {"/a": for_members(secret_page("a"), wall), "/login": FORM}
    website.sitemap(["/a"])
    crawl(http_auth=LOGIN)
    report = crawl(http_auth="ann:expired", expect=1)
    assert "the login no longer opens" in report["errors"][0]
    assert {path: SENTENCE in page["markdown"] for path, page in crawl.pages().items()} == {"/a": True}


def test_netrc_is_not_read(website, crawl, azure, tmp_path):
    (netrc := tmp_path / "netrc").write_text(f"default login ann password {PASSWORD}")
    website.publish(["/a"])
    with Website() as endpoint:  # it answers no POST, but its headers are seen

        def note(request):
            endpoint.hits.append(request.headers["Authorization"])
            request.send_error(401)

        endpoint.RequestHandlerClass = type(
            "Handler", (endpoint.RequestHandlerClass,), {"do_POST": note, "do_GET": note}
        )
        embeddings = {"embeddings_url": endpoint.origin, "embeddings_model": "m", "embeddings_key": "key"}
        crawl(env={"NETRC": netrc}, expect=3, **embeddings)
        server = azure.options() | {"azure_search_endpoint": endpoint.origin}
        crawl(env={"NETRC": netrc}, expect=3, reset="embeddings_model", **server)
    assert set(endpoint.hits) == {"Bearer key", None}


def test_no_way_in_and_no_output_leaks_the_password_or_the_text(
    club, other_website, tmp_path, mongodb_uri, monkeypatch
):
    services.program("chromium", "google-chrome", "chromium-browser")
    vendor, out = other_website, tmp_path / "out"
    vendor.publish(["/page"])
    vendor["/widget.js"] = Reply("", content_type="text/javascript")
    script = (
        f"<script src='{vendor.url('/widget.js')}'></script><script>app.innerText = '{SENTENCE}'</script>"
    )
    club["/app"] = for_members(f"<!doctype html><title>App</title><div id=app></div>{script}")
    club["/away"] = redirect(vendor.url("/page"), 302)
    club.sitemap(["/", "/news", "/app", "/away"])
    options = {"throttleMilliseconds": 0, "audit": "seo", "allowedHosts": [club.host, vendor.host]}
    config = site_file(tmp_path, url=club.url("/sitemap.xml"), seo=EVERYTHING, out=str(out), **options)
    crawl, seen = Crawler(club, out), []

    with Receiver() as webhook, Receiver() as collector:
        env = {"SITECRAWL_URL": club.origin, "SITECRAWL_HTTP_AUTH": LOGIN, "SITECRAWL_REFRESH": "all"}
        env |= {"SITECRAWL_WEBHOOK_URL": webhook.origin, "OTEL_EXPORTER_OTLP_ENDPOINT": collector.origin}
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        scrapy = [sys.executable, "-m", "scrapy", "crawl", "sitemap", "-a", f"config={config}", "-L", "DEBUG"]
        seen += [run(command).stderr for command in (sitecrawl("crawl", config), scrapy)]
        assert asyncio.run(Site(config=config).acrawl()).private
        seen.append(through_scrapyd(tmp_path, config))
        seen.append(through_a_cluster(tmp_path, config, mongodb_uri, env))
        assert len(webhook.posts) == 5
        seen += [str(webhook.posts), str(collector.posts)]

    assert SENTENCE in crawl.pages()["/app"]["markdown"]
    assert "swordfish" in crawl.cli("search", "vault").stdout
    crawl.cli("promote", "--from", "current", "--to", "production")
    crawl.cli("report")
    for store in (crawl.store, mongodb_uri):
        seen += [released(Crawler(club, out, store)), keyless_answers(tmp_path, club, store)]
    seen += [str(vendor.hits), *(path.read_text("latin-1") for path in readable_by_others(out))]

    assert {"/page", "/widget.js"} <= set(vendor.fetched())
    assert [secret for secret in SECRETS if any(secret in text for text in seen)] == []
    assert not any(PASSWORD.encode() in path.read_bytes() for path in out.rglob("*") if path.is_file())
    with Api(tmp_path, env={"SITECRAWL_API_KEY": "key"}) as api:
        assert SENTENCE in api.get(f"/sites/{club.host}/page?url=/news", headers={"X-API-Key": "key"}).text


def through_scrapyd(folder, config):
    """Return the job's log."""
    port = free_port()
    (folder / "scrapyd.conf").write_text(f"[scrapyd]\nhttp_port = {port}\npoll_interval = 0.1\n")
    (folder / "scrapy.cfg").write_text("[settings]\nsitecrawl = sitecrawl.settings\n")
    with (
        Service(
            [sys.executable, "-m", "scrapyd"], port, cwd=folder, env=os.environ | {"PYTHONPATH": str(ROOT)}
        ),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120) as http,
    ):
        http.post("/schedule.json", data={"project": "sitecrawl", "spider": "sitemap", "config": str(config)})
        (finished,) = wait_until(lambda: http.get("/listjobs.json").json()["finished"], "the job", 120)
        return http.get(finished["log_url"]).text


def through_a_cluster(folder, config, store, env):
    """Return the logs, and what is left in Redis."""
    (home := folder / "cluster").mkdir()
    with (
        services.redis_server(home) as server,
        Cluster(home, f"redis://127.0.0.1:{server.port}", store) as cluster,
    ):
        cluster.start(env=env)
        done = cluster.cli("submit", config)
        with Redis.from_url(cluster.broker) as redis:
            tickets = [redis.hgetall(key) for key in redis.scan_iter(_type="hash")]
        assert tickets
        return f"{done.stderr} {cluster.workers[0].log()} {tickets}"


def keyless_answers(folder, club, store):
    routes = (
        "report",
        "sitemap.xml",
        "files/llms.txt",
        "search?q=vault",
        "page?url=/news",
        "changes",
        "chunks",
    )
    with Api(folder, "--store", store) as api:
        answers = [api.get(f"/sites/{club.host}/{route}") for route in routes] + [api.ingest(club)]
        assert {answer.status_code for answer in answers} == {403}
        assert api.get("/sites").json() == []
        answers += [api.get("/ingestion/jobs"), api.get("/metrics")]
        return "".join(answer.text for answer in answers) + api.log.read_text()
