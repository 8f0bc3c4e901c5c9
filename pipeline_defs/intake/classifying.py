"""The third step of intake: classified links are handed to the stage that finds their companies."""

from collections import Counter
from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.config.stages import Stage
from pipeline_defs.db.database import Database
from pipeline_defs.db.locks import lock_until_commit
from pipeline_defs.db.tables.base import Timestamp
from pipeline_defs.db.tables.companies import company_mentions
from pipeline_defs.db.tables.intake import (
    LinkStatus,
    link_events,
    link_sightings,
    revised_links,
    sheet_entries,
)
from pipeline_defs.intake.linking import LINKS_LOCK
from pipeline_defs.links.linkedin import Classification
from pipeline_defs.work.queue import enqueue_from

_link = sheet_entries.c


def is_new_in(months: Collection[str] | None) -> sa.ColumnElement[bool]:
    """Whether a link has yet to be queued, and was seen in one of these months. None is all."""
    is_new, seen = _link.status == LinkStatus.NEW, link_sightings.c
    if months is None:
        return is_new
    is_repeated = sa.exists().where(seen.link_id == _link.id, seen.month.in_(months))
    return is_new & (_link.month.in_(months) | is_repeated)


def queue_links(db: Database, months: Collection[str] | None = None) -> Counter[str]:
    """Moves these months' `new` links to `queued`, one event each, and requeues revised links."""
    is_new = is_new_in(months)
    with db.begin() as conn:
        lock_until_commit(conn, LINKS_LOCK)
        # Work items are locked before links, which is the order in which a drain locks them.
        revised = enqueue_from(conn, Stage.COMPANY, sa.select(revised_links.c.link_id.label("key")))
        enqueue_from(conn, Stage.COMPANY, sa.select(_link.id.label("key")).where(is_new))
        if revised:
            _outdate_mentions(conn)
        conn.execute(revised_links.delete())

        queued = (
            sheet_entries.update()
            .where(is_new)
            .values(status=LinkStatus.QUEUED)
            .returning(_link.id, _link.classification)
            .cte("queued")
        )
        happened = sa.literal("classified"), sa.literal(db.now(), Timestamp)
        events = (
            insert(link_events)
            .from_select(
                ["link_id", "classification", "event", "occurred_at"],
                sa.select(queued, *happened).where(queued.c.classification.is_not(None)),
            )
            .on_conflict_do_nothing()
            .cte("events")
        )
        by_class = sa.select(queued.c.classification, sa.func.count()).add_cte(events)
        found = dict(conn.execute(by_class.group_by(queued.c.classification)).all())
    counts = Counter({kind.value: found.get(kind.value, 0) for kind in Classification})
    counts.update(queued=sum(found.values()), queued_again=revised)
    return counts


def _outdate_mentions(conn: sa.Connection) -> None:
    """All at once, so that an edit of many rows ends the same in whatever order they are taken."""
    lock_until_commit(conn, "companies")
    reworded = sa.select(revised_links.c.link_id).where(revised_links.c.is_reworded)
    is_outdated = company_mentions.c.link_id.in_(reworded)
    conn.execute(company_mentions.update().where(is_outdated).values(is_stale=True))
