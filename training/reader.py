"""Trains the pricing-page reader: its steps in order, then the confidence model.

Each step learns from out-of-fold scores of the step before, as it will see on a new site.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pipeline_defs.extraction.offers import Kind, Reading
from pipeline_defs.extraction.pricing.assembly import assemble
from pipeline_defs.extraction.pricing.candidates import Candidate
from pipeline_defs.extraction.pricing.layout import PageLayout
from pipeline_defs.extraction.pricing.reader import conclude, offer_features
from pipeline_defs.extraction.pricing.scoring import Scored, Scorer
from pipeline_defs.extraction.pricing.trees import Table, Vector
from training.alignment import Truth, align
from training.fitting import FOLDS, Rows, Sample, fit_regression, fit_trees
from training.matching import amount_of, is_same_name, mark
from training.pages import LabelledPage, firm_of, site_hash

_ROUNDS = {"amount": 200, "name": 260, "offer": 260, "add_on": 100}
# A list of fifty prices says little more of layouts than one of this many.
_TYPICAL_PLANS = 6
# A page counts for no more offers than this, so that no one long list decides.
_MOST_COUNTED = 5
_INVENTED_WEIGHT = 0.1


@dataclass(eq=False)
class Example:
    page: LabelledPage
    scorer: Scorer
    truth: Truth
    weight: float
    fold: int | None

    @classmethod
    def of(cls, page: LabelledPage, weight: float = 1) -> "Example":
        layout = PageLayout(page.parse())
        truth = align(layout, page.label)
        weight *= min(1, (_TYPICAL_PLANS / max(1, len(truth.offers))) ** 0.5)
        return cls(page, Scorer(layout), truth, weight, fold_of(page))


def fold_of(page: LabelledPage) -> int | None:
    """All pages of one firm share a fold. An invented page is never tested on."""
    return None if page.label.get("invented") else site_hash(firm_of(page.site)) % FOLDS


def train(examples: Sequence[Example]) -> tuple[dict[str, Any], list[list[Scored]]]:
    """The trees of each step, and each page as scored by trees that never saw its site."""
    model = {}

    def fit(step: str, tables: list[Table], truths: list[list[bool | None]]) -> list[Vector]:
        rows = [
            Rows(table, truth, each.weight, each.fold, _choices(each) if step == "name" else ())
            for each, table, truth in zip(examples, tables, truths, strict=True)
        ]
        model[step], chances = fit_trees(rows, _ROUNDS[step], step in ("amount", "offer"))
        return chances

    amounts = fit(
        "amount",
        [each.scorer.amounts for each in examples],
        [
            [
                _among(p, e.truth.offers | e.truth.add_ons, e.truth)
                for p in e.scorer.layout.candidates
            ]
            for e in examples
        ],
    )
    pairs = [each.scorer.pair(chances) for each, chances in zip(examples, amounts, strict=True)]
    names = fit("name", pairs, [_name_truths(each) for each in examples])
    named = [each.scorer.name(chances) for each, chances in zip(examples, names, strict=True)]
    offers = fit("offer", named, [[_is_offer(e, p) for p in e.scorer.named] for e in examples])
    add_ons = fit(
        "add_on",
        named,
        [[_among(p, e.truth.add_ons, e.truth) for p in e.scorer.named] for e in examples],
    )
    results = zip(examples, offers, add_ons, strict=True)
    return model, [each.scorer.conclude(offer, add_on) for each, offer, add_on in results]


def _among(price: object, positives: set[Any], truth: Truth) -> bool | None:
    return None if price in truth.unknown else price in positives


def _choices(example: Example) -> list[int]:
    pairs = zip(example.scorer.pairs, example.scorer.pair_groups.tolist(), strict=True)
    return [group if price in example.truth.names else -1 for (price, _), group in pairs]


def _name_truths(example: Example) -> list[bool | None]:
    names = example.truth.names
    return [
        names[price].get(label, False) if price in names else None
        for price, label in example.scorer.pairs
    ]


def _is_offer(example: Example, price: Candidate) -> bool | None:
    """A price that is only repeated elsewhere is an offer if it got the right name."""
    truth, name = example.truth, example.scorer.name_of(price).text
    plans = [p for p in example.page.label["plans"] if amount_of(p) == price.amount]
    named = [plan for plan in plans if is_same_name(plan["plan"], name)]
    if price in truth.offers:
        return True if named else None
    if price in truth.add_ons:
        return False
    return None if named or (price in truth.unknown and not plans) else False


def calibrate(
    examples: Sequence[Example], scored: Sequence[list[Scored]]
) -> tuple[dict[str, Any], dict[Example, Reading]]:
    """Fit the confidence model on out-of-fold scores, and read each real page with it."""
    pages = list(zip(examples, scored, strict=True))
    model, by_fold = fit_regression([s for each, own in pages for s in _samples(each, own)])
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
