"""History keys on an offer's SKU or name, so these must differ within a page and stay the same."""

import html
import json

from pipeline_defs_tests.extraction.pages import BUTTON, URL, json_ld, page, product, read


def rows(html, url=URL):
    return [(o.name, o.sku, o.amount, o.list_amount) for o in read(html, url).offers]


def test_a_product_group_gives_an_offer_for_each_variant():
    variants = [
        {"@type": "Product", "sku": sku, "size": size, "offers": {"price": price}}
        for sku, size, price in [("TK-S", "Small", 30), ("TK-L", "Large", 40)]
    ]
    group = json_ld({"@type": "ProductGroup", "name": "Trail Kettle", "hasVariant": variants})
    assert rows(page(head=group), f"{URL}?sku=tk-l") == [
        ("Trail Kettle - Large", "TK-L", 40, None),
        ("Trail Kettle - Small", "TK-S", 30, None),
    ]


def test_variants_that_share_a_sku_are_told_apart_by_name():
    offers = [{"name": "Small", "price": 30}, {"name": "Large", "price": 40}]
    assert rows(page(head=product(offers, sku="TK"))) == [
        ("Trail Kettle - Small", None, 30, None),
        ("Trail Kettle - Large", None, 40, None),
    ]


def test_variants_with_only_a_url_keep_their_names_when_reordered():
    offers = [{"url": f"{URL}?variant={n}", "price": 10 * n} for n in (3, 4)]
    one, other = rows(page(head=product(offers))), rows(page(head=product(offers[::-1])))
    assert one == other[::-1]
    assert [name for name, *_ in one] == ["Trail Kettle (3)", "Trail Kettle (4)"]


def test_an_offer_keeps_its_identity_when_a_sale_begins():
    before = rows(page(f"<p class=price>$45</p>{BUTTON}", head=product(45, sku="TK")))
    during = rows(page(f"<p class=price><s>$45</s> $36</p>{BUTTON}", head=product(45, sku="TK")))
    assert (before, during) == (
        [("Trail Kettle", "TK", 45, None)],
        [("Trail Kettle", "TK", 36, 45)],
    )


def test_shopify_variants_come_from_its_state_in_cents():
    variants = [
        {"id": 7001, "public_title": "Small", "sku": "S", "price": 3000, "available": True},
        {"id": 7002, "public_title": "Large", "sku": "L", "price": 4000, "available": False},
    ]
    variants[1]["compare_at_price"] = 5000
    state = f'<script id="shopify-product">{json.dumps({"variants": variants})}</script>'
    html = page(f"<p class=price>$30.00</p>{BUTTON}", head=product(30) + state)
    assert rows(html, f"{URL}?variant=7002") == [
        ("Trail Kettle - Large", "L", 40, 50),
        ("Trail Kettle - Small", "S", 30, None),
    ]
    assert [(o.currency, o.availability) for o in read(html).offers] == [
        ("USD", "in_stock"),
        ("USD", "out_of_stock"),
    ]


def test_woocommerce_variations_are_selected_by_their_attributes():
    variations = [
        {"variation_id": n, "attributes": {"attribute_size": size}, "display_price": price}
        for n, size, price in [(11, "s", 30), (12, "l", 40)]
    ]
    form = f'<form data-product_variations="{html.escape(json.dumps(variations))}"></form>'
    source = page(f"<p class=price>$30 – $40</p>{form}", body_class="single-product woocommerce")
    assert [row[2] for row in rows(source)] == [30, 40]
    assert rows(source, f"{URL}?attribute_size=l")[0] == ("Trail Kettle - l", None, 40, None)


def test_magento_options_are_variants():
    options = [{"label": "Small", "products": ["1"]}, {"label": "Large", "products": ["2"]}]
    config = {
        "attributes": {"93": {"options": options}},
        "optionPrices": {
            "1": {"finalPrice": {"amount": 30}, "oldPrice": {"amount": 30}},
            "2": {"finalPrice": {"amount": 40}, "oldPrice": {"amount": 50}},
        },
    }
    script = f'<script type="text/x-magento-init">{json.dumps({"jsonConfig": config})}</script>'
    assert rows(page(script, body_class="catalog-product-view")) == [
        ("Trail Kettle - Small", None, 30, None),
        ("Trail Kettle - Large", None, 40, 50),
    ]


def test_squarespace_variants_use_the_sale_price_only_during_a_sale():
    prices = {"price": {"decimalValue": "40.00"}, "salePrice": {"decimalValue": "30.00"}}
    variants = [{"sku": "A", "onSale": True} | prices, {"sku": "B", "onSale": False} | prices]
    context = json.dumps({"product": {"variants": variants}})
    html = page(
        head=f"<script>Static.SQUARESPACE_CONTEXT = {context};</script>", body_class="sqs-a"
    )
    assert [row[1:] for row in rows(html)] == [("A", 30, 40), ("B", 40, None)]
