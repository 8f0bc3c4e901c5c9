"""Reads the recipes and answers that version 0.1 stored, whose digests cannot be recomputed.

Each offer's name and terms are enough to find it again on today's page.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel

from pipeline_defs.extraction.assisted.fingerprint import PageContext, context_of
from pipeline_defs.extraction.assisted.grounding import Grounder, Occurrence, ground
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.offers import Billing, Kind, Method, Offer, Period

_LABEL_MARK, _HEADING_MARK = "⟦label⟧", "⟦heading⟧"


class _Meaning(BaseModel):
    name: str | None
    currency: str | None
    period: Period | None
    billed: Billing | None
    per_seat: bool
    unit: str | None
    starting_at: bool


class _EntryV1(BaseModel):
    label: str
    meaning: _Meaning | None


class RecipeV1(BaseModel):
    version: Literal[1]
    entries: tuple[_EntryV1, ...]


def replay_v1(
    document: Document, recipe: RecipeV1, last: Sequence[Offer], kind: Kind
) -> tuple[Offer, ...] | None:
    """The page's offers by a version 1 recipe, or None if it no longer fits.

    The names in `last`, the page's latest offers, are preferred: another page may have taught it.
    """
    claims = list(last) or [
        Offer(
            **entry.meaning.model_dump(exclude={"name"}),
            name=(entry.meaning.name or "")
            .replace(_LABEL_MARK, entry.label)
            .replace(_HEADING_MARK, ""),
            amount=None,
            method=Method.RECIPE,
            evidence="",
        )
        for entry in recipe.entries
        if entry.meaning
    ]
    context, grounder = context_of(document), Grounder(document, (claim.name for claim in claims))
    priced = []
    for claim in claims:
        places = [p for p in grounder.places_of(claim.name) if _has_terms(context, p, claim)]
        prices = [p.price for p in places if p.price.is_money] or [p.price for p in places]
        if len({price.amount for price in prices}) != 1:
            return None
        priced.append(replace(claim, amount=prices[0].amount, method=Method.RECIPE))
    return revalidate(document, priced, kind, sum(not entry.meaning for entry in recipe.entries))


def revalidate(
    document: Document, offers: Sequence[Offer], kind: Kind, left_out: int = 0
) -> tuple[Offer, ...] | None:
    """The offers, if the page supports them and has at most `left_out` other prices among them."""
    context, found = context_of(document), ground(document, [replace(o, kind=kind) for o in offers])
    if not found or len(found) < len(offers):
        return None
    places = [place for each in found for place in each.places]
    explained = {place.price for place in places}
    paths = {context.path_of(place.price.box) for place in places if place.price.is_money}
    box = places[0].price.box
    for each in found:
        for other in (each.places[0].price.box, *(x.box for x in each.places[0].labels[:1])):
            box = box.shared_with(other)
    unexplained = [
        price
        for price in context.own
        if not (price in explained or price.is_struck)
        and (context.path_of(price.box) in paths or (price.is_money and box.holds(price.box)))
    ]
    return tuple(each.offer for each in found) if len(unexplained) <= left_out else None


def _has_terms(context: PageContext, place: Occurrence, claim: Offer) -> bool:
    price = place.price
    terms = context.prices.terms_of(price)
    billed = terms.billed or context.prices.switches.shown_term(price.line)
    agrees = terms.period in (None, claim.period) and billed in (None, claim.billed)
    return not price.box.hidden and (agrees or not price.is_money)
