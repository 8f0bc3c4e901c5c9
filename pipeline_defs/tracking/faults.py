"""Decides what comes of a check that did not get its page: a wait, a retry or a failure."""

from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from pipeline_defs.clients.web.client import MAX_STRIKES, PAUSES, WebClient
from pipeline_defs.clients.web.failures import Failure, FetchError, SiteBusyError
from pipeline_defs.daily import next_tick
from pipeline_defs.db.tables.catalog import CheckOutcome
from pipeline_defs.db.tables.fetching import LONG_OUTAGE
from pipeline_defs.extraction.holding_pages import is_holding_page
from pipeline_defs.sites import site_of
from pipeline_defs.tracking import outages, redirects
from pipeline_defs.tracking.checks import Finding
from pipeline_defs.tracking.findings import Look
from pipeline_defs.tracking.pages import TrackedPage
from pipeline_defs.tracking.retries import Later
from pipeline_defs.work.handler import Item, Retry, Store, Wait
from pipeline_defs.work.site_holds import hold_on
from pipeline_defs.work.worker import Worker

# Three holds of this length still leave the day time to say that the site is blocked.
_LONGEST_WAIT = timedelta(hours=2)
# A site that has been down this long gets one request a check. A flaky one keeps its retries.
_SETTLED_OUTAGE = timedelta(minutes=5)
# No use retrying within seconds, but this is how a restarting server or a lost network looks.
_DOWN_FOR_NOW = (Failure.UNREACHABLE, Failure.NO_SUCH_HOST)
_OUTCOMES = {
    Failure.BLOCKED: CheckOutcome.BLOCKED,
    Failure.DISALLOWED: CheckOutcome.DISALLOWED,
    Failure.GONE: CheckOutcome.GONE,
}


@dataclass(frozen=True, slots=True)
class FailedCheck:
    outcome: CheckOutcome
    reason: str
    later: Later | None = None
    sequel: Store | None = None


class Faults:
    def __init__(self, worker: Worker, web: WebClient) -> None:
        self._db = worker.db
        self._settings = worker.settings
        self._probe = outages.SiteProbe(worker.db, web)

    async def after_error(
        self, item: Item, page: TrackedPage, error: FetchError
    ) -> Retry | FailedCheck:
        may_retry = error.passing and not item.is_last_attempt
        if may_retry and await self._time_down(page) < _SETTLED_OUTAGE:
            return Retry(error.reason)
        if outages.may_be_an_outage(error) and (reason := await self._probe.why_down(page)):
            return await self._in_outage(page, reason)
        may_pass = error.passing or error.kind in _DOWN_FOR_NOW or error.status in PAUSES
        later = Later(site_of(page.url)) if may_pass else None
        return FailedCheck(_OUTCOMES.get(error.kind, CheckOutcome.FAILED), error.reason, later)

    async def while_busy(self, page: TrackedPage, busy: SiteBusyError) -> Wait | FailedCheck:
        """A check waits for a site, unless its hold is long or is one of many in a row."""
        hold, now = await self._db.atransact(hold_on, busy.site), self._db.now()
        longest = min(_LONGEST_WAIT, next_tick(self._settings, now) - now)
        if hold is None or (hold.strikes <= MAX_STRIKES and hold.time_left < longest):
            return Wait(busy.wait_secs, busy.site)
        later = Later(busy.site, hold.time_left)
        if hold.is_for_maintenance:
            return await self._in_outage(page, f"{busy.site} answers HTTP 503.", later)
        reason = f"{busy.site} answers HTTP 429, and is on hold. `pricetrail retry` lifts the hold."
        return FailedCheck(CheckOutcome.BLOCKED, reason, later)

    async def hidden_outage(self, look: Look, finding: Finding | None) -> FailedCheck | None:
        """An outage in which the site answers with success, but not with the page."""
        if _is_in_place_of_the_page(look, finding) and (
            reason := await self._probe.why_down(look.page)
        ):
            return await self._in_outage(look.page, reason)
        return None

    async def _in_outage(
        self, page: TrackedPage, reason: str, later: Later | None = None
    ) -> FailedCheck:
        """`failed` withdraws nothing, and brings no page nearer to being retired."""
        now = self._db.now()
        is_long = await self._time_down(page) >= LONG_OUTAGE
        return FailedCheck(
            CheckOutcome.FAILED,
            f"The whole site is down. {reason}",
            None if is_long else later or Later(site_of(page.url)),
            partial(outages.note, domain_id=page.domain_id, reason=reason, now=now),
        )

    async def _time_down(self, page: TrackedPage) -> timedelta:
        since = await self._db.atransact(outages.down_since, page.domain_id)
        return self._db.now() - since if since else timedelta()


def _is_in_place_of_the_page(look: Look, finding: Finding | None) -> bool:
    page, seen = look.page, (finding or look.reading).offers
    if seen and redirects.is_same_place(page.url, look.source.url):
        return False
    if is_holding_page(look.document) or redirects.why_gone(page, look.source.url, seen):
        return True
    if finding is None or finding.is_in_doubt:
        return False
    has_lost_price = finding.outcome is CheckOutcome.NO_PRICE and bool(page.standing_offers)
    return has_lost_price or finding.outcome is CheckOutcome.GONE
