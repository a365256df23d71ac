"""The commands of the guide for pull requests, run as they stand."""

import subprocess

import yaml

from tests.builds.folder import links, prose
from tests.services import program
from tests.test_guides import Reader
from tests.website import html


def test_a_build_is_checked_in_each_pull_request(folder, website, tmp_path):
    reader = Reader(
        "pull-requests.md", tmp_path, {"https://example.com": website.origin, "example.com": website.host}
    )
    [workflow], (try_it, mend) = reader.blocks("yaml"), reader.blocks("sh")
    subprocess.run([program("actionlint"), "-"], input=workflow, text=True, check=True)
    job = yaml.safe_load(workflow)["jobs"]["links"]
    steps = {step["name"]: step["run"] for step in job["steps"] if "name" in step}

    def build(*names, more=""):
        pages = {f"{name}.html": html("Page", prose(name[-1])) for name in names}
        folder.write(pages | {"index.html": html("Home", links(*pages) + more)})

    build("a", "b")
    reader.type(try_it)
    reader.env |= job["env"]
    reader.type(steps["Record"])
    reader.type(steps["Check"])

    build("a", "b", more=links("a.html#nothing"))
    reader.type(steps["Check"], expect=5)

    build("a", "guide/b")
    reader.type(steps["Check"], expect=5)
    reader.type(mend)
    assert (folder.path / "_redirects").read_text() == "/b.html /guide/b.html 301\n"
    reader.type(steps["Check"])
    assert website.hits == []
