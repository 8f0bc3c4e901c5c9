"""Decides when each site may next be requested, across all runs.

Requests to a site are spaced by an interval. A site that answers HTTP 429 or 503 also gets a
backoff, during which it is sent nothing. Both are stored in `site_paces`, where `held_until` is
the backoff's end and `strikes` counts the backoffs since the last success.
"""

import asyncio
import math
import time
from collections import defaultdict
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, Protocol

import sqlalchemy as sa

from pipeline_defs.config.stages import Stage
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.web import check_retries, site_paces
from pipeline_defs.db.tables.work import WorkStatus, work_items
from pipeline_defs.work.queue import enqueue_from, has_status

# The backoff when a site sends no Retry-After. It doubles with each consecutive one.
FIRST_BACKOFF_SECS = 2.0
_MAX_DOUBLINGS = 11

_site, _work, _retry = site_paces.c, work_items.c, check_retries.c
IS_BACKING_OFF = _site.held_until > sa.func.now()

_NEXT_SLOT = (
    "greatest(now(), stored.last_slot_at + make_interval(secs => :interval), stored.held_until)"
)
# Sorted by site, so that two runs lock the same rows in the same order.
_RESERVE = sa.text(f"""
    WITH taken AS (
        INSERT INTO site_paces AS stored (site, last_slot_at)
        SELECT unnest(CAST(:sites AS text[])), now() ORDER BY 1
        ON CONFLICT (site) DO UPDATE SET last_slot_at = {_NEXT_SLOT}
        WHERE {_NEXT_SLOT} <= now() + make_interval(secs => :max_wait)
        RETURNING site, last_slot_at AS slot_at, strikes
    ), answer AS (
        SELECT site, true AS granted, slot_at, strikes FROM taken
        UNION ALL
        SELECT site, false, {_NEXT_SLOT}, strikes FROM site_paces AS stored
        WHERE site = ANY(CAST(:sites AS text[])) AND site NOT IN (SELECT site FROM taken)
    )
    SELECT site, granted, extract(epoch FROM slot_at - clock_timestamp())::float8, strikes
    FROM answer
""")
_BACKOFF = "extract(epoch FROM held_until - now())::float8, strikes, held_by_status"
# Requests that were in flight together are rejected together, which counts as one backoff.
_BACK_OFF = sa.text(f"""
    INSERT INTO site_paces AS stored (site, last_slot_at, held_until, held_by_status, strikes)
    VALUES (:site, now(), now() + make_interval(secs => coalesce(:secs, :first)), :status, 1)
    ON CONFLICT (site) DO UPDATE SET
        held_until = greatest(stored.held_until, now() + make_interval(
            secs => coalesce(:secs, :first * 2 ^ least(stored.strikes, {_MAX_DOUBLINGS}))
        )),
        held_by_status = :status,
        strikes = stored.strikes + (stored.held_until > now() IS NOT TRUE)::int
    RETURNING {_BACKOFF}
""")
_CURRENT_BACKOFF = sa.text(
    f"SELECT {_BACKOFF} FROM site_paces WHERE site = :site AND held_until > now()"
)
_RESET = sa.text("UPDATE site_paces SET strikes = 0 WHERE site = :site RETURNING site")


@dataclass(frozen=True)
class Reservation:
    granted: bool  # If not, nothing was reserved.
    wait_secs: float
    backoff_count: int


@dataclass(frozen=True)
class Backoff:
    wait_secs: float
    count: int  # Consecutive backoffs, this one included.
    status: int | None  # Of the reply that caused it.

    @property
    def is_for_maintenance(self) -> bool:
        return self.status == HTTPStatus.SERVICE_UNAVAILABLE


class RateLimiter(Protocol):
    async def reserve(self, site: str, interval_secs: float, max_wait_secs: float) -> Reservation:
        """Reserves the site's next request, unless that is more than `max_wait_secs` away."""

    async def back_off(self, site: str, secs: float | None, status: int = 429) -> Backoff:
        """Blocks requests to the site for `secs`, and counts one more backoff."""

    async def reset_backoff_count(self, site: str) -> None:
        """Call this after a success."""


@dataclass(frozen=True)
class _Batch:
    sites: set[str]
    reservations: asyncio.Task[dict[str, Reservation]]


