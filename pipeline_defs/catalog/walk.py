"""Follows a site's own navigation, to find the pages that its sitemap omits or does not rank. Pure.

After the home page it searches for the pricing page: by its link, else at the usual paths, else
through a few pages of the menu. A site with no sitemap has more pages opened, and all links kept.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from urllib.parse import urljoin

from pipeline_defs.catalog.curation import words
from pipeline_defs.catalog.curation.look import SHOWS_PLANS, Look, look_at
from pipeline_defs.catalog.curation.urls import Role, is_pricing_name, role_of, split_url
from pipeline_defs.catalog.formats.listing import listed_url
from pipeline_defs.catalog.links import MAX_LINKS, Link, links_in, refresh_target
from pipeline_defs.catalog.listings import digest_of
from pipeline_defs.catalog.site import Site
from pipeline_defs.extraction.document import Document

MAX_PAGES_OPENED = 20  # Besides the home page, on a site with no sitemap.

_MAX_OPENED_FOR_PRICING = 5
_MAX_NAVIGATION = 60
_MIN_MENU_LINKS = 3
# Categories lead to the most products.
_OPENING_ORDER = {Role.CATEGORY: 0, Role.UNKNOWN: 1, Role.PRICING: 2, Role.LIKELY_PRODUCT: 3}
_NEVER_PRICING = (Role.CATEGORY, Role.CART, Role.FILE)
_USUAL_PATHS = ("/pricing", "/plans", "/prices", "/pricing.html")


@dataclass(frozen=True)
class Walk:
    """It is stored as JSON after each page."""

    to_open: list[str]
    found: list[str]  # Every page of the site that was linked to.
    # The URL and `Link` of those that may show plans, the likeliest first.
    navigation: list[tuple[str, str]] = field(default_factory=list)
    to_search: list[str] = field(default_factory=list)  # Opened until one gives a pricing page.
    was_refreshed: bool = False
    home_digest: str | None = None  # Of its text. None until it has answered, if only with a 404.

    @property
    def next_url(self) -> str | None:
        return next(iter(self.to_search or self.to_open), None)

    @property
    def is_at_home(self) -> bool:
        return not (self.has_seen_home or self.found)

    @property
    def has_seen_home(self) -> bool:
        return self.home_digest is not None

    def after_failure(self, site: Site, *, is_missing: bool) -> "Walk":
        if self.to_search:
            return replace(self, to_search=self.to_search[1:])
        if self.is_at_home and is_missing:
            return Walk([], [], to_search=_guesses(site.url, site.language), home_digest="")
        return replace(self, to_open=self.to_open[1:])

    def after_page(self, site: Site, page: Document, *, has_sitemap: bool) -> "Walk":
        if self.is_at_home:
            return self._after_home(site, page, has_sitemap)
        if self.to_search:
            return self._after_search(site, page)
        return replace(self, to_open=self.to_open[1:])._with_links_of(site, page)

    def _after_home(self, site: Site, page: Document, has_sitemap: bool) -> "Walk":
        target = refresh_target(page)
        if target and not self.was_refreshed and site.own_urls([target]):
            return replace(self, to_open=[target], was_refreshed=True)
        links, own = _company_links(site, page), _own_url(site, page)
        offered = {url: link for url, link in links.items() if _may_show_plans(site, url, link)}
        pricing = _pricing_links(links)
        # A later look would miss the plans of a home page that scripts draw.
        has_plans = not pricing and look_at(page) in SHOWS_PLANS
        for url in own:
            offered[url] = Link.PRICING if has_plans else offered.get(url, Link.MENTIONS_PRICES)
        guesses = _guesses(next(iter(own), site.url), page.language)
        to_search = [*pricing[:1], *guesses, *_leading_to_pricing(site, links, page)]
        return Walk(
            to_open=[] if has_sitemap else _leading_to_products(site, links, page),
            found=site.own_urls([*own, *links]),
            navigation=_best(offered),
            to_search=list(dict.fromkeys(to_search)),
            home_digest=digest_of(page.text),
        )

    def _after_search(self, site: Site, page: Document) -> "Walk":
        url, *rest = self.to_search
        to_open = [other for other in self.to_open if other != url]
        walk = replace(self, to_open=to_open, to_search=rest)
        is_guess = url not in self.found and bool(site.own_urls([url]))
        if not is_guess:
            walk = walk._with_links_of(site, page)
            is_named = dict(self.navigation).get(url) == Link.PRICING
            is_found = is_named or dict(walk.navigation) != dict(self.navigation)
        elif is_found := self._is_pricing_page(site, page):
            offered = dict(self.navigation) | dict.fromkeys(_own_url(site, page), Link.PRICING)
            walk = replace(walk, navigation=_best(offered))._with_links_of(site, page)
        return replace(walk, to_search=[]) if is_found else walk

    def _is_pricing_page(self, site: Site, page: Document) -> bool:
        """Many sites answer any path with their home page, or with an error sent as a success."""
        if not any(role_of(split_url(url)) is Role.PRICING for url in _own_url(site, page)):
            return False
        look = look_at(page)
        if look is Look.UNCLEAR:
            return True
        if digest_of(page.text) == self.home_digest:
            return False
        heading = page.first_heading.text() if page.first_heading else ""
        return look in (*SHOWS_PLANS, Look.PRODUCT) or is_pricing_name(heading)

    def _with_links_of(self, site: Site, page: Document) -> "Walk":
        links = _company_links(site, page)
        offered = dict(self.navigation) | dict.fromkeys(_pricing_links(links), Link.PRICING)
        if page.url and offered.get(page.url) == Link.PRICING:
            # It may only introduce the plans, and give each a page of its own.
            folder = split_url(page.url).name
            for url in site.own_urls(links):
                if split_url(url).folders[-1:] == (folder,):
                    offered.setdefault(url, Link.MENTIONS_PRICES)
        found = site.own_urls([*self.found, *_own_url(site, page), *links])[:MAX_LINKS]
        return replace(self, found=found, navigation=_best(offered))


def lacks_menu(site: Site, home: Document) -> bool:
    """Whether the home page's HTML leaves its navigation to scripts, or may do."""
    if refresh_target(home) or home.tree.css_first("script:not([type*=json])") is None:
        return False
    links = list(_company_links(site, home).values())
    return Link.PRICING not in links and links.count(Link.MENU) < _MIN_MENU_LINKS


