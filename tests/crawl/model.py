"""A site that changes and breaks, with its own account of which pages it has.

No fault that lasts under three runs costs a page, and three healthy runs reach the truth. `test_model.py`
plays a few histories. For a long run over both stores and all refresh modes:

    ./run python -m tests.crawl.model 1000
"""

import itertools
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import sitecrawl
from tests import forking, services
from tests.website import ROOT, Crawler, Reply, Website, canonical, html, redirect

CHILDREN = ["/a.xml", "/b.xml"]
WORDS = ["amber", "birch", "cedar", "delta", "ember", "fjord", "grove", "heath"]
WORDS += ["islet", "jetty", "knoll", "larch", "marsh", "north", "oasis"]
CHANGES = ["edit", "edit", "add", "delete", "move", "redirect", "away", "canonical", "noindex"]
CHANGES += ["duplicate", "file", "robots", "list", "link", "unlink"]
PASSING = ["notice", "login wall", "detour", "error page"]
FAULTS = ["kill", "kill", "late kill", "stop", "cap", "outage", "outage", *PASSING]
LOGIN = html("Sign in", "Who are you?") + "<form><input type=password></form>"
PHP_ERROR = "<b>Fatal error</b>: Out of memory in /var/www/index.php on line <b>7</b>"
REFRESH_MODES = ["conditional", "lastmod", "all"]


