"""The COMPANY stage: matches each sheet entry to its company, creating one if needed.

A row's website decides first, and a website returns to the company that first had it, so that
undoing an edit undoes its effect. Rows without a website are matched by name, in `mentions`.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import partial
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.companies import registry
from pipeline_defs.companies.mentions import (
    CompanyMention,
    as_mention,
    company_named,
    equals_mention,
    mention_in,
    name_or_website,
    namesake_without_website,
    reconsider_namesakes,
)
from pipeline_defs.companies.names import are_different_pages, is_respelling
from pipeline_defs.companies.registry import Company, RegistryHandler, refresh
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.bulk import any_of
from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.companies import (
    WebsiteStatus,
    companies,
    company_mentions,
    company_merges,
    company_sites,
    domains,
)
from pipeline_defs.db.tables.intake import sheet_entries
from pipeline_defs.links.sites import home_of, website_url
from pipeline_defs.links.websites import is_third_party
from pipeline_defs.runtime.clock import Clock
from pipeline_defs.work.handler import Done, Item, Result
from pipeline_defs.work.queue import enqueue_from
from pipeline_defs.work.worker import Worker

_WHY_NO_COMPANY = {
    "job": "This job link has no company in its address.",
    "short": "A short link does not show where it leads, and LinkedIn is never requested.",
    "person": "A person's profile names no company.",
    "other": "This LinkedIn page names no company.",
    "row": "The row's company cell holds no name.",
}
_WHY_POST_HAS_NO_COMPANY = "A post's address names no company."

_Row = sa.Row[*tuple[Any, ...]]
_mention, _entry = company_mentions.c, sheet_entries.c

_item = tracked_items.c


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
        outcome = "resolved" if _mention_and_website(subject)[0] else "no_company"
        return Done(outcome, partial(resolve, entry=subject, now=self.clock()))


def _mention_and_website(entry: _Row) -> tuple[CompanyMention | None, str | None]:
    """What the entry says of its company, and that company's website."""
    url = website_url(entry.website or "")
    page = None if url else website_url(entry.pricing_page or "")
    if page and not is_third_party(page, entry.company):
        url = home_of(page)
    mention = mention_in(entry.company, url, entry.company_slug, entry.company_hint)
    if mention is None and entry.typed_company:
        name, url = name_or_website(entry.typed_company)
        mention = mention_in(name, url, None, None)
    return mention, url


def resolve(conn: sa.Connection, entry: _Row, now: datetime) -> None:
    """Matches one entry, and refreshes the companies that gain or lose it."""
    mention, url = _mention_and_website(entry)
    is_its_own = _mention.link_id == entry.id
    is_deleted = entry.url is None and entry.removed_at is not None
    before = conn.execute(company_mentions.select().where(is_its_own)).first()
    if before and not (before.is_stale or is_deleted) and as_mention(before) == mention:
        refresh(conn, before.company_id, now)
        return
    if before:
        conn.execute(company_mentions.delete().where(is_its_own))
    if mention is None:
        why = _WHY_NO_COMPANY.get(entry.identity.partition(":")[0], _WHY_POST_HAS_NO_COMPANY)
        _set_company(conn, entry.id, None, why)
    elif not is_deleted:  # A deleted row keeps its company, which an edit in its place may mean.
        _assign_company(conn, entry, mention, url, before, now)
    if before:
        refresh(conn, before.company_id, now)
        reconsider_namesakes(conn, before.name_key, before.linkedin_slug, now)
        first_key = registry.get_company(conn, before.company_id).first_name_key
        if first_key != before.name_key:
            reconsider_namesakes(conn, first_key, None, now)


def _assign_company(
    conn: sa.Connection,
    entry: _Row,
    mention: CompanyMention,
    url: str | None,
    before: _Row | None,
    now: datetime,
) -> None:
    # An identical mention means the same company, even if that has since been merged or corrected.
    same = conn.scalar(
        sa.select(sa.func.coalesce(_mention.merged_from_id, _mention.company_id))
        .where(equals_mention(mention), _entry.id == _mention.link_id, _entry.removed_at.is_(None))
        .limit(1)
    )
    if same:
        company_id = _attach(conn, entry.id, mention, same)
        if before or entry.groups or entry.pricing_page:
            refresh(conn, company_id, now)
        return
    edited = _edited_company(conn, entry, mention, before)
    if url:
        named = _company_for_website(conn, mention, url, edited, now)
    else:
        named = company_named(conn, mention, now, edited)
    refresh(conn, _attach(conn, entry.id, mention, named), now)
    if url:
        reconsider_namesakes(conn, mention.name_key, mention.linkedin_slug, now)


def _edited_company(
    conn: sa.Connection, entry: _Row, mention: CompanyMention, before: _Row | None
) -> int | None:
    """The company that the row named before its edit, unless it now clearly names another."""
    if before is None and entry.url is None:
        before = _replaced_row(conn, entry)
    if before is None or are_different_pages(before.linkedin_slug, mention.linkedin_slug):
        return None
    is_same = (mention.site and mention.site == before.site) or is_respelling(
        before.name_key, mention.name_key
    )
    return registry.survivor(conn, before.company_id) if is_same else None


def _replaced_row(conn: sa.Connection, entry: _Row) -> _Row | None:
    """The entry that this one replaced. Editing a row with no link deletes one and adds one."""
    return conn.execute(
        sa.select(_entry.company_id, companies.c.name_key, companies.c.linkedin_slug)
        .add_columns(sa.null().label("site"))
        .join_from(sheet_entries, companies)
        .where(_entry.url.is_(None), _entry.removed_at == entry.extracted_at)
        .where(_entry.present_source == entry.present_source)
        .where(_entry.present_tab == entry.present_tab, _entry.present_row == entry.present_row)
        .order_by(_entry.extracted_at.desc())
    ).first()


