"""The PRICE_CHECK stage: fetches each due page, reads it, and stores what it shows.

`rounds` queues the pages, `fetching` gets each, `reading` chooses who reads it, `checks` compares
the result with the stored offers, and `recording` writes it.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial

import sqlalchemy as sa

from pipeline_defs.clients.browser.client import Browser
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.response import FetchError, SiteBusyError
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.catalog import CheckOutcome
from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.reader import read_page
from pipeline_defs.tracking import rounds
from pipeline_defs.tracking.checks import Check, Observation, conclude, unmodified
from pipeline_defs.tracking.fetching import conditional, redirects
from pipeline_defs.tracking.fetching.conditional import ConditionalFetcher, ConditionalResponse
from pipeline_defs.tracking.fetching.failures import FailedCheck, FailurePolicy, end_outages
from pipeline_defs.tracking.fetching.rendering import Renderer
from pipeline_defs.tracking.handler import CheckHandler
from pipeline_defs.tracking.model import questions
from pipeline_defs.tracking.model.questions import Question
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
        self._postpone_secs = worker.first_backoff_secs
        self._postponed: set[int] = set()
        self._fetcher = ConditionalFetcher(worker.db, worker.settings, web)
        self._failures = FailurePolicy(worker, web)
        self._renderer = Renderer(worker.db, web, browser)

    def load(self, conn: sa.Connection, keys: Sequence[int]) -> Mapping[int, TrackedPage]:
        # Curation enqueues new items itself, and they may arrive after the round began.
        now = self.db.now()
        rounds.admit(conn, keys, latest_tick(self.settings, now), now, self._run_id)
        pages = self.load_active(conn, keys)
        self._fetcher.load(conn, pages.values())
        self._postponed |= redirects.may_be_new_addresses(conn, pages.values())
        return pages

    async def handle(self, item: Item, subject: TrackedPage) -> Result:
        if subject.id in self._postponed:
            self._postponed.remove(subject.id)
            return Wait(self._postpone_secs, "the pages that left the sitemap")
        try:
            return await self._check(subject)
        except SiteBusyError as busy:
            return self._end(subject, await self._failures.while_busy(subject, busy))
        except FetchError as error:
            return self._end(subject, await self._failures.after_error(item, subject, error))

    def note_stored(self, conn: sa.Connection, checks: Sequence[Check]) -> None:
        answered = {check.page.domain_id for check in checks if check.outcome not in _UNANSWERED}
        end_outages(conn, answered, self.db.now())

    async def _check(self, page: TrackedPage) -> Result:
        reply = await self._fetcher.fetch(page)
        response, source = reply.response, reply.source
        if reply.is_unchanged:
            return self.done(unmodified(page, source))
        document = parse_page(
            response.body, response.url, response.content_type, response.packed_body
        )
        fetched = FetchedPage(page, source, document, read_page(document))
        fetched = await self._renderer.complete(fetched, response)

        if reason := await redirects.why_replaced(
            self.db, page, fetched.document, fetched.reading.offers
        ):
            observation: Observation | None = Observation(outcome=CheckOutcome.GONE, reason=reason)
        else:
            observation = await choose(self.db, self.settings, fetched)
        if outage := await self._failures.hidden_outage(fetched, observation):
            return self._end(page, outage)
        if observation is None:
            return self._leave_for_model(fetched)
        follow_up = await self._follow_up(fetched, reply, observation)
        return self.done(conclude(fetched.page, observation, source.fetched_at), follow_up)

    def _leave_for_model(self, fetched: FetchedPage) -> Result:
        page, now = fetched.page, fetched.source.fetched_at
        waiting = Observation(
            outcome=CheckOutcome.WAITING_FOR_MODEL,
            reason="The page waits for the model to read it.",
            title=fetched.reading.title,
            version=fetched.version,
        )
        check = conclude(page, waiting, now)
        question = Question.about(fetched, check.page)

        def leave_for_model(conn: sa.Connection) -> None:
            if not questions.put(conn, question):
                self.give_up(conn, page.id, "reading it with the model was given up")

        return self.done(check, leave_for_model)

    async def _follow_up(
        self, fetched: FetchedPage, reply: ConditionalResponse, observation: Observation
    ) -> Store | None:
        """A write for what the reply showed: that the site's cache is stale, or the page moved."""
        page, url, now = fetched.page, fetched.source.url, fetched.source.fetched_at
        seen = observation.offers
        if reply.shows_stale_cache(page, seen):
            return partial(conditional.distrust, page=page, now=now)
        if reply.response.has_moved and await redirects.may_move(self.db, page, url, seen):
            return partial(redirects.move, page=page, url=url, now=now)
        return None

    def _end(self, page: TrackedPage, failure: FailedCheck | Wait | Retry) -> Result:
        if not isinstance(failure, FailedCheck):
            return failure
        observation = Observation(outcome=failure.outcome, reason=failure.reason)
        return self.done(
            conclude(page, observation, self.db.now()), failure.follow_up, failure.retry
        )
