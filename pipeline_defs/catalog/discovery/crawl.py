"""Follows a site's own links, to find the pages that its sitemap omits or does not rank.

After the home page it searches for the pricing page: by its link, then at the usual paths, then
through a few pages of the menu. On a site with no sitemap it opens more pages, and keeps every
link. The caller makes the requests.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urljoin

from selectolax.lexbor import LexborNode
from w3lib.html import get_meta_refresh

from pipeline_defs.catalog.discovery.sitemap_files import digest_of
from pipeline_defs.catalog.page_types import SHOWS_PLANS, SHOWS_PRICES, PageType, classify_page
from pipeline_defs.catalog.site import LinkType, Website
from pipeline_defs.catalog.urls import (
    PageRole,
    absolute_url,
    is_pricing_name,
    role_of,
    split_url,
    url_role,
)
from pipeline_defs.catalog.words import PRICING_PATHS, SECTION_HOSTS
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lexicon import words

MAX_PAGES_OPENED = 20  # Besides the home page, on a site with no sitemap.

_MAX_OPENED_FOR_PRICING = 5
_MAX_LINKS = 5000
_MAX_NAVIGATION = 60
_MAX_LABEL_LENGTH = 40
_MIN_MENU_LINKS = 3
_MENUS = ":is(nav, header, [role=navigation], [class*=menu i], [class*=nav i], [id*=menu i])"
# Categories come first, since they lead to the most products.
_OPENING_ORDER = (PageRole.CATEGORY, PageRole.UNKNOWN, PageRole.PRICING, PageRole.LIKELY_PRODUCT)
_NEVER_PRICING = (PageRole.CATEGORY, PageRole.CART, PageRole.FILE)
_USUAL_PATHS = ("/pricing", "/plans", "/prices", "/pricing.html")


@dataclass
class Crawl:
    """The state of one site's crawl. It is stored as JSON after each page."""

    to_open: list[str]
    found: list[str] = field(default_factory=list)  # Every page of the site that was linked to.
    # The URL and `LinkType` of the pages that may show plans, the likeliest first.
    navigation: list[tuple[str, str]] = field(default_factory=list)
    to_search: list[str] = field(default_factory=list)  # Opened until one gives a pricing page.
    was_refreshed: bool = False  # A meta refresh is followed only once.
    home_digest: str | None = None  # Of the home page's text. Empty if that page is missing.

    @property
    def next_url(self) -> str | None:
        return next(iter(self.to_search or self.to_open), None)

    @property
    def is_at_home(self) -> bool:
        return not (self.has_seen_home or self.found)

    @property
    def has_seen_home(self) -> bool:
        return self.home_digest is not None

    def skip(self, site: Website, *, is_missing: bool) -> None:
        """Moves on from `next_url`, which could not be fetched."""
        if self.is_at_home and is_missing:
            self.to_open, self.home_digest = [], ""
            self.to_search = _usual_pricing_urls(site.url, site.language)
        else:
            del (self.to_search or self.to_open)[0]

    def visit(self, site: Website, page: Document, *, has_sitemap: bool) -> None:
        """Moves on from `next_url`, which gave this page."""
        if self.is_at_home:
            self._visit_home(site, page, has_sitemap)
        elif self.to_search:
            self._visit_in_search(site, page)
        else:
            del self.to_open[0]
            self._add_links(site, page)

    def _visit_home(self, site: Website, page: Document, has_sitemap: bool) -> None:
        target = _refresh_target(page)
        if target and not self.was_refreshed and site.own_urls([target]):
            self.to_open, self.was_refreshed = [target], True
            return
        links, own = _links(site, page), _own_url(site, page)
        navigation = {url: link for url, link in links.items() if _may_show_plans(site, url, link)}
        pricing = _pricing_links(links)
        # Curation samples pages without a browser, so it would miss plans that scripts draw.
        has_plans = not pricing and classify_page(page) in SHOWS_PLANS
        for url in own:
            link = navigation.get(url, LinkType.MENTIONS_PRICES)
            navigation[url] = LinkType.PRICING if has_plans else link
        guesses = _usual_pricing_urls(next(iter(own), site.url), page.language)
        to_search = [*pricing[:1], *guesses, *_leading_to_pricing(site, links, page)]
        self.to_search = list(dict.fromkeys(to_search))
        self.to_open = [] if has_sitemap else _leading_to_products(site, links, page)
        self.found = site.own_urls([*own, *links])
        self.navigation = _strongest(navigation)
        self.home_digest = digest_of(page.text)

    def _visit_in_search(self, site: Website, page: Document) -> None:
        url, before = self.to_search.pop(0), dict(self.navigation)
        self.to_open = [other for other in self.to_open if other != url]
        is_guess = url not in self.found and bool(site.own_urls([url]))
        if not is_guess:
            self._add_links(site, page)
            if before.get(url) == LinkType.PRICING or dict(self.navigation) != before:
                self.to_search = []
        elif self._is_pricing_page(site, page):
            guessed = dict.fromkeys(_own_url(site, page), LinkType.PRICING)
            self.navigation, self.to_search = _strongest(before | guessed), []
            self._add_links(site, page)

    def _is_pricing_page(self, site: Website, page: Document) -> bool:
        """Validates a guess. Many sites answer any path with their home page, or a soft 404."""
        if not any(url_role(url) is PageRole.PRICING for url in _own_url(site, page)):
            return False
        page_type = classify_page(page)
        if page_type is PageType.UNCLEAR:
            return True
        if digest_of(page.text) == self.home_digest:
            return False
        heading = page.first_heading.text() if page.first_heading else ""
        return page_type in SHOWS_PRICES or is_pricing_name(heading)

    def _add_links(self, site: Website, page: Document) -> None:
        links = _links(site, page)
        navigation = dict(self.navigation) | dict.fromkeys(_pricing_links(links), LinkType.PRICING)
        if page.url and navigation.get(page.url) == LinkType.PRICING:
            # A pricing page may only introduce the plans, and give each a page beneath it.
            folder = split_url(page.url).name
            for url in site.own_urls(links):
                if split_url(url).folders[-1:] == (folder,):
                    navigation.setdefault(url, LinkType.MENTIONS_PRICES)
        self.found = site.own_urls([*self.found, *_own_url(site, page), *links])[:_MAX_LINKS]
        self.navigation = _strongest(navigation)


