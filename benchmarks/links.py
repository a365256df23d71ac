"""Checks three built sites beside lychee, and then moves pages of a manual and tries the rules in nginx.

    python benchmarks/links.py PEERS [NAME ...]

PEERS is the bin folder of an environment with benchmarks/requirements.txt. Needs hugo, nginx and the manuals
that sites.py names. Exits 1 if we miss what lychee finds or report a file that is there, or if
 too few moves get a rule, or any a wrong one.
"""

import csv
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import quote, unquote

from sites import DOCS, NGINX, free_port, program, server

SECTIONS, PAGES = 10, 30
# In Markdown, which both generators take.
FAULTS = [
    "[A page](/no/such/page/)",
    "[A place](/s1/p1/#no-such-place)",
    "[A place here](#not-here)",
    "![A picture](/missing.png)",
    '<script src="/missing.js"></script>',
    '<link rel="stylesheet" href="/missing.css">',
    '<link rel="icon" href="/missing.ico">',
    '<img src="/logo.png" srcset="/logo.png 1x, /missing@2x.png 2x" alt="">',
    '<picture><source srcset="/missing.webp"><img src="/logo.png" alt=""></picture>',
    '<video poster="/missing.jpg"><source src="/missing.mp4"></video>',
    '<iframe src="/missing-frame.html"></iframe>',
    "[A file](/files/missing.pdf)",
]
HUGO_LAYOUT = """<!doctype html><html lang="en"><title>{{ .Title }}</title>
<link rel="canonical" href="{{ .Permalink }}">
<nav>{{ range .Site.Sections }}<a href="{{ .RelPermalink }}">{{ .Title }}</a> {{ end }}</nav>
<main><h1>{{ .Title }}</h1>{{ .TableOfContents }}{{ .Content }}
{{ range .Pages }}<p><a href="{{ .RelPermalink }}">{{ .Title }}</a>{{ end }}</main>"""


def write_content(folder):
    chance, words = random.Random(1), re.findall("[a-z]{4,}", Path(random.__file__).read_text())
    places = [(section, page) for section in range(SECTIONS) for page in range(PAGES)]
    faults = dict(zip(chance.sample(places, len(FAULTS)), FAULTS, strict=True))
    for section, page in places:
        text = f"---\ntitle: Page {section}.{page}\n---\n"
        for heading in ("Use", "Café & more"):
            link = "[See also](/s{}/p{}/#use)".format(*chance.choice(places))
            text += f"\n## {heading}\n\n{' '.join(chance.choices(words, k=150))}. {link}\n"
        (folder / f"s{section}").mkdir(parents=True, exist_ok=True)
        (folder / f"s{section}/p{page}.md").write_text(f"{text}\n{faults.get((section, page), '')}\n")


def hugo(folder, base, _):
    write_content(folder / "content")
    (folder / "layouts/_default").mkdir(parents=True)
    for name in ("single", "list"):
        (folder / f"layouts/_default/{name}.html").write_text(HUGO_LAYOUT)
    (folder / "config.toml").write_text(f'baseURL = "{base}/"\n[markup.goldmark.renderer]\nunsafe = true\n')
    subprocess.run([program("hugo"), "--quiet"], cwd=folder, check=True)
    (folder / "public/logo.png").touch()


def mkdocs(folder, base, peers):
    write_content(folder / "docs")
    (folder / "docs/index.md").write_text("# Home\n\nWelcome to the manual.")
    (folder / "docs/logo.png").touch()
    (folder / "mkdocs.yml").write_text(
        f"site_name: Manual\nsite_url: {base}/\ntheme: {{name: material, font: false}}"
    )
    subprocess.run(
        [peers / "mkdocs", "build", "-q", "-d", "public"], cwd=folder, check=True, capture_output=True
    )


def python(folder, *_, manual="python"):
    subprocess.run(["cp", "-RL", DOCS[manual], folder / "public"], check=False)  # some links dangle


def timed(*command):
    began = time.monotonic()
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, check=False)
    return done, time.monotonic() - began


def sitecrawl(folder, *arguments):
    return timed(sys.executable, "-m", "sitecrawl", *arguments, "--out", folder / "out")


