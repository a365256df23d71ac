"""A site remembers what it is: forgetting an option loses nothing."""

import json
import random
import sys

import pytest

import sitecrawl
from sitecrawl.config.options import LASTS, OPTIONS, Lasts, option
from sitecrawl.errors import UsageError
from tests import website as commands
from tests.crawl.test_extending import project  # noqa: F401
from tests.crawl.test_incremental import NOINDEX, changes
from tests.documents.files import lines, pdf
from tests.operating.receiver import Receiver
from tests.search.fake_azure import EMBEDDINGS_KEY, KEY
from tests.website import Crawler, Reply, canonical, html, json_lines, run

SCRAPY = [sys.executable, "-m", "scrapy", "crawl"]
MANUAL = Reply(pdf([lines("How to descale a kettle, step by step.")]), content_type="application/pdf")


def members_only(request):
    is_known = request.headers["Authorization"] and request.headers["X-Key"]
    return html("Plans", "The whole plan for next year." if is_known else "Sign in to read on.")


def bare(crawl, *arguments, **how):
    """The command with no store, and no option but `out`."""
    return run(commands.sitecrawl(*arguments, "--out", crawl.out), **how)


def test_every_option_says_whether_it_lasts():
    assert LASTS.keys() == OPTIONS.keys()
    with pytest.raises(TypeError):
        option(False, "An option that does not say.")


def test_documents_last_until_they_are_reset(website, crawl_each_store):
    crawl = crawl_each_store
    website.publish(["/a", "/manual.pdf"])
    website["/manual.pdf"] = MANUAL
    crawl(documents=True, max_pages=9)
    report = crawl()
    assert (changes(report), report["carriedOver"]) == ({"unchanged": 2}, {"documents": True})
    assert "as before documents=true" in crawl.last.stderr
    assert json_lines(crawl.cli("sites", "--json").stdout) == [
        {"start": website.url("/sitemap.xml"), "option": "documents", "value": True, "source": "argument"}
    ]
    crawl(documents=False, dry_run=True)
    assert crawl()["carriedOver"] == {"documents": True}
    assert changes(crawl(reset="documents")) == {"removed": 1, "unchanged": 1}
    assert crawl()["carriedOver"] == {}
    crawl(reset="documnts", expect=2)
    assert "did you mean documents" in crawl.last.stderr


@pytest.mark.parametrize("start", ["/", "/robots.txt", "/posts.xml"])
def test_another_way_to_the_same_pages_has_the_same_options(website, crawl, start):
    website.publish(["/a", "/manual.pdf"], at="/posts.xml")
    website.index(["/posts.xml"])
    website["/manual.pdf"] = MANUAL
    crawl(documents=True)
    assert changes(crawl(start)) == {"unchanged": 2}


def test_the_model_that_sync_was_given_lasts(website, crawl, azure):
    website.publish(["/a", "/b"])
    crawl()
    endpoint = f"{azure.endpoint}/v1/embeddings"
    crawl.cli(
        "sync", "--embeddings-model=small", "--embeddings-url", endpoint, "--embeddings-key", EMBEDDINGS_KEY
    )
    assert len(azure.embedded) == 2
    website["/a"] = html("Edited")
    assert "embeddings_key" in bare(crawl, "crawl", "--site", crawl.name, expect=2).stderr
    bare(crawl, "crawl", "--site", crawl.name, env={"SITECRAWL_EMBEDDINGS_KEY": EMBEDDINGS_KEY})
    assert len(azure.embedded) == 3
    assert "Edited" in azure.embedded[-1]
    assert crawl(reset="embeddings_model")["search"] is None


@pytest.mark.parametrize(
    ("secret", "name", "code"),
    [
        ({"http_auth": "ann:hunter2"}, "login", 0),
        ({"search_url": "postgresql://ann:hunter2@127.0.0.1:1/x"}, "search_url", 3),
    ],
)
def test_a_run_without_a_secret_that_the_site_needs_fetches_nothing(website, crawl, secret, name, code):
    website.publish(["/a"])
    before = crawl(expect=code, **secret)
    with Receiver() as receiver:
        assert crawl(expect=2, webhook_url=receiver.origin) == before
    [posted] = map(json.loads, receiver.bodies("/"))
    assert (posted["exitCode"], f"reset={name}" in posted["errors"][0]) == (2, True)
    assert (website.hits, f"reset={name}" in crawl.last.stderr) == ([], True)
    bare(crawl, "crawl", "--site", crawl.name, expect=2)
    shown = crawl.cli("sites").stdout
    assert "a secret" in shown
    assert "hunter2" not in shown
    assert not any(b"hunter2" in file.read_bytes() for file in crawl.out.rglob("*") if file.is_file())
    crawl(reset=name)
    crawl()


def test_the_stock_spider_does_not_undo_a_subclass(website, crawl, project):  # noqa: F811
    website.publish(["/a"])
    run([*SCRAPY, "plain", f"-aurl={website.url('/sitemap.xml')}"], cwd=project)
    crawl(expect=2)
    assert ("mine.Plain" in crawl.last.stderr, website.hits) == (True, [])
    crawl(reset="spider")
    crawl()


