"""The entry point for pricing pages."""

from dataclasses import replace
from decimal import Decimal

from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.offers import Offer, PageOutcome, Reading
from pipeline_defs.extraction.plans.billing import former_amount, offers_of
from pipeline_defs.extraction.plans.cards import Card, find_cards, is_aside, standing_prices
from pipeline_defs.extraction.plans.decks import find_decks
from pipeline_defs.extraction.plans.gate import PageKind, page_kind
from pipeline_defs.extraction.plans.grids import Grids
from pipeline_defs.extraction.plans.groups import Group, gather, own_plans, without_copies
from pipeline_defs.extraction.plans.likelihood import Likelihood, likelihood
from pipeline_defs.extraction.plans.names import Names, is_plain_tier, is_quantity
from pipeline_defs.extraction.plans.page import PricePage, price_page
from pipeline_defs.extraction.plans.terms import term_named
from pipeline_defs.extraction.plans.unpriced import unpriced_beside, unpriced_tiers
from pipeline_defs.extraction.plans.vocabulary import PRICING, words

# A page with more amounts than this is a catalogue or a data table.
_MAX_AMOUNTS = 1000
_MAX_BOXES_BESIDE = 20
_MAX_ROWS_IN_LINE = 4
_FEATURES = words("compare comparison features vergleich funktionen comparer fonctionnalités")


def read_plans(document: Document, *, sells_one_thing: bool = False) -> Reading | None:
    """Read a page's plans or price list. None means that it has neither.

    A page that seems to sell one thing is read only if it shows signs of a pricing section.
    """
    kind = page_kind(document, sells_one_thing)
    if kind is PageKind.OTHER:
        return None
    page = price_page(document)
    is_pricing_page = kind is PageKind.PRICING
    if len(page.money) > _MAX_AMOUNTS:
        return _unread(document) if is_pricing_page else None
    names = Names(page)
    grids = Grids(page, names)
    standing = standing_prices(page, names)
    cells = grids.cells(standing)
    decks = find_decks(page, names, standing, cells)
    cells = {price: cell for price, cell in cells.items() if price not in decks}
    loose = [price for price in standing if price not in cells]
    cards = find_cards(page, names, loose, decks)
    cards += grids.cards(cells, {card.name.text.lower() for card in cards})
    groups = _plan_groups(document, page, names, gather(page, cards), is_pricing_page)
    if not groups:
        return _without_cards(document, page, names) if is_pricing_page else None

    offers, is_doubtful = _offers(page, groups)
    amounts = [offer.amount for offer in offers if offer.amount is not None]
    if len(amounts) > 1 and not any(amounts):
        reason = "Every plan shows zero, so a script fills the prices in."
        return Reading(outcome=PageOutcome.NEEDS_JS, title=document.title, reason=reason)
    placed = {price.amount for card in cards for price in card.prices}
    nameless = [price for price in loose if price.amount not in placed and not price.box.hidden]
    is_doubtful |= is_pricing_page and len(nameless) >= len(amounts) > 0
    is_doubtful |= any(_skips_a_plan(page, group) for group in groups)
    return _reading(document, offers, is_doubtful)


def _reading(document: Document, offers: list[Offer], is_doubtful: bool) -> Reading:
    is_priced = any(offer.amount is not None for offer in offers)
    return Reading(
        outcome=PageOutcome.PRICED if is_priced else PageOutcome.QUOTE_ONLY,
        offers=tuple(offers),
        title=document.title,
        doubtful=is_doubtful,
    )


def _without_cards(document: Document, page: PricePage, names: Names) -> Reading | None:
    """A pricing page on which no plan with an amount was found."""
    if any(p.amount and not p.is_incidental and not is_aside(p.box) for p in page.money):
        return _unread(document)
    cards = unpriced_tiers(page, names)
    if not any(card.prices[0].amount is None for card in cards):
        return None
    return _reading(document, *_offers(page, [Group(cards, [])]))


def _unread(document: Document) -> Reading:
    return Reading(
        outcome=PageOutcome.NO_PRICE,
        title=document.title,
        reason="This pricing page shows amounts, but no rule could tell whose they are.",
        doubtful=True,
    )


