"""An offer as its history so far leaves it: the state from which the next check takes its step."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from pydantic import TypeAdapter

from pipeline_defs.extraction.offers import Availability, Offer
from pipeline_defs.tracking.records import Edit
from pipeline_defs.tracking.swings import Price, Swing


@dataclass(frozen=True, slots=True)
class Memory:
    """`offers.memory`. For most offers, on most days, it is empty."""

    # Marked wrong, and not stored again until the page has shown another. None is "contact sales".
    rejected: tuple[Decimal | None, ...] = ()
    # The edits that came with those amounts. They count for the next good one.
    pending: tuple[Edit, ...] = ()
    swing: Swing | None = None


MEMORY = TypeAdapter(Memory)


@dataclass(frozen=True, slots=True, kw_only=True)
class KnownOffer:
    id: int
    # What checks take it for. That is another offer's id only after a join.
    read_as: int
    description_id: int
    identity: str
    position: int
    first_seen_at: datetime
    # As it was read at its latest good snapshot, without a person's fixes.
    offer: Offer
    # None when every snapshot was marked wrong. Then `offer` has a name and terms, but no price.
    snapshot_id: int | None = None
    version_id: int | None = None
    feature_list_id: int | None = None
    withdrawn_at: datetime | None = None
    # It was withdrawn with no change: it left the reading, and perhaps not the page.
    is_dropped: bool = False
    sold_out: bool | None = None
    memory: Memory = Memory()

    @property
    def is_withdrawn(self) -> bool:
        return self.withdrawn_at is not None

    @property
    def stands(self) -> bool:
        """Whether it is one of the page's current prices."""
        return self.snapshot_id is not None and self.withdrawn_at is None

    @property
    def price(self) -> Price:
        evidence = self.offer.evidence or None
        return Price(self.offer.amount, evidence, self.snapshot_id, self.version_id)


def is_sold_out(availability: str | None, was_sold_out: bool | None) -> bool | None:
    """Silence changes nothing, and to be open for pre-orders is not to be back in stock."""
    if availability is None:
        return was_sold_out
    if availability == Availability.PREORDER:
        return bool(was_sold_out)
    return availability == Availability.OUT_OF_STOCK
