"""A confirmed change in words, for alerts, briefs and reports alike."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from datetime import datetime
from decimal import Decimal

import sqlalchemy as sa

from pipeline_defs.db.tables.tracking import ChangeKind, price_changes
from pipeline_defs.extraction.offers import Kind
from pipeline_defs.reporting.prices import confirmed_changes
from pipeline_defs.reporting.wording import PLAN_LABELS, excerpts, money, one_line, price_tag

_LONGEST_QUOTE = 160
_AmountFormat = Callable[[Decimal, str | None, str | None], str]


@dataclass(frozen=True)
class Change:
    id: int
    kind: ChangeKind
    old_amount: Decimal | None
    new_amount: Decimal | None
    currency: str | None
    old_currency: str | None
    changed_at: datetime
    name: str | None
    sku: str | None
    title: str | None
    period: str | None
    billed: str | None
    per_seat: bool
    unit: str | None
    offer_kind: str | None
    one_time: bool
    symbol: str | None
    old_text: str | None
    new_text: str | None
    note: str | None
    company: str
    page_url: str

    @property
    def is_of_words(self) -> bool:
        """Whether its two texts are what changed, and not the evidence for two amounts."""
        return self.kind in (ChangeKind.RENAMED, ChangeKind.TERMS_CHANGED, ChangeKind.PAGE_CHANGED)

    def clause(self, write: _AmountFormat = money) -> str:
        """Like `Team (billed annually) rose from 10 USD to 12 USD per seat a month (+20%)`."""
        if self.kind is ChangeKind.PAGE_CHANGED:
            return f"The page {self._predicate(write)}"
        return f"{self.subject()} {self._predicate(write)}"

    def subject(self) -> str:
        """Like `Team (billed annually)`."""
        called = self.old_text if self.kind is ChangeKind.RENAMED else self.name
        nameless = "The page" if self.kind is ChangeKind.PAGE_CHANGED else "An offer"
        name = one_line(called or self.title or self.sku or "") or nameless
        notes = [
            self.offer_kind == Kind.ADD_ON and "add-on",
            self.billed and f"billed {self.billed}",
        ]
        noted = ", ".join(note for note in notes if note)
        return f"{name} ({noted})" if noted else name

    def terms(self) -> str:
        """Like `per seat a month`."""
        terms = []
        if self.per_seat:
            terms.append("per seat")
        elif self.unit:
            terms.append(f"per {one_line(self.unit).removeprefix('per ')}")
        if self.period:
            terms.append("an hour" if self.period == "hour" else f"a {self.period}")
        elif self.one_time:
            terms.append("once")
        return " ".join(terms)

    def label(self) -> str:
        """A move's percentage, or else the kind of change."""
        if self.offer_kind != Kind.PRODUCT and self.kind in PLAN_LABELS:
            return PLAN_LABELS[self.kind]
        is_move = self.kind in (ChangeKind.PRICE_UP, ChangeKind.PRICE_DOWN)
        kind = self.kind.removeprefix("offer_").replace("_", " ").capitalize()
        return (is_move and self._percent()) or kind

    def before_and_after(self) -> tuple[str, str]:
        """The two amounts, names or passages. A side with nothing to show is empty."""
        if self.is_of_words:
            return excerpts(self.old_text, self.new_text, 2 * _LONGEST_QUOTE)
        old_currency = self.currency
        if self.kind is ChangeKind.CURRENCY_CHANGED:
            old_currency = self.old_currency
        old, new = (
            "" if amount is None else price_tag(amount, currency, self.symbol)
            for amount, currency in (
                (self.old_amount, old_currency),
                (self.new_amount, self.currency),
            )
        )
        if self.kind is ChangeKind.NOW_QUOTE_ONLY or (
            self.kind is ChangeKind.OFFER_ADDED and not new
        ):
            return old, "On request"
        return ("", new) if old == new else (old, new)

    def _predicate(self, write: _AmountFormat) -> str:
        def bare(amount: Decimal) -> str:
            return write(amount, self.currency, self.symbol)

        def with_terms(amount: Decimal) -> str:
            return f"{bare(amount)} {self.terms()}".rstrip()

        old = "no price" if self.old_amount is None else bare(self.old_amount)
        new = "a price on request" if self.new_amount is None else with_terms(self.new_amount)
        at_new = "" if self.new_amount is None else f" at {new}"
        was = "" if self.old_amount is None else f" (it was {with_terms(self.old_amount)})"
        by = f" ({self._percent()})" if self._percent() else ""
        is_plan = self.offer_kind != Kind.PRODUCT
        return {
            ChangeKind.PRICE_UP: f"rose from {old} to {new}{by}",
            ChangeKind.PRICE_DOWN: f"fell from {old} to {new}{by}",
            ChangeKind.OFFER_ADDED: f"was added at {new}",
            ChangeKind.OFFER_WITHDRAWN: f"was withdrawn{was}",
            ChangeKind.NOW_QUOTE_ONLY: f"is now priced on request{was}",
            ChangeKind.OUT_OF_STOCK: "is unavailable" if is_plan else "went out of stock",
            ChangeKind.BACK_IN_STOCK: ("is available again" if is_plan else "came back in stock")
            + at_new,
            ChangeKind.CURRENCY_CHANGED: f"is now sold in another currency{at_new}",
            ChangeKind.RENAMED: f"was renamed {one_line(self.new_text or '')}",
            ChangeKind.TERMS_CHANGED: f"changed its terms: {self._edit()}",
            ChangeKind.PAGE_CHANGED: f"changed: {self._edit()}",
            ChangeKind.PRICE_TEST: f"alternates between {old} and {new}, as in a price test",
        }[self.kind]

    def _edit(self) -> str:
        old, new = excerpts(self.old_text, self.new_text, _LONGEST_QUOTE)
        if old and new:
            return f"“{old}” became “{new}”"
        return f"“{old}” was removed" if old else f"“{new}” was added"

    def _percent(self) -> str:
        if not self.old_amount or self.new_amount is None:
            return ""
        percent = f"{(self.new_amount / self.old_amount - 1) * 100:+,.1f}".removesuffix(".0")
        return "" if percent in ("+0", "-0") else f"{percent}%"


def load_changes(conn: sa.Connection, which: sa.ColumnElement[bool]) -> list[Change]:
    """Those that `which` selects and that still hold, oldest first."""
    query = confirmed_changes().where(which).order_by(price_changes.c.id)
    columns = [query.selected_columns[each.name] for each in fields(Change)]
    return [Change(*row) for row in conn.execute(query.with_only_columns(*columns))]
