"""Reads a page's links, and how each one is offered: as pricing, in a menu or in the text. Pure."""

from collections.abc import Iterator
from contextlib import suppress
from enum import StrEnum

from selectolax.lexbor import LexborNode
from w3lib.html import get_meta_refresh

from pipeline_defs.catalog.curation.urls import Role, is_pricing_name, role_of, split_url
from pipeline_defs.catalog.formats.listing import listed_url
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lexicon import words

MAX_LINKS = 5000

_MAX_LABEL_LENGTH = 40
_MENUS = ":is(nav, header, [role=navigation], [class*=menu i], [class*=nav i], [id*=menu i])"


class Link(StrEnum):
    """From the strongest sign of a pricing page to the weakest."""

    PRICING = "pricing"  # Its text or its URL is a pricing page's name.
    MENTIONS_PRICES = "mentions_prices"  # As "Buy" and "See what it costs" do.
    MENU = "menu"
    OTHER = "other"

    @property
    def rank(self) -> int:
        return list(Link).index(self)


def links_in(page: Document) -> dict[str, Link]:
    """The URLs that can be stored, in the page's order, each with the strongest link to it."""
    found: dict[str, Link] = {}
    for url, link in _anchors(page):
        found[url] = min(link, found.get(url, link), key=lambda each: each.rank)
    return found


def refresh_target(page: Document) -> str | None:
    """Static sites cannot redirect, so they send visitors to a language with a meta tag."""
    tag = page.tree.css_first("meta[http-equiv=refresh i]")
    if tag and page.url:
        with suppress(ValueError):
            return listed_url(get_meta_refresh(tag.html or "", page.url)[1] or "", None)
    return None


def _anchors(page: Document) -> Iterator[tuple[str, Link]]:
    base = page.tree.css_first("base[href]")
    base_url = listed_url(base.attributes.get("href") or "", page.url) if base else None
    in_menus = {anchor.mem_id for anchor in page.tree.css(f"body {_MENUS} a[href]")}
    for anchor in page.tree.css("a[href]")[:MAX_LINKS]:
        href = (anchor.attributes.get("href") or "").strip().replace(" ", "%20")
        is_unwanted = "nofollow" in (anchor.attributes.get("rel") or "") or "add-to-cart=" in href
        if not is_unwanted and (url := listed_url(href, base_url or page.url)):
            url = url.partition("#")[0]
            yield url, _link(url, _label(anchor), is_in_menu=anchor.mem_id in in_menus)


def _link(url: str, label: str, *, is_in_menu: bool) -> Link:
    if is_pricing_name(label) or role_of(split_url(url)) is Role.PRICING:
        return Link.PRICING
    if words("plans.pricing").search(label):
        return Link.MENTIONS_PRICES
    return Link.MENU if is_in_menu else Link.OTHER


def _label(anchor: LexborNode) -> str:
    """Empty for a link around a whole card or headline, whose words name no page."""
    text = anchor.text(separator=" ").strip() or anchor.attributes.get("aria-label") or ""
    label = " ".join(text.lower().split())
    return label if len(label) <= _MAX_LABEL_LENGTH else ""
