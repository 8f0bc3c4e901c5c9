"""Holds what the model says of a price's currency, list price and terms against the page."""

import re
from dataclasses import replace
from decimal import Decimal
from itertools import takewhile

from pipeline_defs.extraction.assisted.scene import Scene
from pipeline_defs.extraction.currencies import SIGNS
from pipeline_defs.extraction.offers import Billing, Offer, Period
from pipeline_defs.extraction.plans.billing import former_amount, implied_billing
from pipeline_defs.extraction.plans.outline import Box, Row
from pipeline_defs.extraction.plans.prices import Price
from pipeline_defs.extraction.plans.terms import Terms, billing_in, mentions_a_year, read_terms

_ROWS_NEAR = 5
_MAX_ROW_LENGTH = 200
_MAX_PRICES_ON_ROW = 8
_CODE = re.compile(r"\b[A-Z]{3}\b")
_ABOUT_PRICES = re.compile(r"\b(?:prices|preise|prix|precios|prezzi|prijzen)\b", re.IGNORECASE)


def borne_out_terms(scene: Scene, price: Price, claim: Offer, territory: Box | None) -> Terms:
    """The terms that the page states, and those of the model's that words nearby support."""
    terms = scene.terms_of(price)
    if not price.is_money:
        return terms
    near = [row.text for row in rows_near(scene, price, territory) if not row.text[0].isdigit()]
    hinted = [read_terms("", text) for text in near]
    own = f"{price.before} {price.after}"
    period, billed, unit = terms.period, terms.billed, terms.unit
    if period is None and any(hint.period is claim.period for hint in hinted):
        period = claim.period
    if billed is None and period is Period.MONTH:
        billed = implied_billing(scene.page, price)
    if billed is None and any(billing_in(text) is claim.billed for text in near):
        billed = claim.billed
    if billed is None and claim.billed is Billing.ANNUALLY and mentions_a_year(own):
        billed = claim.billed
    if unit is None and claim.unit and not terms.per_seat and period is None:
        unit = claim.unit[:40] if claim.unit.casefold() in own.casefold() else None
    return replace(
        terms,
        period=period,
        billed=Billing.ANNUALLY if period is Period.YEAR and billed is None else billed,
        per_seat=terms.per_seat or (claim.per_seat and any(hint.per_seat for hint in hinted)),
        unit=unit,
    )


def rows_near(scene: Scene, price: Price, territory: Box | None) -> list[Row]:
    """The short rows with no amount around a price: in its own box, or about prices at large."""
    rows: list[Row] = []
    for side in (scene.outline.before, scene.outline.after):
        rows += takewhile(lambda row: not row.heading_level, side(price.row, _ROWS_NEAR))
    return [
        row
        for row in rows
        if len(row.text) <= _MAX_ROW_LENGTH
        and not (row.box.hidden or scene.page.has_money(row) or row.index in scene.distractions)
        and (territory is None or territory.holds(row.box) or _ABOUT_PRICES.search(row.text))
    ]


def codes_on_page(scene: Scene) -> set[str]:
    """The currency codes that a page writes, leaving aside the choices of a menu."""
    rows = (r for r in scene.outline.rows if not r.box.hidden and r.box.tag != "option")
    return {code for row in rows for code in _CODE.findall(row.text) if code in SIGNS}


def borne_out_currency(price: Price, claimed: str | None, codes: set[str]) -> str | None:
    """A bare "$" is the claimed dollar only on a page that names that dollar and no other."""
    if price.currency or price.sign is None:
        return price.currency
    possible = codes.intersection(SIGNS.get(price.sign, codes))
    return claimed if possible == {claimed} else None


def list_price(scene: Scene, price: Price, claimed: Decimal | None) -> Price | None:
    """The higher amount beside a price that is struck, or that the model calls the list price."""
    if not price.is_money or price.amount is None:
        return None
    wanted = former_amount(scene.page, price) or claimed
    if wanted is None or not wanted.is_finite() or wanted <= price.amount:
        return None
    return next((p for p in neighbours(scene, price) if p.amount == wanted), None)


def neighbours(scene: Scene, price: Price) -> list[Price]:
    """The other amounts shown on a price's row and on the rows on either side of it."""
    index = price.row.index
    return [
        other
        for near in (index - 1, index, index + 1)
        for other in scene.page.by_row.get(near, [])[:_MAX_PRICES_ON_ROW]
        if other is not price and other.is_money and not other.box.hidden
    ]
