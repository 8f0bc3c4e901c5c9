"""The MODEL_READ stage: asks the model about the pages that nothing cheaper could read."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from pipeline_defs.clients.gemini.client import (
    GeminiClient,
    ModelAnswerError,
    ModelUnavailableError,
    ModelWaitError,
)
from pipeline_defs.config.settings import Settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.catalog import CheckOutcome, tracked_items
from pipeline_defs.extraction.assisted.recipe import learn_recipe
from pipeline_defs.links.sites import site_of
from pipeline_defs.tracking import rounds
from pipeline_defs.tracking.checks import Observation, conclude
from pipeline_defs.tracking.handler import CheckHandler
from pipeline_defs.tracking.model import answers, questions, recipes
from pipeline_defs.tracking.model.answers import Answer
from pipeline_defs.tracking.model.questions import Question
from pipeline_defs.tracking.model.recipes import StoredRecipe
from pipeline_defs.tracking.reading import FetchedPage
from pipeline_defs.tracking.retries import DeferredRetry
from pipeline_defs.work.handler import Done, Item, Result, Retry
from pipeline_defs.work.quota import wake_parked
from pipeline_defs.work.worker import Worker

_POLL_SECS = 0.1
# When this many answers for a template are no help, its other pages stop waiting for one.
_MAX_USELESS_ANSWERS = 2


def enqueue_due(db: Database, settings: Settings) -> int:
    """Wakes the pages that were parked, if a new key, model or budget has ended their wait."""
    return db.transact(wake_parked, settings)


def read_with_model(worker: Worker, gemini: GeminiClient) -> Counter[str]:
    counts = worker.drain(ModelRead(worker, gemini), clients=[gemini])
    rounds.close_stale_rounds(worker.db)
    return counts


class ModelRead(CheckHandler[Question]):
    stage = Stage.MODEL_READ

    def __init__(self, worker: Worker, gemini: GeminiClient) -> None:
        super().__init__(worker)
        self._gemini = gemini
        # Of the pages that wait for one template's recipe, only one at a time polls Postgres.
        self._template_locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def load(self, conn: sa.Connection, keys: Sequence[int]) -> Mapping[int, Question]:
        pages = self.load_active(conn, keys)
        questions.drop(conn, [key for key in keys if key not in pages])
        return questions.load(conn, pages)

    async def handle(self, item: Item, subject: Question) -> Result:
        fetched = subject.fetched()
        if not self._gemini.is_available:
            return self._end(subject, fetched.by_reader(self.why_no_model))
        if self.settings.model_use != "always" and (
            answer := await self._answer_from_recipe(item, subject, fetched)
        ):
            return self._end(subject, fetched.by_answer(answer))
        try:
            return await self._ask(subject, fetched)
        except ModelWaitError as wait:
            if wait.parked and fetched.by_reader().offers:
                return self._end(subject, fetched.after_failure(wait.reason))
            reason = wait.reason
            return wait.as_wait(lambda conn: _explain_wait(conn, item.key, reason))
        except ModelUnavailableError as error:
            if item.is_last_attempt:
                observation = fetched.after_failure(error.reason)
                retry = None if observation.offers else DeferredRetry(site_of(fetched.page.url))
                return self._end(subject, observation, retry=retry)
            return Retry(error.reason)

    async def _answer_from_recipe(
        self, item: Item, question: Question, fetched: FetchedPage
    ) -> Answer | None:
        """A recipe's answer, waiting for one while another page asks for this template."""
        tried: list[StoredRecipe] = []
        may_ask = False
        async with self._template_locks[question.template]:
            while True:
                # Loaded again after becoming leader, since the last leader may have stored one.
                candidates = await self.db.atransact(
                    recipes.recipes_for, item.key, question.template
                )
                answer = fetched.by_recipes(x for x in candidates if x not in tried)
                tried = candidates
                others = sum(learned.item_id != item.key for learned in candidates)
                if answer or may_ask or others >= _MAX_USELESS_ANSWERS:
                    return answer
                may_ask = await self.db.atransact(questions.become_leader, question, item.token)
                if not may_ask:
                    await asyncio.sleep(_POLL_SECS)

    async def _ask(self, question: Question, fetched: FetchedPage) -> Done:
        try:
            answer = await answers.ask(
                self._gemini,
                fetched.document,
                fetched.kind,
                fetched.last_answer,
                fetched.page.current_offers,
            )
        except ModelAnswerError as error:
            return self._end(
                question, fetched.after_failure(error.reason), StoredRecipe(fetched.page.id, None)
            )
        is_sound = not (answer.flawed_tries or fetched.repeats_a_mistake(answer.offers))
        recipe = learn_recipe(fetched.document, answer.offers) if is_sound else None
        return self._end(question, fetched.by_answer(answer), StoredRecipe(fetched.page.id, recipe))

    def _end(
        self,
        question: Question,
        observation: Observation,
        learned: StoredRecipe | None = None,
        retry: DeferredRetry | None = None,
    ) -> Done:
        # The check dates from its fetch, however long it waited.
        check = conclude(question.page, observation, question.source.fetched_at)
        now = self.db.now()

        def store(conn: sa.Connection) -> None:
            questions.remove(conn, check.page)
            if learned:
                recipes.save(conn, learned, question.template, now)

        return self.done(check, store, retry)


def _explain_wait(conn: sa.Connection, item_id: int, reason: str) -> None:
    item = tracked_items.c
    is_waiting = (item.id == item_id) & (item.outcome == CheckOutcome.WAITING_FOR_MODEL)
    conn.execute(tracked_items.update().where(is_waiting).values(reason=reason))
