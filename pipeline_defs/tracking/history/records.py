"""The permanent records from which an item's history is derived: its checks and corrections.

A check stores its snapshots and the edits that it verified on the page. A replay reads only these
records, so it needs no page, and a newer reader cannot rewrite the past.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from operator import attrgetter
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter

from pipeline_defs.db.bulk import any_of
from pipeline_defs.db.tables.tracking import CorrectionKind, corrections
from pipeline_defs.extraction.currencies import currency_code
from pipeline_defs.extraction.offers import Billing, Kind, Method, Offer, Period

# The fields of an offer that `offer_descriptions` holds. A snapshot holds the others.
LABELS = ("name", "sku", "currency", "period", "billed", "per_seat", "unit", "kind", "one_time")
label_values = attrgetter(*LABELS)
UNPRICED = Offer(amount=None, method=Method.BUY_BOX, evidence="")


def labels_of(offer: Offer) -> dict[str, Any]:
    return dict(zip(LABELS, label_values(offer), strict=True))


def with_labels(offer: Offer, source: Offer) -> Offer:
    return replace(offer, **labels_of(source))


class EditKind(StrEnum):
    """What a check found that the site had done. `derivation` turns each into a `ChangeKind`."""

    # Edits of an offer that has a snapshot in the check.
    ADDED = "added"
    PRICE = "price"
    CURRENCY = "currency"
    STOCK = "stock"
    NAME = "name"
    FEATURES = "features"
    # The price became, or stopped being, per seat or per unit: the amounts are not comparable.
    BASIS = "basis"
    # The reader now sees another currency, though the page is the same.
    REREAD = "reread"
    # Edits of an offer that the check did not read.
    WITHDRAWN = "withdrawn"  # The site removed it.
    DROPPED = "dropped"  # The reader no longer finds it, but it may still be on the page.
    SUPERSEDED = "superseded"  # It had no valid price: all its snapshots are marked wrong.
    # An edit of other figures on the page, such as a discount.
    TEXT = "text"


@dataclass(frozen=True, slots=True)
class Edit:
    kind: EditKind
    offer_id: int | None = None
    # After a change of currency: the id of the offer in the old currency.
    replaces: int | None = None
    old_text: str | None = None
    new_text: str | None = None
    old_version_id: int | None = None


EDITS = TypeAdapter(tuple[Edit, ...])


@dataclass(frozen=True, slots=True, kw_only=True)
class Snapshot:
    """One offer as one check read it."""

    id: int
    # The offer id that the check matched it to, before any join by a user.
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
    # Set if a user supplied the reading.
    correction_id: int | None = None
    snapshots: Sequence[Snapshot] = ()
    edits: Sequence[Edit] = ()


def _currency(text: str) -> str:
    if currency_code(text) != text.upper():
        raise ValueError("give a currency's three-letter code, such as USD")
    return text.upper()


class OfferFields(BaseModel):
    """A user's values for an offer. Only the fields that are given apply; null clears one."""

    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    name: Annotated[str, Field(min_length=1, max_length=160)] | None = None
    amount: Annotated[Decimal, Field(ge=0, max_digits=24, decimal_places=10)] | None = None
    """Null for "contact sales"."""
    currency: Annotated[str, AfterValidator(_currency)] | None = None
    period: Period | None = None
    billed: Billing | None = None
    per_seat: bool = False
    unit: Annotated[str, Field(min_length=1, max_length=40)] | None = None
    one_time: bool = False
    kind: Kind = Kind.PLAN

    def given(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True)


class Details(BaseModel):
    """The JSON in `corrections.details`."""

    # The ids of the snapshots that it marks wrong.
    wrong: list[int] = []
    # Never the amount, which the correction stores as a check with a snapshot.
    fixes: OfferFields | None = None
    joined_to: int | None = None
    # The item's state before the correction, which an undo restores.
    item_before: dict[str, Any] | None = None
    # Set by an undo: the last check that may have read the page as this correction taught it.
    last_check_id: int = 0


@dataclass(frozen=True, slots=True, order=True)
class Undo:
    last_check_id: int
    at: datetime


@dataclass
class Amendments:
    """The combined effect of an item's corrections."""

    # When each snapshot was marked wrong, by its id.
    wrong: dict[int, datetime] = field(default_factory=dict)
    # By correction id.
    undone: dict[int, Undo] = field(default_factory=dict)
    # By offer id.
    fixes: dict[int, dict[str, Any]] = field(default_factory=dict)
    joined: dict[int, int] = field(default_factory=dict)
    ignored: set[int] = field(default_factory=set)

    def final_id(self, offer_id: int) -> int:
        """The offer that this one was joined to, transitively. Joins never form a cycle."""
        while offer_id in self.joined:
            offer_id = self.joined[offer_id]
        return offer_id

    def hides(self, offer_id: int | None) -> bool:
        return offer_id in self.ignored or offer_id in self.joined

    def fixed(self, offer_id: int, offer: Offer) -> Offer:
        return replace(offer, **self.fixes[offer_id]) if offer_id in self.fixes else offer

    def add(self, correction: sa.Row[*tuple[Any, ...]]) -> None:
        details, offer_id = Details.model_validate(correction.details), correction.offer_id
        if correction.undone_at:
            self.undone[correction.id] = Undo(details.last_check_id, correction.undone_at)
            return
        self.wrong = dict.fromkeys(details.wrong, correction.made_at) | self.wrong
        if details.fixes:
            self.fixes[offer_id] = self.fixes.get(offer_id, {}) | details.fixes.given()
        if details.joined_to:
            self.joined[offer_id] = details.joined_to
        if correction.kind is CorrectionKind.IGNORE:
            self.ignored.add(offer_id)


def load_amendments(conn: sa.Connection, item_ids: Collection[int]) -> Mapping[int, Amendments]:
    """Amendments by item id. They are empty for an item that was never corrected."""
    amendments: dict[int, Amendments] = defaultdict(Amendments)
    query = corrections.select().where(corrections.c.item_id == any_of(item_ids))
    for row in conn.execute(query.order_by(corrections.c.id)):
        amendments[row.item_id].add(row)
    return amendments
