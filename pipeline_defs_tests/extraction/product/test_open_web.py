"""Pages with little to go by: no markup, no known words, no heading or no cart."""

import pytest

from pipeline_defs_tests.extraction.pages import BUTTON, cards, first, page, product, read

# Nothing in this address says that it is a product's.
URL = "https://shop.example/trail-kettle"
TEASER = '<div><a href="/mug"><img></a><a href="/mug">Mug</a><p class="price">€9</p></div>'
BIDS = "<p>Starting bid: $10</p><p>Current bid: $45</p><button>Place bid</button>"
ICON = '<i class="fa fa-inr"></i>'
OTHERS = "<p>Made of steel.</p>" * 2 + cards("$9", "$8", "$7")
FILLER = "<p>Made of steel.</p>" * 100

BOXES = {
    "a lone card in a side bar": f'{TEASER}<p class="price">€45</p>{BUTTON}',
    "an icon for a sign": f"<p>MRP {ICON} 60 <b>{ICON}45</b></p>{BUTTON}",
    "a bare number, wrapped": f'<p class="price"><span>45</span></p>{BUTTON}',
    "an opening bid alone": '<p>Starting bid:</p><p class="price">$45</p><a>Place bid</a>',
    "an auction": BIDS,
    "prices by quantity": f"<table><td>$45.00<td>$42.00<td>$39.00</table>{BUTTON}",
    "a total for several": f'<p>$45.00</p><p class="price">Total: <b>$180.00</b></p>{BUTTON}',
    "a used copy alone": f'<p>Used</p><p class="price">$45.00</p>{BUTTON}',
    "an amount on the button": "<p>$25</p><button>Add to bag $45</button>",
    "an add-on": f"<p>Add a lid $15</p><p>$45</p>{BUTTON}",
    "a conversion": f'<p>£45.00</p><p class="price">(approx. £56.10)</p>{BUTTON}',
    "a price for each": f'<p class="price-unit">$45/piece</p>{OTHERS}',
    "a class that says without tax": '<p class="price rrp">MSRP: $54.00</p>'
    f'<p class="price price--withoutTax">$45.00</p>{BUTTON}',
    "a base price before tax": '<p class="base-price">Cena: 37,50 €</p>'
    f'<p class="price">Prodajna cena: 45,00 €</p>{BUTTON}',
    "VAT second, but in bold": f"<p>Net price: €37.50</p><p><b>€45.00</b></p>{BUTTON}",
    "a table's bold row": "<table><tr><td>Cover price:<td>€55<tr><td>Format:<td>Boxed"
    f"<tr><td>Shop price:<td><b>€45</b></table>{BUTTON}",
    "a second markdown": "<p>滿$999折$100</p><p>A</p><p>B</p><p>C</p><p class=price>促銷價50元</p>"
    f'<p class="special price">折扣後價格45元</p>{BUTTON}',
    "rows alike, one linked": '<div class="row"><p class="price">$45</p><a href="/pay"><img></a>'
    f'</div><div class="row"><p>Shipping: $5</p></div>{BUTTON}',
    "rows like a price list": '<dl class="pricing"><dt>Market value<dd>$60<dt>Dealer discount'
    '<dd>-$15<dt>Internet price<dd class="final-price">$45</dl>',
    "an advertisement with no cart": "<h3>45 TL <a>Kredi</a></h3>",
    "a note on tax beside plain text": "<p>Made of steel.</p>" * 25
    + f"<p>45,00 €</p><p>inkl. MwSt.</p>{BUTTON}",
    "sellers' offers below a range": f'<p class="price">45 – 60 €</p>{OTHERS}',
    "a price far below, by its button": f"{FILLER}<div><p>€45.00</p>{BUTTON}</div>",
}


@pytest.mark.parametrize("box", BOXES.values(), ids=BOXES)
def test_the_price_is_found(box):
    assert [offer.amount for offer in read(page(box), URL).offers] == [45]


@pytest.mark.parametrize(
    "box",
    [
        "<h2>$45 a gallon</h2>",
        "<p><b>$45,000</b> a year</p>",
        "<div><button>$45</button></div>",
        "<p>Most people spend <b>$45</b></p>",
        f'<p class="price-slider">$5 - $45</p>{cards("$9", "$8", "$7")}',
        "<table>"
        + "".join(f'<tr><td><a href="/{n}">Mug</a><td class="price">${n}' for n in (7, 8, 9))
        + '</table><input name="qty">',
    ],
)
def test_an_amount_under_the_heading_is_not_always_a_price(box):
    assert read(page(box), URL).offers == ()


@pytest.mark.parametrize(
    ("box", "stated"),
    [
        (BIDS, 10),
        ("<p><i>$45.00</i><i>$70.00</i></p>", 70),
        ('<p class="price">$45.00 ex VAT</p>', 54),
        ('<p class="price">$37.50 ex VAT</p><p class="price">$45.00 inc VAT</p>', 45),
    ],
)
def test_markup_and_box_together(box, stated):
    reading = read(page(box + BUTTON, head=product(stated)))
    assert (reading.offers[0].amount, reading.doubtful) == (45, False)


def test_a_marked_sale_overrules_a_meta_tag_that_the_page_shows_nowhere():
    box = "<p>Made of steel.</p>" * 16 + f'<p class="price"><s>$60.00</s> $45.00</p>{BUTTON}'
    reading = read(page(box, head='<meta property="og:price:amount" content="9.00">'))
    assert (reading.offers[0].amount, reading.doubtful) == (45, True)


def test_one_sign_between_an_old_price_and_a_new():
    (offer,) = read(page(f'<p class="price">statt 90.00 CHF 45.00</p>{BUTTON}')).offers
    assert (offer.amount, offer.list_amount, offer.currency) == (45, 90, "CHF")


def test_pence():
    html = page(f'<p class="price">45p</p>{BUTTON}', lang="en-GB")
    assert first(html) == "0.45 GBP"


def test_the_name_may_be_in_any_element_beside_an_unrelated_heading():
    body = f"<h1>Welcome</h1>{FILLER}<div>Trail Kettle</div><p>€45</p><input name='qty'>"
    (offer,) = read(f"<title>Trail Kettle | Camp Shop</title>{body}", URL).offers
    assert (offer.name, offer.amount) == ("Trail Kettle", 45)


def test_a_sale_in_the_text_covers_other_sizes_but_not_other_colours():
    variants = [
        {"name": name, "sku": name, "price": 60, "priceCurrency": "USD"}
        for name in ("Red / S", "Red / XL", "Blue / S")
    ]
    html = page(f'<p class="price"><s>$60</s> $45</p>{BUTTON}', head=product(variants))
    assert [(offer.sku, offer.amount, offer.list_amount) for offer in read(html).offers] == [
        ("Red / S", 45, 60),
        ("Red / XL", 45, 60),
        ("Blue / S", 60, None),
    ]
