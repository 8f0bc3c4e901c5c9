import pytest

from pipeline_defs.catalog.urls import identity_of, role_of, sitemap_role, split_url

ROLES = {
    "pricing": """/pricing /en-us/pricing/ /pricing.html /plans /plans-and-pricing /de/preise
        /fr/nos-tarifs /es/precios /it/prezzi /pt-br/pre%C3%A7os /nl/prijzen /sv/priser /pl/cennik
        /cs/ceník /tr/fiyatlandırma /ru/цены /ja/料金プラン /zh/价格 /ko/요금제 /ar/الأسعار
        /api-pricing /pricing/teams /products/analytics/pricing /docs/pricing /pricing/index.html
        /preis%C3%BCbersicht /Pricing?utm_source=x""",
    "likely_product": """/products/kettle /p/1 /products/pricing-gun /products/plan /detail/9a
        /collections/all/products/kettle /catalog/product/view/id/4 /index.php?product_id=4
        /de/produkt/tasse/""",
    "article": """/blog/pricing /blog /2024/05/our-prices /news/x /docs/api/get-pricing
        /en/resources/saas-pricing""",
    "category": "/collections/plans /product-category/mugs/ /products /category/prices",
    "cart": "/cart /checkout/pay /de/warenkorb /account/login",
    "company": "/about /pages/contact /legal/terms /impressum",
    "file": "/pricing.pdf /products/kettle.jpg",
    "home": "/ /de/ /index.html /ch/fr /?lang=de",
    "unknown": "/wcxb-0580.html /a-name /price-match /pricing-strategy /floor-plans /plan-7 /?p=4",
}


def parts(path):
    return split_url(f"https://shop.example{path}")


@pytest.mark.parametrize("role", ROLES)
def test_a_url_says_what_its_page_is(role):
    found = {path: role_of(parts(path)) for path in ROLES[role].split()}
    assert found == dict.fromkeys(found, role)


@pytest.mark.parametrize(
    ("name", "role"),
    [
        ("wp-sitemap-posts-product-1.xml", "product"),
        ("wp-sitemap-taxonomies-product_cat-1.xml", "category"),
        ("wp-sitemap-posts-post-1.xml", "article"),
        ("wp-sitemap-posts-page-1.xml", "unknown"),
        ("sitemap.xml", "unknown"),
    ],
)
def test_a_sitemaps_name_says_what_it_lists(name, role):
    assert sitemap_role(f"https://products.example/{name}") == role


def test_aliases_share_an_identity_and_other_pages_do_not():
    aliases = ["/products/a", "/products/a/?variant=1", "/collections/x/products/a?utm_term=x"]
    others = ["/products/b", "/de/products/a", "/products/a?id=1", "/x/a.html", "/y/a.html"]
    assert len({identity_of(parts(path)) for path in aliases + others}) == 1 + len(others)
    combinations = [parts("/mugs/7-1-mug.html"), parts("/gifts/7-2-mug.html")]
    assert len({identity_of(page, flat=True, numbered=True) for page in combinations}) == 1
