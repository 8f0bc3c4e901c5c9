"""The state of a stored offer between checks, and how a new amount or availability changes it."""

from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal

from pydantic import TypeAdapter

from pipeline_defs.db.tables.tracking import ChangeKind
from pipeline_defs.extraction.offers import Availability, Offer
from pipeline_defs.tracking.history.records import Edit

_MOVES_IN_A_PRICE_TEST = 3
_DAYS_TO_SETTLE = 7


@dataclass(frozen=True, slots=True)
class CitedPrice:
    """An amount, with the text, snapshot and page version that prove it."""

    amount: Decimal | None = None
    evidence: str | None = None
    snapshot_id: int | None = None
    version_id: int | None = None


@dataclass(frozen=True, slots=True)
class Swing:
    """An offer's recent moves back and forth between two amounts.

    It is tracked so that a site's A/B price test is reported once, and not every day.
    """

    # The amount that is not the current one.
    other: Decimal
    moves: int
    moved_at: datetime
    # The amount in the last change that was reported.
    reported: CitedPrice

    def has_settled(self, now: datetime) -> bool:
        # Whole dates, since one day's check may come a little earlier than another's.
        return (now.date() - self.moved_at.date()).days >= _DAYS_TO_SETTLE


@dataclass(frozen=True, slots=True)
class Move:
    """The result of `move`: the new swing, and any change to report with its old price."""

    swing: Swing | None
    kind: ChangeKind | None = None
    old: CitedPrice = CitedPrice()


def price_change(old: Decimal | None, new: Decimal | None) -> ChangeKind | None:
    if old == new:
        return None
    if new is None:
        return ChangeKind.NOW_QUOTE_ONLY
    if old is None:
        return ChangeKind.OFFER_ADDED
    return ChangeKind.PRICE_UP if new > old else ChangeKind.PRICE_DOWN


def move(swing: Swing | None, old: CitedPrice, new: CitedPrice, now: datetime) -> Move:
    """Decides what to report when a check finds `new` after `old`. The amounts may be equal."""
    if swing and not swing.has_settled(now):
        if old.amount == new.amount:
            return Move(swing)
        if old.amount is not None and new.amount == swing.other:
            swing = replace(swing, other=old.amount, moves=swing.moves + 1, moved_at=now)
            if swing.moves < _MOVES_IN_A_PRICE_TEST:
                return Move(replace(swing, reported=new), price_change(old.amount, new.amount), old)
            is_news = swing.moves == _MOVES_IN_A_PRICE_TEST
            return Move(swing, ChangeKind.PRICE_TEST if is_news else None, old)
    reported = swing.reported if swing and swing.moves >= _MOVES_IN_A_PRICE_TEST else old
    kind = price_change(reported.amount, new.amount)
    if old.amount is None or new.amount in (None, old.amount):
        return Move(None, kind, reported)
    return Move(Swing(old.amount, 1, now, new), kind, reported)


@dataclass(frozen=True, slots=True)
class Memory:
    """The JSON in `offers.memory`. It is empty for most offers on most days."""

    # Amounts marked wrong, which are not stored again until the page has shown another amount.
    # None is "contact sales".
    rejected: tuple[Decimal | None, ...] = ()
    # The edits that came with those amounts. They are applied with the next valid amount.
    pending: tuple[Edit, ...] = ()
    swing: Swing | None = None


MEMORY = TypeAdapter(Memory)


@dataclass(frozen=True, slots=True, kw_only=True)
class KnownOffer:
    """A stored offer, as the checks and corrections so far have left it."""

    id: int
    # The id under which checks record it. It differs from `id` only after a join.
    read_as: int
    description_id: int
    identity: str
    position: int
    first_seen_at: datetime
    # As read at its latest valid snapshot, without a user's fixes.
    offer: Offer
    # None when every snapshot was marked wrong. Then `offer` has a name and terms, but no price.
    snapshot_id: int | None = None
    version_id: int | None = None
    feature_list_id: int | None = None
    withdrawn_at: datetime | None = None
    # Withdrawn without a reported change, since the reader may merely have missed it.
    is_dropped: bool = False
    sold_out: bool | None = None
    memory: Memory = Memory()

    @property
    def is_withdrawn(self) -> bool:
        return self.withdrawn_at is not None

    @property
    def is_current(self) -> bool:
        """Whether it is one of the page's current prices."""
        return self.snapshot_id is not None and self.withdrawn_at is None

    @property
    def price(self) -> CitedPrice:
        evidence = self.offer.evidence or None
        return CitedPrice(self.offer.amount, evidence, self.snapshot_id, self.version_id)


def is_sold_out(availability: str | None, was_sold_out: bool | None) -> bool | None:
    """An unknown availability changes nothing, and a pre-order is not back in stock."""
    if availability is None:
        return was_sold_out
    if availability == Availability.PREORDER:
        return bool(was_sold_out)
    return availability == Availability.OUT_OF_STOCK
