"""The signs from which a trained model works out a reading's confidence."""

import math

from pipeline_defs.extraction import page_kinds
from pipeline_defs.extraction.candidates import Origin
from pipeline_defs.extraction.lexicon import words
from pipeline_defs.extraction.offers import Kind, Period
from pipeline_defs.extraction.pricing.assembly import Assembled
from pipeline_defs.extraction.pricing.layout import Layout
from pipeline_defs.extraction.pricing.scoring import Scored
from pipeline_defs.extraction.trained import Features


def confidence_features(layout: Layout, scored: list[Scored], found: list[Assembled]) -> Features:
    given = [each for each in found if each.offer.kind is not Kind.ADD_ON]
    priced = [each for each in given if each.offer.amount is not None] or given
    names = [each.scored.names[0][1] for each in priced]
    rivals = [
        chance
        for each in priced
        for label, chance in each.scored.names[1:2]
        if label.line is not each.scored.names[0][0].line
    ]
    taken = {each.offer.amount for each in found}
    unexplained = {s.price.amount: s.offer for s in scored if s.price.amount not in taken}
    paid = [each for each in priced if each.offer.amount]
    periods = {each.offer.period for each in paid}
    switched = [e.offer for e in paid if layout.prices.switches.over(e.scored.price.line)]
    return {
        "weakest_offer": min(each.scored.offer for each in priced),
        "weakest_name": min(names),
        "name_doubt": math.log1p(sum(1 - chance for chance in names)),
        "rival_name": max(rivals, default=0),
        "unexplained": math.log1p(sum(unexplained.values())),
        "open_terms": any(None in (offer.period, offer.billed) for offer in switched),
        "mixed_periods": None in periods and Period.MONTH in periods,
        "not_in_the_text": any(each.scored.price.origin is Origin.MARKUP for each in priced),
        "article": page_kinds.is_article(layout.document, trust_open_graph=False),
        "beside_rivals": any(_is_beside_rivals(layout, each.scored) for each in paid),
    }


def _is_beside_rivals(layout: Layout, scored: Scored) -> bool:
    headings = layout.page.headings_before(scored.price.line, 3)
    return any(words("plans.rival").search(heading.text[:80].lower()) for heading in headings)
