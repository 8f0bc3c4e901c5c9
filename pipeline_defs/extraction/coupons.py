"""The price after a coupon that any shopper can tick, as an offer beside the shelf price."""

import re
from dataclasses import replace
from decimal import ROUND_HALF_UP, Decimal

from pipeline_defs.extraction.buy_box.reader import BuyBox
from pipeline_defs.extraction.currencies import PageLocale
from pipeline_defs.extraction.lexicon import anywhere
from pipeline_defs.extraction.lines import Line
from pipeline_defs.extraction.money import find_money
from pipeline_defs.extraction.offers import Method, Offer
from pipeline_defs.extraction.text import excerpt

_PERCENT = re.compile(r"(?<![\d.,])(\d{1,2}) ?%")


def coupon_offer(shelf: Offer, box: BuyBox, locale: PageLocale) -> Offer | None:
    """It is a second offer, since the shelf price is what is charged until the box is ticked."""
    for line in box.scan.lines[: box.scan.own_line_count]:
        if (
            shelf.amount
            and len(line.text) < 120
            and anywhere("shops.coupon").search(line.text.lower())
        ):
            amount = _price_after(line, shelf.amount, locale)
            if amount is not None and 0 < amount < shelf.amount:
                return replace(
                    shelf,
                    name=f"{shelf.name or shelf.sku or 'Price'} (with coupon)",
                    sku=None,
                    amount=amount,
                    list_amount=shelf.amount,
                    method=Method.BUY_BOX,
                    evidence=excerpt(line.text),
                )
    return None


def _price_after(line: Line, shelf: Decimal, locale: PageLocale) -> Decimal | None:
    amounts = [money.amount for money in find_money(line.text, locale) if money.amount != shelf]
    if len(amounts) > 1 or not _has_tick_box(line):
        return None
    if amounts:
        is_final = (
            anywhere("shops.with-coupon").search(line.text.lower()) and amounts[0] > shelf / 2
        )
        return amounts[0] if is_final else shelf - amounts[0]
    if percent := _PERCENT.search(line.text):
        return (shelf * (100 - int(percent[1])) / 100).quantize(Decimal("0.01"), ROUND_HALF_UP)
    return None


def _has_tick_box(line: Line) -> bool:
    return any(box.node.css_matches("input[type=checkbox]") for box in line.runs[0].box.lineage(3))
