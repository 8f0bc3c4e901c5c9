import json
import socket
from contextlib import ExitStack
from datetime import date, timedelta
from decimal import Decimal
from itertools import pairwise
from urllib.request import urlopen

import openpyxl
import pytest
import sqlalchemy as sa

from pipeline_defs.config.settings import Settings
from pipeline_defs.db.tables.companies import domains
from pipeline_defs.demo import shops
from pipeline_defs.demo.pages import SampleSite
from pipeline_defs.demo.sites import serve_sample, serve_sites
from pipeline_defs.demo.software import VENDORS


@pytest.fixture
def demo(tmp_path):
    return Settings(home=tmp_path, demo=True)


def get(url):
    with urlopen(url) as response:
        return response.read().decode()


def test_prices_follow_the_clock_in_each_shops_own_format(demo, clock):
    with serve_sites(demo, clock) as origins:
        machine = f"{origins[SampleSite.ROASTERY]}/produkt/siebtraeger"
        assert machine in get(f"{origins[SampleSite.ROASTERY]}/sitemap.xml")
        before = get(machine)
        assert ",00\xa0€" in before
        assert get(machine) == before
        clock.advance(timedelta(days=15))
        assert get(machine) != before


def test_the_workbook_has_month_tabs_up_to_today_and_a_hidden_link(demo, clock):
    with serve_sample(demo, clock) as path:
        book = openpyxl.load_workbook(path)
    assert path.parent == demo.data_folder
    assert book.sheetnames == ["July 2026", "August 2026"]
    hidden = [cell for tab in book for cell in tab["B"] if cell.hyperlink]
    assert [cell.value for cell in hidden] == ["See the job ad"]


def test_the_ports_are_kept_for_the_next_start(demo, clock):
    with serve_sites(demo, clock) as first:
        get(first[SampleSite.SOFTWARE])
    with serve_sites(demo, clock) as second:
        assert second == first


def test_two_demos_share_the_ports_and_either_may_end_first(demo, clock):
    with ExitStack() as earlier:
        first = earlier.enter_context(serve_sites(demo, clock))
        with serve_sites(demo, clock) as second:
            assert second == first
            earlier.close()
            assert all("Lumenquill" in get(first[SampleSite.SOFTWARE]) for _ in range(8))


@pytest.mark.parametrize("reuse_port", [False, True])
def test_a_taken_port_is_replaced_and_its_address_forgotten(settings, db, clock, reuse_port):
    demo = settings.model_copy(update={"demo": True})
    with serve_sites(demo, clock) as first, db.begin() as conn:
        conn.execute(
            domains.insert().values(site="x", url=first[SampleSite.SOFTWARE], created_at=clock())
        )
    port = json.loads((demo.data_folder / "ports.json").read_text())[SampleSite.SOFTWARE]
    with (
        socket.create_server(("127.0.0.1", port), reuse_port=reuse_port),
        serve_sites(demo, clock) as second,
    ):
        assert second[SampleSite.SOFTWARE] != first[SampleSite.SOFTWARE]
        assert second[SampleSite.ROASTERY] == first[SampleSite.ROASTERY]
        assert "Lumenquill" in get(second[SampleSite.SOFTWARE])
    with db.begin() as conn:
        assert conn.scalar(sa.select(sa.func.count()).select_from(domains)) == 0


@pytest.mark.parametrize("offset", range(0, 28, 3))
def test_any_thirty_days_tell_the_whole_story(offset):
    days = [date(2027, 1, 1) + timedelta(days=offset + number) for number in range(30)]
    shelves = [[p.variants[0] for p in shops.outfitter_products(day)] for day in days]
    stove = [(old[2].in_stock, new[2].in_stock) for old, new in pairwise(shelves)]
    moves = [abs(new[0].amount / old[0].amount - 1) for old, new in pairwise(shelves)]

    assert any(all(variant.list_amount for variant in shelf) for shelf in shelves)
    assert {(True, False), (False, True)} <= set(stove)
    assert any(0 < move < Decimal("0.05") for move in moves)


def test_any_week_has_a_price_move_a_new_limit_and_a_launch():
    def news(day):
        for vendor in VENDORS.values():
            before = {plan.name: plan for plan in vendor.plans(day - timedelta(days=1))}
            for plan in vendor.plans(day):
                if (old := before.get(plan.name)) is None:
                    yield "launch"
                elif old != plan:
                    yield "move" if old.monthly != plan.monthly else "limit"

    days = [set(news(date(2027, 1, 1) + timedelta(days=number))) for number in range(35)]
    assert all(len(set().union(*days[start : start + 7])) == 3 for start in range(28))
