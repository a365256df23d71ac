import gzip
from xml.etree import ElementTree

from sitecrawl import release
from sitecrawl.config import Options, Publication
from sitecrawl.store import Page, State

SITEMAP = "{http://www.sitemaps.org/schemas/sitemap/0.9}"


def add_pages(site, *pages):
    """Store live pages, each given as a URL or as a mapping of fields."""
    fields = [{"url": page} if isinstance(page, str) else page for page in pages]
    site.pages.put([Page(**{"state": State.LIVE} | each) for each in fields])


def declared(route, canonical="", robots=""):
    return {"route": route, "head": {"canonicalURL": canonical, "meta": {"robots": robots}}}


def options_for(site, out, *, seo=None, pages=None, **options):
    """Options as load_options gives them, with a site file if there is `seo` or `pages`."""
    if seo is not None or pages is not None:
        options["publication"] = Publication.model_validate({"seo": seo, "pages": pages})
        options.setdefault("public_base_url", options["publication"].seo.public_base_url)
    return Options(site=site.name, out=out, **options)


class Publisher:
    def __init__(self, site, out):
        self.site = site
        self.out = out
        self.folder = out / site.name / "current"

    def publish(self, *pages, unfetched=0, **options):
        add_pages(self.site, *pages)
        options = options_for(self.site, self.out, **options)
        return release.activate(self.site, options, release.prepare(self.site, options, unfetched=unfetched))

    def build(self, **options):
        return release.build(self.site, options_for(self.site, self.out, **options))

    def text(self, name="sitemap.xml"):
        return (self.folder / name).read_bytes().decode()

    def locs(self, name="sitemap.xml"):
        return locs(self.folder / name)


def locs(path):
    data = path.read_bytes()
    root = ElementTree.fromstring(gzip.decompress(data) if path.suffix == ".gz" else data)
    return [loc.text for loc in root.iter(f"{SITEMAP}loc")]


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def codes(published):
    return [code for code, _, _ in published.warnings]
