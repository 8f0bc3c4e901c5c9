"""The DOMAIN stage: reads each website's home page, follows its redirect and stores its details."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.response import Failure, FetchError, SiteBusyError
from pipeline_defs.companies import registry
from pipeline_defs.companies.home_page import HomePage, is_pricing_url
from pipeline_defs.companies.mentions import reconsider_namesakes_of
from pipeline_defs.companies.registry import RegistryHandler, refresh
from pipeline_defs.companies.site_visits import visit
from pipeline_defs.config.settings import Settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.companies import (
    IS_ACTIVE,
    DomainStatus,
    WebsiteStatus,
    companies,
    domains,
)
from pipeline_defs.links.sites import home_of, site_of
from pipeline_defs.links.websites import is_third_party
from pipeline_defs.runtime.clock import Clock
from pipeline_defs.work.daily import latest_tick
from pipeline_defs.work.handler import Done, Item, Result, Retry, Wait
from pipeline_defs.work.queue import enqueue, enqueue_from
from pipeline_defs.work.worker import Worker

_Domain = sa.Row[*tuple[Any, ...]]  # A row of `domains`.

_REFRESH_AFTER = timedelta(days=7)
# Tracking a retired site directly gives it a company again.
_IS_IN_USE = domains.c.status.not_in([DomainStatus.REDIRECTED, DomainStatus.RETIRED]) | (
    sa.exists().where(companies.c.domain_id == domains.c.id, IS_ACTIVE)
)
_STATUS_OF = {
    Failure.BLOCKED: DomainStatus.BLOCKED,
    Failure.DISALLOWED: DomainStatus.DISALLOWED,
    # The site is there, although its home page cannot be read.
    Failure.GONE: DomainStatus.OK,
    Failure.TOO_LARGE: DomainStatus.OK,
}
_HOST_FAILURES = (
    Failure.NO_SUCH_HOST,
    Failure.UNREACHABLE,
    Failure.REFUSED_ADDRESS,
    Failure.BAD_URL,
)


@dataclass(frozen=True)
class _DomainResult:
    status: DomainStatus
    reason: str | None = None
    page: HomePage | None = None
    may_have_pages: bool = True


def scan_domains(worker: Worker, web: WebClient) -> Counter[str]:
    """Reads each queued site's home page, and queues the search for its sitemaps."""
    enqueue_due(worker.db, worker.settings)
    return worker.drain(_DomainHandler(web, worker.db.clock), clients=[web])


def enqueue_due(db: Database, settings: Settings) -> int:
    """Queues the sites that failed before the latest daily tick, and those read a week ago."""
    domain, now = domains.c, db.now()
    is_due = sa.or_(
        (domain.status != DomainStatus.OK) & (domain.scanned_at < latest_tick(settings, now)),
        domain.scanned_at <= now - _REFRESH_AFTER,
    )
    wanted = sa.select(domain.id.label("key"), domain.site.label("lane")).where(is_due, _IS_IN_USE)
    return db.transact(enqueue_from, Stage.DOMAIN, wanted, only_if_idle=True)


@dataclass(frozen=True)
class _DomainHandler(RegistryHandler[_Domain]):
    stage = Stage.DOMAIN
    web: WebClient
    clock: Clock

    def load(self, conn: sa.Connection, keys: Sequence[int]) -> Mapping[int, _Domain]:
        wanted = domains.select().where(domains.c.id.in_(keys), _IS_IN_USE)
        return {row.id: row for row in conn.execute(wanted)}

    async def handle(self, item: Item, subject: _Domain) -> Result:
        try:
            result = _classify(subject, await self._visit(subject))
        except SiteBusyError as busy:
            return Wait(busy.wait_secs, str(busy))
        except FetchError as error:
            if error.transient and not item.is_last_attempt:
                return Retry(error.reason)
            status = _STATUS_OF.get(error.kind, DomainStatus.UNREACHABLE)
            result = _DomainResult(
                status, error.reason, may_have_pages=error.kind not in _HOST_FAILURES
            )
        store = partial(_store, domain=subject, result=result, now=self.clock())
        return Done(result.status.value, store, failed=result.status is not DomainStatus.OK)

    async def _visit(self, domain: _Domain) -> HomePage:
        try:
            return await visit(self.web, home_of(domain.url))
        except FetchError as error:
            # Some sites live in a folder of their host.
            if error.status not in (403, 404, 410) or not domain.given_url:
                raise
            return await visit(self.web, domain.given_url)

    def give_up(self, conn: sa.Connection, key: int, error: str) -> None:
        conn.execute(
            domains.update()
            .where(domains.c.id == key, _IS_IN_USE)
            .values(status=DomainStatus.UNREACHABLE, reason=error, scanned_at=self.clock())
        )


