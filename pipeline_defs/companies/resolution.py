"""The COMPANY stage: which company each link, or each row without one, is about."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import sqlalchemy as sa

from pipeline_defs.companies import registry
from pipeline_defs.companies.handler import RegistryHandler
from pipeline_defs.companies.mentions import Mention, mention_in, name_or_website
from pipeline_defs.companies.names import are_different_pages, is_respelling
from pipeline_defs.companies.namesakes import as_mention, company_named, reconsider_namesakes, says
from pipeline_defs.companies.refreshing import refresh
from pipeline_defs.companies.stated_sites import company_at
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.companies import companies, company_mentions
from pipeline_defs.db.tables.intake import sheet_entries
from pipeline_defs.links.shared_sites import is_someone_elses
from pipeline_defs.links.sites import home_of, website_url
from pipeline_defs.runtime.clock import Clock
from pipeline_defs.work.handler import Done, Item, Result
from pipeline_defs.work.worker import Worker

_WHY_NO_COMPANY = {
    "job": "This job link has no company in its address.",
    "short": "A short link does not show where it leads, and LinkedIn is never requested.",
    "person": "A person's profile names no company.",
    "other": "This LinkedIn page names no company.",
    "row": "The row's company cell holds no name.",
}
_A_POST = "A post's address names no company."

_Row = sa.Row[*tuple[Any, ...]]
_mention, _entry = company_mentions.c, sheet_entries.c


def resolve_companies(worker: Worker) -> Counter[str]:
    """Gives each queued entry its company, and queues that company's website or a search for it."""
    return worker.drain(_CompanyHandler(worker.db.clock))


@dataclass(frozen=True)
class _CompanyHandler(RegistryHandler[_Row]):
    stage = Stage.COMPANY
    clock: Clock

    def load(self, conn: sa.Connection, keys: Sequence[int]) -> Mapping[int, _Row]:
        return {
            row.id: row for row in conn.execute(sheet_entries.select().where(_entry.id.in_(keys)))
        }

    async def handle(self, item: Item, subject: _Row) -> Result:
        outcome = "resolved" if _read(subject)[0] else "no_company"
        return Done(outcome, partial(resolve, entry=subject, now=self.clock()))


def _read(entry: _Row) -> tuple[Mention | None, str | None]:
    """What the entry says of its company, and that company's website."""
    url = website_url(entry.website or "")
    page = None if url else website_url(entry.pricing_page or "")
    if page and not is_someone_elses(urlsplit(page).hostname or "", entry.company):
        url = home_of(page)
    mention = mention_in(entry.company, url, entry.company_slug, entry.company_hint)
    if mention is None and entry.typed_company:
        name, url = name_or_website(entry.typed_company)
        mention = mention_in(name, url, None, None)
    return mention, url


def resolve(conn: sa.Connection, entry: _Row, now: datetime) -> None:
    mention, url = _read(entry)
    is_its_own = _mention.link_id == entry.id
    is_deleted = entry.url is None and entry.removed_at is not None
    before = conn.execute(company_mentions.select().where(is_its_own)).first()
    if before and not (before.is_stale or is_deleted) and as_mention(before) == mention:
        refresh(conn, before.company_id, now)
        return
    if before:
        conn.execute(company_mentions.delete().where(is_its_own))
    if mention is None:
        why = _WHY_NO_COMPANY.get(entry.identity.partition(":")[0], _A_POST)
        _mark(conn, entry.id, None, why)
    elif not is_deleted:  # A deleted row keeps its company, which an edit in its place may mean.
        _place(conn, entry, mention, url, before, now)
    if before:
        refresh(conn, before.company_id, now)
        reconsider_namesakes(conn, before.name_key, before.linkedin_slug, now)
        first_key = registry.get_company(conn, before.company_id).first_name_key
        if first_key != before.name_key:
            reconsider_namesakes(conn, first_key, None, now)


def _place(
    conn: sa.Connection,
    entry: _Row,
    mention: Mention,
    url: str | None,
    before: _Row | None,
    now: datetime,
) -> None:
    # The same words mean the same company, wherever a person or a search has since moved it.
    twin = conn.scalar(
        sa.select(sa.func.coalesce(_mention.merged_from_id, _mention.company_id))
        .where(says(mention), _entry.id == _mention.link_id, _entry.removed_at.is_(None))
        .limit(1)
    )
    if twin:
        company_id = _attach(conn, entry.id, mention, twin)
        if before or entry.groups or entry.pricing_page:
            refresh(conn, company_id, now)
        return
    edited = _edited_company(conn, entry, mention, before)
    if url:
        named = company_at(conn, mention, url, edited, now)
    else:
        named = company_named(conn, mention, now, edited)
    refresh(conn, _attach(conn, entry.id, mention, named), now)
    if url:
        reconsider_namesakes(conn, mention.name_key, mention.linkedin_slug, now)


def _edited_company(
    conn: sa.Connection, entry: _Row, mention: Mention, before: _Row | None
) -> int | None:
    """The company that the row named before its edit, unless it now plainly names another."""
    if before is None and entry.url is None:
        before = _replaced_row(conn, entry)
    if before is None or are_different_pages(before.linkedin_slug, mention.linkedin_slug):
        return None
    is_same = (mention.site and mention.site == before.site) or is_respelling(
        before.name_key, mention.name_key
    )
    return registry.survivor(conn, before.company_id) if is_same else None


def _replaced_row(conn: sa.Connection, entry: _Row) -> _Row | None:
    """A row with no link is known by its words, so editing it deletes one entry and adds one."""
    return conn.execute(
        sa.select(_entry.company_id, companies.c.name_key, companies.c.linkedin_slug)
        .add_columns(sa.null().label("site"))
        .join_from(sheet_entries, companies)
        .where(_entry.url.is_(None), _entry.removed_at == entry.extracted_at)
        .where(_entry.present_source == entry.present_source)
        .where(_entry.present_tab == entry.present_tab, _entry.present_row == entry.present_row)
        .order_by(_entry.extracted_at.desc())
    ).first()


def _mark(conn: sa.Connection, link_id: int, company_id: int | None, reason: str | None) -> None:
    conn.execute(
        sheet_entries.update()
        .where(_entry.id == link_id)
        .values(company_id=company_id, no_company_reason=reason)
    )


def _attach(conn: sa.Connection, link_id: int, mention: Mention, named: int) -> int:
    """Returns the company that has the entry, which differs from one that is merged."""
    company_id = registry.survivor(conn, named)
    place = {"company_id": company_id, "merged_from_id": None if named == company_id else named}
    conn.execute(company_mentions.insert(), {"link_id": link_id, **place, **asdict(mention)})
    _mark(conn, link_id, company_id, None)
    return company_id
