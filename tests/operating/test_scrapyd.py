import os
import shutil
import sys
import zipfile

import httpx

from tests.operating.test_telemetry import TRACE, TRACEPARENT, spans_of
from tests.services import Service, free_port, wait_until
from tests.website import ROOT, Crawler, json_lines, run


def test_a_deployed_egg_crawls_into_mongodb(tmp_path, website, mongodb_uri, receiver):
    paths = website.publish([f"/{n:02}" for n in range(35)])  # enough for extraction in other processes
    crawl, port = Crawler(website, tmp_path / "out", mongodb_uri), free_port()
    checkout, home = tmp_path / "checkout", tmp_path / "scrapyd"
    for folder in ("sitecrawl", "deploy"):
        shutil.copytree(ROOT / folder, checkout / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.py", "pyproject.toml", "scrapy.cfg"):
        (checkout / name).write_text((ROOT / name).read_text().replace("localhost:6800", f"127.0.0.1:{port}"))
    with (checkout / "sitecrawl/version.py").open("a") as file:
        file.write('__version__ = "9.9"\n')
    sources = {
        path.relative_to(checkout).as_posix() for path in checkout.glob("sitecrawl/**/*") if path.is_file()
    }
    home.mkdir()
    (home / "scrapyd.conf").write_text(f"[scrapyd]\nhttp_port = {port}\npoll_interval = 0.1\nmax_proc = 1\n")
    env = {
        "PYTHONPATH": str(ROOT),  # an installed sitecrawl, which must not run in the egg's place
        "SITECRAWL_STORE": mongodb_uri,
        "OTEL_EXPORTER_OTLP_ENDPOINT": receiver.origin,
    }

    with (
        Service([sys.executable, "-m", "scrapyd"], port, cwd=home, env=os.environ | env),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as http,
    ):
        deployed = run([sys.executable, "-m", "scrapyd_client.deploy"], cwd=checkout)
        assert '"status": "ok"' in deployed.stdout
        job = {"project": "sitecrawl", "spider": "sitemap", "out": str(crawl.out), "throttle_milliseconds": 0}
        job |= {"url": website.url("/sitemap.xml"), "tags": "docs,public", "metadata": '{"team": "web"}'}
        job |= {"exclude": "/00", "respect_robots_txt": "false", "setting": f"TRACEPARENT={TRACEPARENT}"}
        http.post("/schedule.json", data=job)
        (finished,) = wait_until(lambda: http.get("/listjobs.json").json()["finished"], "the job", 120)
        log = http.get(finished["log_url"]).text

    assert "Ingested 34 of 34 sitemap URLs." in log
    pages = crawl.pages()
    assert list(pages) == crawl.listed() == paths[1:]
    assert "All that there is to say about Page /34." in pages["/34"]["markdown"]
    assert (pages["/34"]["tags"], pages["/34"]["metadata"]) == (["docs", "public"], {"team": "web"})
    assert (crawl.out / crawl.name / "report.html").exists()
    assert [run["result"] for run in json_lines(crawl.cli("runs", "--json").stdout)] == ["ok"]
    assert {hit.headers["User-Agent"] for hit in website.hits} == {"sitecrawl/9.9"}
    assert [span.trace_id.hex() for span in spans_of(receiver)] == [TRACE] * 36
    with zipfile.ZipFile(next(home.glob("eggs/*/*.egg"))) as egg:
        assert sources <= set(egg.namelist())
    assert {path.name for path in checkout.iterdir() if path.is_dir()} == {"sitecrawl", "deploy"}
