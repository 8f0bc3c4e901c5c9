"""Asks the model for a page's offers, validates them against the page, and caches the answer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from pipeline_defs.clients.gemini.client import GeminiClient
from pipeline_defs.db.tables.model import Purpose
from pipeline_defs.extraction.assisted.fingerprint import fingerprint
from pipeline_defs.extraction.assisted.grounding import Grounder, ground
from pipeline_defs.extraction.assisted.outline import outline_of
from pipeline_defs.extraction.assisted.upgrade import revalidate
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.offers import ASSISTED, MARKUP, Kind, Offer, Reading
from pipeline_defs.tracking.history.identity import name_key, terms_of
from pipeline_defs.tracking.model.prompts import INSTRUCTIONS, PageOffers, claimed_offers

# One flawed answer may be a slip. After two, asking about the same text only burns quota.
_MAX_FLAWED_TRIES = 2
_VERSION = 2


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    """The model's offers that the page confirms. Valid while the page has this fingerprint."""

    fingerprint: str
    offers: tuple[Offer, ...]
    # Answers in a row, for this text, that invented an offer or overlooked one.
    flawed_tries: int = 0
    # The item whose recipe gave it, if the model did not.
    recipe_of: int | None = None
    # It corrects a reading that our own reader was sure of and that a user marked wrong.
    overrules: bool = False
    version: int = _VERSION

    def renewed(self, document: Document, kind: Kind) -> "Answer | None":
        """The answer, if it is still valid for the page."""
        if self.version < _VERSION:
            offers = None if self.flawed_tries else revalidate(document, self.offers, kind)
            today = replace(self, fingerprint=fingerprint(document), version=_VERSION)
            return replace(today, offers=offers) if offers else None
        if 0 < self.flawed_tries < _MAX_FLAWED_TRIES or self.fingerprint != fingerprint(document):
            return None
        # The model may have read a price in a banner, which the fingerprint leaves out.
        return self if len(ground(document, self.offers)) == len(self.offers) else None

    def to_json(self) -> dict[str, Any]:
        return dict(_adapter().dump_python(self, mode="json"))

    @staticmethod
    def from_json(stored: object) -> "Answer | None":
        """None for a damaged answer too: the model is then asked again."""
        if not isinstance(stored, dict):
            return None
        try:
            return _adapter().validate_python({"version": 1} | stored)
        except ValidationError:
            return None


@cache
def _adapter() -> TypeAdapter[Answer]:
    return TypeAdapter(Answer)


async def ask(
    gemini: GeminiClient,
    document: Document,
    kind: Kind,
    last: Answer | None = None,
    current: Sequence[Offer] = (),
) -> Answer:
    """`kind` is that of an offer for which the reply names none. Raises as the client does."""
    reply = await gemini.ask(Purpose.PRICES, INSTRUCTIONS, outline_of(document), PageOffers)
    found = ground(document, claimed_offers(reply, document, kind))
    offers, today = tuple(dict.fromkeys(each.offer for each in found)), fingerprint(document)
    earlier = last.flawed_tries if last and last.fingerprint == today else 0
    forgets = any(offer.method in ASSISTED for offer in overlooked(document, offers, current))
    is_flawed = forgets or len(found) < len(reply.offers)
    return Answer(fingerprint=today, offers=offers, flawed_tries=earlier + 1 if is_flawed else 0)


def overlooked(
    document: Document, offers: Sequence[Offer], current: Sequence[Offer]
) -> tuple[Offer, ...]:
    """The current offers that an answer leaves out, though the page still shows them.

    A second check cannot catch that: it finds the same text, and so takes the same answer.
    """
    answered = {(name_key(offer), terms_of(offer)) for offer in offers}
    left_out = [each for each in current if (name_key(each), terms_of(each)) not in answered]
    if not left_out:
        return ()
    used = {place.price for each in ground(document, offers) for place in each.places}
    grounder = Grounder(document, (each.name for each in (*offers, *left_out)))
    names = {name for name, _ in answered}

    def is_shown(offer: Offer) -> bool:
        found = grounder.check(offer)
        places = found.places if found else []
        # Its price may have changed on the very day on which the model missed it.
        if name_key(offer) not in names:
            places = places or [p for p in grounder.places_of(offer.name) if p.price.is_money]
        return bool(places) and used.isdisjoint(place.price for place in places)

    return tuple(filter(is_shown, left_out))


def with_markup(reading: Reading, answered: Sequence[Offer]) -> tuple[Offer, ...]:
    """A product's answer, with what the model does not see: SKUs, and the variants in markup."""
    declared = [each for each in reading.offers if each.sku or each.method in MARKUP]
    if reading.is_pricing_page or not declared or not answered:
        return tuple(answered)
    main, offers = declared[0], []
    for offer in answered:
        alike = [each for each in declared if each.amount == offer.amount]
        named = [each for each in declared if name_key(each) == name_key(offer)]
        twins = [each for each in alike if each in named] or alike or named
        if twin := next(iter(twins), main if len(answered) == 1 else None):
            declared.remove(twin)
            currency, stock = (
                offer.currency or twin.currency,
                twin.availability or offer.availability,
            )
            offers.append(
                replace(offer, name=twin.name, sku=twin.sku, currency=currency, availability=stock)
            )
        else:
            offers.append(offer)
    # Markup whose main price the model confirms is right about its other variants too.
    is_confirmed = any(offer.amount == main.amount for offer in answered)
    return (*offers, *(declared if is_confirmed else ()))
