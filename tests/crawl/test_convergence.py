"""Whatever happened to a site and its crawls, one healthy run leaves what a fresh crawl would."""

import random

from tests.search.fake_azure import FakeAzure
from tests.website import Crawler, Reply, canonical, html, redirect

PATHS = [f"/p{n}" for n in range(16)]
CHILDREN = ["/a.xml", "/b.xml", "/c.xml"]


class ChangingSite:
    def __init__(self, website, seed):
        self.website, self.chance = website, random.Random(seed)
        self.pages = {path: self.text(path) for path in PATHS}
        self.child_of = {path: self.chance.choice(CHILDREN) for path in PATHS[:12]}
        self.heal()

    def text(self, title, head=""):
        parts = (
            f"<h2>Part {n}</h2><p>{self.chance.random()} {'word ' * 300}"
            for n in range(self.chance.randint(1, 3))
        )
        return html(title, "".join(parts), head)

    def change(self):
        path, other = self.chance.sample(PATHS, 2)
        match self.chance.choice(
            ["edit", "edit", "gone", "noindex", "copy", "redirect", "canonical", "move", "delist"]
        ):
            case "edit":
                self.pages[path] = self.text(path)
            case "gone":
                self.pages[path] = Reply(status=404)
            case "noindex":
                self.pages[path] = self.text(path, "<meta name=robots content=noindex>")
            case "copy" if isinstance(self.pages[other], str):
                self.pages[path] = self.pages[other]
            case "redirect" if path < other:  # so that there is no loop
                self.pages[path] = redirect(other)
            case "canonical":
                self.pages[path] = self.text(other, canonical(other))
            case "move":
                self.child_of[path] = self.chance.choice(CHILDREN)
            case "delist":
                self.child_of.pop(path, None)

    def heal(self):
        self.website.routes = dict(self.pages)
        for child in CHILDREN:
            self.website[f"/only{child[:2]}"] = html(child)
            self.website.sitemap(
                [f"/only{child[:2]}", *(p for p in PATHS if self.child_of.get(p) == child)], at=child
            )
        self.website.index(CHILDREN)

    def break_down(self):
        victims = self.chance.choice(
            [["/sitemap.xml"], ["/robots.txt"], PATHS, *([[*CHILDREN[:2], *PATHS[::2]]] * 2)]
        )
        for path in victims:
            self.website[path] = Reply(
                status=self.chance.choice([500] if path == "/robots.txt" else [500, 502, 403])
            )


def state(crawl, azure):
    pages = {path: page | {"change": "", "run": 0} for path, page in crawl.pages().items()}
    return pages, crawl.sitemap(), azure.documents()


def test_one_healthy_run_makes_everything_equal_a_fresh_crawl(website, crawl_each_store, tmp_path):
    crawl = crawl_each_store
    site = ChangingSite(website, seed=int(crawl.store.startswith("mongodb")))  # a history for each store
    with FakeAzure() as azure, FakeAzure() as fresh_azure:
        options = azure.options() | {"allow_mass_removal": True}
        crawl(**options)
        for _ in range(3):
            # An outage of a site that has not changed removes nothing.
            before = crawl.pages().keys()
            site.break_down()
            crawl(expect=(1, 3), **options)
            assert crawl.pages().keys() == before

            for trouble in site.chance.sample(["outage", "index", "cap"], 2):
                for _ in range(6):
                    site.change()
                site.heal()
                if trouble == "outage":
                    site.break_down()
                if trouble == "index":
                    azure.fail_items(400, lambda _: site.chance.random() < 0.5)
                crawl(expect=(0, 1, 3), **options, **({"max_pages": 5} if trouble == "cap" else {}))
                azure.heal()

            site.heal()
            crawl(**options)
            fresh = Crawler(website, tmp_path / f"fresh-{site.chance.random()}")
            fresh_azure.indexes.clear()
            fresh(**fresh_azure.options())
            assert state(crawl, azure) == state(fresh, fresh_azure)
