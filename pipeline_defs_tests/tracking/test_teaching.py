"""Corrections of a page that our own reader cannot read, with no key."""

import pytest

from pipeline_defs.reporting.page_status import PageStatus, best_pages
from pipeline_defs.runtime.errors import InputError
from pipeline_defs.tracking.history import corrections
from pipeline_defs.tracking.history.records import OfferFields
from testkit.stand_ins.plans import card, pricing_page
from testkit.stand_ins.prose import prose
from testkit.stand_ins.sites import html_page


def stored_corrections(shop):
    with shop.db.begin() as conn:
        return conn.exec_driver_sql("SELECT summary, undone_at FROM corrections").all()


def do(shop, correction, *arguments):
    return shop.db.transact(correction, *arguments, shop.db.now())


def show(shop, html):
    shop.site.page("/pricing", html)
    shop.next_day()


def add(shop, name, amount, **fields):
    fields = OfferFields(name=name, amount=amount, **fields)
    return do(shop, corrections.add_offer, shop.item.id, fields)


def offer_id(shop, name):
    return shop.sql("SELECT id FROM offers WHERE name = :name", name=name)[0].id


def fix(shop, offer, **fields):
    return do(shop, corrections.fix_offer, offer_id(shop, offer), OfferFields(**fields))


def is_in_review(shop):
    return shop.column("SELECT best_reading IS NOT NULL FROM check_states") == [True]


def prices(shop):
    return [(name, amount) for name, amount, _ in shop.standing]


def plans(basic="$10/month", pro="$20/month", name="Pro"):
    return pricing_page(card("Basic", basic), card(name, pro, f"{name} tools", f"{name} help"))


@pytest.fixture
def inn(shop):
    shop.track("/pricing", "pricing")
    show(shop, prose(Attic="40.00", Suite="90.00"))
    assert shop.standing == []
    return shop


@pytest.fixture
def vendor(shop):
    shop.track("/pricing", "pricing")
    show(shop, plans())
    return shop


def test_an_added_offer_is_read_from_its_place_under_its_corrected_name(inn):
    add(inn, "Attic", "40.00")
    add(inn, "Suite", "90.00")
    fix(inn, "Suite", name="Bridal suite", period="day")
    show(inn, prose(Attic="40.00", Suite="95.00"))
    assert prices(inn) == [("Attic", "40.00"), ("Bridal suite", "95.00")]
    assert (inn.changes, is_in_review(inn)) == ([("price_up", "90.00", "95.00")], False)
    assert inn.column("SELECT period FROM offers ORDER BY id")[1] == "day"


def test_a_product_that_cannot_be_read_is_corrected_on_its_latest_page(shop):
    def page(amount):
        return html_page("Kettle", f"<p>Last spring we raised ${amount} for the school.</p>")

    shop.track("/pricing", "product")
    show(shop, page("40.00"))
    show(shop, page("45.00"))
    assert shop.standing == []
    add(shop, "Kettle", "45.00")
    show(shop, page("47.00"))
    assert shop.changes == [("price_up", "45.00", "47.00")]


def test_a_page_that_no_longer_fits_returns_to_review(inn):
    add(inn, "Attic", "40.00")
    show(inn, plans())
    assert (inn.amounts, inn.item.outcome, is_in_review(inn)) == (["40.00"], "no_price", True)
    do(inn, corrections.accept_reading, inn.item.id)
    show(inn, plans(pro="$25/month"))
    assert (prices(inn), is_in_review(inn)) == ([("Basic", "10"), ("Pro", "25")], False)
    assert inn.column("SELECT kind FROM price_changes WHERE NOT is_quiet") == [
        "page_changed",
        "price_up",
    ]


def test_a_typed_amount_that_the_page_does_not_show_is_never_repeated(vendor):
    fix(vendor, "Pro", amount="18")
    show(vendor, plans())
    show(vendor, plans())
    assert [amount for amount in vendor.amounts if amount != "10"] == ["18"]
    assert (vendor.changes, is_in_review(vendor)) == ([], True)
    assert "does not show" in vendor.item.reason


