"""Fetches a company's home page, trying the usual variants of its URL."""

import asyncio
from dataclasses import replace

from yarl import URL

from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.response import Failure, FetchError
from pipeline_defs.companies.home_page import HomePage, read_home_page
from pipeline_defs.links.sites import site_of
from pipeline_defs.links.urls import host_of, is_under

# A search saves no progress between requests, so it waits this long for a site's rate limit.
MAX_WAIT_SECS = 60
# A domain that redirects to one of these is for sale.
_DOMAIN_MARKETS = """
    sedo.com dan.com afternic.com hugedomains.com buydomains.com domainmarket.com brandbucket.com
    atom.com squadhelp.com undeveloped.com forsale.godaddy.com forsale.dynadot.com bodis.com
"""


async def read_page(web: WebClient, url: str) -> HomePage:
    response = await web.get(url, max_wait_secs=MAX_WAIT_SECS)
    page = await asyncio.to_thread(
        read_home_page, response.body, response.url, response.content_type
    )
    has_left = site_of(page.url) != site_of(url)
    if has_left and is_under(host_of(page.url), *_DOMAIN_MARKETS.split()):
        return replace(page, is_parked=True)
    return page


async def visit(web: WebClient, url: str) -> HomePage:
    """Also tries `http` and adding or removing `www.`, since some sites answer to only one form.

    Raises as `WebClient.get` does, with the first error unless a later form got a reply.
    """
    address = URL(url)
    errors = []
    for host in _hosts(address.raw_host or ""):
        for scheme in dict.fromkeys([address.scheme, "http"]):
            try:
                return await read_page(web, str(address.with_host(host).with_scheme(scheme)))
            except FetchError as error:
                if not _is_not_listening(error):
                    raise
                errors.append(error)
                if error.kind is Failure.NO_SUCH_HOST:
                    break
    raise errors[0]


def _is_not_listening(error: FetchError) -> bool:
    """Whether the host is unknown or refused to connect. A timeout is too slow to try again."""
    return error.kind in (Failure.NO_SUCH_HOST, Failure.UNREACHABLE) and not error.transient


def _hosts(host: str) -> list[str]:
    if not host.rpartition(".")[2][:1].isalpha() or "." not in host or ":" in host:
        return [host]  # An address, or a name on the local network.
    return [host, host.removeprefix("www.") if host.startswith("www.") else f"www.{host}"]
