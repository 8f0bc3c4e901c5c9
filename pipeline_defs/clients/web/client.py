"""The one way in which Pricetrail asks a website for anything."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from http import HTTPStatus
from typing import Self

from aiohttp.abc import AbstractResolver
from yarl import URL

from pipeline_defs.clients.web.addresses import AddressRules
from pipeline_defs.clients.web.response import (
    PAGE_LIMITS,
    PERMANENT_REDIRECTS,
    REDIRECTS,
    ROBOTS_LIMITS,
    Failure,
    FetchError,
    Limits,
    Response,
    SiteBusyError,
    failure_of,
    retry_after_secs,
)
from pipeline_defs.clients.web.robots import Robots, RobotsCache
from pipeline_defs.clients.web.throttle import Turns
from pipeline_defs.clients.web.transport import MAX_REDIRECTS, Transport
from pipeline_defs.config.settings import Settings
from pipeline_defs.db.database import Database
from pipeline_defs.links.sites import site_of
from pipeline_defs.work.rate_limits import LocalRateLimiter, RateLimiter, SharedRateLimiter

PATIENCE_SECS = 5
# A fetch that gave up at a redirect would start again from its first URL, for ever. So a
# redirect waits longer for its turn, and for no longer a gap than it can wait.
_REDIRECT_PATIENCE_SECS = 60
_MAX_REDIRECT_GAP_SECS = 30
# A site that only ever says "later" must not keep its work queued for ever.
MAX_STRIKES = 3
PAUSES = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)


class WebClient:
    """Obeys robots.txt, the shared pace and the address rules, on every hop.

    Use it as `async with web:`. Once left, it can be entered again on another event loop.
    Without a database, the pace and robots.txt files are known to this client alone.
    """

    def __init__(
        self, settings: Settings, db: Database | None, resolver: AbstractResolver | None = None
    ) -> None:
        self._rules = AddressRules.allowing(settings.allow_hosts, offline=settings.offline)
        self._settings = settings
        self._resolver = resolver
        self._pace: RateLimiter = SharedRateLimiter(db) if db else LocalRateLimiter()
        # With no database there is no queue for work to wait in.
        self._patience_secs = PATIENCE_SECS if db else _REDIRECT_PATIENCE_SECS
        self._robots = RobotsCache(db, self._fetch_robots)
        self._entries = 0

    async def __aenter__(self) -> Self:
        if not self._entries:
            self._transport = Transport(self._settings, self._rules, self._resolver)
            self._turns = Turns(self._pace, self._settings.fetch_concurrency)
            self._robots.begin()
        self._entries += 1
        return self

    async def __aexit__(self, *_: object) -> None:
        self._entries -= 1
        if not self._entries:
            await self._transport.close()

    async def get(
        self,
        url: str,
        *,
        etag: str | None = None,
        last_modified: str | None = None,
        limits: Limits = PAGE_LIMITS,
        max_wait_secs: float | None = None,
    ) -> Response:
        """The 2xx reply at the end of the URL's redirects, or a 304 to a conditional request.

        Raises FetchError for anything else, and SiteBusyError if the site asks for a pause or
        its next turn is over `max_wait_secs` away. Work that needs several requests and keeps
        nothing between them should be more patient after its first.
        """
        conditions = {"If-None-Match": etag, "If-Modified-Since": last_modified}
        headers = {name: value for name, value in conditions.items() if value}
        max_wait_secs = self._patience_secs if max_wait_secs is None else max_wait_secs
        response = await self._follow(url, headers, limits, max_wait_secs, self._obey_robots)
        if response.not_modified and not headers:
            raise FetchError(Failure.BAD_REPLY, f"{url} answered HTTP 304, unasked.", status=304)
        if failure := failure_of(response):
            raise failure
        await self._turns.note_success(site_of(response.url))
        return response

    async def robots(self, url: str) -> Robots:
        """The robots.txt that governs the URL. Raises as `get` does if it cannot be had."""
        origin = str(self._transport.target(url).origin())
        return await self._robots.get(origin, self._patience_secs)

    async def may_exist(self, host: str) -> bool:
        """False if DNS knows neither the host nor its `www.` form. It asks no site."""
        return await self._transport.may_exist(host)

    async def check(self, url: str) -> None:
        """Raise as `get` would if the URL may not be requested, asking only for robots.txt."""
        await self._obey_robots(self._transport.target(url), self._patience_secs)

    async def take_turn(self, url: str) -> None:
        """Wait and raise as `get` would, before a browser draws a page that was saved earlier."""
        delay_secs = await self._obey_robots(self._transport.target(url), self._patience_secs)
        gap_secs = max(delay_secs, self._settings.host_delay_secs)
        async with self._turns.take(site_of(url), gap_secs, self._patience_secs):
            pass

    async def fetch_raw(
        self,
        url: str,
        *,
        method: str = "GET",
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        limits: Limits = PAGE_LIMITS,
    ) -> Response:
        """One exchange on behalf of a browser, whatever its status, and with no redirect followed.

        The address rules and the limits apply. The pace does not, nor robots.txt: see `check`.
        A Retry-After holds back the site's later pages, and not the one that is being rendered.
        """
        target = self._transport.target(url)
        async with self._turns.in_flight:
            response = await self._transport.exchange(target, limits, headers or {}, method, body)
        if response.status in PAUSES and (secs := retry_after_secs(response)):
            await self._turns.hold(site_of(response.url), secs, response.status)
        return response

    async def _obey_robots(self, url: URL, max_wait_secs: float) -> float:
        """The Crawl-delay for a URL that may be requested."""
        robots = await self._robots.get(str(url.origin()), max_wait_secs)
        if not robots.allows(str(url)):
            raise FetchError(Failure.DISALLOWED, f"The site's robots.txt forbids {url}.")
        return robots.crawl_delay_secs

    async def _fetch_robots(self, url: str, max_wait_secs: float) -> Response:
        return await self._follow(url, {}, ROBOTS_LIMITS, max_wait_secs, None)

    async def _follow(
        self,
        start: str,
        headers: Mapping[str, str],
        limits: Limits,
        max_wait_secs: float,
        obey_robots: Callable[[URL, float], Awaitable[float]] | None,
    ) -> Response:
        url = self._transport.target(start)
        # Some sites set a cookie and redirect to the same page, until it comes back.
        cookies: dict[str, dict[str, str]] = {}
        is_permanent = True
        for hop in range(MAX_REDIRECTS + 1):
            site = site_of(str(url))
            delay_secs = await obey_robots(url, max_wait_secs) if obey_robots else 0
            gap_secs = max(delay_secs, self._settings.host_delay_secs)
            if hop:
                gap_secs = min(gap_secs, _MAX_REDIRECT_GAP_SECS)
            cookie = {"Cookie": "; ".join(cookies[site].values())} if cookies.get(site) else {}
            async with self._turns.take(site, gap_secs, max_wait_secs):
                response = await self._transport.exchange(url, limits, {**headers, **cookie})
                await self._heed_pause(site, response)
            location = response.headers.get("Location")
            if response.status not in REDIRECTS or not location:
                return replace(response, has_moved=True) if hop and is_permanent else response
            is_permanent = is_permanent and response.status in PERMANENT_REDIRECTS
            cookies.setdefault(site, {}).update(response.cookies())
            url = self._transport.target(location, base=url)
            max_wait_secs = max(max_wait_secs, _REDIRECT_PATIENCE_SECS)
        reason = f"{start} redirects more than {MAX_REDIRECTS} times."
        raise FetchError(Failure.TOO_MANY_REDIRECTS, reason)

    async def _heed_pause(self, site: str, response: Response) -> None:
        status = response.status
        if status not in PAUSES:
            return
        secs = retry_after_secs(response)
        if secs is None and status == HTTPStatus.SERVICE_UNAVAILABLE:
            return
        hold = await self._turns.hold(site, secs, status)
        if hold.strikes <= MAX_STRIKES:
            raise SiteBusyError(site, hold.wait_secs)
        kind = Failure.BLOCKED if status == HTTPStatus.TOO_MANY_REQUESTS else Failure.SERVER_ERROR
        reason = f"{site} still answers HTTP {status} after {MAX_STRIKES} pauses."
        raise FetchError(kind, reason, status=status)
