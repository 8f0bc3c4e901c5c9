"""Chooses who reads a fetched page, and turns that reading into an `Observation`.

In order: a person's corrections, Gemini's cached answer, a recipe, Gemini, or else our own reader.
`PRICETRAIL_MODEL_USE` steers the choice.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pipeline_defs.clients.gemini.client import is_model_on, why_model_is_off
from pipeline_defs.config.settings import Settings
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.catalog import CheckOutcome, ItemKind
from pipeline_defs.extraction import page_kinds
from pipeline_defs.extraction.assisted.outline import shows_money
from pipeline_defs.extraction.assisted.recipe import template_key
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.offers import ASSISTED, Kind, Offer, PageOutcome, Reading
from pipeline_defs.tracking.checks import FetchInfo, Observation, outcome_of
from pipeline_defs.tracking.fetching.redirects import why_gone
from pipeline_defs.tracking.history.comparison import is_rejected
from pipeline_defs.tracking.history.identity import identity_of, match_offers
from pipeline_defs.tracking.model import recipes
from pipeline_defs.tracking.model.answers import Answer, overlooked, with_markup
from pipeline_defs.tracking.model.recipes import StoredRecipe
from pipeline_defs.tracking.pages import TrackedPage
from pipeline_defs.tracking.teaching import Taught
from pipeline_defs.tracking.versions import PageVersion

_IN_DOUBT = "The page leaves its price in doubt, so none was stored."
_NO_LONGER_FITS = "The page has changed since it was corrected, so it needs another look."
_UNSHOWN = "The page does not show the amount last given for {}, so that is not repeated."
_INVENTED = "The model gave no price that stands on the page."
_LIKELY = 0.5
# The reply is not the page itself, or its scripts have not run yet.
_UNSEEN = (PageOutcome.GONE, PageOutcome.BLOCKED, PageOutcome.NEEDS_JS)


@dataclass(frozen=True)
class FetchedPage:
    """A tracked page as fetched, with our own reader's reading of it."""

    page: TrackedPage
    source: FetchInfo
    document: Document
    reading: Reading
    # The page before its scripts ran, if `document` is what a browser drew.
    unrendered: Document | None = None

    @cached_property
    def version(self) -> PageVersion:
        return PageVersion(*filter(None, (self.unrendered, self.document)))

    @cached_property
    def template(self) -> str:
        return template_key(self.document)

    @cached_property
    def last_answer(self) -> Answer | None:
        return Answer.from_json(self.page.state.answer)

    @property
    def is_pricing_page(self) -> bool:
        return self.reading.is_pricing_page or self.page.kind is ItemKind.PRICING

    @property
    def kind(self) -> Kind:
        """The kind of an offer for which the model names none."""
        return Kind.PLAN if self.is_pricing_page else Kind.PRODUCT

    @property
    def is_overruled(self) -> bool:
        return self.last_answer is not None and self.last_answer.overrules

    @property
    def is_in_doubt(self) -> bool:
        """Whether the reading is too doubtful to store.

        Doubt about plans concerns their names and terms, so it is dropped if the same plans are
        stored already. Otherwise any small edit could push a page below the threshold.
        """
        plans = {identity_of(o) for o in self.reading.offers if o.kind in (Kind.PLAN, Kind.USAGE)}
        stored = {identity_of(each.offer) for each in self.page.offers if each.snapshot_id}
        is_settled = plans and plans <= stored
        return self.reading.doubtful and not (is_settled and self.reading.confidence >= _LIKELY)

    def repeats_a_mistake(self, offers: Sequence[Offer]) -> bool:
        """Whether any of the offers has an amount that a person marked wrong."""
        known = self.page.offers
        has_mistake = any(each.memory.rejected for each in known)
        return has_mistake and any(map(is_rejected, match_offers(known, offers)))

    def by_recipes(self, candidates: Iterable[StoredRecipe]) -> Answer | None:
        """The answer of the first recipe that fits, and repeats no amount that was marked wrong."""
        answers = recipes.replay(self.document, self.kind, self.last_answer, candidates)
        return next((each for each in answers if not self.repeats_a_mistake(each.offers)), None)

    def by_reader(self, advice: str = "") -> Observation:
        """Our own reader's result. A doubtful price is never stored."""
        reading = self.reading
        observation = Observation(
            outcome=CheckOutcome(reading.outcome),
            reason=reading.reason,
            offers=reading.offers,
            title=reading.title,
            source=self.source,
            version=self.version,
        )
        if self.is_in_doubt or (reading.offers and self.is_overruled):
            reason = f"{reading.reason or _IN_DOUBT} {advice}".strip()
            observation = replace(
                observation, outcome=CheckOutcome.NO_PRICE, offers=(), reason=reason
            )
            return replace(observation, is_in_doubt=True, best_reading=reading)
        return observation

    def as_taught(self, taught: Taught) -> Observation:
        """What a person's corrections make of the page. Whatever they leave open is for review."""
        offers = taught.read(self.version, self.reading)
        unshown = [each for each in taught.unshown if each in self.page.current_offers]
        reason = None if offers else _NO_LONGER_FITS
        if unshown and (offers or not taught.offers):
            reason = _UNSHOWN.format(unshown[0].name or "an offer")
        return Observation(
            outcome=CheckOutcome(outcome_of(offers)),
            reason=reason,
            offers=offers,
            spared=tuple(unshown),
            title=self.reading.title,
            source=self.source,
            version=self.version,
            is_in_doubt=not offers,
            best_reading=self.reading if reason else None,
        )

    def after_failure(self, reason: str) -> Observation:
        """The result when the model failed: our own reading if it is sure, until the next check."""
        observation = self.by_reader()
        if not observation.offers:
            return replace(
                observation, outcome=CheckOutcome.FAILED, reason=reason, is_in_doubt=False
            )
        answered = self.last_answer.offers if self.last_answer else ()
        return replace(observation, source=self.source.without_validators(), spared=answered)

    def by_answer(self, answer: Answer) -> Observation:
        reading = self.reading
        offers = with_markup(reading, answer.offers)
        if self.is_overruled or self.repeats_a_mistake(reading.offers):
            differs = [o.amount for o in offers] != [o.amount for o in reading.offers]
            answer = replace(answer, overrules=differs or not answer.offers)
        if not answer.offers:
            observation = self.after_failure(_INVENTED) if answer.flawed_tries else self.by_reader()
            return replace(observation, answer=answer.to_json())
        # What only an older reader found, and neither today's nor the model does, was misread.
        amounts = {offer.amount for offer in reading.offers}
        current = tuple(
            offer
            for offer in self.page.current_offers
            if offer.method in ASSISTED or offer.amount in amounts
        )
        return Observation(
            outcome=CheckOutcome(outcome_of(offers)),
            offers=offers,
            # An answer that lost an offer says nothing of which offers have gone.
            spared=current if answer.flawed_tries else overlooked(self.document, offers, current),
            title=reading.title,
            source=self.source.without_validators() if answer.flawed_tries else self.source,
            version=self.version,
            answer=answer.to_json(),
        )


