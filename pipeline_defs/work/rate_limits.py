"""Per-site rate limits and backoffs."""

import asyncio
import math
import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from http import HTTPStatus
from typing import Any, Protocol

import sqlalchemy as sa

from pipeline_defs.config.stages import Stage
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.web import check_retries, site_paces
from pipeline_defs.db.tables.work import WorkStatus, work_items
from pipeline_defs.work.queue import enqueue_from, has_status

# A site that asks for a pause and names no length gets this, doubled for each pause in a row.
FIRST_BACKOFF_SECS = 2.0
_MAX_DOUBLINGS = 11

_NEXT_SLOT = "greatest(now(), pace.last_slot_at + make_interval(secs => :gap), pace.held_until)"
# In the order of the sites, so that two runs lock the same rows in the same order.
_TAKE = f"""
    WITH taken AS (
        INSERT INTO site_paces AS pace (site, last_slot_at)
        SELECT unnest(CAST(:sites AS text[])), now() ORDER BY 1
        ON CONFLICT (site) DO UPDATE SET last_slot_at = {_NEXT_SLOT}
        WHERE {_NEXT_SLOT} <= now() + make_interval(secs => :patience)
        RETURNING site, last_slot_at AS slot_at, strikes
    ), answer AS (
        SELECT site, true AS granted, slot_at, strikes FROM taken
        UNION ALL
        SELECT site, false, {_NEXT_SLOT}, strikes FROM site_paces AS pace
        WHERE site = ANY(CAST(:sites AS text[])) AND site NOT IN (SELECT site FROM taken)
    )
    SELECT site, granted, extract(epoch FROM slot_at - clock_timestamp())::float8, strikes
    FROM answer
"""
# Requests that were in flight together are turned away together, and that is one strike.
_HOLD = f"""
    INSERT INTO site_paces AS pace (site, last_slot_at, held_until, held_by_status, strikes)
    VALUES (:site, now(), now() + make_interval(secs => coalesce(:secs, :first)), :status, 1)
    ON CONFLICT (site) DO UPDATE SET
        held_until = greatest(pace.held_until, now() + make_interval(
            secs => coalesce(:secs, :first * 2 ^ least(pace.strikes, {_MAX_DOUBLINGS}))
        )),
        held_by_status = :status,
        strikes = pace.strikes + (pace.held_until > now() IS NOT TRUE)::int
    RETURNING extract(epoch FROM held_until - now())::float8, strikes
"""
_FORGIVE = "UPDATE site_paces SET strikes = 0 WHERE site = :site RETURNING site"
_pace, _work, _retry = site_paces.c, work_items.c, check_retries.c
IS_BACKING_OFF = _pace.held_until > sa.func.now()


@dataclass(frozen=True)
class Reservation:
    granted: bool  # If not, nothing was booked.
    wait_secs: float
    strikes: int


@dataclass(frozen=True)
class Hold:
    wait_secs: float
    strikes: int


class RateLimiter(Protocol):
    async def reserve(self, site: str, gap_secs: float, patience_secs: float) -> Reservation:
        """Book the site's next turn, unless it is more than `patience_secs` away."""

    async def back_off(self, site: str, secs: float | None, status: int = 429) -> Hold:
        """Block requests to the site for `secs`, and count one more reply that asked for it."""

    async def forgive(self, site: str) -> None:
        """Start the count of strikes again."""


@dataclass(frozen=True)
class _Booking:
    """The sites whose turns one statement will book."""

    sites: set[str]
    slots: asyncio.Task[dict[str, Reservation]]


