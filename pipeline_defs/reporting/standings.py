"""How far each company's work has come, as columns for the outcome rules to judge."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import sqlalchemy as sa

from pipeline_defs.db.tables.catalog import CheckOutcome, ItemState, tracked_items
from pipeline_defs.db.tables.tracking import corrections, offers, price_snapshots
from pipeline_defs.db.tables.work import WorkStatus, work_items
from pipeline_defs.reporting.prices import IS_CURRENT, IS_TRACKED
from pipeline_defs.stages import Stage
from pipeline_defs.work.queue import has_status

# A page's standing and its id share one bigint, so that one min() finds a site's best page.
_ID_RANGE = 2**48


class Standing(IntEnum):
    """What is known of a tracked page, best first. A site is judged by its best page."""

    PRICED = 0
    # It has a price from an earlier check, and the latest found none.
    STALE = 1
    UNCHECKED = 2
    WAITING_FOR_MODEL = 3
    QUOTE_ONLY = 4
    DEAD = 5
    NEEDS_JS = 6
    NO_PRICE = 7
    BLOCKED = 8
    DISALLOWED = 9
    FAILED = 10
    GONE = 11
    SET_ASIDE = 12


_BY_CHECK = {
    CheckOutcome.QUOTE_ONLY: Standing.QUOTE_ONLY,
    CheckOutcome.NEEDS_JS: Standing.NEEDS_JS,
    CheckOutcome.BLOCKED: Standing.BLOCKED,
    CheckOutcome.DISALLOWED: Standing.DISALLOWED,
    CheckOutcome.FAILED: Standing.FAILED,
    CheckOutcome.GONE: Standing.GONE,
}


@dataclass(frozen=True)
class Work:
    """The queue's items for one row.

    Asked by subquery, never by join: the queue swells and empties faster than Postgres's statistics
    follow, and a join planned for an empty queue is quadratic on a full one.
    """

    key: sa.ColumnElement[Any]
    stages: tuple[Stage, ...]

    def is_open(self) -> sa.ColumnElement[bool]:
        return self._items(
            has_status(WorkStatus.QUEUED) | has_status(WorkStatus.PROCESSING)
        ).exists()

    def is_dead(self) -> sa.ColumnElement[bool]:
        return self._items(has_status(WorkStatus.DEAD)).exists()

    def error(self) -> sa.ScalarSelect[Any]:
        return self._items(has_status(WorkStatus.DEAD)).limit(1).scalar_subquery()

    def _items(self, status: sa.ColumnElement[bool]) -> sa.Select[Any]:
        work = work_items.c
        return sa.select(work.error).where(
            work.stage.in_(self.stages), work.key == self.key, status
        )


CHECKS = Work(tracked_items.c.id, (Stage.PRICE_CHECK, Stage.MODEL_READ))


def best_pages(*where: sa.ColumnElement[bool]) -> sa.CTE:
    """For each `domain_id` with tracked pages: the best one's `item_id` and `standing`.

    Materialized, since Postgres prices the rarely run subqueries as if each page ran them. Beside
    that cost all ways to join look equal, and it would pick nested loops over every pair of rows.
    """
    item = tracked_items.c
    best = sa.func.min(sa.cast(_standing(), sa.BigInteger) * _ID_RANGE + item.id)
    return (
        sa.select(
            item.domain_id,
            (best // _ID_RANGE).label("standing"),
            (best % _ID_RANGE).label("item_id"),
        )
        .where(*where)
        .group_by(item.domain_id)
        .cte()
        .prefix_with("MATERIALIZED")
    )


def _standing() -> sa.ColumnElement[int]:
    """The cheap tests come first: most pages are priced, and never reach a subquery."""
    item = tracked_items.c
    is_priced = item.outcome == CheckOutcome.PRICED
    is_waiting = item.outcome == CheckOutcome.WAITING_FOR_MODEL
    # A person may have ignored, or marked wrong, all that the last check read.
    is_uncorrected = item.id.not_in(sa.select(corrections.c.item_id))
    keeps_a_price = is_uncorrected | _last_good_price().is_not(None)
    cases = [
        (item.state == ItemState.EXCLUDED, Standing.SET_ASIDE),
        (is_priced & IS_TRACKED & keeps_a_price, Standing.PRICED),
        (is_priced & ~IS_TRACKED, Standing.SET_ASIDE),
        (item.last_priced_at.is_not(None) & _last_good_price().is_not(None), Standing.STALE),
        (CHECKS.is_dead(), Standing.DEAD),
        (item.outcome.is_(None) & (item.state == ItemState.ACTIVE), Standing.UNCHECKED),
        (item.outcome.is_(None), Standing.SET_ASIDE),
        (is_waiting & CHECKS.is_open(), Standing.WAITING_FOR_MODEL),
        *((item.outcome == outcome, standing) for outcome, standing in _BY_CHECK.items()),
    ]
    return sa.case(*((when, int(then)) for when, then in cases), else_=int(Standing.NO_PRICE))


def _last_good_price() -> sa.ScalarSelect[Any]:
    """A page keeps its prices through a failed check, until they are withdrawn."""
    return (
        sa.select(price_snapshots.c.amount)
        .join_from(offers, price_snapshots, price_snapshots.c.id == offers.c.latest_snapshot_id)
        .where(
            offers.c.item_id == tracked_items.c.id,
            IS_CURRENT,
            price_snapshots.c.amount.is_not(None),
        )
        .limit(1)
        .scalar_subquery()
    )
