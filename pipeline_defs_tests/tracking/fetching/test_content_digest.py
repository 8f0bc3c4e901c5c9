import json
import random

import pytest

from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.offers import MARKUP
from pipeline_defs.extraction.reader import read_page
from pipeline_defs.tracking.fetching.content_digest import (
    ContentDigester,
    is_noise,
    split_page,
    without_noise,
)
from pipeline_defs.tracking.history.corrections import mark_wrong
from testkit.stand_ins.sites import html_page
from training.pages import corpus_pages

PATH = "/p/kettle"
UUID = "3f2a9c1e-77b0-4c1d-9e55-0a1b2c3d4e5f"


def page(day=0, amount="20.00", stock="InStock", sku="K-1", has_markup=True):
    """Its token, nonce, date and banner change with the day."""
    token = f"{random.Random(day).getrandbits(128):032x}"
    offer = {"price": amount, "priceCurrency": "USD", "availability": stock, "sku": sku}
    offer["priceValidUntil"] = f"2030-01-{day + 1:02}"
    product = json.dumps({"@type": "Product", "name": "Kettle", "offers": offer})
    markup = f'<script nonce="{token}" type="application/ld+json">{product}</script>'
    return f"""<html lang="en"><head><title>Kettle</title>{markup if has_markup else ""}</head>
    <body class="product"><script>track({day})</script><p>Free shipping over ${50 + day}</p>
    <header><a href="/">Shop</a><meta itemprop="logo" content="a.png"></header>
    <main><h1>Kettle</h1><p class="price">${amount}</p>
    <input type="hidden" value="{token}"><button>Add to cart</button></main>
    <script>state = {{"variants": [{{"id": 7, "price": 2000, "available": true}}]}}</script>
    <script>self.__next_f.push([1, "2500"])</script></body></html>"""


def digest(html):
    return ContentDigester().digest(html.encode(), "")


def was_read_next_day(shop, html):
    shop.site.page(PATH, html)
    shop.next_day()
    return shop.column("SELECT read_at FROM check_states") == [shop.db.now()]


@pytest.fixture
def tracked(shop):
    shop.track()
    assert was_read_next_day(shop, page())
    return shop


def test_a_page_that_differs_only_in_noise_is_a_full_check_without_a_reading(tracked):
    assert [was_read_next_day(tracked, page(day)) for day in range(1, 9)] == (
        [False] * 6 + [True, False]
    )
    assert (tracked.amounts, tracked.changes) == (["20.00"] * 9, [])
    assert (tracked.item.outcome, tracked.item.last_priced_at) == ("priced", tracked.db.now())
    assert tracked.rounds == [("completed", 1, 1, 0)] * 9


def test_changes_among_noise_are_found_on_their_day(tracked):
    assert not was_read_next_day(tracked, page(1))
    assert was_read_next_day(tracked, page(2, "21.00"))
    assert was_read_next_day(tracked, page(3, "21.00", "OutOfStock"))
    assert not was_read_next_day(tracked, page(4, "21.00", "OutOfStock"))
    assert was_read_next_day(tracked, page(5))
    assert [kind for kind, *_ in tracked.changes] == [
        "price_up",
        "out_of_stock",
        "price_down",
        "back_in_stock",
    ]
    assert tracked.amounts == ["20.00"] * 2 + ["21.00"] * 3 + ["20.00"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("$20.00<", "$20.50<"),
        ('"price": "20.00"', '"price": "20.50"'),
        ("USD", "CAD"),
        ("InStock", "OutOfStock"),
        ("K-1", "K-2"),
        ("<button>Add to cart", "<button disabled>Add to cart"),
        ('class="price"', 'class="price hidden"'),
        ("<title>Kettle", "<title>Teapot"),
        ('class="product"', 'class="woocommerce"'),
        ('lang="en"', 'lang="de"'),
        ("2000", "2100"),
        ("true", "false"),
        ("2500", "2600"),
        ('itemprop="logo"', 'itemprop="price"'),
        ("track(0)", "track({Price: 5})"),
        ("<p>Free", "<h1>Kettle</h1><p>Free"),
    ],
)
def test_any_edit_that_the_reader_could_see_changes_the_digest(old, new):
    assert digest(page().replace(old, new)) != digest(page())


