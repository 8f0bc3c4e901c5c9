"""Recognises named amounts that are laid out like plans, but are not on offer."""

import re

from pipeline_defs.extraction.plans.cards import Card
from pipeline_defs.extraction.plans.groups import Group
from pipeline_defs.extraction.plans.names import is_plain_tier
from pipeline_defs.extraction.plans.page import PricePage
from pipeline_defs.extraction.plans.prices import Price
from pipeline_defs.extraction.plans.signs import Signs, most
from pipeline_defs.extraction.plans.vocabulary import words

_MAX_BOXES_SEARCHED = 60
_MAX_LABEL_LENGTH = 40
# A sum this large is no plan's price, in dollars, euros or pounds.
_FORTUNE = 75_000
_DEAR_CURRENCIES = frozenset({"USD", "EUR", "GBP", "CAD", "AUD", "$"})
_CALCULATOR_MARK = re.compile(r"calculator|estimator|(?<![a-z])roi(?![a-z])|competitor")
_SHOP_MARK = re.compile(r"related|cross-?sell|product[-_]?(?:card|item|grid|list|tile)|listing")
_QUESTIONS = words("faqs? frequently_asked questions häufige_fragen")
_NOT_OFFERED = words(
    "calculat\\w+ \\w*rechner related also_(?:like|bought|viewed) similar examples? donat\\w+",
    "salar\\w+ average typical your_(?:cart|order) order_summary open_(?:jobs|roles|positions)",
    "history trends? \\w*verlauf historique historial истори\\w+ график vacancies",
)
# These head figures, but also slogans over plans: "Pricing that gets results".
_ABOUT_FIGURES = words(
    "savings roi replaces? raised without claims? case_stud\\w+ results stories testimonials",
    "outcomes earn\\w* fines penalt\\w+ estimated jobs careers",
)
_ABOUT_PLANS = words("pricing plans packages")
_OUTCOME = words(
    "revenue saved savings generated raised recovered settlement verdict salary cost_per_\\w+"
)
_BENCHMARK = words("(?:national|industry|market)_average competitors?")
_CART = words("add_to_(?:cart|bag|basket) quick_view in_den_warenkorb au_panier sold_out")
_REVIEWS = re.compile(r"\d\)? (?:reviews?|ratings?)\b", re.IGNORECASE)
# The buttons of a round-up or a directory, whose prices are other firms'.
_REFERRAL = words(
    "visit_(?:web)?site read_(?:\\w+_)?review view_profile (?:read|view)_case_study zum_anbieter"
)
_RANGE = re.compile(r"\s?(?:[-–—]|to)\s?\D{0,3}\d")


def is_lookalike(page: PricePage, group: Group, signs: Signs) -> bool:
    if all(is_plain_tier(card.name.text) for card in signs.cards):
        return False
    return (
        _is_not_on_sale(group, signs)
        or _are_figures(page, group, signs)
        or _is_cost_guide(page, signs)
        or _is_listing(group, signs)
    )


def _is_not_on_sale(group: Group, signs: Signs) -> bool:
    """A calculator, a round-up, or the answer to a question."""
    headings = [row.text[:120] for row in group.headings[:2]]
    return bool(
        _CALCULATOR_MARK.search(signs.marks)
        or any(map(_NOT_OFFERED.search, headings[:1]))
        or (not signs.has_tiers and any(map(_QUESTIONS.search, headings)))
        or signs.most_say(_REFERRAL)
    )


def _are_figures(page: PricePage, group: Group, signs: Signs) -> bool:
    """Sums that were won, saved or compared with: too large for a price, or labelled so."""
    if signs.recurs and signs.has_actions and signs.has_tiers:
        return False
    heading = group.headings[0].text[:120] if group.headings else ""
    is_on_sale = _ABOUT_PLANS.search(heading) or (signs.recurs and signs.has_actions)
    prices = [card.prices[0] for card in signs.cards if card.prices[0].is_money]
    is_labelled = _ABOUT_FIGURES.search(heading) or most(
        _OUTCOME.search(_label_of(page, price)) for price in prices
    )
    return bool(
        (is_labelled and not is_on_sale)
        or most(map(_is_a_fortune, prices))
        or any(_BENCHMARK.search(card.name.text) for card in signs.cards)
    )


def _label_of(page: PricePage, price: Price) -> str:
    below = [row.text for row in page.outline.after(price.row, 1)]
    return " ".join(text for text in (price.after, *below) if len(text) < _MAX_LABEL_LENGTH)


def _is_a_fortune(price: Price) -> bool:
    return (price.currency or price.sign) in _DEAR_CURRENCIES and (price.amount or 0) >= _FORTUNE


def _is_cost_guide(page: PricePage, signs: Signs) -> bool:
    """What such work costs anywhere is given in ranges, or under a heading such as "Average"."""
    if signs.is_on_pricing_page or signs.has_tiers or signs.has_actions:
        return False
    prices = [card.prices[0] for card in signs.cards]
    above = page.outline.before(signs.cards[0].name.row, 4)
    return most(_RANGE.match(price.row.text, price.end) for price in prices) or any(
        len(row.text) < _MAX_LABEL_LENGTH and _NOT_OFFERED.search(row.text) for row in above
    )


def _is_listing(group: Group, signs: Signs) -> bool:
    # Flats to let recur too, but each has one rent and is no tier.
    is_plan_like = signs.has_tiers or signs.is_named or signs.is_on_pricing_page or signs.is_rated
    is_service = (signs.recurs and is_plan_like) or (signs.is_about_services and signs.is_rated)
    if signs.is_marked or (is_service and not signs.most_say(_REVIEWS)):
        return False
    return bool(
        _SHOP_MARK.search(signs.marks)
        or (signs.most_say(_CART) and not (signs.recurs and len(signs.cards) > 1))
        or most(_is_linked_picture(card) for card in signs.cards if _is_tile(card, group))
    )


def _is_tile(card: Card, group: Group) -> bool:
    return card.box.parent is not None and (len(group.cards) == 1 or card.box is not group.box)


def _is_linked_picture(card: Card) -> bool:
    """A listing's tile has a picture, and a name that leads to the item's own page."""
    pictures = [
        part
        for part in card.box.parts(_MAX_BOXES_SEARCHED)
        if part.tag == "img" and part.start < card.prices[0].box.start
    ]
    if not pictures:
        return False
    return any(box.tag == "a" for box in (*card.name.box.lineage(5), *pictures[0].lineage(4)))
