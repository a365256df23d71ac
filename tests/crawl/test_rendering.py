"""Pages that need their scripts, through a real Chromium."""

import json
import os
import signal
import socket
import ssl
import subprocess
import threading
from base64 import b64encode
from tempfile import TemporaryDirectory

import pytest

from tests import forking
from tests.crawl.shells import TWO_NETWORKS, Browser, headers_of, script, serve, shell, texts, was_contacted
from tests.services import program, wait_until
from tests.website import ROOT, Crawler, Reply, Website, hang, html, redirect, run

JAPANESE = "日本語の文章です。これは文字コードの試験で、表示される内容は同じでなければなりません。"


@pytest.fixture
def browser(tmp_path):
    browser = Browser(tmp_path)
    yield browser
    wait_until(browser.is_gone, "the browser and its driver to end")


def test_a_static_site_starts_no_browser(website, crawl, browser):
    website.publish(["/a", "/b"])

    crawl(browser_path=browser.path, env={"PYTHONPROFILEIMPORTTIME": "1"})

    assert list(crawl.pages()) == ["/a", "/b"]
    assert browser.starts() == []
    assert "playwright" not in crawl.last.stderr


def test_client_rendered_pages_are_stored_and_their_static_neighbours_are_not_rendered(website, crawl):
    program("chromium", "google-chrome", "chromium-browser")
    ending = threading.Event()
    website["/app.js"] = script("const greeting = 'From the bundle.'")
    website["/api/slow"] = Reply("From a slow API.", delay=1)
    website["/api/flaky"] = [Reply(status=503), Reply("From the second try.", delay=1.5)]
    website["/api/poll"] = Reply("Polled.")
    website["/api/events"] = lambda _: ending.wait(60) and None
    website["/moved"] = shell("show('After the move.')")
    bundle = '<script src="/app.js"></script>'
    heavy = "<img src=/photo.png><video src=/film.mp4></video>"
    heavy += "<style>@font-face{font-family:f;src:url(/f.woff)}*{font-family:f}</style>"
    japanese = shell(f"show('{JAPANESE}')")
    serve(
        website,
        {
            "/bundle": shell(
                f"show(greeting); document.body.insertAdjacentHTML('afterbegin', `{heavy}`)", bundle
            ),
            "/timer": shell("setTimeout(() => show('After a timer.'), 1500)"),
            "/fetch": shell(
                "show('The frame of the page is there long before its content.'); load('/api/slow')"
            ),
            "/retries": shell(
                "show('The frame of the page is there long before its content.');"
                "fetch('/api/flaky').then(() => load('/api/flaky'))"
            ),
            "/sleeps": shell(  # as under Angular, its timers all look alike
                "show('The frame of the page is there long before its content.');"
                "const sleep = () => new Promise((wake) => setTimeout(wake, 1200));"
                "sleep().then(sleep).then(() => show('After two timers.'))"
            ),
            "/spinner": shell(
                "show('<i class=spinner></i>The frame of the page is there long before its content.');"
                "setTimeout(() => show('After the spinner.'), 3100)"
            ),
            "/static": html("Static", "Served whole.", head="<script>fetch('/ran')</script>"),
            "/polls": shell("setInterval(() => load('/api/poll'), 50); new EventSource('/api/events')"),
            "/history": shell("history.replaceState(0, '', '/other'); location.hash = 'x'; show('Stayed.')"),
            "/moves": shell("location.replace('/moved')"),
            "/component": shell(
                "root.attachShadow({mode: 'open'}).innerHTML = '<h1>App</h1><p>In the <slot></slot></p>';"
                "root.append('shadow.')"
            ),
            "/header": Reply(japanese.encode("shift_jis"), content_type="text/html; charset=Shift_JIS"),
            "/meta": Reply(
                shell(f"show('{JAPANESE}二')", "<meta charset=Shift_JIS>").encode("shift_jis"),
                content_type="text/html",
            ),
            "/undeclared": Reply(shell("show('Grüße aus Köln.')"), content_type="text/html"),
            "/form": shell(
                "show('Beside a form.');"
                "const names = 'childNodes nodeType matches appendChild assignedNodes shadowRoot'.split(' ');"
                "const fields = names.map((name) => `<input name=${name}>`).join('');"
                "root.insertAdjacentHTML('afterbegin', `<form name=implementation>${fields}</form>`)"
            ),
            "/cached": shell("show(greeting + ' Again.')", bundle),
        },
    )

    crawl(user_agent="tester/1.0", max_concurrency=4)
    ending.set()

    assert texts(crawl) == {
        "/bundle": "From the bundle.",
        "/cached": "From the bundle. Again.",
        "/form": "Beside a form.",
        "/timer": "After a timer.",
        "/fetch": "From a slow API.",
        "/retries": "From the second try.",
        "/sleeps": "After two timers.",
        "/spinner": "After the spinner.",
        "/static": "Served whole.",
        "/polls": "Polled.",
        "/history": "Stayed.",
        "/moved": "After the move.",
        "/component": "In the shadow.",
        "/header": JAPANESE,
        "/meta": f"{JAPANESE}二",
        "/undeclared": "Grüße aus Köln.",
    }
    requested = [hit.path for hit in website.hits]
    assert [requested.count(path) for path in ("/static", "/sitemap.xml", "/robots.txt")] == [1, 1, 1]
    assert not {"/ran", "/photo.png", "/film.mp4", "/f.woff", "/favicon.ico", "/other"} & set(requested)
    assert {each["user-agent"] for path in requested for each in headers_of(website, path)} == {"tester/1.0"}


