"""Peak memory of a release of many stored pages, and whether its files follow the sitemap schemas.

    python benchmarks/release.py SCHEMAS [--pages N] [--store URI] [--rich]

SCHEMAS is a folder with sitemap.xsd and siteindex.xsd from https://www.sitemaps.org/schemas/sitemap/0.9/.
Exits 1 if the release takes 250 MB or more, is invalid, or lists other URLs than it should.
"""

import argparse
import json
import os
import secrets
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from lxml import etree

from sitecrawl.store import Page, SiteStore, State, batched, open_store

BASE = "https://example.com"
STAGING = "https://staging.example.net"
LIMIT_MB = 250
VIDEO = {"title": "A", "description": "B", "thumbnail_loc": f"{BASE}/a.png", "content_loc": f"{BASE}/a.mp4"}


def route(number: int) -> str:
    return f"/catalogue/section-{number % 997}/product-{number}?colour=red&size=large"


def page(number: int, count: int) -> Page:
    """Twins and canonicals make the sitemap's order differ from the store's."""
    origin = "http://www.staging.example.net" if number % 7 == 0 else STAGING
    moved = number % 5 == 0
    partner = min(number ^ 1, count - 1)
    return Page(
        origin + (f"/old/{number * 7919 % 1_000_003}-{number}" if moved else route(number)),
        state=State.LIVE,
        canonical=BASE + route(number) if moved else "",
        changed_at="2026-01-02",
        hreflang=[[("en", "de")[each % 2], STAGING + route(each)] for each in (number, partner)],
        images=[f"{STAGING}/images/{number}.png"],
        markdown="Some words. " * 20,
        listed_extras={"priority": 0.5, "videos": [VIDEO]},
    )


def build(site_file: Path, out: Path, store: str) -> float:
    """Run the command in a process of its own, and return its peak resident memory in MB."""
    command = [sys.executable, "-m", "sitecrawl", "build", str(site_file), "--out", str(out)]
    process = subprocess.Popen(command, env=os.environ | {"SITECRAWL_STORE": store}, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("the build failed")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def validated_locs(path: Path, schemas: Path) -> Iterator[str]:
    tree = etree.parse(path)  # unpacks gzip too
    is_index = etree.QName(tree.getroot()).localname == "sitemapindex"
    # The official schemas reject any extension whose own schema is not loaded.
    etree.strip_elements(tree, "{*}link", "{*}image", "{*}video")
    etree.XMLSchema(file=schemas / ("siteindex.xsd" if is_index else "sitemap.xsd")).assertValid(tree)
    for loc in tree.iterfind("*/{*}loc"):
        if is_index:
            yield from validated_locs(path.with_name(loc.text.removeprefix(f"{BASE}/")), schemas)
        else:
            yield loc.text


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("schemas", type=Path)
    parser.add_argument("--pages", type=int, default=1_000_000)
    parser.add_argument("--store", help="the URI of a scratch MongoDB database; without it, SQLite")
    parser.add_argument("--rich", action="store_true", help="with extensions, gzip and llms.txt")
    args = parser.parse_args()

    name = f"benchmark-{secrets.token_hex(4)}"
    seo = {
        "publicBaseURL": BASE,
        "sitemap": dict.fromkeys(["lastmod", "priority", "hreflang", "images", "video", "gzip"], args.rich),
        "llms": {"enabled": args.rich},
    }
    with TemporaryDirectory() as folder:
        out = Path(folder)
        location = args.store or str(out / "store.db")
        with open_store(location) as store:
            site = SiteStore(store, name)
            for batch in batched((page(number, args.pages) for number in range(args.pages)), 5000):
                site.pages.put(batch)
        (out / "site.json").write_text(json.dumps({"metadata": {"name": name}, "spec": {"seo": seo}}))
        peak = build(out / "site.json", out, location)
        listed = list(validated_locs(out / name / "current/sitemap.xml", args.schemas))
        files = len(list((out / name / "current").iterdir()))

    exact = listed == sorted(BASE + route(number) for number in range(args.pages))
    print(json.dumps({"urls": len(listed), "exact": exact, "files": files, "peak_mb": round(peak)}))
    return 0 if exact and peak < LIMIT_MB else 1


if __name__ == "__main__":
    sys.exit(main())
