"""Fetches a site's home page, by whichever of its usual addresses answers."""

import asyncio
from dataclasses import replace
from urllib.parse import urlsplit

from yarl import URL

from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.response import Failure, FetchError
from pipeline_defs.companies.home_page import HomePage, read_home_page
from pipeline_defs.companies.marks import is_domain_market
from pipeline_defs.links.sites import site_of

# A visit keeps nothing between its requests, so it waits rather than starts again.
PATIENCE_SECS = 60


async def read_page(web: WebClient, url: str) -> HomePage:
    response = await web.get(url, max_wait_secs=PATIENCE_SECS)
    page = await asyncio.to_thread(
        read_home_page, response.body, response.url, response.content_type
    )
    has_left = site_of(page.url) != site_of(url)
    if has_left and is_domain_market(urlsplit(page.url).hostname or ""):
        return replace(page, is_parked=True)
    return page


async def visit(web: WebClient, url: str) -> HomePage:
    """People leave out `www.` and the scheme, and some sites answer to only one form of each.

    Raises as `WebClient.get` does, with the first fault unless a later form got a reply.
    """
    address = URL(url)
    faults = []
    for host in _hosts(address.raw_host or ""):
        for scheme in dict.fromkeys([address.scheme, "http"]):
            try:
                return await read_page(web, str(address.with_host(host).with_scheme(scheme)))
            except FetchError as error:
                if not _is_silent(error):
                    raise
                faults.append(error)
                if error.kind is Failure.NO_SUCH_HOST:
                    break
    raise faults[0]


def _is_silent(error: FetchError) -> bool:
    """Whether it is plain at once that nothing is there. A time-out is not tried four times."""
    return error.kind in (Failure.NO_SUCH_HOST, Failure.UNREACHABLE) and not error.transient


def _hosts(host: str) -> list[str]:
    if not host.rpartition(".")[2][:1].isalpha() or "." not in host or ":" in host:
        return [host]  # An address, or a name on the local network.
    return [host, host.removeprefix("www.") if host.startswith("www.") else f"www.{host}"]
