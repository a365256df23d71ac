"""The routes that read a site's pages, changes and search chunks."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Response
from fastapi.responses import StreamingResponse

from sitecrawl import urls
from sitecrawl.config import Options
from sitecrawl.library.values import Change, Page
from sitecrawl.search import MAX_HITS, ChunkChange, Hit
from sitecrawl.service.problems import documented
from sitecrawl.site import ServedSite
from sitecrawl.store import SiteStore, batched

Since = Annotated[int | None, Query(ge=0, lt=2**31, description="The last run that you have seen, or 0.")]


def reading_routes(server: Options, known_site: Callable[..., SiteStore]) -> APIRouter:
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
    ) -> list[Hit]:
        """The best chunks, best first."""
        return site.search(q, limit=limit, tags=tag or (), under=under)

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
