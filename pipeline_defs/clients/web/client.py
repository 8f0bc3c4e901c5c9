"""The client through which every request to a website goes."""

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
from pipeline_defs.clients.web.throttle import Throttle
from pipeline_defs.clients.web.transport import MAX_REDIRECTS, Transport
from pipeline_defs.config.settings import Settings
from pipeline_defs.db.database import Database
from pipeline_defs.links.sites import site_of
from pipeline_defs.work.rate_limits import LocalRateLimiter, RateLimiter, SharedRateLimiter

_MAX_WAIT_SECS = 5
# A fetch that gave up at a redirect would restart from its first URL, for ever. So a redirect may
# wait longer, and its interval is capped to fit within that wait.
_MAX_REDIRECT_WAIT_SECS = 60
_MAX_REDIRECT_INTERVAL_SECS = 30
# A site that always answers "try later" must not keep its work queued for ever.
MAX_BACKOFFS = 3
BACKOFF_STATUSES = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)


class WebClient:
    """Applies robots.txt, the rate limits and the address guard to each request and redirect.

    Use it as `async with web:`. Once left, it can be entered again on another event loop. Without a
    database, rate limits and robots.txt files are kept in memory.
    """

    def __init__(
        self, settings: Settings, db: Database | None, resolver: AbstractResolver | None = None
    ) -> None:
        self._rules = AddressRules.allowing(settings.allow_hosts, offline=settings.offline)
        self._settings = settings
        self._resolver = resolver
        self._limiter: RateLimiter = SharedRateLimiter(db) if db else LocalRateLimiter()
        # With no database there is no queue for work to wait in.
        self._max_wait_secs = _MAX_WAIT_SECS if db else _MAX_REDIRECT_WAIT_SECS
        self._robots = RobotsCache(db, self._fetch_robots)
        self._entries = 0

    async def __aenter__(self) -> Self:
        if not self._entries:
            self._transport = Transport(self._settings, self._rules, self._resolver)
            self._throttle = Throttle(self._limiter, self._settings.fetch_concurrency)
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

        Raises FetchError for anything else, and SiteBusyError if the site asks for a backoff or may
        not be requested within `max_wait_secs`. Work that needs several requests, and would lose
        its progress, should allow a longer wait after the first.
        """
        conditions = {"If-None-Match": etag, "If-Modified-Since": last_modified}
        headers = {name: value for name, value in conditions.items() if value}
        max_wait_secs = self._max_wait_secs if max_wait_secs is None else max_wait_secs
        response = await self._follow(url, headers, limits, max_wait_secs, self._obey_robots)
        if response.not_modified and not headers:
            raise FetchError(Failure.BAD_REPLY, f"{url} answered HTTP 304, unasked.", status=304)
        if failure := failure_of(response):
            raise failure
        await self._throttle.note_success(site_of(response.url))
        return response

    async def robots(self, url: str) -> Robots:
        """The robots.txt that governs the URL. Raises as `get` does if it cannot be had."""
        origin = str(self._transport.target(url).origin())
        return await self._robots.get(origin, self._max_wait_secs)

    async def may_exist(self, host: str) -> bool:
        """False if DNS knows neither the host nor its `www.` form. It asks no site."""
        return await self._transport.may_exist(host)

    async def check(self, url: str) -> None:
        """Raises as `get` would if the URL may not be requested. Fetches only robots.txt."""
        await self._obey_robots(self._transport.target(url), self._max_wait_secs)

    async def wait_for_slot(self, url: str) -> None:
        """Waits and raises as `get` would. Call it before a browser renders a saved page."""
        delay_secs = await self._obey_robots(self._transport.target(url), self._max_wait_secs)
        interval_secs = max(delay_secs, self._settings.host_delay_secs)
        async with self._throttle.slot(site_of(url), interval_secs, self._max_wait_secs):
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
        """One request on behalf of a browser, whatever its status, with no redirect followed.

        The address guard and the size limits apply. The rate limit does not, nor robots.txt: see
        `check`. A Retry-After delays the site's later pages, but not the one being rendered.
        """
        target = self._transport.target(url)
        async with self._throttle.in_flight:
            response = await self._transport.exchange(target, limits, headers or {}, method, body)
        if response.status in BACKOFF_STATUSES and (secs := retry_after_secs(response)):
            await self._throttle.back_off(site_of(response.url), secs, response.status)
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
            interval_secs = max(delay_secs, self._settings.host_delay_secs)
            if hop:
                interval_secs = min(interval_secs, _MAX_REDIRECT_INTERVAL_SECS)
            cookie = {"Cookie": "; ".join(cookies[site].values())} if cookies.get(site) else {}
            async with self._throttle.slot(site, interval_secs, max_wait_secs):
                response = await self._transport.exchange(url, limits, {**headers, **cookie})
                await self._back_off_if_asked(site, response)
            location = response.headers.get("Location")
            if response.status not in REDIRECTS or not location:
                return replace(response, has_moved=True) if hop and is_permanent else response
            is_permanent = is_permanent and response.status in PERMANENT_REDIRECTS
            cookies.setdefault(site, {}).update(response.cookies())
            url = self._transport.target(location, base=url)
            max_wait_secs = max(max_wait_secs, _MAX_REDIRECT_WAIT_SECS)
        reason = f"{start} redirects more than {MAX_REDIRECTS} times."
        raise FetchError(Failure.TOO_MANY_REDIRECTS, reason)

    async def _back_off_if_asked(self, site: str, response: Response) -> None:
        status = response.status
        if status not in BACKOFF_STATUSES:
            return
        secs = retry_after_secs(response)
        if secs is None and status == HTTPStatus.SERVICE_UNAVAILABLE:
            return
        backoff = await self._throttle.back_off(site, secs, status)
        if backoff.count <= MAX_BACKOFFS:
            raise SiteBusyError(site, backoff.wait_secs)
        kind = Failure.BLOCKED if status == HTTPStatus.TOO_MANY_REQUESTS else Failure.SERVER_ERROR
        reason = f"{site} still answers HTTP {status} after {MAX_BACKOFFS} pauses."
        raise FetchError(kind, reason, status=status)
