from dataclasses import replace
from datetime import timedelta

import pytest
import sqlalchemy as sa

from pipeline_defs.catalog.curation.stage import curate_pages
from pipeline_defs.catalog.discovery.stages import discover_sitemaps, import_sitemaps
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.companies import domains
from pipeline_defs.links.sites import site_of
from pipeline_defs.work.queue import enqueue
from testkit.stand_ins.sites import Internet


class Catalog:
    """The three stages over invented sites, and what they have stored."""

    def __init__(self, worker, internet):
        self.worker = worker
        self.db = worker.db
        self.internet = internet

    def site(self, name="shop.example", **columns):
        site = self.internet.site(name)
        row = {"site": site_of(site.url()), "url": site.url(), "created_at": self.db.now()}
        with self.db.begin() as conn:
            site.id = conn.scalar(domains.insert().values(row | columns).returning(domains.c.id))
            enqueue(conn, Stage.DOMAIN_SITEMAP, site.id, lane=name)
        return site

    def configure(self, **changes):
        self.worker = replace(self.worker, settings=self.worker.settings.model_copy(update=changes))

    def run(self, *stages):
        web = WebClient(self.worker.settings, self.db, self.internet)
        for stage in stages or (discover_sitemaps, import_sitemaps, curate_pages):
            stage(self.worker, web)
        assert self.rows("SELECT error FROM work_items WHERE status = 'dead'") == []

    def read(self):
        self.run(discover_sitemaps, import_sitemaps)

    def pass_days(self, days=1):
        self.db.clock.advance(timedelta(days=days))
        self.execute("UPDATE robots_files SET fetched_at = fetched_at - interval '1 day'")

    def execute(self, statement, **values):
        with self.db.begin() as conn:
            conn.execute(sa.text(statement), values)

    def rows(self, query):
        with self.db.begin() as conn:
            return conn.execute(sa.text(query)).all()

    def paths(self, query):
        return {path_of(url) for (url,) in self.rows(query)}

    def pages(self):
        return self.paths("SELECT url FROM pages WHERE gone_at IS NULL")

    def gone(self):
        return self.paths("SELECT url FROM pages WHERE gone_at IS NOT NULL")

    def tracked(self):
        return self.paths("SELECT url FROM tracked_items WHERE state = 'active'")

    def reasons(self):
        rows = self.rows("SELECT url, left_out FROM pages WHERE left_out IS NOT NULL")
        return {path_of(url): reason for url, reason in rows}

    def ending(self):
        [row] = self.rows("SELECT outcome, complete, reason FROM site_catalogs")
        return row


def path_of(url):
    return "/" + url.split("/", 3)[3]


@pytest.fixture
def catalog(worker):
    with Internet() as internet:
        yield Catalog(worker, internet)
