"""Turns scored candidates into offers: one for each plan and billing term."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from pipeline_defs.extraction.lexicon import words
from pipeline_defs.extraction.lines import Box, Line
from pipeline_defs.extraction.offers import Kind, Method, Offer, Period
from pipeline_defs.extraction.pricing.billing import Rate, settle
from pipeline_defs.extraction.pricing.candidates import Origin
from pipeline_defs.extraction.pricing.layout import PageLayout
from pipeline_defs.extraction.pricing.naming import disambiguate, name_key, name_of
from pipeline_defs.extraction.pricing.scoring import Scored
from pipeline_defs.extraction.pricing.tables import cell_of
from pipeline_defs.extraction.pricing.terms import states_terms
from pipeline_defs.extraction.text import excerpt
from pipeline_defs.extraction.visibility import is_struck

# From this chance up, a candidate is taken for an offer.
LIKELY = 0.45
_MAX_RATES_IN_PLAN = 24
_TEASER_GAP = 0.15
_SMALL_PRINT_LINES = 6
# From this chance up, a "Contact us" is a plan's price if its card is styled like the priced ones.
_POSSIBLE_QUOTE = 0.2
_MAX_WORDS_IN_BUTTON = 4
# A unit of a hundred or more of something, as in "$10 per 5,000 points".
_IN_BULK = re.compile(r"\d(?:[,.]?\d){2}|\d+\s?[km]\s", re.IGNORECASE)
_MONTHS_IN: dict[Period | None, int] = {Period.MONTH: 1, Period.YEAR: 12}
_MAX_INCLUDED = 40
_MAX_LINES_IN_CARD = 120
_MAX_FEATURE_LENGTH = 160
_ABSENT = re.compile(r"[-–—✗✘✕×❌]|no$|n/a$", re.IGNORECASE)
_ABSENT_MARK = re.compile(r"disabled|unavailable|not-?included|excluded")
_TICKS = "✓✔✅\N{VARIATION SELECTOR-16}"
_TICK = re.compile(rf"[{_TICKS}\s]+|yes", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Assembled:
    """An offer, with the scores from which its confidence is computed."""

    offer: Offer
    scored: Scored
    is_named_by_table: bool


def assemble(layout: PageLayout, scored: list[Scored]) -> list[Assembled]:
    """The offers in page order, with add-ons last."""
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
        if _is_charged(layout, each) and not _is_teaser(each, same_amount[each.price.amount])
    ]
    has_flat_rate = any(rate.amount and not rate.terms.unit for rate in rates)
    found: dict[object, Assembled] = {}
    for is_add_on in (False, True):
        own = [r for r in rates if (r.scored.add_on > max(r.scored.offer, LIKELY)) == is_add_on]
        plans: dict[str, list[Rate]] = defaultdict(list)
        for rate in disambiguate(layout, own):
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
    """Keep a plan's rates together, at the position of its first one."""
    found.sort(key=lambda each: (each.scored.price.line.index, each.scored.price.start))
    first = {each.offer.name: place for place, each in reversed(list(enumerate(found)))}
    return sorted(found, key=lambda e: (e.offer.kind is Kind.ADD_ON, first[e.offer.name]))


def _other_billing(layout: PageLayout, scored: list[Scored], likely: list[Scored]) -> list[Scored]:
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
    """The "Contact us" buttons of cards whose title is styled like the priced plans' titles."""
    styles = {each.names[0][0].box.style for each in likely if each.price.amount}
    named = {name_key(each.names[0][0].text) for each in likely}
    return [
        each
        for each in scored
        if each.price.origin is Origin.QUOTE
        and len(each.price.line.text.split()) <= _MAX_WORDS_IN_BUTTON
        and _POSSIBLE_QUOTE <= each.offer < LIKELY
        and each.names[0][0].box.style in styles
        and name_key(each.names[0][0].text) not in named
    ]


def _is_charged(layout: PageLayout, scored: Scored) -> bool:
    """False for a struck amount, and for an attribute's amount that no switch can show."""
    price = scored.price
    is_unreachable = price.origin is Origin.ATTRIBUTE and not layout.prices.switches.all
    return not (price.is_struck or is_unreachable)


def _is_teaser(scored: Scored, same_amount: list[Scored]) -> bool:
    """Whether it repeats, under a less likely name, a price that stands elsewhere."""
    label, chance = scored.names[0]
    return any(
        other.offer * other.names[0][1] > scored.offer * chance + _TEASER_GAP
        and other.price.box.style != scored.price.box.style
        and name_key(other.names[0][0].text) != name_key(label.text)
        for other in same_amount[:_MAX_RATES_IN_PLAN]
    )


def _rates_of(layout: PageLayout, namesakes: list[Rate]) -> list[Rate]:
    """A plan with an amount is not also free or quoted, whatever its button says."""
    unpaid = min(namesakes, key=lambda rate: (rate.price.amount is None, not rate.price.is_money))
    return settle(layout.prices, namesakes) or [unpaid]