def test_an_offer_is_added_to_a_page_that_no_check_could_see(shop):
    shop.track("/pricing", "pricing")
    shop.site.page("/pricing", "", status=403)
    shop.check()
    correction_id = add(shop, "Pro", "18")
    shop.check()
    assert (prices(shop), shop.item.outcome) == ([("Pro", "18")], "blocked")
    show(shop, plans())
    assert (shop.amounts, shop.changes, is_in_review(shop)) == (["18"], [], True)
    do(shop, corrections.undo, correction_id)
    shop.check()
    assert (prices(shop), shop.changes) == ([("Basic", "10"), ("Pro", "20")], [])


def test_a_site_whose_offers_are_all_ignored_is_not_called_priced(vendor):
    standings = []
    for name in ("Basic", "Pro"):
        do(vendor, corrections.ignore_offer, offer_id(vendor, name))
        vendor.check()
        with vendor.db.begin() as conn:
            standings.append(conn.execute(best_pages().select()).one().status)
    assert standings == [PageStatus.PRICED, PageStatus.NO_PRICE]


def test_a_fixed_amount_is_no_change_and_its_next_move_is(vendor):
    def page(amount):
        return plans().replace("<li>Pro help", f"<li>Members pay ${amount}</li><li>Pro help")

    show(vendor, page(17))
    vendor.sql("DELETE FROM price_changes")
    fix(vendor, "Pro", amount="17")
    show(vendor, page(19))
    assert prices(vendor) == [("Basic", "10"), ("Pro", "19")]
    assert [each for each in vendor.changes if each[1]] == [("price_up", "17", "19")]


def test_an_edit_of_a_taught_plans_features_is_a_change_of_terms(vendor):
    def page(limit):
        pro = card("Pro", "$20/month", f"{limit} requests", "Members pay $17", "Pro help")
        return pricing_page(card("Basic", "$10/month"), pro)

    show(vendor, page(500))
    fix(vendor, "Pro", amount="17")
    vendor.sql("DELETE FROM price_changes")
    show(vendor, page(100))
    assert (prices(vendor), is_in_review(vendor)) == ([("Basic", "10"), ("Pro", "17")], False)
    assert vendor.sql("SELECT kind, old_text, new_text FROM price_changes") == [
        ("terms_changed", "500 requests", "100 requests")
    ]


def test_an_undone_addition_is_no_longer_read(inn):
    correction_id = add(inn, "Attic", "40.00")
    show(inn, prose(Attic="40.00", Suite="90.00"))
    do(inn, corrections.undo, correction_id)
    assert inn.standing == []
    inn.check()
    assert (inn.standing, inn.changes) == ([], [])
    [listed] = stored_corrections(inn)
    assert (listed.summary, bool(listed.undone_at)) == ("Added Attic at 40.00.", True)


def test_an_ignored_offer_raises_nothing_until_that_is_undone(vendor):
    correction_id = do(vendor, corrections.ignore_offer, offer_id(vendor, "Pro"))
    show(vendor, plans(pro="$25/month"))
    assert (prices(vendor), vendor.changes) == ([("Basic", "10")], [])
    do(vendor, corrections.undo, correction_id)
    assert (prices(vendor)[1], vendor.changes) == (("Pro", "25"), [("price_up", "20", "25")])


def test_two_joined_offers_have_one_history(vendor):
    show(vendor, plans(pro="$24/month", name="Team"))
    assert [kind for kind, *_ in vendor.changes] == ["offer_added", "offer_withdrawn"]
    pro = offer_id(vendor, "Pro")
    do(vendor, corrections.join_offers, offer_id(vendor, "Team"), pro)
    show(vendor, plans(pro="$26/month", name="Team"))
    assert vendor.changes == [("price_up", "20", "24"), ("price_up", "24", "26")]
    history = f"SELECT amount::text FROM price_snapshots WHERE offer_id = {pro} ORDER BY id"
    assert (vendor.column(history), prices(vendor)[1:]) == (["20", "24", "26"], [("Team", "26")])


def test_what_cannot_be_done_is_refused_and_not_listed(vendor):
    pro = offer_id(vendor, "Pro")
    for words, attempt in {
        "already has": lambda: add(vendor, "Pro", "20"),
        "Nothing was changed": lambda: fix(vendor, "Pro", name="Pro", amount="20.0"),
        "two different offers": lambda: do(vendor, corrections.join_offers, pro, pro),
        "no reading to accept": lambda: do(vendor, corrections.accept_reading, vendor.item.id),
        "no correction 7": lambda: do(vendor, corrections.undo, 7),
    }.items():
        with pytest.raises(InputError, match=words):
            attempt()
    assert stored_corrections(vendor) == []
