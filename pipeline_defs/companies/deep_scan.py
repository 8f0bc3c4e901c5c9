"""The DEEP_SCAN stage: looks for the website of a company whose rows name none."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

import sqlalchemy as sa

from pipeline_defs.clients.gemini.client import GeminiClient, is_model_on
from pipeline_defs.clients.gemini.errors import (
    ModelAnswerError,
    ModelFaultError,
    ModelWaitError,
)
from pipeline_defs.clients.places import PlacesClient, PlacesError, is_places_on
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.companies import registry
from pipeline_defs.companies.leads import Tip, Wanted
from pipeline_defs.companies.scan_results import (
    OPEN_TO_SCANS,
    ScanResult,
    decide,
    store_result,
)
from pipeline_defs.companies.search import Search
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.companies import (
    Decision,
    LeadMatch,
    LeadSource,
    WebsiteStatus,
    companies,
    company_mentions,
    deep_scans,
    domains,
    website_leads,
)
from pipeline_defs.db.tables.intake import linkedin_links
from pipeline_defs.settings import Settings
from pipeline_defs.stages import Stage
from pipeline_defs.work.handler import Done, Handler, Item, Result, Retry, Store
from pipeline_defs.work.queue import enqueue_from
from pipeline_defs.work.worker import Worker

_SHORTEST_REST = timedelta(hours=23)
# A repeat costs a paid search and a model call, and few companies gain a site in a week.
_LONGEST_REST = timedelta(days=30)
# Each search asks about a dozen sites at once.
_SEARCHES_AT_ONCE = 8


@dataclass(frozen=True)
class _Company:
    wanted: Wanted
    known_tips: tuple[Tip, ...]
    rejected: frozenset[str]
    # The leads of a search that lacks only the model's. None asks for a whole search.
    earlier_matches: tuple[LeadMatch, ...] | None
    last_rest: timedelta | None

    def rest(self, has_gaps: bool) -> timedelta:
        """Until the next search. It doubles while gaps last, as some sites never answer."""
        if self.last_rest and self.earlier_matches is not None:  # The same search goes on.
            return (
                _SHORTEST_REST if has_gaps and self.last_rest == _LONGEST_REST else self.last_rest
            )
        if not has_gaps:
            return _LONGEST_REST
        return min(2 * self.last_rest, _LONGEST_REST) if self.last_rest else _SHORTEST_REST


def scan_companies(
    worker: Worker, web: WebClient, places: PlacesClient, gemini: GeminiClient
) -> Counter[str]:
    """Searches for each queued company's website, and queues the sites that it accepts."""
    enqueue_due(worker.db, worker.settings)
    handler = _ScanHandler(
        worker.settings, worker.db, web, places, gemini, worker.first_backoff_secs
    )
    return worker.drain(handler, clients=[web, places, gemini], concurrency=_SEARCHES_AT_ONCE)


def enqueue_due(db: Database, settings: Settings) -> int:
    """Queues the failed searches whose time has come, or that a new source of leads may help."""
    scan = deep_scans.c
    is_due = sa.or_(
        scan.id.is_(None), scan.next_scan_at <= db.now(), scan.sources != _sources(settings)
    )
    wanted = (
        sa.select(companies.c.id.label("key"))
        .outerjoin(deep_scans)
        .where(companies.c.domain_id.is_(None), is_due)
    )
    return db.transact(enqueue_from, Stage.DEEP_SCAN, wanted, only_if_idle=True)


def _sources(settings: Settings) -> str:
    is_set_up = {
        LeadSource.GUESS: settings.guess_websites,
        LeadSource.PLACES: is_places_on(settings),
        LeadSource.MODEL: is_model_on(settings),
    }
    return ", ".join(source for source, is_on in is_set_up.items() if is_on)


