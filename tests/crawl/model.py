"""After any history of edits and faults, one healthy run ends where a fresh crawl would, or says why not.

`test_model.py` plays a few histories. For a long run over both stores and all refresh modes:

    ./run python -m tests.crawl.model 1000
"""

import itertools
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import sitecrawl
from tests import forking, services
from tests.website import ROOT, Crawler, Reply, Website, canonical, html, redirect

CHILDREN = ["/a.xml", "/b.xml"]
WORDS = ["amber", "birch", "cedar", "delta", "ember", "fjord", "grove", "heath"]
WORDS += ["islet", "jetty", "knoll", "larch", "marsh", "north", "oasis"]
CHANGES = ["edit", "edit", "add", "delete", "move", "redirect", "away", "canonical", "noindex"]
CHANGES += ["duplicate", "file", "robots", "list", "link", "unlink"]
FAULTS = ["kill", "kill", "late kill", "stop", "cap", "outage", "outage", "notice"]
REFRESH_MODES = ["conditional", "lastmod", "all"]


@dataclass
class Resource:
    kind: str = "page"  # or "file", "redirect"
    title: str = ""
    text: str = ""
    head: str = ""
    target: str = ""
    links: list = field(default_factory=list)
    day: int = 0


class ChangingSite:
    def __init__(self, website, chance):
        self.website, self.chance = website, chance
        self.names = (f"/{word}-{other}" for word, other in itertools.permutations(WORDS, 2))
        self.day = 0
        self.resources = {next(self.names): self.page() for _ in range(14)}
        paths = list(self.resources)
        self.child_of = {path: chance.choice(CHILDREN) for path in paths[:10]}
        self.home_links, self.forbidden = paths[8:12], set()
        for resource in self.resources.values():
            resource.links = chance.sample(paths, 2)
        self.heal()

    def page(self, head=""):
        words = self.chance.choices(WORDS, k=30)
        return Resource(title=" ".join(words[:4]), text=" ".join(words[4:]), head=head)

    def change(self):  # noqa: C901 (a case for each kind of change)
        path, other = self.chance.sample(sorted(self.resources), 2)
        old, new = self.resources[path], None
        match self.chance.choice(CHANGES):
            case "edit":
                new = self.page()
                new.links = old.links
            case "add":
                path, new = next(self.names), self.page()
                self.child_of[path] = self.chance.choice(CHILDREN)
            case "delete" if len(self.resources) > 8:
                del self.resources[path]
                if self.chance.random() < 0.5:
                    self.child_of.pop(path, None)
                self.day += 1
            case "move":
                self.resources[moved := next(self.names)] = old
                self.child_of[moved] = self.child_of.pop(path, CHILDREN[0])
                new = Resource("redirect", target=moved)
            case "redirect" if not self.leads_to(other, path):
                new = Resource("redirect", target=other)
            case "away":
                new = Resource("redirect", target=f"http://localhost:{self.website.server_port}/elsewhere")
            case "canonical":
                new = Resource(
                    title=self.resources[other].title, text=old.text or "more", head=canonical(other)
                )
            case "noindex":
                new = self.page("<meta name=robots content=noindex>")
                new.links = old.links
            case "duplicate" if self.resources[other].kind == "page":
                new = Resource(**vars(self.resources[other]))
            case "file":
                new = Resource("file")
            case "robots":
                self.forbidden ^= {path}
            case "list" if self.child_of.pop(path, None) is None:
                self.child_of[path] = self.chance.choice(CHILDREN)
            case "link":
                new = Resource(**vars(old) | {"links": [*old.links, other]})
            case "unlink":
                new = Resource(**vars(old) | {"links": old.links[1:]})
        if new:
            self.day += 1
            new.day, self.resources[path] = self.day, new

    def leads_to(self, path, end):
        while path != end and (resource := self.resources.get(path)) and resource.kind == "redirect":
            path = resource.target
        return path == end

    def heal(self):
        website = self.website
        website.routes = {path: reply(resource) for path, resource in self.resources.items()}
        website["/"] = reply(Resource(title="Home", text="Welcome to all.", links=self.home_links))
        website.robots("User-agent: *\n" + "".join(f"Disallow: {path}$\n" for path in sorted(self.forbidden)))
        for child in CHILDREN:
            website[anchor := f"/always-{child[1]}"] = html(f"Always in {child[1] * 3}")
            listed = [path for path, own in self.child_of.items() if own == child]
            website.sitemap(
                {anchor: {}} | {path: {"lastmod": self.date_of(path)} for path in listed}, at=child
            )
        website.index(CHILDREN)

    def date_of(self, path):
        day = self.resources[path].day if path in self.resources else self.day
        return f"2020-01-01T{day // 3600:02}:{day // 60 % 60:02}:{day % 60:02}Z"

    def break_down(self):
        pages = sorted(self.resources)
        victims = self.chance.choice(
            [["/sitemap.xml"], ["/robots.txt"], ["/"], pages, [CHILDREN[0], *pages[::2]], pages[::3]]
        )
        for path in victims:
            self.website[path] = Reply(
                status=self.chance.choice([500] if path == "/robots.txt" else [500, 502, 403])
            )

    def show_notice(self):
        for path in ["/", *self.resources]:
            self.website[path] = html("Zugriff verweigert", f"Ihre Kennung: {self.chance.getrandbits(64):x}.")


