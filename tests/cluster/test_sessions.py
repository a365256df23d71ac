"""A worker signs in with the login that it holds for a site."""

import json

from tests.cluster.machines import report_of
from tests.intranet import Intranet


def test_a_worker_signs_in_and_does_so_again(cluster, website):
    intranet = Intranet(website, pages=20, lasts=8)
    cluster.start(env={"SITECRAWL_URL": website.origin, "SITECRAWL_LOGIN": json.dumps(intranet.login())})
    report = report_of(cluster.submit(website, "/"))
    assert (report["exitCode"], report["totalIngested"], report["private"]) == (0, 21, True)
    assert "battery" not in cluster.workers[0].log()

    intranet.password, intranet.attempts = "new", []
    assert report_of(cluster.submit(website, "/"))["exitCode"] == 1
    assert len(intranet.attempts) == 1
