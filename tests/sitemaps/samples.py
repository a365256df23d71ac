"""Small sitemaps for the reader's tests."""

from sitecrawl.sitemaps import REPAIRS, SitemapReader

URL = "https://example.com/maps/sitemap.xml"
A, B, C = (f"https://example.com/{name}" for name in "abc")
DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
XMLNS = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'


def url(loc, more=""):
    return f"<url><loc>{loc}</loc>{more}</url>"


def urlset(*entries, root="urlset"):
    return f"{DECLARATION}<{root} {XMLNS}>{''.join(entries)}</{root}>\n"


class Read:
    """All that a reader has to say about a body."""

    def __init__(self, body, location=URL, **options):
        reader = SitemapReader(body.encode() if isinstance(body, str) else body, location, **options)
        self.entries = list(reader)
        self.locs = [entry.loc for entry in self.entries]
        self.kind, self.complete, self.repairs = reader.kind, reader.complete, reader.repairs
        self.codes = set(self.repairs)
        assert self.codes <= set(REPAIRS)
