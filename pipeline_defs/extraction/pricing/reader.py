"""Reads a page's plans or price list with the trained models, and says how sure the result is."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from functools import cache
from statistics import fmean
from typing import Any
from weakref import WeakKeyDictionary

from pipeline_defs.extraction import trained
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lexicon import has_word
from pipeline_defs.extraction.offers import Billing, Kind, Offer, PageOutcome, Reading
from pipeline_defs.extraction.pricing.assembly import Assembled, assemble
from pipeline_defs.extraction.pricing.candidates import Candidate, Origin
from pipeline_defs.extraction.pricing.layout import Label, PageLayout, Part
from pipeline_defs.extraction.pricing.scoring import Scored, score
from pipeline_defs.extraction.pricing.switches import clicked_term
from pipeline_defs.extraction.pricing.terms import other_words, read_terms
from pipeline_defs.extraction.pricing.trees import Table, Trees, Vector
from pipeline_defs.extraction.text import squashed
from pipeline_defs.extraction.trained import Features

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
    """Read a page as one that lists plans or services."""
    layout = PageLayout(document)
    return conclude(layout, _score(layout), trained.load("confidence"))


def likely_names(document: Document) -> dict[Candidate, list[Label]]:
    """For each candidate that could be a price, its likeliest name and its card's logo."""
    if document not in _NAMES:
        _score(PageLayout(document))
    return _NAMES[document]


def _score(layout: PageLayout) -> list[Scored]:
    """Score a page, and cache the names so that grounding need not score it again."""
    scored = score(layout, _predict)
    _NAMES[layout.document] = {
        each.price: [x for n, (x, _) in enumerate(each.names) if not n or x.part is Part.PICTURE]
        for each in scored
    }
    return scored


def conclude(layout: PageLayout, scored: list[Scored], calibration: Mapping[str, Any]) -> Reading:
    """The reading for these scores. `calibration` is the regression that gives confidences."""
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
    is_clicked = any(clicked_term(each.scored.price.box) for each in found)
    return Reading(
        outcome=PageOutcome.PRICED if amounts else PageOutcome.QUOTE_ONLY,
        offers=offers,
        title=title,
        # A page's mistakes come together, so all are right about as often as the weakest is.
        confidence=min(chances),
        doubtful=fmean(chances) < _SURE or _has_rival_rate(layout, found),
        is_pricing_page=True,
        is_one_sided=bool(layout.prices.switches.all) and not is_clicked and _has_one_term(offers),
    )


def _has_only_placeholders(layout: PageLayout) -> bool:
    shown = [price for price in layout.candidates if price.is_written and not price.box.hidden]
    rates = [price for price in shown if layout.prices.terms_of(price).period]
    if len(rates) > 1 and not any(price.amount for price in rates):
        return True
    variables = (_VARIABLE.search(line.text) for line in layout.page.lines if not line.hidden)
    wordings = (found.string[found.end() :] for found in variables if found)
    return any(read_terms("", after).period and not other_words(after) for after in wordings)


def _has_rival_rate(layout: PageLayout, found: list[Assembled]) -> bool:
    """Whether a rate has another beside it, as "$10/mo" above "$8/mo", and nothing says why."""
    prices = layout.prices
    taken = {amount for each in found for amount in (each.offer.amount, each.offer.list_amount)}
    plans = (each.scored.price for each in found if each.offer.kind is Kind.PLAN)
    return any(
        other.amount not in taken
        and not (other.is_struck or other.box.hidden or other_words(other.line.text))
        and prices.terms_of(other) == prices.terms_of(price)
        and not has_word("plans.saving", other.line.text)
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


def _without_offers(layout: PageLayout, scored: list[Scored]) -> Reading:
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


def offer_features(
    layout: PageLayout, scored: list[Scored], found: list[Assembled]
) -> dict[Offer, Features]:
    """The confidence model's features for each priced offer, or else for each quoted one.

    Add-ons are left out.
    """
    given = [each for each in found if each.offer.kind is not Kind.ADD_ON]
    priced = [each for each in given if each.offer.amount is not None] or given
    taken = {each.offer.amount for each in found}
    unexplained = {s.price.amount: s.offer for s in scored if s.price.amount not in taken}
    amounts = Counter(each.offer.amount for each in priced)
    shared: Features = {"unexplained": math.log1p(sum(unexplained.values()))}

    def features(each: Assembled) -> Features:
        offer, price = each.offer, each.scored.price
        is_switched = bool(offer.amount and layout.prices.switches.over(price.line))
        return _name_features(each) | {
            "offer": _log_odds(each.scored.offer),
            "repeated_amount": amounts[offer.amount] > 1,
            "open_terms": is_switched and None in (offer.period, offer.billed),
            "not_in_the_text": price.origin in (Origin.MARKUP, Origin.ATTRIBUTE),
            "beside_rivals": _is_beside_rivals(layout, each.scored),
        }

    return {each.offer: shared | features(each) for each in priced}


def _name_features(each: Assembled) -> Features:
    """Features of an offer's name. A name made of several labels gets the sum of their chances."""
    name, own, rival = squashed(each.offer.name or ""), 0.0, 0.0
    for label, chance in each.scored.names:
        if (text := squashed(label.text)) and (text in name or name in text):
            own += chance
        else:
            rival = max(rival, chance)
    # A cell's row and column name it, whichever label scored best.
    is_scored = not each.is_named_by_table
    return {
        "named_by_table": each.is_named_by_table,
        "name": is_scored * _log_odds(min(1, own)),
        "rival_name": is_scored * rival,
        "name_length": math.log1p(len(each.scored.names[0][0].text)),
    }


def _log_odds(chance: float) -> float:
    return math.log((chance + 0.01) / (1.01 - chance))


def _is_beside_rivals(layout: PageLayout, scored: Scored) -> bool:
    headings = layout.page.headings_before(scored.price.line, 3)
    return any(has_word("plans.rival", heading.text[:80]) for heading in headings)
