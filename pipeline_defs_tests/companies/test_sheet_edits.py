"""Sheets are edited as people edit them, and read by the real intake."""

import csv
import random
from copy import deepcopy
from datetime import timedelta
from pathlib import Path

import pytest
import sqlalchemy as sa

from pipeline_defs.catalog import controls as items
from pipeline_defs.clients.sheets.client import SheetsClient
from pipeline_defs.companies import controls
from pipeline_defs.companies.review import choose_website
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.catalog import tracked_items
from pipeline_defs.db.tables.companies import companies
from pipeline_defs.db.tables.intake import linkedin_links
from pipeline_defs.db.tables.reporting import Trigger, alert_rules, company_briefs
from pipeline_defs.db.tables.tracking import CorrectionKind, corrections
from pipeline_defs.intake.entries import queue_links, store_links
from pipeline_defs.intake.raw_rows import read_sheets
from pipeline_defs.reporting.alerts.rules import add_rule
from pipeline_defs.reporting.exports.kinds import ExportKind
from pipeline_defs.reporting.exports.queries import export_query
from pipeline_defs.reporting.outcomes import link_outcomes
from pipeline_defs.reporting.prices import latest_prices
from pipeline_defs.runtime.errors import InputError
from pipeline_defs_tests.reporting.conftest import Rows

LINK, NAME, WEBSITE = range(3)


def job(number):
    return f"https://www.linkedin.com/jobs/view/{4000000000 + number}"


@pytest.fixture
def save(world, clock):
    def save(*rows):
        clock.advance(timedelta(minutes=1))
        with Path("list.csv").open("w", newline="") as file:
            header = ["Link", "Company", "Website", "Group", "Pricing page"]
            csv.writer(file).writerows([header, *rows])
        sheets, months = SheetsClient(world.settings), ["2026-08"]
        report = read_sheets(world.db, world.settings, sheets, months, urls=["list.csv"])
        assert not report.failures
        store_links(world.db, months)
        queue_links(world.db)
        assert set(world.resolve()) <= {"resolved", "no_company"}

    return save


def query(world, statement):
    with world.db.begin() as conn:
        return conn.execute(sa.text(statement) if isinstance(statement, str) else statement).all()


def exported(world, *fields):
    rows = query(world, world.db.transact(export_query, ExportKind.COMPANIES, None, None, None))
    return [tuple(getattr(row, field) for field in fields) for row in rows]


def test_a_row_needs_only_a_link_a_website_or_a_name(world, save):
    save(
        ["", "Acme", "acme.example", "Rivals; EU"],
        ["", "", "birch.example"],
        ["", "Cedar", "", "1"],
        [job(1), "ACME Inc."],
    )
    assert exported(world, "name", "website", "group", "links", "archived") == [
        ("Acme", "https://acme.example/", "EU, Rivals", 1, False),
        ("birch.example", "https://birch.example/", None, 0, False),
        ("Cedar", None, "Group 1", 0, False),
    ]
    assert [row.url for row in world.rows(linkedin_links)] == [job(1)]
    assert len(world.queued(Stage.DEEP_SCAN)) == 1


@pytest.mark.parametrize("link", ["", job(1)])
def test_a_company_keeps_its_id_through_corrections_of_its_row(world, save, link):
    for name, website, group in [
        ("Acem", "", "Rivals"),
        ("Acme", "", "Rivals"),
        ("Acme", "amce.example", "Partners"),
        ("Acme", "acme.example", "Partners"),
        ("Anvil Works", "acme.example", "Partners"),
        ("Anvil Works", "", "Partners"),
        ("Anvil Works", "acme.example", ""),
    ]:
        save([link, name, website, group])
        url = f"https://{website}/" if website else None
        assert exported(world, "id", "name", "website", "group") == [(1, name, url, group or None)]


