import pytest

from pipeline_defs.tracking.history.corrections import accept_again, check_now, mark_wrong, undo
from testkit.stand_ins.plans import card, pricing_page
from testkit.stand_ins.sites import Reply, product_page


def play(shop, *amounts):
    for amount in amounts:
        shop.sell(amount, etag=f'"{amount}"')
        shop.next_day()


def mark(shop, place, **options):
    snapshot_id = shop.column("SELECT id FROM price_snapshots ORDER BY id")[place]
    return shop.db.transact(mark_wrong, snapshot_id, shop.db.now(), **options)


def test_check_now_checks_an_item_that_is_not_due_outside_any_round(kettle):
    assert kettle.db.transact(check_now, kettle.item.id)
    kettle.check()
    assert (len(kettle.amounts), len(kettle.rounds)) == (2, 1)
    kettle.sql("UPDATE tracked_items SET state = 'paused'")
    assert not kettle.db.transact(check_now, kettle.item.id)


def test_a_wrong_price_restores_the_previous_one_and_the_page_is_read_again(kettle):
    play(kettle, "25.00")
    assert mark(kettle, -1) == mark(kettle, -1) == kettle.item.id
    assert (kettle.standing, kettle.changes) == ([("Kettle", "20.00", "USD")], [])
    kettle.sell("21.00", etag='"25.00"')
    kettle.check()
    assert kettle.changes == [("price_up", "20.00", "21.00")]


def test_the_same_wrong_amount_is_not_stored_again_until_the_user_accepts_it(kettle):
    play(kettle, "25.00")
    mark(kettle, -1)
    kettle.next_day()
    assert (kettle.amounts, kettle.item.outcome) == (["20.00"], "no_price")
    assert "marked wrong" in kettle.item.reason
    kettle.db.transact(accept_again, kettle.column("SELECT id FROM offers")[0], kettle.db.now())
    kettle.check()
    assert kettle.changes == [("price_up", "20.00", "25.00")]


def test_a_wrong_price_in_the_middle_gives_way_to_the_real_move(kettle):
    play(kettle, "25.00", "25.00", "22.00")
    mark(kettle, 2, with_repeats=True)
    assert kettle.amounts == ["20.00", "22.00"]
    assert kettle.changes == [("price_up", "20.00", "22.00")]
    assert kettle.standing == [("Kettle", "22.00", "USD")]


def test_after_a_wrong_first_price_the_next_is_a_baseline(kettle):
    mark(kettle, 0)
    assert kettle.standing == []
    play(kettle, "200.00")
    assert (kettle.amounts, kettle.changes) == (["200.00"], [])


def test_a_wrong_change_of_currency_is_undone(kettle):
    kettle.sell("18.00", "EUR")
    kettle.next_day()
    mark(kettle, -1)
    kettle.check()
    assert (kettle.standing, kettle.changes) == ([("Kettle", "20.00", "USD")], [])


def test_a_check_under_way_is_not_compared_with_the_wrong_price(kettle):
    play(kettle, "25.00")
    page = Reply(body=product_page("Kettle", "21.00"))
    kettle.site.serve("/p/kettle", lambda _: mark(kettle, -1) and page, page)
    kettle.next_day()
    assert kettle.amounts == ["20.00", "21.00"]
    assert kettle.changes == [("price_up", "20.00", "21.00")]
    assert kettle.rounds[-1] == ("completed", 1, 1, 0)


def test_an_unknown_snapshot_is_none(db):
    assert db.transact(mark_wrong, 404, db.now()) is None


def test_amounts_marked_wrong_one_after_another_all_stay_out(kettle):
    play(kettle, "21.00", "22.00")
    mark(kettle, 2)
    mark(kettle, 1)
    kettle.next_day()
    assert (kettle.amounts, kettle.changes) == (["20.00"], [])


def test_a_wrong_contact_sales_stays_out_when_the_price_before_it_is_marked_too(shop):
    shop.track("/pricing", "pricing")
    for price in ("$20/month", "$22/month", "Contact sales"):
        shop.site.page("/pricing", pricing_page(card("Basic", "$10/month"), card("Pro", price)))
        shop.next_day()
    assert [kind for kind, *_ in shop.changes] == ["price_up", "now_quote_only"]
    mark(shop, -1)
    mark(shop, 3)
    shop.next_day()
    assert (shop.standing[1], shop.changes) == (("Pro", "20", None), [])


def test_marking_only_the_last_of_a_run_leaves_its_amount_good(kettle):
    play(kettle, "22.00", "22.00")
    [change_id] = kettle.column("SELECT id FROM price_changes")
    mark(kettle, -1)
    kettle.next_day()
    assert kettle.amounts == ["20.00", "22.00", "22.00"]
    assert kettle.sql("SELECT id, retracted_at FROM price_changes") == [(change_id, None)]


@pytest.mark.parametrize("place", [1, 2])
def test_a_true_change_beside_a_wrong_price_keeps_its_id(shop, place):
    shop.track()
    for variant in (("10", "InStock"), ("11", "InStock"), ("12", "OutOfStock")):
        shop.sell_variants(("S", *variant))
        shop.next_day()
    shop.site.remove("/p/kettle")
    shop.next_day()
    shop.next_day()
    others = "SELECT id, kind FROM price_changes WHERE kind <> 'price_up' AND retracted_at IS NULL"
    before = sorted(shop.sql(others))
    mark(shop, place)
    assert [kind for _, kind in before] == ["out_of_stock", "offer_withdrawn"]
    assert sorted(shop.sql(others)) == before


def test_a_change_of_currency_outlives_a_wrong_price_before_it(kettle):
    play(kettle, "22.00")
    kettle.sell("18.00", "EUR")
    kettle.next_day()
    mark(kettle, 1)
    assert kettle.changes == [("currency_changed", "20.00", "18.00")]


@pytest.mark.parametrize(
    ("wrong", "noted_after"),
    [(0, [("25.00", "22.00")]), (1, [("20.00", "22.00")]), (2, [("25.00", "22.00")])],
    ids=["the change survives", "it starts from another price", "it moves to the next check"],
)
def test_a_note_follows_its_change_through_a_correction_and_its_undo(kettle, wrong, noted_after):
    def noted():
        standing = "FROM price_changes WHERE note = 'Ours' AND retracted_at IS NULL"
        old, new = (
            kettle.column(f"SELECT {side}_amount::text {standing}") for side in ("old", "new")
        )
        return list(zip(old, new, strict=True))

    play(kettle, "25.00", "22.00", "22.00")
    kettle.sql("UPDATE price_changes SET note = 'Ours' WHERE new_amount = 22")
    amount = ("20.00", "25.00", "22.00")[wrong]
    place = kettle.amounts.index(amount)
    mark(kettle, place, with_repeats=amount == "25.00")
    assert noted() == noted_after
    kettle.db.transact(undo, kettle.column("SELECT id FROM corrections")[0], kettle.db.now())
    assert noted() == [("25.00", "22.00")]
