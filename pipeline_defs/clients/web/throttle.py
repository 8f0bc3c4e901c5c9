"""How the requests of one process wait for their turn at a site.

Only the first in a site's line asks the shared pace, and only when its own gap has passed. So a
turn costs one statement, and a hold that another run has placed is seen before the next request.
"""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field

from pipeline_defs.clients.web.response import SiteBusyError
from pipeline_defs.work.rate_limits import Hold, RateLimiter

# What the shared pace said of a hold is believed this long: others place holds, and lift them.
_HOLD_CHECK_SECS = 1


@dataclass
class _Line:
    """One site's state. Times are `time.monotonic()`."""

    room: asyncio.Semaphore
    front: asyncio.Lock = field(default_factory=asyncio.Lock)
    waiting: int = 0
    stalled: bool = False
    has_strikes: bool = False
    last_sent: float = -math.inf
    last_checked: float = -math.inf
    closed_until: float = -math.inf
    last_promise: float = -math.inf

    @property
    def is_up_to_date(self) -> bool:
        return time.monotonic() - self.last_checked < _HOLD_CHECK_SECS

    def opens_in(self, gap_secs: float) -> float:
        closed_until = self.closed_until if self.is_up_to_date else -math.inf
        return max(0, max(closed_until, self.last_sent + gap_secs) - time.monotonic())

    def close_for(self, secs: float) -> None:
        self.last_checked = time.monotonic()
        self.closed_until = self.last_checked + secs

    def turn_away(self, site: str, wait_secs: float, gap_secs: float) -> SiteBusyError:
        """Each is told a later time, so that they do not all come back at once."""
        now = time.monotonic()
        self.last_promise = max(self.last_promise + gap_secs, now + wait_secs)
        return SiteBusyError(site, self.last_promise - now)


class Turns:
    def __init__(self, pace: RateLimiter, concurrency: int) -> None:
        self.in_flight = asyncio.Semaphore(concurrency)
        self._pace = pace
        # A slow site may take a quarter of the requests in flight, and no more.
        share = max(1, concurrency // 4)
        self._lines: dict[str, _Line] = defaultdict(lambda: _Line(asyncio.Semaphore(share)))

    @asynccontextmanager
    async def take(self, site: str, gap_secs: float, max_wait_secs: float) -> AsyncIterator[None]:
        """Wait for a turn, or raise SiteBusyError if it is more than `max_wait_secs` away."""
        line = self._lines[site]
        ahead_secs = line.opens_in(gap_secs) + line.waiting * gap_secs
        if ahead_secs > max_wait_secs:
            raise line.turn_away(site, ahead_secs, gap_secs)
        async with AsyncExitStack() as held:
            line.waiting += 1
            try:
                await self._find_room(line, site, gap_secs, max_wait_secs)
                held.callback(line.room.release)
                async with line.front:
                    while (wait_secs := line.opens_in(gap_secs)) > 0:
                        if wait_secs > max_wait_secs:
                            raise line.turn_away(site, wait_secs, gap_secs)
                        await asyncio.sleep(wait_secs)
                    await held.enter_async_context(self.in_flight)
                    await self._book(line, site, gap_secs, max_wait_secs)
                    line.last_sent = time.monotonic()
            finally:
                line.waiting -= 1
            yield

    async def hold(self, site: str, secs: float | None, status: int) -> Hold:
        line = self._lines[site]
        # Closed at once: others must not slip through while the hold is being stored.
        line.close_for(_HOLD_CHECK_SECS)
        hold = await self._pace.back_off(site, secs, status)
        line.close_for(hold.wait_secs)
        line.has_strikes = True
        return hold

    async def note_success(self, site: str) -> None:
        line = self._lines[site]
        if line.has_strikes and line.closed_until < time.monotonic():
            line.has_strikes = False
            await self._pace.forgive(site)

    async def _find_room(
        self, line: _Line, site: str, gap_secs: float, max_wait_secs: float
    ) -> None:
        if not line.room.locked():
            line.stalled = False
            await line.room.acquire()
            return
        try:
            # Once one has waited in vain the rest do not try, and leave their places to others.
            async with asyncio.timeout(0 if line.stalled else max_wait_secs):
                await line.room.acquire()
        except TimeoutError:
            line.stalled = True
            raise line.turn_away(site, max(max_wait_secs, 1), gap_secs) from None

    async def _book(self, line: _Line, site: str, gap_secs: float, max_wait_secs: float) -> None:
        if not gap_secs and line.is_up_to_date:
            return
        slot = await self._pace.reserve(site, gap_secs, max_wait_secs)
        line.has_strikes = slot.strikes > 0
        if not slot.granted:
            line.close_for(slot.wait_secs)
            raise line.turn_away(site, slot.wait_secs, gap_secs)
        line.last_checked = time.monotonic()
        if line.closed_until > line.last_checked + slot.wait_secs + _HOLD_CHECK_SECS:
            line.closed_until = line.last_promise = -math.inf  # The hold was lifted.
        if slot.wait_secs > 0:
            await asyncio.sleep(slot.wait_secs)
