"""The rows and fields of each export."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from pipeline_defs.db.tables.base import Timestamp
from pipeline_defs.db.tables.catalog import ItemState, pages, tracked_items
from pipeline_defs.db.tables.companies import IS_ACTIVE, CompanyState, companies, domains
from pipeline_defs.db.tables.intake import linkedin_links
from pipeline_defs.db.tables.tracking import price_changes, scheduler_runs
from pipeline_defs.reporting import prices
from pipeline_defs.reporting.exports.kinds import ExportKind
from pipeline_defs.reporting.outcomes import company_outcomes, link_outcomes


def export_query(kind: ExportKind, next_check_at: datetime | None) -> sa.Select[Any]:
    queries: dict[ExportKind, Callable[[], sa.Select[Any]]] = {
        ExportKind.LINKS: _links,
        ExportKind.COMPANIES: _companies,
        ExportKind.PAGES: _pages,
        ExportKind.ITEMS: lambda: _items(next_check_at),
        ExportKind.PRICES: prices.latest_prices,
        ExportKind.HISTORY: prices.price_history,
        ExportKind.CHANGES: _changes,
        ExportKind.RUNS: _runs,
    }
    return queries[kind]()


def _links() -> sa.Select[Any]:
    """`company` and `website` are the row's own words, as `inspect sheet` gives them."""
    link = link_outcomes().c
    return (
        sa.select(
            *link["url", "identity", "classification", "company_hint"],
            link.row_company.label("company"),
            link.row_website.label("website"),
            *link["tab", "row", "status", "month", "outcome", "reason", "mend"],
            link.company.label("matched_company"),
            link.website.label("matched_website"),
            *link["source", "first_seen_at"],
        )
        .where(link.url.is_not(None))
        .order_by(link.link_id)
    )


def _companies() -> sa.Select[Any]:
    company, found = companies.c, company_outcomes()
    links = sa.select(sa.func.count()).where(linkedin_links.c.company_id == company.id)
    items = sa.select(sa.func.count()).where(
        tracked_items.c.domain_id == company.domain_id, tracked_items.c.state == ItemState.ACTIVE
    )
    return (
        sa.select(
            company.name,
            found.c.website,
            *company["website_status", "linkedin_slug"],
            *found.c["outcome", "reason", "mend"],
            links.scalar_subquery().label("links"),
            items.scalar_subquery().label("active_items"),
            *domains.c["description", "language", "platform"],
            *company["created_at", "id"],
            sa.func.nullif(sa.func.array_to_string(company.groups, ", "), "", type_=sa.Text).label(
                "group"
            ),
            (~IS_ACTIVE).label("archived"),
        )
        .join_from(companies, found, found.c.company_id == company.id)
        .outerjoin(domains, domains.c.id == company.domain_id)
        .where(company.state != CompanyState.MERGED)
        .order_by(sa.func.lower(company.name), company.id)
    )


def _pages() -> sa.Select[Any]:
    page = pages.c
    return (
        sa.select(
            page.url,
            prices.COMPANY,
            domains.c.site,
            tracked_items.c.id.is_not(None).label("tracked"),
            *page["first_seen_at", "gone_at"],
        )
        .join_from(pages, domains, domains.c.id == page.domain_id)
        .outerjoin(companies, companies.c.domain_id == page.domain_id)
        .outerjoin(tracked_items, tracked_items.c.url == page.url)
        .order_by(page.id)
    )


def _items(next_check_at: datetime | None) -> sa.Select[Any]:
    item = tracked_items.c
    when = sa.case((item.state == ItemState.ACTIVE, sa.literal(next_check_at, Timestamp)))
    return (
        sa.select(
            prices.PAGE_URL,
            prices.COMPANY,
            *item["outcome", "last_checked_at"],
            when.label("next_check_at"),
            *item["title", "kind", "state", "reason"],
        )
        .select_from(prices.ITEMS)
        .order_by(sa.func.lower(prices.COMPANY), item.url)
    )


def _changes() -> sa.Select[Any]:
    changes = prices.confirmed_changes()
    change = changes.selected_columns
    return changes.with_only_columns(
        *change["company", "name", "kind", "old_amount", "new_amount", "currency"],
        *change["period", "billed", "per_seat", "unit", "sku", "page_url", "changed_at"],
        *change["company_id", "offer_id", "old_text", "new_text"],
    ).order_by(price_changes.c.changed_at, price_changes.c.id)


def _runs() -> sa.Select[Any]:
    run = scheduler_runs.c
    return sa.select(
        *run["id", "started_at", "completed_at", "status"],
        *run["items_total", "items_success", "items_failed", "error_message", "dagster_run_id"],
    ).order_by(run.id)
