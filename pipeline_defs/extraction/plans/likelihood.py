"""Weighs whether a group of named amounts is on offer: plans, or the lines of a price list."""

from enum import Enum, auto

from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.offers import Method
from pipeline_defs.extraction.plans.groups import Group
from pipeline_defs.extraction.plans.lookalikes import is_lookalike
from pipeline_defs.extraction.plans.page import PricePage
from pipeline_defs.extraction.plans.signs import Signs, most, signs_of
from pipeline_defs.extraction.plans.terms import term_named
from pipeline_defs.extraction.plans.vocabulary import SERVICES, words

_FEWEST_ROWS_IN_FULL_CARD = 6
_GOODS = words("(?:in|out_of)_stock sold_out shipping ships battery \\d+_(?:ml|oz|kg)")


class Likelihood(Enum):
    NONE = auto()
    # Believed unless the page has a plain set of plans elsewhere.
    POSSIBLE = auto()
    LIKELY = auto()


def likelihood(
    document: Document, page: PricePage, group: Group, is_pricing_page: bool
) -> Likelihood:
    signs = signs_of(document, page, group, is_pricing_page)
    if is_lookalike(page, group, signs):
        return Likelihood.NONE
    if len(signs.cards) == 1:
        return Likelihood.LIKELY if _is_a_lone_plan(signs) else Likelihood.NONE
    is_announced = is_pricing_page or signs.is_headed or signs.is_named
    if is_announced or (signs.count >= 2 and (signs.recurs or signs.has_tiers or signs.is_marked)):
        return Likelihood.LIKELY
    return Likelihood.POSSIBLE if _may_be_a_price_list(signs) else Likelihood.NONE


def _is_a_lone_plan(signs: Signs) -> bool:
    card = signs.cards[0]
    if card.box.hidden:
        return signs.is_on_pricing_page and signs.count >= 2
    is_titled = card.name.is_strong or (signs.recurs and card.name.text.istitle())
    announcements = signs.is_headed + signs.is_on_pricing_page
    is_enough = signs.count + announcements >= (2 if is_titled else 3)
    return is_enough and (signs.recurs or signs.is_marked or announcements > 0)


def _may_be_a_price_list(signs: Signs) -> bool:
    """A service firm's prices seldom recur or come in tiers, so lesser hints count."""
    cards = signs.cards
    if cards[0].box.hidden or any(_GOODS.search(r.text[:120]) for rows in signs.rows for r in rows):
        return False
    if not any(card.prices[0].amount for card in cards):
        return False
    is_titled = most(card.name.is_strong for card in cards)
    is_deck = len(cards) > 2 and cards[0].deck is not None
    hints = (
        is_titled,
        is_deck and (is_titled or signs.is_about_services or signs.is_rated),
        len(cards) > 2 and cards[0].method is Method.PLAN_TABLE and signs.has_period,
        all(term_named(card.name.text) for card in cards),
        most(len(rows) >= _FEWEST_ROWS_IN_FULL_CARD for rows in signs.rows),
        signs.is_rated or (signs.has_period and not signs.recurs),
        signs.is_about_services,
        most(SERVICES.search(card.name.text) for card in cards),
    )
    return signs.count + sum(hints) >= 2
