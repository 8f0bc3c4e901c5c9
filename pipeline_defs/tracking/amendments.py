"""What a person's corrections of an item add up to."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from pipeline_defs.db.arrays import any_of
from pipeline_defs.db.tables.tracking import CorrectionKind, corrections
from pipeline_defs.extraction.currencies import currency_code
from pipeline_defs.extraction.offers import Billing, Kind, Offer, Period


def _currency(text: str) -> str:
    if currency_code(text) != text.upper():
        raise ValueError("give a currency's three-letter code, such as USD")
    return text.upper()


class OfferFields(BaseModel):
    """What a person says of an offer. Only the fields that are given count, and null clears one."""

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
    """The `details` of a row of `corrections`."""

    # Snapshots.
    wrong: list[int] = []
    # Never the amount: that is a snapshot, of a check that the correction made.
    fixes: OfferFields | None = None
    joined_to: int | None = None
    # The item as a person's check found it, for an undo to put back.
    item_before: dict[str, Any] | None = None
    # Set by an undo: the last check that the correction can have taught.
    last_check_id: int = 0


@dataclass(frozen=True, slots=True, order=True)
class Undo:
    last_check_id: int
    at: datetime


@dataclass
class Amendments:
    # By snapshot, when it was marked.
    wrong: dict[int, datetime] = field(default_factory=dict)
    # By correction.
    undone: dict[int, Undo] = field(default_factory=dict)
    # By offer.
    fixes: dict[int, dict[str, Any]] = field(default_factory=dict)
    joined: dict[int, int] = field(default_factory=dict)
    ignored: set[int] = field(default_factory=set)

    def final_id(self, offer_id: int) -> int:
        """The offer under which this one's history goes on. Joins never form a circle."""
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
    """By item. One that was never corrected has empty amendments."""
    amendments: dict[int, Amendments] = defaultdict(Amendments)
    query = corrections.select().where(corrections.c.item_id == any_of(item_ids))
    for row in conn.execute(query.order_by(corrections.c.id)):
        amendments[row.item_id].add(row)
    return amendments