def test_a_pricing_page_is_pinned_while_a_cell_names_it(world, save):
    site = world.site("acme.example")

    def pins():
        return [(row.url, row.kind, row.pinned) for row in world.rows(tracked_items)]

    save(["", "Acme", "", "", site.url("/rates")])
    world.read_domains()
    assert exported(world, "name", "website") == [("Acme", site.url())]
    assert pins() == [(site.url("/rates"), "pricing", True)]
    assert len(world.queued(Stage.PRICE_CHECK)) == 1
    save(["", "Acme", site.url(), "", "/tariffs"])
    assert [pinned for _, _, pinned in pins()] == [False, True]
    world.db.transact(items.exclude, 2)
    save(["", "Acme", site.url(), "Rivals", "/tariffs"])
    assert world.rows(tracked_items)[1].state == "excluded"


def test_messages_name_the_row_in_which_a_link_stands_now(world, save):
    def places():
        link = link_outcomes().c
        return query(world, sa.select(link.row, link.removed_at.is_(None)).order_by(link.link_id))

    save([job(1)], [job(2)], [job(3)])
    save([job(3)], [job(1)])
    assert places() == [(3, True), (3, False), (2, True)]
    assert [row.row for row in world.rows(linkedin_links)] == [2, 3, 4]


def test_an_archived_company_is_not_checked_whatever_its_rows_say(world, save, clock):
    site = world.site("acme.example")
    save(["", "Acme", site.url(), "", "/rates"], ["", "Birch"])
    world.read_domains()
    for company_id in (1, 2):
        world.db.transact(controls.archive_company, company_id)
    save([job(1), "Acme", site.url(), "", "/rates"], [job(2), "Birch"])
    clock.advance(timedelta(days=40))
    assert set(world.search() + world.read_domains()) == {"obsolete"}
    assert exported(world, "archived", "outcome") == [(True, "archived")] * 2
    assert [row.state for row in world.rows(tracked_items)] == ["retired"]
    with pytest.raises(InputError, match="Acme is archived"):
        world.db.transact(items.track_url, site.url("/p"), clock())

    for company_id in (1, 2):
        world.db.transact(controls.restore_company, company_id, clock())
    world.read_domains()
    assert [(row.state, row.pinned) for row in world.rows(tracked_items)] == [("active", True)]
    assert world.queued(Stage.DEEP_SCAN) == [2]


def test_merges_survive_edits_and_can_be_undone_in_any_order(world, save, clock):
    rows = [[job(1), "Acme", "acme.example"], [job(2), "Birch", "birch.example"], [job(3), "Cedar"]]
    save(*rows)
    for company_id in (1, 2, 3):
        world.db.transact(add_rule, clock(), Trigger.PLANS, company_id=company_id)

    def state():
        owners = [world.rows(table) for table in (linkedin_links, alert_rules)]
        return [[row.company_id for row in each] for each in owners]

    before = exported(world, "id", "name", "website")
    world.db.transact(controls.merge_companies, 1, 2, clock())
    world.db.transact(controls.merge_companies, 2, 3, clock())
    save([job(1)], [job(2), "Birch"], rows[2])
    save(*rows, [job(4), "Acme Ltd", "acme.example"])
    assert exported(world, "id", "name") == [(3, "Cedar")]
    assert state() == [[3, 3, 3, 3], [3, 3, 3]]
    world.db.transact(controls.undo_merge, 2, clock())
    assert state() == [[2, 2, 3, 2], [2, 2, 3]]
    world.db.transact(controls.undo_merge, 1, clock())
    assert state() == [[1, 2, 3, 1], [1, 2, 3]]
    assert exported(world, "id", "name", "website") == before


def test_a_name_that_a_person_gave_stays(world, save, clock):
    added = world.db.transact(controls.add_company, "Birch", None, clock())
    assert world.db.transact(controls.add_company, "BIRCH Ltd", None, clock()) == added
    assert world.queued(Stage.DEEP_SCAN) == [added]
    save([job(1), "Acme", "acme.example"], ["", "birch", "birch.example"])
    world.db.transact(controls.rename_company, 2, "Acme Robotics")
    save([job(1), "ACME", "acme.example"], [job(2), "Acme"])
    assert exported(world, "id", "name", "links") == [(2, "Acme Robotics", 2), (1, "Birch", 0)]
    for name in ("n/a", " ", "x" * 201, "https://acme.example"):
        with pytest.raises(InputError):
            world.db.transact(controls.rename_company, 2, name)


