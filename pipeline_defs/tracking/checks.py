"""Compares what a page shows with its stored state, and works out what the check must write.

These functions are pure. `recording` writes their result.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from pipeline_defs.db.tables.catalog import CheckOutcome, ItemKind
from pipeline_defs.extraction.offers import Kind, Offer, PageOutcome, Reading
from pipeline_defs.tracking.fetching import redirects
from pipeline_defs.tracking.history.comparison import Comparison, compare, repeat, withdraw_all
from pipeline_defs.tracking.history.edits import Edits, read_by
from pipeline_defs.tracking.history.figures import difference, figures_of, trials_in
from pipeline_defs.tracking.history.records import Edit, EditKind
from pipeline_defs.tracking.pages import TrackedPage
from pipeline_defs.tracking.versions import NewVersion, PageVersion, digest_of_prices

SUCCESSES = (CheckOutcome.PRICED, CheckOutcome.QUOTE_ONLY, CheckOutcome.NO_PRICE)


@dataclass(frozen=True, slots=True, kw_only=True)
class FetchInfo:
    """Where and when a page was fetched, and the validators that show it to be unchanged."""

    url: str
    fetched_at: datetime
    etag: str | None = None
    last_modified: str | None = None
    content_digest: str | None = None

    def without_validators(self) -> "FetchInfo":
        """For a reading that must not be reused, even if the page stays unchanged."""
        return replace(self, etag=None, last_modified=None, content_digest=None)


@dataclass(frozen=True, slots=True, kw_only=True)
class Observation:
    """What a page shows, before it is compared with the stored offers."""

    outcome: CheckOutcome
    reason: str | None = None
    offers: tuple[Offer, ...] = ()
    # Missing from `offers`, perhaps, but not known to have left the page.
    spared: tuple[Offer, ...] = ()
    title: str | None = None
    source: FetchInfo | None = None
    # The page that `offers` were read from.
    version: PageVersion | None = None
    # The page may well have a price, which could not be pinned down.
    is_in_doubt: bool = False
    # A doubtful reading. It is kept for a person to review, and none of it is stored as a price.
    best_reading: Reading | None = None
    # The model's answer, to be remembered in place of the last.
    answer: Mapping[str, Any] | None = None

    @property
    def best_offers(self) -> tuple[Offer, ...]:
        return self.offers or (self.best_reading.offers if self.best_reading else ())


@dataclass(frozen=True, slots=True, kw_only=True)
class Check:
    """All that one check writes. `page` is the page as the check leaves it."""

    page: TrackedPage
    checked_at: datetime
    outcome: CheckOutcome
    reason: str | None = None
    comparison: Comparison = field(default_factory=Comparison)
    # The version that it saw, and that version itself unless the check before saw it too.
    version_digest: str | None = None
    new_version: NewVersion | None = None
    # Set if a person read the page.
    correction_id: int | None = None

    @property
    def is_waiting(self) -> bool:
        return self.outcome is CheckOutcome.WAITING_FOR_MODEL


def outcome_of(offers: Sequence[Offer]) -> PageOutcome:
    if any(offer.amount is not None for offer in offers):
        return PageOutcome.PRICED
    return PageOutcome.QUOTE_ONLY if offers else PageOutcome.NO_PRICE


def conclude(page: TrackedPage, observation: Observation, now: datetime) -> Check:
    source = observation.source
    checked_at = source.fetched_at if source else now
    if source and page.state.why_incomplete:
        observation = _incomplete(page, observation)
    is_read = observation.outcome in SUCCESSES
    if source and is_read and (reason := redirects.why_gone(page, source.url, observation.offers)):
        observation = Observation(
            outcome=CheckOutcome.GONE, reason=reason, answer=observation.answer
        )
    is_waiting = observation.outcome is CheckOutcome.WAITING_FOR_MODEL
    # The validators are kept only if the stored prices are all that this reply showed.
    state = replace(
        page.state,
        revision=page.state.revision + 1,
        etag=None,
        last_modified=None,
        content_digest=None,
        answer=observation.answer or page.state.answer,
        is_rechecking=page.state.is_rechecking and is_waiting,
        best_reading=_reading_for_review(page, observation, checked_at),
    )
    title = observation.title if observation.offers or not page.title else None
    after = replace(page, state=state, last_checked_at=checked_at, title=title or page.title)
    check = Check(
        page=after, checked_at=checked_at, outcome=observation.outcome, reason=observation.reason
    )
    if observation.version and (is_waiting or observation.outcome in SUCCESSES):
        check = _with_version(check, observation, observation.version)
    if source and observation.offers:
        assert observation.version, "offers are read from a page"
        edits = Edits(page, observation.version, observation.offers)
        awaited = page.state.unconfirmed or {}
        comparison = compare(page.offers, observation.offers, awaited, edits, observation.spared)
        reader = read_by(observation.offers, observation.version)
        check = _with_offers(check, comparison, source, reader, page.state.is_rechecking)
        return _with_text_edit(check, observation)
    if observation.outcome is CheckOutcome.GONE:
        return _gone(check)
    if observation.outcome is CheckOutcome.NO_PRICE:
        check = _with_text_edit(_with_state(check, gone_since=None), observation)
        return check if observation.is_in_doubt else _count_day_without_price(check)
    return check


def unmodified(page: TrackedPage, source: FetchInfo) -> Check:
    """The check of a page that has not changed: it stores the same prices again."""
    comparison, now = repeat(page.offers), source.fetched_at
    is_priced = any(entry.offer.amount is not None for entry in comparison.entries)
    state = replace(
        page.state,
        revision=page.state.revision + 1,
        is_rechecking=False,
        etag=source.etag or page.state.etag,
        last_modified=source.last_modified or page.state.last_modified,
    )
    return Check(
        page=replace(page, state=state, last_checked_at=now, last_priced_at=now),
        checked_at=now,
        outcome=CheckOutcome.PRICED if is_priced else CheckOutcome.QUOTE_ONLY,
        comparison=comparison,
        version_digest=page.state.read_digest,
    )


def _incomplete(page: TrackedPage, observation: Observation) -> Observation:
    """Notes that the browser was unavailable, and keeps the offers that only it can show."""
    unseen = page.rendered_offers
    reason = f"{observation.reason or ''} The reading is incomplete. {page.state.why_incomplete}"
    observation = replace(observation, reason=reason.strip(), spared=(*observation.spared, *unseen))
    return replace(observation, is_in_doubt=observation.is_in_doubt or bool(unseen))


def _reading_for_review(
    page: TrackedPage, observation: Observation, now: datetime
) -> Mapping[str, Any] | None:
    """A doubtful reading stays until the page is read again, or is gone."""
    if reading := observation.best_reading:
        offers = [offer.json_fields() for offer in reading.offers]
        return {"checked_at": now.isoformat(), "confidence": reading.confidence, "offers": offers}
    return (
        None if observation.outcome in (*SUCCESSES, CheckOutcome.GONE) else page.state.best_reading
    )


def _with_state(check: Check, **changes: Any) -> Check:
    return replace(check, page=replace(check.page, state=replace(check.page.state, **changes)))


def _is_pricing_page(page: TrackedPage, observation: Observation) -> bool:
    offers = (*observation.best_offers, *page.current_offers)
    return page.kind is ItemKind.PRICING or any(each.kind is not Kind.PRODUCT for each in offers)


def _with_version(check: Check, observation: Observation, version: PageVersion) -> Check:
    """Saves a new version of the page as proof: of a product, only when its prices are new."""
    is_pricing = _is_pricing_page(check.page, observation)
    if check.is_waiting and not is_pricing:
        return check
    # With no sure price to tell versions apart, a person must be shown the page as it is now.
    digest = (
        version.digest
        if is_pricing or not observation.offers
        else digest_of_prices(observation.offers)
    )
    if digest != check.page.state.seen_digest:
        new_version = version.pack(digest, check.checked_at, with_text=is_pricing)
        check = _with_state(replace(check, new_version=new_version), seen_digest=digest)
    return replace(check, version_digest=digest)


def _with_text_edit(check: Check, observation: Observation) -> Check:
    """Notes an edit of a pricing page's price-bearing text that no offer's change explains."""
    page, version, comparison = check.page, observation.version, check.comparison
    if not (version and _is_pricing_page(page, observation)) or comparison.unconfirmed:
        return check
    # A page with no figure at all is more likely broken for the day than edited.
    if version.digest == page.state.figures_digest or not figures_of(version.documents[-1]):
        return check
    check = _with_state(check, figures_digest=version.digest)
    if (kept := page.version(page.state.figures_digest)) is None:
        return check
    old, new = (figures_of(each.documents[-1]) for each in version.beside(kept))
    if comparison.tells_of_an_edit:
        # Totals, savings and repeats follow from a price, but the length of a trial does not.
        told = {line for o in (*page.current_offers, *observation.offers) for line in o.includes}
        old, new = trials_in(old, told), trials_in(new, told)
    if (texts := difference(old, new)) is None:
        return check
    edit = Edit(EditKind.TEXT, old_text=texts[0], new_text=texts[1], old_version_id=kept.id)
    return replace(check, comparison=replace(comparison, edits=[*comparison.edits, edit]))


def _with_offers(
    check: Check, comparison: Comparison, source: FetchInfo, reader: str, is_recheck: bool
) -> Check:
    if comparison.is_partial:
        source = source.without_validators()
    state = replace(
        check.page.state,
        read_by=reader,
        read_digest=check.version_digest,
        read_url=source.url,
        read_at=check.checked_at,
        etag=source.etag,
        last_modified=source.last_modified,
        content_digest=source.content_digest,
        unconfirmed=comparison.unconfirmed or None,
        # A page that differs at every request is not rechecked again and again.
        is_rechecking=bool(comparison.unconfirmed) and not is_recheck,
        gone_since=None,
        missed_at=None,
    )
    priced_at = check.checked_at if comparison.entries else check.page.last_priced_at
    page = replace(check.page, state=state, days_without_price=0, last_priced_at=priced_at)
    check = replace(check, page=page, comparison=comparison)
    if comparison.unconfirmed:
        return replace(check, reason="A large move or a withdrawal awaits a second check.")
    if comparison.rejected:
        amount = comparison.rejected[0].amount
        read = '"contact sales"' if amount is None else f"{amount:f}"
        reason = f"The page still reads as {read}, which is marked wrong."
        outcome = check.outcome if comparison.entries else CheckOutcome.NO_PRICE
        return replace(check, outcome=outcome, reason=reason)
    return check


def _gone(check: Check) -> Check:
    """Withdraws the page's offers once it has been gone on two different days."""
    since = check.page.state.gone_since or check.checked_at
    check = _count_day_without_price(_with_state(check, gone_since=since))
    if since.date() == check.checked_at.date():
        return check
    return replace(_with_state(check, unconfirmed=None), comparison=withdraw_all(check.page.offers))


def _count_day_without_price(check: Check) -> Check:
    """One more day without a price, however many checks the day has."""
    page, now = check.page, check.checked_at
    if page.state.missed_at and page.state.missed_at.date() == now.date():
        return check
    page = replace(page, days_without_price=page.days_without_price + 1)
    return _with_state(replace(check, page=page), missed_at=now)