def lacks_menu(site: Website, home: Document) -> bool:
    """Whether the home page has scripts but hardly a menu, so that a browser should render it."""
    if _refresh_target(home) or home.tree.css_first("script:not([type*=json])") is None:
        return False
    links = list(_links(site, home).values())
    return LinkType.PRICING not in links and links.count(LinkType.MENU) < _MIN_MENU_LINKS


def _refresh_target(page: Document) -> str | None:
    """Static sites cannot redirect, so they send visitors to a language with a meta tag."""
    tag = page.tree.css_first("meta[http-equiv=refresh i]")
    if tag and page.url:
        with suppress(ValueError):
            return absolute_url(get_meta_refresh(tag.html or "", page.url)[1] or "")
    return None


def _links(site: Website, page: Document) -> dict[str, LinkType]:
    """The page's links within the company, in order, each with the strongest type that it has."""
    base = page.tree.css_first("base[href]")
    base_url = absolute_url(base.attributes.get("href") or "", page.url) if base else None
    in_menus = {anchor.mem_id for anchor in page.tree.css(f"body {_MENUS} a[href]")}
    links: dict[str, LinkType] = {}
    for anchor in page.tree.css("a[href]")[:_MAX_LINKS]:
        href = (anchor.attributes.get("href") or "").strip().replace(" ", "%20")
        is_unwanted = "nofollow" in (anchor.attributes.get("rel") or "") or "add-to-cart=" in href
        if not is_unwanted and (url := absolute_url(href, base_url or page.url)):
            url = url.partition("#")[0]
            link = _link_type(url, anchor, is_in_menu=anchor.mem_id in in_menus)
            links[url] = min(link, links.get(url, link), key=lambda each: each.rank)
    return {url: links[url] for url in site.company_urls(links)}


