"""Prices and their changes in words, for alerts and briefs alike."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.tracking import ChangeKind, offers, price_changes
from pipeline_defs.extraction.offers import Kind
from pipeline_defs.reporting.prices import CHANGES, COMPANY, PAGE_URL

# Controls and line breaks could forge a line of ours, and bidirectional marks reverse an amount.
_UNSAFE = re.compile("[\\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
_LONGEST_NAME = 100


def one_line(text: str, longest: int = _LONGEST_NAME) -> str:
    line = _UNSAFE.sub(" ", text).strip()
    return line if len(line) <= longest else f"{line[: longest - 1]}…"


def day(moment: datetime) -> str:
    utc = moment.astimezone(UTC)
    return f"{utc.day} {utc:%b %Y}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def money(amount: Decimal, currency: str | None, symbol: str | None = None) -> str:
    """With the currency's code where it is known, else with the page's sign. Never rounded."""
    whole, _, fraction = f"{amount:,f}".partition(".")
    fraction = fraction.rstrip("0")
    digits = f"{whole}.{fraction:0<2}" if fraction else whole
    sign = one_line(currency or symbol or "")
    return f"{digits} {sign}" if sign[:1].isalpha() else f"{sign}{digits}"


@dataclass(frozen=True)
class Change:
    id: int
    kind: ChangeKind
    old_amount: Decimal | None
    new_amount: Decimal | None
    currency: str | None
    changed_at: datetime
    name: str | None
    period: str | None
    billed: str | None
    per_seat: bool
    unit: str | None
    offer_kind: str
    one_time: bool
    symbol: str | None
    company: str
    page_url: str

    @staticmethod
    def query() -> sa.Select[*tuple[Any, ...]]:
        """The fields, in order, of every change that is not retracted."""
        change, offer = price_changes.c, offers.c
        return (
            sa.select(
                *change["id", "kind", "old_amount", "new_amount", "currency", "changed_at"],
                sa.func.coalesce(offer.name, tracked_items.c.title, offer.sku),
                *offer["period", "billed", "per_seat", "unit", "kind", "one_time", "symbol"],
                COMPANY,
                PAGE_URL,
            )
            .select_from(CHANGES)
            .where(change.retracted_at.is_(None))
        )

    def clause(self) -> str:
        """Like `Team (billed annually) rose from 10 USD to 12 USD per seat a month (+20%)`."""
        name = one_line(self.name or "") or "An offer"
        notes = [
            self.offer_kind == Kind.ADD_ON and "add-on",
            self.billed and f"billed {self.billed}",
        ]
        if noted := ", ".join(note for note in notes if note):
            name = f"{name} ({noted})"
        return f"{name} {self._predicate()}"

    def _predicate(self) -> str:
        old = "no price" if self.old_amount is None else self._money(self.old_amount)
        new = "a price on request" if self.new_amount is None else self._priced(self.new_amount)
        at_new = "" if self.new_amount is None else f" at {new}"
        was = "" if self.old_amount is None else f" (it was {self._priced(self.old_amount)})"
        return {
            ChangeKind.PRICE_UP: f"rose from {old} to {new}{self._percent()}",
            ChangeKind.PRICE_DOWN: f"fell from {old} to {new}{self._percent()}",
            ChangeKind.OFFER_ADDED: f"was added at {new}",
            ChangeKind.OFFER_WITHDRAWN: f"was withdrawn{was}",
            ChangeKind.NOW_QUOTE_ONLY: f"is now priced on request{was}",
            ChangeKind.OUT_OF_STOCK: "went out of stock",
            ChangeKind.BACK_IN_STOCK: f"came back in stock{at_new}",
            ChangeKind.CURRENCY_CHANGED: f"is now sold in another currency{at_new}",
        }[self.kind]

    def _money(self, amount: Decimal) -> str:
        return money(amount, self.currency, self.symbol)

    def _priced(self, amount: Decimal) -> str:
        terms = [self._money(amount)]
        if self.per_seat:
            terms.append("per seat")
        elif self.unit:
            terms.append(f"per {one_line(self.unit).removeprefix('per ')}")
        if self.period:
            terms.append("an hour" if self.period == "hour" else f"a {self.period}")
        elif self.one_time:
            terms.append("once")
        return " ".join(terms)

    def _percent(self) -> str:
        if not self.old_amount or self.new_amount is None:
            return ""
        percent = f"{(self.new_amount / self.old_amount - 1) * 100:+,.1f}".removesuffix(".0")
        return "" if percent in ("+0", "-0") else f" ({percent}%)"
