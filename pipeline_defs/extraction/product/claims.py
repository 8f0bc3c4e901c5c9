"""Picks the page's main product and its variants from all sources of markup."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from urllib.parse import SplitResult, parse_qsl, unquote

from pipeline_defs.extraction.document import Document, split_url
from pipeline_defs.extraction.markup.values import Product, Variant
from pipeline_defs.extraction.offers import Offer
from pipeline_defs.extraction.text import SIMILAR, best_similarity


@dataclass(frozen=True, slots=True, kw_only=True)
class Claims:
    """What the markup claims about the main product, before the buy box is consulted."""

    # The main product as each source has it, the most trusted first.
    products: tuple[Product, ...]
    variants: tuple[Variant, ...]
    # The variant that the URL asks for.
    selected: Variant | None

    @property
    def amounts(self) -> set[Decimal]:
        every = (*self.variants, *(v for product in self.products for v in product.variants))
        return {variant.amount for variant in every}


def main_product(
    products: Sequence[Product], names: list[str], document: Document
) -> Product | None:
    """The page's own product among those of one source. A listing has none."""
    if products and products[0].whole_page:
        return products[0]
    scored = [(_fit(product, names, document), product) for product in products]
    fitting = [(fit, product) for fit, product in scored if fit >= SIMILAR]
    if not fitting:
        return _only_product(products, names, document)
    best_fit = max(fit for fit, _ in fitting)
    # Review widgets add a second copy of the product, with no price.
    priced = [(fit, p) for fit, p in fitting if p.variants and fit >= best_fit - 0.2]
    _, best = max(priced or fitting, key=lambda entry: entry[0])
    rivals = {p.name for fit, p in priced if fit >= best_fit - 0.05}
    if len(rivals) > 2 and best_fit < 0.8:
        return None
    # Some sites give each variant a Product of its own.
    twins = [p for _, p in priced if p is not best and p.name == best.name and p.sku != best.sku]
    extra = tuple(variant for twin in twins if twin.sku and best.sku for variant in twin.variants)
    return best._replace(variants=best.variants + extra) if extra else best


def gather_claims(
    products: Iterable[Product], platform_variants: Sequence[Variant], document: Document
) -> Claims:
    """Take the variants of the first source that has any, unless the platform knows them all."""
    products = tuple(products)
    variants = next((product.variants for product in products if product.variants), ())
    # A table that shares no amount with the markup is in another currency, or another product's.
    agrees = {v.amount for v in variants} & {v.amount for v in platform_variants}
    if not variants or (len(platform_variants) > 1 and agrees):
        variants = tuple(_completed(own, variants) for own in platform_variants) or variants
    return Claims(
        products=products, variants=variants, selected=selected_by(document.address, variants)
    )


def _completed(own: Variant, stated: Sequence[Variant]) -> Variant:
    """Add the markup's currency and stock to a variant from a platform's table."""
    if not stated:
        return own
    availability = own.offer.availability or next(
        (
            other.offer.availability
            for other in stated
            if (own.offer.sku and other.offer.sku == own.offer.sku)
            or any(key.endswith(f"={own.keys[0]}") for key in other.keys)
        ),
        None,
    )
    offer = replace(own.offer, currency=stated[0].offer.currency, availability=availability)
    return own._replace(offer=offer)


def _fit(product: Product, names: list[str], document: Document) -> float:
    """How likely a product is the page's own, by its name and its URL."""
    fit = best_similarity(product.name, names)
    link = _links_here(product, document)
    if product.listed:
        return fit - 0.1 if fit >= 0.9 and link is not False else 0
    return fit + {True: 0.5, None: 0.0, False: -0.15}[link]


def _only_product(
    products: Sequence[Product], names: list[str], document: Document
) -> Product | None:
    """A lone product is the page's own even under another name, unless it links elsewhere."""
    priced = [product for product in products if product.variants]
    own = [product for product in priced if not product.listed]
    if len({product.name for product in own}) != 1 or (not own[0].name and len(own) > 2):
        return None
    if _links_here(own[0], document) is False and best_similarity(own[0].name, names) < 0.25:
        return None
    return own[0]._replace(assumed=True)


def _links_here(product: Product, document: Document) -> bool | None:
    """Whether the product's URL is this page's. None where either is not known."""
    target = split_url(product.url or "").path.rstrip("/").rpartition("/")[2]
    addresses = (document.address, split_url(document.canonical_url or ""))
    here = {address.path.rstrip("/").rpartition("/")[2] for address in addresses} - {""}
    if not target or not here or target.endswith((".php", ".aspx", ".asp")):
        return None
    return target in here


def selected_by(address: SplitResult, variants: Sequence[Variant]) -> Variant | None:
    """The variant that the page's URL asks for, by an id, a SKU, its options or its own URL."""
    if len(variants) < 2:
        return None
    asked = {(key, value.casefold()) for key, value in parse_qsl(address.query)}
    last_step = unquote(address.path).rstrip("/").rpartition("/")[2].removesuffix(".html")
    # "?page=1" and "?qty=2" select nothing.
    values = {value for key, value in asked if len(value) > 2 or key in ("variant", "sku")}
    values |= {last_step.casefold(), address.fragment.casefold()}
    values.discard("")

    def closeness(variant: Variant) -> int:
        if any((key or "").casefold() in values for key in (variant.offer.sku, *variant.keys)):
            return 3
        urls = [split_url(key) for key in variant.keys if asked or "?" not in key]
        wanted = ({(k, v.casefold()) for k, v in parse_qsl(url.query)} for url in urls)
        if asked and any(query and query <= asked for query in wanted):
            return 2
        return any(url.path == address.path and not url.query for url in urls if url.path)

    scores = [closeness(variant) for variant in variants]
    return variants[scores.index(max(scores))] if max(scores) > min(scores) else None


def distinct_offers(variants: Sequence[Variant]) -> tuple[Offer, ...]:
    """One offer for each SKU or name and currency, so that price history can tell them apart.

    Of several sellers' offers, the first is kept.
    """
    offers = (
        [_named_by_id(variant) for variant in variants]
        if _are_alike(variants)
        else [variant.offer for variant in variants]
    )
    # A SKU that variants share is their parent's, and only their names tell them apart.
    names_by_sku = Counter(sku for sku, _ in {(offer.sku, offer.name) for offer in offers})
    distinct: dict[tuple[str, str | None], Offer] = {}
    for offer in offers:
        own = replace(offer, sku=None) if offer.sku and names_by_sku[offer.sku] > 1 else offer
        distinct.setdefault(((own.sku or own.name or "").casefold(), own.currency), own)
    return tuple(distinct.values())


def _are_alike(variants: Sequence[Variant]) -> bool:
    return len({(variant.offer.sku, variant.offer.name) for variant in variants}) < len(variants)


def _named_by_id(variant: Variant) -> Offer:
    """Put the id from a variant's URL into its name, for variants that differ in nothing else."""
    for key in variant.keys:
        for parameter, value in parse_qsl(split_url(key).query):
            if "variant" in parameter.lower() or parameter.lower().startswith(("attribute", "sku")):
                return replace(
                    variant.offer, name=f"{variant.offer.name or ''} ({value[:40]})".strip()
                )
    return variant.offer
