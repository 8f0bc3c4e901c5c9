import pytest
import sqlalchemy as sa

from pipeline_defs.cli.manage import track
from pipeline_defs.runtime.errors import InputError


def rows(db, query):
    with db.begin() as conn:
        return conn.execute(sa.text(query)).all()


def test_a_home_page_queues_its_whole_site_once(db, capsys):
    track("www.Acme.example")
    track("https://acme.example/")
    assert capsys.readouterr().out.startswith("Tracking the site https://www.acme.example/\n")
    assert rows(db, "SELECT c.name, url FROM companies c JOIN domains d ON d.id = c.domain_id") == [
        ("acme.example", "https://www.acme.example/")
    ]
    assert rows(db, "SELECT stage, lane FROM work_items") == [("domain", "acme.example")]


def test_a_company_is_added_once_by_its_name_and_searched_for(db):
    track(company="Acme")
    track(company="ACME Inc.")
    assert rows(db, "SELECT name, is_added FROM companies") == [("Acme", True)]
    assert rows(db, "SELECT stage FROM work_items") == [("deep_scan",)]
    with pytest.raises(InputError, match="--company NAME"):
        track()


def test_a_page_is_pinned_and_its_site_is_not_read(db):
    track("acme.example/pricing")
    track("acme.example", page=True)
    assert rows(db, "SELECT url, kind, state, pinned FROM tracked_items ORDER BY id") == [
        ("https://acme.example/pricing", "pricing", "active", True),
        ("https://acme.example/", "product", "active", True),
    ]
    assert rows(db, "SELECT DISTINCT stage FROM work_items") == [("price_check",)]


def test_a_bad_address_is_named_and_changes_nothing(db):
    for text, words in (("not a url", "not a web address"), ("lnkd.in/x", "never requested")):
        with pytest.raises(InputError, match=words):
            track(text)
    assert rows(db, "SELECT * FROM domains") == []
