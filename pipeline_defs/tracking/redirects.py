"""Tells a page that has moved from one that has given way to another."""

import re
from collections.abc import Sequence
from urllib.parse import parse_qsl, urlsplit

from pipeline_defs.db.tables.catalog import ItemKind
from pipeline_defs.extraction import page_kinds
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.offers import Offer
from pipeline_defs.extraction.product_page import read_product_page
from pipeline_defs.sites import MAX_URL_LENGTH, site_of, without_tracking
from pipeline_defs.tracking.history.identity import name_key
from pipeline_defs.tracking.pages import TrackedPage

_HOME_PATH = re.compile(r"(/[a-z]{2}([-_][a-z]{2})?)?(/home|/(index|default)\.\w+)?")


def why_gone(page: TrackedPage, url: str, seen: Sequence[Offer]) -> str | None:
    """Why the page at `url`, where the redirects ended, is not the tracked one, if it is not."""
    if is_same_place(page.url, url):
        return None
    is_familiar = page.state.read_url is not None and is_same_place(page.state.read_url, url)
    known = _known(page)
    if seen and (is_familiar or _shares_an_offer(known, seen)):
        return None
    is_pricing = page.kind is ItemKind.PRICING
    if _is_home(url) and not _is_home(page.url):
        # Small firms keep their plans on the home page, and send /pricing there.
        shows_plans = is_pricing and any(offer.period for offer in seen)
        return None if shows_plans else "The page now redirects to the home page."
    if seen and known and not is_pricing:
        return f"The page now redirects to another product, {url}."
    return None


def leads_to_category(page: TrackedPage, document: Document, seen: Sequence[Offer]) -> bool:
    """Whether the page that a product redirects to lists products, or is a folder above it."""
    if _shares_an_offer(_known(page), seen):
        return False
    if not seen and (_is_above(document.url or "", page.url) or page_kinds.is_listing(document)):
        return True
    return read_product_page(document).is_listing


def is_new_address(page: TrackedPage, url: str, seen: Sequence[Offer]) -> bool:
    """Whether `url` is another place on the same site, where the page's own offers now are."""
    is_elsewhere = not (is_same_place(page.url, url) or _is_home(url))
    is_own = site_of(url) == site_of(page.url) and len(url.encode()) <= MAX_URL_LENGTH
    return is_elsewhere and is_own and _shares_an_offer(_known(page), seen)


def _known(page: TrackedPage) -> list[Offer]:
    return [each.offer for each in page.offers]


def is_same_place(asked: str, reached: str) -> bool:
    """A redirect may change the scheme, the host or a last slash, and add to the query."""
    if asked == reached:
        return True
    wanted, given = (
        set(parse_qsl(urlsplit(without_tracking(url)).query)) for url in (asked, reached)
    )
    return _path(asked) == _path(reached) and wanted <= given


def _is_above(folder: str, url: str) -> bool:
    return _path(url).startswith(f"{_path(folder)}/") and not _is_home(folder)


def _is_home(url: str) -> bool:
    # Some shops name the product in the query alone: /index.php?product_id=7.
    names = (name.lower() for name, _ in parse_qsl(urlsplit(url).query))
    selects = any(name in ("p", "id") or "product" in name for name in names)
    return bool(_HOME_PATH.fullmatch(_path(url))) and not selects


def _path(url: str) -> str:
    return urlsplit(url).path.rstrip("/").lower()


def _shares_an_offer(known: Sequence[Offer], seen: Sequence[Offer]) -> bool:
    """A successor's name is much like its forerunner's, so only the very same name will do."""
    old_skus, new_skus = ({o.sku.casefold() for o in side if o.sku} for side in (known, seen))
    if old_skus and new_skus:
        return bool(old_skus & new_skus)
    return bool({name_key(offer) for offer in known if offer.name} & set(map(name_key, seen)))
