"""For a site with no sitemap: the links on its home page, and on the pages that those lead to."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from pipeline_defs.catalog.curation.urls import Role, role_of, split_url
from pipeline_defs.catalog.formats.listing import listed_url
from pipeline_defs.catalog.site import Site
from pipeline_defs.clients.web.response import Response
from pipeline_defs.extraction.document import parse_page

MAX_PAGES_OPENED = 20  # Besides the home page.
MAX_LINKS = 5000

# Categories lead to the most products.
_OPENING_ORDER = {Role.CATEGORY: 0, Role.UNKNOWN: 1, Role.PRICING: 2, Role.LIKELY_PRODUCT: 3}


@dataclass(frozen=True)
class Walk:
    to_open: list[str]
    found: list[str]

    def after_failure(self) -> "Walk":
        return Walk(self.to_open[1:], self.found)

    def after_page(self, site: Site, response: Response) -> "Walk":
        links = site.own_urls(islice(_links(response), MAX_LINKS))
        found = list(dict.fromkeys([*self.found, *links]))[:MAX_LINKS]
        is_home = not self.found
        return Walk(_worth_opening(links, response.url) if is_home else self.to_open[1:], found)


def _links(response: Response) -> Iterator[str]:
    """The page's own URL, and then those that it links to, if they can be stored."""
    if own := listed_url(response.url, None):
        yield own
    tree = parse_page(response.body, response.url, response.content_type).tree
    base = tree.css_first("base[href]")
    base_url = listed_url(base.attributes.get("href") or "", response.url) if base else None
    for anchor in tree.css("a[href]"):
        href = (anchor.attributes.get("href") or "").strip().replace(" ", "%20")
        is_unwanted = "nofollow" in (anchor.attributes.get("rel") or "") or "add-to-cart=" in href
        if not is_unwanted and (url := listed_url(href, base_url or response.url)):
            yield url


def _worth_opening(links: list[str], home_url: str) -> list[str]:
    locales = ("", split_url(home_url).locale)
    parts = {url: split_url(url) for url in links if url != home_url}
    ranked = sorted(
        (_OPENING_ORDER[role], page.locale not in locales, len(page.folders), len(url), url)
        for url, page in parts.items()
        if (role := role_of(page)) in _OPENING_ORDER
    )
    return [url for *_, url in ranked[:MAX_PAGES_OPENED]]
