"""Turns scored candidates into offers: one for each plan and billing term."""

import re
from collections import defaultdict
from dataclasses import dataclass

from pipeline_defs.extraction.candidates import Origin
from pipeline_defs.extraction.lexicon import words
from pipeline_defs.extraction.offers import Kind, Method, Offer, Period
from pipeline_defs.extraction.pricing.billing import Rate, settle
from pipeline_defs.extraction.pricing.includes import includes_of
from pipeline_defs.extraction.pricing.layout import Layout, style_of
from pipeline_defs.extraction.pricing.naming import name_key, name_of, told_apart
from pipeline_defs.extraction.pricing.scoring import Scored
from pipeline_defs.extraction.tables import cell_of
from pipeline_defs.extraction.text import excerpt

# From this chance up, a candidate is taken for an offer.
LIKELY = 0.45
_MAX_RATES_IN_PLAN = 24
_TEASER_GAP = 0.15
_SMALL_PRINT_LINES = 6
# From this chance up, a "Contact us" is a plan's price if its card is set like the priced ones.
_POSSIBLE_QUOTE = 0.2
_MAX_WORDS_IN_BUTTON = 4
# A unit of a hundred or more of something, as in "$10 per 5,000 points".
_IN_BULK = re.compile(r"\d(?:[,.]?\d){2}|\d+\s?[km]\s", re.IGNORECASE)
_MONTHS_IN: dict[Period | None, int] = {Period.MONTH: 1, Period.YEAR: 12}


@dataclass(frozen=True, slots=True)
class Assembled:
    offer: Offer
    scored: Scored
    is_named_by_table: bool


def assemble(layout: Layout, scored: list[Scored]) -> list[Assembled]:
    """In the page's order, add-ons last."""
    likely = [each for each in scored if max(each.offer, each.add_on) >= LIKELY]
    if any(each.price.is_written and each.price.amount and each.offer >= LIKELY for each in likely):
        # Markup for search engines is often stale, and seldom states terms.
        likely = [each for each in likely if each.price.origin is not Origin.MARKUP]
    likely += _other_billing(layout, scored, likely) + _quoted_cards(scored, likely)
    likely.sort(key=lambda each: (each.price.box.hidden, -round(each.offer, 1)))
    same_amount = defaultdict(list)
    for each in likely:
        same_amount[each.price.amount].append(each)
    rates = [
        Rate(each, name_of(layout, each), layout.prices.terms_of(each.price))
        for each in likely
        if _is_asked(layout, each) and not _is_teaser(each, same_amount[each.price.amount])
    ]
    has_flat_rate = any(rate.amount and not rate.terms.unit for rate in rates)
    found: dict[object, Assembled] = {}
    for is_add_on in (False, True):
        own = [r for r in rates if (r.scored.add_on > max(r.scored.offer, LIKELY)) == is_add_on]
        plans: dict[str, list[Rate]] = defaultdict(list)
        for rate in told_apart(layout, own):
            plans[name_key(rate.name)].append(rate)
        for key, namesakes in plans.items():
            for rate in _rates_of(layout, namesakes[:_MAX_RATES_IN_PLAN]):
                kind = Kind.ADD_ON if is_add_on else _kind_of(rate, has_flat_rate)
                offer = _offer(layout, rate, namesakes[0].name, kind)
                terms = (offer.period, offer.billed, offer.unit, offer.per_seat)
                assembled = Assembled(offer, rate.scored, rate.is_named_by_table)
                found.setdefault((is_add_on, key, terms), assembled)
    return _in_order(list(found.values()))


def _in_order(found: list[Assembled]) -> list[Assembled]:
    """A plan's rates stay together, where its first one stands."""
    found.sort(key=lambda each: (each.scored.price.line.index, each.scored.price.start))
    first = {each.offer.name: place for place, each in reversed(list(enumerate(found)))}
    return sorted(found, key=lambda e: (e.offer.kind is Kind.ADD_ON, first[e.offer.name]))


