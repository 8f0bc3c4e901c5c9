"""Trains the steps of the pricing-page reader in order, each on the last one's unseen chances."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pipeline_defs.extraction.pricing.candidates import Candidate
from pipeline_defs.extraction.pricing.layout import PageLayout
from pipeline_defs.extraction.pricing.scoring import Scored, Scorer
from pipeline_defs.extraction.pricing.trees import Table, Vector
from training import boosting
from training.alignment import Truth, align
from training.boosting import FOLDS, Rows
from training.matching import amount_of, is_same_name
from training.pages import LabelledPage, firm_of, site_hash

_ROUNDS = {"amount": 200, "name": 260, "offer": 260, "add_on": 100}
# A list of fifty prices says little more of layouts than one of this many.
_TYPICAL_PLANS = 6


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
        model[step], chances = boosting.fit(rows, _ROUNDS[step], step in ("amount", "offer"))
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