def test_a_page_in_the_browser_has_the_shared_cookies_and_its_own(website, crawl, browser):
    website["/robots.txt"] = Reply("", content_type="text/plain", headers={"Set-Cookie": "session=1"})
    website["/app.js"] = script(
        "show(`${location.pathname} ${document.cookie.split('; ').sort()} ${localStorage.language}`);"
        "document.cookie = 'script=1'; document.cookie = 'session=2'; localStorage.language = 'de'"
    )
    app = shell("") + "<script src=/app.js></script>"
    # The second page is known only once the first has been rendered.
    link = "<script>root.insertAdjacentHTML('afterbegin', '<a href=/next>Next</a>')</script>"
    website["/door"], website["/next"] = Reply(app + link, headers={"Set-Cookie": "own=1"}), app
    website["/"] = lambda request: redirect(
        "/door", **({"Set-Cookie": "hop=1"} if request.command == "GET" else {})
    )
    website.sitemap(["/"])

    crawl(browser_path=browser.path, follow_links=True)

    assert texts(crawl) == {
        "/door": "/door hop=1,own=1,session=1 undefined",
        "/next": "/next session=2 undefined",
    }
    assert website.fetched().count("/app.js") == 1  # the cache is all that pages have in common


def test_pages_that_are_rendered_side_by_side_do_not_share_cookies(website, crawl, browser):
    both = threading.Barrier(2, timeout=60)
    meets = "document.cookie = '{0}=1'; fetch('/meet?{0}').then(() => show(document.cookie))"
    website["/meet?a"] = website["/meet?b"] = lambda _: str(both.wait())
    serve(website, {f"/{name}": shell(meets.format(name)) for name in "ab"})

    crawl(browser_path=browser.path, max_concurrency=2, fetch_timeout_seconds=90)

    assert texts(crawl) == {"/a": "a=1", "/b": "b=1"}


ROUTER = """
const pages = {
    '': 'Home, with <a href="#/guide">a guide</a> and <a href="#top">an anchor</a>.',
    '/guide': 'The guide, with <a href="#!/deep">more</a> and <a href="#/guide?id=setup">a section</a>.',
    '/deep': 'Deep down.',
    '/listed': 'In the sitemap alone.',
};
show(pages[location.hash.replace(/^#!?/, '').replace(/^\\/$|\\?.*/, '')]);
"""


