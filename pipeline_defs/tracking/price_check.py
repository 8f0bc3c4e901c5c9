"""The PRICE_CHECK stage: fetches each due page, reads it, and stores what it shows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial

import sqlalchemy as sa

from pipeline_defs.clients.browser.client import Browser
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.response import FetchError, SiteBusyError
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.catalog import CheckOutcome
from pipeline_defs.extraction.assisted.recipe import template_key
from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.reader import read_page
from pipeline_defs.tracking import rounds
from pipeline_defs.tracking.checks import Check, FetchInfo, Observation, conclude, unmodified
from pipeline_defs.tracking.fetching import conditional, redirects
from pipeline_defs.tracking.fetching.conditional import ConditionalFetcher, ConditionalResponse
from pipeline_defs.tracking.fetching.failures import FailedCheck, Faults, end_outages
from pipeline_defs.tracking.fetching.rendering import Renderer
from pipeline_defs.tracking.handler import CheckHandler
from pipeline_defs.tracking.model import questions, recipes
from pipeline_defs.tracking.model.questions import Question
from pipeline_defs.tracking.model.recipes import Lesson
from pipeline_defs.tracking.pages import TrackedPage
from pipeline_defs.tracking.reading import FetchedPage, choose
from pipeline_defs.work.daily import latest_tick
from pipeline_defs.work.handler import Item, Result, Retry, Store, Wait
from pipeline_defs.work.worker import Worker

_UNANSWERED = (CheckOutcome.FAILED, CheckOutcome.BLOCKED, CheckOutcome.DISALLOWED)


def check_prices(worker: Worker, web: WebClient, *, check_all: bool = False) -> Counter[str]:
    """Checks the items that are due or, with `check_all`, every active one."""
    db = worker.db
    if worker.should_stop(Stage.PRICE_CHECK):
        return Counter()
    begin = rounds.start_round if check_all else rounds.take_due
    begin(db, worker.settings, worker.run_id)
    if worker.run_id:
        db.transact(rounds.adopt, worker.run_id)
    browser = Browser(worker.settings, web)
    counts = worker.drain(PriceCheck(worker, web, browser), clients=[web, browser])
    rounds.close_stale_rounds(db)
    return counts


class PriceCheck(CheckHandler[TrackedPage]):
    stage = Stage.PRICE_CHECK

    def __init__(self, worker: Worker, web: WebClient, browser: Browser) -> None:
        super().__init__(worker)
        self._run_id = worker.run_id
        self._pause_secs = worker.first_backoff_secs
        self._held_back: set[int] = set()
        self._fetcher = ConditionalFetcher(worker.db, web)
        self._faults = Faults(worker, web)
        self._renderer = Renderer(worker.db, web, browser)

    def load(self, conn: sa.Connection, keys: Sequence[int]) -> Mapping[int, TrackedPage]:
        # Curation enqueues new items itself, and they may arrive after the round began.
        now = self.db.now()
        rounds.admit(conn, keys, latest_tick(self.settings, now), now, self._run_id)
        pages = self.load_active(conn, keys)
        self._fetcher.load(conn, pages.values())
        self._held_back |= redirects.may_be_new_addresses(conn, pages.values())
        return pages

    async def handle(self, item: Item, subject: TrackedPage) -> Result:
        if subject.id in self._held_back:
            self._held_back.remove(subject.id)
            return Wait(self._pause_secs, "the pages that left the sitemap")
        try:
            return await self._check(subject)
        except SiteBusyError as busy:
            return self._end(subject, await self._faults.while_busy(subject, busy))
        except FetchError as error:
            return self._end(subject, await self._faults.after_error(item, subject, error))

    def note_stored(self, conn: sa.Connection, checks: Sequence[Check]) -> None:
        answered = {check.page.domain_id for check in checks if check.outcome not in _UNANSWERED}
        end_outages(conn, answered, self.db.now())

    async def _check(self, page: TrackedPage) -> Result:
        fetched = await self._fetcher.fetch(page)
        response = fetched.response
        now = self.db.now()
        if response.not_modified:
            return self.done(unmodified(page, now))
        source = FetchInfo(
            url=response.url,
            fetched_at=now,
            etag=response.etag,
            last_modified=response.last_modified,
        )
        document = parse_page(
            response.body, response.url, response.content_type, response.packed_body
        )
        look = FetchedPage(page, source, document, read_page(document))
        look = await self._renderer.complete(look, response)

        async def lessons() -> list[Lesson]:
            return await self.db.atransact(
                recipes.lessons_for, page.id, template_key(look.document)
            )

        if reason := await redirects.why_replaced(
            self.db, page, look.document, look.reading.offers
        ):
            finding: Observation | None = Observation(outcome=CheckOutcome.GONE, reason=reason)
        else:
            finding = await choose(self.settings, look, lessons)
        if outage := await self._faults.hidden_outage(look, finding):
            return self._end(page, outage)
        if finding is None:
            return self._leave_for_model(look)
        sequel = await self._sequel(look, fetched, finding)
        return self.done(conclude(look.page, finding, now), sequel)

    def _leave_for_model(self, look: FetchedPage) -> Result:
        page, now = look.page, look.source.fetched_at
        waiting = Observation(
            outcome=CheckOutcome.WAITING_FOR_MODEL,
            reason="The page waits for the model to read it.",
            title=look.reading.title,
            version=look.version,
        )
        check = conclude(page, waiting, now)
        question = Question.about(look, check.page, template_key(look.document))

        def leave_for_model(conn: sa.Connection) -> None:
            if not questions.put(conn, question):
                self.give_up(conn, page.id, "reading it with the model was given up")

        return self.done(check, leave_for_model)

    async def _sequel(
        self, look: FetchedPage, fetched: ConditionalResponse, finding: Observation
    ) -> Store | None:
        """What the reply showed about the site's cache or the page's address."""
        page, url, seen, now = look.page, look.source.url, finding.offers, look.source.fetched_at
        if fetched.shows_stale_cache(page, seen):
            return partial(conditional.distrust, page=page, now=now)
        if fetched.response.has_moved and await redirects.may_move(self.db, page, url, seen):
            return partial(redirects.move, page=page, url=url, now=now)
        return None

    def _end(self, page: TrackedPage, fault: FailedCheck | Wait | Retry) -> Result:
        if not isinstance(fault, FailedCheck):
            return fault
        finding = Observation(outcome=fault.outcome, reason=fault.reason)
        return self.done(conclude(page, finding, self.db.now()), fault.sequel, fault.later)
