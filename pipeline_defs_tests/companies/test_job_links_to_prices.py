from decimal import Decimal

import sqlalchemy as sa

from pipeline_defs.catalog.curation.stage import curate_pages
from pipeline_defs.catalog.discovery.stages import discover_sitemaps, import_sitemaps
from pipeline_defs.clients.sheets.client import SheetsClient
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.companies import companies
from pipeline_defs.db.tables.tracking import offers, price_snapshots
from pipeline_defs.intake.entries import queue_links, store_links
from pipeline_defs.intake.raw_rows import read_sheets
from pipeline_defs.tracking.price_check import check_prices
from testkit.stand_ins.sites import html_page, product_page

JOBS = """\
https://www.linkedin.com/jobs/view/welder-at-kettleworks-4000000001
https://de.linkedin.com/jobs/view/buyer-at-kettleworks-inc-4000000002?trk=mail
https://www.linkedin.com/jobs/view/potter-at-blue-heron-4000000003
https://www.linkedin.com/jobs/view/analyst-at-larchwood-4000000004
"""


def shop(world, name, title, slug, amount, *links):
    site = world.site(name, title, slug, links=links)
    site.sitemap(site.page("/products/one", product_page("One", amount)))
    return site


def test_job_links_alone_reach_prices_and_no_namesake_is_taken(world, tmp_path):
    hiring = shop(world, "kettleworks.io", "Kettleworks", "kettleworks", "24.00", "/careers")
    hiring.page("/careers", html_page("Careers", "<h2>Welder</h2>"))
    shop(world, "blue-heron.de", "Blue Heron", "blue-heron-gmbh", "8.50")
    namesakes = [
        shop(world, "kettleworks.com", "Kettleworks", "kettleworks-gym", "99.00"),
        shop(world, "larchwood.com", "Larchwood", "larchwood-golf-club", "77.00"),
    ]
    sheet = tmp_path / "jobs.csv"
    sheet.write_text(JOBS)
    db, months = world.db, ["2026-08"]
    settings = world.settings.model_copy(update={"google_sheets_urls": (str(sheet),)})

    read_sheets(db, settings, SheetsClient(settings), months, include_undated=True)
    store_links(db, months)
    queue_links(db)
    world.run()
    for stage in (discover_sitemaps, import_sitemaps, curate_pages, check_prices):
        stage(world.worker, WebClient(settings, db, world.net))

    items = companies.outerjoin(tracked_items, companies.c.domain_id == tracked_items.c.domain_id)
    snapshots = price_snapshots.c.id == offers.c.latest_snapshot_id
    prices = sa.select(companies.c.name_key, companies.c.website_status, price_snapshots.c.amount)
    with db.begin() as conn:
        found = conn.execute(
            prices.select_from(items.outerjoin(offers).outerjoin(price_snapshots, snapshots))
        )
        assert sorted(found) == [
            ("blueheron", "matched_by_name", Decimal("8.50")),
            ("kettleworks", "confirmed", Decimal("24.00")),
            ("larchwood", "needs_review", None),
        ]
    assert [site.paths for site in namesakes] == [["/robots.txt", "/"]] * 2
