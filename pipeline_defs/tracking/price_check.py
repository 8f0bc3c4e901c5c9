"""The PRICE_CHECK stage: fetches each due page, reads it, and stores what it shows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import timedelta

import sqlalchemy as sa

from pipeline_defs.clients.browser.client import Browser
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.failures import Failure, FetchError, SiteBusyError
from pipeline_defs.clients.web.response import Response
from pipeline_defs.daily import latest_tick
from pipeline_defs.db.tables.catalog import CheckOutcome
from pipeline_defs.extraction.assisted.recipe import template_key
from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.reader import read_page
from pipeline_defs.stages import Stage
from pipeline_defs.tracking import questions, recipes, rounds
from pipeline_defs.tracking.checks import Finding, Source, conclude, unmodified
from pipeline_defs.tracking.choice import choose
from pipeline_defs.tracking.findings import Look
from pipeline_defs.tracking.handler import CheckHandler
from pipeline_defs.tracking.pages import TrackedPage
from pipeline_defs.tracking.questions import Question
from pipeline_defs.tracking.recipes import Lesson
from pipeline_defs.tracking.rendering import Renderer
from pipeline_defs.work.handler import Item, Result, Retry, Wait
from pipeline_defs.work.worker import Worker

# Some servers answer 304 whatever has changed, and a new release may read a page better.
_TRUST_IN_VALIDATORS = timedelta(days=7)
_SECOND_REQUEST_PATIENCE_SECS = 60
_OUTCOMES = {
    Failure.BLOCKED: CheckOutcome.BLOCKED,
    Failure.DISALLOWED: CheckOutcome.DISALLOWED,
    Failure.GONE: CheckOutcome.GONE,
}


def check_prices(worker: Worker, web: WebClient, *, check_all: bool = False) -> Counter[str]:
    """Checks the items that are due or, with `check_all`, every active one."""
    db = worker.db
    if worker.is_held(Stage.PRICE_CHECK):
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
        self._web = web
        self._renderer = Renderer(worker.db, web, browser)

    def load(self, conn: sa.Connection, keys: Sequence[int]) -> Mapping[int, TrackedPage]:
        # Curation enqueues new items itself, and they may arrive after the round began.
        now = self.db.now()
        rounds.admit(conn, keys, latest_tick(self.settings, now), now, self._run_id)
        return self.load_active(conn, keys)

    async def handle(self, item: Item, subject: TrackedPage) -> Result:
        try:
            return await self._check(subject)
        except SiteBusyError as busy:
            return Wait(busy.wait_secs, busy.site)
        except FetchError as error:
            if error.passing and not item.is_last_attempt:
                return Retry(error.reason)
            outcome = _OUTCOMES.get(error.kind, CheckOutcome.FAILED)
            finding = Finding(outcome=outcome, reason=error.reason)
            return self.done(conclude(subject, finding, self.db.now()))

    async def _check(self, page: TrackedPage) -> Result:
        response = await self._fetch(page)
        now = self.db.now()
        if response.not_modified:
            return self.done(unmodified(page, now))
        source = Source(
            url=response.url,
            fetched_at=now,
            etag=response.etag,
            last_modified=response.last_modified,
        )
        document = parse_page(response.body, response.url, response.content_type)
        look = Look(page, source, document, read_page(document))
        look = await self._renderer.complete(look, response)

        async def lessons() -> list[Lesson]:
            return await self.db.atransact(
                recipes.lessons_for, page.id, template_key(look.document)
            )

        if finding := await choose(self.settings, look, lessons):
            return self.done(conclude(look.page, finding, now))
        return self._leave_for_model(look)

    def _leave_for_model(self, look: Look) -> Result:
        page, now = look.page, look.source.fetched_at
        waiting = Finding(
            outcome=CheckOutcome.WAITING_FOR_MODEL,
            reason="The page waits for the model to read it.",
            title=look.reading.title,
        )
        check = conclude(page, waiting, now)
        question = Question.about(look, check.page, template_key(look.document))

        def leave_for_model(conn: sa.Connection) -> None:
            if not questions.put(conn, question):
                self.give_up(conn, page.id, "reading it with the model was given up")

        return self.done(check, leave_for_model)

    async def _fetch(self, page: TrackedPage) -> Response:
        state = page.state
        if state.read_at is None or self.db.now() - state.read_at >= _TRUST_IN_VALIDATORS:
            return await self._web.get(page.url)
        response = await self._web.get(page.url, etag=state.etag, last_modified=state.last_modified)
        if response.not_modified and response.url != state.read_url:
            # It now redirects elsewhere, and that page's age says nothing of ours.
            return await self._web.get(page.url, patience_secs=_SECOND_REQUEST_PATIENCE_SECS)
        return response
