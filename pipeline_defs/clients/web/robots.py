"""Parses robots.txt by RFC 9309, and caches each site's file for a day across all runs."""

import asyncio
import codecs
import math
import re
import time
from collections import OrderedDict, defaultdict
from collections.abc import Awaitable, Callable
from datetime import timedelta
from http import HTTPStatus
from urllib.parse import quote_from_bytes

import sqlalchemy as sa
from protego import Protego

from pipeline_defs.clients.web.response import (
    Failure,
    FetchError,
    Response,
    SiteBusyError,
    is_bot_wall,
)
from pipeline_defs.db import bulk
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.web import robots_files
from pipeline_defs.links.sites import site_of

PRODUCT_TOKEN = "Pricetrail"

# The file's own download obeys the delay. With a delay longer than the cache's lifetime, no page
# would ever be requested.
_MAX_CRAWL_DELAY_SECS = 12 * 3600
_CUT_BYTE_ORDER_MARK = re.compile(rb"\A\xef(\xbb\xbf?)?")
_AGENT_LINE = re.compile(r"(?im)^[ \t]*user-agent[ \t]*:[ \t]*([\w-]+|\*(?=\s)).*")
_UNDECODED = re.compile("[\udc80-\udcff]+")
# Together under RFC 9309's 24 hours, and so fetched anew for each daily round.
_KEPT_IN_DATABASE = timedelta(hours=20)
_KEPT_IN_MEMORY_SECS = 3600
_MAX_IN_MEMORY = 1000
# Failures are cached too, but a transient one expires before the queue's first retry.
_TRANSIENT_FAILURE_SECS = 1
_PERMANENT_FAILURE_SECS = 30
_MIN_WAIT_SECS = 1
# The RFC treats a file whose redirects cannot be followed as absent.
_AS_IF_ABSENT = (Failure.TOO_MANY_REDIRECTS, Failure.BAD_URL, Failure.DISALLOWED)


def robots_text(body: bytes) -> str:
    """The file as text that can be stored. Bytes that are not UTF-8 match as percent escapes."""
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        body = body.decode("utf-16", errors="replace").encode()
    text = _CUT_BYTE_ORDER_MARK.sub(b"", body).decode(errors="surrogateescape")
    text = _UNDECODED.sub(lambda m: quote_from_bytes(m[0].encode(errors="surrogateescape")), text)
    return text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")


class Robots:
    """The rules for one agent."""

    def __init__(self, text: str, agent: str = PRODUCT_TOKEN) -> None:
        self._agent = agent
        self._rules = Protego.parse(_AGENT_LINE.sub(self._exact_agent_line, text))
        self.sitemaps = tuple(dict.fromkeys(self._rules.sitemaps))
        delay = self._rules.crawl_delay(agent) or 0
        is_usable = math.isfinite(delay) and delay > 0
        self.crawl_delay_secs = min(delay, _MAX_CRAWL_DELAY_SECS) if is_usable else 0

    def allows(self, url: str) -> bool:
        return self._rules.can_fetch(url, self._agent)

    def _exact_agent_line(self, line: re.Match[str]) -> str:
        """`Pricetrail/1.0` means us and `Price` does not; Protego would have it the other way."""
        applies = line[1].lower() in ("*", self._agent.lower())
        return f"User-agent: {line[1] if applies else '(another)'}"


class RobotsCache:
    def __init__(
        self, db: Database | None, fetch: Callable[[str, float], Awaitable[Response]]
    ) -> None:
        self._db = db
        self._fetch = fetch
        self.begin()

    def begin(self) -> None:
        """Empties the cache, whose locks belong to one event loop."""
        self._entries: OrderedDict[str, tuple[float, Robots | FetchError]] = OrderedDict()
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def get(self, origin: str, max_wait_secs: float) -> Robots:
        if robots := self._cached(origin):
            return robots
        lock = self._locks[origin]
        try:
            async with asyncio.timeout(max(max_wait_secs, _MIN_WAIT_SECS)):
                await lock.acquire()
        except TimeoutError:
            raise SiteBusyError(site_of(origin), _MIN_WAIT_SECS) from None
        try:
            return self._cached(origin) or await self._load_or_download(origin, max_wait_secs)
        finally:
            lock.release()

    def _cached(self, origin: str) -> Robots | None:
        until, entry = self._entries.get(origin, (0, None))
        if until <= time.monotonic():
            return None
        self._entries.move_to_end(origin)
        if isinstance(entry, FetchError):
            raise FetchError(
                entry.kind, entry.reason, transient=entry.transient, status=entry.status
            )
        return entry

    def _cache(self, origin: str, entry: Robots | FetchError, secs: float) -> None:
        self._entries[origin] = (time.monotonic() + secs, entry)
        if len(self._entries) > _MAX_IN_MEMORY:
            self._entries.popitem(last=False)

    async def _load_or_download(self, origin: str, max_wait_secs: float) -> Robots:
        db = self._db
        text = await db.atransact(_load, origin) if db else None
        if text is None:
            began = time.monotonic()
            try:
                text, status = await self._download(origin, max_wait_secs)
            except FetchError as error:
                secs = _TRANSIENT_FAILURE_SECS if error.transient else _PERMANENT_FAILURE_SECS
                # A site that hangs is left alone for as long again.
                hung_secs = time.monotonic() - began if error.status is None else 0
                self._cache(origin, error, max(secs, hung_secs))
                raise
            if db:
                row = {"origin": origin, "body": text, "status": status}
                await db.atransact(bulk.upsert, robots_files, **row, fetched_at=sa.func.now())
        robots = await asyncio.to_thread(Robots, text) if text else Robots(text)
        self._cache(origin, robots, _KEPT_IN_MEMORY_SECS)
        return robots

    async def _download(self, origin: str, max_wait_secs: float) -> tuple[str, int]:
        try:
            response = await self._fetch(f"{origin}/robots.txt", max_wait_secs)
        except FetchError as error:
            if error.kind in _AS_IF_ABSENT:
                return "", HTTPStatus.NOT_FOUND.value
            raise
        status = response.status
        if status < HTTPStatus.INTERNAL_SERVER_ERROR:
            return robots_text(response.body) if status < 300 else "", status
        if is_bot_wall(response):
            reason = f"The site shows robots a challenge in place of {response.url}."
            raise FetchError(Failure.BLOCKED, reason, status=status)
        reason = f"{response.url} answered HTTP {status}, which forbids all until it recovers."
        raise FetchError(Failure.UNREACHABLE, reason, transient=True, status=status)


def _load(conn: sa.Connection, origin: str) -> str | None:
    file = robots_files.c
    is_fresh = file.fetched_at > sa.func.now() - _KEPT_IN_DATABASE
    body: str | None = conn.scalar(sa.select(file.body).where(file.origin == origin, is_fresh))
    return body
