"""Keeps, of a model's offers, only what the page bears out."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from pipeline_defs.extraction.assisted import claims
from pipeline_defs.extraction.assisted.labels import Label, find_label, spellings
from pipeline_defs.extraction.assisted.scene import Scene, scene_of
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.names import squashed
from pipeline_defs.extraction.offers import Method, Offer
from pipeline_defs.extraction.plans.outline import Box
from pipeline_defs.extraction.plans.prices import Price
from pipeline_defs.extraction.plans.vocabulary import PLAN_NOUN
from pipeline_defs.extraction.text import excerpt

MAX_OFFERS = 100
_MAX_PLACES_TRIED = 40
_MAX_EVIDENCE_LENGTH = 600
_ROWS_NEAR = 6
_REACH = 400
_WORD = re.compile(r"[^\W\d_]+|\d+")


@dataclass(frozen=True, slots=True)
class Placed:
    """A verified offer, and the places on the page that it was read from."""

    offer: Offer
    price: Price
    label: Label | None
    list_price: Price | None


def verify_offers(document: Document, offers: Sequence[Offer]) -> tuple[Offer, ...]:
    """The offers whose amounts a visitor sees beside their evidence and under their names.

    Their other fields are the page's: what it contradicts is corrected, and what it does not
    say is dropped.
    """
    return tuple(placed.offer for placed in place_offers(document, offers))


def place_offers(document: Document, offers: Sequence[Offer]) -> list[Placed]:
    scene = scene_of(document)
    by_amount: dict[Decimal | None, list[Price]] = defaultdict(list)
    for price in scene.prices:
        if not price.box.hidden and not price.is_former:
            by_amount[price.amount].append(price)
    offers = [o for o in offers[:MAX_OFFERS] if o.amount is None or o.amount.is_finite()]
    names = {offer.name.strip()[:200] for offer in offers if offer.name and offer.name.strip()}
    found = [
        (offer, *place)
        for offer in offers
        if (place := _place(scene, offer, by_amount[offer.amount], names))
    ]
    labels = [label for _, _, label, _ in found]
    codes = claims.codes_on_page(scene)
    distinct: dict[object, Placed] = {}
    for claim, price, label, name in found:
        territory = territory_of(price, label, labels)
        terms = claims.borne_out_terms(scene, price, claim, territory)
        struck = claims.list_price(scene, price, claim.list_amount)
        if struck and not struck.is_former and any(struck is other for _, other, _, _ in found):
            struck = None
        offer = Offer(
            name=name,
            amount=price.amount,
            currency=claims.borne_out_currency(price, claim.currency, codes),
            list_amount=struck.amount if struck else None,
            period=terms.period,
            billed=terms.billed,
            per_seat=terms.per_seat,
            unit=terms.unit,
            starting_at=terms.starting_at,
            availability=scene.availability(price, territory),
            method=Method.MODEL,
            evidence=evidence_of(price, name),
        )
        identity = (name, offer.period, offer.billed, offer.unit, offer.currency)
        distinct.setdefault(identity, Placed(offer, price, label, struck))
    return list(distinct.values())


def territory_of(price: Price, label: Label | None, labels: list[Label | None]) -> Box | None:
    """The box that is one offer's alone. None where the page has no other offer."""
    others = [o.row.box for o in labels if o and label and o.text != label.text]
    return price.box.widest_without(*others) if others else None


def evidence_of(price: Price, name: str | None) -> str:
    quoted = excerpt(price.row.text, price.start, price.end)
    return quoted if not name or name in quoted else excerpt(f"{name[:60]}: {quoted}")


def _place(
    scene: Scene, claim: Offer, prices: list[Price], names: set[str]
) -> tuple[Price, Label | None, str | None] | None:
    """The price that an offer speaks of, its label, and the name to keep."""
    name = (claim.name or "").strip()[:200]
    quoted = [price for price in prices[:_MAX_PLACES_TRIED] if _is_quoted(scene, price, claim)]
    # One amount may stand twice in a card, on different terms.
    quoted.sort(key=lambda price: _disagreements(scene, price, claim))
    own = spellings(name)
    rivals = {s for other in names - {name} for s in spellings(other)[:2]}.difference(own)
    shared = {s for other in names - {name} for s in spellings(other)}
    for spelling in (s for s in own if s == name or s not in shared or len(own) <= 2):
        for price in quoted:
            if label := find_label(scene, price, spelling, rivals):
                return price, label, _name_to_keep(scene, name, label, price)
    if len(names) > 1 or not quoted or claim.amount is None:
        return None
    return _place_only_offer(scene, name, quoted[0])


def _place_only_offer(
    scene: Scene, name: str, price: Price
) -> tuple[Price, Label | None, str | None] | None:
    """A page's one offer may go by the page's heading, or by no name."""
    heading = scene.heading
    if not name:
        return price, None, None
    if heading and _words(name) & _words(heading.text[:_REACH]):
        label = Label(heading, 0, min(len(heading.text), 200))
        return price, label, label.text
    # A name that the page gives to something else is a mistake about the price, too.
    wanted = squashed(name)
    is_elsewhere = any(squashed(row.text[:_REACH]) == wanted for row in scene.outline.rows)
    return None if is_elsewhere else (price, None, None)


def _name_to_keep(scene: Scene, name: str, label: Label, price: Price) -> str:
    if squashed(PLAN_NOUN.sub("", name)) == squashed(PLAN_NOUN.sub("", label.text)):
        return label.text
    return excerpt(name) if _words(name) <= _words_near(scene, price) else label.text


def _is_quoted(scene: Scene, price: Price, claim: Offer) -> bool:
    """Whether the evidence is made of the words around the price.

    The model quotes a text from which lines were left out, so it need not be one stretch.
    """
    quoted = _words(claim.evidence[:_MAX_EVIDENCE_LENGTH])
    return bool(quoted) and quoted <= _words_near(scene, price)


def _words_near(scene: Scene, price: Price) -> set[str]:
    outline = scene.outline
    rows = outline.before(price.row, _ROWS_NEAR) + outline.after(price.row, _ROWS_NEAR)
    above = outline.before(price.row, 30)
    rows += [row for row in above if row.heading_level or scene.names.on(row)]
    rows += [scene.heading] if scene.heading else []
    if cell := scene.grids.cell_of(price):
        for box in filter(None, (cell.line, cell.head)):
            rows += outline.rows_in(box, 16)
    own = price.row.text[max(0, price.start - _REACH) : price.end + _REACH]
    return _words(" ".join([own, *(row.text[:_REACH] for row in rows)]))


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


def _disagreements(scene: Scene, price: Price, claim: Offer) -> int:
    terms = scene.terms_of(price)
    return (terms.period is not claim.period) + (terms.billed is not claim.billed)
