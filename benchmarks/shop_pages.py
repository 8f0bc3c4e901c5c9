"""Writes ordinary product pages: menus, a buy box, reviews, other products, scripts and JSON-LD.

Everything follows from a shop's number, a product's and the day, so prices can be checked.
Shops differ in the size of their menus and scripts, and in where their JSON-LD stands.
"""

import json
import random
from dataclasses import dataclass
from decimal import Decimal
from functools import cache

_QUALITIES = ("Washed", "Classic", "Everyday", "Heritage", "Coastal", "Alpine", "Café", "Studio")
_MATERIALS = ("linen", "wool", "canvas", "cotton", "leather", "denim", "cashmere", "corduroy")
_THINGS = ("shirt", "jacket", "apron", "blanket", "tote", "scarf", "cap", "waistcoat", "cushion")
_SIZES = ("S", "M", "L", "XL", "XXL")
_PROSE = (
    "we cut each piece by hand in a small workshop and finish its seams twice so that it’s soft "
    "from the first day keeps its shape through years of washing arrived quickly fits as described"
)
# Of ten products, six have one price, and the others one for each size.
_OFFER_COUNTS = (1, 1, 3, 1, 1, 4, 1, 3, 1, 5)
# A price moves once in this many days.
_DAYS_A_CHANGE = 30
_BANNERS = ("Free shipping on orders over $250", "New in: the winter collection", "Gifts under $50")
_ICON = (
    '<svg class="icon" aria-hidden="true" viewBox="0 0 20 20" width="20" height="20">'
    '<path d="M9.35 1.65a.5.5 0 0 0-.7 0L5 5.29 1.35 1.65a.5.5 0 0 0-.7.7l4 4z"/></svg>'
)


@dataclass(frozen=True)
class Product:
    shop: int
    number: int
    day: int = 0

    @property
    def name(self) -> str:
        return _name(random.Random(self.sku))

    @property
    def sku(self) -> str:
        return f"S{self.shop}-P{self.number}"

    @property
    def path(self) -> str:
        return f"/products/{_slug(self.name)}-{self.number}"

    @property
    def prices(self) -> list[Decimal]:
        first = Decimal("19.95") + (self.shop * 37 + self.number * 11) % 180
        first += (self.day + (self.shop + self.number) % _DAYS_A_CHANGE) // _DAYS_A_CHANGE
        count = _OFFER_COUNTS[(self.shop + self.number) % len(_OFFER_COUNTS)]
        return [first + 2 * size for size in range(count)]


@dataclass(frozen=True)
class _Theme:
    """What all pages of a shop share."""

    head: str = ""
    above: str = ""
    below: str = ""


def product_page(product: Product, origin: str, *, is_bare: bool = False) -> bytes:
    """About 150 KB or, if bare, only the product's own 4 KB."""
    theme = _Theme() if is_bare else _theme(product.shop)
    news = "" if is_bare else _news(product)
    markup = f'<script type="application/ld+json">{_json_ld(product, origin)}</script>'
    in_head, at_end = (markup, "") if product.shop % 2 else ("", markup)
    return f"""<!doctype html>
<html lang="en-US"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{product.name} – Outfitter {product.shop}</title>
<link rel="canonical" href="{origin}{product.path}">
<meta property="og:type" content="product"><meta property="og:title" content="{product.name}">
<meta property="og:site_name" content="Outfitter {product.shop}">
{theme.head}{in_head}</head>
<body class="template-product">{news}{theme.above}
<main id="content"><div class="page-width">{_buy_box(product)}</div>
{theme.below}</main>{at_end}</body></html>""".encode()


def _news(product: Product) -> str:
    """What differs from day to day on a page that nobody has edited."""
    token = f"{random.Random(repr(product)).getrandbits(128):x}"
    return (
        f'<script>window.session = {{"csrf": "{token}", "day": {product.day}}};</script>'
        f'<div class="announcement">{_BANNERS[product.day % len(_BANNERS)]}</div>'
        f'<p class="dispatch">Order today for delivery on March {product.day % 28 + 1}</p>'
    )


def _json_ld(product: Product, origin: str) -> str:
    offers = [
        {
            "@type": "Offer",
            "sku": f"{product.sku}-{size}",
            "price": str(price),
            "priceCurrency": "USD",
            "availability": "https://schema.org/InStock",
            "url": f"{origin}{product.path}?size={size}",
        }
        for size, price in zip(_SIZES, product.prices, strict=False)
    ]
    described = {
        "@context": "https://schema.org",
        "@type": "Product",
        "name": product.name,
        "description": _words(random.Random(product.sku), 40),
        "image": f"{origin}/media/{product.sku}.jpg",
        "brand": {"@type": "Brand", "name": f"Outfitter {product.shop}"},
        "aggregateRating": {"@type": "AggregateRating", "ratingValue": 4.6, "reviewCount": 87},
        "offers": offers if len(offers) > 1 else offers[0],
    }
    return json.dumps(described)


