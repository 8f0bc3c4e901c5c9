"""Scores a reading against a page's label: right, wrong and missed offers, precision and F1."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

from pipeline_defs.extraction.offers import Kind, Offer, Reading
from pipeline_defs.extraction.reader import read_page
from training.pages import Label, LabelledPage

_SPARE_NAME_LENGTH = 40
# An amount that only an attribute or a script holds is for the browser to find.
_IN_THE_TEXT = ("shown", "hidden")


@dataclass(frozen=True)
class Marks:
    right: int
    wrong: list[Offer]
    missed: list[Label]


def is_required(plan: Label) -> bool:
    return not plan.get("optional") and plan.get("reach", "shown") in _IN_THE_TEXT


def amount_of(plan: Label) -> Decimal | None:
    return None if plan["amount"] is None else Decimal(plan["amount"])


def is_same_name(wanted: str, given: str | None) -> bool:
    """One holds the other, or the given name has most of the wanted one's words."""
    ours, theirs = (re.findall(r"\w+", (name or "").casefold()) for name in (wanted, given))
    first, second = "".join(ours), "".join(theirs)
    if not second or len(second) > len(first) + _SPARE_NAME_LENGTH:
        return False
    return first in second or second in first or 2 * len({*ours} & {*theirs}) > len({*ours})


def mark(label: Label, offers: Sequence[Offer]) -> Marks:
    """Add-ons, quotes and optional plans are neither right nor wrong."""
    left = [offer for offer in offers if offer.amount is not None and offer.kind is not Kind.ADD_ON]
    plans = [plan for plan in label["plans"] if plan["amount"] is not None]
    right, missed = 0, []
    for plan in sorted(plans, key=is_required, reverse=True):
        if match := next((offer for offer in left if _is_same(plan, offer)), None):
            left.remove(match)
        if is_required(plan):
            right += match is not None
            missed += [] if match else [plan]
    free = [plan for plan in plans if not amount_of(plan)]
    return Marks(right, [o for o in left if not any(_is_same(plan, o) for plan in free)], missed)


def mark_product(label: Label, offers: Sequence[Offer]) -> Marks:
    """Judge a product page's first offer. A wrong amount counts as both wrong and missed."""
    priced = [offer for offer in offers if offer.amount is not None][:1]
    if priced and priced[0].amount in map(Decimal, label["prices"]):
        return Marks(1, [], [])
    return Marks(0, priced, [label] if label["prices"] else [])


def totals(marks: Sequence[Marks], stored: Sequence[bool] | None = None) -> dict[str, float]:
    """Precision, recall and F1. A page that is not `stored` misses all of its plans."""
    count: Counter[str] = Counter()
    for page, counts in zip(marks, stored or [True] * len(marks), strict=True):
        count.update(right=page.right * counts, wrong=len(page.wrong) * counts)
        count.update(wanted=page.right + len(page.missed))
    given = count["right"] + count["wrong"]
    return {
        "precision": count["right"] / max(1, given),
        "recall": count["right"] / max(1, count["wanted"]),
        "F1": 2 * count["right"] / max(1, given + count["wanted"]),
    }


def summary(pages: Sequence[tuple[Label, Reading]]) -> str:
    marks = [mark(label, reading.offers) for label, reading in pages]
    stored = totals(marks, [not reading.doubtful for _, reading in pages])
    right = sum(not (page.wrong or page.missed) for page in marks)
    return (
        f"Best reading: F1 {totals(marks)['F1']:.3f}, {right} of {len(pages)} pages wholly right. "
        f"Stored: precision {stored['precision']:.3f}, recall {stored['recall']:.3f}."
    )


def _is_same(plan: Label, offer: Offer) -> bool:
    if amount_of(plan) != offer.amount or not is_same_name(plan["plan"], offer.name):
        return False
    # A monthly rate that needs a year's contract must say so.
    may_be_unsaid = not (plan["period"] == "month" and plan["billed"] == "annually")
    return not offer.amount or (
        plan["period"] in (None, offer.period)
        and (plan["billed"] in (None, offer.billed) or (offer.billed is None and may_be_unsaid))
        and (None in (plan["currency"], offer.currency) or plan["currency"] == offer.currency)
    )


def product_f1(pages: Iterable[LabelledPage]) -> float:
    marks = [mark_product(page.label, read_page(page.parse()).offers) for page in pages]
    return totals(marks)["F1"]
