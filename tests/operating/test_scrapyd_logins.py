"""One Scrapyd serves many sites, and its environment holds one site's password."""

import os
import sys

import httpx
import pytest

from tests.services import Service, free_port, wait_until
from tests.website import ROOT


@pytest.mark.parametrize("is_bound", [True, False])
def test_the_login_stays_with_its_site_or_the_job_is_refused(tmp_path, website, other_website, is_bound):
    website.publish(["/a"])
    port = free_port()
    (tmp_path / "scrapyd.conf").write_text(f"[scrapyd]\nhttp_port = {port}\npoll_interval = 0.1\n")
    (tmp_path / "scrapy.cfg").write_text("[settings]\nsitecrawl = sitecrawl.settings\n")
    env = {"PYTHONPATH": str(ROOT), "SITECRAWL_HTTP_AUTH": "ann:hunter2"}
    env["SITECRAWL_URL"] = other_website.origin if is_bound else ""

    with (
        Service([sys.executable, "-m", "scrapyd"], port, cwd=tmp_path, env=os.environ | env),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120) as http,
    ):
        job = {"project": "sitecrawl", "spider": "sitemap", "url": website.url("/sitemap.xml")}
        assert http.post("/schedule.json", data=job).json()["status"] == "ok"
        (finished,) = wait_until(lambda: http.get("/listjobs.json").json()["finished"], "the job", 120)
        log = http.get(finished["log_url"]).text

    assert ("Ingested 1 of 1" if is_bound else "SITECRAWL_HTTP_AUTH would go to every site") in log
    assert {"Authorization" in hit.headers for hit in website.hits} == ({False} if is_bound else set())
    assert "hunter2" not in log