def _skips_a_plan(page: PricePage, group: Group) -> bool:
    """Whether a box beside the cards is headed like them and shows money, yet gave no offer."""
    first = group.cards[0]
    level, parent = first.name.row.heading_level, first.box.parent
    if level is None or parent is None or len(group.cards) == 1 or group.box is first.box:
        return False
    taken = {card.box for card in group.cards}
    for box in parent.children[:_MAX_BOXES_BESIDE]:
        if box in taken or box.hidden or box.tag != first.box.tag:
            continue
        rows = page.outline.rows_in(box, _MAX_BOXES_BESIDE)
        prices = (price for row in rows for price in page.by_row.get(row.index, ()))
        is_headed = any(row.heading_level == level for row in rows[:3])
        is_read = any(box.holds(card.name.box) for card in group.cards)
        if is_headed and not is_read and any(p.amount and not p.is_incidental for p in prices):
            return True
    return False


def _plan_groups(
    document: Document, page: PricePage, names: Names, found: list[Group], is_pricing_page: bool
) -> list[Group]:
    groups, comparisons, possible = [], [], []
    for group in found:
        own = own_plans(document, group)
        is_comparison = len(own) < len(group.cards)
        if not is_comparison and group.cards[0].box.holds(group.cards[0].prices[0].box):
            group.cards += unpriced_beside(page, names, group.cards)
            group.cards.sort(key=lambda card: card.name.row.index)
        verdict = likelihood(document, page, group, is_pricing_page) if own else Likelihood.NONE
        if verdict is Likelihood.LIKELY and is_comparison:
            comparisons.append(Group(own, group.headings))
        elif verdict is Likelihood.LIKELY:
            groups.append(group)
        elif verdict is Likelihood.POSSIBLE and not is_comparison:
            possible.append(group)
    # One section of a service firm's price list may show more signs than the rest.
    if not any(_is_set_of_tiers(page, group) for group in groups):
        groups = sorted(groups + possible, key=lambda group: group.cards[0].name.row.index)
    prices = [p for g in groups if len(g.cards) > 1 for card in g.cards for p in card.prices]
    listed = {price.amount for price in prices} | {former_amount(page, p) for p in prices}
    groups = [g for g in groups if len(g.cards) > 1 or not _is_teaser(g.cards[0], listed)]
    if any(not _lists_features(group) for group in groups):
        groups = [group for group in groups if not _lists_features(group)]
    return without_copies(groups) or comparisons


def _is_set_of_tiers(page: PricePage, group: Group) -> bool:
    """Whether these are full cards or columns, beside which other amounts are asides."""
    first = group.cards[0]
    is_full = len(page.outline.span(first.box)) > _MAX_ROWS_IN_LINE
    return len(group.cards) > 1 and (
        is_full or any(is_plain_tier(c.name.text) for c in group.cards)
    )


def _is_teaser(card: Card, listed: set[Decimal | None]) -> bool:
    """Whether a lone price only advertises the plans that the page lists elsewhere."""
    is_slogan = card.name.row.heading_level == 1 or len(card.name.text.split()) > 5
    return bool(listed) and (is_slogan or card.prices[0].amount in listed)


def _lists_features(group: Group) -> bool:
    """Whether these are the lines of a comparison of plans, rather than its plans."""
    is_compared = any(_FEATURES.search(row.text[:80]) for row in group.headings[:2])
    return is_compared and not any(card.name.is_strong for card in group.cards)


def _offers(page: PricePage, groups: list[Group]) -> tuple[list[Offer], bool]:
    """Cards of one name are one plan, unless they are priced differently under other headings."""
    plans: dict[str, list[Card]] = {}
    sections: dict[str, str] = {}
    for group in groups:
        section = group.headings[0].text[:60] if group.headings else ""
        for card in group.cards:
            key = card.name.text.casefold().removesuffix(" plan")
            is_partial = bool(section and is_quantity(key) and not PRICING.search(section))
            is_elsewhere = sections.setdefault(key, section) != section and not card.box.hidden
            if is_partial or (is_elsewhere and _is_new(card, plans.get(key, []), section)):
                card.name = replace(card.name, text=f"{section}: {card.name.text}")
                key = card.name.text.casefold()
            plans.setdefault(key, []).append(card)
    readings = [offers_of(page, cards) for cards in plans.values()]
    offers = [offer for found, _ in readings for offer in found]
    return offers, any(is_doubtful for _, is_doubtful in readings)


def _is_new(card: Card, namesakes: list[Card], section: str) -> bool:
    known = {price.amount for other in namesakes[:8] for price in other.prices[:8]}
    is_priced_apart = card.prices[0].is_money and known.isdisjoint(p.amount for p in card.prices)
    return bool(section) and is_priced_apart and not term_named(section)
