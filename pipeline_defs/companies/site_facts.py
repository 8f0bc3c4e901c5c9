"""Reads the few pages beyond a lead's home page that can show whose site it is."""

import asyncio
from dataclasses import replace

from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.response import FetchError, SiteBusyError
from pipeline_defs.companies.careers import is_common_job, read_careers_page
from pipeline_defs.companies.evidence import SiteFacts, name_clue
from pipeline_defs.companies.home_page import HomePage
from pipeline_defs.companies.visits import PATIENCE_SECS, read_page
from pipeline_defs.companies.wanted import Wanted
from pipeline_defs.links.sites import home_of, site_of

_MAX_ABOUT_PAGES = 2
# Enough for a page about working there, its list of openings, and the job board behind that.
_MAX_CAREERS_PAGES = 3


async def read_site(web: WebClient, wanted: Wanted, home: HomePage) -> SiteFacts:
    """Only a site that has the company's name, and has not proved itself yet, is asked for more."""
    site = SiteFacts(home_of(home.url), home.title, home.name, home.linkedin_slugs)
    if name_clue(wanted, site) is None:
        return site
    if not site.linkedin_slugs:
        site = replace(site, linkedin_slugs=await _slugs_on_about_pages(web, home))
    if wanted.jobs and set(wanted.slugs).isdisjoint(site.linkedin_slugs):
        job, url = await _find_job(web, wanted, home)
        site = replace(site, listed_job=job, job_page=url)
    return site


async def _slugs_on_about_pages(web: WebClient, home: HomePage) -> tuple[str, ...]:
    """Some sites link to LinkedIn only from the page about themselves."""
    for url in home.about_links[:_MAX_ABOUT_PAGES]:
        try:
            page = await read_page(web, url)
        except (FetchError, SiteBusyError):
            continue
        if page.linkedin_slugs and site_of(page.url) == site_of(home.url):
            return page.linkedin_slugs
    return ()


async def _find_job(
    web: WebClient, wanted: Wanted, home: HomePage
) -> tuple[str, str] | tuple[None, None]:
    """The most telling of the company's jobs on the first page that lists any, and that page."""
    ahead, seen = list(home.career_links), list[str]()
    while ahead and len(seen) < _MAX_CAREERS_PAGES:
        seen.append(ahead.pop(0))
        try:
            reply = await web.get(seen[-1], max_wait_secs=PATIENCE_SECS)
        except (FetchError, SiteBusyError):
            continue
        page = await asyncio.to_thread(read_careers_page, reply.body, reply.url, reply.content_type)
        if listed := list(filter(page.lists, wanted.jobs)):
            return min(listed, key=is_common_job), reply.url
        ahead = [url for url in dict.fromkeys([*page.career_links, *ahead]) if url not in seen]
    return None, None
