"""Invents small shop pages, so that a page is known for a shop's even with few of the signs."""

import json
import random
from collections.abc import Iterator

from training.invented_parts import Writer
from training.pages import LabelledPage

_BUTTONS = ["Add to cart", "Add to basket", "In den Warenkorb", "Buy now", "Ajouter au panier", ""]
_NOTES = [
    *("<p>In stock</p>", "<p>Sold out</p>", "<p>SKU: K-1042</p>", "<p>Free delivery over {}</p>"),
    *("<p>or {}/month for 12 months</p>", "<p>Was {}</p>", "<p>You save {}</p>", "", "", ""),
]
_NO_PRICES = [
    "<p>Out of stock</p>",
    "<p>Most people spend <b>{}</b></p>",
    "<h2>{} a metre</h2>",
    "<p>{} each year</p>",
    "<ul><li><a href='/1'>Lid</a> {0}</li><li><a href='/2'>Strap</a> {0}</li></ul>",
]
_PATHS = ["/products/{}", "/product/{}", "/p/{}", "/{}", "/{}.html", "/shop/{}", "/{}-40512", ""]


def invented_shop_pages(count: int) -> Iterator[LabelledPage]:
    for seed in range(count):
        writer = Writer(random.Random(seed))
        name, amount = writer.word("goods"), writer.rising(1)[0]
        offer = {"@type": "Offer", "price": str(amount), "priceCurrency": "USD"}
        product = {"@type": "Product", "name": name, "offers": offer}
        product |= {"sku": "K-1042"} if writer.chance(0.4) else {}
        markup = f'<script type="application/ld+json">{json.dumps(product)}</script>'
        has_markup, button = writer.chance(0.5), writer.pick(_BUTTONS)
        price = f"<p class='price'>{writer.money(amount)}</p>"
        if writer.chance(0.3):
            price, has_markup = writer.pick(_NO_PRICES).format(writer.money(amount)), False
        html = (
            f"<title>{name} | {writer.firm}</title>{markup * has_markup}<h1>{name}</h1>"
            + price * (not has_markup or writer.chance(0.8))
            + writer.pick(_NOTES).format(writer.money(amount + 7))
            + f"<button>{button}</button>" * bool(button)
        )
        path = writer.pick(_PATHS).format(name.lower().replace(" ", "-"))
        path = path if "price" in price else "/products/item"
        label = {"url": f"https://shop.example{path}", "prices": [str(amount)], "invented": True}
        yield LabelledPage(label, html.encode())
