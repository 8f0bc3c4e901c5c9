"""Fetching one sitemap file, and reading it off the event loop."""

import asyncio
from dataclasses import dataclass, replace

from pipeline_defs.catalog.faults import deserves_retry, refusal_of
from pipeline_defs.catalog.formats.listing import Listing
from pipeline_defs.catalog.formats.reader import TOO_LARGE, read_sitemap
from pipeline_defs.catalog.reads import SitemapFile
from pipeline_defs.catalog.site import Site
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.response import SITEMAP_LIMITS, Failure, FetchError, Response
from pipeline_defs.db.tables.catalog import CatalogOutcome, SitemapStatus
from pipeline_defs.work.handler import Item

# Each may hold 50 MiB. Two, so that one huge file keeps no other waiting.
_FILES_UNPACKED_AT_ONCE = 2
SITES_AT_ONCE = 16


@dataclass(frozen=True)
class Fetched:
    file: SitemapFile
    status: SitemapStatus
    listing: Listing | None = None  # Of the site's own URLs. None if it failed or is unchanged.
    problem: str | None = None
    refusal: CatalogOutcome | None = None
    final_url: str | None = None
    etag: str | None = None
    last_modified: str | None = None


class FileFetcher:
    def __init__(self, web: WebClient) -> None:
        self._web = web
        self._unpacking = asyncio.Semaphore(_FILES_UNPACKED_AT_ONCE)

    async def fetch(self, site: Site, file: SitemapFile, item: Item) -> Fetched:
        """Raises SiteBusyError, and FetchError only for a fault that deserves a retry."""
        try:
            response = await self._web.get(
                file.url, etag=file.etag, last_modified=file.last_modified, limits=SITEMAP_LIMITS
            )
        except FetchError as error:
            if deserves_retry(error, item):
                raise
            refusal = refusal_of(error)
            is_there = refusal or error.kind is Failure.TOO_LARGE
            status = SitemapStatus.FAILED if is_there else SitemapStatus.MISSING
            return Fetched(file, status, problem=error.reason, refusal=refusal)
        if response.not_modified:
            return Fetched(file, SitemapStatus.READ, final_url=response.url)
        async with self._unpacking:
            return await asyncio.to_thread(_read, site, file, response)


def _read(site: Site, file: SitemapFile, response: Response) -> Fetched:
    listing = read_sitemap(response.body, response.url)
    problem = listing.problem and f"{file.url}: {listing.problem}"
    if listing.kind is None:
        status = SitemapStatus.FAILED if listing.problem == TOO_LARGE else SitemapStatus.MISSING
        return Fetched(file, status, problem=problem)
    own = replace(listing, urls=tuple(site.own_urls(listing.urls)))
    if problem:
        return Fetched(file, SitemapStatus.PARTIAL, own, problem, final_url=response.url)
    return Fetched(
        file,
        SitemapStatus.READ,
        own,
        final_url=response.url,
        etag=response.etag,
        last_modified=response.last_modified,
    )