@dataclass(frozen=True)
class _ScanHandler(Handler[_Company]):
    stage = Stage.DEEP_SCAN
    settings: Settings
    db: Database
    web: WebClient
    places: PlacesClient
    gemini: GeminiClient
    backoff_secs: float

    def load(self, conn: sa.Connection, keys: Sequence[int]) -> Mapping[int, _Company]:
        resumes = deep_scans.c.awaits_model & (deep_scans.c.sources == _sources(self.settings))
        rows = conn.execute(
            sa.select(companies.c.id, companies.c.name, resumes.label("resumes"))
            .add_columns((deep_scans.c.next_scan_at - deep_scans.c.scanned_at).label("rest"))
            .outerjoin(deep_scans)
            .where(companies.c.id.in_(keys), companies.c.website_status.in_(OPEN_TO_SCANS))
        ).all()
        return {row.id: _load_company(conn, *row) for row in rows}

    async def handle(self, item: Item, subject: _Company) -> Result:
        search = Search(subject.wanted, self.web, subject.rejected, self.backoff_secs)
        notes = []
        try:
            if subject.earlier_matches is None:
                await self._search_without_model(search, subject.known_tips)
        except PlacesError as error:
            if error.passing and not item.is_last_attempt:
                return Retry(str(error))
            notes.append(str(error))
        # The model is the last resort. A company known only by number gives it nothing to go on.
        is_open = not search.has(LeadMatch.LINKEDIN, LeadMatch.NAME)
        try:
            if is_open and self.gemini.is_available and subject.wanted.keys:
                await search.try_model(self.gemini)
        except ModelWaitError as error:
            return self._put_off(subject, self._result(subject, search, notes), error)
        except ModelFaultError as error:
            if not item.is_last_attempt:
                # A retry stores nothing, and must not repeat the guesses and the paid search.
                so_far = replace(self._result(subject, search, notes), awaits_model=True)
                await self.db.atransact(_store_progress, replace(so_far, is_final=False))
                return Retry(error.reason)
            notes.append(error.reason)
        except ModelAnswerError:
            pass  # It is recorded with the call, and means that the model has no lead.
        return _done(subject, self._result(subject, search, notes))

    async def _search_without_model(self, search: Search, known_tips: Sequence[Tip]) -> None:
        """Proof ends the search. A match by name does not, since it must have no rival."""
        await search.follow(known_tips)
        if self.settings.guess_websites and not search.has(LeadMatch.LINKEDIN):
            await search.try_guesses()
        if self.places.is_available and search.wanted.keys and not search.has(LeadMatch.LINKEDIN):
            await search.try_places(self.places)

    def _result(self, company: _Company, search: Search, notes: list[str]) -> ScanResult:
        now = self.db.now()
        return ScanResult(
            company.wanted.id,
            list(search.findings.values()),
            notes,
            _sources(self.settings),
            scanned_at=now,
            next_scan_at=now + company.rest(bool(notes) or search.has_gaps),
            adds_to_last=company.earlier_matches is not None,
            awaits_model=False,
        )

    def _put_off(self, company: _Company, result: ScanResult, error: ModelWaitError) -> Result:
        """Keeps the leads so far. During a wait of hours they are shown, so a person can act."""
        notes = [*result.notes, f"The model is still to be asked. {error.reason}"]
        result = replace(result, notes=notes, awaits_model=True, is_final=error.parked)
        return error.as_wait(partial(store_result, result=result))

    def give_up(self, conn: sa.Connection, key: int, error: str) -> None:
        now, notes = self.db.now(), [f"The search failed: {error}"]
        sources = _sources(self.settings)
        store_result(
            conn,
            ScanResult(key, [], notes, sources, now, now, adds_to_last=True, awaits_model=False),
        )

    def store_all(self, conn: sa.Connection, stores: Sequence[Store]) -> None:
        registry.lock(conn)
        super().store_all(conn, stores)


def _store_progress(conn: sa.Connection, result: ScanResult) -> None:
    registry.lock(conn)
    store_result(conn, result)


def _done(company: _Company, result: ScanResult) -> Done:
    matches = [finding.verdict.match for finding in result.findings]
    status = decide([*matches, *(company.earlier_matches or ())])
    store = partial(store_result, result=result)
    return Done(
        status.value, store, failed=status is WebsiteStatus.NOT_FOUND and bool(result.notes)
    )


def _load_company(
    conn: sa.Connection, company_id: int, name: str, resumes: bool, last_rest: timedelta | None
) -> _Company:
    mention = company_mentions.c
    said = conn.execute(
        sa.select(mention.name_key, mention.linkedin_slug, linkedin_links.c.company_hint)
        .join_from(company_mentions, linkedin_links, linkedin_links.c.id == mention.link_id)
        .where(mention.company_id == company_id)
        .distinct()
    ).all()
    keys = frozenset(key for key, _, _ in said if key)
    slugs = frozenset(slug for _, slug, _ in said if slug)
    hints = frozenset(hint for _, _, hint in said if hint)
    alike = sa.select(mention.company_id).where(mention.name_key.in_(keys))
    namesakes = conn.scalars(
        sa.select(domains.c.url)
        .join_from(companies, domains)
        .where(companies.c.id.in_(alike), companies.c.id != company_id)
        .order_by(companies.c.id)
    ).all()
    leads = conn.execute(
        website_leads.select().where(website_leads.c.company_id == company_id)
    ).all()
    undecided = [lead for lead in leads if lead.decision is None]
    return _Company(
        Wanted(company_id, name, keys, slugs, hints),
        known_tips=(
            *(Tip(lead.url, lead.source, lead.place_id) for lead in undecided),
            *(Tip(url, LeadSource.NAMESAKE) for url in namesakes),
        ),
        rejected=frozenset(lead.site for lead in leads if lead.decision is Decision.REJECTED),
        earlier_matches=tuple(lead.match for lead in undecided) if resumes else None,
        last_rest=last_rest,
    )
