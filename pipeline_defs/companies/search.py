"""One company's search for its website: gathers tips, and fetches each to see whose it is."""

import asyncio
import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from pipeline_defs.clients.gemini.client import GeminiClient
from pipeline_defs.clients.places import PlacesClient
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.failures import Failure, FetchError, SiteBusyError
from pipeline_defs.companies import leads
from pipeline_defs.companies.home_page import HomePage
from pipeline_defs.companies.leads import ModelLeads, Tip, Verdict, Wanted
from pipeline_defs.companies.visits import read_page, visit
from pipeline_defs.db.tables.companies import LeadMatch, LeadSource
from pipeline_defs.db.tables.model import Purpose
from pipeline_defs.links.shared_sites import is_someone_elses
from pipeline_defs.sites import home_of, is_linkedin, site_of, website_url

_MAX_ABOUT_PAGES = 2


@dataclass(frozen=True)
class Finding:
    tip: Tip
    url: str  # The home page, as the site itself gave it.
    title: str | None
    verdict: Verdict


@dataclass
class Search:
    wanted: Wanted
    web: WebClient
    rejected: frozenset[str]
    backoff_secs: float
    findings: dict[str, Finding] = field(default_factory=dict)
    tried: set[str] = field(default_factory=set)
    # A site was there but could not be read just now, so the search is worth repeating soon.
    has_gaps: bool = False

    def has(self, *matches: LeadMatch) -> bool:
        return any(finding.verdict.match in matches for finding in self.findings.values())

    async def try_guesses(self) -> None:
        await self.follow(Tip(url, LeadSource.GUESS) for url in leads.guess_websites(self.wanted))

    async def try_places(self, places: PlacesClient) -> None:
        found = await places.search(self.wanted.name)
        await self.follow(Tip(place.website, LeadSource.PLACES, place.id) for place in found)

    async def try_model(self, gemini: GeminiClient) -> None:
        facts = {"name": self.wanted.name, "linkedin_slug": min(self.wanted.slugs, default=None)}
        text = json.dumps(facts, ensure_ascii=False)
        answer = await gemini.ask(Purpose.WEBSITE, leads.MODEL_INSTRUCTIONS, text, ModelLeads)
        websites = answer.websites[: leads.MAX_MODEL_LEADS]
        await self.follow(Tip(website, LeadSource.MODEL) for website in websites)

    async def follow(self, tips: Iterable[Tip]) -> None:
        fresh = []
        for tip in tips:
            url = website_url(tip.url)
            if url and self._is_open(url) and site_of(url) not in self.tried:
                self.tried.add(site_of(url))
                fresh.append(replace(tip, url=home_of(url)))
        async with asyncio.TaskGroup() as group:
            looks = [group.create_task(self._look_at(tip)) for tip in fresh]
        for finding in filter(None, (look.result() for look in looks)):
            # Addresses that redirect to one site are one lead.
            self.findings.setdefault(site_of(finding.url), finding)

    def _is_open(self, url: str) -> bool:
        host = urlsplit(url).hostname or ""
        is_shared = is_linkedin(host) or is_someone_elses(host, self.wanted.name)
        return site_of(url) not in self.rejected and not is_shared

    async def _look_at(self, tip: Tip) -> Finding | None:
        try:
            page = await self._visit(tip)
        except SiteBusyError:
            self.has_gaps = True
            return None
        except FetchError as error:
            self.has_gaps |= error.passing
            # Nothing but Google's word would stand behind an unread tip from Places.
            is_closed = error.kind in (Failure.BLOCKED, Failure.DISALLOWED)
            if not is_closed or tip.source is LeadSource.PLACES:
                return None
            verdict = Verdict(LeadMatch.WEAK, f"It could not be read. {error.reason}")
            return Finding(tip, tip.url, None, verdict)
        if page.is_parked or not self._is_open(page.url):
            return None
        if not page.linkedin_slugs and leads.judge(self.wanted, page):
            page = await self._with_about_pages(page)
        found = leads.judge(self.wanted, page)
        return Finding(tip, home_of(page.url), page.title, found) if found else None

    async def _visit(self, tip: Tip) -> HomePage:
        """Twice after a passing fault, since the next search is a day away."""
        try:
            return await visit(self.web, tip.url)
        except FetchError as error:
            # Many guessed hosts never answer, and each would hold the search up again.
            is_silent_guess = tip.source is LeadSource.GUESS and error.status is None
            if not error.passing or is_silent_guess:
                raise
        await asyncio.sleep(self.backoff_secs)
        return await visit(self.web, tip.url)

    async def _with_about_pages(self, home: HomePage) -> HomePage:
        """Some sites link to LinkedIn only from the page about themselves."""
        for url in home.about_links[:_MAX_ABOUT_PAGES]:
            try:
                page = await read_page(self.web, url)
            except (FetchError, SiteBusyError):
                continue
            if page.linkedin_slugs and site_of(page.url) == site_of(home.url):
                return replace(home, linkedin_slugs=page.linkedin_slugs)
        return home
