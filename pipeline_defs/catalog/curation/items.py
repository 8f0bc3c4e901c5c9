"""A site's tracked items: who keeps a place, and writing a new choice."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.catalog.curation.choice import Choice
from pipeline_defs.catalog.curation.survey import Reason, Survey
from pipeline_defs.catalog.pages import in_batches, is_one_of
from pipeline_defs.catalog.site import Site
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.arrays import any_of
from pipeline_defs.db.tables.catalog import CheckOutcome, ItemKind, ItemState, pages, tracked_items
from pipeline_defs.db.tables.web import IS_OPEN_OUTAGE, item_aliases, site_outages
from pipeline_defs.links.sites import spellings_of
from pipeline_defs.work.queue import enqueue_from

_DAYS_WITHOUT_PRICE = 3
# A product that has had a price may only be sold out.
_DAYS_WITHOUT_ITS_OLD_PRICE = 7
_REST = {ItemKind.PRICING: timedelta(days=7), ItemKind.PRODUCT: timedelta(days=30)}
# For a page that leaves the sitemap and never had a price. One that had is left to its checks,
# since sitemaps omit live pages for days.
_UNLISTED_GRACE = timedelta(days=3)
_RESTS_AFTER = (Reason.KEPT_SHOWING_NO_PRICE, Reason.GONE)

_item = tracked_items.c


@dataclass(frozen=True)
class Places:
    """How a site's items stand before a new choice."""

    tracked: frozenset[str]  # They keep their places unless a pricing page needs one.
    settled: dict[str, Reason | None]  # Not the choice's to decide. None: it stays.
    taken: int  # Places held by the settled.


def load_places(conn: sa.Connection, domain_id: int, now: datetime) -> Places:
    is_its_page = (pages.c.domain_id == _item.domain_id) & (pages.c.url == _item.url)
    rows = conn.execute(
        sa.select(tracked_items, pages.c.gone_at)
        .outerjoin(pages, is_its_page)
        .where(_item.domain_id == domain_id)
    )
    is_down = conn.scalar(
        sa.select(sa.exists().where(site_outages.c.domain_id == domain_id, IS_OPEN_OUTAGE))
    )
    tracked, settled, taken = set(), dict[str, Reason | None](), 0
    for item in rows:
        if is_down and item.state is ItemState.ACTIVE:
            settled[item.url] = None
            taken += not item.pinned
        elif reason := _reason_to_leave_out(item, now):
            settled[item.url] = reason
        elif item.state is ItemState.RETIRED:
            continue
        elif item.pinned or item.state is ItemState.PAUSED or item.gone_at:
            settled[item.url] = None
            taken += not item.pinned
        else:
            tracked.add(item.url)
    aliases = sa.select(item_aliases.c.url).join(tracked_items).where(_item.domain_id == domain_id)
    for url in set(conn.scalars(aliases)) - tracked:
        settled.setdefault(url, Reason.ALIAS)
    return Places(frozenset(tracked), settled, taken)


def _reason_to_leave_out(item: sa.Row[Any], now: datetime) -> Reason | None:
    if item.state is ItemState.EXCLUDED:
        return Reason.EXCLUDED
    if item.state is ItemState.RETIRED:
        rests = item.retired_reason in _RESTS_AFTER and now - item.retired_at < _REST[item.kind]
        return Reason(item.retired_reason) if rests else None
    if item.pinned or item.state is ItemState.PAUSED:
        return None
    if item.outcome is CheckOutcome.GONE and item.days_without_price >= _DAYS_WITHOUT_PRICE:
        return Reason.GONE
    patience = _DAYS_WITHOUT_ITS_OLD_PRICE if item.last_priced_at else _DAYS_WITHOUT_PRICE
    if item.days_without_price >= patience:
        return Reason.KEPT_SHOWING_NO_PRICE
    if item.gone_at and not item.last_priced_at and now - item.gone_at >= _UNLISTED_GRACE:
        return Reason.NO_LONGER_LISTED
    return None


def tracked_besides(conn: sa.Connection, domain_id: int, urls: Sequence[str]) -> list[str]:
    """The URLs of the items that hold a place, and are not among these in any spelling."""
    holds_place = _item.state.in_([ItemState.ACTIVE, ItemState.PAUSED])
    tracked = conn.scalars(sa.select(_item.url).where(_item.domain_id == domain_id, holds_place))
    known = set(urls)
    return sorted(url for url in tracked if known.isdisjoint(spellings_of(url)))


