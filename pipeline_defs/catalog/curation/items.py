"""Reads and writes a site's tracked items, each of which holds one of the site's limited slots.

An item gives up its slot when its page is gone, or keeps showing no price.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.catalog.pages import LeftOut, is_live_page
from pipeline_defs.catalog.site import Website
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.bulk import any_of
from pipeline_defs.db.tables.catalog import CheckOutcome, ItemKind, ItemState, pages, tracked_items
from pipeline_defs.db.tables.web import IS_OPEN_OUTAGE, item_aliases, site_outages
from pipeline_defs.links.sites import spellings_of
from pipeline_defs.work.queue import enqueue_from

# The values that bring an item back into the daily checks.
REACTIVATED: Mapping[str, object] = {
    "state": ItemState.ACTIVE,
    "retired_at": None,
    "retired_reason": None,
    "days_without_price": 0,
}

_MAX_DAYS_WITHOUT_PRICE = 3
_MAX_DAYS_WITHOUT_OLD_PRICE = 7  # A product that once had a price may only be sold out.
# For a page that leaves the sitemap and never had a price. One that had a price is judged by its
# checks alone, since sitemaps omit live pages for days.
_UNLISTED_GRACE = timedelta(days=3)
# An item that was retired for one of these reasons is not chosen again until its cooldown ends.
_COOLDOWN_REASONS = (LeftOut.KEPT_SHOWING_NO_PRICE, LeftOut.GONE)
_COOLDOWN = {ItemKind.PRICING: timedelta(days=7), ItemKind.PRODUCT: timedelta(days=30)}

_item = tracked_items.c
_IS_ITS_PAGE = (pages.c.domain_id == _item.domain_id) & (pages.c.url == _item.url)


@dataclass(frozen=True)
class Slots:
    """The state of a site's items before a new choice, by URL."""

    tracked: frozenset[str]  # They keep their slots, unless a pricing page needs one.
    # The pages that the choice has no say in: why each is left out, or None if it stays tracked.
    decided: dict[str, LeftOut | None]
    taken: int  # The slots that decided pages hold.


def load_slots(conn: sa.Connection, domain_id: int, now: datetime) -> Slots:
    rows = conn.execute(
        sa.select(tracked_items, pages.c.gone_at)
        .outerjoin(pages, _IS_ITS_PAGE)
        .where(_item.domain_id == domain_id)
    )
    is_down = conn.scalar(
        sa.select(sa.exists().where(site_outages.c.domain_id == domain_id, IS_OPEN_OUTAGE))
    )
    tracked, decided, taken = set(), dict[str, LeftOut | None](), 0
    for item in rows:
        is_in_outage = is_down and item.state is ItemState.ACTIVE
        if not is_in_outage and (reason := _reason_to_leave_out(item, now)):
            decided[item.url] = reason
        elif item.state is ItemState.RETIRED:
            continue
        elif is_in_outage or item.pinned or item.state is ItemState.PAUSED or item.gone_at:
            decided[item.url] = None
            taken += not item.pinned
        else:
            tracked.add(item.url)
    aliases = sa.select(item_aliases.c.url).join(tracked_items).where(_item.domain_id == domain_id)
    for url in set(conn.scalars(aliases)) - tracked:
        decided.setdefault(url, LeftOut.ALIAS)
    return Slots(frozenset(tracked), decided, taken)


def _reason_to_leave_out(item: sa.Row[Any], now: datetime) -> LeftOut | None:
    if item.state is ItemState.EXCLUDED:
        return LeftOut.EXCLUDED
    if item.state is ItemState.RETIRED:
        reason = item.retired_reason
        in_cooldown = reason in _COOLDOWN_REASONS and now - item.retired_at < _COOLDOWN[item.kind]
        return LeftOut(reason) if in_cooldown else None
    if item.pinned or item.state is ItemState.PAUSED:
        return None
    if item.outcome is CheckOutcome.GONE and item.days_without_price >= _MAX_DAYS_WITHOUT_PRICE:
        return LeftOut.GONE
    max_days = _MAX_DAYS_WITHOUT_OLD_PRICE if item.last_priced_at else _MAX_DAYS_WITHOUT_PRICE
    if item.days_without_price >= max_days:
        return LeftOut.KEPT_SHOWING_NO_PRICE
    if item.gone_at and not item.last_priced_at and now - item.gone_at >= _UNLISTED_GRACE:
        return LeftOut.NO_LONGER_LISTED
    return None


