"""The SQL query of each kind of export, with its date and company filters."""

from collections.abc import Callable
from datetime import datetime
from difflib import get_close_matches
from typing import Any

import sqlalchemy as sa

from pipeline_defs.db.tables.base import Text, Timestamp
from pipeline_defs.db.tables.catalog import ItemState, pages, tracked_items
from pipeline_defs.db.tables.companies import IS_ACTIVE, CompanyState, companies, domains
from pipeline_defs.db.tables.intake import linkedin_links
from pipeline_defs.db.tables.tracking import price_changes, scheduler_runs
from pipeline_defs.reporting import prices
from pipeline_defs.reporting.exports.kinds import ExportKind
from pipeline_defs.reporting.outcomes import company_outcomes, link_outcomes
from pipeline_defs.runtime.errors import InputError

_ITEM_ID = tracked_items.c.id.label("item_id")
_Query = sa.Select[*tuple[Any, ...]]


def export_query(
    conn: sa.Connection,
    kind: ExportKind,
    next_check_at: datetime | None,
    since: datetime | None,
    company: str | None,
) -> _Query:
    # Each kind's query, and the field that `since` filters on.
    exports: dict[ExportKind, tuple[Callable[[], _Query], str]] = {
        ExportKind.LINKS: (_links, "first_seen_at"),
        ExportKind.COMPANIES: (_companies, "created_at"),
        ExportKind.PAGES: (_pages, "first_seen_at"),
        ExportKind.ITEMS: (lambda: _items(next_check_at), "last_checked_at"),
        ExportKind.PRICES: (lambda: prices.latest_prices().add_columns(_ITEM_ID), "checked_at"),
        ExportKind.HISTORY: (lambda: prices.price_history().add_columns(_ITEM_ID), "checked_at"),
        ExportKind.CHANGES: (_changes, "changed_at"),
        ExportKind.RUNS: (_runs, "started_at"),
    }
    build, time_field = exports[kind]
    query = build()
    field = query.selected_columns
    if since is not None:
        query = query.where(field[time_field] >= since)
    if company is not None:
        if "company_id" not in field:
            raise InputError(f"The {kind} export has no company to filter on.")
        query = query.where(field.company_id.in_(company_ids(conn, company)))
    return query


def company_ids(conn: sa.Connection, name_or_id: str) -> list[int]:
    """Every company of that name, in any case; failing that, the company with that id."""
    company, wanted = companies.c, sa.literal(" ".join(name_or_id.split()), Text)
    known = sa.select(company.id).where(company.state != CompanyState.MERGED)
    for column in (company.name, sa.cast(company.id, Text)):
        if ids := list(conn.scalars(known.where(sa.func.lower(column) == sa.func.lower(wanted)))):
            return ids
    names = conn.scalars(known.with_only_columns(company.name)).all()
    close = [name for name in names if name_or_id.casefold() in name.casefold()]
    close = close or get_close_matches(name_or_id, names, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else "The companies export lists them."
    raise InputError(f"No company has the name or id {name_or_id!r}. {hint}")


def _links() -> _Query:
    """`company` and `website` are the sheet's own cells, as `inspect sheet` gives them."""
    link = link_outcomes().c
    return (
        sa.select(
            *link["url", "identity", "classification", "company_hint"],
            link.row_company.label("company"),
            link.row_website.label("website"),
            *link["tab", "row", "status", "month", "outcome", "reason", "mend"],
            link.company.label("matched_company"),
            link.website.label("matched_website"),
            *link["source", "first_seen_at", "link_id", "company_id"],
        )
        .where(link.url.is_not(None))
        .order_by(link.link_id)
    )


def _companies() -> _Query:
    company, found = companies.c, company_outcomes()
    groups = sa.func.array_to_string(company.groups, ", ")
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
            sa.func.nullif(groups, "", type_=sa.Text).label("group"),
            (~IS_ACTIVE).label("archived"),
            prices.COMPANY_ID,
        )
        .join_from(companies, found, found.c.company_id == company.id)
        .outerjoin(domains, domains.c.id == company.domain_id)
        .where(company.state != CompanyState.MERGED)
        .order_by(sa.func.lower(company.name), company.id)
    )


def _pages() -> _Query:
    page, is_tracked = pages.c, sa.func.coalesce(prices.IS_TRACKED, False)
    why_not = sa.func.coalesce(page.left_out, tracked_items.c.retired_reason)
    return (
        sa.select(
            page.url,
            prices.COMPANY,
            domains.c.site,
            is_tracked.label("tracked"),
            *page["first_seen_at", "gone_at"],
            sa.case((~is_tracked, why_not)).label("reason"),
            prices.COMPANY_ID,
            _ITEM_ID,
        )
        .join_from(pages, domains, domains.c.id == page.domain_id)
        .outerjoin(companies, companies.c.domain_id == page.domain_id)
        .outerjoin(tracked_items, tracked_items.c.url == page.url)
        .order_by(page.id)
    )


def _items(next_check_at: datetime | None) -> _Query:
    item = tracked_items.c
    when = sa.case((item.state == ItemState.ACTIVE, sa.literal(next_check_at, Timestamp)))
    return (
        sa.select(
            prices.PAGE_URL,
            prices.COMPANY,
            *item["outcome", "last_checked_at"],
            when.label("next_check_at"),
            *item["title", "kind", "state", "reason"],
            prices.COMPANY_ID,
            _ITEM_ID,
        )
        .select_from(prices.ITEMS)
        .order_by(sa.func.lower(prices.COMPANY), item.url)
    )


def _changes() -> _Query:
    changes = prices.confirmed_changes()
    change = changes.selected_columns
    return changes.with_only_columns(
        *change["company", "name", "kind", "old_amount", "new_amount", "currency"],
        *change["period", "billed", "per_seat", "unit", "sku", "page_url", "changed_at"],
        *change["company_id", "offer_id", "old_text", "new_text", "item_id"],
        change.id.label("change_id"),
        change.note,
    ).order_by(price_changes.c.changed_at, price_changes.c.id)


def _runs() -> _Query:
    run = scheduler_runs.c
    return sa.select(
        *run["id", "started_at", "completed_at", "status"],
        *run["items_total", "items_success", "items_failed", "error_message", "dagster_run_id"],
    ).order_by(run.id)
