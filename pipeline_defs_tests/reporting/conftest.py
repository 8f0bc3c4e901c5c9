from decimal import Decimal
from itertools import count

import pytest
import sqlalchemy as sa

from pipeline_defs.db.tables.catalog import pages, site_catalogs, tracked_items
from pipeline_defs.db.tables.companies import companies, domains
from pipeline_defs.db.tables.intake import linkedin_links
from pipeline_defs.db.tables.tracking import offers, price_changes, price_snapshots
from pipeline_defs.db.tables.work import work_items


def _amount(text):
    return None if text is None else Decimal(text)


class Rows:
    """Writes what the other stages would have written."""

    def __init__(self, db):
        self.db = db
        self._numbers = count(1)

    def add(self, table, **values):
        with self.db.begin() as conn:
            return conn.execute(table.insert().values(values)).inserted_primary_key[0]

    def set(self, table, row_id, **values):
        with self.db.begin() as conn:
            conn.execute(table.update().where(table.c.id == row_id).values(values))

    def all(self, query):
        with self.db.begin() as conn:
            return conn.execute(query).all()

    def site(self, site="acme.test", **values):
        given = {"url": f"https://{site}/", "status": "ok", "created_at": self.db.now()}
        return self.add(domains, site=site, **given | values)

    def catalog(self, site, outcome="listed", reason=None):
        now = self.db.now()
        self.add(site_catalogs, domain_id=site, outcome=outcome, reason=reason, read_at=now)

    def page(self, site, url, **values):
        return self.add(pages, domain_id=site, url=url, **{"first_seen_at": self.db.now()} | values)

    def company(self, site=None, name="Acme", **values):
        given = {"name_key": name.lower(), "website_status": "given", "created_at": self.db.now()}
        return self.add(companies, name=name, domain_id=site, **given | values)

    def link(self, company=None, **values):
        number = next(self._numbers)
        given = {
            "url": f"https://www.linkedin.com/jobs/view/{number}",
            "identity": f"job:{number}",
            "classification": "job",
            "status": "queued",
            "source": "links.csv",
            "row": number,
            "month": "2026-08",
            "first_seen_at": self.db.now(),
            "extracted_at": self.db.now(),
        }
        return self.add(linkedin_links, company_id=company, **given | values)

    def item(self, site, outcome="priced", **values):
        given = {
            "url": f"https://acme.test/p/{next(self._numbers)}",
            "kind": "product",
            "created_at": self.db.now(),
            "last_checked_at": outcome and self.db.now(),
        }
        return self.add(tracked_items, domain_id=site, outcome=outcome, **given | values)

    def offer(self, item, name="Kettle", amount="20.00", **values):
        given = {
            "identity": str(next(self._numbers)),
            "position": 0,
            "currency": "USD",
            "per_seat": False,
            "first_seen_at": self.db.now(),
        }
        offer = self.add(offers, item_id=item, name=name, **given | values)
        self.snapshot(offer, amount)
        self.set(tracked_items, item, last_priced_at=self.db.now())
        return offer

    def snapshot(self, offer, amount, **values):
        given = {
            "checked_at": self.db.now(),
            "currency": "USD",
            "starting_at": False,
            "method": "json_ld",
            "evidence": f"price: {amount}",
        }
        snapshot = self.add(
            price_snapshots, offer_id=offer, amount=_amount(amount), **given | values
        )
        if "marked_wrong_at" not in values:
            self.set(offers, offer, latest_snapshot_id=snapshot)
        return snapshot

    def change_values(self, offer, old="20.00", new="15.00", kind="price_down", **values):
        given = {"offer_id": offer, "kind": kind, "currency": "USD", "changed_at": self.db.now()}
        [(given["item_id"],)] = self.all(sa.select(offers.c.item_id).where(offers.c.id == offer))
        return given | {"old_amount": _amount(old), "new_amount": _amount(new)} | values

    def change(self, *args, **values):
        return self.add(price_changes, **self.change_values(*args, **values))

    def work(self, stage, key, status="queued"):
        error = "ValueError: boom" if status == "dead" else None
        return self.add(work_items, stage=stage, key=key, status=status, error=error)

    def make_due(self):
        with self.db.begin() as conn:
            conn.execute(work_items.update().values(due_at=sa.func.now()))


@pytest.fixture
def rows(db):
    return Rows(db)