def save_items(
    conn: sa.Connection, site: Website, slots: Slots, chosen: Mapping[str, ItemKind], now: datetime
) -> None:
    """Tracks the chosen URLs, and retires the other items with their pages' stored reasons."""
    retire = (
        tracked_items.update()
        .where(_item.domain_id == site.id, _item.state == ItemState.ACTIVE, ~_item.pinned)
        .values(state=ItemState.RETIRED, retired_at=now)
    )
    if dropped := [url for url in slots.tracked if url not in chosen]:
        left_out = sa.select(pages.c.left_out).where(_IS_ITS_PAGE).scalar_subquery()
        its_reason = sa.func.coalesce(left_out, LeftOut.NO_LONGER_LISTED.value)
        conn.execute(retire.where(_item.url.in_(dropped)).values(retired_reason=its_reason))
    for reason in (*_COOLDOWN_REASONS, LeftOut.NO_LONGER_LISTED):
        if urls := [url for url, why in slots.decided.items() if why is reason]:
            conn.execute(retire.where(_item.url.in_(urls)).values(retired_reason=reason))
    if new := {url: kind for url, kind in chosen.items() if url not in slots.tracked}:
        _check_unlisted(conn, site)
        _track(conn, site, new, now)


def _check_unlisted(conn: sa.Connection, site: Website) -> None:
    """Queues the items that just left the sitemap, since they may have moved to the new URLs."""
    wanted = (
        sa.select(_item.id.label("key"), sa.literal(site.name).label("lane"))
        .join(pages, _IS_ITS_PAGE)
        .where(_item.domain_id == site.id, _item.state == ItemState.ACTIVE)
        .where(pages.c.gone_at >= _item.last_checked_at)
    )
    enqueue_from(conn, Stage.PRICE_CHECK, wanted, only_if_idle=True)


def _track(conn: sa.Connection, site: Website, new: dict[str, ItemKind], now: datetime) -> None:
    statement = insert(tracked_items)
    upsert = statement.on_conflict_do_update(
        index_elements=["url"],
        set_={**REACTIVATED, "kind": statement.excluded.kind},
        where=(_item.state == ItemState.RETIRED) & (_item.domain_id == site.id),
    )
    rows = [
        {"domain_id": site.id, "url": url, "kind": kind, "created_at": now}
        for url, kind in new.items()
    ]
    ids = conn.scalars(upsert.returning(_item.id), rows).all()
    wanted = sa.select(
        _item.id.label("key"),
        sa.literal(site.name).label("lane"),
        sa.func.row_number().over(order_by=_item.id).label("priority"),
    ).where(_item.id == any_of(ids))
    enqueue_from(conn, Stage.PRICE_CHECK, wanted, only_if_idle=True)


def tracked_besides(conn: sa.Connection, domain_id: int, urls: Sequence[str]) -> list[str]:
    """The URLs of the active and paused items that are not among `urls`, in any spelling."""
    holds_slot = _item.state.in_([ItemState.ACTIVE, ItemState.PAUSED])
    tracked = conn.scalars(sa.select(_item.url).where(_item.domain_id == domain_id, holds_slot))
    known = set(urls)
    return sorted(url for url in tracked if known.isdisjoint(spellings_of(url)))


def follow_moved_pages(conn: sa.Connection, domain_id: int) -> None:
    """When a site moves to https or `www.`, gives its items the new URLs, to keep their history."""
    is_live = is_live_page(domain_id)
    unlisted = sa.select(_item.id, _item.url).where(
        _item.domain_id == domain_id,
        _item.state != ItemState.RETIRED,
        ~sa.exists().where(is_live, pages.c.url == _item.url),
    )
    is_free = ~sa.exists().where(_item.url == pages.c.url)
    for item in conn.execute(unlisted).all():
        is_same = pages.c.url.in_(spellings_of(item.url))
        if url := conn.scalar(sa.select(sa.func.min(pages.c.url)).where(is_live, is_same, is_free)):
            conn.execute(tracked_items.update().where(_item.id == item.id).values(url=url))
