"""The features from which a trained model works out the chance that each offer is right."""

import math
from collections import Counter

from pipeline_defs.extraction.candidates import Origin
from pipeline_defs.extraction.lexicon import words
from pipeline_defs.extraction.names import squashed
from pipeline_defs.extraction.offers import Kind, Offer
from pipeline_defs.extraction.pricing.assembly import Assembled
from pipeline_defs.extraction.pricing.layout import Layout
from pipeline_defs.extraction.pricing.scoring import Scored
from pipeline_defs.extraction.trained import Features


def offer_features(
    layout: Layout, scored: list[Scored], found: list[Assembled]
) -> dict[Offer, Features]:
    """For each offer with an amount, add-ons aside; or else for each "contact us"."""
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
    """A name that is made of several labels has all their chance."""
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


def _is_beside_rivals(layout: Layout, scored: Scored) -> bool:
    headings = layout.page.headings_before(scored.price.line, 3)
    return any(words("plans.rival").search(heading.text[:80].lower()) for heading in headings)
