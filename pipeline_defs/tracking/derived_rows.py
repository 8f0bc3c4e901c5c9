"""Turns what `derivation` gives into rows of `offers` and `price_changes`, and offers back."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY

from pipeline_defs.db.tables.tracking import (
    checks,
    feature_lists,
    offer_descriptions,
    offers,
    price_snapshots,
)
from pipeline_defs.extraction.offers import Availability, Billing, Kind, Method, Offer, Period
from pipeline_defs.tracking import bulk
from pipeline_defs.tracking.amendments import Amendments
from pipeline_defs.tracking.derivation import Change
from pipeline_defs.tracking.known import MEMORY, KnownOffer, Memory
from pipeline_defs.tracking.records import LABELS, UNPRICED, labels_of

_offer, _description, _snapshot = offers.c, offer_descriptions.c, price_snapshots.c
# What `offer_as_read` needs of a snapshot, its description and its feature list.
AS_READ = (
    _description.id.label("description_id"),
    _description.offer_id.label("read_as"),
    *_description["identity", "position", *LABELS],
    _snapshot.id.label("snapshot_id"),
    *_snapshot["amount", "list_amount", "starting_at", "availability", "method", "evidence"],
    *_snapshot["symbol", "feature_list_id"],
    feature_lists.c.lines,
)
_KNOWN = (
    sa.select(
        *_offer["id", "item_id", "first_seen_at", "withdrawn_at", "is_dropped", "sold_out"],
        _offer.memory,
        checks.c.version_id,
        *AS_READ,
    )
    .join_from(offers, offer_descriptions, _description.id == _offer.description_id)
    .outerjoin(
        price_snapshots,
        _snapshot.id == sa.func.coalesce(_offer.latest_snapshot_id, _offer.hidden_snapshot_id),
    )
    .outerjoin(feature_lists, feature_lists.c.id == _snapshot.feature_list_id)
    .outerjoin(checks, checks.c.id == _snapshot.check_id)
    .where(_offer.item_id == sa.any_(sa.bindparam("keys", type_=ARRAY(sa.BigInteger))))
    .order_by(_description.position, _offer.id)
)


def load_offers(conn: sa.Connection, item_ids: Sequence[int]) -> dict[int, list[KnownOffer]]:
    """By item, in the page's order."""
    known = defaultdict(list)
    for row in conn.execute(_KNOWN, {"keys": list(item_ids)}):
        known[row.item_id].append(
            KnownOffer(
                id=row.id,
                read_as=row.read_as,
                description_id=row.description_id,
                identity=row.identity,
                position=row.position,
                first_seen_at=row.first_seen_at,
                offer=offer_as_read(row),
                snapshot_id=row.snapshot_id,
                version_id=row.version_id,
                feature_list_id=row.feature_list_id,
                withdrawn_at=row.withdrawn_at,
                is_dropped=row.is_dropped,
                sold_out=row.sold_out,
                memory=MEMORY.validate_python(row.memory) if row.memory else Memory(),
            )
        )
    return known


def offer_as_read(row: sa.Row[*tuple[Any, ...]]) -> Offer:
    return Offer(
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
        method=Method(row.method or UNPRICED.method),
        evidence=row.evidence or "",
    )


def offer_rows(known: Collection[KnownOffer], amendments: Amendments) -> Iterator[bulk.Row]:
    """An item's offers as users see them. The current ones are numbered from 0, with no gap."""

    def place(each: KnownOffer) -> tuple[bool, int, int]:
        return not each.stands or amendments.hides(each.id), each.position, each.id

    for position, each in enumerate(sorted(known, key=place)):
        offer, is_hidden = amendments.fixed(each.id, each.offer), amendments.hides(each.id)
        memory, has_memory = each.memory, each.memory != Memory()
        yield labels_of(offer) | {
            "id": each.id,
            "identity": each.identity,
            "position": each.position if each.is_withdrawn else position,
            "symbol": offer.symbol,
            "latest_snapshot_id": None if is_hidden else each.snapshot_id,
            "hidden_snapshot_id": each.snapshot_id if is_hidden else None,
            "latest_amount": None if is_hidden else offer.amount,
            "first_seen_at": each.first_seen_at,
            "withdrawn_at": each.withdrawn_at,
            "is_dropped": each.is_dropped,
            "sold_out": each.sold_out,
            "rejected_amount": memory.rejected[-1] if memory.rejected else None,
            "is_ignored": each.id in amendments.ignored,
            "joined_to_id": amendments.joined.get(each.id),
            "description_id": each.description_id,
            "memory": MEMORY.dump_python(memory, mode="json") if has_memory else None,
        }


def change_row(change: Change, item_id: int) -> dict[str, object]:
    return {
        "item_id": item_id,
        "check_id": change.check_id,
        "offer_id": change.offer_id,
        "kind": change.kind,
        "changed_at": change.changed_at,
        "currency": change.currency,
        "old_currency": change.old_currency,
        "old_amount": change.old.amount,
        "old_text": change.old.evidence,
        "old_snapshot_id": change.old.snapshot_id,
        "old_version_id": change.old.version_id,
        "new_amount": change.new.amount,
        "new_text": change.new.evidence,
        "snapshot_id": change.new.snapshot_id,
        "new_version_id": change.new.version_id,
    }
