import io
import zipfile
from datetime import date
from decimal import Decimal

import pytest

from pipeline_defs.reporting.exchange_rates import newest_rates, refresh_rates
from testkit.stand_ins.sites import Reply, Site

PATH = "/stats/eurofxref/eurofxref.zip"


def rates_file(line):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("eurofxref.csv", f"Date, USD, GBP, \n{line}")
    return Reply(body=file.getvalue(), content_type="application/zip")


@pytest.fixture
def bank():
    with Site() as site:
        site.serve(PATH, rates_file("02 March 2099, 1.25, 0.8, "))
        yield site


@pytest.fixture
def online(settings, bank):
    return settings.model_copy(update={"ecb_base_url": bank.origin, "offline": False})


def test_refreshed_rates_convert_through_the_euro(db, online):
    assert refresh_rates(db, online) == refresh_rates(db, online) == {"stored": 3}
    rates = db.transact(newest_rates)
    assert rates.day == date(2099, 3, 2)
    assert rates.convert(Decimal(20), "EUR", "USD") == 25
    assert rates.convert(Decimal(16), "GBP", "USD") == 25
    assert rates.convert(Decimal(16), "NGN", "USD") is None


def test_a_failed_refresh_keeps_the_stored_rates(db, online, bank):
    refresh_rates(db, online)
    lines = ("", "soon, 1, 1", "03 March 2099, 0, 1", "03 March 2099, NaN, 1", "03 March 2099, x")
    for reply in (Reply(503), Reply(body="<html>"), Reply(hang_up=True), *map(rates_file, lines)):
        bank.serve(PATH, reply)
        assert refresh_rates(db, online) == {"failed": 1}
    assert db.transact(newest_rates).day == date(2099, 3, 2)


def test_the_bundled_rates_serve_offline_and_outrank_older_ones(db, online, bank):
    assert refresh_rates(db, online.model_copy(update={"offline": True})) == {"offline": 1}
    assert bank.requests == []
    bank.serve(PATH, rates_file("04 January 1999, 1.1789, 0.7111, "))
    refresh_rates(db, online)
    rates = db.transact(newest_rates)
    assert rates.day > date(2025, 1, 1)
    assert {"USD", "JPY", "GBP"} < rates.per_euro.keys()
