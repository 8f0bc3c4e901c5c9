"""Says for each link and company how far it got, why it stopped, and how a user can fix that.

Outcomes are computed in SQL on every read, so they are never stale.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

from pipeline_defs.config.stages import Stage
from pipeline_defs.db.bulk import any_of
from pipeline_defs.db.tables.base import one_of
from pipeline_defs.db.tables.catalog import CatalogOutcome, site_catalogs, tracked_items
from pipeline_defs.db.tables.companies import (
    IS_ACTIVE,
    DomainStatus,
    WebsiteStatus,
    companies,
    deep_scans,
    domains,
)
from pipeline_defs.db.tables.intake import IS_LISTED, LinkStatus, sheet_entries
from pipeline_defs.reporting.page_status import (
    CHECKS,
    PageStatus,
    QueuedWork,
    best_pages,
    first_unread_page,
)


class Outcome(StrEnum):
    PRICED = "priced"
    IN_PROGRESS = "in_progress"
    NO_COMPANY = "no_company"
    NO_WEBSITE = "no_website"
    NEEDS_REVIEW = "needs_review"
    UNREACHABLE = "unreachable"
    BLOCKED = "blocked"
    DISALLOWED = "disallowed"
    NO_PAGES = "no_pages"
    NO_PRICES = "no_prices"
    ARCHIVED = "archived"


# Every other outcome needs a user's attention.
UNTROUBLED = (Outcome.PRICED, Outcome.IN_PROGRESS, Outcome.ARCHIVED)


class Step(StrEnum):
    """How far a link has come, in order."""

    LINK = "link"
    COMPANY = "company"
    WEBSITE = "website"
    PAGES = "pages"
    PRICES = "prices"


class Mend(StrEnum):
    """The `mend` field: the fix that a user can apply. The dashboard has a form for most."""

    NAME_COMPANY = "Fill the row's Company or Website column."
    SET_WEBSITE = "Fill the row's Website column, or set the site under Needs attention."
    CONFIRM_WEBSITE = "Confirm or correct the website under Needs attention."
    CORRECT_WEBSITE = "Correct the website if it is wrong. Otherwise it is tried again later."
    ASK_TO_ADMIT = "Ask the site's owner to admit Pricetrail, which evades no bot wall."
    ASK_TO_ALLOW = "Ask the site's owner to allow Pricetrail in robots.txt."
    ADD_PAGE = "If the site has a page with prices, add it under Needs attention."
    SET_UP_BROWSER = (
        "Set up Chromium where Pricetrail runs, or enter the prices on the item's page."
    )
    RESUME = "Resume one of the site's pages under Tracked items."
    REVIEW_PAGE = "Open the page under Tracked items, and accept or enter its prices."
    RETRY = "Retry the work under Needs attention."
    RESTORE = "Bring it back on its page."


_DEFAULT_MENDS = {
    Outcome.NO_COMPANY: Mend.NAME_COMPANY,
    Outcome.NO_WEBSITE: Mend.SET_WEBSITE,
    Outcome.NEEDS_REVIEW: Mend.CONFIRM_WEBSITE,
    Outcome.UNREACHABLE: Mend.CORRECT_WEBSITE,
    Outcome.BLOCKED: Mend.ASK_TO_ADMIT,
    Outcome.DISALLOWED: Mend.ASK_TO_ALLOW,
    Outcome.ARCHIVED: Mend.RESTORE,
    Outcome.NO_PAGES: Mend.ADD_PAGE,
    Outcome.NO_PRICES: Mend.ADD_PAGE,
}


@dataclass(frozen=True)
class _Rule:
    """One condition and its outcome. The first rule that matches decides.

    `detail` is the text that the stage recorded. It is appended to a reason that ends in a colon,
    and replaces any other.
    """

    when: sa.ColumnElement[bool]
    outcome: Outcome
    reason: str | None = None
    detail: sa.ColumnElement[Any] | None = None
    own_mend: str | None = None

    def reason_column(self) -> sa.ColumnElement[Any]:
        if self.detail is None:
            return sa.literal(self.reason and f"{self.reason}.", sa.Text)
        detail = sa.func.nullif(sa.func.rtrim(self.detail, "."), "")
        if self.reason and self.reason.endswith(":"):
            return sa.func.concat(self.reason, " ", detail, ".")
        return sa.func.concat(sa.func.coalesce(detail, self.reason), ".")

    def mend_column(self) -> sa.ColumnElement[Any]:
        mend = self.own_mend or _DEFAULT_MENDS.get(self.outcome)
        return sa.literal(mend and str(mend), sa.Text)


def _dead(when: sa.ColumnElement[bool], work: QueuedWork, outcome: Outcome, what: str) -> _Rule:
    return _Rule(
        when & work.is_dead(), outcome, f"{what} failed five times:", work.error(), Mend.RETRY
    )


def _outcome_columns(
    rules: Sequence[_Rule], otherwise: sa.Subquery | None = None
) -> list[sa.Label[Any]]:
    columns: dict[str, Sequence[sa.ColumnElement[Any]]] = {
        "outcome": [sa.literal(rule.outcome, one_of(Outcome)) for rule in rules],
        "reason": [rule.reason_column() for rule in rules],
        "mend": [rule.mend_column() for rule in rules],
    }
    return [
        sa.case(
            *zip([rule.when for rule in rules], values, strict=True),
            else_=None if otherwise is None else otherwise.c[name],
        ).label(name)
        for name, values in columns.items()
    ]


def _search_rules() -> list[_Rule]:
    search = QueuedWork(companies.c.id, (Stage.DEEP_SCAN,))
    has_none, found = companies.c.domain_id.is_(None), deep_scans.c.reason
    in_doubt = companies.c.website_status == WebsiteStatus.NEEDS_REVIEW
    return [
        _Rule(has_none & search.is_open(), Outcome.IN_PROGRESS, "Looking for the website"),
        _dead(has_none, search, Outcome.NO_WEBSITE, "The search for a website"),
        _Rule(in_doubt, Outcome.NEEDS_REVIEW, "The website is not certain", found),
        _Rule(has_none, Outcome.NO_WEBSITE, "No website was found", found),
    ]


def _stale_rule(best: sa.CTE) -> _Rule:
    page = tracked_items.c
    read_on = sa.func.to_char(sa.func.timezone("UTC", page.last_priced_at), "FMDD Mon YYYY")
    since = sa.func.concat("The prices are from ", read_on, " (UTC), and the last check found none")
    detail = sa.func.concat_ws(": ", since, page.reason)
    return _Rule(best.c.status == int(PageStatus.STALE), Outcome.PRICED, detail=detail)


def _page_rules(best: sa.CTE) -> list[_Rule]:
    page = tracked_items.c
    detail = sa.func.concat_ws(". ", page.url, page.reason)
    unread = first_unread_page(companies.c.domain_id)

    def rule(status: PageStatus, outcome: Outcome, reason: str, mend: str | None = None) -> _Rule:
        return _Rule(best.c.status == int(status), outcome, f"{reason}:", detail, mend)

    return [
        rule(PageStatus.UNCHECKED, Outcome.IN_PROGRESS, "Waiting for the first price check"),
        rule(
            PageStatus.WAITING_FOR_MODEL, Outcome.IN_PROGRESS, "Waiting for Gemini to read a page"
        ),
        _Rule(
            (best.c.status == int(PageStatus.QUOTE_ONLY)) & unread.is_not(None),
            Outcome.NO_PRICES,
            "No price is stored, but a page was not read in full:",
            unread,
            Mend.REVIEW_PAGE,
        ),
        rule(PageStatus.QUOTE_ONLY, Outcome.NO_PRICES, "The company gives prices only on request"),
        _Rule(
            best.c.status == int(PageStatus.DEAD),
            Outcome.NO_PRICES,
            "A price check failed five times:",
            CHECKS.error(),
            Mend.RETRY,
        ),
        rule(
            PageStatus.NEEDS_JS,
            Outcome.NO_PRICES,
            "The prices appear only in a browser",
            Mend.SET_UP_BROWSER,
        ),
        rule(PageStatus.NO_PRICE, Outcome.NO_PRICES, "No tracked page shows a price"),
        rule(PageStatus.BLOCKED, Outcome.BLOCKED, "The site refuses requests for its pages"),
        rule(PageStatus.DISALLOWED, Outcome.DISALLOWED, "The site's robots.txt forbids its pages"),
        rule(PageStatus.FAILED, Outcome.UNREACHABLE, "The tracked pages could not be read"),
        rule(PageStatus.GONE, Outcome.NO_PRICES, "The tracked pages are gone"),
        rule(PageStatus.NOT_TRACKED, Outcome.NO_PRICES, "No page is being checked", Mend.RESUME),
    ]


def _site_rules(scan: QueuedWork, listing: QueuedWork) -> list[_Rule]:
    """For a site with no tracked page. Its home page matters only if nothing else was listed."""
    catalog, home = site_catalogs.c, domains.c
    unlisted = catalog.outcome.is_distinct_from(CatalogOutcome.LISTED)
    none_found = "No product or pricing page was found"
    why_none = f"{none_found}. " + catalog.reason
    refusals = {
        Outcome.BLOCKED: "The site refuses requests",
        Outcome.DISALLOWED: "The site's robots.txt forbids reading it",
        Outcome.UNREACHABLE: "The site could not be reached",
    }
    return [
        _dead(sa.true(), scan, Outcome.UNREACHABLE, "Reading the home page"),
        _dead(sa.true(), listing, Outcome.NO_PAGES, "Listing the site's pages"),
        *(
            _Rule(unlisted & (home.status == DomainStatus(outcome)), outcome, reason, home.reason)
            for outcome, reason in refusals.items()
        ),
        *(
            _Rule(catalog.outcome == CatalogOutcome(outcome), outcome, reason, catalog.reason)
            for outcome, reason in refusals.items()
        ),
        _Rule(sa.true(), Outcome.NO_PAGES, none_found, why_none),
    ]


def _current_place(name: str) -> sa.Label[Any]:
    link = sheet_entries.c
    is_known = link.present_row.is_not(None)
    return sa.case((is_known, link[f"present_{name}"]), else_=link[name]).label(name)


def _fenced(query: sa.Select[Any], name: str) -> sa.Subquery:
    """OFFSET 0 is an optimization fence: a caller's LIMIT would lead Postgres to nested loops."""
    return query.offset(sa.literal_column("0")).subquery(name)


