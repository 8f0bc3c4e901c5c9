"""The model's answer about a page: how it is got, remembered, and joined with the rules'."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from pipeline_defs.clients.gemini.client import GeminiClient
from pipeline_defs.db.tables.model import Purpose
from pipeline_defs.extraction.assisted.price_text import price_text
from pipeline_defs.extraction.assisted.verify import place_offers, verify_offers
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.offers import Method, Offer, Reading
from pipeline_defs.tracking.identity import name_key, terms_of
from pipeline_defs.tracking.prompts import INSTRUCTIONS, PageOffers, claimed_offers

# One flawed answer may be a slip. After two, asking about the same text only burns quota.
_MAX_FLAWED_TRIES = 2
_ASSISTED = (Method.MODEL, Method.RECIPE)
_MARKUP = (Method.JSON_LD, Method.MICRODATA, Method.META, Method.EMBEDDED_STATE)


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    """Verified offers, good for as long as the page's price-bearing text has this fingerprint."""

    fingerprint: str
    offers: tuple[Offer, ...]
    # Answers in a row, for this text, that invented an offer or overlooked one.
    flawed_tries: int = 0
    # The item whose recipe gave it, if the model did not.
    recipe_of: int | None = None
    # It corrects a reading that the rules were sure of and that a user marked wrong.
    overrules: bool = False

    def holds_for(self, fingerprint: str) -> bool:
        return fingerprint == self.fingerprint and not 0 < self.flawed_tries < _MAX_FLAWED_TRIES

    def to_json(self) -> dict[str, Any]:
        return dict(_adapter().dump_python(self, mode="json"))

    @staticmethod
    def from_json(stored: object) -> "Answer | None":
        """None for a damaged answer too: the model is then asked again."""
        try:
            return _adapter().validate_python(stored) if stored else None
        except ValidationError:
            return None


@cache
def _adapter() -> TypeAdapter[Answer]:
    return TypeAdapter(Answer)


async def ask(
    gemini: GeminiClient,
    document: Document,
    last: Answer | None = None,
    standing: Sequence[Offer] = (),
) -> Answer:
    """`standing` are the page's current offers. Raises as the client does."""
    shown = price_text(document)
    reply = await gemini.ask(Purpose.PRICES, INSTRUCTIONS, shown.text, PageOffers)
    offers = verify_offers(document, claimed_offers(reply))
    earlier = last.flawed_tries if last and last.fingerprint == shown.fingerprint else 0
    invents = len(offers) < len({claim.model_dump_json() for claim in reply.offers})
    is_flawed = invents or _overlooks_one(document, offers, standing)
    return Answer(
        fingerprint=shown.fingerprint, offers=offers, flawed_tries=earlier + 1 if is_flawed else 0
    )


def _overlooks_one(document: Document, offers: Sequence[Offer], standing: Sequence[Offer]) -> bool:
    """Whether an offer of an earlier answer is left out, though the page still shows it.

    A second check cannot catch that: it finds the same text, and so takes the same answer.
    """
    answered = {(name_key(offer), terms_of(offer)) for offer in offers}
    left_out = [
        # Stored evidence may be cut in mid-word, and the words around a price may have changed.
        replace(offer, evidence=offer.name or offer.evidence)
        for offer in standing
        if offer.method in _ASSISTED and (name_key(offer), terms_of(offer)) not in answered
    ]
    shown = {each.price for each in place_offers(document, left_out)}
    return bool(shown and shown - {each.price for each in place_offers(document, offers)})


def joined(reading: Reading, answered: Sequence[Offer]) -> tuple[Offer, ...]:
    """The model's offers, with what only the rules can see: SKUs, variants and hidden terms."""
    ruled = reading.offers
    pairs = _pair(ruled, answered)
    merged = [
        _merged(ruled[pairs[n]], offer, reading.doubtful) if n in pairs else offer
        for n, offer in enumerate(answered)
    ]
    by_rule = {place: merged[n] for n, place in pairs.items()}
    # Markup whose main price the model confirms is right about its other variants too.
    is_confirmed = (
        0 in by_rule and by_rule[0].amount == ruled[0].amount and ruled[0].method in _MARKUP
    )
    if reading.doubtful and not is_confirmed:
        return tuple(merged)
    extras = (offer for n, offer in enumerate(merged) if n not in pairs)
    return (*(by_rule.get(place, offer) for place, offer in enumerate(ruled)), *extras)


def _pair(ruled: Sequence[Offer], answered: Sequence[Offer]) -> dict[int, int]:
    """For each answered offer, the place of the rules' reading of the same offer."""
    tests: list[Callable[[Offer, Offer], bool]] = [
        lambda a, b: name_key(a) == name_key(b) and a.amount == b.amount,
        lambda a, b: name_key(a) == name_key(b) and terms_of(a) == terms_of(b),
        lambda a, b: a.amount == b.amount and a.period == b.period,
        # Each has found the one price of a product.
        lambda a, b: len(answered) == 1 and a is ruled[0] and not (a.period or b.period),
    ]
    pairs: dict[int, int] = {}
    for is_same in tests:
        for n, offer in enumerate(answered):
            taken = set(pairs.values())
            free = (place for place in range(len(ruled)) if place not in taken)
            place = next((place for place in free if is_same(ruled[place], offer)), None)
            if n not in pairs and place is not None:
                pairs[n] = place
    return pairs


def _merged(ruled: Offer, answered: Offer, is_in_doubt: bool) -> Offer:
    if ruled.amount == answered.amount and not is_in_doubt:
        return replace(ruled, method=answered.method, evidence=answered.evidence)
    return replace(
        answered,
        name=ruled.name if ruled.method in _MARKUP else answered.name or ruled.name,
        sku=ruled.sku,
        currency=answered.currency or ruled.currency,
        availability=answered.availability or ruled.availability,
    )
