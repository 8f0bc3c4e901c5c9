"""SQL expressions for the status of a site's pages and queued work, which `outcomes` reads."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import sqlalchemy as sa

from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.catalog import CheckOutcome, ItemState, tracked_items
from pipeline_defs.db.tables.tracking import check_states, corrections, offers, price_snapshots
from pipeline_defs.db.tables.work import WorkStatus, work_items
from pipeline_defs.reporting.prices import IS_CURRENT, IS_SHOWN, IS_TRACKED
from pipeline_defs.work.queue import has_status

# A page's status and its id share one bigint, so that one min() finds a site's best page.
_ID_RANGE = 2**48
HAS_OFFERS = (CheckOutcome.PRICED, CheckOutcome.QUOTE_ONLY)
_FAILED_READS = sorted(set(CheckOutcome) - {*HAS_OFFERS, CheckOutcome.NO_PRICE, CheckOutcome.GONE})


class PageStatus(IntEnum):
    """The status of a tracked page, best first. A site's outcome follows its best page."""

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
    NOT_TRACKED = 12


_BY_CHECK = {
    CheckOutcome.QUOTE_ONLY: PageStatus.QUOTE_ONLY,
    CheckOutcome.NEEDS_JS: PageStatus.NEEDS_JS,
    CheckOutcome.BLOCKED: PageStatus.BLOCKED,
    CheckOutcome.DISALLOWED: PageStatus.DISALLOWED,
    CheckOutcome.FAILED: PageStatus.FAILED,
    CheckOutcome.GONE: PageStatus.GONE,
}


@dataclass(frozen=True)
class QueuedWork:
    """The work items of some stages for one row.

    They are read by subquery, never by join. The queue grows and empties faster than Postgres
    updates its statistics, and a join planned for an empty queue is quadratic on a full one.
    """

    key: sa.ColumnElement[Any]
    stages: tuple[Stage, ...]

    def is_open(self) -> sa.ColumnElement[bool]:
        return self._items(
            has_status(WorkStatus.QUEUED) | has_status(WorkStatus.PROCESSING)
        ).exists()

    def is_dead(self) -> sa.ColumnElement[bool]:
        return self._items(has_status(WorkStatus.DEAD)).exists()

    def error(self) -> sa.ColumnElement[Any]:
        """Without the folders of its paths: reasons go into exports and reports that are shared."""
        error = self._items(has_status(WorkStatus.DEAD)).limit(1).scalar_subquery()
        folders = r"""(?<=['"])/[^'"]*/|(?<![\w./:-])(/[^\s/'"]+)+/"""
        return sa.func.regexp_replace(error, folders, "", "g", type_=sa.Text)

    def _items(self, status: sa.ColumnElement[bool]) -> sa.Select[Any]:
        work = work_items.c
        return sa.select(work.error).where(
            work.stage.in_(self.stages), work.key == self.key, status
        )


CHECKS = QueuedWork(tracked_items.c.id, (Stage.PRICE_CHECK, Stage.MODEL_READ))


def best_pages(*where: sa.ColumnElement[bool]) -> sa.CTE:
    """For each `domain_id` with tracked pages: the best one's `item_id` and `status`.

    It is materialized because Postgres costs the rarely run subqueries as if every page ran them.
    Next to that cost all join methods look equal, and it would choose quadratic nested loops.
    """
    item = tracked_items.c
    best = sa.func.min(sa.cast(_page_status(), sa.BigInteger) * _ID_RANGE + item.id)
    return (
        sa.select(
            item.domain_id,
            (best // _ID_RANGE).label("status"),
            (best % _ID_RANGE).label("item_id"),
        )
        .where(*where)
        .group_by(item.domain_id)
        .cte()
        .prefix_with("MATERIALIZED")
    )


def first_unread_page(
    domain_id: sa.ColumnElement[Any], *counts_if_failed: sa.ColumnElement[bool]
) -> sa.ScalarSelect[Any]:
    """The URL of a tracked page of the site that may have prices which were not stored.

    While there is one, the stored offers do not show how the company charges.
    """
    item, state, offer = tracked_items.c, check_states.c, offers.c
    is_marked_wrong = offer.withdrawn_at.is_(None) & offer.latest_snapshot_id.is_(None) & IS_SHOWN
    is_unread = sa.or_(
        sa.func.jsonb_typeof(state.best_reading) == "object",
        state.why_incomplete.is_not(None),
        sa.and_(item.outcome.in_(_FAILED_READS), *counts_if_failed),
        sa.exists().where(offer.item_id == item.id, is_marked_wrong).correlate_except(offers),
    )
    return (
        sa.select(sa.func.min(item.url))
        .outerjoin_from(tracked_items, check_states)
        .where(item.domain_id == domain_id, IS_TRACKED, is_unread)
        .correlate_except(tracked_items, check_states)
        .scalar_subquery()
    )


def _page_status() -> sa.ColumnElement[int]:
    """The cheap tests come first: most pages are priced, and never reach a subquery."""
    item = tracked_items.c
    is_priced = item.outcome == CheckOutcome.PRICED
    is_waiting = item.outcome == CheckOutcome.WAITING_FOR_MODEL
    # A user may have ignored, or marked wrong, all that the last check read.
    is_uncorrected = item.id.not_in(sa.select(corrections.c.item_id))
    keeps_a_price = is_uncorrected | _last_good_price().is_not(None)
    cases = [
        (item.state == ItemState.EXCLUDED, PageStatus.NOT_TRACKED),
        (is_priced & IS_TRACKED & keeps_a_price, PageStatus.PRICED),
        (is_priced & ~IS_TRACKED, PageStatus.NOT_TRACKED),
        (item.last_priced_at.is_not(None) & _last_good_price().is_not(None), PageStatus.STALE),
        (CHECKS.is_dead(), PageStatus.DEAD),
        (item.outcome.is_(None) & (item.state == ItemState.ACTIVE), PageStatus.UNCHECKED),
        (item.outcome.is_(None), PageStatus.NOT_TRACKED),
        (is_waiting & CHECKS.is_open(), PageStatus.WAITING_FOR_MODEL),
        *((item.outcome == outcome, status) for outcome, status in _BY_CHECK.items()),
    ]
    return sa.case(*((when, int(then)) for when, then in cases), else_=int(PageStatus.NO_PRICE))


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