def _other_billing(layout: Layout, scored: list[Scored], likely: list[Scored]) -> list[Scored]:
    """The small print under a price that gives it on the other term: "or $200 a year"."""
    paid = {each.names[0][0]: each.price for each in likely if each.price.amount}
    found = []
    for each in scored:
        main, terms = paid.get(each.names[0][0]), layout.prices.terms_of(each.price)
        if main and each.price.amount and terms.billed and max(each.offer, each.add_on) < LIKELY:
            months = _MONTHS_IN.get(terms.period) if not terms.unit else None
            is_near = 0 <= each.price.line.index - main.line.index <= _SMALL_PRINT_LINES
            ratio = each.price.amount / (main.amount or 1) / (months or 1)
            found += [each] * bool(months and is_near and 0.6 < ratio < 1.6)
    return found


def _quoted_cards(scored: list[Scored], likely: list[Scored]) -> list[Scored]:
    """A card with no amount, a title that is set like the plans', and a "Contact us" button."""
    styles = {style_of(each.names[0][0].box) for each in likely if each.price.amount}
    named = {name_key(each.names[0][0].text) for each in likely}
    return [
        each
        for each in scored
        if each.price.origin is Origin.QUOTE
        and len(each.price.line.text.split()) <= _MAX_WORDS_IN_BUTTON
        and _POSSIBLE_QUOTE <= each.offer < LIKELY
        and style_of(each.names[0][0].box) in styles
        and name_key(each.names[0][0].text) not in named
    ]


def _is_asked(layout: Layout, scored: Scored) -> bool:
    """No visitor is asked for a struck amount, or for an attribute's that no switch brings out."""
    price = scored.price
    is_unreachable = price.origin is Origin.ATTRIBUTE and not layout.prices.switches.all
    return not (price.is_struck or is_unreachable)


def _is_teaser(scored: Scored, same_amount: list[Scored]) -> bool:
    """Whether it repeats, under a less likely name, a price that stands elsewhere."""
    label, chance = scored.names[0]
    return any(
        other.offer * other.names[0][1] > scored.offer * chance + _TEASER_GAP
        and style_of(other.price.box) != style_of(scored.price.box)
        and name_key(other.names[0][0].text) != name_key(label.text)
        for other in same_amount[:_MAX_RATES_IN_PLAN]
    )


def _rates_of(layout: Layout, namesakes: list[Rate]) -> list[Rate]:
    """A plan with an amount is not also free or quoted, whatever its button says."""
    unpaid = min(namesakes, key=lambda rate: (rate.price.amount is None, not rate.price.is_money))
    return settle(layout.prices, namesakes) or [unpaid]


def _kind_of(rate: Rate, has_flat_rate: bool) -> Kind:
    """A rate for a bulk quantity is for usage, unless that is how the page sizes all its plans."""
    unit = (rate.terms.unit or "").lower()
    is_metered = words("terms.meter").search(unit) or (has_flat_rate and _IN_BULK.match(unit))
    return Kind.USAGE if is_metered else Kind.PLAN


def _offer(layout: Layout, rate: Rate, name: str, kind: Kind) -> Offer:
    price, terms = rate.price, rate.terms
    method = Method.PLAN_TABLE if cell_of(price.box) else Method.PLAN_CARD
    return Offer(
        name=excerpt(name),
        amount=price.amount,
        currency=price.currency,
        list_amount=layout.prices.former_amount(price) if price.is_written else None,
        period=terms.period,
        billed=terms.billed,
        per_seat=terms.per_seat,
        unit=terms.unit,
        starting_at=terms.starting_at,
        kind=kind,
        one_time=terms.one_time,
        symbol=price.symbol,
        includes=includes_of(layout, rate.scored) if kind is Kind.PLAN else (),
        method=Method.JSON_LD if price.origin is Origin.MARKUP else method,
        evidence=_evidence(layout, rate),
    )


def _evidence(layout: Layout, rate: Rate) -> str:
    price = rate.price
    if price.origin in (Origin.ATTRIBUTE, Origin.MARKUP):
        return excerpt(f"{rate.name}: {price.before.strip() or 'price'} {price.amount:f}")
    below = layout.prices.wording(price)[1].partition(" ; ")[2] if price.is_money else ""
    quoted = f"{excerpt(price.line.text, price.start, price.end)} {below.replace(' ; ', ' ')}"
    return excerpt(quoted if rate.name in quoted else f"{rate.name[:60]}: {quoted}")