def test_an_argument_outlasts_the_default_of_a_scrapy_setting(website, crawl):
    website.publish(["/a"])
    crawl(user_agent="chosen/1", settings=["USER_AGENT=standing/1"])
    crawl(settings=["USER_AGENT=standing/1"])
    assert {hit.headers["User-Agent"] for hit in website.hits} == {"chosen/1"}
    crawl(reset="user_agent", settings=["USER_AGENT=standing/1"])
    crawl(settings=["USER_AGENT=standing/2"])
    assert {hit.headers["User-Agent"] for hit in website.hits} == {"standing/2"}


def test_an_output_folder_knows_its_store(website, crawl_each_store):
    crawl, start = crawl_each_store, website.url("/sitemap.xml")
    paths = website.publish([f"/{number}" for number in range(25)])
    crawl()
    website.routes |= dict.fromkeys(paths[3:], Reply(status=404))
    website.hits.clear()
    for arguments in ([start], ["--site", crawl.name]):
        assert "SITECRAWL_STORE" in bare(crawl, "crawl", *arguments, expect=2).stderr
    assert (len(crawl.listed()), website.hits) == (25, [])
    assert not (crawl.out / "sitecrawl.db").exists()
    bare(
        crawl,
        "crawl",
        start,
        "--store",
        crawl.out / "sitecrawl.db",
        "--throttle-milliseconds=0",
        expect=(0, 3),
    )
    bare(crawl, "crawl", start, "--throttle-milliseconds=0", expect=(0, 3))


def test_a_scrapy_setting_named_like_a_variable_is_an_option(website, tmp_path):
    crawl = Crawler(website, tmp_path / "out", str(tmp_path / "elsewhere.db"))
    website.publish(["/a"])
    settings = [f"-sSITECRAWL_STORE={crawl.store}", f"-sSITECRAWL_OUT={crawl.out}"]
    start = website.url("/sitemap.xml")
    run(
        [*SCRAPY, "sitemap", f"-aurl={start}", *settings, "-sSITECRAWL_TAGS=a,b"], env={"SITECRAWL_TAGS": "c"}
    )
    assert crawl.pages()["/a"]["tags"] == ["a", "b"]
    run(commands.sitecrawl("crawl", "--site", crawl.name, *settings))
    assert crawl.report()["run"] == 2


def test_excluded_pages_leave_everything_and_include_removes_nothing(website, crawl_each_store):
    crawl = crawl_each_store
    website.publish(["/a", "/b", "/c", "/internal/1", "/internal/2"])
    website["/c"] = html("Page /internal/2", head=canonical("/internal/2"))
    crawl()
    assert "/internal/1" in crawl.cli("search", "internal").stdout
    assert changes(crawl(include="/a")) == {"unchanged": 1, "stale": 3}
    assert changes(crawl(exclude="/internal/")) == {"new": 1, "removed": 2, "unchanged": 2}
    assert {each["reason"] for each in json_lines(crawl.cli("changes", "--diff").stdout)[1:]} == {"excluded"}
    crawl()
    assert crawl.listed() == list(crawl.pages()) == ["/a", "/b", "/c"]
    assert "/internal/1" not in crawl.cli("search", "internal").stdout
    assert changes(crawl(reset="exclude")) == {"new": 2, "removed": 1, "unchanged": 2}


def test_excluding_most_of_a_site_meets_the_guard(website, crawl):
    website.publish(["/a", *(f"/old/{number}" for number in range(12))])
    crawl()
    assert crawl(exclude="/old/", expect=3)["removalsHeldBack"] == 12
    assert len(crawl.listed()) == 13
    crawl(allow_mass_removal=True)
    assert crawl.listed() == ["/a"]


@pytest.mark.parametrize("narrower", [{"exclude": "/print"}, {"include": "/a,/b"}])
def test_an_unchecked_alias_stays_out_when_its_page_changes(website, crawl, narrower):
    website.publish(["/a", "/b", "/print"])
    website["/print"] = website.routes["/a"]
    crawl()
    website["/a"] = html("Edited")
    for _ in range(2):
        crawl(**narrower)
        assert crawl.listed() == ["/a", "/b"]


def test_each_start_keeps_its_own_options_and_pages(website, crawl):
    website.publish(["/staff"], at="/internal.xml")
    website.publish(["/news"], at="/public.xml")
    website.robots("".join(f"Sitemap: {website.origin}/{name}.xml\n" for name in ("internal", "public")))
    crawl("/internal.xml", tags="internal", exclude="/news")
    assert crawl("/public.xml", tags="public")["carriedOver"] == {}
    for start, path in (("/internal.xml", "/staff"), ("/public.xml", "/news")):
        assert changes(crawl(start)) == {"unchanged": 2}
        assert website.fetched() == [path]
    assert {path: page["tags"] for path, page in crawl.pages().items()} == {
        "/news": ["public"],
        "/staff": ["internal"],
    }