def reply(resource):
    if resource.kind == "file":
        return Reply(b"%PDF-1.4", content_type="application/pdf")
    if resource.kind == "redirect":
        return redirect(resource.target)
    menu = "".join(f'<a href="{link}">Next</a>' for link in resource.links)
    return html(resource.title, resource.text, resource.head) + f"<nav>{menu}</nav>"


class History:
    """One site, one store, and a mirror that knows only what `changes --since` tells it."""

    def __init__(self, website, folder, store, seed, **options):
        self.website, self.folder, self.options = website, folder, options
        self.chance = random.Random(seed)
        self.site = ChangingSite(website, self.chance)
        self.crawl = Crawler(website, folder / "out", store)
        self.mirror, self.mirrored_run = {}, 0
        self.log = []

    def play(self, faults):
        """Suffer some faults, with changes to the site between them, then recover and compare."""
        for _ in range(faults):
            for _ in range(self.chance.randint(0, 4)):
                self.site.change()
            self.site.heal()
            self.log.append(fault := self.chance.choice(FAULTS))
            self.suffer(fault)
        for _ in range(self.chance.randint(0, 2)):
            self.site.change()
        self.site.heal()
        self.recover()
        fresh = Crawler(self.website, Path(tempfile.mkdtemp(dir=self.folder)))
        fresh(**self.options)
        ours, expected = state(self.crawl), state(fresh)
        for part in expected:
            assert ours[part] == expected[part], (
                f"{part} after {self.log}: {difference(ours[part], expected[part])}"
            )
        assert self.mirror == {url: page["markdown"] for url, page in expected["pages"].items()}, self.log

    def suffer(self, fault):
        if fault == "outage" or (fault != "cap" and self.chance.random() < 0.3):
            self.site.break_down()
        if fault == "notice":
            self.site.show_notice()
        if fault in ("kill", "late kill", "stop"):
            self.interrupt(fault)
        else:
            cap = {"max_pages": self.chance.randint(1, 8)} if fault == "cap" else {}
            self.update_mirror(self.crawl(expect=(0, 1, 3), **self.options, **cap))

    def interrupt(self, fault):
        requests, pause = self.chance.randint(1, 14), self.chance.uniform(0, 0.06)
        hits, pace = self.website.hits, {"throttle_milliseconds": 0 if fault == "late kill" else 40}
        hits.clear()
        command = self.crawl.command(**self.options, **pace)
        with forking.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as process:
            services.wait_until(
                lambda: len(self.website.fetched()) >= requests or process.poll() is not None, "requests"
            )
            while fault == "late kill" and process.poll() is None and time.monotonic() - hits[-1].at < pause:
                time.sleep(0.002)  # the requests have ended, and the run is being settled
            process.terminate() if fault == "stop" else process.kill()
            messages = process.stderr.read()
        assert "Traceback" not in messages, messages

    def recover(self):
        """Run until a run has nothing to say, doing only what each one asks for."""
        asked_for = {}
        for _ in range(4):
            report = self.crawl(expect=(0, 3), **self.options, **asked_for)
            self.update_mirror(report)
            if report["exitCode"] == 3:
                assert report["removalsHeldBack"], (report["errors"], self.log)
                asked_for = {"allow_mass_removal": True}
            elif not report["waiting"]:
                self.log.append("healthy")
                return
            self.log.append("held back" if report["exitCode"] else "waiting")
        raise AssertionError(f"no end to {report['waiting']} after {self.log}")

    def update_mirror(self, report):
        if report["release"]:
            for change in reader(self.crawl).changes(since=self.mirrored_run):
                self.mirror.pop(change.url, None)
                if change.change != "removed":
                    self.mirror[change.url] = change.markdown
            self.mirrored_run = report["run"]


def reader(crawl):
    return sitecrawl.Site(crawl.name, out=crawl.out, store=crawl.store)


def state(crawl):
    site = reader(crawl)
    return {
        "pages": {page.url: page.as_dict() | {"change": "", "run": 0} for page in site.pages()},
        "outcomes": {path: reason.replace("unchanged", "stored") for path, reason in crawl.reasons().items()},
        "sitemap": dict.fromkeys(crawl.listed()),  # its dates are those of the changes that were seen
        "hits": {word: [hit.id for hit in site.search(word, limit=50)] for word in WORDS[:3]},
    }


def difference(ours, expected):
    return {
        key: (ours.get(key, "-"), expected.get(key, "-"))
        for key in {*ours, *expected}
        if ours.get(key, "-") != expected.get(key, "-")
    }


def main(faults, first_seed=0):
    counts = Counter()
    with tempfile.TemporaryDirectory() as name, services.mongod(name) as mongod:
        kinds = itertools.cycle(itertools.product([False, True], REFRESH_MODES, [False, True]))
        for seed, (is_mongodb, refresh, follow_links) in enumerate(
            itertools.islice(kinds, first_seed, None), first_seed
        ):
            if sum(counts[fault] for fault in set(FAULTS)) >= faults:
                break
            store = f"mongodb://127.0.0.1:{mongod.port}/model{seed}" if is_mongodb else None
            print(
                f"seed {seed}: {refresh}, links {follow_links}, {'MongoDB' if store else 'SQLite'}",
                flush=True,
            )
            with Website() as website, tempfile.TemporaryDirectory() as folder:
                history = History(
                    website, Path(folder), store, seed, refresh=refresh, follow_links=follow_links
                )
                for _ in range(4):
                    history.play(faults=5)
            counts.update(history.log)
    print(f"No difference: {dict(counts)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
