"""What is known of a tracked page when its check begins."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from decimal import Decimal
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY

from pipeline_defs.db.tables.catalog import ItemKind, ItemState, tracked_items
from pipeline_defs.db.tables.tracking import (
    check_states,
    feature_lists,
    offers,
    page_versions,
    price_snapshots,
)
from pipeline_defs.extraction.offers import Availability, Billing, Kind, Method, Offer, Period


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckState:
    """What one check hands to the next: a row of `check_states`."""

    revision: int = 0
    read_url: str | None = None
    read_at: datetime | None = None
    read_by: str | None = None
    etag: str | None = None
    last_modified: str | None = None
    unconfirmed: Mapping[str, str] | None = None
    is_rechecking: bool = False
    gone_since: datetime | None = None
    missed_at: datetime | None = None
    answer: Mapping[str, Any] | None = None
    best_reading: Mapping[str, Any] | None = None
    why_incomplete: str | None = None
    rendered_only: Sequence[str] | None = None


STATE_COLUMNS = tuple(each.name for each in fields(CheckState))


@dataclass(frozen=True, slots=True, kw_only=True)
class KeptVersion:
    """A row of `page_versions`. It is parsed again only when a change is about to be raised."""

    digest: str
    url: str
    seen_at: datetime
    packed_html: Sequence[bytes] = field(repr=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class KnownOffer:
    """A stored offer, at its latest good snapshot."""

    id: int
    identity: str
    position: int
    offer: Offer
    # None when every snapshot was marked wrong. Then `offer` has a name and terms, but no price.
    snapshot_id: int | None
    checked_at: datetime | None = None
    feature_list_id: int | None = None
    is_withdrawn: bool = False
    # It was withdrawn with no change: it left the reading, and perhaps not the page.
    is_dropped: bool = False
    sold_out: bool | None = None
    rejected_amount: Decimal | None = None

    @property
    def stands(self) -> bool:
        """Whether users see it as one of the page's current prices."""
        return self.snapshot_id is not None and not self.is_withdrawn


@dataclass(frozen=True, slots=True, kw_only=True)
class TrackedPage:
    id: int
    domain_id: int
    url: str
    kind: ItemKind
    title: str | None
    last_checked_at: datetime | None
    last_priced_at: datetime | None
    days_without_price: int
    state: CheckState
    offers: Sequence[KnownOffer]
    version: KeptVersion | None = None

    @property
    def standing_offers(self) -> tuple[Offer, ...]:
        return tuple(each.offer for each in self.offers if each.stands)

    @property
    def rendered_offers(self) -> tuple[Offer, ...]:
        """The standing offers that only a browser has shown."""
        amounts = set(map(Decimal, self.state.rendered_only or ()))
        return tuple(offer for offer in self.standing_offers if offer.amount in amounts)


_KEYS = sa.any_(sa.bindparam("keys", type_=ARRAY(sa.BigInteger)))
_ITEM_COLUMNS = [
    f.name for f in fields(TrackedPage) if f.name not in ("state", "offers", "version")
]
_VERSION_COLUMNS = {
    each.name: page_versions.c[each.name].label(f"kept_{each.name}") for each in fields(KeptVersion)
}
_PAGES = (
    sa.select(*tracked_items.c[*_ITEM_COLUMNS], *check_states.c[*STATE_COLUMNS])
    .add_columns(*_VERSION_COLUMNS.values())
    .outerjoin_from(tracked_items, check_states)
    .outerjoin_from(tracked_items, page_versions)
    .where(tracked_items.c.id == _KEYS, tracked_items.c.state == ItemState.ACTIVE)
)
_PRICE_COLUMNS = ("amount", "list_amount", "starting_at", "availability", "method", "evidence")
_OFFERS = (
    sa.select(
        offers,
        *price_snapshots.c[*_PRICE_COLUMNS, "checked_at", "feature_list_id"],
        feature_lists.c.lines,
    )
    .outerjoin_from(offers, price_snapshots, price_snapshots.c.id == offers.c.latest_snapshot_id)
    .outerjoin(feature_lists)
    .where(offers.c.item_id == _KEYS)
    .order_by(offers.c.position, offers.c.id)
)


def load_pages(conn: sa.Connection, keys: Sequence[int]) -> dict[int, TrackedPage]:
    """The active items among these."""
    # The revision is read first, so that it is never newer than the offers that go with it.
    rows = conn.execute(_PAGES, {"keys": list(keys)}).mappings().all()
    known = defaultdict(list)
    for offer in conn.execute(_OFFERS, {"keys": list(keys)}):
        known[offer.item_id].append(_known_offer(offer))
    return {
        row["id"]: TrackedPage(
            **{name: row[name] for name in _ITEM_COLUMNS},
            state=CheckState(**{name: row[name] for name in STATE_COLUMNS if row["revision"]}),
            offers=known[row["id"]],
            version=_kept_version(row) if row["kept_digest"] else None,
        )
        for row in rows
    }


def _kept_version(row: sa.RowMapping) -> KeptVersion:
    return KeptVersion(**{name: row[column.name] for name, column in _VERSION_COLUMNS.items()})


def _known_offer(row: sa.Row[*tuple[Any, ...]]) -> KnownOffer:
    return KnownOffer(
        id=row.id,
        identity=row.identity,
        position=row.position,
        snapshot_id=row.latest_snapshot_id,
        checked_at=row.checked_at,
        is_dropped=row.is_dropped,
        feature_list_id=row.feature_list_id,
        is_withdrawn=row.withdrawn_at is not None,
        sold_out=row.sold_out,
        rejected_amount=row.rejected_amount,
        offer=Offer(
            name=row.name,
            sku=row.sku,
            amount=row.amount,
            currency=row.currency,
            list_amount=row.list_amount,
            period=row.period and Period(row.period),
            billed=row.billed and Billing(row.billed),
            per_seat=row.per_seat,
            unit=row.unit,
            starting_at=bool(row.starting_at),
            availability=row.availability and Availability(row.availability),
            kind=Kind(row.kind),
            one_time=row.one_time,
            symbol=row.symbol,
            includes=tuple(row.lines or ()),
            method=Method(row.method or Method.BUY_BOX),
            evidence=row.evidence or "",
        ),
    )