def _kind_of(rate: Rate, has_flat_rate: bool) -> Kind:
    """A rate for a bulk quantity is for usage, unless that is how the page sizes all its plans."""
    unit = (rate.terms.unit or "").lower()
    is_metered = words("terms.meter").search(unit) or (has_flat_rate and _IN_BULK.match(unit))
    return Kind.USAGE if is_metered else Kind.PLAN


def _offer(layout: PageLayout, rate: Rate, name: str, kind: Kind) -> Offer:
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
        includes=_includes_of(layout, rate.scored) if kind is Kind.PLAN else (),
        method=Method.JSON_LD if price.origin is Origin.MARKUP else method,
        evidence=_evidence(layout, rate),
    )


def _evidence(layout: PageLayout, rate: Rate) -> str:
    price = rate.price
    if price.origin in (Origin.ATTRIBUTE, Origin.MARKUP):
        return excerpt(f"{rate.name}: {price.before.strip() or 'price'} {price.amount:f}")
    below = layout.prices.wording(price)[1].partition(" ; ")[2] if price.is_money else ""
    quoted = f"{excerpt(price.line.text, price.start, price.end)} {below.replace(' ; ', ' ')}"
    return excerpt(quoted if rate.name in quoted else f"{rate.name[:60]}: {quoted}")


def _includes_of(layout: PageLayout, scored: Scored) -> tuple[str, ...]:
    """What a plan includes: the lines of its card, or its column's cells with their rows' names."""
    found = list(_in_card(layout, scored)) or list(_in_column(layout, scored))
    return tuple(dict.fromkeys(map(excerpt, found)))[:_MAX_INCLUDED]


def _in_card(layout: PageLayout, scored: Scored) -> Iterator[str]:
    price, label = scored.price, scored.names[0][0]
    lines = _card_lines(layout, scored)
    is_listed = any(map(_is_item, lines))
    for line in lines:
        around = list(line.runs[0].box.lineage(3))
        is_control = line.box.is_within(("a", "button"), 3)
        is_absent = is_struck(line.runs[0].node) or any(
            _ABSENT_MARK.search(b.marks) for b in around
        )
        is_part = _is_item(line) if is_listed else line.index > price.line.index
        is_own = line in (price.line, label.line) or states_terms(line.text) or line.text[-1] == ":"
        is_aside = is_control or line.hidden or words("plans.badge").fullmatch(line.text.lower())
        is_text = 2 < len(line.text) <= _MAX_FEATURE_LENGTH and not _ABSENT.match(
            line.text.lstrip("- ")
        )
        if is_part and is_text and not (is_own or is_aside or is_absent):
            yield line.text.lstrip(f"{_TICKS} ") or line.text


def _card_lines(layout: PageLayout, scored: Scored) -> list[Line]:
    """The lines from a plan's name to the next plan's, within the plan's own box."""
    price, label = scored.price, scored.names[0][0]
    card = price.box.shared_with(label.box)
    count = layout.lines_like_in(label.box, card.span)
    for box in card.lineage(4):
        if layout.lines_like_in(label.box, box.span) > count or len(box.span) > _MAX_LINES_IN_CARD:
            break
        card = box
    start = min(label.line.index, price.line.index)
    lines = layout.page.lines[start : min(card.span.stop, start + _MAX_LINES_IN_CARD)]
    rivals = {line for line in layout.lines_like(label.box)[:200] if line.index > start}
    is_ended = (
        line.index > price.line.index and line in rivals and (line.heading_level or count == 1)
        for line in lines
    )
    end = next((n for n, ends in enumerate(is_ended) if ends), len(lines))
    return [] if card.tag in ("table", "tbody", "thead") else lines[:end]


def _in_column(layout: PageLayout, scored: Scored) -> Iterator[str]:
    label = scored.names[0][0]
    table = next((box for box in label.box.lineage(8) if box.tag == "table"), None)
    rows = (
        [row for part in table.children for row in part.children[:_MAX_LINES_IN_CARD]]
        if table
        else []
    )
    for box in (box for row in rows for box in row.children[1:12]):
        cell = cell_of(box)
        is_ours = cell and any(label.line.index in head.span for head in cell.column_heads)
        if cell and is_ours and cell.row_heads and scored.price.line.index not in box.span:
            feature, value = _text_of(layout, cell.row_heads[0]), _text_of(layout, box)
            if value and not _ABSENT.fullmatch(value):
                yield feature if _TICK.fullmatch(value) else f"{feature}: {value}"


def _text_of(layout: PageLayout, box: Box) -> str:
    return "".join(line.text for line in layout.page.lines_in(box, 1))


def _is_item(line: Line) -> bool:
    return line.runs[0].box.is_within(("li",), 4)
