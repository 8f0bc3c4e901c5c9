"""The DEEP_SCAN stage: looks for the website of a company whose rows name none."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

import sqlalchemy as sa

from pipeline_defs.clients.gemini.client import (
    GeminiClient,
    ModelAnswerError,
    ModelUnavailableError,
    ModelWaitError,
    is_model_on,
)
from pipeline_defs.clients.places import PlacesClient, PlacesError, is_places_on
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.wikidata import WikidataClient, WikidataError, is_wikidata_on
from pipeline_defs.companies import registry
from pipeline_defs.companies.handler import RegistryHandler
from pipeline_defs.companies.leads import Lead, Tip
from pipeline_defs.companies.names import name_key
from pipeline_defs.companies.scan_results import (
    OPEN_TO_SCANS,
    ScanResult,
    open_leads,
    rejected_sites,
    store_result,
)
from pipeline_defs.companies.search import Search
from pipeline_defs.companies.wanted import Wanted
from pipeline_defs.config.settings import Settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.companies import (
    IS_ACTIVE,
    LeadSource,
    WebsiteStatus,
    companies,
    company_mentions,
    deep_scans,
    domains,
)
from pipeline_defs.db.tables.intake import sheet_entries
from pipeline_defs.links.linkedin import Classification
from pipeline_defs.work.handler import Done, Item, Result, Retry
from pipeline_defs.work.queue import enqueue_from
from pipeline_defs.work.worker import Worker

_SHORTEST_REST = timedelta(hours=23)
# A repeat costs a paid search and a model call, and few companies gain a site in a week.
_LONGEST_REST = timedelta(days=30)
# Each search asks about many sites at once.
_SEARCHES_AT_ONCE = 8
# A company with thousands of rows is known no better for the rest of them.
_MAX_FACTS_OF_A_KIND = 50


@dataclass(frozen=True)
class _Company:
    id: int
    wanted: Wanted
    known_tips: tuple[Tip, ...]
    rejected: frozenset[str]
    # The leads of a search that lacks only the model's. None asks for a whole search.
    earlier_leads: tuple[Lead, ...] | None
    last_rest: timedelta | None

    def rest(self, has_gaps: bool) -> timedelta:
        """Until the next search. It doubles while gaps last, as some sites never answer."""
        if self.last_rest and self.earlier_leads is not None:  # The same search goes on.
            return (
                _SHORTEST_REST if has_gaps and self.last_rest == _LONGEST_REST else self.last_rest
            )
        if not has_gaps:
            return _LONGEST_REST
        return min(2 * self.last_rest, _LONGEST_REST) if self.last_rest else _SHORTEST_REST


def scan_companies(
    worker: Worker,
    web: WebClient,
    wikidata: WikidataClient,
    places: PlacesClient,
    gemini: GeminiClient,
) -> Counter[str]:
    """Searches for each queued company's website, and queues the sites that it accepts."""
    enqueue_due(worker.db, worker.settings)
    handler = _ScanHandler(
        worker.settings, worker.db, web, wikidata, places, gemini, worker.first_backoff_secs
    )
    return worker.drain(
        handler, clients=[web, wikidata, places, gemini], concurrency=_SEARCHES_AT_ONCE
    )


def enqueue_due(db: Database, settings: Settings) -> int:
    """Queues the failed searches whose time has come, or that a new source or job may help."""
    scan, link = deep_scans.c, sheet_entries.c
    # A job can tell competing sites apart, but only while it is still open.
    has_new_job = (companies.c.website_status == WebsiteStatus.NEEDS_REVIEW) & sa.exists().where(
        link.company_id == companies.c.id,
        link.classification == Classification.JOB,
        link.first_seen_at > scan.scanned_at,
        sa.func.coalesce(link.job_hint, link.title).is_not(None),
    )
    is_due = sa.or_(
        scan.id.is_(None),
        scan.next_scan_at <= db.now(),
        scan.sources != _sources(settings),
        has_new_job,
    )
    wanted = (
        sa.select(companies.c.id.label("key"))
        .outerjoin(deep_scans)
        .where(companies.c.domain_id.is_(None), IS_ACTIVE, is_due)
    )
    return db.transact(enqueue_from, Stage.DEEP_SCAN, wanted, only_if_idle=True)


def _sources(settings: Settings) -> str:
    is_set_up = {
        LeadSource.WIKIDATA: is_wikidata_on(settings),
        LeadSource.GUESS: settings.guess_websites,
        LeadSource.PLACES: is_places_on(settings),
        LeadSource.MODEL: is_model_on(settings),
    }
    return ", ".join(source for source, is_on in is_set_up.items() if is_on)


