"""Shows and lifts the holds that sites have asked for with HTTP 429 or 503."""

from dataclasses import dataclass
from datetime import timedelta
from http import HTTPStatus

import sqlalchemy as sa

from pipeline_defs.db.tables.fetching import check_retries
from pipeline_defs.db.tables.web import site_paces
from pipeline_defs.db.tables.work import WorkStatus, work_items
from pipeline_defs.stages import Stage
from pipeline_defs.work.queue import enqueue_from, has_status

_pace, _work, _retry = site_paces.c, work_items.c, check_retries.c
IS_HELD = _pace.held_until > sa.func.now()


@dataclass(frozen=True)
class SiteHold:
    time_left: timedelta
    strikes: int
    status: int | None

    @property
    def is_for_maintenance(self) -> bool:
        return self.status == HTTPStatus.SERVICE_UNAVAILABLE


def hold_on(conn: sa.Connection, site: str) -> SiteHold | None:
    held = sa.select(_pace.held_until - sa.func.now(), _pace.strikes, _pace.held_by_status)
    row = conn.execute(held.where(_pace.site == site, IS_HELD)).first()
    return SiteHold(*row) if row else None


def lift_holds(conn: sa.Connection, site: str | None = None) -> int:
    """Lifts one site's hold, or every hold, and makes the work that it kept back due now."""
    lift = site_paces.update().where(IS_HELD).values(held_until=None, strikes=0)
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
