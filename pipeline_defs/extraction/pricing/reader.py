"""Reads a page's plans or price list with the trained models."""

import re
from collections.abc import Mapping
from functools import cache
from statistics import fmean
from typing import Any
from weakref import WeakKeyDictionary

from pipeline_defs.extraction import trained
from pipeline_defs.extraction.candidates import Candidate
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lexicon import words
from pipeline_defs.extraction.offers import Billing, Kind, Offer, PageOutcome, Reading
from pipeline_defs.extraction.pricing.assembly import Assembled, assemble
from pipeline_defs.extraction.pricing.confidence import offer_features
from pipeline_defs.extraction.pricing.labels import Label, Part
from pipeline_defs.extraction.pricing.layout import Layout
from pipeline_defs.extraction.pricing.scoring import Scored, score
from pipeline_defs.extraction.pricing.trees import Table, Trees, Vector
from pipeline_defs.extraction.switches import worked_term
from pipeline_defs.extraction.terms import other_words, read_terms

# From this chance up, an amount that gave no offer is worth a second opinion.
_POSSIBLE = 0.25
# From this mean chance of its offers up, a page is stored without review. In cross-validation about
# 95% of the offers so stored from pages that list plans are right. A higher one gains little.
_SURE = 0.85
# A variable of a client-side template, as in "{{ plan.price }}", "[[price]]" or "${price}".
_VARIABLE = re.compile(r"\{\{[^{}]{1,80}\}\}|\[\[[^\[\]]{1,80}\]\]|\$\{[^{}]{1,80}\}")
# What follows the lower end of a range.
_UP_TO = re.compile(r" ?(?:[-–—~]|to )")

_NAMES: WeakKeyDictionary[Document, dict[Candidate, list[Label]]] = WeakKeyDictionary()


def read_plans(document: Document) -> Reading:
    layout = Layout(document)
    return conclude(layout, _score(layout), trained.load("confidence"))


def likely_names(document: Document) -> dict[Candidate, list[Label]]:
    """For each candidate that could be a price, its likeliest name and its card's logo."""
    if document not in _NAMES:
        _score(Layout(document))
    return _NAMES[document]


def _score(layout: Layout) -> list[Scored]:
    """Keeps the names, so that grounding need not score a page that was just read."""
    scored = score(layout, _predict)
    _NAMES[layout.document] = {
        each.price: [x for n, (x, _) in enumerate(each.names) if not n or x.part is Part.PICTURE]
        for each in scored
    }
    return scored


def conclude(layout: Layout, scored: list[Scored], calibration: Mapping[str, Any]) -> Reading:
    found = assemble(layout, scored)
    offers = tuple(each.offer for each in found)
    amounts = [o.amount for o in offers if o.amount is not None and o.kind is not Kind.ADD_ON]
    title = layout.document.title
    if not any(amounts) and _has_only_placeholders(layout):
        reason = "The prices are placeholders, which a script fills in."
        return Reading(
            outcome=PageOutcome.NEEDS_JS, title=title, reason=reason, is_pricing_page=True
        )
    if all(offer.kind is Kind.ADD_ON for offer in offers):
        return _without_offers(layout, scored)
    rows = offer_features(layout, scored, found).values()
    chances = [trained.logistic(calibration, row) for row in rows]
    is_worked = any(worked_term(each.scored.price.box) for each in found)
    return Reading(
        outcome=PageOutcome.PRICED if amounts else PageOutcome.QUOTE_ONLY,
        offers=offers,
        title=title,
        # A page's mistakes come together, so all are right about as often as the weakest is.
        confidence=min(chances),
        doubtful=fmean(chances) < _SURE or _has_rival_rate(layout, found),
        is_pricing_page=True,
        is_one_sided=bool(layout.prices.switches.all) and not is_worked and _has_one_term(offers),
    )


def _has_only_placeholders(layout: Layout) -> bool:
    shown = [price for price in layout.candidates if price.is_written and not price.box.hidden]
    rates = [price for price in shown if layout.prices.terms_of(price).period]
    if len(rates) > 1 and not any(price.amount for price in rates):
        return True
    variables = (_VARIABLE.search(line.text) for line in layout.page.lines if not line.hidden)
    wordings = (found.string[found.end() :] for found in variables if found)
    return any(read_terms("", after).period and not other_words(after) for after in wordings)


def _has_rival_rate(layout: Layout, found: list[Assembled]) -> bool:
    """Whether a rate has another beside it, as "$10/mo" above "$8/mo", and nothing says why."""
    prices = layout.prices
    taken = {amount for each in found for amount in (each.offer.amount, each.offer.list_amount)}
    plans = (each.scored.price for each in found if each.offer.kind is Kind.PLAN)
    return any(
        other.amount not in taken
        and not (other.is_struck or other.box.hidden or other_words(other.line.text))
        and prices.terms_of(other) == prices.terms_of(price)
        and not words("plans.saving").search(other.line.text.lower())
        and other.symbol == price.symbol
        for price in plans
        if price.amount and prices.terms_of(price).period
        if not _UP_TO.match(price.line.text, price.end)
        for index in range(price.line.index - 1, price.line.index + 2)
        for other in prices.written.get(index, [])[:4]
    )


def _has_one_term(offers: tuple[Offer, ...]) -> bool:
    """Whether no plan has both rates. One that is sold only by the year shows on either side."""
    monthly, annual = (
        {other_words(o.name or "") for o in offers if o.amount and o.billed is term}
        for term in Billing
    )
    return monthly.isdisjoint(annual)


def _without_offers(layout: Layout, scored: list[Scored]) -> Reading:
    is_pricing_page = layout.is_named_for_pricing
    shows_money = any(c.is_written and not c.box.hidden for c in layout.candidates)
    best = max((each.offer for each in scored if each.price.amount), default=0)
    return Reading(
        outcome=PageOutcome.NO_PRICE,
        title=layout.document.title,
        reason="The page shows amounts, but none is clearly a price of its own."
        if shows_money
        else "The page shows no price.",
        confidence=1 - best,
        doubtful=shows_money and (is_pricing_page or best >= _POSSIBLE),
        is_pricing_page=is_pricing_page,
    )


def _predict(step: str, table: Table) -> Vector:
    trees = _trees(step)
    return trees.scores(table.select(trees.features))


@cache
def _trees(step: str) -> Trees:
    return Trees(trained.load("pricing")[step])
