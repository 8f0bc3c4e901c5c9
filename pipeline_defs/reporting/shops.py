"""Sums up each shop: its number of products, median price, share on sale and price index.

A product counts once, at the variant that a shopper sees first.
"""

from dataclasses import dataclass
from datetime import datetime
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import distinct_on

from pipeline_defs.db.tables.companies import companies
from pipeline_defs.db.tables.tracking import offers, price_snapshots
from pipeline_defs.extraction.offers import Kind
from pipeline_defs.reporting.exchange_rates import ExchangeRates
from pipeline_defs.reporting.plans import resolve_currency, rounded
from pipeline_defs.reporting.prices import IS_CURRENT, OFFERS, is_item_of

_offer, _snapshot = offers.c, price_snapshots.c


@dataclass(frozen=True, slots=True, kw_only=True)
class ShopSummary:
    products: int
    on_sale_percent: Decimal
    # None if its currency has no rate.
    median_price: Decimal | None
    source_median: Decimal
    source_currency: str | None
    is_currency_assumed: bool
    checked_at: datetime


def shop_summaries(
    conn: sa.Connection, is_wanted: sa.ColumnElement[bool], rates: ExchangeRates, currency: str
) -> dict[int, ShopSummary]:
    """By company. The median is of the products in the currency that most of them have."""
    product = (
        sa.select(
            companies.c.id,
            companies.c.currency.label("chosen"),
            *_snapshot["amount", "list_amount", "currency", "symbol", "checked_at"],
        )
        .select_from(OFFERS.join(price_snapshots, _snapshot.id == _offer.latest_snapshot_id))
        .where(is_item_of(is_wanted))
        .where(IS_CURRENT, _offer.kind == Kind.PRODUCT, _snapshot.amount > 0)
        .ext(distinct_on(_offer.item_id))
        .order_by(_offer.item_id, _offer.position)
        .subquery()
    ).c
    # percentile_cont would pass through floats.
    middle = sa.func.percentile_disc(0.5)
    median = (middle.within_group(product.amount) + middle.within_group(product.amount.desc())) / 2
    count, on_sale = sa.func.count(), sa.func.count().filter(product.list_amount > product.amount)
    rows = conn.execute(
        sa.select(
            *product["id", "currency"],
            sa.func.mode().within_group(product.symbol).label("symbol"),
            product.chosen,
            median.label("median"),
            sa.func.sum(count).over(partition_by=product.id).label("products"),
            sa.func.sum(on_sale).over(partition_by=product.id).label("on_sale"),
            sa.func.max(product.checked_at).label("checked_at"),
        )
        .group_by(*product["id", "chosen", "currency"])
        .order_by(count)
    )
    return {row.id: _summary(row, rates, currency) for row in rows}


def _summary(row: sa.Row[*tuple[Any, ...]], rates: ExchangeRates, currency: str) -> ShopSummary:
    source, is_assumed = resolve_currency(row.currency, row.symbol, row.chosen)
    converted = rates.convert(row.median, source, currency)
    return ShopSummary(
        products=int(row.products),
        on_sale_percent=(100 * row.on_sale / row.products).quantize(Decimal("0.1"), ROUND_HALF_UP),
        median_price=rounded(converted, currency) if converted else None,
        source_median=rounded(row.median, source),
        source_currency=source,
        is_currency_assumed=is_assumed,
        checked_at=row.checked_at,
    )
