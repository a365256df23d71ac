"""Runs the commands of the examples in deploy/, with their paths moved into a temporary folder."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from tests.website import ROOT, Reply, run


@pytest.fixture
def example(tmp_path, website):
    website.publish(["/a"])
    spec = {"url": website.url("/sitemap.xml"), "throttleMilliseconds": 0}
    (tmp_path / "example.yaml").write_text(json.dumps({"metadata": {"name": "example"}, "spec": spec}))

    def read(name):
        text = (ROOT / "deploy" / name).read_text()
        text = text.replace("/opt/sitecrawl/.venv/bin", str(Path(sys.executable).parent))
        return re.sub("/etc/sitecrawl|/var/lib/sitecrawl", str(tmp_path), text)

    return read


def test_the_cron_line_prints_only_when_a_run_is_not_clean(example, website, tmp_path):
    (command,) = re.findall(r"(?m)^(?:[\d*]+ ){5}sitecrawl ([^%\n]+)\n", example("sitecrawl.cron"))

    done = run(["sh", "-c", command])
    assert done.stdout + done.stderr == ""
    assert website.url("/a") in (tmp_path / "example/current/sitemap.xml").read_text()

    website["/sitemap.xml"] = Reply(status=404)
    assert "no sitemap could be read" in run(["sh", "-c", command]).stdout


def test_the_service_runs_a_crawl(example, website, tmp_path):
    (command,) = re.findall("(?m)^ExecStart=(.*)", example("sitecrawl@.service"))

    run(shlex.split(command.replace("%i", "example")))

    assert website.url("/a") in (tmp_path / "example/current/sitemap.xml").read_text()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_accepts_the_units(example, tmp_path):
    for kind in ("service", "timer"):
        (tmp_path / f"sitecrawl@example.{kind}").write_text(example(f"sitecrawl@.{kind}"))

    assert "sitecrawl" not in run(["systemd-analyze", "verify", *tmp_path.glob("sitecrawl@*")]).stderr