def test_hash_routes_are_pages_of_their_own(website, crawl, browser):
    website["/"] = shell(ROUTER)
    website.sitemap(["/#/", "/#/listed"])

    crawl(browser_path=browser.path, follow_links=True)

    starts = {path: text.split()[:2] for path, text in texts(crawl).items()}
    assert starts == {
        "/": ["Home,", "with"],
        "/#/guide": ["The", "guide,"],
        "/#!/deep": ["Deep", "down."],
        "/#/listed": ["In", "the"],
    }
    assert sorted(crawl.listed()) == sorted(starts)


def test_without_a_reactor_a_shell_says_why_it_is_not_rendered(website, crawl):
    serve(website, {"/static": html("Static"), "/app": shell("show(1)")})

    report = crawl(expect=3, settings=["TWISTED_REACTOR_ENABLED=False"])

    assert crawl.reasons() == {"/static": "stored", "/app": "no_browser"}
    assert "TWISTED_REACTOR_ENABLED" in report["errors"][0]


def test_an_outage_is_retried_and_does_not_replace_good_content(website, crawl, browser):
    text, app = "All that the API has to say, which is much more than an apology.", shell("load('/api')")
    website.routes |= {"/api": text, "/tracker": Reply(status=500)}
    short = shell("fetch('/tracker'); show('Always short.')")
    serve(website, {"/app": [app, Reply(status=503), app], "/short": short})
    crawl(browser_path=browser.path, settings=[f"HTTPCACHE_DIR={crawl.out}/cache", "HTTPCACHE_ENABLED=1"])

    website["/api"] = Reply("Something broke.", 500)
    crawl(expect=3, browser_path=browser.path)

    assert crawl.reasons() == {"/app": "render_failed", "/short": "unchanged"}
    assert texts(crawl) == {"/app": text, "/short": "Always short."}


def test_without_a_browser_each_shell_says_how_to_get_one(website, crawl, tmp_path):
    serve(website, {"/static": html("Static")} | {f"/{number}": shell("show(1)") for number in range(50)})
    nowhere = {"PATH": str(tmp_path), "PLAYWRIGHT_BROWSERS_PATH": str(tmp_path)}

    report = crawl(expect=3, env=nowhere)

    assert list(crawl.pages()) == ["/static"]
    assert len(report["errors"]) == 50
    assert all("no_browser" in error and "playwright install chromium" in error for error in report["errors"])

    report = crawl(expect=3, browser_path=tmp_path / "typo")
    assert "typo is not an executable file" in report["errors"][0]