SHEET = [
    [job(1), "Acme", "acme.example"],
    [job(2), "Acme", "acme.example"],
    [job(3), "Acme", ""],
    [job(4), "Birch", "birch.example"],
    [job(5), "Cedar", ""],
    [job(6), "Dogwood", "wrong.example"],
    ["", "Elm", "elm.example"],
    ["", "Fir", ""],
    ["", "", "gorse.example"],
    ["", "Birch", "birch-bakery.example"],
]
NAMES = ["Acme", "Acem", "Birch", "Cedar", "Cedars", "Elm", "Fir", "Hazel"]
SITES = ["acme.example", "birch.example", "elm.example", "typo.example", "other.example"]
PERSONS_WORK = [
    "alert_rules",
    "company_briefs",
    "website_leads",
    "corrections",
    "offers",
    "price_snapshots",
]


def edit(rows, rng):
    row = rng.choice(rows) if rows else ["", "", ""]
    match rng.choice(["name", "site", "clear", "sort", "sort one", "delete", "restore"]):
        case "name":
            row[NAME] = rng.choice(NAMES)
        case "site":
            row[WEBSITE] = rng.choice(SITES)
        case "clear":
            column = rng.choice([LINK, NAME, WEBSITE])
            for each in rng.choice([[row], rows]):
                each[column] = ""
        case "sort":
            rng.shuffle(rows)
        case "sort one":  # Only one column was selected.
            column = rng.choice([NAME, WEBSITE])
            for each, cell in zip(rows, sorted(each[column] for each in rows), strict=True):
                each[column] = cell
        case "delete":
            start = rng.randrange(len(rows) + 1)
            del rows[start : start + rng.choice([1, 1, 10])]
        case "restore":
            rows.append(list(rng.choice(SHEET)))


def give_each_company_a_past(world, now):
    rows = Rows(world.db)
    [dogwood] = world.rows(companies, companies.c.name == "Dogwood")
    world.db.transact(choose_website, dogwood.id, "dogwood.example", now)
    for company in world.rows(companies):
        world.db.transact(add_rule, now, Trigger.PLANS, company_id=company.id)
        brief = {"text": company.name, "citations": [], "method": "template", "written_at": now}
        rows.add(company_briefs, company_id=company.id, **brief)
        if company.domain_id:
            item = rows.item(company.domain_id)
            made = {"kind": CorrectionKind.FIX, "summary": "", "details": {}, "made_at": now}
            rows.add(corrections, item_id=item, offer_id=rows.offer(item), **made)


@pytest.mark.parametrize("seed", range(5))
def test_no_edit_loses_anything_and_putting_the_sheet_back_puts_the_companies_back(
    world, save, clock, seed
):
    def work():
        return [query(world, f"SELECT * FROM {table} ORDER BY id") for table in PERSONS_WORK]

    def picture():
        ids = {row.id for row in originals}
        return (
            [row for row in exported(world, "id", "name", "website", "links") if row[0] in ids],
            [(row.url, row.company_id) for row in world.rows(linkedin_links)],
            sorted(query(world, latest_prices())),
        )

    save(*SHEET)
    give_each_company_a_past(world, clock())
    originals, rng, rows = world.rows(companies), random.Random(seed), deepcopy(SHEET)
    done, before = work(), picture()
    assert len(before[2]) == 6
    for _ in range(5):
        for _ in range(rng.randint(1, 3)):
            edit(rows, rng)
        save(*rows)
        assert work() == done
    save(*SHEET)
    assert work() == done
    assert picture() == before
    listed = link_outcomes().c.company_id
    assert {each for (each,) in query(world, sa.select(listed))} == {row.id for row in originals}
