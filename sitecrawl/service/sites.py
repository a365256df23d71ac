"""The routes that read a site's report and release from the store, whatever crawled it."""

import json
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Response
from fastapi.responses import StreamingResponse

from sitecrawl.config import Options
from sitecrawl.library.lookup import site_names
from sitecrawl.release.archive import Archive
from sitecrawl.report.files import stored_report
from sitecrawl.service.access import Visibility
from sitecrawl.service.problems import documented
from sitecrawl.service.reading import reading_routes
from sitecrawl.store import SiteStore, Store

MEDIA_TYPES = {"xml": "application/xml", "gz": "application/gzip", "txt": "text/plain"}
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
        if report := stored_report(site):
            return Response(json.dumps(report), media_type="application/json")
        raise HTTPException(404, f"no run of {site.name} has ended yet")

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

    routes.include_router(reading_routes(server, known_site))
    return routes


def _release_file(site: SiteStore, env: str, name: str) -> Response:
    archive = Archive(site)
    if not archive.history(env):
        raise HTTPException(404, f"{site.name} has no release in that environment")
    release = archive.active(env)
    if name not in release.files:
        raise HTTPException(404, f"release {release.id} has no such file")
    media_type = MEDIA_TYPES.get(name.rpartition(".")[2], "application/octet-stream")
    return StreamingResponse(archive.read(release, name), media_type=media_type)