@lru_cache(maxsize=16)
def company_outcomes(company_id: int | tuple[int, ...] | None = None) -> sa.Subquery:
    """One row per company: its name, site, `step`, `outcome`, `reason` and `mend`.

    Given one id or several, it reads no other company's pages.
    """
    ids = (company_id,) if isinstance(company_id, int) else company_id
    where = [] if ids is None else [companies.c.id == any_of(ids)]
    domain_id = companies.c.domain_id
    sites = (sa.select(domain_id).where(is_wanted).correlate(None) for is_wanted in where)
    best = best_pages(*map(tracked_items.c.domain_id.in_, sites))
    scan = QueuedWork(domain_id, (Stage.DOMAIN,))
    listing = QueuedWork(
        domain_id, (Stage.DOMAIN_SITEMAP, Stage.SITEMAP_IMPORT, Stage.PAGE_CURATION)
    )
    is_priced = best.c.status <= int(PageStatus.STALE)
    rules = [
        _stale_rule(best),
        _Rule(~IS_ACTIVE, Outcome.ARCHIVED, "The company is archived, and is not checked"),
        _Rule(is_priced, Outcome.PRICED),
        *_search_rules(),
        _Rule(scan.is_open(), Outcome.IN_PROGRESS, "Reading the home page"),
        _Rule(listing.is_open(), Outcome.IN_PROGRESS, "Listing the site's pages"),
        *_page_rules(best),
        *_site_rules(scan, listing),
    ]
    step = sa.case(
        (is_priced, sa.literal(Step.PRICES, one_of(Step))),
        (best.c.domain_id.is_not(None), Step.PAGES.value),
        (domain_id.is_not(None), Step.WEBSITE.value),
        else_=Step.COMPANY.value,
    )
    query = (
        sa.select(
            companies.c.id.label("company_id"),
            companies.c.name.label("company"),
            domain_id,
            domains.c.site,
            domains.c.url.label("website"),
            step.label("step"),
            *_outcome_columns(rules),
        )
        .select_from(companies)
        .outerjoin(deep_scans, deep_scans.c.company_id == companies.c.id)
        .outerjoin(domains, domains.c.id == domain_id)
        .outerjoin(site_catalogs, site_catalogs.c.domain_id == domain_id)
        .outerjoin(best, best.c.domain_id == domain_id)
        .outerjoin(tracked_items, tracked_items.c.id == best.c.item_id)
        .where(*where)
    )
    return _fenced(query, "company_outcomes")


