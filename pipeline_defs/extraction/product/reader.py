"""Reads a product page: combines its markup and its buy box into offers."""

import re
from dataclasses import dataclass, replace
from decimal import ROUND_HALF_UP, Decimal
from itertools import chain

from pipeline_defs.extraction import page_kinds
from pipeline_defs.extraction.currencies import SIGNS, PageLocale
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lexicon import anywhere
from pipeline_defs.extraction.lines import Line
from pipeline_defs.extraction.markup.html_tags import read_meta, read_microdata, read_rdfa
from pipeline_defs.extraction.markup.platforms import read_platform_variants
from pipeline_defs.extraction.markup.schema_org import read_json_ld
from pipeline_defs.extraction.markup.state import read_state
from pipeline_defs.extraction.markup.values import Product, Variant
from pipeline_defs.extraction.money import find_money
from pipeline_defs.extraction.offers import Availability, Method, Offer
from pipeline_defs.extraction.product.buy_box import BuyBox, read_around_controls, read_buy_box
from pipeline_defs.extraction.product.claims import (
    Claims,
    distinct_offers,
    gather_claims,
    main_product,
)
from pipeline_defs.extraction.product.heading import find_headings, page_names
from pipeline_defs.extraction.product.ranking import CERTAIN, LIKELY, ShownPrice
from pipeline_defs.extraction.product.reconcile import Reconciled, reconcile
from pipeline_defs.extraction.product.roles import PriceRole
from pipeline_defs.extraction.product.variant_table import read_variant_table
from pipeline_defs.extraction.text import SIMILAR, excerpt, without_site_name

_CARDS_OF_A_LISTING = 3
# Where nothing says whether 4500 is 45.00, either reading would be a guess.
_COULD_BE_CENTS = 1000
_PERCENT = re.compile(r"(?<![\d.,])(\d{1,2}) ?%")


@dataclass(frozen=True, slots=True, kw_only=True)
class ProductPage:
    """The offers of a page's main product, and the evidence that they rest on."""

    offers: tuple[Offer, ...] = ()
    # The chance that the offers are right.
    confidence: float = 1.0
    doubtful: bool = False
    box: BuyBox
    # Markup describes a main product, with or without a price.
    has_markup: bool
    is_listing: bool = False
    # The buy box shows the first offer's amount.
    shown: bool = False


def read_product_page(document: Document) -> ProductPage:
    """The main product's offers, or none where the page has no main product or no price for it."""
    in_json_ld = read_json_ld(document)
    in_meta = read_meta(document)
    own_names = [p.name for p in in_json_ld if p.name and not p.listed]
    own_names = own_names if len(set(own_names)) == 1 else []
    is_bare = not (own_names or in_meta or page_kinds.is_article(document, trust_open_graph=False))
    titles = page_names(document)
    other_headings = find_headings(document, titles + own_names, thorough=is_bare)
    heading = next(other_headings, None)
    headings = chain([heading], other_headings)
    names = [*titles, heading.text] if heading else titles

    products = _main_products([in_json_ld, in_meta], names, document)
    name = _name(products[:1] if in_json_ld else [], heading.text if heading else None, document)
    platform_variants = read_platform_variants(document, name)
    claims = gather_claims(products, platform_variants, document)
    has_json_ld = any(v.offer.method is Method.JSON_LD for p in products for v in p.variants)
    box = read_buy_box(document, headings, claims.amounts) if has_json_ld else None
    # Most pages end here, with JSON-LD that the buy box confirms, and skip the other sources.
    if box is None or not (box.price and box.price.mention.amount in claims.amounts):
        annotated = read_microdata(document) or ([] if in_json_ld else read_rdfa(document))
        sources = [in_json_ld, annotated, in_meta]
        products = _main_products(sources, names, document)
        claims = gather_claims(products, platform_variants, document)
        box = box or read_buy_box(
            document, headings, claims.amounts, _is_mere_article(document, claims)
        )
    is_unpriced = not claims.variants and not (box.price and box.price.score >= CERTAIN)
    if is_unpriced and not page_kinds.is_article(document):
        if in_state := _product_in_state(document, names, box):
            claims = gather_claims([*products, in_state], (), document)
        elif not _has_likely_price(box) and box.availability is not Availability.OUT_OF_STOCK:
            box = read_around_controls(document, box)
    return _conclude(document, claims, box, name)


def _main_products(
    sources: list[list[Product]], names: list[str], document: Document
) -> list[Product]:
    found = [main for source in sources if (main := main_product(source, names, document))]
    # A product under another name is an advertisement, if some source knows the page's own.
    is_known = any(not p.assumed and (p.sku or p.variants) and not p.whole_page for p in found)
    return [p for p in found if not (p.assumed and p.name and is_known)]


def _product_in_state(document: Document, names: list[str], box: BuyBox) -> Product | None:
    products = read_state(document, names if box.heading else [])
    named = main_product([product for product in products if product.name], names, document)
    return named if named and (not named.assumed or box.heading is None) else None