def _company_links(site: Site, page: Document) -> dict[str, Link]:
    links = links_in(page)
    return {url: links[url] for url in site.company_urls(links)}


def _own_url(site: Site, page: Document) -> list[str]:
    """Empty if a redirect led to another firm, or to a URL that cannot be stored."""
    url = listed_url(page.url or "", None)
    return site.company_urls([url] if url else [])


def _pricing_links(links: dict[str, Link]) -> list[str]:
    """Not those to a section of the home page."""
    named = (url for url, link in links.items() if link is Link.PRICING)
    return [url for url in named if role_of(split_url(url)) not in (Role.HOME, *_NEVER_PRICING)]


def _may_show_plans(site: Site, url: str, link: Link) -> bool:
    role = role_of(split_url(url))
    if link is Link.PRICING:
        return role not in _NEVER_PRICING
    if role in _NEVER_PRICING or not site.own_urls([url]):
        return False
    if role is Role.LIKELY_PRODUCT:
        return link is Link.MENU  # Elsewhere on a home page, they are a shop's goods of the day.
    return role is Role.UNKNOWN or (link is Link.MENTIONS_PRICES and role is not Role.HOME)


def _best(offered: Mapping[str, str]) -> list[tuple[str, str]]:
    return sorted(offered.items(), key=lambda entry: Link(entry[1]).rank)[:_MAX_NAVIGATION]


def _guesses(home_url: str, language: str | None) -> list[str]:
    own = words.PRICING_PATHS.get((language or "")[:2], ())
    return [urljoin(home_url, path) for path in (*own, *_USUAL_PATHS)]


def _leading_to_pricing(site: Site, links: dict[str, Link], home: Document) -> list[str]:
    """A language's home page, the docs and the app have menus of their own."""
    by_section: dict[str, str] = {}
    in_menu = []
    for url, link in links.items():
        parts = split_url(url)
        section = parts.host.partition(".")[0]
        if not site.own_urls([url]):
            if section in words.SECTION_HOSTS or site.name.endswith(f".{parts.host}"):
                by_section.setdefault(parts.host, url)
        elif role_of(parts) is Role.HOME:
            if parts.locale in (home.language, "en") and url != home.url:
                by_section.setdefault("home", url)
        elif (parts.folders or (parts.name,))[0] == "docs":
            by_section.setdefault("docs", url)
        elif link is not Link.OTHER and _may_show_plans(site, url, link):
            in_menu.append(url)
    return [*by_section.values(), *in_menu][:_MAX_OPENED_FOR_PRICING]


def _leading_to_products(site: Site, links: dict[str, Link], home: Document) -> list[str]:
    locales = ("", split_url(home.url or site.url).locale)
    parts = {url: split_url(url) for url in site.own_urls(links) if url != home.url}
    ranked = sorted(
        (_OPENING_ORDER[role], page.locale not in locales, len(page.folders), len(url), url)
        for url, page in parts.items()
        if (role := role_of(page)) in _OPENING_ORDER
    )
    return [url for *_, url in ranked[:MAX_PAGES_OPENED]]
