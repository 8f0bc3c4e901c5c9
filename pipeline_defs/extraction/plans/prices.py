"""Every place where a page states a price: an amount, "Free" or "Contact sales"."""

import re
from dataclasses import dataclass
from decimal import Decimal

from pipeline_defs.extraction.currencies import PageLocale
from pipeline_defs.extraction.money import Money, find_money, parse_amount
from pipeline_defs.extraction.plans import vocabulary
from pipeline_defs.extraction.plans.outline import Box, Row
from pipeline_defs.extraction.visibility import is_struck

_REACH = 120
_MAX_WORDED_PRICE_LENGTH = 48
_DIGIT = re.compile(r"\d")
_LEADING_NUMBER = re.compile(r"\d(?:[\d.,' ]{0,12}\d)?(?=$| ?/| per )")
_THOUSANDS = re.compile(r"[kK]/")
_PRICE_MARK = re.compile(r"(?<![a-z])price(?:[-_]{0,2}(?:value|amount|number))?(?![\w-])")
_TERM_MARK = re.compile(r"monthly|annual|yearly")
_FORMER_MARK = re.compile(
    r"(?<![a-z])(?:old|was|original|previous|before|compare(?:.at)?)[-_]{0,2}price"
    r"|price[-_]{0,2}(?:old|was|original|previous|before)"
)
# What parts two prices on one row: "$20 billed annually or $25 billed monthly".
_BETWEEN_PRICES = re.compile(
    r"\b(?:or|oder|ou|o|oppure|lub|eller)\b|[,;(|·•]|\. | [-–—] |\b(?=\w+: ?$)", re.IGNORECASE
)


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Price:
    """A stated price. "Free" has no sign, and "Contact sales" has no amount either."""

    row: Row
    box: Box
    start: int
    end: int
    amount: Decimal | None
    currency: str | None = None
    sign: str | None = None
    # The words on the row that belong to this price rather than to a neighbour.
    before: str = ""
    after: str = ""
    is_former: bool = False

    @property
    def is_money(self) -> bool:
        return self.sign is not None

    @property
    def is_incidental(self) -> bool:
        """Whether it is a saving, a fee, a threshold or the like."""
        return bool(
            vocabulary.NOT_A_PRICE_BEFORE.search(self.before[-40:])
            or vocabulary.NOT_A_PRICE_AFTER.match(self.after)
        )


def prices_on(row: Row, locale: PageLocale) -> list[Price]:
    """The prices that one row states, in order."""
    text = row.text
    if _DIGIT.search(text) and (found := find_money(text, locale)):
        return _amounts(row, found)
    if len(text) <= _MAX_WORDED_PRICE_LENGTH:
        if unsigned := _unsigned(row, locale):
            return _amounts(row, [unsigned])
        if vocabulary.FREE.fullmatch(text):
            return [Price(row=row, box=row.box, start=0, end=len(text), amount=Decimal(0))]
        if vocabulary.QUOTE.search(text):
            return [Price(row=row, box=row.box, start=0, end=len(text), amount=None)]
    return []


def split_between_prices(text: str) -> tuple[str, str]:
    """Part the words between two prices into those of the first and those of the second."""
    cuts = list(_BETWEEN_PRICES.finditer(text))
    if not cuts:
        return text, ""
    worded = [cut for cut in cuts if cut[0].isalpha()]
    cut = (worded or cuts)[-1]
    return text[: cut.start()], text[cut.end() :]


def _unsigned(row: Row, locale: PageLocale) -> Money | None:
    """A number in an element that is marked as a price. A style sheet draws its sign."""
    number = _LEADING_NUMBER.match(row.text)
    if number is None:
        return None
    marks = " ".join(box.marks for box in row.runs[0].box.lineage(2))
    if not (_PRICE_MARK.search(marks) or (row.box.hidden and _TERM_MARK.search(marks))):
        return None
    amount = parse_amount(number[0], locale)
    return Money(amount, locale.currency, "", 0, number.end()) if amount else None


def _amounts(row: Row, found: list[Money]) -> list[Price]:
    text = row.text
    prices = []
    for index, money in enumerate(found):
        previous_end = found[index - 1].end if index else 0
        lead = before = text[max(previous_end, money.start - _REACH) : money.start]
        if index:
            before = split_between_prices(lead)[1] or _telling_tail(lead)
        after = text[money.end : money.end + _REACH]
        if index + 1 < len(found):
            after = split_between_prices(after[: found[index + 1].start - money.end])[0]
        digit = _DIGIT.search(text, money.start)
        run = row.run_at(digit.start() if digit else money.start)
        is_former = (
            is_struck(run.node)
            or bool(vocabulary.FORMER_PRICE.search(lead[-30:]))
            or any(_FORMER_MARK.search(box.marks) for box in run.box.lineage(3))
        )
        prices.append(
            Price(
                row=row,
                box=run.box,
                start=money.start,
                end=money.end,
                amount=money.amount * 1000 if _THOUSANDS.match(after) else money.amount,
                currency=money.currency,
                sign=money.sign,
                before=before,
                after=after,
                is_former=is_former,
            )
        )
    return prices


def _telling_tail(text: str) -> str:
    tail = vocabulary.NOT_A_PRICE_BEFORE.search(text[-40:])
    return tail[0] if tail else ""
