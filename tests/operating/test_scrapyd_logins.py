"""One Scrapyd serves many sites, and its environment holds one site's password."""

import json
import os
import sys

import httpx
import pytest

from tests.intranet import Intranet
from tests.services import Service, free_port, wait_until
from tests.website import ROOT


@pytest.mark.parametrize("is_bound", [True, False])
def test_the_login_stays_with_its_site_or_the_job_is_refused(tmp_path, website, other_website, is_bound):
    website.publish(["/a"])
    env = {"SITECRAWL_HTTP_AUTH": "ann:hunter2", "SITECRAWL_URL": other_website.origin if is_bound else ""}
    log = log_of_a_job(tmp_path, env, website.url("/sitemap.xml"))
    assert ("Ingested 1 of 1" if is_bound else "SITECRAWL_HTTP_AUTH would go to every site") in log
    assert {"Authorization" in hit.headers for hit in website.hits} == ({False} if is_bound else set())
    assert "hunter2" not in log


def test_a_job_signs_in_through_a_form(tmp_path, website):
    intranet = Intranet(website, pages=6, lasts=5)
    env = {"SITECRAWL_LOGIN": json.dumps(intranet.login()), "SITECRAWL_URL": website.origin}
    log = log_of_a_job(tmp_path, env | {"SITECRAWL_THROTTLE_MILLISECONDS": "0"}, website.origin)
    assert ("Ingested 7 of 7" in log, "battery" in log) == (True, False)


def log_of_a_job(tmp_path, env, url):
    port, env = free_port(), env | {"PYTHONPATH": str(ROOT)}
    (tmp_path / "scrapyd.conf").write_text(f"[scrapyd]\nhttp_port = {port}\npoll_interval = 0.1\n")
    (tmp_path / "scrapy.cfg").write_text("[settings]\nsitecrawl = sitecrawl.settings\n")
    with (
        Service([sys.executable, "-m", "scrapyd"], port, cwd=tmp_path, env=os.environ | env),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120) as http,
    ):
        job = {"project": "sitecrawl", "spider": "sitemap", "url": url}
        assert http.post("/schedule.json", data=job).json()["status"] == "ok"
        (finished,) = wait_until(lambda: http.get("/listjobs.json").json()["finished"], "the job", 120)
        return http.get(finished["log_url"]).text
