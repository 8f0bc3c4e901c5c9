"""The BRIEF stage, which writes and stores a brief for each company with news, and loads it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from pipeline_defs.clients.gemini.client import (
    GeminiClient,
    ModelError,
    ModelUnavailableError,
    ModelWaitError,
)
from pipeline_defs.config.settings import Settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.companies import IS_ACTIVE, companies
from pipeline_defs.db.tables.model import Purpose
from pipeline_defs.db.tables.reporting import BriefMethod, NewsKind, briefed_news, company_briefs
from pipeline_defs.reporting.briefs import writing
from pipeline_defs.reporting.briefs.facts import (
    PUBLIC_KINDS,
    CompanyFacts,
    gather_facts,
    outdated_companies,
)
from pipeline_defs.work.handler import Done, Handler, Item, Result, Retry
from pipeline_defs.work.queue import enqueue_from
from pipeline_defs.work.worker import Worker

_CONCURRENCY = 5


def enqueue_due(db: Database, settings: Settings) -> int:
    return db.transact(enqueue_from, Stage.BRIEF, outdated_companies(db.now()), only_if_idle=True)


def write_briefs(worker: Worker, gemini: GeminiClient, max_jobs: int | None = None) -> Counter[str]:
    enqueue_due(worker.db, worker.settings)
    writer = _Writer(worker.db, gemini, ZoneInfo(worker.settings.scheduler_timezone))
    return worker.drain(writer, clients=[gemini], concurrency=_CONCURRENCY, max_items=max_jobs)


@dataclass(frozen=True)
class _Brief:
    text: str
    method: BriefMethod
    note: str | None = None


@dataclass(frozen=True)
class _Writer(Handler[CompanyFacts]):
    stage = Stage.BRIEF

    db: Database
    gemini: GeminiClient
    zone: ZoneInfo

    def load(self, conn: sa.Connection, keys: Sequence[int]) -> Mapping[int, CompanyFacts]:
        # A run that looked for news just as a brief was committed queues its company again.
        outdated = outdated_companies(self.db.now()).subquery()
        wanted = sa.select(outdated.c.key).where(outdated.c.key.in_(keys))
        rows = conn.execute(sa.select(companies).where(companies.c.id.in_(wanted), IS_ACTIVE)).all()
        return {
            row.id: gather_facts(conn, row.id, row.name, self.db.now(), self.zone) for row in rows
        }

    async def handle(self, item: Item, subject: CompanyFacts) -> Result:
        note = None
        if subject.only(PUBLIC_KINDS).facts and self.gemini.is_available:
            try:
                return _done(
                    item, subject, _Brief(await self._ask_gemini(subject), BriefMethod.MODEL)
                )
            except writing.UnfaithfulDraftError as error:
                note = f"The model's draft {error}."
            except ModelError as error:
                # A short wait is worth better wording. A day's wait for the quota is not.
                if isinstance(error, ModelWaitError) and not error.parked:
                    return error.as_wait()
                if isinstance(error, ModelUnavailableError) and not item.is_last_attempt:
                    return Retry(error.reason)
                note = error.reason
        return _done(
            item, subject, _Brief(writing.from_template(subject), BriefMethod.TEMPLATE, note)
        )

    async def _ask_gemini(self, news: CompanyFacts) -> str:
        """The model is sent only public facts, since a free key lets Google train on them."""
        public, private = news.only(PUBLIC_KINDS), news.only(set(NewsKind) - PUBLIC_KINDS)
        draft = await self.gemini.ask(
            Purpose.BRIEF, writing.INSTRUCTIONS, writing.prompt(public), writing.Draft
        )
        text = writing.from_draft(draft, public)
        return f"{text} {writing.from_template(private)}" if private.facts else text


def _done(item: Item, news: CompanyFacts, brief: _Brief) -> Done:
    store = partial(_store, company_id=item.key, news=news, brief=brief)
    return Done(brief.method.value, store)


def _store(conn: sa.Connection, company_id: int, news: CompanyFacts, brief: _Brief) -> None:
    company = sa.select(companies.c.id).filter_by(id=company_id)
    if conn.scalar(company.with_for_update(read=True, key_share=True)) is None:
        return  # It was merged into another meanwhile.
    cited = news.citations(brief.text)
    conn.execute(
        company_briefs.insert().values(
            company_id=company_id, citations=cited, written_at=news.as_of, **asdict(brief)
        )
    )
    conn.execute(briefed_news.delete().where(briefed_news.c.company_id == company_id))
    if news.events:
        covered = [{"company_id": company_id, **asdict(event)} for event in news.events]
        conn.execute(briefed_news.insert(), covered)


def current_brief(
    conn: sa.Connection, company_id: int, now: datetime, zone: ZoneInfo
) -> Mapping[str, Any] | None:
    """The stored brief if its facts are still current, or else a new one from the template.

    It has the columns of `company_briefs`. None for a company that has never had news.
    """
    name = conn.execute(sa.select(companies.c.name).filter_by(id=company_id)).scalar_one()
    news = gather_facts(conn, company_id, name, now, zone)
    its_briefs = sa.select(company_briefs).filter_by(company_id=company_id)
    stored = conn.execute(its_briefs.order_by(company_briefs.c.id.desc()).limit(1)).first()
    if stored is None and not news.events:
        return None
    if (
        stored is not None
        and stored.citations == news.citations(stored.text)
        and _has_covered(conn, company_id, news)
    ):
        return stored._asdict()
    text = writing.from_template(news)
    citations = news.citations(text)
    return {"text": text, "citations": citations, "method": BriefMethod.TEMPLATE, "written_at": now}


def _has_covered(conn: sa.Connection, company_id: int, news: CompanyFacts) -> bool:
    """A brief counts the events that it does not cite, so those must be the same too."""
    briefed = sa.select(*briefed_news.c["kind", "key"]).filter_by(company_id=company_id)
    covered = {(kind, key) for kind, key in conn.execute(briefed)}
    return covered == {(event.kind, event.key) for event in news.events}
