"""Learns the chance that an offer is right, from readings of sites that the trees never saw."""

from collections.abc import Sequence
from typing import Any

from pipeline_defs.extraction.offers import Kind, Reading
from pipeline_defs.extraction.pricing.assembly import assemble
from pipeline_defs.extraction.pricing.reader import conclude, offer_features
from pipeline_defs.extraction.pricing.scoring import Scored
from training import regression
from training.matching import mark
from training.reader import Example
from training.regression import Sample

# A page counts for no more offers than this, so that no one long list decides.
_MOST_COUNTED = 5
_INVENTED_WEIGHT = 0.1


def calibrate(
    examples: Sequence[Example], scored: Sequence[list[Scored]]
) -> tuple[dict[str, Any], dict[Example, Reading]]:
    """`scored` come from trees that never saw the site. So do the readings of the real pages."""
    pages = list(zip(examples, scored, strict=True))
    model, by_fold = regression.fit([s for each, own in pages for s in _samples(each, own)])
    return model, {
        each: conclude(each.scorer.layout, own, by_fold[each.fold])
        for each, own in pages
        if each.fold is not None
    }


def _samples(example: Example, scored: list[Scored]) -> list[Sample]:
    layout = example.scorer.layout
    found = assemble(layout, scored)
    offers = [each.offer for each in found]
    if all(offer.amount is None or offer.kind is Kind.ADD_ON for offer in offers):
        return []
    wrong, rows = mark(example.page.label, offers).wrong, offer_features(layout, scored, found)
    weight = min(1, _MOST_COUNTED / len(rows)) * (_INVENTED_WEIGHT if example.fold is None else 1)
    return [Sample(row, offer not in wrong, weight, example.fold) for offer, row in rows.items()]
