"""Finds the candidates and labels on a page that its labelled plans refer to.

A labelled plan gives only a name and an amount, either of which may occur several times.
"""

import re
from dataclasses import dataclass, field

from pipeline_defs.extraction.lexicon import words
from pipeline_defs.extraction.pricing.candidates import Candidate, Origin
from pipeline_defs.extraction.pricing.layout import Label, PageLayout
from pipeline_defs.extraction.pricing.tables import cell_of
from training import pages
from training.matching import amount_of, is_same_name

# A place whose cost is within this of the best one's is a true copy of it.
_AS_GOOD = 0.3


@dataclass
class Truth:
    """The training targets for a page's candidates. One that is in none of these is no price."""

    offers: set[Candidate] = field(default_factory=set)
    add_ons: set[Candidate] = field(default_factory=set)
    # Neither right nor wrong.
    unknown: set[Candidate] = field(default_factory=set)
    # For a price: True for its name, and None for the labels that would do as well.
    names: dict[Candidate, dict[Label, bool | None]] = field(default_factory=dict)


def align(layout: PageLayout, label: pages.Label) -> Truth:
    truth = Truth()
    taken: set[Candidate] = set()
    for plan in sorted(label["plans"], key=lambda plan: bool(plan.get("optional"))):
        same = [price for price in layout.candidates if price.amount == amount_of(plan)]
        places = sorted(
            (
                (_cost(layout, price, name, fit), n, price, name)
                for n, price in enumerate(same)
                for name in layout.labels_for(price)
                if (fit := _fit(plan["plan"], name.text))
            ),
            key=lambda place: place[:2],
        )
        free = [place for place in places if place[2] not in taken] or places
        if not free:
            truth.unknown.update(price for price in same if price.amount)
            continue
        least, _, best, _ = free[0]
        truth.unknown.update(price for price in same if price.amount and not price.is_struck)
        taken.add(best)
        for cost, _, price, name in places:
            is_copy = cost <= least + _AS_GOOD and price.box.style == best.box.style
            if price is best or is_copy:
                _note(truth, layout, plan, price, name)
            elif cost <= least + 2 and not price.is_struck and price.origin is best.origin:
                truth.unknown.add(price)
    truth.add_ons -= truth.offers
    truth.unknown -= truth.offers | truth.add_ons
    return truth


def _note(
    truth: Truth, layout: PageLayout, plan: pages.Label, price: Candidate, name: Label
) -> None:
    is_other = plan.get("optional") and plan["amount"] is not None
    is_add_on = plan.get("kind") == "add_on"
    (truth.add_ons if is_add_on else truth.unknown if is_other else truth.offers).add(price)
    if price not in truth.names:
        best = _fit(plan["plan"], name.text)
        fits = {other: _fit(plan["plan"], other.text) for other in layout.labels_for(price)}
        truth.names[price] = {other: None for other, fit in fits.items() if fit >= best - 0.15}
        truth.names[price][name] = True


def _fit(wanted: str, text: str) -> float:
    """From 0, for another name, to 1 for the same words."""
    if not is_same_name(wanted, text):
        return 0
    ours, theirs = (_letters(name) for name in (wanted, text))
    if ours == theirs:
        return 1
    share = min(len(ours), len(theirs)) / max(len(ours), len(theirs))
    return 0.2 + 0.6 * share if len(theirs) > 1 and share > 0.12 else 0


def _letters(name: str) -> str:
    lower = name.casefold()
    return re.sub(r"\W", "", words("plans.plan").sub("", lower)) or lower


def _cost(layout: PageLayout, price: Candidate, name: Label, fit: float) -> float:
    """Low for a price that stands alone, close below its very name."""
    cell, distance = cell_of(price.box), price.line.index - name.line.index
    heads = [*cell.column_heads, *cell.row_heads] if cell else []
    if any(name.line.index in head.span for head in heads):
        distance = min(distance, 3)
    shared = price.box.shared_with(name.box)
    others = len({p.amount for p in layout.siblings(price)[:50] if p.line.index in shared.span})
    is_button = any(box.tag in ("a", "button") for box in price.box.lineage(3))
    return (
        4 * (1 - fit)
        + min(abs(distance) / 8, 2)
        + 0.7 * (distance < 0)
        + 0.6 * (others > 1 and not heads)
        + min(len(price.before + price.after) / 50, 2)
        + 3 * price.is_struck
        + 0.5 * is_button
        + 0.1 * price.box.hidden
        + 0.4 * (price.origin in (Origin.NUMBER, Origin.ATTRIBUTE))
        + 1.2 * (price.origin is Origin.FREE)
        + 0.5 * (name.line is price.line and not price.is_money)
    )
