"""Orders a product's variants, and makes sure that history can tell them apart."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import SplitResult, parse_qsl, unquote

from pipeline_defs.extraction.document import split_url
from pipeline_defs.extraction.markup.values import Variant
from pipeline_defs.extraction.offers import Offer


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
        urls = [split_url(key) for key in variant.keys]
        wanted = ({(k, v.casefold()) for k, v in parse_qsl(url.query)} for url in urls)
        if asked and any(query and query <= asked for query in wanted):
            return 2
        return any(url.path == address.path and not url.query for url in urls if url.path)

    scores = [closeness(variant) for variant in variants]
    return variants[scores.index(max(scores))] if max(scores) > min(scores) else None


def distinct_offers(variants: Sequence[Variant]) -> tuple[Offer, ...]:
    """One offer for each SKU or name, and currency. Of several sellers' offers, the first stays."""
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
    """Where only their URLs differ, the id in the URL goes into the name."""
    for key in variant.keys:
        for parameter, value in parse_qsl(split_url(key).query):
            if "variant" in parameter.lower() or parameter.lower().startswith(("attribute", "sku")):
                return replace(
                    variant.offer, name=f"{variant.offer.name or ''} ({value[:40]})".strip()
                )
    return variant.offer