@pytest.mark.parametrize(
    "html",
    [
        "<body><header><h1>Kettle</h1><b>$20</b></header>",
        "<body><b>$20</b><h1>Kettle</h1><header></header>",
        "<body><b>$20</b></header>",
        "<b>$20</b></header><h1>Kettle</h1>",
        "<body></header><b>$20</b><h1>Kettle</h1>",
        "<!-- <script> --><b>$20</b><script>track()</script>",
        '<script>s = {"text": "<script>", "sku": "20"}</script>',
        "<b>$20</b></script>",
        '<b data-cents="10000000000000000000020">',
        '<b class="Amount-module__value___20xK9a">',
    ],
)
def test_an_unusual_layout_hides_no_amount(html):
    assert digest(html) != digest(html.replace("20", "21"))


@pytest.mark.parametrize(
    "body",
    [
        "<h2>Kettle</h2><p>{}</p><button>Add to cart</button><header>News</header><h1>Join</h1>",
        "<main><div><div><header>{}</header></div><h1>Kettle</h1><p>Steel</p></div></main>",
    ],
)
def test_a_sale_shown_before_the_end_of_the_first_header_is_found(shop, body):
    head = page().partition("<body")[0] + "<body>"
    shop.track()
    assert was_read_next_day(shop, head + body.format("$20.00"))
    assert was_read_next_day(shop, head + body.format("<del>$20.00</del> <ins>$15.00</ins>"))
    assert shop.changes == [("price_down", "20.00", "15.00")]


@pytest.mark.parametrize("options", [{"has_markup": False}, {"sku": UUID}])
def test_a_page_is_always_read_if_the_digest_might_miss_part_of_its_offer(shop, options):
    shop.track()
    assert all(was_read_next_day(shop, page(**options)) for _ in range(2))
    assert shop.amounts == ["20.00"] * 2


@pytest.mark.parametrize("kind", ["product", "pricing"])
def test_only_a_pricing_page_is_always_read(shop, kind):
    markup = '<meta property="product:price:amount" content="20.00">'
    html = html_page("Kettle", '<p class="price">$20.00</p>', head=markup)
    shop.track(kind=kind)
    assert [was_read_next_day(shop, html) for _ in range(2)] == [True, kind == "pricing"]


def test_a_page_is_always_read_if_its_price_stands_in_the_header(shop):
    shop.track()
    html = page().replace("Shop</a>", "Shop</a><b>$20</b>")
    assert all(was_read_next_day(shop, html) for _ in range(2))


def test_a_new_reader_reads_the_page_again(tracked, monkeypatch):
    monkeypatch.setattr("pipeline_defs.tracking.fetching.conditional.reader_version", lambda: "2")
    assert was_read_next_day(tracked, page())


def test_a_price_that_was_marked_wrong_is_not_repeated(tracked):
    [snapshot_id] = tracked.column("SELECT id FROM price_snapshots")
    tracked.db.transact(mark_wrong, snapshot_id, tracked.db.now())
    assert all(was_read_next_day(tracked, page()) for _ in range(2))
    assert (tracked.amounts, tracked.item.outcome) == ([], "no_price")


def test_a_large_move_is_confirmed_by_a_second_reading(tracked):
    assert was_read_next_day(tracked, page(1, "5.00"))
    assert tracked.changes == [("price_down", "20.00", "5.00")]


@pytest.mark.usefixtures("corpus")
def test_real_pages_read_the_same_without_what_the_digest_leaves_out():
    compared = 0
    for real in corpus_pages("products-recent"):
        offers = read_page(real.parse()).offers
        if offers and all(o.method in MARKUP and not is_noise(o.sku or "") for o in offers):
            rest = b"".join(without_noise(*part) for part in split_page(real.html))
            assert read_page(parse_page(rest, real.label["url"])).offers == offers, real.site
            compared += 1
    assert compared >= 20