def _link_type(url: str, anchor: LexborNode, *, is_in_menu: bool) -> LinkType:
    text = anchor.text(separator=" ").strip() or anchor.attributes.get("aria-label") or ""
    label = " ".join(text.lower().split())
    if len(label) > _MAX_LABEL_LENGTH:
        label = ""  # The link wraps a whole card or headline, whose words do not name a page.
    if is_pricing_name(label) or url_role(url) is PageRole.PRICING:
        return LinkType.PRICING
    if words("plans.pricing").search(label):
        return LinkType.MENTIONS_PRICES
    return LinkType.MENU if is_in_menu else LinkType.OTHER


def _own_url(site: Website, page: Document) -> list[str]:
    """The page's URL, unless a redirect led to another company or to a URL too long to store."""
    url = absolute_url(page.url or "")
    return site.company_urls([url] if url else [])


def _pricing_links(links: dict[str, LinkType]) -> list[str]:
    """The links that are named as pricing, except those to a section of the home page."""
    named = (url for url, link in links.items() if link is LinkType.PRICING)
    return [url for url in named if url_role(url) not in (PageRole.HOME, *_NEVER_PRICING)]


def _may_show_plans(site: Website, url: str, link: LinkType) -> bool:
    role = url_role(url)
    if link is LinkType.PRICING:
        return role not in _NEVER_PRICING
    if role in _NEVER_PRICING or not site.own_urls([url]):
        return False
    if role is PageRole.LIKELY_PRODUCT:
        return link is LinkType.MENU  # Outside the menu, these are a shop's featured products.
    if link is LinkType.MENTIONS_PRICES:
        return role is not PageRole.HOME
    return role is PageRole.UNKNOWN


def _strongest(links: Mapping[str, str]) -> list[tuple[str, str]]:
    return sorted(links.items(), key=lambda entry: LinkType(entry[1]).rank)[:_MAX_NAVIGATION]


def _usual_pricing_urls(home_url: str, language: str | None) -> list[str]:
    translated = PRICING_PATHS.get((language or "")[:2], ())
    return [urljoin(home_url, path) for path in (*translated, *_USUAL_PATHS)]


def _leading_to_pricing(site: Website, links: dict[str, LinkType], home: Document) -> list[str]:
    """Pages that may link to pricing. Translations, the docs and the app have their own menus."""
    by_section: dict[str, str] = {}
    in_menu = []
    for url, link in links.items():
        parts = split_url(url)
        if not site.own_urls([url]):
            is_section = parts.host.partition(".")[0] in SECTION_HOSTS
            if is_section or site.name.endswith(f".{parts.host}"):
                by_section.setdefault(parts.host, url)
        elif role_of(parts) is PageRole.HOME:
            if parts.locale in (home.language, "en") and url != home.url:
                by_section.setdefault("home", url)
        elif (parts.folders or (parts.name,))[0] == "docs":
            by_section.setdefault("docs", url)
        elif link is not LinkType.OTHER and _may_show_plans(site, url, link):
            in_menu.append(url)
    return [*by_section.values(), *in_menu][:_MAX_OPENED_FOR_PRICING]


def _leading_to_products(site: Website, links: dict[str, LinkType], home: Document) -> list[str]:
    """Pages that may link to products, preferring the home page's locale and short paths."""
    locales = ("", split_url(home.url or site.url).locale)
    parts = {url: split_url(url) for url in site.own_urls(links) if url != home.url}
    ranked = sorted(
        (_OPENING_ORDER.index(role), page.locale not in locales, len(page.folders), len(url), url)
        for url, page in parts.items()
        if (role := role_of(page)) in _OPENING_ORDER
    )
    return [url for *_, url in ranked[:MAX_PAGES_OPENED]]
