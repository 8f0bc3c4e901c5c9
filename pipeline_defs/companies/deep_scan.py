"""The DEEP_SCAN stage: searches for the website of a company whose rows give none.

It tries the free sources first, then Google Places, then the model. It stores the leads, and gives
the company its website if one is accepted. An unsuccessful search is repeated with backoff.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from functools import partial

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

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
from pipeline_defs.companies.evidence import Clue, Lead, Suggestion, match_of, weigh
from pipeline_defs.companies.guesses import CompanyQuery
from pipeline_defs.companies.names import name_key
from pipeline_defs.companies.registry import RegistryHandler, refresh
from pipeline_defs.companies.review import list_leads
from pipeline_defs.companies.search import WebsiteSearch
from pipeline_defs.config.settings import Settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.companies import (
    IS_ACTIVE,
    Decision,
    LeadSource,
    WebsiteStatus,
    companies,
    company_mentions,
    deep_scans,
    domains,
    website_leads,
)
from pipeline_defs.db.tables.intake import sheet_entries
from pipeline_defs.links.linkedin import Classification
from pipeline_defs.work.handler import Done, Item, Result, Retry
from pipeline_defs.work.queue import enqueue_from
from pipeline_defs.work.worker import Worker

_MIN_INTERVAL = timedelta(hours=23)
# A repeat costs a paid search and a model call, and few companies gain a site in a week.
_MAX_INTERVAL = timedelta(days=30)
# Each search asks about many sites at once.
_SEARCHES_AT_ONCE = 8
# A company may have thousands of rows, and more of them would not identify it any better.
_MAX_VALUES_PER_FIELD = 50

# Any other website came from a row, the user or proof, and no search changes it.
_SEARCHABLE = (
    WebsiteStatus.SEARCHING,
    WebsiteStatus.NEEDS_REVIEW,
    WebsiteStatus.NOT_FOUND,
    WebsiteStatus.MATCHED_BY_NAME,
)

_lead = website_leads.c


@dataclass(frozen=True)
class _Company:
    id: int
    query: CompanyQuery
    known_suggestions: tuple[Suggestion, ...]
    rejected: frozenset[str]
    # The leads so far, if only the model is left to ask. None for a new search.
    earlier_leads: tuple[Lead, ...] | None
    last_interval: timedelta | None

    def next_interval(self, is_incomplete: bool) -> timedelta:
        """The time until the next search. It doubles while sites or sources keep failing."""
        last = self.last_interval
        if last and self.earlier_leads is not None:  # This continues the previous search.
            return _MIN_INTERVAL if is_incomplete and last == _MAX_INTERVAL else last
        if not is_incomplete:
            return _MAX_INTERVAL
        return min(2 * last, _MAX_INTERVAL) if last else _MIN_INTERVAL


@dataclass(frozen=True)
class _ScanResult:
    company_id: int
    leads: Sequence[Lead]
    notes: Sequence[str]
    sources: str
    scanned_at: datetime
    next_scan_at: datetime
    awaits_model: bool = False
    is_final: bool = True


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
    """Queues the unsuccessful searches that are due, or that a new source or job may help."""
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
        scan.sources != _enabled_sources(settings),
        has_new_job,
    )
    due = (
        sa.select(companies.c.id.label("key"))
        .outerjoin(deep_scans)
        .where(companies.c.domain_id.is_(None), IS_ACTIVE, is_due)
    )
    return db.transact(enqueue_from, Stage.DEEP_SCAN, due, only_if_idle=True)


def _enabled_sources(settings: Settings) -> str:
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
        resumes = deep_scans.c.awaits_model & (
            deep_scans.c.sources == _enabled_sources(self.settings)
        )
        rows = conn.execute(
            sa.select(companies.c.id, companies.c.name, resumes.label("resumes"))
            .add_columns((deep_scans.c.next_scan_at - deep_scans.c.scanned_at).label("interval"))
            .outerjoin(deep_scans)
            .where(companies.c.id.in_(keys), companies.c.website_status.in_(_SEARCHABLE))
            .where(IS_ACTIVE)
        ).all()
        return {row.id: _load_company(conn, *row) for row in rows}

    async def handle(self, item: Item, subject: _Company) -> Result:
        leads = {lead.site: lead for lead in subject.earlier_leads or ()}
        search = WebsiteSearch(subject.query, self.web, subject.rejected, self.backoff_secs, leads)
        notes = []
        try:
            if subject.earlier_leads is None:
                notes += await self._try_free_sources(search, subject.known_suggestions)
                # A match by name does not end the search, since it must have no rival.
                if self.places.is_available and subject.query.names and not search.has_proof:
                    await search.try_places(self.places)
        except PlacesError as error:
            if error.transient and not item.is_last_attempt:
                return Retry(str(error))
            notes.append(str(error))
        # The model is the last resort. A company known only by number gives it nothing to go on.
        try:
            if self.gemini.is_available and subject.query.names and not search.verdict.accepted:
                await search.try_model(self.gemini)
        except ModelWaitError as error:
            return _defer(self._result(subject, search, notes), error)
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
        store = partial(_store_result, result=self._result(subject, search, notes))
        return Done(status.value, store, failed=status is WebsiteStatus.NOT_FOUND and bool(notes))

    async def _try_free_sources(
        self, search: WebsiteSearch, known_suggestions: Sequence[Suggestion]
    ) -> list[str]:
        """Returns the errors. Wikidata goes first, since its answer also counts as evidence."""
        notes = []
        try:
            if self.wikidata.is_available:
                await search.try_wikidata(self.wikidata)
        except WikidataError as error:
            notes.append(str(error))
        await search.follow(known_suggestions)
        if self.settings.guess_websites:
            await search.try_guesses()
        return notes

    def _result(self, company: _Company, search: WebsiteSearch, notes: list[str]) -> _ScanResult:
        now = self.db.now()
        return _ScanResult(
            company.id,
            list(search.leads.values()),
            notes,
            _enabled_sources(self.settings),
            scanned_at=now,
            next_scan_at=now + company.next_interval(bool(notes) or search.is_incomplete),
        )

    def give_up(self, conn: sa.Connection, key: int, error: str) -> None:
        now, notes = self.db.now(), [f"The search failed: {error}"]
        leads, sources = _open_leads(conn, key), _enabled_sources(self.settings)
        _store_result(conn, _ScanResult(key, leads, notes, sources, now, now))


def _defer(result: _ScanResult, error: ModelWaitError) -> Result:
    """Stores the leads so far. If the wait will take hours they are shown, so the user can act."""
    notes = [*result.notes, f"The model is still to be asked. {error.reason}"]
    result = replace(result, notes=notes, awaits_model=True, is_final=error.parked)
    return error.as_wait(partial(_store_result, result=result))


def _store_progress(conn: sa.Connection, result: _ScanResult) -> None:
    registry.lock(conn)
    _store_result(conn, result)


def _load_company(
    conn: sa.Connection, company_id: int, name: str, resumes: bool, last_interval: timedelta | None
) -> _Company:
    query = _load_query(conn, company_id, name)
    keys = [name_key(each) for each in query.names]
    alike = sa.select(company_mentions.c.company_id).where(company_mentions.c.name_key.in_(keys))
    namesakes = conn.scalars(
        sa.select(domains.c.url)
        .join_from(companies, domains)
        .where(companies.c.id.in_(alike), companies.c.id != company_id)
        .order_by(companies.c.id)
    ).all()
    leads = _open_leads(conn, company_id)
    return _Company(
        company_id,
        query,
        known_suggestions=(
            *(Suggestion(lead.url, lead.source, lead.place_id) for lead in leads),
            *(Suggestion(url, LeadSource.NAMESAKE) for url in namesakes),
        ),
        rejected=_rejected_sites(conn, company_id),
        earlier_leads=tuple(leads) if resumes else None,
        last_interval=last_interval,
    )


def _load_query(conn: sa.Connection, company_id: int, name: str) -> CompanyQuery:
    mention, link = company_mentions.c, sheet_entries.c
    rows = conn.execute(
        sa.select(*mention["name", "name_key", "name_rank", "linkedin_slug"])
        .add_columns(*link["company_hint", "job_hint", "country_hint", "classification", "title"])
        .join_from(company_mentions, sheet_entries, link.id == mention.link_id)
        .where(mention.company_id == company_id)
        .order_by(mention.name_rank, link.id.desc())
    ).all()
    # Until a row gives a name, the company's own is a placeholder, such as its LinkedIn number.
    names = [row.name for row in rows if row.name_key]
    if names or not any(row.name == name for row in rows):
        names.insert(0, name)
    # Beside a post or a person, the title column holds no job's title.
    titles = (row.title for row in rows if row.classification == Classification.JOB)
    return CompanyQuery(
        names=_distinct(each for each in names if name_key(each)),
        slugs=_distinct(row.linkedin_slug for row in rows),
        hints=_distinct(row.company_hint for row in rows),
        jobs=_distinct([*titles, *(row.job_hint for row in rows)]),
        countries=_distinct(row.country_hint for row in rows),
    )


def _distinct(values: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, values)))[:_MAX_VALUES_PER_FIELD]


def _open_leads(conn: sa.Connection, company_id: int) -> list[Lead]:
    """The leads that the user has not decided on, strongest first."""
    return [
        Lead(
            url=row.url,
            title=row.title,
            source=row.source,
            place_id=row.place_id,
            linkedin_slug=row.linkedin_slug,
            clues=frozenset(map(Clue, row.clues)),
            evidence=row.evidence,
        )
        for row in list_leads(conn, company_id)
        if row.decision is None
    ]


def _rejected_sites(conn: sa.Connection, company_id: int) -> frozenset[str]:
    is_rejected = (_lead.company_id == company_id) & (_lead.decision == Decision.REJECTED)
    return frozenset(conn.scalars(sa.select(_lead.site).where(is_rejected)))


def _store_result(conn: sa.Connection, result: _ScanResult) -> None:
    company_id = result.company_id
    is_it = (companies.c.id == company_id) & IS_ACTIVE
    before = conn.scalar(sa.select(companies.c.website_status).where(is_it))
    if before not in _SEARCHABLE:  # It was settled, merged or archived during the search.
        return
    rejected = _rejected_sites(conn, company_id)  # A person may have added to them meanwhile.
    verdict = weigh(lead for lead in result.leads if lead.site not in rejected)
    _store_leads(conn, result, verdict.leads)
    _store_scan(conn, result, " ".join([verdict.reason, *result.notes]))
    if verdict.accepted:
        domain_id = registry.ensure_domain(conn, verdict.accepted.url, result.scanned_at)
        owner = registry.set_website(conn, company_id, domain_id, verdict.status)
        refresh(conn, owner, result.scanned_at)
    elif result.is_final:
        registry.drop_website(conn, company_id)
        registry.update_company(conn, company_id, website_status=verdict.status)


def _store_leads(conn: sa.Connection, result: _ScanResult, leads: Sequence[Lead]) -> None:
    """Inserts them in the order given, so that their ids rank them."""
    stale = (_lead.company_id == result.company_id) & _lead.decision.is_(None)
    conn.execute(website_leads.delete().where(stale))
    for lead in leads:
        row = insert(website_leads).values(
            **asdict(lead) | {"clues": sorted(lead.clues)},
            company_id=result.company_id,
            site=lead.site,
            match=match_of(lead),
            checked_at=result.scanned_at,
        )
        conn.execute(row.on_conflict_do_nothing())


def _store_scan(conn: sa.Connection, result: _ScanResult, reason: str) -> None:
    values = {
        "reason": reason if result.is_final else "The search is waiting for the model.",
        "sources": result.sources,
        "awaits_model": result.awaits_model,
        "scanned_at": result.scanned_at,
        "next_scan_at": result.next_scan_at,
    }
    scan = insert(deep_scans).values(company_id=result.company_id, **values)
    conn.execute(scan.on_conflict_do_update(index_elements=[deep_scans.c.company_id], set_=values))
