"""Queues checks so that sites take turns, one group of sites after another."""

from collections.abc import Collection

import sqlalchemy as sa

from pipeline_defs.db.arrays import any_of
from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.companies import domains
from pipeline_defs.db.tables.work import WorkStatus, work_items
from pipeline_defs.stages import Stage
from pipeline_defs.work.queue import enqueue_from

LIVE = (WorkStatus.QUEUED, WorkStatus.PROCESSING)

# Enough to keep many workers busy at a request a second each, and few enough that a site's
# connection is still open, and its robots.txt still in memory, when its next turn comes.
_SITES_AT_A_TIME = 500
# More than a site can be asked in a day.
_TURNS_A_GROUP = 100_000
_item = tracked_items.c


def has_work(
    statuses: Collection[WorkStatus], stages: Collection[Stage] = (Stage.PRICE_CHECK,)
) -> sa.ColumnElement[bool]:
    """One look-up by key for each item.

    As a round opens, the statistics still say that no work is queued. Given an EXISTS, Postgres
    would then go through all queued work for each item.
    """
    work = work_items.c
    found = sa.select(sa.func.count().filter(work.status.in_(statuses)))
    return found.where(work.stage.in_(stages), work.key == _item.id).scalar_subquery() > 0


def enqueue_in_turn(conn: sa.Connection, item_ids: Collection[int]) -> None:
    """A site's group does not depend on `item_ids`, so a round may be queued in parts."""
    place = sa.func.row_number().over(order_by=domains.c.id) - 1
    sites = (
        sa.select(domains.c.id, domains.c.site, (place // _SITES_AT_A_TIME).label("site_group"))
        .where(sa.exists().where(_item.domain_id == domains.c.id))
        .cte("sites")
        .prefix_with("MATERIALIZED")
    )
    turn = sa.func.row_number().over(partition_by=_item.domain_id, order_by=_item.id)
    priority = sites.c.site_group * _TURNS_A_GROUP + turn
    idle = (
        sa.select(_item.id.label("key"), sites.c.site.label("lane"), priority.label("priority"))
        .join_from(tracked_items, sites, sites.c.id == _item.domain_id)
        # Work under way is not touched: its owner may hold its row while waiting for our lock.
        .where(_item.id == any_of(item_ids), ~has_work(LIVE))
    )
    enqueue_from(conn, Stage.PRICE_CHECK, idle, only_if_idle=True)
