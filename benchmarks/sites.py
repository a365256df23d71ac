"""The sites that the benchmarks crawl, behind nginx on loopback.

The docs site is the HTML of three Debian packages:

    apt-get install nginx-light apache2-bin python3.11-doc python-django-doc postgresql-doc-15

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
HOSTS = [f"127.0.{1 + n // 250}.{1 + n % 250}" for n in range(1001)]  # all on loopback
CRAWL_DELAY = "User-agent: *\\nCrawl-delay: 1"  # what the last of them asks for
FREQUENCIES = ("daily", "weekly", "monthly", "yearly")
NGINX = """
daemon off; pid nginx.pid; error_log error.log; events {{ worker_connections 8000; }}
worker_rlimit_nofile 16000;
http {{
    types {{ text/html html; application/xml xml; application/gzip gz; }}
    client_body_temp_path tmp; proxy_temp_path tmp;
    fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
    log_format brief '$status $msec $host $uri'; access_log access.log brief;
    sendfile on; keepalive_requests 1000000;
    server {{
        listen 127.0.0.1:{port}; root {root};
        include more*.conf;
    }}
}}
"""
SMALL_PAGES = """
location /p/ {
    default_type text/html;
    return 200 '<!doctype html><title>Page $uri</title><h1>Page $uri</h1><p>A small page about $uri.';
}
location /mirror/ {
    default_type text/html;
    return 200 '<title>Page $uri</title><link rel=canonical href="https://example.com$uri"><p>About $uri.';
}
"""
WITHOUT_VALIDATORS = """
location /bare/ {{ alias {root}/; etag off; if_modified_since off; add_header Last-Modified ""; }}
"""
APACHE = """
Listen 127.0.0.1:{port}
ServerName 127.0.0.1
User nobody
Group nogroup
PidFile pid
ErrorLog errors
CustomLog statuses "%>s %U"
DocumentRoot www
TypesConfig /dev/null
AddType text/html .html
AddType text/xml .xml
AddOutputFilterByType DEFLATE text/html text/xml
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


def write_generated_site(root, origin, size, folder="p"):
    starts = range(0, size, 50_000)
    for start in starts:
        rows = (
            f"<url><loc>{origin}/{folder}/{n % 997}/item-{n}</loc>"
            f"<lastmod>{datetime.fromtimestamp(1_700_000_000 + n * 7, UTC).isoformat()}</lastmod>"
            f"<changefreq>{FREQUENCIES[n % 4]}</changefreq><priority>0.{n % 9 + 1}</priority></url>\n"
            for n in range(start, min(start + 50_000, size))
        )
        (root / f"{size}-{start}.xml.gz").write_bytes(gzip.compress(xml("urlset", rows).encode(), 3))
    write_index(root / f"{size}.xml", (f"{origin}/{size}-{start}.xml.gz" for start in starts))


def write_hosts_site(root, port, name, hosts, pages):
    """Each host's pages, one host after another."""
    rows = (
        f"<url><loc>http://{host}:{port}/p/{host}/{n}</loc></url>\n" for host in hosts for n in range(pages)
    )
    (root / f"{name}.xml").write_text(xml("urlset", rows))


def write_large_pages(root, origin, edition):
    """100 pages of 9.5 MB, with other words in each edition."""
    (root / "large").mkdir(exist_ok=True)
    paragraph = f"<p>{f'A long {edition} report, which goes on for a good while. ' * 20}</p>\n"
    for n in range(100):
        text = f"<!doctype html><title>Report {n}</title><main><h1>Report {n}</h1>"
        (root / f"large/{n}.html").write_text(text + paragraph * (9_500_000 // len(paragraph)))
    rows = (f"<url><loc>{origin}/large/{n}.html</loc></url>\n" for n in range(100))
    (root / "large.xml").write_text(xml("urlset", rows))


def linked_pages(digits):
    """nginx's rules for 10 ** digits pages under /linked-DIGITS/, each with 200 links to others."""
    folder, middle = f"/linked-{digits}/page-", digits - 4
    links = [f"${{head}}${{middle}}{n:02}" for n in range(100)] + [f"{n:02}$middle$tail" for n in range(100)]
    if middle:  # ten links lead both to the heads from 90 up and to each middle digit
        links[-10:] = [f"9${{unit}}{n}$tail" for n in range(10)]
    tags = [f'<a href="{folder}{link}">More</a>' for link in links]
    parts = "".join(f"set $links{n} '{''.join(tags[n::4])}';\n" for n in range(4))  # a value holds 4 KB
    page = "<!doctype html><title>Page $uri</title><nav>$links0$links1$links2$links3</nav>"
    page += "<main><h1>Page $uri</h1><p>A small page about $uri.</main>"
    pattern = rf'"^{folder}(?<head>\d(?<unit>\d))(?<middle>\d{{{middle}}})(?<tail>\d\d)$"'
    return f"location ~ {pattern} {{\ndefault_type text/html;\n{parts}return 200 '{page}';\n}}\n"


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
    """Give the origin and nginx's log, beside which the folder www holds the files, such as docs.xml."""
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        folder.chmod(0o755)
        (root := folder / "www").mkdir()
        origin = f"http://127.0.0.1:{port}"
        write_docs_site(root, origin)
        listeners = "".join(f"listen {host}:{port};\n" for host in HOSTS)
        slow = f'location = /robots.txt {{ if ($host = {HOSTS[-1]}) {{ return 200 "{CRAWL_DELAY}"; }} }}'
        rows = (f"<url><loc>http://$http_host/p/{n}</loc></url>" for n in range(20))
        small_site = f"location = /small.xml {{ return 200 '{xml('urlset', rows)}'; }}\n"
        pages = (
            small_site
            + SMALL_PAGES
            + WITHOUT_VALIDATORS.format(root=root)
            + linked_pages(4)
            + linked_pages(5)
        )
        (folder / "more.conf").write_text(listeners + slow + pages)
        (folder / "nginx.conf").write_text(NGINX.format(port=port, root=root))
        with server([program("nginx"), "-p", folder, "-e", "error.log", "-c", "nginx.conf"], port):
            yield origin, folder / "access.log"


@contextmanager
def apache():
    """The docs site behind Apache with mod_deflate. Give the origin and the log of its statuses."""
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        folder.chmod(0o755)
        (folder / "www").mkdir()
        write_docs_site(folder / "www", origin := f"http://127.0.0.1:{port}")
        modules = ("mpm_event", "authz_core", "mime", "filter", "deflate")
        loads = "".join(
            f"LoadModule {each}_module /usr/lib/apache2/modules/mod_{each}.so\n" for each in modules
        )
        (folder / "httpd.conf").write_text(loads + APACHE.format(port=port))
        with server([program("apache2"), "-X", "-d", folder, "-f", "httpd.conf"], port):
            yield origin, folder / "statuses"


if __name__ == "__main__":
    with serving() as (origin, log):
        print(f"{origin}/docs.xml", f"log: {log}", sep="\n", flush=True)
        time.sleep(86_400)