@lru_cache(maxsize=16)
def link_outcomes(company_id: int | None = None) -> sa.Subquery:
    """One row per sheet entry: `link_id`, its own columns, and those of `company_outcomes`.

    `url` is null for a row with no link. `source`, `tab` and `row` say where it is now.
    The sheet's own cells are `row_company` and `row_website`. Select only the columns that you
    need: Postgres then leaves the others uncomputed.
    """
    link, company = sheet_entries.c, company_outcomes(company_id)
    naming = QueuedWork(link.id, (Stage.COMPANY,))
    has_none = link.company_id.is_(None)
    is_waiting = (link.status == LinkStatus.NEW) | naming.is_open()
    rules = [
        _Rule(has_none & is_waiting, Outcome.IN_PROGRESS, "Looking for the company"),
        _dead(has_none, naming, Outcome.NO_COMPANY, "Finding the company"),
        _Rule(has_none, Outcome.NO_COMPANY, "No company was found", link.no_company_reason),
    ]
    query = (
        sa.select(
            link.id.label("link_id"),
            *link["url", "identity", "classification", "status", "title", "company_hint"],
            *link["month", "first_seen_at", "removed_at", "company_id"],
            *(_current_place(name) for name in ("source", "tab", "row")),
            link.company.label("row_company"),
            link.website.label("row_website"),
            *company.c["company", "domain_id", "site", "website"],
            sa.func.coalesce(company.c.step, Step.LINK.value).label("step"),
            *_outcome_columns(rules, otherwise=company),
        )
        .select_from(sheet_entries)
        .outerjoin(company, company.c.company_id == link.company_id)
        .where(IS_LISTED)
    )
    if company_id is not None:
        query = query.where(link.company_id == company_id)
    return _fenced(query, "link_outcomes")


STEP_LABELS = {
    Step.LINK: "Links",
    Step.COMPANY: "With a company",
    Step.WEBSITE: "With a website",
    Step.PAGES: "With tracked pages",
    Step.PRICES: "With prices",
}


@dataclass(frozen=True)
class Funnel:
    """Counts of links. A link counts at every step that it reached. No key is left out."""

    steps: Mapping[Step, int]
    outcomes: Mapping[Outcome, int]


def steps_from(step: Step) -> list[Step]:
    """The `step` values of the links that have reached this one."""
    steps = list(Step)
    return steps[steps.index(step) :]


def funnel(conn: sa.Connection) -> Funnel:
    link = link_outcomes().c
    groups = conn.execute(
        sa.select(link.step, link.outcome, sa.func.count()).group_by(link.step, link.outcome)
    ).all()
    return Funnel(
        steps={
            step: sum(count for furthest, _, count in groups if furthest in steps_from(step))
            for step in Step
        },
        outcomes={
            outcome: sum(count for _, found, count in groups if found == outcome)
            for outcome in Outcome
        },
    )
