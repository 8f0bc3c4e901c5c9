"""Groups a site's pages by role, locale and URL shape, in one pass over their URLs.

Only a shortlist of each group is kept in full, so a million pages take little memory.
"""

import zlib
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from pipeline_defs.catalog.curation.items import Slots
from pipeline_defs.catalog.pages import LeftOut
from pipeline_defs.catalog.site import LinkType
from pipeline_defs.catalog.urls import PageRole, PageUrl, identity_of, role_of, shape_of, split_url

_MAX_GROUPS = 400
_MAX_LINKED = 500  # A sitemap may list one page under any number of aliases.
# A top folder gets a group of its own if it holds this much of its shape. Where no folder does,
# they are categories or product names, as on Magento and Shopware.
_MIN_FOLDER_SHARE = 0.1
_MIN_FOLDER_PAGES = 4
_RULED_OUT = {
    PageRole.CATEGORY: LeftOut.CATEGORY,
    PageRole.ARTICLE: LeftOut.ARTICLE,
    PageRole.CART: LeftOut.CART_OR_ACCOUNT,
    PageRole.COMPANY: LeftOut.COMPANY_PAGE,
    PageRole.FILE: LeftOut.NOT_A_WEB_PAGE,
}
_NEVER_PRICING = (PageRole.PRODUCT, PageRole.HOME, PageRole.CATEGORY, PageRole.FILE)

_Key = tuple[PageRole, str, str, str]  # Role, locale, URL shape and top folder.


@dataclass(frozen=True, slots=True)
class CandidatePage:
    id: int
    url: str
    parts: PageUrl
    role: PageRole
    is_tracked: bool
    # A pricing page's depth. For other pages a hash of the name, which gives a random order that
    # is the same every day, and the same for a page and its aliases.
    rank: int
    link: LinkType | None  # How the site's navigation links to it.

    def order(self) -> tuple[bool, int, int, str]:
        return not self.is_tracked, self.rank, len(self.url), self.url


@dataclass
class PageGroup:
    role: PageRole
    locale: str
    page_ids: "array[int]" = field(default_factory=lambda: array("q"))
    shortlist: list[CandidatePage] = field(default_factory=list)

    def trim(self, length: int) -> None:
        self.shortlist.sort(key=CandidatePage.order)
        del self.shortlist[length:]


@dataclass(frozen=True)
class GroupedPages:
    groups: list[PageGroup]  # Largest first, with each shortlist in order.
    # The ids of the pages in no group, by reason. None is for those that stay tracked regardless.
    ruled_out: dict[LeftOut | None, "array[int]"]
    linked: list[CandidatePage]  # By the navigation, in its order.

    def with_role(self, role: PageRole) -> list[PageGroup]:
        return [group for group in self.groups if group.role is role]


def group_pages(
    pages: Iterable[tuple[int, str, PageRole]],
    navigation: Mapping[str, LinkType],
    slots: Slots,
    limit: int,
) -> GroupedPages:
    """`pages` gives each page's id, its URL, and the role of the sitemap that lists it."""
    length = 4 * limit + 50
    groups: dict[_Key, PageGroup] = {}
    ruled_out: dict[LeftOut | None, array[int]] = defaultdict(lambda: array("q"))
    links: dict[str, tuple[int, LinkType]] = {}
    for position, (url, link_type) in enumerate(navigation.items()):
        links.setdefault(identity_of(split_url(url)), (position, link_type))
    linked: list[tuple[int, CandidatePage]] = []
    for page_id, url, listed_as in pages:
        if url in slots.decided:
            ruled_out[slots.decided[url]].append(page_id)
            continue
        parts = split_url(url)
        position, link = links.get(identity_of(parts), (0, None))
        role = _role_as_linked(role_of(parts, listed_as), link)
        if role in _RULED_OUT:
            ruled_out[_RULED_OUT[role]].append(page_id)
            continue
        rank = len(parts.folders) if role is PageRole.PRICING else zlib.crc32(parts.name.encode())
        page = CandidatePage(page_id, url, parts, role, url in slots.tracked, rank, link)
        group = _group_for(groups, role, parts)
        group.page_ids.append(page_id)
        group.shortlist.append(page)
        if len(group.shortlist) > 2 * length:
            group.trim(length)
        if link and len(linked) < _MAX_LINKED:
            linked.append((position, page))
    merged = _merge_small_folders(groups)
    for group in merged:
        group.trim(length)
    merged.sort(key=lambda group: -len(group.page_ids))
    linked.sort(key=lambda entry: (entry[0], entry[1].order()))
    return GroupedPages(merged, dict(ruled_out), [page for _, page in linked])