class SharedRateLimiter:
    """The rate limiter of all runs, by Postgres's clock.

    A statement for each request would cost as much as reading its page, so the reservations made
    in one pass of the event loop share a statement.
    """

    def __init__(self, db: Database) -> None:
        self._engine = db.engine.execution_options(isolation_level="AUTOCOMMIT")
        self._open: dict[tuple[float, float], _Batch] = {}

    async def reserve(self, site: str, interval_secs: float, max_wait_secs: float) -> Reservation:
        batch = self._open.get((interval_secs, max_wait_secs))
        # An open batch that is done was cancelled, with its event loop, before it began.
        if batch is None or site in batch.sites or batch.reservations.done():
            sites: set[str] = set()
            task = asyncio.create_task(self._reserve_all(sites, interval_secs, max_wait_secs))
            batch = self._open[interval_secs, max_wait_secs] = _Batch(sites, task)
        batch.sites.add(site)
        reservations = await asyncio.shield(batch.reservations)
        # A site is missing if another run inserted its row, and so requested it, a moment ago.
        return reservations.get(site, Reservation(False, interval_secs, 0))

    async def back_off(self, site: str, secs: float | None, status: int = 429) -> Backoff:
        first = FIRST_BACKOFF_SECS
        (row,) = await self._run(_BACK_OFF, site=site, secs=secs, status=status, first=first)
        return Backoff(*row)

    async def reset_backoff_count(self, site: str) -> None:
        await self._run(_RESET, site=site)

    async def _reserve_all(
        self, sites: set[str], interval: float, max_wait: float
    ) -> dict[str, Reservation]:
        self._open.pop((interval, max_wait), None)
        rows = await self._run(_RESERVE, sites=list(sites), interval=interval, max_wait=max_wait)
        return {site: Reservation(*rest) for site, *rest in rows}

    async def _run(self, statement: sa.TextClause, **values: object) -> list[tuple[Any, ...]]:
        def run() -> list[tuple[Any, ...]]:
            with self._engine.connect() as conn:
                return [tuple(row) for row in conn.execute(statement, values)]

        return await asyncio.to_thread(run)


@dataclass
class _LocalState:
    last_slot_at: float = -math.inf
    blocked_until: float = -math.inf
    backoff_count: int = 0


class LocalRateLimiter:
    """The same rules in memory, for a command that runs without a database."""

    def __init__(self) -> None:
        self._sites: dict[str, _LocalState] = defaultdict(_LocalState)

    async def reserve(self, site: str, interval_secs: float, max_wait_secs: float) -> Reservation:
        state, now = self._sites[site], time.monotonic()
        slot_at = max(now, state.last_slot_at + interval_secs, state.blocked_until)
        if granted := slot_at - now <= max_wait_secs:
            state.last_slot_at = slot_at
        return Reservation(granted, slot_at - now, state.backoff_count)

    async def back_off(self, site: str, secs: float | None, status: int = 429) -> Backoff:
        state, now = self._sites[site], time.monotonic()
        secs = secs or FIRST_BACKOFF_SECS * 2 ** min(state.backoff_count, _MAX_DOUBLINGS)
        state.backoff_count += state.blocked_until <= now
        state.blocked_until = max(state.blocked_until, now + secs)
        return Backoff(state.blocked_until - now, state.backoff_count, status)

    async def reset_backoff_count(self, site: str) -> None:
        self._sites[site].backoff_count = 0


def current_backoff(conn: sa.Connection, site: str) -> Backoff | None:
    row = conn.execute(_CURRENT_BACKOFF, {"site": site}).first()
    return Backoff(*row) if row else None


def clear_backoffs(conn: sa.Connection, site: str | None = None) -> int:
    """Ends one site's backoff, or every site's, and makes the work that waited for it due now."""
    clear = site_paces.update().where(IS_BACKING_OFF).values(held_until=None, strikes=0)
    if site is not None:
        clear = clear.where(_site.site == site)
    sites = conn.scalars(clear.returning(_site.site)).all()
    cleared = sa.any_(sa.literal(sites, sa.ARRAY(sa.Text)))
    # Matched by `waiting_for` and not by lane, since other sites' pages may redirect to the site.
    waits_for_them = sa.func.split_part(_work.waiting_for, " ", 1) == cleared
    conn.execute(
        work_items.update()
        .where(has_status(WorkStatus.QUEUED), waits_for_them)
        .values(due_at=sa.func.now())
    )
    failed = sa.select(_retry.item_id.label("key")).where(_retry.site == cleared)
    enqueue_from(conn, Stage.PRICE_CHECK, failed, only_if_idle=True)
    return len(sites)