async def choose(db: Database, settings: Settings, fetched: FetchedPage) -> Observation | None:
    """What the page shows, or None if Gemini must be asked."""
    if (taught := fetched.page.state.taught) and fetched.reading.outcome not in _UNSEEN:
        return fetched.as_taught(Taught.model_validate(taught))
    if _needs_assistance(settings, fetched):
        last = fetched.last_answer
        answer = last and last.renewed(fetched.document, fetched.kind)
        if answer is None and settings.model_use != "always":
            candidates = await db.atransact(recipes.recipes_for, fetched.page.id, fetched.template)
            answer = fetched.by_recipes(candidates)
        if answer:
            return fetched.by_answer(answer)
        if is_model_on(settings) and shows_money(fetched.document):
            return None
    return fetched.by_reader(why_model_is_off(settings) or "")


def is_for_the_model(settings: Settings, document: Document, reading: Reading) -> bool:
    """A pricing page, or a product's page that leaves our own reader in doubt or with nothing."""
    if reading.is_pricing_page or reading.doubtful:
        return True
    if reading.outcome is not PageOutcome.NO_PRICE:
        return settings.model_use == "always" and bool(reading.offers)
    return not (reading.is_listing or page_kinds.is_article(document))


def _needs_assistance(settings: Settings, fetched: FetchedPage) -> bool:
    """Whether to use an answer or a recipe. Stored ones still work once the key is removed."""
    if settings.model_use == "never" or not (is_model_on(settings) or fetched.last_answer):
        return False
    reading = fetched.reading
    is_wanted = (
        (fetched.is_pricing_page and reading.outcome not in (PageOutcome.GONE, PageOutcome.BLOCKED))
        or (fetched.is_overruled and bool(reading.offers))
        or fetched.repeats_a_mistake(reading.offers)
        or is_for_the_model(settings, fetched.document, reading)
    )
    return is_wanted and not why_gone(fetched.page, fetched.source.url, reading.offers)