def compare(build, folder, base, peers):
    build(folder, base, peers)
    public = folder / "public"

    def place(url):
        """A path, and a fragment unless the file itself is missing."""
        for prefix in (public.as_uri(), str(public), base):
            url = url.removeprefix(prefix)
        address, _, fragment = unquote(url).partition("#")
        path = address.partition("?")[0].removesuffix("index.html").strip("/")
        return path, fragment if (public / path).exists() else ""

    flags = ["--offline", "--include-fragments", "--index-files", "index.html", "--format", "json"]
    flags += ["--root-dir", public, "--remap", f"^{base}/(.*) {public.as_uri()}/$1", "--no-progress"]
    done, theirs = timed(peers / "lychee", *flags, f"{public}/**/*.html")
    errors = json.loads(done.stdout)["error_map"]
    expected = {(place(page), place(each["url"])) for page in errors for each in errors[page]}
    _, ours = sitecrawl(folder, "crawl", public, "--public-base-url", base, "--check-links")
    rows = sitecrawl(folder, "findings", base, "--code", "broken_link,broken_anchor")[0].stdout.splitlines()
    found = {(place(row["url"]), place(row["target"])) for row in map(json.loads, rows)}
    missed = expected - found
    false = {(page, target) for page, target in found - expected if (public / target[0]).exists()}
    for name, pairs in (("missed", missed), ("false", false)):
        for pair in sorted(pairs)[:20]:
            print(f"{name}: {pair}", file=sys.stderr)
    cells = f"{len(found)} in {ours:.1f} s | {len(expected)} in {theirs:.1f} s | {ours / theirs:.1f}"
    print(f"| {build.__name__}, {len(list(public.rglob('*.html')))} pages | {cells} |")
    return not (missed or false)


def edited(html, chance):
    """With a new title, and a tenth of the words of its paragraphs replaced."""
    html = html.replace("<title>", "<title>Revised: ", 1)
    return re.sub(
        r"(?<= )[a-z]{3,}(?= [a-z])", lambda word: "other" if chance.random() < 0.1 else word[0], html
    )


def moves(manual, folder, base, port):
    python(folder, manual=manual)
    public, chance = folder / "public", random.Random(2)

    def crawl(*start):
        """A manual's links are relative, so the sitemap is what leads to the moved pages."""
        listed = "\n".join(
            f"{base}/{quote(str(page.relative_to(public)))}" for page in public.rglob("*.html")
        )
        (public / "sitemap.txt").write_text(listed)
        sitecrawl(folder, "crawl", *start, "--check-links", "--allow-mass-removal")

    crawl(public, "--public-base-url", base)
    live = [json.loads(line)["url"] for line in sitecrawl(folder, "pages", base)[0].stdout.splitlines()]
    chosen, truth = chance.sample([url for url in live if url != f"{base}/index.html"], 120), {}
    for number, url in enumerate(chosen):
        old = public / unquote(url.removeprefix(f"{base}/"))
        if number < 100:
            name = f"{chance.choice(['page ', 'cost$', 'a;b', 'plain-'])}{number}.html"
            new = old.with_name(name)
            new.write_text(edited(old.read_text(), chance) if number % 3 == 0 else old.read_text())
            truth[url] = f"{base}/{new.relative_to(public)}"
        old.unlink()
    crawl(public, "--public-base-url", base)
    rows = csv.DictReader(sitecrawl(folder, "redirects", base, "--format", "csv")[0].stdout.splitlines())
    verdicts = [truth.get(row["from"]) == unquote(row["to"]) for row in rows]

    (folder / "more.conf").write_text(sitecrawl(folder, "redirects", base, "--format", "nginx")[0].stdout)
    (folder / "nginx.conf").write_text(NGINX.format(port=port, root=public))
    with server([program("nginx"), "-p", folder, "-c", "nginx.conf"], port):
        crawl(base, "--throttle-milliseconds=0", "--max-concurrency=8")
    left = len(sitecrawl(folder, "findings", base, "--code", "lost_url")[0].stdout.splitlines())
    print(f"| {manual} | {sum(verdicts)} right, {verdicts.count(False)} wrong | {left} lost behind nginx |")
    return all(verdicts) and len(verdicts) >= 95 and left == 120 - len(verdicts)


def main():
    peers, chosen, port, results = Path(sys.argv[1]).absolute(), sys.argv[2:], free_port(), []
    base = f"http://127.0.0.1:{port}"
    jobs = {each.__name__: (compare, each, peers) for each in (hugo, mkdocs, python)}
    jobs |= {f"moves-{manual}": (moves, manual, port) for manual in DOCS}
    for name, (job, subject, more) in jobs.items():
        if name in chosen or not chosen:
            with tempfile.TemporaryDirectory() as folder:
                Path(folder).chmod(0o755)  # for nginx's workers
                results.append(job(subject, Path(folder), base, more))
                sys.stdout.flush()
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
