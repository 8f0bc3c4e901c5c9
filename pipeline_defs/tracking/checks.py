"""Works out what a finding means for its page. Pure: `recording` writes the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from pipeline_defs.db.tables.catalog import CheckOutcome, ItemKind
from pipeline_defs.extraction.offers import Kind, Offer, Reading
from pipeline_defs.tracking import redirects
from pipeline_defs.tracking.changes import Comparison, compare, repeat
from pipeline_defs.tracking.edits import Edits, read_by
from pipeline_defs.tracking.pages import KeptVersion, TrackedPage
from pipeline_defs.tracking.versions import PageVersion

SUCCESSES = (CheckOutcome.PRICED, CheckOutcome.QUOTE_ONLY, CheckOutcome.NO_PRICE)


@dataclass(frozen=True, slots=True, kw_only=True)
class Source:
    """The reply that a finding was read from."""

    url: str
    fetched_at: datetime
    etag: str | None = None
    last_modified: str | None = None

    def without_validators(self) -> "Source":
        """For a reading that a 304 must not prolong."""
        return replace(self, etag=None, last_modified=None)


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    """What a look at the page gave, before it is compared with anything."""

    outcome: CheckOutcome
    reason: str | None = None
    offers: tuple[Offer, ...] = ()
    # Missing from `offers`, perhaps, but not known to have left the page.
    spared: tuple[Offer, ...] = ()
    title: str | None = None
    source: Source | None = None
    # The page that `offers` were read from.
    version: PageVersion | None = None
    # The page may well have a price, which could not be pinned down.
    is_in_doubt: bool = False
    # A doubtful reading. It is kept for a person to review, and none of it is stored as a price.
    best_reading: Reading | None = None
    # The model's answer, to be remembered in place of the last.
    answer: Mapping[str, Any] | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Check:
    """All that one check writes. `page` is the page as the check leaves it."""

    page: TrackedPage
    checked_at: datetime
    outcome: CheckOutcome
    reason: str | None = None
    comparison: Comparison = field(default_factory=Comparison)
    # To be kept in place of the page's last version.
    new_version: KeptVersion | None = None

    @property
    def is_waiting(self) -> bool:
        return self.outcome is CheckOutcome.WAITING_FOR_MODEL


def conclude(page: TrackedPage, finding: Finding, now: datetime) -> Check:
    source = finding.source
    checked_at = source.fetched_at if source else now
    if source and page.state.why_incomplete:
        finding = _incomplete(page, finding)
    is_read = finding.outcome in SUCCESSES
    if source and is_read and (reason := redirects.why_gone(page, source.url, finding.offers)):
        finding = Finding(outcome=CheckOutcome.GONE, reason=reason, answer=finding.answer)
    is_waiting = finding.outcome is CheckOutcome.WAITING_FOR_MODEL
    # A 304 vouches for the stored prices only if they are all that the last reply showed.
    state = replace(
        page.state,
        revision=page.state.revision + 1,
        etag=None,
        last_modified=None,
        answer=finding.answer or page.state.answer,
        is_rechecking=page.state.is_rechecking and is_waiting,
        best_reading=_for_review(page, finding, checked_at),
    )
    title = finding.title if finding.offers or not page.title else None
    after = replace(page, state=state, last_checked_at=checked_at, title=title or page.title)
    check = Check(page=after, checked_at=checked_at, outcome=finding.outcome, reason=finding.reason)
    if source and finding.offers:
        assert finding.version, "offers are read from a page"
        edits = Edits(page, finding.version, finding.offers)
        awaited = page.state.unconfirmed or {}
        comparison = compare(page.offers, finding.offers, awaited, edits, finding.spared)
        check = _with_version(check, finding.version, finding.offers)
        return _with_offers(check, comparison, source, page.state.is_rechecking)
    if finding.outcome is CheckOutcome.GONE:
        return _gone(check)
    if finding.outcome is CheckOutcome.NO_PRICE:
        after = replace(after, state=replace(state, gone_since=None))
        return replace(check, page=after if finding.is_in_doubt else _missed(after, checked_at))
    return check


def unmodified(page: TrackedPage, now: datetime) -> Check:
    """A 304: a check with the same prices."""
    comparison = repeat(page.offers)
    is_priced = any(entry.offer.amount is not None for entry in comparison.entries)
    state = replace(page.state, revision=page.state.revision + 1, is_rechecking=False)
    return Check(
        page=replace(page, state=state, last_checked_at=now, last_priced_at=now),
        checked_at=now,
        outcome=CheckOutcome.PRICED if is_priced else CheckOutcome.QUOTE_ONLY,
        comparison=comparison,
    )


def _incomplete(page: TrackedPage, finding: Finding) -> Finding:
    """A reading without the browser's help says so, and withdraws nothing that only it shows."""
    unseen = page.rendered_offers
    reason = f"{finding.reason or ''} The reading is incomplete. {page.state.why_incomplete}"
    finding = replace(finding, reason=reason.strip(), spared=(*finding.spared, *unseen))
    return replace(finding, is_in_doubt=finding.is_in_doubt or bool(unseen))


def _for_review(page: TrackedPage, finding: Finding, now: datetime) -> Mapping[str, Any] | None:
    """A doubtful reading stays until the page is read again, or is gone."""
    if reading := finding.best_reading:
        offers = [offer.json_fields() for offer in reading.offers]
        return {"checked_at": now.isoformat(), "confidence": reading.confidence, "offers": offers}
    return None if finding.outcome in (*SUCCESSES, CheckOutcome.GONE) else page.state.best_reading


def _with_version(check: Check, version: PageVersion, offers: Sequence[Offer]) -> Check:
    """Notes what read the page. A product's page is not kept, since its digest costs a walk."""
    page = check.page
    state = replace(page.state, read_by=read_by(offers, version))
    check = replace(check, page=replace(page, state=state))
    if page.version:
        is_new = page.version.digest != version.digest
    else:
        is_new = page.kind is ItemKind.PRICING or any(o.kind is not Kind.PRODUCT for o in offers)
    return replace(check, new_version=version.pack(check.checked_at)) if is_new else check


def _with_offers(check: Check, comparison: Comparison, source: Source, is_recheck: bool) -> Check:
    is_whole = not comparison.is_partial
    state = replace(
        check.page.state,
        read_url=source.url,
        read_at=check.checked_at,
        etag=source.etag if is_whole else None,
        last_modified=source.last_modified if is_whole else None,
        unconfirmed=comparison.unconfirmed or None,
        # A page that differs at every look is not asked again and again.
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
        reason = (
            f"The page still reads as {comparison.rejected[0].amount:f}, which is marked wrong."
        )
        outcome = check.outcome if comparison.entries else CheckOutcome.NO_PRICE
        return replace(check, outcome=outcome, reason=reason)
    return check


def _gone(check: Check) -> Check:
    page = check.page
    since = page.state.gone_since or check.checked_at
    page = _missed(replace(page, state=replace(page.state, gone_since=since)), check.checked_at)
    if since.date() == check.checked_at.date():
        return replace(check, page=page)
    return replace(
        check,
        page=replace(page, state=replace(page.state, unconfirmed=None)),
        comparison=Comparison(withdrawn=[each for each in page.offers if each.stands]),
    )


def _missed(page: TrackedPage, now: datetime) -> TrackedPage:
    """One more day without a price, however many checks the day has."""
    if page.state.missed_at and page.state.missed_at.date() == now.date():
        return page
    state = replace(page.state, missed_at=now)
    return replace(page, state=state, days_without_price=page.days_without_price + 1)
