"""The sites that the benchmarks crawl, behind nginx on loopback.

The docs site is the HTML of three Debian packages:

    apt-get install nginx-light python3.11-doc python-django-doc postgresql-doc-15

Run this file to serve the sites until Ctrl-C.
"""

import gzip
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

DOCS = {
    "python": "/usr/share/doc/python3.11/html",
    "django": "/usr/share/doc/python-django-doc/html",
    "postgresql": "/usr/share/doc/postgresql-doc-15/html",
}
GENERATED = (10_000, 100_000, 1_000_000)
FREQUENCIES = ("daily", "weekly", "monthly", "yearly")
NGINX = """
daemon off; pid nginx.pid; error_log error.log; events {{}}
http {{
    types {{ text/html html; application/xml xml; application/gzip gz; }}
    client_body_temp_path tmp; proxy_temp_path tmp;
    fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
    log_format brief '$status $body_bytes_sent $uri'; access_log access.log brief;
    sendfile on; keepalive_requests 1000000;
    server {{
        listen 127.0.0.1:{port}; root {root};
        location /p/ {{
            default_type text/html;
            return 200 '<!doctype html><title>Page $uri</title><h1>Page $uri</h1><p>A small page about $uri.';
        }}
    }}
}}
"""


def xml(root, rows):
    opening = f'<{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">'
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{opening}\n{"".join(rows)}</{root}>\n'


def write_index(path, children):
    path.write_text(xml("sitemapindex", (f"<sitemap><loc>{child}</loc></sitemap>\n" for child in children)))


def write_docs_site(root, origin):
    for name, folder in DOCS.items():
        if not Path(folder).is_dir():
            sys.exit(__doc__)
        (root / name).symlink_to(folder)
        rows = (
            f"<url><loc>{origin}/{name}/{quote(str(page.relative_to(folder)))}</loc>"
            f"<lastmod>{datetime.fromtimestamp(page.stat().st_mtime, UTC).date()}</lastmod></url>\n"
            for page in sorted(Path(folder).rglob("*.html"))
        )
        (root / f"{name}.xml").write_text(xml("urlset", rows))
    write_index(root / "docs.xml", (f"{origin}/{name}.xml" for name in DOCS))


def write_generated_site(root, origin, size):
    starts = range(0, size, 50_000)
    for start in starts:
        rows = (
            f"<url><loc>{origin}/p/{n % 997}/item-{n}</loc>"
            f"<lastmod>2025-{n % 12 + 1:02}-{n % 28 + 1:02}</lastmod>"
            f"<changefreq>{FREQUENCIES[n % 4]}</changefreq><priority>0.{n % 9 + 1}</priority></url>\n"
            for n in range(start, min(start + 50_000, size))
        )
        (root / f"{size}-{start}.xml.gz").write_bytes(gzip.compress(xml("urlset", rows).encode(), 3))
    write_index(root / f"{size}.xml", (f"{origin}/{size}-{start}.xml.gz" for start in starts))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def server(command, port):
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield
        finally:
            process.terminate()


def program(name):
    installed_by_ci = Path(__file__).parents[1] / ".services" / "bin"
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin", str(installed_by_ci)]))
    return found or sys.exit(f"{name} is not on PATH")


@contextmanager
def serving():
    """Give the origin and nginx's log. The sitemap indexes are /docs.xml and, for each size, /SIZE.xml."""
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        folder.chmod(0o755)
        (root := folder / "www").mkdir()
        origin = f"http://127.0.0.1:{port}"
        write_docs_site(root, origin)
        for size in GENERATED:
            write_generated_site(root, origin, size)
        (folder / "nginx.conf").write_text(NGINX.format(port=port, root=root))
        with server([program("nginx"), "-p", folder, "-e", "error.log", "-c", "nginx.conf"], port):
            yield origin, folder / "access.log"


if __name__ == "__main__":
    with serving() as (origin, log):
        print(
            f"{origin}/docs.xml",
            *(f"{origin}/{size}.xml" for size in GENERATED),
            f"log: {log}",
            sep="\n",
            flush=True,
        )
        time.sleep(86_400)