@dataclass(frozen=True)
class _ScanHandler(RegistryHandler[_Company]):
    stage = Stage.DEEP_SCAN
    settings: Settings
    db: Database
    web: WebClient
    wikidata: WikidataClient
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
            .where(IS_ACTIVE)
        ).all()
        return {row.id: _load_company(conn, *row) for row in rows}

    async def handle(self, item: Item, subject: _Company) -> Result:
        leads = {lead.site: lead for lead in subject.earlier_leads or ()}
        search = Search(subject.wanted, self.web, subject.rejected, self.backoff_secs, leads)
        notes = []
        try:
            if subject.earlier_leads is None:
                notes += await self._try_free_sources(search, subject.known_tips)
                # A match by name does not end the search, since it must have no rival.
                if self.places.is_available and subject.wanted.names and not search.has_proof:
                    await search.try_places(self.places)
        except PlacesError as error:
            if error.transient and not item.is_last_attempt:
                return Retry(str(error))
            notes.append(str(error))
        # The model is the last resort. A company known only by number gives it nothing to go on.
        try:
            if self.gemini.is_available and subject.wanted.names and not search.verdict.accepted:
                await search.try_model(self.gemini)
        except ModelWaitError as error:
            return _put_off(self._result(subject, search, notes), error)
        except ModelUnavailableError as error:
            if not item.is_last_attempt:
                # A retry stores nothing, and must not repeat the guesses and the paid search.
                so_far = replace(self._result(subject, search, notes), awaits_model=True)
                await self.db.atransact(_store_progress, replace(so_far, is_final=False))
                return Retry(error.reason)
            notes.append(error.reason)
        except ModelAnswerError:
            pass  # It is recorded with the call, and means that the model has no lead.
        status = search.verdict.status
        store = partial(store_result, result=self._result(subject, search, notes))
        return Done(status.value, store, failed=status is WebsiteStatus.NOT_FOUND and bool(notes))

    async def _try_free_sources(self, search: Search, known_tips: Sequence[Tip]) -> list[str]:
        """Returns what went wrong. Wikidata goes first, since its word is evidence too."""
        notes = []
        try:
            if self.wikidata.is_available:
                await search.try_wikidata(self.wikidata)
        except WikidataError as error:
            notes.append(str(error))
        await search.follow(known_tips)
        if self.settings.guess_websites:
            await search.try_guesses()
        return notes

    def _result(self, company: _Company, search: Search, notes: list[str]) -> ScanResult:
        now = self.db.now()
        return ScanResult(
            company.id,
            list(search.leads.values()),
            notes,
            _sources(self.settings),
            scanned_at=now,
            next_scan_at=now + company.rest(bool(notes) or search.has_gaps),
        )

    def give_up(self, conn: sa.Connection, key: int, error: str) -> None:
        now, notes = self.db.now(), [f"The search failed: {error}"]
        leads, sources = open_leads(conn, key), _sources(self.settings)
        store_result(conn, ScanResult(key, leads, notes, sources, now, now))


def _put_off(result: ScanResult, error: ModelWaitError) -> Result:
    """Keeps the leads so far. During a wait of hours they are shown, so a person can act."""
    notes = [*result.notes, f"The model is still to be asked. {error.reason}"]
    result = replace(result, notes=notes, awaits_model=True, is_final=error.parked)
    return error.as_wait(partial(store_result, result=result))


def _store_progress(conn: sa.Connection, result: ScanResult) -> None:
    registry.lock(conn)
    store_result(conn, result)


def _load_company(
    conn: sa.Connection, company_id: int, name: str, resumes: bool, last_rest: timedelta | None
) -> _Company:
    wanted = _load_wanted(conn, company_id, name)
    keys = [name_key(each) for each in wanted.names]
    alike = sa.select(company_mentions.c.company_id).where(company_mentions.c.name_key.in_(keys))
    namesakes = conn.scalars(
        sa.select(domains.c.url)
        .join_from(companies, domains)
        .where(companies.c.id.in_(alike), companies.c.id != company_id)
        .order_by(companies.c.id)
    ).all()
    leads = open_leads(conn, company_id)
    return _Company(
        company_id,
        wanted,
        known_tips=(
            *(Tip(lead.url, lead.source, lead.place_id) for lead in leads),
            *(Tip(url, LeadSource.NAMESAKE) for url in namesakes),
        ),
        rejected=rejected_sites(conn, company_id),
        earlier_leads=tuple(leads) if resumes else None,
        last_rest=last_rest,
    )


def _load_wanted(conn: sa.Connection, company_id: int, name: str) -> Wanted:
    mention, link = company_mentions.c, sheet_entries.c
    rows = conn.execute(
        sa.select(*mention["name", "name_key", "name_rank", "linkedin_slug"])
        .add_columns(*link["company_hint", "job_hint", "country_hint", "classification", "title"])
        .join_from(company_mentions, sheet_entries, link.id == mention.link_id)
        .where(mention.company_id == company_id)
        .order_by(mention.name_rank, link.id.desc())
    ).all()
    # Until a row gives a name, the company's own is a stand-in, such as its LinkedIn number.
    names = [row.name for row in rows if row.name_key]
    if names or not any(row.name == name for row in rows):
        names.insert(0, name)
    # Beside a post or a person, the title column holds no job's title.
    titles = (row.title for row in rows if row.classification == Classification.JOB)
    return Wanted(
        names=_distinct(each for each in names if name_key(each)),
        slugs=_distinct(row.linkedin_slug for row in rows),
        hints=_distinct(row.company_hint for row in rows),
        jobs=_distinct([*titles, *(row.job_hint for row in rows)]),
        countries=_distinct(row.country_hint for row in rows),
    )


def _distinct(values: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, values)))[:_MAX_FACTS_OF_A_KIND]
