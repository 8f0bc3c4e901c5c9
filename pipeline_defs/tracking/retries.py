"""Repeats a check later in the day when a site, the network or Gemini was down.

The queue's own retries cover half a minute. These wait outside it, so that they keep no round
open and delay no Run Now.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from pipeline_defs.config.stages import Stage
from pipeline_defs.db import bulk
from pipeline_defs.db.bulk import any_of
from pipeline_defs.db.tables.web import check_retries
from pipeline_defs.work.queue import enqueue_from

_DELAYS = tuple(timedelta(minutes=minutes) for minutes in (1, 10, 60, 240, 480))
_retry = check_retries.c


@dataclass(frozen=True, slots=True)
class DeferredRetry:
    """A request to check a page again, once `site` may be requested."""

    site: str
    min_delay: timedelta = timedelta()


def schedule(
    conn: sa.Connection, item_id: int, retry: DeferredRetry, tick: datetime, now: datetime
) -> None:
    today = sa.select(_retry.failures).where(_retry.item_id == item_id, _retry.failed_at >= tick)
    earlier = conn.scalar(today) or 0
    due_at = now + max(_DELAYS[earlier], retry.min_delay) if earlier < len(_DELAYS) else None
    values = {"site": retry.site, "failed_at": now, "failures": earlier + 1, "due_at": due_at}
    bulk.upsert(conn, check_retries, item_id=item_id, **values)


def cancel(conn: sa.Connection, item_ids: Collection[int]) -> None:
    if item_ids:
        conn.execute(check_retries.delete().where(_retry.item_id == any_of(item_ids)))


def enqueue_due(conn: sa.Connection, now: datetime) -> None:
    take = check_retries.update().where(_retry.due_at <= now).values(due_at=None)
    if ids := conn.scalars(take.returning(_retry.item_id)).all():
        due = sa.select(_retry.item_id.label("key"), _retry.site.label("lane"))
        wanted = due.where(_retry.item_id == any_of(ids))
        enqueue_from(conn, Stage.PRICE_CHECK, wanted, only_if_idle=True)
