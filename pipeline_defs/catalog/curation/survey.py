"""One pass over a site's pages that groups them, keeping only a shortlist of each group. Pure."""

import zlib
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from pipeline_defs.catalog.curation.urls import (
    PageUrl,
    Role,
    identity_of,
    role_of,
    shape_of,
    sitemap_role,
    split_url,
)
from pipeline_defs.catalog.links import Link

_MAX_GROUPS = 400
_MAX_OFFERED = 500  # A sitemap may list one page under any number of aliases.
# A folder is a shape of its own if it holds this much of its shape. Where no folder does, they
# are categories or product names, as on Magento and Shopware.
_MIN_FOLDER_SHARE = 0.1
_MIN_FOLDER_PAGES = 4


class Reason(StrEnum):
    """Why a page is not tracked, as stored in `pages.left_out`."""

    HOME_PAGE = "home_page"
    CATEGORY = "category"
    ARTICLE = "article"
    CART_OR_ACCOUNT = "cart_or_account"
    COMPANY_PAGE = "company_page"
    NOT_A_WEB_PAGE = "not_a_web_page"
    OTHER_LOCALE = "other_locale"
    ALIAS = "alias"
    NOT_IN_PRODUCT_SITEMAP = "not_in_product_sitemap"
    NO_PRODUCTS_OF_THIS_SHAPE = "no_products_of_this_shape"
    NOT_LOOKED_AT = "not_looked_at"
    NO_OFFER = "no_offer"
    KEPT_SHOWING_NO_PRICE = "kept_showing_no_price"
    GONE = "gone"
    NO_LONGER_LISTED = "no_longer_listed"
    DISALLOWED = "disallowed"
    OVER_LIMIT = "over_limit"
    EXCLUDED = "excluded"


_RULED_OUT = {
    Role.CATEGORY: Reason.CATEGORY,
    Role.ARTICLE: Reason.ARTICLE,
    Role.CART: Reason.CART_OR_ACCOUNT,
    Role.COMPANY: Reason.COMPANY_PAGE,
    Role.FILE: Reason.NOT_A_WEB_PAGE,
}


@dataclass(frozen=True, slots=True)
class Candidate:
    id: int
    url: str
    parts: PageUrl
    role: Role
    is_tracked: bool
    # Of the name alone: the same every day, and the same for a page and its aliases.
    rank: int
    link: Link | None  # How the site's navigation offers it.

    def order(self) -> tuple[bool, int, int, str]:
        return not self.is_tracked, self.rank, len(self.url), self.url


@dataclass
class Group:
    role: Role
    locale: str
    page_ids: "array[int]" = field(default_factory=lambda: array("q"))
    shortlist: list[Candidate] = field(default_factory=list)


@dataclass(frozen=True)
class Known:
    """What is known of a site's pages besides their URLs."""

    tracked: frozenset[str] = frozenset()
    navigation: dict[str, Link] = field(default_factory=dict)  # The likeliest pricing page first.
    settled: dict[str, Reason | None] = field(default_factory=dict)  # None: a person's pick.


@dataclass(frozen=True)
class Survey:
    groups: list[Group]  # Largest first, each shortlist in order.
    ruled_out: dict[Reason | None, "array[int]"]
    offered: list[Candidate]  # By the navigation, in its order.


def survey_pages(pages: Iterable[tuple[int, str, str | None]], known: Known, limit: int) -> Survey:
    """`pages` gives each page's id, URL and sitemap URL. Memory does not grow with their text."""
    length = 4 * limit + 50
    groups: dict[tuple[Role, str, str, str], Group] = {}
    ruled_out: dict[Reason | None, array[int]] = defaultdict(lambda: array("q"))
    links: dict[str, tuple[int, Link]] = {}
    for place, (url, linked_as) in enumerate(known.navigation.items()):
        links.setdefault(identity_of(split_url(url)), (place, linked_as))
    offered: list[tuple[int, Candidate]] = []
    for page_id, url, sitemap_url in pages:
        if url in known.settled:
            ruled_out[known.settled[url]].append(page_id)
            continue
        parts = split_url(url)
        role = role_of(parts, sitemap_role(sitemap_url) if sitemap_url else Role.UNKNOWN)
        place, link = links.get(identity_of(parts), (0, None))
        role = _role_as_linked(role, link)
        if role in _RULED_OUT:
            ruled_out[_RULED_OUT[role]].append(page_id)
            continue
        group = _group_for(groups, role, parts)
        group.page_ids.append(page_id)
        rank = len(parts.folders) if role is Role.PRICING else zlib.crc32(parts.name.encode())
        page = Candidate(page_id, url, parts, role, url in known.tracked, rank, link)
        group.shortlist.append(page)
        if link and len(offered) < _MAX_OFFERED:
            offered.append((place, page))
        if len(group.shortlist) > 2 * length:
            _trim(group, length)
    merged = _merge_small_folders(groups)
    for group in merged:
        _trim(group, length)
    merged.sort(key=lambda group: -len(group.page_ids))
    offered.sort(key=lambda entry: (entry[0], entry[1].order()))
    return Survey(merged, dict(ruled_out), [page for _, page in offered])


def _role_as_linked(role: Role, link: Link | None) -> Role:
    """What a site calls a page outweighs where it keeps it, as under `/docs/` or `/about/`."""
    if link is Link.PRICING and role not in (Role.PRODUCT, Role.HOME, Role.CATEGORY, Role.FILE):
        return Role.PRICING
    if link is Link.MENTIONS_PRICES and role in (Role.ARTICLE, Role.COMPANY):
        return Role.UNKNOWN
    return role


def _group_for(
    groups: dict[tuple[Role, str, str, str], Group], role: Role, parts: PageUrl
) -> Group:
    key = (role, parts.locale, "", "")
    if role is Role.UNKNOWN:
        key = (role, parts.locale, shape_of(parts), parts.folders[0] if parts.folders else "")
        if key not in groups and len(groups) >= _MAX_GROUPS:
            key = (*key[:3], "")
    if key not in groups and len(groups) >= 2 * _MAX_GROUPS:
        key = (role, parts.locale and "other", "", "")
    if key not in groups:
        groups[key] = Group(role, key[1])
    return groups[key]


def _merge_small_folders(groups: dict[tuple[Role, str, str, str], Group]) -> list[Group]:
    sizes: Counter[tuple[Role, str, str]] = Counter()
    for key, group in groups.items():
        sizes[key[:3]] += len(group.page_ids)
    merged: dict[tuple[Role, str, str, str], Group] = {}
    for key, group in sorted(groups.items()):
        enough = max(_MIN_FOLDER_PAGES, _MIN_FOLDER_SHARE * sizes[key[:3]])
        home = key if len(group.page_ids) >= enough else (*key[:3], "")
        into = merged.setdefault(home, Group(group.role, group.locale))
        into.page_ids.extend(group.page_ids)
        into.shortlist.extend(group.shortlist)
    return list(merged.values())


def _trim(group: Group, length: int) -> None:
    group.shortlist.sort(key=Candidate.order)
    del group.shortlist[length:]