def _buy_box(product: Product) -> str:
    price = product.prices[0]
    sizes = "".join(f"<option>{size}</option>" for size in _SIZES[: len(product.prices)])
    was = f'<s class="price__compare">${price + 20}</s>' if product.number % 4 == 0 else ""
    gallery = "".join(f"<li>{_image(f'{product.sku}-{view}')}</li>" for view in range(4))
    return f"""<nav class="breadcrumbs"><a href="/">Home</a> / <a href="/all">Shop</a></nav>
<section class="product"><ul class="product__gallery">{gallery}</ul>
<div class="product__info"><h1 class="product__title">{product.name}</h1>
<div class="rating"><span>4.6 out of 5</span> <a href="#reviews">87 reviews</a></div>
<div class="price"><span class="price__current">${price}</span> {was}</div>
<p class="instalments">or 4 payments of ${price / 4:.2f}</p>
<form action="/cart/add" method="post"><label>Size <select name="size">{sizes}</select></label>
<label>Quantity <input type="number" name="quantity" value="1"></label>
<button type="submit" class="button button--primary">Add to cart</button></form>
<p class="stock">In stock</p><p class="delivery">Free shipping on orders over $250</p>
<div class="product__description"><p>{_words(random.Random(product.sku), 90)}</p></div>
</div></section>"""


@cache
def _theme(shop: int) -> _Theme:
    dice = random.Random(shop)
    head = (
        "".join(f'<link rel="stylesheet" href="/assets/part-{n}.css?v={shop}">' for n in range(12))
        + "".join(f'<script src="/assets/part-{n}.js?v={shop}" defer></script>' for n in range(12))
        + f"<style>{''.join(_style(dice) for _ in range(dice.randint(100, 240)))}</style>"
        + "".join(_script(dice) for _ in range(dice.randint(4, 12)))
    )
    above = (
        f'<header class="header"><a class="logo" href="/">Outfitter {shop}</a>'
        f'<nav class="mega-menu">{_menus(dice, dice.randint(8, 20))}</nav>'
        f'<a class="cart" href="/cart">{_ICON}Cart <span>$0.00</span></a></header>'
    )
    reviews = "".join(_review(dice) for _ in range(dice.randint(6, 14)))
    cards = "".join(_card(dice) for _ in range(dice.randint(8, 16)))
    below = (
        f'<section id="reviews"><h2>Customer reviews</h2>{reviews}</section>'
        f'<section class="related"><h2>You may also like</h2><ul class="grid">{cards}</ul>'
        f'</section><footer class="footer">{_menus(dice, 4)}<p>© Outfitter {shop}</p></footer>'
        + "".join(_script(dice) for _ in range(dice.randint(4, 12)))
    )
    return _Theme(head, above, below)


def _menus(dice: random.Random, count: int) -> str:
    def menu() -> str:
        links = "".join(
            f'\n    <li class="menu__item menu__item--level-2"><a class="menu__link link--text" '
            f'href="/collections/{_slug(name)}"><span class="menu__label">{name}</span></a></li>'
            for name in (_name(dice) for _ in range(16))
        )
        return (
            f'\n<div class="menu"><button aria-expanded="false">{_name(dice)}{_ICON}</button>'
            f'<ul class="menu__list list-unstyled">{links}</ul></div>'
        )

    return "".join(menu() for _ in range(count))


def _review(dice: random.Random) -> str:
    return (
        f'\n<div class="review"><div class="review__stars">{_ICON * 5}</div>'
        f'<h3 class="review__title">{_words(dice, 4)}</h3><p>{_words(dice, 45)}</p>'
        f'<span class="review__date">March {dice.randint(1, 28)}</span></div>'
    )


def _card(dice: random.Random) -> str:
    name = _name(dice)
    return (
        f'\n<li class="grid__item"><div class="card"><a href="/products/{_slug(name)}">'
        f'{_image(_slug(name))}</a><div class="card__content"><h3 class="card__title">{name}</h3>'
        f'<div class="price"><span class="price__current">${dice.randint(15, 220)}.00</span></div>'
        '<button class="button button--small">Quick view</button></div></div></li>'
    )


def _image(name: str) -> str:
    sources = ", ".join(f"/media/{name}.jpg?width={w} {w}w" for w in (240, 480, 720, 960, 1440))
    return f'<img src="/media/{name}.jpg" srcset="{sources}" alt="" loading="lazy">'


def _style(dice: random.Random) -> str:
    return (
        f".{_slug(_name(dice))}{{margin:{dice.randint(0, 32)}px auto;display:flex;"
        f"color:#{dice.getrandbits(24):06x};font-size:{dice.randint(11, 24)}px}}\n"
    )


def _script(dice: random.Random) -> str:
    """The settings of some widget, as shops' apps and trackers leave them."""
    settings = {
        _slug(_name(dice)): {"id": f"{dice.getrandbits(48):x}", "label": _words(dice, 5), "on": 1}
        for _ in range(32)
    }
    return f"<script>(window.widgets = window.widgets || []).push({json.dumps(settings)});</script>"


def _name(dice: random.Random) -> str:
    return " ".join(dice.choice(words) for words in (_QUALITIES, _MATERIALS, _THINGS))


def _slug(name: str) -> str:
    return name.lower().replace(" ", "-").replace("é", "e")


def _words(dice: random.Random, count: int) -> str:
    return " ".join(dice.choices(_PROSE.split(), k=count)).capitalize() + "."
