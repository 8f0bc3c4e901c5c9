"""Tells a page that has moved from one that has given way to another."""

import re
from collections.abc import Sequence
from urllib.parse import parse_qsl, urlsplit

from pipeline_defs.db.tables.catalog import ItemKind
from pipeline_defs.extraction.offers import Offer
from pipeline_defs.tracking.identity import name_key
from pipeline_defs.tracking.pages import TrackedPage

_HOME_PATH = re.compile(r"(/[a-z]{2}([-_][a-z]{2})?)?(/home|/(index|default)\.\w+)?")


def why_gone(page: TrackedPage, url: str, seen: Sequence[Offer]) -> str | None:
    """Why the page at `url`, where the redirects ended, is not the tracked one, if it is not."""
    if _is_same_place(page.url, url):
        return None
    is_familiar = page.state.read_url is not None and _is_same_place(page.state.read_url, url)
    known = [each.offer for each in page.offers]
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


def _is_same_place(asked: str, reached: str) -> bool:
    """A redirect may change the scheme, the host or a last slash, and add to the query."""
    if asked == reached:
        return True
    wanted, given = (set(parse_qsl(urlsplit(url).query)) for url in (asked, reached))
    return _path(asked) == _path(reached) and wanted <= given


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
