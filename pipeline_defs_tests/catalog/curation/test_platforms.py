"""Invented sites in the shape of each platform. No page has markup that names its platform."""

import random

import pytest

from testkit.stand_ins.sites import html_page, product_page

LIMIT = 40
WORDS = [
    "oak",
    "wool",
    "linen",
    "slate",
    "amber",
    "river",
    "trail",
    "field",
    "lamp",
    "chair",
    "shirt",
    "boot",
    "mug",
    "rug",
    "tent",
]


class Shop:
    def __init__(self, site):
        self.site = site
        self.worth = {}  # The paths worth checking, and the product that each shows.
        self._random = random.Random(7)

    def names(self, count, words):
        found = {}
        while len(found) < count:
            found["-".join(self._random.sample(WORDS, self._random.choice(words)))] = None
        return list(found)

    def products(self, *patterns, count=120):
        """The first pattern is the product's own URL; the others are aliases and translations."""
        paths = []
        for number, name in enumerate(self.names(count, (2, 3, 4)), 100):
            folder = WORDS[number % 6]
            for pattern in patterns:
                path = pattern.format(name=name, n=number, folder=folder)
                self.site.page(path, product_page(name, "19.00"))
                if pattern == patterns[0]:
                    self.worth[path] = name
                paths.append(path)
        return paths

    def categories(self, *patterns):
        cards = "".join(
            f'<li><a href="/{word}">{word}</a> <b>$9.00</b><button>Add to cart</button></li>'
            for word in WORDS
        )
        return self._others(patterns, WORDS, f"<ul>{cards}</ul>")

    def articles(self, *patterns, count=25):
        return self._others(patterns, self.names(count, (5,)), "<p>Words and more words.</p>" * 40)

    def pricing(self, path):
        self.site.page(path, html_page("Pricing", "Solo $5/month. Team $9/month."))
        self.worth[path] = path
        return [path]

    def index(self, files, at="/sitemap.xml"):
        self.site.index(
            *(self.site.sitemap(*paths, at=name) for name, paths in files.items()), at=at
        )

    def _others(self, patterns, names, body):
        paths = [each.format(name=name, n=n) for n, name in enumerate(names) for each in patterns]
        for path in paths:
            self.site.page(path, html_page("Page", body))
        return paths


def shopify(shop):
    products = shop.products(
        "/products/{name}",
        "/de/products/{name}-de",
        "/collections/{folder}/products/{name}",
        "/products/{name}?variant={n}",
    )
    shop.index(
        {
            "/de/sitemap_products_1.xml?from=1&to=9": ["/de", *products[1::4]],
            "/sitemap_products_1.xml?from=1&to=9": ["/"] + [p for p in products if "/de/" not in p],
            "/sitemap_pages_1.xml": shop.articles("/pages/{name}") + shop.pricing("/pages/pricing"),
            "/sitemap_collections_1.xml": shop.categories("/collections/{name}"),
            "/sitemap_blogs_1.xml": [*shop.articles("/blogs/news/{name}"), "/blogs/news/pricing"],
        }
    )


def woocommerce(shop):
    products = shop.products("/sortiment/{name}/", "/sortiment/{name}/?lang=fr")
    files = {
        "/post-sitemap.xml": [*shop.articles("/{name}/"), "/dynamic-pricing/"],
        "/page-sitemap.xml": ["/", "/cart/", "/checkout/", *shop.pricing("/preise/")],
        "/product-sitemap.xml": ["/shop/", *products[:100]],
        "/product-sitemap2.xml": products[100:],
        "/product_cat-sitemap.xml": shop.categories("/sortiment/{name}/"),
        "/product_brand-sitemap.xml": shop.categories("/marke/{name}/"),
    }
    shop.index(files, at="/sitemap_index.xml")


def magento(shop):
    shop.site.sitemap(
        *shop.categories("/{name}.html", "/oak/{name}.html"),
        *shop.products("/{name}.html", "/{folder}/{name}.html", "/{name}.html?___store=french"),
        *shop.articles("/{name}"),
        *shop.pricing("/price-list"),
        at="/pub/sitemap.xml",
    )


def bigcommerce(shop):
    files = {
        "/xmlsitemap.php?type=pages&page=1": shop.articles("/{name}/") + shop.pricing("/plans/"),
        "/xmlsitemap.php?type=products&page=1": shop.products("/{name}/", "/{name}/?sku={n}"),
        "/xmlsitemap.php?type=categories&page=1": shop.categories("/{name}/"),
    }
    shop.index(files, at="/xmlsitemap.php")


def wix(shop):
    shop.index(
        {
            "/store-products-sitemap.xml": shop.products("/product-page/{name}"),
            "/es_es-store-products-sitemap.xml": ["/es/product-page/taza"],
            "/store-categories-sitemap.xml": shop.categories("/category/{name}"),
            "/blog-posts-sitemap.xml": shop.articles("/post/{name}"),
            "/pages-sitemap.xml": ["/", "/about", *shop.pricing("/plans-pricing")],
        }
    )


def squarespace(shop):
    shop.site.sitemap(
        *shop.articles("/{name}", "/musings/{name}"),
        *shop.categories("/goods/{name}"),
        *shop.products("/goods/p/{name}", count=15),
        *shop.products("/prints/{name}"),
        *shop.pricing("/rates"),
    )


def prestashop(shop):
    paths = [
        *shop.categories("/en/{n}-{name}", "/pt/{n}-{name}"),
        *shop.products("/en/{folder}/{n}-{name}.html", "/pt/{folder}/{n}-{name}-pt.html"),
        *shop.articles("/en/content/{n}-{name}"),
        *shop.pricing("/en/content/9-pricing"),
    ]
    files = {
        f"/1_{code}_0_sitemap.xml": [p for p in paths if p[1:3] == code] for code in ("pt", "en")
    }
    shop.index(files, at="/1_index_sitemap.xml")


def shopware(shop):
    paths = [
        *shop.categories("/{name}/", "/Oak/{name}/"),
        *shop.products("/{name}/SW{n}", "/en/{name}/SW{n}"),
        *shop.articles("/Service/{name}/"),
        *shop.pricing("/Service/Preisliste/"),
    ]
    shop.index({"/sitemap/salesChannel-1-2/shop-1.xml.gz": paths})


@pytest.mark.parametrize(
    "build", [shopify, woocommerce, magento, bigcommerce, wix, squarespace, prestashop, shopware]
)
def test_the_chosen_pages_are_products_and_no_pricing_page_is_missed(catalog, build):
    shop = Shop(catalog.site())
    build(shop)
    catalog.configure(max_items_per_site=LIMIT)
    catalog.run()
    chosen = catalog.tracked()
    pricing = {path for path, name in shop.worth.items() if path == name}
    assert len(chosen) == LIMIT
    assert chosen - shop.worth.keys() == set()
    assert catalog.paths("SELECT url FROM tracked_items WHERE kind = 'pricing'") == pricing
    assert catalog.reasons().keys() == catalog.pages() - chosen
    assert len(shop.site.requests) < 2 * LIMIT
