"""The routes that read the store: the overview, and a site's report, release, pages, changes and search."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Response
from fastapi.responses import HTMLResponse, StreamingResponse

from sitecrawl import search, urls
from sitecrawl.config import Options
from sitecrawl.release.archive import Archive
from sitecrawl.report.files import stored_report
from sitecrawl.report.overview import render_overview, site_row
from sitecrawl.report.page import render
from sitecrawl.search import ChunkChange, Hit
from sitecrawl.search.query import parse_query, where_of
from sitecrawl.search.ranking import MAX_HITS
from sitecrawl.service.access import Visibility
from sitecrawl.service.problems import documented
from sitecrawl.site.history import changes_in
from sitecrawl.site.lookup import find_page, site_names
from sitecrawl.store import SiteStore, Store, batched
from sitecrawl.values import Change, Page

MEDIA_TYPES = {"xml": "application/xml", "gz": "application/gzip", "txt": "text/plain"}
NOT_FOUND = {404: "There is no such thing."}
Since = Annotated[int | None, Query(ge=0, lt=2**31, description="The last run that you have seen, or 0.")]
Env = Annotated[str | None, Query(description="The environment. Without it: the server's own.")]
Under = Annotated[str, Query(max_length=urls.MAX_URL_LENGTH, description="Only pages under this path.")]
Where = Annotated[
    list[str] | None, Query(description="Only pages whose fields have all these values, each as NAME=VALUE.")
]
SiteName = Annotated[str, Path(description="The id prefix, else the host without www.")]


def site_routes(server: Options, store: Store, visibility: Visibility) -> APIRouter:
    routes = APIRouter(tags=["sites"])

    def require_site(site: SiteName) -> None:
        if site not in site_names(store):
            raise HTTPException(404, "no such site: see /sites")
        visibility.require(site)

    @routes.get("/index.html", include_in_schema=False)
    @routes.get("/", response_class=HTMLResponse)
    def get_overview() -> Response:
        """A page with a row for each site, the worst first."""
        rows = (site_row(SiteStore(store, name), f"sites/{quote(name)}") for name in list_sites())
        return _html(render_overview(filter(None, rows)))

    @routes.get("/sites")
    def list_sites() -> list[str]:
        """The names of the sites in the store."""
        return list(filter(visibility.shows, site_names(store)))

    of_a_site = APIRouter(dependencies=[Depends(require_site)], responses=documented(NOT_FOUND))
    of_a_site.include_router(_result_routes(server, store))
    of_a_site.include_router(_page_routes(server, store))
    routes.include_router(of_a_site, prefix="/sites/{site}")
    return routes


def _result_routes(server: Options, store: Store) -> APIRouter:
    routes = APIRouter()

    @routes.get("/report", response_model=dict)
    def get_report(site: SiteName) -> Response:
        """The latest run's report.json."""
        return _json(_latest_report(SiteStore(store, site)))

    @routes.get("/report.html", response_class=HTMLResponse)
    def get_report_page(site: SiteName) -> Response:
        """The latest run's report.html."""
        stored = SiteStore(store, site)
        return _html(render(_latest_report(stored), stored))

    @routes.get("/sitemap.xml", response_class=Response)
    def get_sitemap(site: SiteName, env: Env = None) -> Response:
        """The active release's sitemap."""
        return get_release_file(site, "sitemap.xml", env)

    @routes.get("/files/{name:path}", response_class=Response)
    def get_release_file(site: SiteName, name: str, env: Env = None) -> Response:
        """Any file of the active release, such as robots.txt or a part of a split sitemap."""
        archive, env = Archive(SiteStore(store, site)), env or server.env
        if not archive.history(env):
            raise HTTPException(404, f"{site} has no release in that environment")
        release = archive.active(env)
        if name not in release.files:
            raise HTTPException(404, f"release {release.id} has no such file")
        media_type = MEDIA_TYPES.get(name.rpartition(".")[2], "application/octet-stream")
        return StreamingResponse(archive.read(release, name), media_type=media_type)

    return routes


def _page_routes(server: Options, store: Store) -> APIRouter:
    routes = APIRouter()

    @routes.get("/search", responses=documented({502: "The search service failed."}))
    def search_site(
        site: SiteName,
        q: Annotated[str, Query(max_length=1000, description="Words to find; double quotes make a phrase.")],
        limit: Annotated[int, Query(ge=1, le=MAX_HITS)] = 10,
        tag: Annotated[list[str] | None, Query(description="Only pages that have all these tags.")] = None,
        under: Under = "",
        where: Where = None,
    ) -> list[Hit]:
        """The best chunks, best first."""
        query = parse_query(q, tag or (), under, where_of(where or ()))
        return search.search_sites({site: SiteStore(store, site)}, server, query, limit).hits

    @routes.get("/page", response_model=Page)
    def get_page(
        site: SiteName, url: Annotated[str, Query(min_length=1, description="The page's URL, or its path.")]
    ) -> Response:
        """A live page with its Markdown. An alias gives the page that stands for it."""
        if page := find_page(SiteStore(store, site), url):
            return _json(Page.from_record(page).as_dict())
        raise HTTPException(404, f"{site} has no live page at that URL")

    @routes.get("/changes", response_model=list[Change])
    def list_changes(
        site: SiteName,
        since: Since = None,
        diff: Annotated[bool, Query(description="Add a unified diff, and a removal's reason.")] = False,
    ) -> Response:
        """The pages that the latest run added, changed or removed, or all runs after `since`."""
        stored = SiteStore(store, site)
        changes = changes_in(stored, stored.runs_after(since), diff=diff)
        return _stream(change.as_dict(diff=diff) for change in changes)

    @routes.get("/chunks", response_model=list[ChunkChange])
    def list_chunks(site: SiteName, since: Since = None) -> Response:
        """Every search chunk, or the upserts and deletes that follow run `since`."""
        return _stream(map(asdict, search.chunks(SiteStore(store, site), server, since)))

    return routes


def _latest_report(site: SiteStore) -> dict[str, Any]:
    if report := stored_report(site):
        return report
    raise HTTPException(404, f"no run of {site.name} has ended yet")


def _json(value: dict[str, Any]) -> Response:
    return Response(json.dumps(value), media_type="application/json")


def _html(page: str) -> Response:
    return HTMLResponse(page.encode(errors="replace"), headers={"Cache-Control": "private, no-cache"})


def _stream(values: Iterable[dict[str, Any]]) -> Response:
    """A JSON array of any length. Unlike lines, one that is cut off cannot pass for whole."""

    def parts() -> Iterator[str]:
        yield "["
        for number, batch in enumerate(batched(values, 50)):
            yield (",\n" if number else "") + ",\n".join(map(json.dumps, batch))
        yield "]\n"

    return StreamingResponse(parts(), media_type="application/json")