def _set_company(
    conn: sa.Connection, link_id: int, company_id: int | None, reason: str | None
) -> None:
    conn.execute(
        sheet_entries.update()
        .where(_entry.id == link_id)
        .values(company_id=company_id, no_company_reason=reason)
    )


def _attach(conn: sa.Connection, link_id: int, mention: CompanyMention, named: int) -> int:
    """Stores the mention. Returns the entry's company, which is not `named` if that is merged."""
    company_id = registry.survivor(conn, named)
    place = {"company_id": company_id, "merged_from_id": None if named == company_id else named}
    conn.execute(company_mentions.insert(), {"link_id": link_id, **place, **asdict(mention)})
    _set_company(conn, link_id, company_id, None)
    return company_id


def _company_for_website(
    conn: sa.Connection, mention: CompanyMention, url: str, edited: int | None, now: datetime
) -> int:
    """Finds or creates the company for a row that gives a website. It may be a merged one.

    `edited` is the company that the row named before an edit, if it may still mean that one.
    """
    domain_id = registry.ensure_domain(conn, url, now)
    owner = registry.owner_of(conn, domain_id)
    former = conn.scalar(sa.select(company_sites.c.company_id).filter_by(site=mention.site))
    if former and former != owner:
        if _is_overridden(conn, former, mention, owner, edited):
            return int(former)
        if _reclaim_site(conn, former, mention, domain_id, owner, now):
            owner = former
    company_id = (
        owner
        or _company_to_reuse(conn, mention, edited)
        or registry.create_company(conn, mention.name, now)
    )
    remembered = insert(company_sites).values(site=mention.site, company_id=company_id)
    conn.execute(remembered.on_conflict_do_nothing())
    return registry.set_website(conn, company_id, domain_id, WebsiteStatus.GIVEN)


def _is_overridden(
    conn: sa.Connection, former: int, mention: CompanyMention, owner: int | None, edited: int | None
) -> bool:
    """Whether a merge or the user's correction keeps the row with the site's former company."""
    merge = conn.execute(company_merges.select().filter_by(company_id=former)).first()
    if merge:
        return merge.by_person or registry.survivor(conn, former) == owner
    company = registry.get_company(conn, former)
    keys = (company.name_key, company.first_name_key)
    is_its_row = former == edited or any(is_respelling(mention.name_key, k) for k in keys if k)
    return is_its_row and _is_corrected(conn, company, mention)


def _is_corrected(conn: sa.Connection, company: Company, mention: CompanyMention) -> bool:
    """Whether the user chose the company's website, or rejected the one that the row gives."""
    is_chosen = company.website_status is WebsiteStatus.CHOSEN
    return is_chosen or registry.has_rejected(conn, company.id, mention.site)


def _reclaim_site(
    conn: sa.Connection,
    former: int,
    mention: CompanyMention,
    domain_id: int,
    owner: int | None,
    now: datetime,
) -> bool:
    """Frees the site for its former company. False if a stronger claim prevents that."""
    if owner and registry.get_company(conn, owner).website_status in registry.STATED:
        return False
    if registry.survivor(conn, former) != former:  # A search merged it while the cell was empty.
        refresh(conn, registry.unmerge(conn, former), now)
    company = registry.get_company(conn, former)
    if _is_corrected(conn, company, mention):
        return False
    if other_rows := _rows_with_other_sites(conn, company, mention):
        if _preferred_site(conn, domain_id, company.domain_id) != domain_id:
            conn.execute(company_sites.delete().filter_by(site=mention.site))
            return False
        _requeue(conn, other_rows)
    if owner:  # A search found the site for it meanwhile.
        registry.merge(conn, owner, into=former, by_person=False)
    return True


def _rows_with_other_sites(
    conn: sa.Connection, company: Company, mention: CompanyMention
) -> list[int]:
    rows = sa.select(_mention.link_id).where(
        _mention.company_id == company.id,
        _mention.site != mention.site,
        _mention.merged_from_id.is_(None),
        ~_mention.is_stale,
        sheet_entries.c.id == _mention.link_id,
        sheet_entries.c.removed_at.is_(None),
    )
    return list(conn.scalars(rows))


def _preferred_site(conn: sa.Connection, *domain_ids: int) -> int:
    """Of two sites that rows give for one company, the one with prices, or else the older."""
    has_prices = sa.exists().where(
        _item.domain_id == domains.c.id, _item.last_priced_at.is_not(None)
    )
    both = sa.select(domains.c.id).where(domains.c.id.in_(domain_ids))
    return int(conn.scalars(both.order_by(has_prices.desc(), domains.c.id).limit(1)).one())


def _requeue(conn: sa.Connection, link_ids: list[int]) -> None:
    is_one = _mention.link_id == any_of(link_ids)
    sites = sa.select(_mention.site).where(is_one)
    conn.execute(company_sites.delete().where(company_sites.c.site.in_(sites)))
    conn.execute(company_mentions.update().where(is_one).values(is_stale=True))
    enqueue_from(conn, Stage.COMPANY, sa.select(_mention.link_id.label("key")).where(is_one))


def _company_to_reuse(
    conn: sa.Connection, mention: CompanyMention, edited: int | None
) -> int | None:
    """The existing company that a new website belongs to, so that it keeps its id."""

    def is_free(company_id: int) -> bool:
        company = registry.get_company(conn, company_id)
        has_other_site = _rows_with_other_sites(conn, company, mention)
        return not (has_other_site or _is_corrected(conn, company, mention))

    if edited and is_free(edited):
        return edited
    namesake = namesake_without_website(conn, mention)
    return namesake if namesake and is_free(namesake) else None
