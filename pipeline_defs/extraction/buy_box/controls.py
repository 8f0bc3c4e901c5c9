"""Finds the controls that put a product in the cart, whatever language they are labelled in."""

from itertools import islice

from selectolax.lexbor import LexborNode

from pipeline_defs.extraction.buy_box.surroundings import has_at_most
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.money import find_money
from pipeline_defs.extraction.text import visible_text
from pipeline_defs.extraction.visibility import is_hidden, lineage

_CART_CONTROLS = (
    "form[action*='cart/add' i], form[action*=addtocart i], form[action*=basket i], "
    "input[name=quantity i], input[name=qty i], select[name*=qty i], select[name=quantity i], "
    "[name=add-to-cart], [class*=addtocart i], [class*=add-to-cart i], [class*=add_to_cart i], "
    "[id*=addtocart i], [id*=add-to-cart i], [class*=add-to-bag i], [class*=add-to-basket i], "
    "[onclick*=cart i], [onclick*=basket i], input[value*='to cart' i], "
    "input[value*='to basket' i], [alt*='to cart' i], [class*=btn-buy i], [class*=buy-button i], "
    "button[class*=btn-cart i]"
)
_MAIN_PRICES = (
    "[id*=price i], [class*=product-price i], [class*=productprice i], [class*=product_price i], "
    "[class*=product__price i], [itemprop=price]"
)
_MAX_BLOCK_ELEMENTS = 200


def cart_controls(document: Document) -> list[LexborNode]:
    return document.body.css(_CART_CONTROLS)[:20]


def main_price_elements(document: Document) -> list[LexborNode]:
    """Elements that are named as a page's one price would be."""
    return document.body.css(_MAIN_PRICES)[:10]


def block_with_money(node: LexborNode, document: Document) -> LexborNode | None:
    """The smallest element around a shown node that shows an amount."""
    if is_hidden(node):
        return None
    for element in islice(lineage(node), 6):
        if not has_at_most(element, _MAX_BLOCK_ELEMENTS):
            return None
        if any(money.amount for money in find_money(visible_text(element)[:2000], document.locale)):
            return element
    return None
