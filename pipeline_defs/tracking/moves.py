"""Follows an item's redirect: to its page's new address, or to what has replaced the page.

An item takes the address that its page has moved to, so that one page keeps one history.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.db.arrays import any_of
from pipeline_defs.db.database import Database
from pipeline_defs.db.locks import lock_until_commit
from pipeline_defs.db.tables.catalog import ItemKind, ItemState, pages, tracked_items
from pipeline_defs.db.tables.fetching import item_aliases
from pipeline_defs.db.tables.reporting import alert_rules
from pipeline_defs.db.tables.work import work_items
from pipeline_defs.extraction.offers import Offer
from pipeline_defs.sites import spellings_of, without_tracking
from pipeline_defs.stages import Stage
from pipeline_defs.tracking import redirects, rounds
from pipeline_defs.tracking.findings import Look
from pipeline_defs.tracking.pages import TrackedPage
from pipeline_defs.tracking.turns import LIVE

_SOON = timedelta(minutes=1)
_item = tracked_items.c


@dataclass(frozen=True, slots=True)
class _OtherItem:
    id: int
    url: str
    state: ItemState
    pinned: bool
    last_checked_at: datetime | None

    @property
    def is_tracked(self) -> bool:
        return self.state in (ItemState.ACTIVE, ItemState.PAUSED)


async def why_replaced(db: Database, look: Look) -> str | None:
    """Why a product that redirects is gone, if it leads to a category or to another item."""
    page, url, seen = look.page, look.source.url, look.reading.offers
    if page.kind is ItemKind.PRICING or redirects.is_same_place(page.url, url):
        return None
    if redirects.leads_to_category(page, look.document, seen):
        return f"The page now redirects to a list of products, {url}."
    if await db.atransact(_is_taken, page, url, seen):
        return f"The page now redirects to another tracked product, {url}."
    return None


async def may_move(db: Database, page: TrackedPage, url: str, seen: Sequence[Offer]) -> bool:
    is_new_address = redirects.is_new_address(page, url, seen)
    return is_new_address and not await db.atransact(_is_taken, page, url, seen)


def _is_taken(conn: sa.Connection, page: TrackedPage, url: str, seen: Sequence[Offer]) -> bool:
    """Whether another item has the address, and is more than a younger copy of this one."""
    other = _other_item_at(conn, page, url)
    if other is None or not other.is_tracked:
        return False
    # Two products may share a name, so only a SKU joins two pages that were both checked.
    is_same = other.last_checked_at is None or any(offer.sku for offer in seen)
    return not (page.id < other.id and is_same and redirects.is_new_address(page, url, seen))


def _other_item_at(conn: sa.Connection, page: TrackedPage, url: str) -> _OtherItem | None:
    """The item that has the address to which the page redirects, if another has."""
    is_there = _item.url.in_([url, *spellings_of(without_tracking(url))]) & (_item.id != page.id)
    found = sa.select(*_item["id", "url", "state", "pinned", "last_checked_at"]).where(is_there)
    row = conn.execute(found.order_by(_item.state == ItemState.RETIRED, _item.id)).first()
    return _OtherItem(*row) if row else None


def may_be_new_addresses(conn: sa.Connection, tracked: Collection[TrackedPage]) -> set[int]:
    """The new items of sites where a page that left the sitemap is about to be checked.

    That page may have moved to one of them, which must not start a second history meanwhile.
    """
    new = [page for page in tracked if page.last_checked_at is None]
    if not new:
        return set()
    work = work_items.c
    is_its_page = (pages.c.domain_id == _item.domain_id) & (pages.c.url == _item.url)
    left_at = sa.select(pages.c.gone_at).where(is_its_page).scalar_subquery()
    checks = sa.select(sa.func.count()).where(
        work.stage == Stage.PRICE_CHECK,
        work.key == _item.id,
        work.status.in_(LIVE),
        work.due_at <= sa.func.now() + _SOON,
    )
    sites = sa.select(_item.domain_id).where(
        _item.domain_id == any_of({page.domain_id for page in new}),
        _item.last_priced_at.is_not(None),
        left_at.is_not(None),
        checks.scalar_subquery() > 0,
    )
    unsettled = set(conn.scalars(sites))
    return {page.id for page in new if page.domain_id in unsettled}


def move(conn: sa.Connection, page: TrackedPage, url: str, now: datetime) -> None:
    """Gives the item the address. Another item that has it gives way, unless it is excluded."""
    lock_until_commit(conn, f"catalog:{page.domain_id}")
    other = _other_item_at(conn, page, url)
    if other and other.state is ItemState.EXCLUDED:
        return
    old_url = conn.execute(sa.select(_item.url).where(_item.id == page.id)).scalar_one()
    url = other.url if other else without_tracking(url)
    if url == old_url:
        return
    if other:
        _take_over(conn, page.id, old_url, other, now)
    _update(conn, page.id, url=url)
    conn.execute(item_aliases.delete().where(item_aliases.c.url.in_([url, old_url])))
    conn.execute(item_aliases.insert().values(url=old_url, item_id=page.id))
    # Until a sitemap lists the new address, the item stays on the strength of its own checks.
    unlisted = insert(pages).values(
        domain_id=page.domain_id, url=url, first_seen_at=now, gone_at=now
    )
    conn.execute(unlisted.on_conflict_do_nothing())


def _take_over(
    conn: sa.Connection, item_id: int, old_url: str, duplicate: _OtherItem, now: datetime
) -> None:
    """The duplicate is deleted if it was never checked, and else retired under the old address."""
    for table in (alert_rules, item_aliases):
        conn.execute(table.update().filter_by(item_id=duplicate.id).values(item_id=item_id))
    # Addresses are unique at every moment, so the two cannot simply be swapped.
    _update(conn, item_id, url=f"{old_url}#moving", pinned=_item.pinned | duplicate.pinned)
    retired = {"state": ItemState.RETIRED, "retired_at": now, "retired_reason": "alias"}
    _update(conn, duplicate.id, url=old_url, pinned=False, **retired)
    rounds.count(conn, {duplicate.id: None}, now)
    is_unused = (_item.id == duplicate.id) & _item.last_checked_at.is_(None)
    conn.execute(tracked_items.delete().where(is_unused))


def _update(conn: sa.Connection, item_id: int, **values: object) -> None:
    conn.execute(tracked_items.update().where(_item.id == item_id).values(values))
