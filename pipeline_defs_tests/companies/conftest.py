from dataclasses import dataclass, replace
from itertools import count

import pytest
import sqlalchemy as sa

from pipeline_defs.clients.gemini.client import GeminiClient
from pipeline_defs.clients.places import PlacesClient
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.wikidata import WikidataClient
from pipeline_defs.companies.deep_scan import scan_companies
from pipeline_defs.companies.domain_scan import scan_domains
from pipeline_defs.companies.resolution import resolve_companies
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.companies import companies, deep_scans, domains
from pipeline_defs.db.tables.intake import linkedin_links
from pipeline_defs.db.tables.work import work_items
from pipeline_defs.work.queue import enqueue
from testkit.stand_ins.sites import Internet, html_page


@dataclass
class World:
    """Links as intake leaves them, invented sites, and the three stages."""

    worker: object
    net: Internet

    def __post_init__(self):
        self.db = self.worker.db
        self.settings = self.worker.settings
        self._numbers = count(4000000001)

    def link(self, company=None, website=None, *, slug=None, hint=None, kind="job", **cells):
        number, now = next(self._numbers), self.db.now()
        row = linkedin_links.insert().values(
            url=f"https://www.linkedin.com/jobs/view/{number}",
            identity=f"{kind}:{number}",
            classification=kind,
            source="sheet.csv",
            **cells,
            row=2,
            month="2026-08",
            first_seen_at=now,
            extracted_at=now,
        )
        with self.db.begin() as conn:
            link_id = conn.scalar(row.returning(linkedin_links.c.id))
        self.edit(link_id, company=company, website=website, company_slug=slug, company_hint=hint)
        return link_id

    def edit(self, link_id, **cells):
        with self.db.begin() as conn:
            if cells:
                link = linkedin_links.update().where(linkedin_links.c.id == link_id)
                conn.execute(link.values(cells))
            enqueue(conn, Stage.COMPANY, link_id)

    def site(self, name, title="Acme", *slugs, links=()):
        site = self.net.site(name)
        pages = [f"https://www.linkedin.com/company/{slug}/" for slug in slugs]
        site.page("/", html_page(title, links=[*pages, *links]))
        return site

    def resolve(self):
        return resolve_companies(self.worker)

    def search(self):
        settings, db = self.settings, self.db
        clients = (
            WebClient(settings, db, self.net),
            WikidataClient(settings, db),
            PlacesClient(settings, db),
            GeminiClient(settings, db),
        )
        return scan_companies(replace(self.worker, settings=settings), *clients)

    def read_domains(self):
        return scan_domains(self.worker, WebClient(self.settings, self.db, self.net))

    def run(self):
        counts = self.resolve() + self.search() + self.read_domains()
        assert "dead" not in counts
        return counts

    def rows(self, table, *conditions):
        with self.db.begin() as conn:
            return conn.execute(
                table.select().where(*conditions).order_by(*table.primary_key)
            ).all()

    def domain(self, site):
        [row] = self.rows(domains, domains.c.site == site)
        return row

    def company(self, link_id):
        query = (
            sa.select(companies, domains.c.site, deep_scans.c.reason)
            .select_from(linkedin_links.join(companies).outerjoin(domains).outerjoin(deep_scans))
            .where(linkedin_links.c.id == link_id)
        )
        with self.db.begin() as conn:
            return conn.execute(query).one()

    def website(self, link_id):
        company = self.company(link_id)
        return company.site, company.website_status

    def queued(self, stage):
        item = work_items.c
        return [
            row.key for row in self.rows(work_items, item.stage == stage, item.status == "queued")
        ]


@pytest.fixture
def world(worker):
    with Internet() as net:
        yield World(worker, net)