def test_a_site_file_takes_back_what_it_gave_and_moves_its_site(website, other_website, crawl, tmp_path):
    def crawl_as(server, spec=(), **options):
        document = {"metadata": {"name": "docs"}, "spec": {"url": server.url("/sitemap.xml"), **dict(spec)}}
        (tmp_path / "docs.json").write_text(json.dumps(document))
        return crawl(tmp_path / "docs.json", **options)

    crawl.name, paths = "docs", ["/a", "/b", "/c"]
    website.publish(paths)
    other_website.publish(paths)
    crawl_as(website, {"tags": ["from the file"]}, metadata="team=web")
    assert "site file docs.json" in crawl.cli("sites").stdout
    assert crawl(site="docs")["carriedOver"].keys() == {"tags", "metadata"}
    assert crawl_as(website)["carriedOver"] == {"metadata": {"team": "web"}}
    assert crawl.pages()["/a"]["tags"] == []

    assert crawl_as(other_website, expect=3)["removalsHeldBack"] == 3
    assert crawl_as(other_website, allow_mass_removal=True)["carriedOver"] == {"metadata": {"team": "web"}}
    assert crawl.listed() == list(crawl.pages()) == [other_website.url(path) for path in paths]


def sign_in(request):
    sent = request.rfile.read(int(request.headers["Content-Length"] or 0))
    return "Welcome" if sent else '<form><input type="password" name="key">'


@pytest.mark.parametrize("seed", range(4))
def test_a_rerun_without_any_of_the_lasting_options_changes_nothing(website, crawl, azure, tmp_path, seed):
    website.publish(["/a", "/hidden", "/forbidden", "/internal", "/manual.pdf", "/plans"], at="/child.xml")
    website.index(["/child.xml"])
    website.robots("User-agent: *\nDisallow: /forbidden\n\nUser-agent: ourbot\nDisallow: /none")
    website["/a"] = html("A", 'Text. <a href="/linked">More</a></p><aside>Aside</aside><p class=ad>Advert')
    website.routes |= {"/linked": html("Linked"), "/hidden": html("Hidden", head=NOINDEX)}
    website.routes |= {"/manual.pdf": MANUAL, "/plans": members_only}
    alone = """allowed_hosts=127.0.0.1 exclude=/internal max_depth=1 follow_links=true max_link_depth=3
        respect_robots_txt=false respect_noindex=false user_agent=ourbot/1 max_sitemap_bytes=99999
        max_page_bytes=99999 documents=true max_document_bytes=99999 render=never keep_selectors=body
        remove_selectors=.ad document_id_prefix=docs tags=a,b metadata=team=web chunk_characters=200
        public_base_url=https://example.com login_hosts=localhost fields=heading=h1"""
    (cookies := tmp_path / "cookies.txt").write_text("127.0.0.1\tFALSE\t/\tFALSE\t0\tsession\t1")
    website["/login"] = sign_in
    form = '{"url": "/login", "fields": {"key": "1"}}'
    prefixes = {"embeddings_query_prefix": "query: ", "embeddings_document_prefix": "passage: "}
    groups = [  # those of a group work only together
        *(dict([pair.split("=", 1)]) for pair in alone.split()),
        {"http_auth": "ann:1", "http_headers": "X-Key: 1", "cookies_file": cookies, "login": form},
        {"azure_search_endpoint": azure.endpoint, "azure_search_index": "ours", "azure_search_key": KEY},
        {name: value for name, value in azure.options(vectors=True).items() if "embed" in name} | prefixes,
    ]
    lasting = {name for name, lasts in LASTS.items() if lasts is not Lasts.RUN}
    assert lasting == {name for group in groups for name in group} | {"search_url"}  # which has a test above
    chance, start = random.Random(seed), website.url("/sitemap.xml")
    chosen = {name: value for group in groups if chance.random() < 0.7 for name, value in group.items()}
    crawl.name = "docs"
    crawl(site="docs", **chosen)

    def by_command(options):
        crawl(site="docs", expect=(0, 2), **options)
        return crawl.last.returncode

    def by_scrapy(options):
        options |= {"url": start, "site": "docs", "out": crawl.out, "throttle_milliseconds": 0}
        arguments = (f"-a{name}={value}" for name, value in options.items())
        return run([*SCRAPY, "sitemap", *arguments], expect=(0, 2)).returncode

    def by_python(options):
        try:
            return (
                sitecrawl.Site("docs", out=crawl.out)
                .crawl(start, throttle_milliseconds=0, **options)
                .exit_code
            )
        except UsageError:
            return 2

    def outputs():
        chunks = list(sitecrawl.Site("docs", out=crawl.out).chunks())
        return (
            crawl.pages(),
            chunks,
            azure.documents("ours"),
            azure.writes,
            len(azure.embedded),
            crawl.sitemap(),
        )

    before, secrets = outputs(), {name for name in chosen if OPTIONS[name].exclude}
    for way in (by_command, by_scrapy, by_python):
        for share_of_secrets in (1, 0.5):
            kept = {
                name for name in chosen if chance.random() < (share_of_secrets if name in secrets else 0.4)
            }
            website.hits.clear()
            assert way({name: chosen[name] for name in kept}) == (0 if secrets <= kept else 2)
            assert bool(website.hits) == (secrets <= kept)
            assert outputs() == before
