"""The routes that read the store: the overview, and a site's report, release, pages, changes and search."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Response
from fastapi.responses import HTMLResponse, StreamingResponse

from sitecrawl import urls
from sitecrawl.config import Options
from sitecrawl.release.archive import Archive
from sitecrawl.report.files import stored_report
from sitecrawl.report.overview import render_overview, site_row
from sitecrawl.report.page import render
from sitecrawl.search import MAX_HITS, ChunkChange, Hit, where_of
from sitecrawl.service.access import Visibility
from sitecrawl.service.problems import documented
from sitecrawl.site import ServedSite
from sitecrawl.site.lookup import site_names
from sitecrawl.store import SiteStore, Store, batched
from sitecrawl.values import Change, Page

MEDIA_TYPES = {"xml": "application/xml", "gz": "application/gzip", "txt": "text/plain"}
Since = Annotated[int | None, Query(ge=0, lt=2**31, description="The last run that you have seen, or 0.")]
Env = Annotated[str | None, Query(description="The environment. Without it: the server's own.")]


def site_routes(server: Options, store: Store, visibility: Visibility) -> APIRouter:
    routes = APIRouter(
        prefix="/sites", tags=["sites"], responses=documented({404: "There is no such thing."})
    )

    @routes.get("")
    def list_sites() -> list[str]:
        """The names of the sites in the store."""
        return list(filter(visibility.shows, site_names(store)))

    def known_site(
        site: Annotated[str, Path(description="The id prefix, else the host without www.")],
    ) -> SiteStore:
        if site not in site_names(store):
            raise HTTPException(404, "no such site: see /sites")
        visibility.require(site)
        return SiteStore(store, site)

    @routes.get("/{site}/report", response_model=dict)
    def get_report(site: Annotated[SiteStore, Depends(known_site)]) -> Response:
        """The latest run's report.json."""
        return Response(json.dumps(_latest_report(site)), media_type="application/json")

    @routes.get("/{site}/report.html", response_class=HTMLResponse)
    def get_report_page(site: Annotated[SiteStore, Depends(known_site)]) -> Response:
        """The latest run's report.html."""
        return _html(render(_latest_report(site), site))

    @routes.get("/{site}/sitemap.xml", response_class=Response)
    def get_sitemap(site: Annotated[SiteStore, Depends(known_site)], env: Env = None) -> Response:
        """The active release's sitemap."""
        return _release_file(site, env or server.env, "sitemap.xml")

    @routes.get("/{site}/files/{name:path}", response_class=Response)
    def get_release_file(
        site: Annotated[SiteStore, Depends(known_site)], name: str, env: Env = None
    ) -> Response:
        """Any file of the active release, such as robots.txt or a part of a split sitemap."""
        return _release_file(site, env or server.env, name)

    routes.include_router(_page_routes(server, known_site))
    return routes


def overview_routes(store: Store, visibility: Visibility) -> APIRouter:
    routes = APIRouter(tags=["sites"], default_response_class=HTMLResponse)

    @routes.get("/index.html", include_in_schema=False)
    @routes.get("/")
    def get_overview() -> Response:
        """A page with a row for each site, the worst first."""
        names = filter(visibility.shows, site_names(store))
        rows = (site_row(SiteStore(store, name), f"sites/{quote(name)}") for name in names)
        return _html(render_overview(filter(None, rows)))

    return routes


def _latest_report(site: SiteStore) -> dict[str, Any]:
    if report := stored_report(site):
        return report
    raise HTTPException(404, f"no run of {site.name} has ended yet")


def _html(page: str) -> Response:
    return HTMLResponse(page.encode(errors="replace"), headers={"Cache-Control": "private, no-cache"})


def _release_file(site: SiteStore, env: str, name: str) -> Response:
    archive = Archive(site)
    if not archive.history(env):
        raise HTTPException(404, f"{site.name} has no release in that environment")
    release = archive.active(env)
    if name not in release.files:
        raise HTTPException(404, f"release {release.id} has no such file")
    media_type = MEDIA_TYPES.get(name.rpartition(".")[2], "application/octet-stream")
    return StreamingResponse(archive.read(release, name), media_type=media_type)


def _page_routes(server: Options, known_site: Callable[..., SiteStore]) -> APIRouter:
    routes = APIRouter(prefix="/{site}")

    def served_site(stored: Annotated[SiteStore, Depends(known_site)]) -> ServedSite:
        return ServedSite(stored, server)

    @routes.get("/search", responses=documented({502: "The search service failed."}))
    def search_site(
        site: Annotated[ServedSite, Depends(served_site)],
        q: Annotated[str, Query(max_length=1000, description="Words to find; double quotes make a phrase.")],
        limit: Annotated[int, Query(ge=1, le=MAX_HITS)] = 10,
        tag: Annotated[list[str] | None, Query(description="Only pages that have all these tags.")] = None,
        under: Annotated[
            str, Query(max_length=urls.MAX_URL_LENGTH, description="Only pages under this path.")
        ] = "",
        where: Annotated[
            list[str] | None,
            Query(description="Only pages whose fields have all these values, each as NAME=VALUE."),
        ] = None,
    ) -> list[Hit]:
        """The best chunks, best first."""
        return site.search(q, limit=limit, tags=tag or (), under=under, where=where_of(where or ()))

    @routes.get("/page", response_model=Page)
    def get_page(
        site: Annotated[ServedSite, Depends(served_site)],
        url: Annotated[str, Query(min_length=1, description="The page's URL, or its path.")],
    ) -> Response:
        """A live page with its Markdown. An alias gives the page that stands for it."""
        if page := site.page(url):
            return Response(json.dumps(page.as_dict()), media_type="application/json")
        raise HTTPException(404, f"{site.name} has no live page at that URL")

    @routes.get("/changes", response_model=list[Change])
    def list_changes(
        site: Annotated[ServedSite, Depends(served_site)],
        since: Since = None,
        diff: Annotated[bool, Query(description="Add a unified diff, and a removal's reason.")] = False,
    ) -> Response:
        """The pages that the latest run added, changed or removed, or all runs after `since`."""
        return _stream(change.as_dict(diff=diff) for change in site.changes(since, diff=diff))

    @routes.get("/chunks", response_model=list[ChunkChange])
    def list_chunks(site: Annotated[ServedSite, Depends(served_site)], since: Since = None) -> Response:
        """Every search chunk, or the upserts and deletes that follow run `since`."""
        return _stream(map(asdict, site.chunks(since)))

    return routes


def _stream(values: Iterable[dict[str, Any]]) -> Response:
    """A JSON array of any length. Unlike lines, one that is cut off cannot pass for whole."""

    def parts() -> Iterator[str]:
        yield "["
        for number, batch in enumerate(batched(values, 50)):
            yield (",\n" if number else "") + ",\n".join(map(json.dumps, batch))
        yield "]\n"

    return StreamingResponse(parts(), media_type="application/json")
