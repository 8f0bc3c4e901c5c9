"""Decides which of a page's readings may be stored, and which need the model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pipeline_defs.db.tables.catalog import CheckOutcome, ItemKind
from pipeline_defs.extraction import page_kinds
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.offers import Offer, PageOutcome, Reading
from pipeline_defs.extraction.product_page import read_product_page
from pipeline_defs.tracking.answers import Answer, joined
from pipeline_defs.tracking.changes import is_rejected
from pipeline_defs.tracking.checks import Finding, Source
from pipeline_defs.tracking.identity import match_offers
from pipeline_defs.tracking.pages import TrackedPage

_IN_DOUBT = "The page leaves its price in doubt, so none was stored."
_INVENTED = "The model gave no price that stands on the page."


def is_beyond_the_rules(document: Document, reading: Reading) -> bool:
    """They are in doubt, or found nothing on a page that is neither a listing nor an article."""
    if reading.doubtful or reading.outcome is not PageOutcome.NO_PRICE:
        return reading.doubtful
    is_other_kind = page_kinds.is_listing(document) or page_kinds.is_article(document)
    return not (is_other_kind or read_product_page(document).is_listing)


def outcome_of(offers: Sequence[Offer]) -> PageOutcome:
    if any(offer.amount is not None for offer in offers):
        return PageOutcome.PRICED
    return PageOutcome.QUOTE_ONLY if offers else PageOutcome.NO_PRICE


@dataclass(frozen=True)
class Look:
    """A tracked page as fetched, with what the rules make of it."""

    page: TrackedPage
    source: Source
    document: Document
    reading: Reading

    @cached_property
    def last_answer(self) -> Answer | None:
        return Answer.from_json(self.page.state.answer)

    @property
    def is_overruled(self) -> bool:
        return self.last_answer is not None and self.last_answer.overrules

    def repeats_a_mistake(self, offers: Sequence[Offer]) -> bool:
        known = self.page.offers
        has_mistake = any(each.rejected_amount is not None for each in known)
        return has_mistake and any(map(is_rejected, match_offers(known, offers)))

    def needs_help(self) -> bool:
        return (
            (self.is_overruled and bool(self.reading.offers))
            or self.repeats_a_mistake(self.reading.offers)
            # Plan cards that the rules cannot read look like a listing to them.
            or (self.page.kind is ItemKind.PRICING and self.reading.outcome is PageOutcome.NO_PRICE)
            or is_beyond_the_rules(self.document, self.reading)
        )

    def by_rules(self, advice: str = "") -> Finding:
        """What stands without an answer. A doubtful price is never stored."""
        reading = self.reading
        finding = Finding(
            outcome=CheckOutcome(reading.outcome),
            reason=reading.reason,
            offers=reading.offers,
            title=reading.title,
            source=self.source,
        )
        if reading.doubtful or (reading.offers and self.is_overruled):
            reason = f"{reading.reason or _IN_DOUBT} {advice}".strip()
            finding = replace(finding, outcome=CheckOutcome.NO_PRICE, offers=(), reason=reason)
            return replace(finding, is_in_doubt=True)
        return finding

    def after_failure(self, reason: str) -> Finding:
        """The rules' price stands if they are sure of it. The page is asked about again."""
        finding = self.by_rules()
        if not finding.offers:
            return Finding(outcome=CheckOutcome.FAILED, reason=reason, title=self.reading.title)
        answered = self.last_answer.offers if self.last_answer else ()
        return replace(finding, source=self.source.without_validators(), spared=answered)

    def by_answer(self, answer: Answer) -> Finding:
        reading = self.reading
        offers = joined(reading, answer.offers)
        if self.is_overruled or self.repeats_a_mistake(reading.offers):
            differs = [o.amount for o in offers] != [o.amount for o in reading.offers]
            answer = replace(answer, overrules=differs or not answer.offers)
        if not answer.offers:
            finding = self.after_failure(_INVENTED) if answer.flawed_tries else self.by_rules()
            return replace(finding, answer=answer.to_json())
        return Finding(
            outcome=CheckOutcome(outcome_of(offers)),
            offers=offers,
            # An answer that lost an offer says nothing of which offers have gone.
            spared=self.page.standing_offers if answer.flawed_tries else reading.offers,
            title=reading.title,
            source=self.source.without_validators() if answer.flawed_tries else self.source,
            answer=answer.to_json(),
        )
