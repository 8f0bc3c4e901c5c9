"""The COMPANY stage: which company each link is about."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import partial

import sqlalchemy as sa

from pipeline_defs.clock import Clock
from pipeline_defs.companies import registry
from pipeline_defs.companies.mentions import Mention, mention_in
from pipeline_defs.companies.namesakes import as_mention, company_named, reconsider_namesakes, says
from pipeline_defs.db.tables.companies import WebsiteStatus, company_mentions
from pipeline_defs.db.tables.intake import linkedin_links
from pipeline_defs.sites import website_url
from pipeline_defs.stages import Stage
from pipeline_defs.work.handler import Done, Handler, Item, Result, Store
from pipeline_defs.work.worker import Worker

_WHY_NO_COMPANY = {
    "job": "This job link has no company in its address.",
    "short": "A short link does not show where it leads, and LinkedIn is never requested.",
    "person": "A person's profile names no company.",
    "other": "This LinkedIn page names no company.",
}
_A_POST = "A post's address names no company."

_mention = company_mentions.c


@dataclass(frozen=True)
class _Link:
    id: int
    identity: str
    url: str | None  # Its company's website.
    mention: Mention | None


def resolve_companies(worker: Worker) -> Counter[str]:
    """Gives each queued link its company, and queues that company's website or a search for it."""
    return worker.drain(_CompanyHandler(worker.db.clock))


@dataclass(frozen=True)
class _CompanyHandler(Handler[_Link]):
    stage = Stage.COMPANY
    clock: Clock

    def load(self, conn: sa.Connection, keys: Sequence[int]) -> Mapping[int, _Link]:
        rows = conn.execute(linkedin_links.select().where(linkedin_links.c.id.in_(keys)))
        return {
            row.id: _Link(
                row.id,
                row.identity,
                website_url(row.website or ""),
                mention_in(row.company, row.website, row.company_slug, row.company_hint),
            )
            for row in rows
        }

    async def handle(self, item: Item, subject: _Link) -> Result:
        outcome = "resolved" if subject.mention else "no_company"
        return Done(outcome, partial(_resolve, link=subject, now=self.clock()))

    def store_all(self, conn: sa.Connection, stores: Sequence[Store]) -> None:
        registry.lock(conn)
        super().store_all(conn, stores)


def _resolve(conn: sa.Connection, link: _Link, now: datetime) -> None:
    mention, is_its_own = link.mention, _mention.link_id == link.id
    before = conn.execute(company_mentions.select().where(is_its_own)).first()
    if before and as_mention(before) == mention:
        _mark(conn, link.id, before.company_id, None)
        return
    if before:
        conn.execute(company_mentions.delete().where(is_its_own))
        _mark(conn, link.id, None, None)
        if before.site and not link.url:  # Or its name would lead back to the website it lost.
            registry.refresh(conn, before.company_id)
    if mention:
        # A person's correction of the row's website survives edits to the row's other cells.
        kept = before.company_id if before and before.site == mention.site else None
        _place(conn, link, mention, kept, now)
    else:
        why = _WHY_NO_COMPANY.get(link.identity.partition(":")[0], _A_POST)
        _mark(conn, link.id, None, why)
    if before:
        heir = conn.scalar(sa.select(_mention.company_id).where(is_its_own))
        registry.refresh(conn, before.company_id, heir)
        if before.site and before.site != (mention and mention.site):
            reconsider_namesakes(conn, as_mention(before), now)


def _place(
    conn: sa.Connection, link: _Link, mention: Mention, kept: int | None, now: datetime
) -> None:
    # The same words mean the same company, wherever a person or a search has since moved it.
    if twin := conn.scalar(sa.select(_mention.company_id).where(says(mention)).limit(1)):
        _attach(conn, link.id, mention, twin)
        return
    if link.url:
        company_id = kept or _company_at(conn, mention, link.url, now)
    else:
        company_id = company_named(conn, mention, now)
    _attach(conn, link.id, mention, company_id)
    registry.refresh(conn, company_id)
    if link.url:
        reconsider_namesakes(conn, mention, now)


def _mark(conn: sa.Connection, link_id: int, company_id: int | None, reason: str | None) -> None:
    conn.execute(
        linkedin_links.update()
        .where(linkedin_links.c.id == link_id)
        .values(company_id=company_id, no_company_reason=reason)
    )


def _attach(conn: sa.Connection, link_id: int, mention: Mention, company_id: int) -> None:
    conn.execute(
        company_mentions.insert(), {"link_id": link_id, "company_id": company_id, **asdict(mention)}
    )
    _mark(conn, link_id, company_id, None)


def _company_at(conn: sa.Connection, mention: Mention, url: str, now: datetime) -> int:
    """The company of a website. A person may have moved it to another since a row first gave it."""
    same_site = sa.select(_mention.company_id).where(_mention.site == mention.site)
    if known := conn.scalar(same_site.where(_mention.name_key == mention.name_key).limit(1)):
        return int(known)
    domain_id = registry.ensure_domain(conn, url, now)
    owner = registry.owner_of(conn, domain_id) or registry.create_company(conn, mention.name, now)
    return registry.set_website(conn, owner, domain_id, WebsiteStatus.GIVEN)
