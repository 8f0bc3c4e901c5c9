"""A check as it is stored for good: its snapshots, and what it found that the site had edited.

The page is asked about each difference once, at the check. A replay goes by the stored answers,
so it needs no page, and a later reader cannot rewrite the past.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from operator import attrgetter
from typing import Any

from pydantic import TypeAdapter

from pipeline_defs.extraction.offers import Method, Offer

# The fields of an offer that `offer_descriptions` holds. A snapshot holds the others.
LABELS = ("name", "sku", "currency", "period", "billed", "per_seat", "unit", "kind", "one_time")
label_values = attrgetter(*LABELS)
UNPRICED = Offer(amount=None, method=Method.BUY_BOX, evidence="")


def labels_of(offer: Offer) -> dict[str, Any]:
    return dict(zip(LABELS, label_values(offer), strict=True))


def with_labels(offer: Offer, source: Offer) -> Offer:
    return replace(offer, **labels_of(source))


class EditKind(StrEnum):
    # Of an offer that has a snapshot in the check.
    ADDED = "added"
    PRICE = "price"
    CURRENCY = "currency"
    STOCK = "stock"
    NAME = "name"
    FEATURES = "features"
    # It is now, or is no longer, per seat or per unit, so its amounts cannot be compared.
    BASIS = "basis"
    # It is only read in another currency than before.
    REREAD = "reread"
    # Of an offer that has left: the page; only the reading; or with no price to lose.
    WITHDRAWN = "withdrawn"
    DROPPED = "dropped"
    SUPERSEDED = "superseded"
    # Of the page's other price-bearing text.
    TEXT = "text"


@dataclass(frozen=True, slots=True)
class Edit:
    kind: EditKind
    offer_id: int | None = None
    # The offer in another currency whose place it takes.
    replaces: int | None = None
    old_text: str | None = None
    new_text: str | None = None
    old_version_id: int | None = None


EDITS = TypeAdapter(tuple[Edit, ...])


@dataclass(frozen=True, slots=True, kw_only=True)
class Snapshot:
    id: int
    # The offer that the check took it for. A person may have joined that to another.
    read_as: int
    description_id: int
    identity: str
    position: int
    offer: Offer
    feature_list_id: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckRecord:
    id: int
    checked_at: datetime
    version_id: int | None = None
    # Set if a person read the page.
    correction_id: int | None = None
    snapshots: Sequence[Snapshot] = ()
    edits: Sequence[Edit] = ()
