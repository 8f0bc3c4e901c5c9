"""A shop on loopback whose pages are tracked, and the rows that checking them leaves."""

import json
from dataclasses import replace
from datetime import timedelta

import pytest
import sqlalchemy as sa

from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.companies import domains
from pipeline_defs.links.sites import site_of
from pipeline_defs.tracking.price_check import check_prices
from testkit.stand_ins.gemini import GeminiStandIn
from testkit.stand_ins.prose import honest
from testkit.stand_ins.sites import Site, html_page, product_page


class Shop:
    def __init__(self, worker, site):
        self.worker, self.db, self.site = worker, worker.db, site
        site.page("/", html_page("Welcome", "<p>To our shop.</p>"))
        home = {"site": site_of(site.url()), "url": site.url(), "created_at": self.db.now()}
        with self.db.begin() as conn:
            self.domain_id = conn.scalar(domains.insert().returning(domains.c.id), home)

    def configure(self, **changes):
        settings = self.worker.settings.model_copy(update=changes)
        self.worker = replace(self.worker, settings=settings)

    def track(self, path="/p/kettle", kind="product"):
        item = {"url": self.site.url(path), "kind": kind, "created_at": self.db.now()}
        with self.db.begin() as conn:
            statement = tracked_items.insert().returning(tracked_items.c.id)
            return conn.scalar(statement, item | {"domain_id": self.domain_id})

    def sell(self, amount, currency="USD", *, name="Kettle", sku=None, path="/p/kettle", etag=None):
        self.site.page(path, product_page(name, amount, currency, sku=sku), etag=etag)

    def sell_variants(self, *variants, path="/p/kettle"):
        """Each variant is (name, amount) or (name, amount, availability)."""
        offers = [
            {"@type": "Offer", "name": name, "sku": name, "price": amount, "priceCurrency": "USD"}
            | ({"availability": f"https://schema.org/{stock[0]}"} if stock else {})
            for name, amount, *stock in variants
        ]
        data = json.dumps({"@type": "Product", "name": "Kettle", "offers": offers})
        body = f'<p class="price">USD {variants[0][1]}</p>'
        head = f'<script type="application/ld+json">{data}</script>'
        self.site.page(path, html_page("Kettle", body, head=head))

    def web(self):
        return WebClient(self.worker.settings, self.db)

    def check(self, **options):
        return check_prices(self.worker, self.web(), **options)

    def next_day(self):
        self.db.clock.advance(timedelta(days=1))
        return self.check()

    def sql(self, text, **values):
        with self.db.begin() as conn:
            result = conn.execute(sa.text(text), values)
            return result.all() if result.returns_rows else None

    def column(self, text):
        return [row[0] for row in self.sql(text)]

    @property
    def item(self):
        return self.sql("SELECT * FROM tracked_items ORDER BY id")[0]

    @property
    def amounts(self):
        good = "marked_wrong_at IS NULL"
        return self.column(f"SELECT amount::text FROM price_snapshots WHERE {good} ORDER BY id")

    @property
    def standing(self):
        return self.sql("""
            SELECT name, amount::text, offers.currency FROM offers
            JOIN price_snapshots AS snapshot ON snapshot.id = latest_snapshot_id
            WHERE withdrawn_at IS NULL AND latest_amount IS NOT DISTINCT FROM amount
            ORDER BY item_id, position
        """)

    @property
    def changes(self):
        return self.sql("""
            SELECT kind, old_amount::text, new_amount::text FROM price_changes
            WHERE retracted_at IS NULL ORDER BY id
        """)

    @property
    def rounds(self):
        columns = "status, items_total, items_success, items_failed"
        return self.sql(f"SELECT {columns} FROM scheduler_runs ORDER BY id")


@pytest.fixture
def shop(worker):
    with Site() as site:
        yield Shop(worker, site)


@pytest.fixture
def kettle(shop):
    """The shop, after a first check of its kettle at 20.00."""
    shop.track()
    shop.sell("20.00")
    shop.check()
    return shop


@pytest.fixture
def gemini(shop):
    with GeminiStandIn() as stand_in:
        stand_in.answer = honest
        settings = stand_in.configure(shop.worker.settings, gemini_rpm=1000)
        shop.worker = replace(shop.worker, settings=settings)
        yield stand_in
