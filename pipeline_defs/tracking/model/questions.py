"""Stores the fetched pages that wait for the model, so that they need not be fetched again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self
from uuid import UUID

import sqlalchemy as sa

from pipeline_defs.config.stages import Stage
from pipeline_defs.db import bulk
from pipeline_defs.db.locks import Lock, lock_until_commit
from pipeline_defs.db.tables.tracking import model_questions
from pipeline_defs.db.tables.work import WorkStatus, work_items
from pipeline_defs.extraction.reader import read_page
from pipeline_defs.tracking.checks import FetchInfo
from pipeline_defs.tracking.pages import TrackedPage
from pipeline_defs.tracking.reading import FetchedPage
from pipeline_defs.tracking.versions import packed, unpacked
from pipeline_defs.work.queue import enqueue, has_status

_question, _work = model_questions.c, work_items.c


@dataclass(frozen=True, slots=True)
class Question:
    page: TrackedPage
    template: str
    source: FetchInfo
    packed_html: bytes
    packed_undrawn_html: bytes | None

    @classmethod
    def about(cls, fetched: FetchedPage, page: TrackedPage) -> Self:
        """`page` is the page as its check leaves it."""
        unrendered = packed(fetched.unrendered) if fetched.unrendered else None
        return cls(page, fetched.template, fetched.source, packed(fetched.document), unrendered)

    def fetched(self) -> FetchedPage:
        url = self.source.url
        document = unpacked(self.packed_html, url)
        unrendered = unpacked(self.packed_undrawn_html, url) if self.packed_undrawn_html else None
        return FetchedPage(self.page, self.source, document, read_page(document), unrendered)


def put(conn: sa.Connection, question: Question) -> bool:
    """Queues the question in place of the page's last. False if its work is dead."""
    source, item_id = question.source, question.page.id
    values = {
        "revision": question.page.state.revision,
        "template": question.template,
        "url": source.url,
        "fetched_at": source.fetched_at,
        "etag": source.etag,
        "last_modified": source.last_modified,
        "packed_html": question.packed_html,
        "packed_undrawn_html": question.packed_undrawn_html,
    }
    alike = sa.select(sa.func.count()).where(_question.template == question.template)
    # Each template's first page goes ahead of any second, which its recipe may then read.
    enqueue(conn, Stage.MODEL_READ, item_id, priority=conn.execute(alike).scalar_one())
    bulk.upsert(conn, model_questions, item_id=item_id, **values)
    status = sa.select(_work.status).where(_work.stage == Stage.MODEL_READ, _work.key == item_id)
    return conn.scalar(status) is not WorkStatus.DEAD


def load(conn: sa.Connection, pages: Mapping[int, TrackedPage]) -> dict[int, Question]:
    """These pages' questions. One that a later check or a correction has outdated is deleted."""
    questions = {}
    for row in conn.execute(model_questions.select().where(_question.item_id.in_(pages))).all():
        page = pages[row.item_id]
        if row.revision == page.state.revision:
            source = FetchInfo(
                url=row.url,
                fetched_at=row.fetched_at,
                etag=row.etag,
                last_modified=row.last_modified,
            )
            questions[page.id] = Question(
                page, row.template, source, row.packed_html, row.packed_undrawn_html
            )
        else:
            remove(conn, page)
    return questions


def remove(conn: sa.Connection, page: TrackedPage) -> None:
    """Removes the page's question, if the page has been written since it was put."""
    is_past = (_question.item_id == page.id) & (_question.revision < page.state.revision)
    conn.execute(model_questions.delete().where(is_past))


def drop(conn: sa.Connection, item_ids: Sequence[int]) -> None:
    """For items that are no longer tracked."""
    if item_ids:
        conn.execute(model_questions.delete().where(_question.item_id.in_(item_ids)))


def become_leader(conn: sa.Connection, question: Question, lease_token: UUID) -> bool:
    """Makes this the one page of its template that asks the model, unless another is asking.

    It leads for as long as its lease lasts, so until its answer, a wait or a crash.
    """
    lock_until_commit(conn, Lock.TEMPLATE.of(question.template))
    rival = sa.exists().where(
        _question.template == question.template,
        _question.item_id != question.page.id,
        _work.stage == Stage.MODEL_READ,
        _work.key == _question.item_id,
        _work.lease_token == _question.asking_under,
        _work.lease_expires_at > sa.func.now(),
        has_status(WorkStatus.PROCESSING),
    )
    if conn.scalar(sa.select(rival)):
        return False
    is_ours = _question.item_id == question.page.id
    conn.execute(model_questions.update().where(is_ours).values(asking_under=lease_token))
    return True