def _role_as_linked(role: PageRole, link: LinkType | None) -> PageRole:
    """A link's text outweighs the page's folder, such as `/docs/` or `/about/`."""
    if link is LinkType.PRICING and role not in _NEVER_PRICING:
        return PageRole.PRICING
    if link is LinkType.MENTIONS_PRICES and role in (PageRole.ARTICLE, PageRole.COMPANY):
        return PageRole.UNKNOWN
    return role


def _group_for(groups: dict[_Key, PageGroup], role: PageRole, parts: PageUrl) -> PageGroup:
    """Only pages of unknown role are split by shape. With too many groups, keys get coarser."""
    key = (role, parts.locale, "", "")
    if role is PageRole.UNKNOWN:
        key = (role, parts.locale, shape_of(parts), parts.folders[0] if parts.folders else "")
        if key not in groups and len(groups) >= _MAX_GROUPS:
            key = (*key[:3], "")
    if key not in groups and len(groups) >= 2 * _MAX_GROUPS:
        key = (role, parts.locale and "other", "", "")
    if key not in groups:
        groups[key] = PageGroup(role, key[1])
    return groups[key]


def _merge_small_folders(groups: dict[_Key, PageGroup]) -> list[PageGroup]:
    shape_sizes: Counter[tuple[PageRole, str, str]] = Counter()
    for key, group in groups.items():
        shape_sizes[key[:3]] += len(group.page_ids)
    merged: dict[_Key, PageGroup] = {}
    for key, group in sorted(groups.items()):
        enough = max(_MIN_FOLDER_PAGES, _MIN_FOLDER_SHARE * shape_sizes[key[:3]])
        merged_key = key if len(group.page_ids) >= enough else (*key[:3], "")
        into = merged.setdefault(merged_key, PageGroup(group.role, group.locale))
        into.page_ids.extend(group.page_ids)
        into.shortlist.extend(group.shortlist)
    return list(merged.values())


def locales_by_preference(
    groups: Iterable[PageGroup], language: str | None, linked: Sequence[str] = ()
) -> list[str]:
    """Ranks the groups' locales, so that only one translation of each page is tracked.

    First comes a locale that is already tracked. Then come those with a fair share of the pages,
    preferring one that is `linked` from the navigation, and then the site's own language. The
    result is never empty.
    """
    sizes: Counter[str] = Counter()
    tracked: set[str] = set()
    for group in groups:
        # One pricing page is as good as several.
        sizes[group.locale] += 1 if group.role is PageRole.PRICING else len(group.page_ids)
        tracked.update(group.locale for page in group.shortlist[:1] if page.is_tracked)
    enough = max(sizes.values(), default=0) / 2
    own = (language or "en").lower()
    favoured = ("", own, own[:2], f"{own[:2]}-{own[:2]}", "en-us", "us-en", "us", "en", "en-gb")

    def preference(locale: str) -> tuple[bool, bool, bool, int, bool, int, str]:
        position = favoured.index(locale) if locale in favoured else len(favoured)
        is_foreign = not locale.startswith(own[:2])
        size = sizes[locale]
        is_small, is_unlinked = size < enough, locale not in linked
        return locale not in tracked, is_small, is_unlinked, position, is_foreign, -size, locale

    return sorted(sizes, key=preference) or [""]
