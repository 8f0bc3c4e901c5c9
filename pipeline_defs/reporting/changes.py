"""Loads confirmed changes and puts them into words, for alerts, briefs and the report."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from datetime import datetime
from decimal import Decimal

import sqlalchemy as sa

from pipeline_defs.db.tables.tracking import ChangeKind, price_changes
from pipeline_defs.extraction.offers import Kind
from pipeline_defs.reporting.change_kinds import KIND_STYLES, RISES_AND_CUTS, KindStyle
from pipeline_defs.reporting.prices import confirmed_changes
from pipeline_defs.reporting.wording import excerpts, money, one_line, percent_change, price_tag

_LONGEST_QUOTE = 160
_AmountFormat = Callable[[Decimal, str | None, str | None], str]


@dataclass(frozen=True)
class Change:
    """A row of `price_changes`, with its offer, page and company."""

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
    def style(self) -> KindStyle:
        return KIND_STYLES[self.kind]

    def clause(self, write: _AmountFormat = money) -> str:
        """Like `Team (billed annually) rose from 10 USD to 12 USD per seat a month (+20%)`."""
        old, new = (
            None if amount is None else write(amount, self.currency, self.symbol)
            for amount in (self.old_amount, self.new_amount)
        )
        terms, percent = f" {self.terms()}".rstrip(), self._percent()
        is_plan = self.offer_kind != Kind.PRODUCT
        predicate = ((is_plan and self.style.plan_predicate) or self.style.predicate).format(
            old=old or "no price",
            new=new + terms if new else "a price on request",
            at_new=f" at {new}{terms}" if new else "",
            was=f" (it was {old}{terms})" if old else "",
            by=f" ({percent})" if percent else "",
            new_text=one_line(self.new_text or ""),
            edit=self._edit() if self.style.shows == "text" else "",
        )
        subject = "The page" if self.kind is ChangeKind.PAGE_CHANGED else self.subject()
        return f"{subject} {predicate}"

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
        """The percentage of a rise or cut, or else the kind's label."""
        percent = self.kind in RISES_AND_CUTS and self._percent()
        return percent or self.style.label_for(self.offer_kind)

    def before_and_after(self) -> tuple[str, str]:
        """The two amounts, names or passages. A side with nothing to show is empty."""
        if self.style.shows == "text":
            return excerpts(self.old_text, self.new_text, 2 * _LONGEST_QUOTE)
        is_new_currency = self.kind is ChangeKind.CURRENCY_CHANGED
        old_currency = self.old_currency if is_new_currency else self.currency
        old = self._price_tag(self.old_amount, old_currency)
        new = self._price_tag(self.new_amount, self.currency)
        if not new and self.kind in (ChangeKind.NOW_QUOTE_ONLY, ChangeKind.OFFER_ADDED):
            return old, "On request"
        return ("", new) if old == new else (old, new)

    def _price_tag(self, amount: Decimal | None, currency: str | None) -> str:
        return "" if amount is None else price_tag(amount, currency, self.symbol)

    def _edit(self) -> str:
        old, new = excerpts(self.old_text, self.new_text, _LONGEST_QUOTE)
        if old and new:
            return f"“{old}” became “{new}”"
        return f"“{old}” was removed" if old else f"“{new}” was added"

    def _percent(self) -> str | None:
        return percent_change(self.old_amount, self.new_amount, minus="-")


def load_changes(conn: sa.Connection, which: sa.ColumnElement[bool]) -> list[Change]:
    """The changes that `which` selects and that are not retracted, oldest first."""
    query = confirmed_changes().where(which).order_by(price_changes.c.id)
    columns = [query.selected_columns[each.name] for each in fields(Change)]
    return [Change(*row) for row in conn.execute(query.with_only_columns(*columns))]
