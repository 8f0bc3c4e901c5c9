"""Buy boxes as shop platforms and languages lay them out. In each, the price is 45."""

import pytest

from pipeline_defs_tests.extraction.pages import BUTTON, cards, first, page, product, read

ON_SALE_FROM_60 = [
    """<p class="price"><del><span class="amount"><bdi><span>$</span>60.00</bdi></span></del>
    <span class="screen-reader-text">Original price was: $60.00.</span>
    <ins><span class="amount"><bdi><span>$</span>45.00</bdi></span></ins></p>""",
    """<div class="price price--on-sale"><div class="price__regular"><span>Regular price</span>
    <span class="price-item price-item--regular">$45.00</span></div><div class="price__sale">
    <s class="price-item">$60.00</s> <span class="price-item--sale">$45.00</span></div></div>""",
    """<div class="price-box"><p class="old-price"><span>Regular Price:</span> <span class="price">
    $60.00</span></p><p class="special-price"><span class="price">$45.00</span></p></div>""",
    """<div class="product-prices"><div class="product-discount"><span class="regular-price">60,00 €
    </span></div><div class="current-price"><span>45,00 €</span> <span>Économisez 15,00 €</span>
    </div><p class="price-ecotax">Dont 0,50 € d'éco-participation</p></div>""",
    """<ul><li><span style="text-decoration: line-through">$60.00</span></li><li><h2>$45.00</h2>
    </li><li>Ex Tax: $37.50</li><li>10 or more $40.00</li></ul>""",
    """<div class="price"><span class="strike-through list">$60.00</span>
    <span class="sales"><span class="value">$45.00</span></span></div>""",
    """<table><tr><td>List Price:</td><td>$60.00</td></tr><tr><td>Our Price:</td><td>$45.00</td>
    </tr><tr><td>You Save:</td><td>$15.00 (25%)</td></tr></table>""",
    '<div><span class="css-1a">$60.00</span><span class="css-2b">$45.00</span><i>-25%</i></div>',
    "<p>UVP 60,00 €</p><p>45,00 € inkl. MwSt., zzgl. 4,95 € Versand</p>",
    "<p>De: R$ 60,00</p><p>Por: R$ 45,00</p><p>ou 3x de R$ 15,00 sem juros</p>",
    "<div>Старая цена: 60 руб.</div><div>Цена: 45 руб.</div><div>Экономия 15 руб.</div>",
    "<dl><dt>通常価格</dt><dd>60円</dd><dt>販売価格</dt><dd>45円(税込)</dd><dt>送料</dt><dd>5円</dd></dl>",
    '<p class="price has-strikethrough"><i class="strike">$60.00</i> <i>$45.00</i></p>',
    '<dl><dt>Est. value:<dd class="price">$60.00<dt>Clearance price:<dd class="price">$45.00</dl>',
    '<span class="was">$60</span> <span class="now">$45</span>',
    "<p>Was $60.00 Now $45.00 Save $15.00</p>",
    '<div class="price sale"><div>$60.00</div><div>$45.00</div><div>Save 25%</div></div>',
]
PLAIN = [
    '<p class="price" hidden>$10.00</p><p class="price">$45.00</p>',
    "<p>$45.00</p><p>or 4 interest-free payments of $11.25</p>",
    '<p class="price">$45.00</p><p class="price">Members: $40.50</p>',
    '<p class="price">$45.00</p><p>Get it for $40.50 (10% off) when you subscribe</p>',
    '<p class="price">$45.00 + $5.00 shipping</p>',
    '<p class="price">$45.00 Free shipping</p>',
    '<p>Free shipping</p><p class="price">$45.00</p>',
    '<p>Shipping</p><p>$5.00</p><p class="price">$45.00</p>',
    '<p class="price">45,00 €</p><p class="price">(9,00 € / 100 g)</p>',
    '<p class="price">45,00 €*</p><p>Inhalt: 0.5 Liter (90,00 €* / 1 Liter)</p>',
    '<p class="price">£45.00 inc VAT</p><p class="price">£37.50 ex VAT</p>',
    '<p class="price">45,00 € TTC</p><p class="price">37,50 € HT</p>',
    '<p class="price">bez DPH 45,00 €</p><p class="price">s DPH 54,00 €</p>',
    '<p class="price-old">45,00 €</p><p class="price-tax">Brez DDV: 36,89 €</p>',
    '<p class="price">45,00 €</p><p class="price">Senza imposta 36,89 €</p>',
    "<p>Trail Kettle starts at $45.00 this winter</p>",
    '<p class="price">$45.00 – $80.00</p>',
    '<p class="price">45,00 – 80,00 €</p>',
    "<p>$50.00 away from free shipping</p><p>$45.00</p>",
    '<p>Versandkostenfrei</p><p class="price">45,00 €</p>',
    '<p class="price">45,00 €</p><p class="price">Sendingur: 19,00 €</p>',
    '<p class="text-base font-normal before:block hover:line-through">$45.00</p>',
    '<div class="product-card"><p class="product-card__price">45 ₽</p></div>',
    '<footer class="product-footer"><p class="price">$45.00</p></footer>',
    '<p class="price">Non-member price: $45.00</p><p class="price">Member price: $40.00</p>',
    '<p class="price">$45.00 per month</p>',
    '<p class="price">45,00 € / 88,01 лв.</p>',
    '<p class="price"><i class="icon-rupee"></i>45.00</p>',
    '<p class="price"><i class="icon-rouble"></i>45</p>',
    '<div class="price"><div>$</div><div>45.00</div></div>',
    '<select><option>Lid (+$5.00)</option></select><p class="price">$45.00</p>',
    '<p class="price">$45.00</p><label><input type="checkbox">Gift box $20.00</label>',
    '<div class="price"><b>-$15.00</b> <b>$45.00</b></div>',
    '<p class="price">1 litre - $45.00</p>',
    "<p>Made of steel.</p>" * 40 + "<p>Price: $45.00</p>",
]


