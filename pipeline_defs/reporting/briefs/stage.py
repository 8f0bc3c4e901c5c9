"""The BRIEF stage: one job for each company with news."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from pipeline_defs.clients.gemini.client import GeminiClient
from pipeline_defs.clients.gemini.errors import ModelError, ModelFaultError, ModelWaitError
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.companies import IS_ACTIVE, companies
from pipeline_defs.db.tables.model import Purpose
from pipeline_defs.db.tables.reporting import BriefMethod, NewsKind, briefed_news, company_briefs
from pipeline_defs.reporting.briefs import drafts
from pipeline_defs.reporting.briefs.facts import PUBLIC_KINDS, Dossier, gather
from pipeline_defs.reporting.briefs.news import outdated_companies
from pipeline_defs.reporting.briefs.template import from_template
from pipeline_defs.settings import Settings
from pipeline_defs.stages import Stage
from pipeline_defs.work.handler import Done, Handler, Item, Result, Retry
from pipeline_defs.work.queue import enqueue_from
from pipeline_defs.work.worker import Worker

MOST_AT_ONCE = 5


def enqueue_due(db: Database, settings: Settings) -> int:
    return db.transact(enqueue_from, Stage.BRIEF, outdated_companies(db.now()), only_if_idle=True)


def write_briefs(worker: Worker, gemini: GeminiClient, max_jobs: int | None = None) -> Counter[str]:
    enqueue_due(worker.db, worker.settings)
    writer = _Writer(worker.db, gemini, ZoneInfo(worker.settings.scheduler_timezone))
    return worker.drain(writer, clients=[gemini], concurrency=MOST_AT_ONCE, max_items=max_jobs)


@dataclass(frozen=True)
class _Brief:
    text: str
    method: BriefMethod
    note: str | None = None


@dataclass(frozen=True)
class _Writer(Handler[Dossier]):
    stage = Stage.BRIEF

    db: Database
    gemini: GeminiClient
    zone: ZoneInfo

    def load(self, conn: sa.Connection, keys: Sequence[int]) -> Mapping[int, Dossier]:
        # A run that looked for news just as a brief was committed queues its company again.
        outdated = outdated_companies(self.db.now()).subquery()
        wanted = sa.select(outdated.c.key).where(outdated.c.key.in_(keys))
        rows = conn.execute(sa.select(companies).where(companies.c.id.in_(wanted), IS_ACTIVE)).all()
        return {row.id: gather(conn, row.id, row.name, self.db.now(), self.zone) for row in rows}

    async def handle(self, item: Item, subject: Dossier) -> Result:
        note = None
        if subject.only(PUBLIC_KINDS).facts and self.gemini.is_available:
            try:
                return _done(item, subject, _Brief(await self._worded(subject), BriefMethod.MODEL))
            except drafts.UnfaithfulDraftError as error:
                note = f"The model's draft {error}."
            except ModelError as error:
                # A short wait is worth better wording. A day's wait for the quota is not.
                if isinstance(error, ModelWaitError) and not error.parked:
                    return error.as_wait()
                if isinstance(error, ModelFaultError) and not item.is_last_attempt:
                    return Retry(error.reason)
                note = error.reason
        return _done(item, subject, _Brief(from_template(subject), BriefMethod.TEMPLATE, note))

    async def _worded(self, dossier: Dossier) -> str:
        """The model is sent only public facts, since a free key lets Google train on them."""
        public, private = dossier.only(PUBLIC_KINDS), dossier.only(set(NewsKind) - PUBLIC_KINDS)
        draft = await self.gemini.ask(
            Purpose.BRIEF, drafts.INSTRUCTIONS, drafts.question(public), drafts.Draft
        )
        text = drafts.from_draft(draft, public)
        return f"{text} {from_template(private)}" if private.facts else text


def _done(item: Item, dossier: Dossier, brief: _Brief) -> Done:
    store = partial(_store, company_id=item.key, dossier=dossier, brief=brief)
    return Done(brief.method.value, store)


def _store(conn: sa.Connection, company_id: int, dossier: Dossier, brief: _Brief) -> None:
    company = sa.select(companies.c.id).filter_by(id=company_id)
    if conn.scalar(company.with_for_update(read=True, key_share=True)) is None:
        return  # It was merged into another meanwhile.
    cited = dossier.citations(brief.text)
    conn.execute(
        company_briefs.insert().values(
            company_id=company_id, citations=cited, written_at=dossier.as_of, **asdict(brief)
        )
    )
    conn.execute(briefed_news.delete().where(briefed_news.c.company_id == company_id))
    if dossier.events:
        covered = [{"company_id": company_id, **asdict(event)} for event in dossier.events]
        conn.execute(briefed_news.insert(), covered)
