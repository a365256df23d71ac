"""Client-rendered pages, and a Chromium whose processes a test can see."""

import select

from tests.services import is_running, program
from tests.website import Reply

SHOW = "const show = (text) => { root.innerHTML = `<h1>App</h1><p>${text}</p>` };"
LOAD = "const load = (url) => fetch(url).then((answer) => answer.text()).then(show);"
# Makes 127.0.0.1 stand for the internet, and 127.0.0.2 for the private network.
TWO_NETWORKS = """
from sitecrawl.fetch import addresses
addresses.is_private = lambda address: address != "127.0.0.1"
"""


def shell(script, head=""):
    return f"<!doctype html>{head}<title>App</title><div id=root></div><script>{SHOW}{LOAD}{script}</script>"


def script(source):
    return Reply(source, content_type="text/javascript", headers={"Cache-Control": "max-age=600"})


def serve(website, pages):
    website.routes |= pages
    website.sitemap(list(pages))


def texts(crawl):
    return {path: page["markdown"].rpartition("\n\n")[2].strip() for path, page in crawl.pages().items()}


def headers_of(website, path):
    hits = [hit for hit in website.hits if hit.path == path]
    return [{name.lower(): value for name, value in hit.headers.items()} for hit in hits]


def was_contacted(listener):
    return bool(select.select([listener], [], [], 0)[0])


class Browser:
    """A script that notes its own process and the driver's, and then becomes Chromium."""

    def __init__(self, folder):
        self.path, self._log = folder / "browser", folder / "starts"
        chromium = program("chromium", "google-chrome", "chromium-browser")
        self.path.write_text(f'#!/bin/sh\necho $$ $PPID >> "{self._log}"\nexec "{chromium}" "$@"\n')
        self.path.chmod(0o755)
        self._log.touch()

    def starts(self):
        return [tuple(map(int, line.split())) for line in self._log.read_text().splitlines()]

    def is_gone(self):
        return not any(is_running(pid) for start in self.starts() for pid in start)