def follow_moved_pages(conn: sa.Connection, domain_id: int) -> None:
    """When a site moves to https or `www.`, its items move along and keep their history."""
    is_listed = (pages.c.domain_id == domain_id) & pages.c.gone_at.is_(None)
    unlisted = sa.select(_item.id, _item.url).where(
        _item.domain_id == domain_id,
        _item.state != ItemState.RETIRED,
        ~sa.exists().where(is_listed, pages.c.url == _item.url),
    )
    for item in conn.execute(unlisted).all():
        is_free = ~sa.exists().where(_item.url == pages.c.url)
        is_same = pages.c.url.in_(spellings_of(item.url))
        if url := conn.scalar(
            sa.select(sa.func.min(pages.c.url)).where(is_listed, is_same, is_free)
        ):
            conn.execute(tracked_items.update().where(_item.id == item.id).values(url=url))


def save_choice(
    conn: sa.Connection, site: Site, places: Places, survey: Survey, choice: Choice, now: datetime
) -> None:
    kinds = {page.url: ItemKind.PRICING for page in choice.pricing}
    kinds |= {page.url: ItemKind.PRODUCT for page in choice.products}
    _save_reasons(conn, survey, choice)
    _retire(conn, site, places, [url for url in places.tracked if url not in kinds], now)
    if new := {url: kind for url, kind in kinds.items() if url not in places.tracked}:
        _check_unlisted(conn, site)
        _track(conn, site, new, now)


def _save_reasons(conn: sa.Connection, survey: Survey, choice: Choice) -> None:
    own: dict[int, Reason | None] = {**choice.reasons}
    own |= dict.fromkeys(page.id for page in (*choice.pricing, *choice.products))
    by_reason: dict[Reason | None, list[Sequence[int]]] = defaultdict(list)
    for reason, ids in survey.ruled_out.items():
        by_reason[reason].append(ids)
    for group, reason in choice.group_reasons:
        by_reason[reason].append([each for each in group.page_ids if each not in own])
    for reason in set(own.values()):
        by_reason[reason].append([each for each in own if own[each] is reason])
    for reason, lists in by_reason.items():
        for batch in in_batches([each for ids in lists for each in ids]):
            differs = pages.c.left_out.is_distinct_from(reason)
            conn.execute(pages.update().where(is_one_of(batch), differs).values(left_out=reason))


def _retire(
    conn: sa.Connection, site: Site, places: Places, dropped: list[str], now: datetime
) -> None:
    its_page = (pages.c.domain_id == site.id) & (pages.c.url == _item.url)
    its_reason = sa.func.coalesce(
        sa.select(pages.c.left_out).where(its_page).scalar_subquery(), Reason.NO_LONGER_LISTED.value
    )
    retire = (
        tracked_items.update()
        .where(_item.domain_id == site.id, _item.state == ItemState.ACTIVE, ~_item.pinned)
        .values(state=ItemState.RETIRED, retired_at=now)
    )
    if dropped:
        conn.execute(retire.where(_item.url.in_(dropped)).values(retired_reason=its_reason))
    for reason in (*_RESTS_AFTER, Reason.NO_LONGER_LISTED):
        if urls := [url for url, why in places.settled.items() if why is reason]:
            conn.execute(retire.where(_item.url.in_(urls)).values(retired_reason=reason))


def _check_unlisted(conn: sa.Connection, site: Site) -> None:
    """A page that has just left the sitemap may have moved to one of the new addresses."""
    is_its_page = (pages.c.domain_id == _item.domain_id) & (pages.c.url == _item.url)
    wanted = (
        sa.select(_item.id.label("key"), sa.literal(site.name).label("lane"))
        .join(pages, is_its_page)
        .where(_item.domain_id == site.id, _item.state == ItemState.ACTIVE)
        .where(pages.c.gone_at >= _item.last_checked_at)
    )
    enqueue_from(conn, Stage.PRICE_CHECK, wanted, only_if_idle=True)


def _track(conn: sa.Connection, site: Site, new: dict[str, ItemKind], now: datetime) -> None:
    statement = insert(tracked_items)
    afresh = {"retired_at": None, "retired_reason": None, "days_without_price": 0}
    upsert = statement.on_conflict_do_update(
        index_elements=["url"],
        set_={"state": ItemState.ACTIVE, "kind": statement.excluded.kind, **afresh},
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