def test_the_rules_of_the_crawl_bind_the_browser(website, other_website, crawl, browser, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(TWO_NETWORKS)
    private = socket.create_server(("127.0.0.2", 0))
    inside = f"127.0.0.2:{private.getsockname()[1]}"
    website.robots("User-agent: *\nDisallow: /secret")
    website["/to-secret"] = redirect("/secret/hop")
    website["/to-inside"] = redirect(f"http://{inside}/hop")
    website["/to-partner"] = redirect(other_website.url("/api"))
    website["/worker.js"] = script(
        f"Promise.allSettled([fetch('http://{inside}/'), fetch('/secret/worker')]).then(() => postMessage(0))"
    )
    other_website["/api"] = Reply("From a partner.", headers={"Access-Control-Allow-Origin": "*"})
    website["/api"] = Reply("From the site.")
    website["/door"] = shell("load('/api')")
    serve(
        website,
        {
            "/inside": shell(
                f"""Promise.allSettled([
                    fetch('http://{inside}/'), fetch('https://{inside}/'), fetch('/to-inside'),
                    new Promise((done) => {{ new WebSocket('ws://{inside}/').onclose = done }}),
                    new Promise((done) => {{ new Worker('/worker.js').onmessage = done }}),
                    fetch('/to-secret'), window.open('/secret/popup'),
                ]).then(() => show('Tried them all.'))"""
            ),
            "/goes-abroad": shell(f"location = '{other_website.url('/page')}'"),
            "/goes-secret": shell("location = '/to-secret'"),
            "/goes-missing": shell("location = '/missing'"),
            "/needs-secret": shell("load('/secret/api')"),
            "/partner": shell("load('/to-partner')"),
            "/entrance": redirect("/door", **{"Set-Cookie": "visit=1; Path=/"}),
        },
    )

    with private:
        report = crawl(
            expect=3,
            env={
                "PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}",
                "SITECRAWL_URL": website.origin,
                "SITECRAWL_HTTP_AUTH": "me:secret",
                "SITECRAWL_HTTP_HEADERS": json.dumps({"X-Key": "k", "Cookie": "me=1"}),
            },
            browser_path=browser.path,
        )
        assert not was_contacted(private)

    assert crawl.reasons() == {
        "/inside": "stored",
        "/goes-abroad": "host",
        "/goes-secret": "robots_txt",
        "/goes-missing": "not_found",
        "/needs-secret": "empty_shell",
        "/partner": "stored",
        "/entrance": "redirected",
    }
    assert texts(crawl) == {
        "/inside": "Tried them all.",
        "/partner": "From a partner.",
        "/door": "From the site.",
    }
    assert f"robots.txt forbids {website.url('/secret/api')}" in "".join(report["errors"])
    assert not [path for path in website.fetched() if path.startswith("/secret")]
    assert other_website.fetched() == ["/api"]
    assert not {"authorization", "x-key"} & set(headers_of(other_website, "/api")[0])
    (own,) = headers_of(website, "/api")
    assert (own["authorization"], own["x-key"]) == ("Basic bWU6c2VjcmV0", "k")
    assert own["cookie"] == "me=1; visit=1"


def test_a_page_that_waited_for_a_tab_still_waits_for_its_hosts_turn(website, crawl, browser):
    busy = Reply(status=429, headers={"Retry-After": "2"})
    serve(website, {"/a": [shell("show(1)"), busy], "/b": [shell("show(2)"), busy]})

    crawl(
        expect=3, browser_path=browser.path, settings=["PLAYWRIGHT_MAX_PAGES_PER_CONTEXT=1", "RETRY_TIMES=0"]
    )

    first, second = (hit.at for hit in website.hits if hit.status == 429)
    assert second - first >= 2


def test_a_navigation_to_a_private_address_is_refused(website, crawl, browser, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(TWO_NETWORKS)
    with socket.create_server(("127.0.0.2", 0)) as private:
        serve(website, {"/": shell(f"location = 'http://127.0.0.2:{private.getsockname()[1]}/'")})
        crawl(
            expect=3,
            env={"PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}"},
            allowed_hosts="127.0.0.1,127.0.0.2",
            respect_robots_txt=False,  # or the request for that file would be the one refused
            browser_path=browser.path,
        )
        assert not was_contacted(private)

    assert crawl.reasons() == {"/": "private_address"}


def test_pages_past_a_limit_do_not_hold_up_the_next(website, crawl, browser):
    serve(
        website,
        {
            "/1-endless": shell("for (;;);"),
            "/2-huge": shell("show('word '.repeat(50000))"),
            "/3-blank": shell("location = 'about:blank'"),
            "/4-fine": shell("show('Still working.')"),
        },
    )

    crawl(
        expect=3,
        browser_path=browser.path,
        fetch_timeout_seconds=10,
        max_page_bytes=100_000,
        settings=["PLAYWRIGHT_MAX_PAGES_PER_CONTEXT=1"],
    )

    assert list(crawl.reasons().values()) == ["timeout", "too_large", "render_failed", "stored"]
    assert len(browser.starts()) == 1


def test_a_page_survives_the_death_of_the_browser_and_of_the_driver(website, crawl, browser):
    def killing(index):
        return [lambda _: os.kill(browser.starts()[-1][index], signal.SIGKILL), Reply(f"Survived {index}.")]

    website["/api/0"], website["/api/1"] = killing(0), killing(1)
    serve(website, {f"/{index}": shell(f"load('/api/{index}')") for index in (0, 1)})

    with TemporaryDirectory(ignore_cleanup_errors=True) as profiles:  # the killed leave theirs behind
        crawl(
            browser_path=browser.path,
            env={"TMPDIR": profiles},
            settings=["PLAYWRIGHT_MAX_PAGES_PER_CONTEXT=1"],
        )

    assert texts(crawl) == {"/0": "Survived 0.", "/1": "Survived 1."}
    assert len(browser.starts()) == 3


@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_a_signal_ends_the_rendering_and_the_browser(website, crawl, browser, send, number):
    serve(
        website,
        {
            "/": shell(
                "const ping = new XMLHttpRequest; ping.open('GET', '/ran', false); ping.send(); for (;;);"
            )
        },
    )
    command = crawl.command(browser_path=browser.path, fetch_timeout_seconds=600)
    process = forking.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True, start_new_session=True)
    try:
        wait_until(lambda: "/ran" in website.fetched(), "the script to run")
        send(process.pid, number)
        errors = process.communicate(timeout=60)[1]
    finally:
        process.kill()

    assert "Traceback" not in errors
    assert len(browser.starts()) == 1
    assert browser.is_gone()


def test_https_and_the_users_own_playwright_settings_and_proxy(other_website, browser, tmp_path):
    key = tmp_path / "key.pem"
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    run([program("openssl"), *request, "-keyout", key, "-out", tmp_path / "cert.pem"])
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", key)
    proxy = other_website  # it answers for itself: a proxy is asked for a whole URL
    api = f"http://localhost:{proxy.server_port}/api"
    proxy[api] = Reply("Through the proxy", headers={"Access-Control-Allow-Origin": "*"})
    launch = {
        "executable_path": str(browser.path),
        "proxy": {"server": proxy.origin, "username": "me", "password": "p@ss", "bypass": "127.0.0.1"},
    }
    settings = {
        "DOWNLOAD_VERIFY_CERTIFICATES": "False",
        "PLAYWRIGHT_LAUNCH_OPTIONS": json.dumps(launch),
        "PLAYWRIGHT_CONTEXTS": json.dumps({"default": {"locale": "de-CH"}}),
        "PLAYWRIGHT_ABORT_REQUEST": f"{__name__}.is_tracker",
    }
    with Website(tls) as website, socket.create_server(("127.0.0.1", 0)) as way_out:
        fetches = f"fetch('/tracker'); fetch('{api}').then((answer) => answer.text())"
        adds = "(text) => words.append(` ${text}, in ${navigator.language}.`)"
        head = f"<script>{fetches}.then({adds})</script>"
        serve(website, {"/": html("Whole", "<span id=words>Served whole.</span>", head)})
        crawl = Crawler(website, tmp_path / "out")
        env = {"https_proxy": f"http://127.0.0.1:{way_out.getsockname()[1]}", "no_proxy": "127.0.0.1"}

        crawl(render="always", env=env, settings=[f"{name}={value}" for name, value in settings.items()])

        assert not was_contacted(way_out)  # Chromium would send its own traffic there

    assert texts(crawl) == {"/": "Served whole. Through the proxy, in de-CH."}
    assert "/tracker" not in website.fetched()
    assert proxy.fetched() == [api]
    assert headers_of(proxy, api)[0]["proxy-authorization"] == f"Basic {b64encode(b'me:p@ss').decode()}"
    assert len(browser.starts()) == 1


def is_tracker(request):
    return request.url.endswith("/tracker")


def test_a_frame_whose_data_is_late_does_not_overwrite_the_article(website, crawl, browser):
    frame = "show('Welcome to the magazine, with all that is new in tea and coffee.'); load('/api')"
    serve(website, {"/article": shell(frame)})
    website["/api"] = Reply(
        text := "Oolong is a tea that is withered in the sun, and then partly oxidised. " * 3
    )
    crawl(browser_path=browser.path)
    website["/api"] = hang
    crawl(expect=3, browser_path=browser.path, fetch_timeout_seconds=10)
    assert (crawl.reasons(), texts(crawl)) == ({"/article": "render_failed"}, {"/article": text.strip()})


def test_a_first_visit_stores_no_frame_or_error_message_but_every_whole_page(
    website, other_website, crawl, browser
):
    frame = "show('Welcome to the magazine, with all that is new in tea and coffee.');"
    article = ("Oolong is a tea that is withered in the sun, and then partly oxidised. " * 3).strip()
    website.routes |= {"/open": hang, "/poll": hang, "/down": Reply("Something broke.", 503), "/user": "Me."}
    website["/late"], other_website["/down"] = Reply(article, delay=7), Reply(status=502)
    lacking = {
        "/frame": f"{frame} load('/open')",
        "/message": "load('/down')",
        "/gateway": f"{frame} load('{other_website.url('/down')}')",
        "/spinner": "load('/user').then(() => { show('<i class=spinner></i>Hello, me.'); load('/open?2') })",
        "/apology": "load('/user').then(() => fetch('/down')).then(() => show('Sorry, it went wrong.'))",
    }
    whole = {
        "/slow": f"{frame} load('/late')",
        "/long": f"show('{article} Long.'); load('/open?3'); fetch('/down')",
        "/loaded": "load('/user').then(() => load('/open?4'))",
        "/short": "show('Always short.'); load('/poll')",
    }
    website.routes |= {f"/open?{number}": hang for number in (2, 3, 4)}
    serve(website, {path: shell(source) for path, source in (lacking | whole).items()})

    report = crawl(expect=3, browser_path=browser.path, fetch_timeout_seconds=20, max_concurrency=4)

    assert crawl.reasons() == dict.fromkeys(lacking, "render_failed") | dict.fromkeys(whole, "stored")
    assert texts(crawl)["/slow"] == article
    assert f"{website.url('/down')} gave 503" in "".join(report["errors"])


def test_a_list_of_links_is_a_page_if_its_scripts_have_nothing_to_add(website, crawl, browser):
    hub = "<h1>{}</h1><ul><li><a href=/tea>Tea</a></ul><div id=gallery></div><script src={}></script>"
    website["/gallery.js"] = script("")
    serve(website, {"/hub": hub.format("Albums", "/gallery.js"), "/broken": hub.format("Films", "/gone.js")})
    crawl(expect=3, browser_path=browser.path)
    assert crawl.reasons() == {"/hub": "stored", "/broken": "empty_shell"}


def test_the_sandbox_is_tried_first_and_its_lack_is_told(website, crawl, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import os\nos.geteuid = lambda: 1000")  # if we are root
    chromium, starts = tmp_path / "chromium", tmp_path / "starts"
    chromium.write_text(  # as in a container, it finds no sandbox
        f'#!/bin/sh\necho "$@" >> "{starts}"\nexec "{program("chromium", "google-chrome")}" '
        '--disable-namespace-sandbox --disable-setuid-sandbox "$@"\n'
    )
    chromium.chmod(0o755)
    serve(website, {"/": shell("show('Rendered.')")})
    options = {"browser_path": chromium, "env": {"PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}"}}

    crawl(**options)

    assert ["--no-sandbox" in start for start in starts.read_text().splitlines()] == [False, True]
    assert texts(crawl) == {"/": "Rendered."}
    assert crawl.last.stderr.count("no sandbox: allow it user namespaces") == 1

    report = crawl(expect=3, settings=['PLAYWRIGHT_LAUNCH_OPTIONS={"chromium_sandbox": true}'], **options)
    assert "no sandbox: allow it user namespaces" in report["errors"][0]