def _is_mere_article(document: Document, claims: Claims) -> bool:
    return not claims.products and page_kinds.is_article(document, trust_open_graph=False)


def _has_likely_price(box: BuyBox) -> bool:
    return box.price is not None and box.price.score >= LIKELY


def _name(products: list[Product], heading: str | None, document: Document) -> str | None:
    stated = next((p.name for p in products if p.name and not p.whole_page), None)
    return stated or heading or without_site_name(document.title)


def _conclude(document: Document, claims: Claims, box: BuyBox, name: str | None) -> ProductPage:
    page = ProductPage(box=box, has_markup=any(not p.assumed for p in claims.products))
    reconciled = _from_table(document, claims, page, name) or (
        reconcile(claims, box) if claims.variants else _from_text_alone(document, page)
    )
    if not (reconciled and reconciled.shown) and _is_a_grid(document, claims, box):
        return replace(page, is_listing=True)
    if reconciled is None or not _is_for_sale_here(document, reconciled, page):
        return page

    first = reconciled.variants[0]
    if first.may_be_cents and first.amount >= _COULD_BE_CENTS and not reconciled.shown:
        return page

    offers = distinct_offers(_filled_in(reconciled.variants, claims, box, name, document))
    if coupon := _coupon_offer(offers[0], box, document.locale):
        offers = (offers[0], coupon, *offers[1:])
    shown = reconciled.shown and box.price is not None
    return ProductPage(
        offers=offers,
        confidence=_confidence(offers[0], shown, reconciled.doubtful),
        doubtful=reconciled.doubtful,
        box=box,
        has_markup=page.has_markup,
        shown=shown,
    )


def _confidence(first: Offer, is_shown: bool, is_doubtful: bool) -> float:
    """By the kind of evidence: (right + 1) / (all + 2) among the labelled pages of that kind."""
    if is_doubtful:
        # Too few labelled pages are doubtful to give a rate. Each has two rival readings.
        return 0.5
    if first.method is Method.BUY_BOX:
        return 0.97
    return 0.99 if is_shown else 0.88


def _from_table(
    document: Document, claims: Claims, page: ProductPage, name: str | None
) -> Reconciled | None:
    """Variants from a table's rows, where markup gives at most a price range."""
    box = page.box
    if len(claims.variants) > 1 or any(v.high_amount is None for v in claims.variants):
        return None
    rows = read_variant_table(box, name)
    if box.price is None or box.price.mention.amount not in {row.amount for row in rows}:
        return None
    is_product = page.has_markup or page_kinds.claims_to_be_a_product(document)
    if page_kinds.is_listing(document) or page_kinds.is_cart_or_search(document):
        return None
    if not (is_product or box.says_add_to_cart() or box.has_cart_control):
        return None
    shown = box.price.mention.amount
    return Reconciled(tuple(sorted(rows, key=lambda row: row.amount != shown)), shown=True)


def _from_text_alone(document: Document, page: ProductPage) -> Reconciled | None:
    """Without markup, accept an amount only on a page that plainly sells something."""
    box, price = page.box, page.box.price
    if price is None or price.score < 0:
        return None
    if not _looks_like_a_shop_page(document, page, price):
        return None
    offer = Offer(
        sku=box.sku(),
        amount=price.mention.amount,
        currency=price.mention.currency,
        list_amount=price.list_amount,
        starting_at=price.starting_at,
        method=Method.BUY_BOX,
        evidence=price.mention.evidence,
    )
    return Reconciled((Variant(offer=offer),), shown=True, doubtful=price.score < LIKELY + 1)


def _looks_like_a_shop_page(document: Document, page: ProductPage, price: ShownPrice) -> bool:
    """The less an amount looks like a price, the more other signs of a shop are required."""
    box, mention = page.box, price.mention
    is_product = page.has_markup or page_kinds.claims_to_be_a_product(document)
    is_named = box.heading is not None and box.heading.similarity >= SIMILAR
    is_marked = mention.in_price_element or mention.labelled or mention.starting_at
    signs = 1.5 * is_product + bool(price.list_amount) + 0.5 * (is_named + is_marked)
    signs -= box.heading is None
    leads = box.leads_with_its_price() and not page_kinds.is_listing(document)
    signs += 1.5 * leads
    if is_product and price.score + signs >= CERTAIN:
        return True
    if not is_product and (
        box.repeats_with_other_prices() or page_kinds.is_cart_or_search(document)
    ):
        return False
    if box.has_buy_button() or box.has_cart_control:
        return price.score + signs + 1.5 >= CERTAIN
    # A category's filter or banner can look like a price, but it has no button of its own.
    is_category = not leads and (
        box.cards_shown() >= _CARDS_OF_A_LISTING or page_kinds.is_listing(document)
    )
    return not is_category and signs >= 0.5 and price.score + signs >= CERTAIN + 0.25