class SharedRateLimiter:
    """The pace of all runs, by Postgres's clock.

    A statement for each request would cost as much as reading its page, so the turns that are
    asked for in one pass of the event loop share one.
    """

    def __init__(self, db: Database) -> None:
        self._engine = db.engine.execution_options(isolation_level="AUTOCOMMIT")
        self._open: dict[tuple[float, float], _Booking] = {}

    async def reserve(self, site: str, gap_secs: float, patience_secs: float) -> Reservation:
        booking = self._open.get((gap_secs, patience_secs))
        # One that is done already was cancelled, with its event loop, before it began.
        if booking is None or site in booking.sites or booking.slots.done():
            sites: set[str] = set()
            booking = _Booking(
                sites, asyncio.create_task(self._book(sites, gap_secs, patience_secs))
            )
            self._open[gap_secs, patience_secs] = booking
        booking.sites.add(site)
        slots = await asyncio.shield(booking.slots)
        # With no row, another run made it a moment ago, and so has just taken a turn.
        return slots.get(site, Reservation(False, gap_secs, 0))

    async def back_off(self, site: str, secs: float | None, status: int = 429) -> Hold:
        (row,) = await self._run(
            _HOLD, site=site, secs=secs, status=status, first=FIRST_BACKOFF_SECS
        )
        return Hold(*row)

    async def forgive(self, site: str) -> None:
        await self._run(_FORGIVE, site=site)

    async def _book(
        self, sites: set[str], gap_secs: float, patience_secs: float
    ) -> dict[str, Reservation]:
        self._open.pop((gap_secs, patience_secs), None)
        rows = await self._run(_TAKE, sites=list(sites), gap=gap_secs, patience=patience_secs)
        return {site: Reservation(*slot) for site, *slot in rows}

    async def _run(self, statement: str, **values: object) -> list[tuple[Any, ...]]:
        def run() -> list[tuple[Any, ...]]:
            with self._engine.connect() as conn:
                return [tuple(row) for row in conn.execute(sa.text(statement), values)]

        return await asyncio.to_thread(run)


@dataclass
class _SitePace:
    last_slot_at: float = -math.inf
    held_until: float = -math.inf
    strikes: int = 0


class LocalRateLimiter:
    """The same rules for one process that has no database."""

    def __init__(self) -> None:
        self._sites: dict[str, _SitePace] = defaultdict(_SitePace)

    async def reserve(self, site: str, gap_secs: float, patience_secs: float) -> Reservation:
        pace, now = self._sites[site], time.monotonic()
        slot_at = max(now, pace.last_slot_at + gap_secs, pace.held_until)
        if granted := slot_at - now <= patience_secs:
            pace.last_slot_at = slot_at
        return Reservation(granted, slot_at - now, pace.strikes)

    async def back_off(self, site: str, secs: float | None, status: int = 429) -> Hold:
        pace, now = self._sites[site], time.monotonic()
        secs = secs or FIRST_BACKOFF_SECS * 2 ** min(pace.strikes, _MAX_DOUBLINGS)
        pace.strikes += pace.held_until <= now
        pace.held_until = max(pace.held_until, now + secs)
        return Hold(pace.held_until - now, pace.strikes)

    async def forgive(self, site: str) -> None:
        self._sites[site].strikes = 0


@dataclass(frozen=True)
class SiteHold:
    time_left: timedelta
    strikes: int
    status: int | None

    @property
    def is_for_maintenance(self) -> bool:
        return self.status == HTTPStatus.SERVICE_UNAVAILABLE


def current_backoff(conn: sa.Connection, site: str) -> SiteHold | None:
    held = sa.select(_pace.held_until - sa.func.now(), _pace.strikes, _pace.held_by_status)
    row = conn.execute(held.where(_pace.site == site, IS_BACKING_OFF)).first()
    return SiteHold(*row) if row else None


def clear_backoffs(conn: sa.Connection, site: str | None = None) -> int:
    """Lifts one site's hold, or every hold, and makes the work that it kept back due now."""
    lift = site_paces.update().where(IS_BACKING_OFF).values(held_until=None, strikes=0)
    if site is not None:
        lift = lift.where(_pace.site == site)
    sites = conn.scalars(lift.returning(_pace.site)).all()
    lifted = sa.any_(sa.literal(sites, sa.ARRAY(sa.Text)))
    # Work in another lane waits too if it was redirected to the site. Its reason starts with it.
    waits_for_them = sa.func.split_part(_work.waiting_for, " ", 1) == lifted
    conn.execute(
        work_items.update()
        .where(has_status(WorkStatus.QUEUED), waits_for_them)
        .values(due_at=sa.func.now())
    )
    given_up = sa.select(_retry.item_id.label("key")).where(_retry.site == lifted)
    enqueue_from(conn, Stage.PRICE_CHECK, given_up, only_if_idle=True)
    return len(sites)