def _classify(domain: _Domain, page: HomePage) -> _DomainResult:
    target = site_of(page.url)
    if page.is_parked:
        reason = f"{domain.site} is a parked domain."
    elif target != domain.site and is_third_party(page.url, domain.site):
        reason = f"{domain.site} only redirects to a page on {target}, which is not its own site."
    else:
        return _DomainResult(DomainStatus.OK, page=page)
    return _DomainResult(DomainStatus.UNREACHABLE, reason, may_have_pages=False)


def _store(conn: sa.Connection, domain: _Domain, result: _DomainResult, now: datetime) -> None:
    if not conn.scalar(sa.select(domains.c.id).where(domains.c.id == domain.id, _IS_IN_USE)):
        return
    _ensure_company(conn, domain, now)
    page, reason = result.page, result.reason
    domain_id, site = domain.id, domain.site
    if page and site_of(page.url) != site:
        if target_id := _follow_redirect(conn, domain, page.url, now):
            domain_id, site = target_id, site_of(page.url)
        else:
            reason = f"Its home page now redirects to {page.url}."
            page = None
    fields = _domain_fields(page, domain.given_url if site == domain.site else None) if page else {}
    registry.update_domain(
        conn,
        domain_id,
        status=result.status,
        reason=reason,
        redirects_to_id=None,
        scanned_at=now,
        **fields,
    )
    if owner := registry.owner_of(conn, domain_id):
        refresh(conn, owner, now)
    if result.may_have_pages:
        enqueue(conn, Stage.DOMAIN_SITEMAP, domain_id, lane=site)


def _ensure_company(conn: sa.Connection, domain: _Domain, now: datetime) -> None:
    """A site with no company was tracked directly, so it gets one, marked as the user's choice."""
    if registry.owner_of(conn, domain.id) is None:
        owner = registry.create_company(conn, domain.site, now)
        registry.update_company(conn, owner, is_added=True)
        registry.set_website(conn, owner, domain.id, WebsiteStatus.CHOSEN)


def _domain_fields(page: HomePage, given_url: str | None) -> dict[str, object]:
    given = []
    if given_url and is_pricing_url(given_url):  # Under the scheme and host that answered.
        given.append(home_of(page.url) + urlsplit(given_url).path.lstrip("/"))
    return {
        "url": page.url.partition("?")[0],
        "name": page.name,
        "description": page.description,
        "language": page.language,
        "platform": page.platform,
        "social_links": list(page.social_links),
        "pricing_links": list(dict.fromkeys([*page.pricing_links, *given])),
    }


def _follow_redirect(conn: sa.Connection, domain: _Domain, url: str, now: datetime) -> int | None:
    """Makes the domain an alias of the URL's site, and returns that site's id.

    A site with tracked pages is left alone: a temporary redirect must not separate it from its
    history.
    """
    if conn.scalar(sa.select(sa.exists().where(tracked_items.c.domain_id == domain.id))):
        return None
    new = insert(domains).values(site=site_of(url), url=url, created_at=now)
    target_id: int = conn.execute(
        new.on_conflict_do_update(
            index_elements=[domains.c.site], set_={"redirects_to_id": None}
        ).returning(domains.c.id)
    ).scalar_one()
    conn.execute(
        domains.update()
        .where((domains.c.id == domain.id) | (domains.c.redirects_to_id == domain.id))
        .values(
            status=DomainStatus.REDIRECTED,
            reason=f"It redirects to {site_of(url)}.",
            redirects_to_id=target_id,
            scanned_at=now,
        )
    )
    if owner := conn.execute(companies.select().where(companies.c.domain_id == domain.id)).first():
        company_id = registry.set_website(conn, owner.id, target_id, owner.website_status)
        if company_id != owner.id:
            reconsider_namesakes_of(conn, company_id, now)
    return target_id
