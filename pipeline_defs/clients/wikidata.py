"""Asks Wikidata's query service for the official website of a LinkedIn company.

Its usage policy asks for one request at a time, a User-Agent that names the client and a contact
(WIKIDATA_CONTACT), and a pause after a 429 for as long as Retry-After says, or else for a minute.
"""

import asyncio
import json
from collections.abc import Iterable
from http import HTTPStatus
from typing import Self

import aiohttp
from pydantic import AliasPath, BaseModel, Field, ValidationError

from pipeline_defs.clients.web.response import Response, retry_after_secs
from pipeline_defs.clients.web.transport import user_agent
from pipeline_defs.config.settings import Settings
from pipeline_defs.db.database import Database
from pipeline_defs.links.sites import site_of
from pipeline_defs.work.rate_limits import SharedRateLimiter

_BASE_URL = "https://query.wikidata.org"
# P4264 is a LinkedIn company's slug or number, and P856 an official website.
_QUERY = """\
SELECT DISTINCT ?slug ?website WHERE {{
  VALUES ?slug {{ {slugs} }}
  ?company wdt:P4264 ?slug ; wdt:P856 ?website .
}} LIMIT 10"""
_MAX_SLUGS = 10
_TIMEOUT_SECS = 15
_MAX_WAIT_SECS = 10
_PAUSE_SECS = 60


class OfficialWebsite(BaseModel):
    linkedin_slug: str = Field(validation_alias=AliasPath("slug", "value"))
    website: str = Field(validation_alias=AliasPath("website", "value"))


class WikidataError(Exception):
    """The message is a sentence for the user."""


class _Results(BaseModel):
    bindings: list[OfficialWebsite] = Field(validation_alias=AliasPath("results", "bindings"))


def is_wikidata_on(settings: Settings) -> bool:
    return settings.guess_websites and not settings.offline


class WikidataClient:
    """Use it as `async with wikidata:`. After a failure, all runs pause their requests."""

    def __init__(self, settings: Settings, db: Database) -> None:
        self._url = f"{settings.wikidata_base_url or _BASE_URL}/sparql"
        # As with Google's APIs, a base URL that the user sets is reached without the proxy.
        proxy = None if settings.wikidata_base_url else settings.proxy
        self._proxy = proxy.get_secret_value() if proxy else None
        self._user_agent = f"{user_agent()} {settings.wikidata_contact or ''}".strip()
        self._limiter = SharedRateLimiter(db)
        self._gap_secs = settings.host_delay_secs
        self.is_available = is_wikidata_on(settings)

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(total=_TIMEOUT_SECS),
            headers={"User-Agent": self._user_agent, "Accept": "application/sparql-results+json"},
        )
        self._one_at_a_time = asyncio.Lock()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def websites_of(self, slugs: Iterable[str]) -> list[OfficialWebsite]:
        # A JSON string is a SPARQL string too, so a slug stays text.
        literals = [json.dumps(slug, ensure_ascii=False) for slug in dict.fromkeys(slugs)]
        query = _QUERY.format(slugs=" ".join(literals[:_MAX_SLUGS]))
        async with self._one_at_a_time:
            slot = await self._limiter.reserve(site_of(self._url), self._gap_secs, _MAX_WAIT_SECS)
            if not slot.granted:
                raise WikidataError("Wikidata was not asked, since it failed a moment ago.")
            await asyncio.sleep(slot.wait_secs)
            return (await self._query(query)).bindings

    async def _query(self, query: str) -> _Results:
        try:
            async with self._session.get(
                self._url, params={"query": query}, proxy=self._proxy, allow_redirects=False
            ) as reply:
                response = Response(self._url, reply.status, reply.headers, await reply.read())
        except (aiohttp.ClientError, OSError):
            raise await self._pause("Wikidata could not be reached.") from None
        if response.status != HTTPStatus.OK:
            reason = f"Wikidata answered HTTP {response.status}."
            raise await self._pause(reason, retry_after_secs(response))
        try:
            return _Results.model_validate_json(response.body)
        except ValidationError:
            raise await self._pause("Wikidata sent a reply that cannot be read.") from None

    async def _pause(self, reason: str, secs: float | None = None) -> WikidataError:
        await self._limiter.back_off(site_of(self._url), secs or _PAUSE_SECS)
        return WikidataError(reason)
