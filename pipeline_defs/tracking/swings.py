"""Decides how a move in price is reported, so that a price test is one change and not one a day."""

from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal

from pipeline_defs.db.tables.tracking import ChangeKind

_MOVES_IN_A_TEST = 3
_DAYS_TO_SETTLE = 7


@dataclass(frozen=True, slots=True)
class Price:
    """An amount, with its proof."""

    amount: Decimal | None = None
    evidence: str | None = None
    snapshot_id: int | None = None
    version_id: int | None = None


@dataclass(frozen=True, slots=True)
class Swing:
    """An offer's recent moves between its amount and one other."""

    other: Decimal
    moves: int
    moved_at: datetime
    # The amount that users were last told of.
    reported: Price

    def has_settled(self, now: datetime) -> bool:
        # Whole dates, since one day's check may come a little earlier than another's.
        return (now.date() - self.moved_at.date()).days >= _DAYS_TO_SETTLE


@dataclass(frozen=True, slots=True)
class Move:
    """The swing after a check, and the change to report, if any, with its old price."""

    swing: Swing | None
    kind: ChangeKind | None = None
    old: Price = Price()


def price_change(old: Decimal | None, new: Decimal | None) -> ChangeKind | None:
    if old == new:
        return None
    if new is None:
        return ChangeKind.NOW_QUOTE_ONLY
    if old is None:
        return ChangeKind.OFFER_ADDED
    return ChangeKind.PRICE_UP if new > old else ChangeKind.PRICE_DOWN


def move(swing: Swing | None, old: Price, new: Price, now: datetime) -> Move:
    """What follows from a check at which the price went from `old` to `new`, or stayed."""
    if swing and not swing.has_settled(now):
        if old.amount == new.amount:
            return Move(swing)
        if old.amount is not None and new.amount == swing.other:
            swing = replace(swing, other=old.amount, moves=swing.moves + 1, moved_at=now)
            if swing.moves < _MOVES_IN_A_TEST:
                return Move(replace(swing, reported=new), price_change(old.amount, new.amount), old)
            is_news = swing.moves == _MOVES_IN_A_TEST
            return Move(swing, ChangeKind.PRICE_TEST if is_news else None, old)
    told = swing.reported if swing and swing.moves >= _MOVES_IN_A_TEST else old
    kind = price_change(told.amount, new.amount)
    if old.amount is None or new.amount in (None, old.amount):
        return Move(None, kind, told)
    return Move(Swing(old.amount, 1, now, new), kind, told)
