"""Tables of prices on a product page that has no markup for their rows."""

import pytest

from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.product.reader import read_product_page
from pipeline_defs_tests.extraction.pages import BUTTON, URL, page, product, read

SIZES = [("0.8 l", 45), ("1.2 l", 55), ("2 l", 70)]


def table(*rows):
    return "<table>" + "".join(f"<tr><td>{'<td>'.join(row)}" for row in rows) + "</table>"


def sizes(control=""):
    return table(("Size", "Price", ""), *((size, f"${n}.00", control) for size, n in SIZES))


@pytest.mark.parametrize("url", [URL, "https://shop.example/trail-kettle.html"])
@pytest.mark.parametrize(
    "html",
    [
        page(sizes() + BUTTON),
        page(sizes(BUTTON)),
        page(sizes('<a href="/cart/add?id=7">Add to cart</a>')),
        page(table(*((size, f"${n}") for size, n in SIZES)) + BUTTON),
        page(f'<p class="price">From $45.00</p>{sizes(BUTTON)}'),
        page(f'<p class="price">$45 – $70</p>{"<p>Made of steel.</p>" * 9}{sizes(BUTTON)}'),
        page(sizes(BUTTON), head=product({"lowPrice": 45, "highPrice": 70})),
    ],
)
def test_each_row_is_an_offer(html, url):
    reading = read(html, url)
    assert [(offer.name, offer.amount) for offer in reading.offers] == [
        (f"Trail Kettle - {size}", amount) for size, amount in SIZES
    ]
    assert not reading.doubtful


def test_a_row_gives_its_own_sku_list_price_and_stock():
    rows = table(
        ("SKU", "Colour", "Size", "Price", ""),
        ("TK-1", "Red", "S", "<s>$60.00</s> $45.00", BUTTON),
        ("TK-2", "Red", "L", "$55.00", "Sold out"),
    )
    offers = read(page(rows)).offers
    assert [(o.name, o.sku, o.amount, o.list_amount, o.availability, o.symbol) for o in offers] == [
        ("Trail Kettle - Red / S", "TK-1", 45, 60, "in_stock", "$"),
        ("Trail Kettle - Red / L", "TK-2", 55, None, "out_of_stock", "$"),
    ]


@pytest.mark.parametrize(("control", "path"), [(BUTTON, "collections/kettles"), ("", "guide")])
def test_the_table_of_a_listing_or_of_a_page_that_sells_nothing_has_no_variants(control, path):
    document = parse_page(page(sizes(control)), f"https://shop.example/{path}")
    assert len(read_product_page(document).offers) <= 1


def test_a_long_table_is_read_to_its_end():
    rows = table(*((f"{n} cm", f"${n}.00", BUTTON) for n in range(10, 70)))
    assert [offer.amount for offer in read(page(rows)).offers] == list(range(10, 70))


@pytest.mark.parametrize(
    "rows",
    [
        [("Quantity", "Price"), ("1", "$45.00"), ("10", "$42.00"), ("50", "$39.00")],
        [("1 - 9", "$45.00"), ("10 - 49", "$42.00"), ("50+", "$39.00")],
        [("Price", "$45.00"), ("Shipping", "$5.00"), ("Total", "$50.00")],
        [("Seller", "Price"), ("Camp Shop", "$45.00"), ("Bargain Barn", "$49.00")],
    ],
)
def test_other_tables_give_one_offer(rows):
    offers = read(page(table(*rows) + BUTTON)).offers
    assert [(offer.name, offer.amount) for offer in offers] == [("Trail Kettle", 45)]
