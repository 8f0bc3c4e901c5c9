"""How a page is read once a person has corrected its amounts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

from pydantic import BaseModel

from pipeline_defs.extraction.assisted.grounding import Grounds, ground
from pipeline_defs.extraction.assisted.recipe import Recipe, learn_recipe, replay_recipe
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.offers import Method, Offer, Reading
from pipeline_defs.extraction.prices import prices_of
from pipeline_defs.tracking.answers import with_markup
from pipeline_defs.tracking.history.identity import name_key
from pipeline_defs.tracking.history.known import KnownOffer
from pipeline_defs.tracking.versions import PageVersion

_LINES_TO_A_NAME = 4
_MAX_PLACES_TRIED = 10


class Taught(BaseModel):
    """`check_states.taught`. It has the page's own names: a person's are applied later."""

    # The version that it was taught on, and the offers of that version.
    digest: str
    offers: tuple[Offer, ...]
    recipe: Recipe | None
    # PageStatus offers whose amount that version does not show. They get no new snapshot.
    unshown: tuple[Offer, ...]

    def read(self, version: PageVersion, reading: Reading) -> tuple[Offer, ...]:
        """The page's offers, or none if it has changed beyond what was taught."""
        if version.digest == self.digest:
            return self.offers
        if self.recipe and (offers := replay_recipe(version.documents[-1], self.recipe)):
            return with_markup(reading, offers)
        return reading.offers if _prices(reading.offers) == _prices(self.offers) else ()


def teach(version: PageVersion, version_id: int | None, standing: Sequence[KnownOffer]) -> Taught:
    document = version.documents[-1]
    grounds = Grounds(document, (each.offer.name for each in standing))
    shown = tuple(
        each.offer
        for each in standing
        if each.offer.method is not Method.TYPED
        and ((version_id and each.version_id == version_id) or grounds.check(each.offer))
    )
    return Taught(
        digest=version.digest,
        offers=shown,
        recipe=learn_recipe(document, shown),
        unshown=tuple(each.offer for each in standing if each.offer not in shown),
    )


def locate(document: Document, typed: Offer, others: Sequence[Offer]) -> Offer:
    """The offer as the page states it, under the page's own name. Else as typed, and marked so."""
    taken = {place.price for each in ground(document, others) for place in each.places}
    for name in dict.fromkeys((typed.name, *_names_near(document, typed.amount))):
        claim = replace(typed, name=name, method=Method.RECIPE, evidence="")
        found = Grounds(document, (name, *(each.name for each in others))).check(claim)
        if found and (name == typed.name or found.places[0].price not in taken):
            return replace(found.offer, sku=typed.sku)
    evidence = "Typed by a person. The page does not show it."
    return replace(typed, method=Method.TYPED, evidence=evidence, list_amount=None)


def _names_near(document: Document, amount: Decimal | None) -> Iterator[str]:
    """What the page may call an offer that a person calls something else."""
    page, prices = document.page, prices_of(document)
    places = [each for each in prices.candidates if each.amount == amount and not each.is_struck]
    for price in places[:_MAX_PLACES_TRIED]:
        before = page.before(price.line, _LINES_TO_A_NAME)
        lines = [x for x in before if x.index not in prices.written]
        lines.sort(key=lambda line: not line.heading_level)
        names = [price.before, *(x.text for x in (*lines, *page.headings_before(price.line, 1)))]
        yield from filter(None, (name.strip(" :-–—") for name in names))


def _prices(offers: Sequence[Offer]) -> set[object]:
    return {(name_key(offer), offer.amount, offer.currency) for offer in offers}
