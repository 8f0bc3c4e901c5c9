"""When each site may next be asked."""

import asyncio
import math
import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Protocol

import sqlalchemy as sa

from pipeline_defs.db.database import Database

# A site that asks for a pause and names no length gets this, doubled for each pause in a row.
FIRST_HOLD_SECS = 2.0
_MAX_DOUBLINGS = 11

_NEXT_SLOT = "greatest(now(), pace.last_slot_at + make_interval(secs => :gap), pace.held_until)"
_TAKE = f"""
    WITH taken AS (
        INSERT INTO site_paces AS pace (site, last_slot_at) VALUES (:site, now())
        ON CONFLICT (site) DO UPDATE SET last_slot_at = {_NEXT_SLOT}
        WHERE {_NEXT_SLOT} <= now() + make_interval(secs => :patience)
        RETURNING last_slot_at AS slot_at, strikes
    ), answer AS (
        SELECT true AS granted, slot_at, strikes FROM taken
        UNION ALL
        SELECT false, {_NEXT_SLOT}, strikes FROM site_paces AS pace
        WHERE site = :site AND NOT EXISTS (SELECT FROM taken)
    )
    SELECT granted, extract(epoch FROM slot_at - clock_timestamp())::float8, strikes FROM answer
"""
# Requests that were in flight together are turned away together, and that is one strike.
_HOLD = f"""
    INSERT INTO site_paces AS pace (site, last_slot_at, held_until, strikes)
    VALUES (:site, now(), now() + make_interval(secs => coalesce(:secs, :first)), 1)
    ON CONFLICT (site) DO UPDATE SET
        held_until = greatest(pace.held_until, now() + make_interval(
            secs => coalesce(:secs, :first * 2 ^ least(pace.strikes, {_MAX_DOUBLINGS}))
        )),
        strikes = pace.strikes + (pace.held_until > now() IS NOT TRUE)::int
    RETURNING extract(epoch FROM held_until - now())::float8, strikes
"""
_FORGIVE = "UPDATE site_paces SET strikes = 0 WHERE site = :site RETURNING site"


@dataclass(frozen=True)
class Slot:
    granted: bool  # If not, nothing was booked.
    wait_secs: float
    strikes: int


@dataclass(frozen=True)
class Hold:
    wait_secs: float
    strikes: int


class Pace(Protocol):
    async def take(self, site: str, gap_secs: float, patience_secs: float) -> Slot:
        """Book the site's next turn, unless it is more than `patience_secs` away."""

    async def hold(self, site: str, secs: float | None) -> Hold:
        """Give out no turn for this long, and count a strike."""

    async def forgive(self, site: str) -> None:
        """Start the count of strikes again."""


class SharedPace:
    """The pace of all runs, by Postgres's clock. Each call is one statement."""

    def __init__(self, db: Database) -> None:
        self._engine = db.engine.execution_options(isolation_level="AUTOCOMMIT")

    async def take(self, site: str, gap_secs: float, patience_secs: float) -> Slot:
        row = await self._run(_TAKE, site=site, gap=gap_secs, patience=patience_secs)
        # With no row, another run made it a moment ago, and so has just taken a turn.
        return Slot(*row) if row else Slot(False, gap_secs, 0)

    async def hold(self, site: str, secs: float | None) -> Hold:
        row = await self._run(_HOLD, site=site, secs=secs, first=FIRST_HOLD_SECS)
        assert row is not None, "an upsert returns its row"
        return Hold(*row)

    async def forgive(self, site: str) -> None:
        await self._run(_FORGIVE, site=site)

    async def _run(self, statement: str, **values: object) -> tuple[Any, ...] | None:
        def run() -> tuple[Any, ...] | None:
            with self._engine.connect() as conn:
                row = conn.execute(sa.text(statement), values).first()
            return tuple(row) if row else None

        return await asyncio.to_thread(run)


@dataclass
class _SitePace:
    last_slot_at: float = -math.inf
    held_until: float = -math.inf
    strikes: int = 0


class LocalPace:
    """The same rules for one process that has no database."""

    def __init__(self) -> None:
        self._sites: dict[str, _SitePace] = defaultdict(_SitePace)

    async def take(self, site: str, gap_secs: float, patience_secs: float) -> Slot:
        pace, now = self._sites[site], time.monotonic()
        slot_at = max(now, pace.last_slot_at + gap_secs, pace.held_until)
        if granted := slot_at - now <= patience_secs:
            pace.last_slot_at = slot_at
        return Slot(granted, slot_at - now, pace.strikes)

    async def hold(self, site: str, secs: float | None) -> Hold:
        pace, now = self._sites[site], time.monotonic()
        secs = secs or FIRST_HOLD_SECS * 2 ** min(pace.strikes, _MAX_DOUBLINGS)
        pace.strikes += pace.held_until <= now
        pace.held_until = max(pace.held_until, now + secs)
        return Hold(pace.held_until - now, pace.strikes)

    async def forgive(self, site: str) -> None:
        self._sites[site].strikes = 0