def _is_a_grid(document: Document, claims: Claims, box: BuyBox) -> bool:
    """Whether this is a category page, which may carry Product markup for a card or a range."""
    is_product = page_kinds.claims_to_be_a_product(document)
    if not claims.variants:
        return not is_product and (
            box.cards_shown() >= _CARDS_OF_A_LISTING or box.repeats_with_other_prices()
        )
    first = claims.variants[0]
    is_on_a_card = box.roles_of(first.amount) == {PriceRole.OTHER_PRODUCT}
    if is_on_a_card and all(product.assumed for product in claims.products if product.variants):
        return True
    is_range = first.high_amount is not None and not first.offer.sku
    if page_kinds.is_listing(document):
        return is_on_a_card or is_range
    is_suspect = is_range or (is_on_a_card and not first.offer.sku)
    return is_suspect and not is_product and box.cards_shown() >= _CARDS_OF_A_LISTING


def _is_for_sale_here(document: Document, reconciled: Reconciled, page: ProductPage) -> bool:
    """False for a review, which may have its subject's markup and price but has no cart."""
    box = page.box
    is_only_name = box.heading is None and reconciled.variants[0].offer.name is not None
    is_product = page.has_markup or is_only_name or page_kinds.claims_to_be_a_product(document)
    if not (is_product or reconciled.shown):
        # Markup under another name than the page's, for a price that the page does not show.
        return box.has_buy_button() or box.has_cart_control
    is_certain = reconciled.shown and box.price is not None and box.price.score >= CERTAIN
    is_stated = reconciled.variants[0].offer.method is not Method.BUY_BOX
    if is_certain and is_stated:
        return True
    if not page_kinds.is_article(document, trust_open_graph=not is_stated):
        return True
    return box.has_cart_control or (is_certain and box.has_buy_button())


def _filled_in(
    variants: tuple[Variant, ...], claims: Claims, box: BuyBox, name: str | None, document: Document
) -> list[Variant]:
    """Give each variant the name, currency, SKU and stock that its own source left out."""
    first = variants[0].offer
    stated = (offer.currency for product in claims.products for offer in product.offers)
    currency = first.currency or next(filter(None, stated), None) or _page_currency(box, document)
    mentions = [*([box.price.mention] if box.price else []), *box.scan.mentions]
    signs = dict.fromkeys(mention.sign for mention in mentions if mention.sign)
    sku = availability = None
    if len(variants) == 1:
        sku = next((p.sku for p in claims.products if p.sku), None)
        stock = next((p.availability for p in claims.products if p.availability), None)
        availability = first.availability or stock or box.availability
    filled = []
    for variant in variants:
        offer = variant.offer
        own_currency = offer.currency or currency
        offer = replace(
            offer,
            name=name if offer.method is Method.META or not offer.name else offer.name,
            currency=own_currency,
            symbol=next((s for s in signs if own_currency in (None, *SIGNS[s])), None),
            sku=offer.sku or sku,
            availability=offer.availability or availability,
        )
        filled.append(variant._replace(offer=offer))
    return filled


def _page_currency(box: BuyBox, document: Document) -> str | None:
    """The currency that the page declares, unless the sign beside the price rules it out."""
    declared = document.locale.currency
    sign = box.price.mention.sign if box.price else ""
    return declared if not sign or declared in SIGNS[sign] else None


def _coupon_offer(shelf: Offer, box: BuyBox, locale: PageLocale) -> Offer | None:
    """The price after a coupon that any shopper can tick.

    It is a second offer, since the shelf price is what is charged until the box is ticked.
    """
    for line in box.scan.lines[: box.scan.own_line_count]:
        if (
            shelf.amount
            and len(line.text) < 120
            and anywhere("shops.coupon").search(line.text.lower())
        ):
            amount = _price_after(line, shelf.amount, locale)
            if amount is not None and 0 < amount < shelf.amount:
                return replace(
                    shelf,
                    name=f"{shelf.name or shelf.sku or 'Price'} (with coupon)",
                    sku=None,
                    amount=amount,
                    list_amount=shelf.amount,
                    method=Method.BUY_BOX,
                    evidence=excerpt(line.text),
                )
    return None


def _price_after(line: Line, shelf: Decimal, locale: PageLocale) -> Decimal | None:
    amounts = [money.amount for money in find_money(line.text, locale) if money.amount != shelf]
    if len(amounts) > 1 or not _has_tick_box(line):
        return None
    if amounts:
        is_final = (
            anywhere("shops.with-coupon").search(line.text.lower()) and amounts[0] > shelf / 2
        )
        return amounts[0] if is_final else shelf - amounts[0]
    if percent := _PERCENT.search(line.text):
        return (shelf * (100 - int(percent[1])) / 100).quantize(Decimal("0.01"), ROUND_HALF_UP)
    return None


def _has_tick_box(line: Line) -> bool:
    return any(box.node.css_matches("input[type=checkbox]") for box in line.runs[0].box.lineage(3))
