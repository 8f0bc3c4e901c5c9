"""Decides whether a page that redirects has moved, or has been replaced by another.

An item takes the address that its page has moved to, so that one page keeps one history.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from urllib.parse import parse_qsl, urlsplit

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.config.stages import Stage
from pipeline_defs.db.bulk import any_of
from pipeline_defs.db.database import Database
from pipeline_defs.db.locks import Lock, lock_until_commit
from pipeline_defs.db.tables.catalog import ItemKind, ItemState, pages, tracked_items
from pipeline_defs.db.tables.reporting import alert_rules
from pipeline_defs.db.tables.web import item_aliases
from pipeline_defs.db.tables.work import work_items
from pipeline_defs.extraction import page_kinds
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.offers import Offer
from pipeline_defs.extraction.product.reader import read_product_page
from pipeline_defs.links.sites import MAX_URL_LENGTH, site_of, spellings_of, without_tracking
from pipeline_defs.tracking import rounds
from pipeline_defs.tracking.history.identity import name_key
from pipeline_defs.tracking.pages import TrackedPage
from pipeline_defs.tracking.rounds import LIVE

_HOME_PATH = re.compile(r"(/[a-z]{2}([-_][a-z]{2})?)?(/home|/(index|default)\.\w+)?")
_SOON = timedelta(minutes=1)
_item = tracked_items.c


def why_gone(page: TrackedPage, url: str, seen: Sequence[Offer]) -> str | None:
    """Why the page at `url`, where the redirects ended, is not the tracked one, if it is not."""
    if is_same_place(page.url, url):
        return None
    is_familiar = page.state.read_url is not None and is_same_place(page.state.read_url, url)
    known = _known(page)
    if seen and (is_familiar or _shares_an_offer(known, seen)):
        return None
    is_pricing = page.kind is ItemKind.PRICING
    if _is_home(url) and not _is_home(page.url):
        # Small firms keep their plans on the home page, and send /pricing there.
        shows_plans = is_pricing and any(offer.period for offer in seen)
        return None if shows_plans else "The page now redirects to the home page."
    if seen and known and not is_pricing:
        return f"The page now redirects to another product, {url}."
    return None


def _leads_to_category(page: TrackedPage, document: Document, seen: Sequence[Offer]) -> bool:
    """Whether the page that a product redirects to lists products, or is a folder above it."""
    if _shares_an_offer(_known(page), seen):
        return False
    if not seen and (_is_above(document.url or "", page.url) or page_kinds.is_listing(document)):
        return True
    return read_product_page(document).is_listing


def _is_new_address(page: TrackedPage, url: str, seen: Sequence[Offer]) -> bool:
    """Whether `url` is another place on the same site, where the page's own offers now are."""
    is_elsewhere = not (is_same_place(page.url, url) or _is_home(url))
    is_own = site_of(url) == site_of(page.url) and len(url.encode()) <= MAX_URL_LENGTH
    return is_elsewhere and is_own and _shares_an_offer(_known(page), seen)


def _known(page: TrackedPage) -> list[Offer]:
    return [each.offer for each in page.offers]


def is_same_place(asked: str, reached: str) -> bool:
    """A redirect may change the scheme, the host or a last slash, and add to the query."""
    if asked == reached:
        return True
    wanted, given = (
        set(parse_qsl(urlsplit(without_tracking(url)).query)) for url in (asked, reached)
    )
    return _path(asked) == _path(reached) and wanted <= given


def _is_above(folder: str, url: str) -> bool:
    return _path(url).startswith(f"{_path(folder)}/") and not _is_home(folder)


def _is_home(url: str) -> bool:
    # Some shops name the product in the query alone: /index.php?product_id=7.
    names = (name.lower() for name, _ in parse_qsl(urlsplit(url).query))
    selects = any(name in ("p", "id") or "product" in name for name in names)
    return bool(_HOME_PATH.fullmatch(_path(url))) and not selects


def _path(url: str) -> str:
    return urlsplit(url).path.rstrip("/").lower()


def _shares_an_offer(known: Sequence[Offer], seen: Sequence[Offer]) -> bool:
    """Compares SKUs, or else exact names: a product's successor often has a similar name."""
    old_skus, new_skus = ({o.sku.casefold() for o in side if o.sku} for side in (known, seen))
    if old_skus and new_skus:
        return bool(old_skus & new_skus)
    return bool({name_key(offer) for offer in known if offer.name} & set(map(name_key, seen)))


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


async def why_replaced(
    db: Database, page: TrackedPage, document: Document, seen: Sequence[Offer]
) -> str | None:
    """Why a product that redirects is gone, if it leads to a category or to another item."""
    url = document.url or ""
    if page.kind is ItemKind.PRICING or is_same_place(page.url, url):
        return None
    if _leads_to_category(page, document, seen):
        return f"The page now redirects to a list of products, {url}."
    if await db.atransact(_is_taken, page, url, seen):
        return f"The page now redirects to another tracked product, {url}."
    return None


async def may_move(db: Database, page: TrackedPage, url: str, seen: Sequence[Offer]) -> bool:
    return _is_new_address(page, url, seen) and not await db.atransact(_is_taken, page, url, seen)


def _is_taken(conn: sa.Connection, page: TrackedPage, url: str, seen: Sequence[Offer]) -> bool:
    """Whether another item has the address, and is more than a younger copy of this one."""
    other = _other_item_at(conn, page, url)
    if other is None or not other.is_tracked:
        return False
    # Two products may share a name, so only a SKU joins two pages that were both checked.
    is_same = other.last_checked_at is None or any(offer.sku for offer in seen)
    return not (page.id < other.id and is_same and _is_new_address(page, url, seen))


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
    """Changes the item's address. Another item that has it is retired, unless that is excluded."""
    lock_until_commit(conn, Lock.CATALOG.of(page.domain_id))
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