@pytest.mark.parametrize("markup", ["", product(60), product(45)])
@pytest.mark.parametrize("box", ON_SALE_FROM_60)
def test_a_sale_price_and_its_list_price(box, markup):
    reading = read(page(box + BUTTON, head=markup, below=cards("$9.00", "$8.00")))
    (offer,) = reading.offers
    assert (offer.amount, offer.list_amount, reading.doubtful) == (45, 60, False)


@pytest.mark.parametrize("markup", ["", product(45)])
@pytest.mark.parametrize("box", PLAIN)
def test_a_price_among_other_amounts(box, markup):
    reading = read(page(box + BUTTON, head=markup, below=cards("$9.00", "$8.00")))
    assert [(offer.amount, offer.list_amount) for offer in reading.offers] == [(45, None)]


@pytest.mark.parametrize(
    "body",
    [
        f'<div><p class="price">€45</p><h1>Trail Kettle</h1>{BUTTON}</div>',
        f'<h1 class="logo">Camp Shop</h1><p>€5 off</p><h2>Trail Kettle</h2><p>€45</p>{BUTTON}',
        f"<table><tr><td><b>Trail Kettle</b></td></tr><tr><td>Price: €45</td></tr></table>{BUTTON}",
        f'<h1>Trail Kettle</h1><div class="related">{cards("€9", "€8")}</div><p>€45</p>{BUTTON}',
        "<h1>Trail Kettle</h1>"
        + "<p>A fine kettle.</p>" * 150
        + '<form><p class="price">€45</p><input name="qty"></form>',
    ],
)
def test_the_box_is_found_wherever_the_name_stands(body):
    html = f"<title>Trail Kettle | Camp Shop</title>{body}"
    assert first(html, "https://shop.example/trail-kettle.html") == "45.00 EUR"


@pytest.mark.parametrize(
    ("details", "availability", "sku"),
    [
        (f"<p>SKU: TK-100</p>{BUTTON}", "in_stock", "TK-100"),
        ("<p>Sold out</p><button disabled>Add to cart</button>", "out_of_stock", None),
        (f"<p>Sold out</p>{BUTTON}", None, None),
    ],
)
def test_stock_and_sku_come_from_the_box(details, availability, sku):
    (offer,) = read(page(f'<p class="price">$45</p>{details}')).offers
    assert (offer.availability, offer.sku) == (availability, sku)