@dataclass
class Resource:
    kind: str = "page"  # or "file", "redirect"
    title: str = ""
    text: str = ""
    head: str = ""
    target: str = ""  # of a redirect, or of a page's canonical link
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
            case "canonical" if self.resources[other].kind == "page":
                new = replace(self.resources[other], head=canonical(other), target=other, links=[])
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

    def end_of(self, path):
        while (resource := self.resources.get(path)) and resource.kind == "redirect":
            path = resource.target
        return path

    def heal(self):
        website = self.website
        website.routes = {path: reply(resource) for path, resource in self.resources.items()}
        website["/"] = reply(Resource(title="Home", text="Welcome to all.", links=self.home_links))
        website.robots("User-agent: *\n" + "".join(f"Disallow: {path}$\n" for path in sorted(self.forbidden)))
        for child in CHILDREN:
            website[anchor := f"/always-{child[1]}"] = html(f"Always in {child[1] * 3}", "Always.")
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

    def stand_in(self, fault, known):
        """Some URLs answer with something else. Nothing can tell a new URL's detour from its real answer."""
        self.website.routes |= {"/login": LOGIN, "/oops": html("Oops", "That went wrong.")}
        answers = {
            "login wall": [LOGIN, redirect("/login", 302)],
            "detour": [redirect(path, 302) for path in ("/oops", "/", "/nothing", "http://localhost:1/")],
            "error page": [PHP_ERROR, html("Internal Server Error"), html("Page not found", "No such page.")],
        }[fault]
        paths = sorted(path for path in ["/", *self.resources] if fault != "detour" or path in known)
        for path in self.chance.sample(paths, self.chance.randint(0, len(paths) // 2)):
            if (answer := self.chance.choice(answers)) != redirect(path, 302):
                self.website[path] = answer

    def truth(self, follows_links):
        """Each text that the site has, with the paths of which one is to stand for it. And its files."""
        resources = self.resources | {
            "/": Resource(title="Home", text="Welcome to all.", links=self.home_links)
        }
        queue, met = [(path, True) for path in [*self.child_of, *["/"] * follows_links]], set()
        texts, files, copies = defaultdict(set), set(), defaultdict(set)
        for path, counts in queue:  # the target of a canonical counts only as a copy, but it does lead on
            if (path, counts) in met or path in self.forbidden or not (resource := resources.get(path)):
                continue
            met.add((path, counts))
            queue.append((resource.target, counts and resource.kind == "redirect"))
            queue += [(link, True) for link in resource.links if follows_links]
            if resource.kind == "file" and counts:
                files.add(path)
            elif resource.kind == "page" and "noindex" not in resource.head:
                (texts if counts else copies)[f"# {resource.title}\n\n{resource.text}"].add(path)
        for name in "ab":
            texts[f"# Always in {name * 3}\n\nAlways."].add(f"/always-{name}")
        return {text: paths | copies[text] for text, paths in texts.items()}, files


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
        self.website, self.options = website, options
        self.chance = random.Random(seed)
        self.site = ChangingSite(website, self.chance)
        self.crawl = Crawler(website, folder / "out", store)
        self.mirror, self.mirrored_run = {}, 0
        self.log = []

    def play(self, faults):
        """Suffer some faults, with changes to the site between them, and then recover."""
        nights = Counter()  # of each fault since the last recovery
        for number in range(faults):
            for _ in range(self.chance.randint(0, 4) if number else 0):
                self.site.change()
            self.log.append(fault := self.chance.choice([each for each in FAULTS if nights[each] < 2]))
            before = self.mirrored()  # a killed run may have stored more, which nobody has seen
            self.site.heal()
            self.break_site(fault)
            for _ in range(self.chance.randint(1, 2 - nights[fault]) if fault in PASSING else 1):
                nights[fault] += 1
                self.suffer(fault)
                self.check_nothing_is_lost(before, is_unchanged=not number)
        for _ in range(self.chance.randint(0, 2)):
            self.site.change()
        self.site.heal()
        self.recover()

    def texts(self):
        return {path: page["markdown"].strip() for path, page in self.crawl.pages().items()}

    def mirrored(self):
        return {self.website.path(url): text.strip() for url, text in self.mirror.items()}

    def check_nothing_is_lost(self, before, is_unchanged):
        now, (texts, _) = self.texts(), self.site.truth(self.options["follow_links"])
        if is_unchanged:
            assert now == before, (difference(now, before), self.log)
        for text, (path, *copies) in texts.items():
            # A change may have left it a copy of a page that could not be checked, or taken a link away.
            if path in before and path in self.site.child_of and before[path] == text and not copies:
                assert text in now.values(), (path, self.log)

    def break_site(self, fault):
        if fault == "notice":
            self.site.show_notice()
        elif fault in PASSING:
            pages = self.crawl.pages()
            aliases = (self.website.path(url) for page in pages.values() for url in page["aliases"])
            self.site.stand_in(fault, {*pages, *aliases})
        elif fault == "outage" or (fault != "cap" and self.chance.random() < 0.3):
            self.site.break_down()

    def suffer(self, fault):
        if fault in ("kill", "late kill", "stop"):
            self.interrupt(fault)
        else:
            cap = {"max_pages": self.chance.randint(1, 8)} if fault == "cap" else {}
            # A resumed run may ask under three pages, and then a notice is an edit. Another option begins
            # anew.
            anew = {"recency_half_life_days": 31} if fault == "notice" else {}
            self.update_mirror(self.crawl(expect=(0, 1, 3), **self.options, **cap, **anew))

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
        """Run until a run has nothing to say, doing only what each one asks for. That must be the truth."""
        asked_for = {}
        for _ in range(3):
            report = self.crawl(expect=(0, 3), **self.options, **asked_for)
            self.update_mirror(report)
            asked_for = {"allow_mass_removal": True} if report["removalsHeldBack"] else {}
            self.log.append("held back" if asked_for else "waiting" if report["waiting"] else "healthy")
            if self.log[-1] == "healthy":
                break
        assert (self.log[-1], report["exitCode"]) == ("healthy", 0), (
            report["errors"],
            report["waiting"],
            self.log,
        )
        now, (texts, files) = self.texts(), self.site.truth(self.options["follow_links"])
        assert sorted(now.values()) == sorted(texts), ({*now.values()} ^ {*texts}, now, self.log)
        assert all(path in texts[text] for path, text in now.items()), (now, texts, self.log)
        # A page that names an unlike one as canonical is kept, but that one may be listed in its place.
        doubtful = {path for path, resource in self.site.resources.items() if resource.target}
        named = {self.site.end_of(self.site.resources[path].target) for path in doubtful & {*now}}
        assert {*now, *files} - doubtful <= set(self.crawl.listed()) <= {*now, *files, *named}, self.log
        assert self.mirrored() == now, self.log
        found = {self.website.path(hit.url) for hit in reader(self.crawl).search(WORDS[0], limit=50)}
        assert found == {path for path, text in now.items() if WORDS[0] in text}, self.log

    def update_mirror(self, report):
        if report["release"]:
            for change in reader(self.crawl).changes(since=self.mirrored_run):
                self.mirror.pop(change.url, None)
                if change.change != "removed":
                    self.mirror[change.url] = change.markdown
            self.mirrored_run = report["run"]


def reader(crawl):
    return sitecrawl.Site(crawl.name, out=crawl.out, store=crawl.store)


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
                history.recover()
                for _ in range(4):
                    history.play(faults=5)
            counts.update(history.log)
    print(f"No difference: {dict(counts)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
