"""Makes one process's requests wait for each site's rate limit.

Only the first request in a site's queue asks the shared rate limiter, and only once the local
interval has passed. So a request costs at most one reservation, and still sees a backoff that
another run has started.
"""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field

from pipeline_defs.clients.web.response import SiteBusyError
from pipeline_defs.work.rate_limits import Backoff, RateLimiter

# How long a backoff's state is cached. Other runs start backoffs, and users clear them.
_BACKOFF_CACHE_SECS = 1


@dataclass
class _SiteQueue:
    """One site's state. Times are `time.monotonic()`."""

    connections: asyncio.Semaphore
    front: asyncio.Lock = field(default_factory=asyncio.Lock)
    waiting: int = 0
    stalled: bool = False
    has_backed_off: bool = False
    last_sent: float = -math.inf
    last_checked: float = -math.inf
    blocked_until: float = -math.inf
    last_retry_at: float = -math.inf

    @property
    def is_up_to_date(self) -> bool:
        return time.monotonic() - self.last_checked < _BACKOFF_CACHE_SECS

    def secs_until_open(self, interval_secs: float) -> float:
        blocked_until = self.blocked_until if self.is_up_to_date else -math.inf
        return max(0, max(blocked_until, self.last_sent + interval_secs) - time.monotonic())

    def block_for(self, secs: float) -> None:
        self.last_checked = time.monotonic()
        self.blocked_until = self.last_checked + secs

    def busy_error(self, site: str, wait_secs: float, interval_secs: float) -> SiteBusyError:
        """Gives each caller a later time, so that they do not all come back at once."""
        now = time.monotonic()
        self.last_retry_at = max(self.last_retry_at + interval_secs, now + wait_secs)
        return SiteBusyError(site, self.last_retry_at - now)


class Throttle:
    def __init__(self, limiter: RateLimiter, concurrency: int) -> None:
        self.in_flight = asyncio.Semaphore(concurrency)
        self._limiter = limiter
        # A slow site may take a quarter of the requests in flight, and no more.
        share = max(1, concurrency // 4)
        self._queues: dict[str, _SiteQueue] = defaultdict(
            lambda: _SiteQueue(asyncio.Semaphore(share))
        )

    @asynccontextmanager
    async def slot(
        self, site: str, interval_secs: float, max_wait_secs: float
    ) -> AsyncIterator[None]:
        """Waits until the site may be requested. Raises SiteBusyError if that is too far away."""
        queue = self._queues[site]
        ahead_secs = queue.secs_until_open(interval_secs) + queue.waiting * interval_secs
        if ahead_secs > max_wait_secs:
            raise queue.busy_error(site, ahead_secs, interval_secs)
        async with AsyncExitStack() as stack:
            queue.waiting += 1
            try:
                await self._acquire_connection(queue, site, interval_secs, max_wait_secs)
                stack.callback(queue.connections.release)
                async with queue.front:
                    while (wait_secs := queue.secs_until_open(interval_secs)) > 0:
                        if wait_secs > max_wait_secs:
                            raise queue.busy_error(site, wait_secs, interval_secs)
                        await asyncio.sleep(wait_secs)
                    await stack.enter_async_context(self.in_flight)
                    await self._reserve(queue, site, interval_secs, max_wait_secs)
                    queue.last_sent = time.monotonic()
            finally:
                queue.waiting -= 1
            yield

    async def back_off(self, site: str, secs: float | None, status: int) -> Backoff:
        queue = self._queues[site]
        # Blocked at once, so that no request slips through while the backoff is being stored.
        queue.block_for(_BACKOFF_CACHE_SECS)
        backoff = await self._limiter.back_off(site, secs, status)
        queue.block_for(backoff.wait_secs)
        queue.has_backed_off = True
        return backoff

    async def note_success(self, site: str) -> None:
        queue = self._queues[site]
        if queue.has_backed_off and queue.blocked_until < time.monotonic():
            queue.has_backed_off = False
            await self._limiter.reset_backoff_count(site)

    async def _acquire_connection(
        self, queue: _SiteQueue, site: str, interval_secs: float, max_wait_secs: float
    ) -> None:
        if not queue.connections.locked():
            queue.stalled = False
            await queue.connections.acquire()
            return
        try:
            # After one caller has timed out, the rest fail at once and free their slots.
            async with asyncio.timeout(0 if queue.stalled else max_wait_secs):
                await queue.connections.acquire()
        except TimeoutError:
            queue.stalled = True
            raise queue.busy_error(site, max(max_wait_secs, 1), interval_secs) from None

    async def _reserve(
        self, queue: _SiteQueue, site: str, interval_secs: float, max_wait_secs: float
    ) -> None:
        if not interval_secs and queue.is_up_to_date:
            return
        reservation = await self._limiter.reserve(site, interval_secs, max_wait_secs)
        queue.has_backed_off = reservation.backoff_count > 0
        if not reservation.granted:
            queue.block_for(reservation.wait_secs)
            raise queue.busy_error(site, reservation.wait_secs, interval_secs)
        queue.last_checked = time.monotonic()
        if queue.blocked_until > queue.last_checked + reservation.wait_secs + _BACKOFF_CACHE_SECS:
            queue.blocked_until = queue.last_retry_at = -math.inf  # The backoff was cleared.
        if reservation.wait_secs > 0:
            await asyncio.sleep(reservation.wait_secs)
