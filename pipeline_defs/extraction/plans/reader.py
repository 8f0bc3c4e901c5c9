"""The entry point for pricing pages."""

from dataclasses import replace

from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.offers import Method, Offer, PageOutcome, Reading
from pipeline_defs.extraction.plans.billing import offers_of
from pipeline_defs.extraction.plans.cards import Card, find_cards, is_aside, standing_prices
from pipeline_defs.extraction.plans.gate import PageKind, page_kind
from pipeline_defs.extraction.plans.grids import Grids
from pipeline_defs.extraction.plans.groups import Group, gather, offers_plans, own_plans
from pipeline_defs.extraction.plans.names import Names
from pipeline_defs.extraction.plans.page import PricePage, price_page
from pipeline_defs.extraction.plans.terms import term_named
from pipeline_defs.extraction.plans.unpriced import unpriced_beside, unpriced_tiers

# A page with more amounts than this is a catalogue or a data table.
_MAX_AMOUNTS = 2000


def read_plans(document: Document) -> Reading | None:
    """Read a page's plans or price list. None means that it has neither."""
    kind = page_kind(document)
    if kind is PageKind.OTHER:
        return None
    page = price_page(document)
    is_pricing_page = kind is PageKind.PRICING
    if len(page.money) > _MAX_AMOUNTS:
        return _unread(document) if is_pricing_page else None
    names = Names(page)
    standing = standing_prices(page, names)
    in_grids, loose = Grids(page, names).cards(standing)
    found = gather(page, in_grids + find_cards(page, names, loose))
    groups = _plan_groups(document, page, names, found, is_pricing_page)
    if not groups and is_pricing_page:
        if any(not p.is_incidental and not is_aside(p.box) and p.amount for p in page.money):
            return _unread(document)
        cards = unpriced_tiers(page, names)
        groups = [Group(cards, [])] if any(c.prices[0].amount is None for c in cards) else []
    if not groups:
        return None

    offers, is_doubtful = _offers(page, groups)
    named = {price for group in found for card in group.cards for price in card.prices}
    amounts = {price.amount for price in named}
    nameless = [p for p in loose if p.amount not in amounts and not p.box.hidden]
    is_doubtful |= any(
        group.box.holds(p.box) for p in nameless[:20] for group in groups if len(group.cards) == 1
    )
    is_doubtful |= is_pricing_page and len(nameless) > len(offers)
    is_priced = any(offer.amount is not None for offer in offers)
    return Reading(
        outcome=PageOutcome.PRICED if is_priced else PageOutcome.QUOTE_ONLY,
        offers=tuple(offers),
        title=document.title,
        doubtful=is_doubtful,
    )


def _unread(document: Document) -> Reading:
    return Reading(
        outcome=PageOutcome.NO_PRICE,
        title=document.title,
        reason="This pricing page shows amounts, but no rule could tell whose they are.",
        doubtful=True,
    )


def _plan_groups(
    document: Document, page: PricePage, names: Names, found: list[Group], is_pricing_page: bool
) -> list[Group]:
    groups, comparisons = [], []
    for group in found:
        own = own_plans(document, group)
        is_comparison = len(own) < len(group.cards)
        if not is_comparison and group.cards[0].method is Method.PLAN_CARD:
            group.cards += unpriced_beside(page, names, group.cards)
            group.cards.sort(key=lambda card: card.name.row.index)
        if own and offers_plans(page, group, is_pricing_page):
            if is_comparison:
                comparisons.append(Group(own, group.headings))
            else:
                groups.append(group)
    # A lone card with the amount of a plan elsewhere on the page is a teaser for that plan.
    listed = {p.amount for g in groups if len(g.cards) > 1 for c in g.cards for p in c.prices}
    groups = [g for g in groups if len(g.cards) > 1 or g.cards[0].prices[0].amount not in listed]
    return groups or comparisons


def _offers(page: PricePage, groups: list[Group]) -> tuple[list[Offer], bool]:
    """Cards of one name are one plan, unless they are priced differently under other headings."""
    plans: dict[str, list[Card]] = {}
    sections: dict[str, str] = {}
    for group in groups:
        section = group.headings[0].text[:60] if group.headings else ""
        for card in group.cards:
            key = card.name.text.casefold().removesuffix(" plan")
            if sections.setdefault(key, section) != section and _is_new(card, plans[key], section):
                card.name = replace(card.name, text=f"{card.name.text} ({section})")
                key = card.name.text.casefold()
            plans.setdefault(key, []).append(card)
    readings = [offers_of(page, cards) for cards in plans.values()]
    offers = [offer for found, _ in readings for offer in found]
    return offers, any(is_doubtful for _, is_doubtful in readings)


def _is_new(card: Card, namesakes: list[Card], section: str) -> bool:
    known = {price.amount for other in namesakes[:8] for price in other.prices[:8]}
    is_priced_apart = card.prices[0].is_money and known.isdisjoint(p.amount for p in card.prices)
    return bool(section) and is_priced_apart and not term_named(section)
