"""Chooses the pages to track, and gives a reason for each page that is left out.

Pricing pages come first, then pages that are already tracked, so that the choice is stable from day
to day, and then products. Nothing is fetched here: where URLs are not enough, the choice names
pages to sample, and the caller chooses again once it has fetched them.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from enum import Enum, auto

from pipeline_defs.catalog.curation.groups import (
    CandidatePage,
    GroupedPages,
    PageGroup,
    locales_by_preference,
)
from pipeline_defs.catalog.curation.items import Slots
from pipeline_defs.catalog.curation.pricing import (
    PricingSearch,
    Samples,
    search_pricing,
    search_unlinked,
)
from pipeline_defs.catalog.page_types import SHOWS_PLANS, PageType
from pipeline_defs.catalog.pages import LeftOut
from pipeline_defs.catalog.site import Website
from pipeline_defs.catalog.urls import PageRole, PageUrl, identity_of, role_of, split_url, url_role
from pipeline_defs.db.tables.catalog import ItemKind

_SMALL_SITE_PAGES = 30  # So few that every one can be sampled.
_MAX_GROUPS_WITHOUT_PRODUCTS = 8
_THOROUGH_GROUPS = 2
_SAMPLES_AT_ONCE = 16
_BROCHURE_SAMPLES = 3
_FIRST_SAMPLES = 4
_SHORT_NAME_SAMPLES = 5
_THOROUGH_SAMPLES = 15
_PLATFORMS_THAT_REPEAT_NAMES = ("magento", "prestashop")  # Under each of a product's categories.
_NO_EVIDENCE = (PageType.GONE, PageType.DISALLOWED, *SHOWS_PLANS)  # For or against products.
# A page that is left out for one of these reasons may come back under another URL.
_MAY_HAVE_MOVED = (LeftOut.GONE, LeftOut.NO_LONGER_LISTED, LeftOut.ALIAS)
_LEFT_OUT_BY_TYPE: dict[PageType | None, LeftOut] = {
    PageType.LISTING: LeftOut.CATEGORY,
    PageType.ARTICLE: LeftOut.ARTICLE,
    PageType.NO_OFFER: LeftOut.NO_OFFER,
    PageType.ALIAS: LeftOut.ALIAS,
    PageType.GONE: LeftOut.GONE,
    PageType.DISALLOWED: LeftOut.DISALLOWED,
}


class _Products(Enum):
    """How many of a group's pages are products, judging by its samples."""

    ALL = auto()  # They are tracked without sampling the rest.
    SOME = auto()  # Each page must be sampled.
    NONE = auto()


class Choice:
    """One choice of a site's pages, made on construction from the samples so far.

    `limit` is the site's number of slots, and `allows` applies its robots.txt to a URL.
    """

    def __init__(
        self,
        site: Website,
        pages: GroupedPages,
        slots: Slots,
        samples: Samples,
        limit: int,
        allows: Callable[[str], bool],
    ) -> None:
        self.to_sample: list[CandidatePage] = []  # Sampling these could change the choice.
        self._chosen: dict[int, tuple[str, ItemKind]] = {}
        self._reasons: dict[int, LeftOut] = {}  # By page id. They override the groups' reasons.
        self._group_reasons: list[tuple[PageGroup, LeftOut]] = []
        self._disallowed: list[CandidatePage] = []
        self._site = site
        self._pages = pages
        self._samples = samples
        self._limit = max(0, limit - slots.taken)
        self._allows = allows
        self._root_names = {
            page.parts.name
            for group in pages.groups
            for page in group.shortlist
            if not page.parts.folders and page.parts.extension == "html"
        }
        # No alias of a page that is already decided on may be chosen.
        decided = (url for url, reason in slots.decided.items() if reason not in _MAY_HAVE_MOVED)
        self._identities = {self._identity(split_url(url)) for url in decided}
        kept = (url for url, reason in slots.decided.items() if reason is None)
        self._choose(keeps_pricing=any(url_role(url) is PageRole.PRICING for url in kept))

    @property
    def items(self) -> dict[str, ItemKind]:
        """The chosen URLs, pricing pages first."""
        return dict(sorted(self._chosen.values(), key=lambda each: each[1] is ItemKind.PRODUCT))

    @property
    def is_all_disallowed(self) -> bool:
        """Whether nothing was chosen, and robots.txt forbids pages that might have been."""
        return not self._chosen and LeftOut.DISALLOWED in self._reasons.values()

    def page_ids_by_reason(self) -> dict[LeftOut | None, list[int]]:
        """Every page of the site. Those that are tracked have the reason None."""
        own: dict[int, LeftOut | None] = {**self._reasons, **dict.fromkeys(self._chosen)}
        by_reason: dict[LeftOut | None, list[int]] = defaultdict(list)
        for reason, page_ids in self._pages.ruled_out.items():
            by_reason[reason].extend(page_ids)
        for group, reason in self._group_reasons:
            by_reason[reason].extend(each for each in group.page_ids if each not in own)
        for page_id, reason in own.items():
            by_reason[reason].append(page_id)
        return by_reason

    def _choose(self, *, keeps_pricing: bool) -> None:
        products = self._in_one_locale(PageRole.PRODUCT)
        likely = self._in_one_locale(PageRole.LIKELY_PRODUCT, like=products)
        unknown = self._in_one_locale(PageRole.UNKNOWN, like=products or likely)
        homes = self._in_one_locale(PageRole.HOME)
        is_shop = bool(products) or _size(likely) > _SMALL_SITE_PAGES
        self._take_pricing(by_name_only=is_shop or keeps_pricing)
        has_pricing = self._has(ItemKind.PRICING) or keeps_pricing
        for page in _shortlisted([*products, *likely, *unknown, *homes]):
            if page.is_tracked:
                self._take(page, is_pricing=self._samples.get(page.id) in SHOWS_PLANS)
        self._take_all(products)
        if has_pricing and not products:
            likely = [group for group in likely if self._is_more_than_brochure(group)]
        self._take_all(likely)
        if products:
            self._leave_out(unknown, LeftOut.NOT_IN_PRODUCT_SITEMAP)
        else:
            self._take_by_samples(unknown, is_last_resort=not (has_pricing or likely))
        self._leave_out(homes, LeftOut.HOME_PAGE)
        if not (self._chosen or self.to_sample or has_pricing):
            self._take_home_with_offer(homes)
        if not (self._has(ItemKind.PRODUCT) or self.to_sample or has_pricing):
            self._take_found(search_unlinked(self._pages, self._samples, self._site.language))
        # Disallowed pages get only spare slots. Their checks then tell the user about robots.txt.
        for page in self._disallowed:
            if self._room() and self._identity(page.parts) not in self._identities:
                self._add(page, is_pricing=page.role is PageRole.PRICING)

    def _in_one_locale(self, role: PageRole, like: Iterable[PageGroup] = ()) -> list[PageGroup]:
        """The role's groups in the locale that is best for `like`, or else for themselves."""
        groups = self._pages.with_role(role)
        locale = locales_by_preference(like or groups, self._site.language)[0]
        self._leave_out([group for group in groups if group.locale != locale], LeftOut.OTHER_LOCALE)
        return [group for group in groups if group.locale == locale]

    def _take_pricing(self, *, by_name_only: bool) -> None:
        language = self._site.language
        search = search_pricing(self._pages, self._samples, language, by_name_only=by_name_only)
        groups = self._pages.with_role(PageRole.PRICING)
        for page in _shortlisted(groups):
            if page.is_tracked:
                self._take(page, is_pricing=True)
        self._take_found(search)
        for group in groups:
            is_translation = search.locale not in (None, group.locale)
            self._leave_out([group], LeftOut.OTHER_LOCALE if is_translation else LeftOut.OVER_LIMIT)
            for page in group.shortlist:
                reason = _LEFT_OUT_BY_TYPE.get(self._samples.get(page.id))
                if reason and page.id not in self._chosen:
                    self._reasons.setdefault(page.id, reason)

    def _take_found(self, search: PricingSearch) -> None:
        for page in search.chosen:
            self._reasons.pop(page.id, None)
            self._take(page, is_pricing=True)
        # These are sampled even when every slot is taken, since a pricing page displaces a product.
        self.to_sample.extend(search.to_sample if self._limit else ())

    def _is_more_than_brochure(self, group: PageGroup) -> bool:
        """Software companies describe products under `/products/`, and price them elsewhere."""
        for page in group.shortlist[:_BROCHURE_SAMPLES]:
            page_type = self._samples.get(page.id)
            if page.is_tracked or page_type in (PageType.PRODUCT, PageType.UNCLEAR):
                return True
            if page_type is None:
                self._sample([page])
                self._leave_out([group], LeftOut.NOT_SAMPLED)
                return False
        self._leave_out([group], LeftOut.NO_PRODUCTS_OF_THIS_SHAPE)
        return False

    def _take_all(self, groups: list[PageGroup]) -> None:
        self._leave_out(groups, LeftOut.OVER_LIMIT)
        for page in _shortlisted(groups):
            self._take(page)

    def _take_by_samples(self, groups: list[PageGroup], *, is_last_resort: bool) -> None:
        """Takes products from groups whose URLs do not show what they are."""
        is_small = _size(groups) <= _SMALL_SITE_PAGES
        misses = 0
        # The top level comes first: a product's own URL is shorter than those under its categories.
        for group in sorted(groups, key=lambda group: bool(group.shortlist[0].parts.folders)):
            products = None
            if self._room() and not self.to_sample and misses < _MAX_GROUPS_WITHOUT_PRODUCTS:
                thorough = is_last_resort and not self._chosen and misses < _THOROUGH_GROUPS
                products = self._estimate(group, is_last_resort=is_last_resort, thorough=thorough)
            if products is _Products.NONE:
                misses += not is_small
                self._take_each(group, products, sample_all=is_small)
                self._leave_out([group], LeftOut.NO_PRODUCTS_OF_THIS_SHAPE)
                continue
            if products:
                self._take_each(group, products, sample_all=products is _Products.SOME)
            self._leave_out([group], LeftOut.NOT_SAMPLED if self._room() else LeftOut.OVER_LIMIT)

    def _estimate(
        self, group: PageGroup, *, is_last_resort: bool, thorough: bool
    ) -> _Products | None:
        """How many of the group's pages are products, or None until more have been sampled.

        Products have long names and categories short ones. So sampling the extremes finds a
        category among hundreds of products, which a random sample would miss. As a last resort,
        unclear pages count as products: they may be built by scripts, or refused to robots. A
        `thorough` search is long enough to find products that are a minority among articles.
        """
        by_rank = sorted(group.shortlist, key=lambda page: (page.rank, page.url))
        by_length = sorted(by_rank, key=lambda page: len(page.parts.name))
        seen = Counter(self._samples[page.id] for page in by_rank if page.id in self._samples)
        evidence = seen.total() - sum(seen[page_type] for page_type in _NO_EVIDENCE)
        products, unclear = seen[PageType.PRODUCT], seen[PageType.UNCLEAR]
        has_products = products or (is_last_resort and 2 * unclear > evidence)
        if has_products and evidence > products + unclear:
            return _Products.SOME
        wanted = [by_length[-1], *by_rank[:_FIRST_SAMPLES]]
        if has_products:
            wanted += by_length[:_SHORT_NAME_SAMPLES]
        elif thorough and all(page.id in self._samples for page in wanted):
            wanted = by_rank[:_THOROUGH_SAMPLES]
        if unsampled := [page for page in wanted if page.id not in self._samples]:
            self._sample(unsampled)
            return None
        return _Products.ALL if has_products else _Products.NONE

    def _take_each(self, group: PageGroup, products: _Products, *, sample_all: bool) -> None:
        is_mixed = products is _Products.SOME
        for page in group.shortlist:
            page_type = self._samples.get(page.id)
            if page.id in self._chosen:
                continue
            if page_type in _LEFT_OUT_BY_TYPE:
                self._reasons[page.id] = _LEFT_OUT_BY_TYPE[page_type]
            elif self._identity(page.parts) in self._identities:
                self._reasons[page.id] = LeftOut.ALIAS
            elif page_type is None and sample_all:
                self._sample([page])
            elif is_mixed and page_type is not PageType.PRODUCT and self._has(ItemKind.PRICING):
                # Beside a pricing page, these are landing pages and comparisons with competitors.
                self._reasons[page.id] = LeftOut.NO_OFFER
            elif products is not _Products.NONE:
                self._take(page, is_pricing=page_type in SHOWS_PLANS)

    def _take_home_with_offer(self, homes: list[PageGroup]) -> None:
        """Some shops sell a single product, on their home page."""
        for page in _shortlisted(homes)[:1]:
            if page.id not in self._samples:
                self._sample([page])
            elif self._samples[page.id] is PageType.PRODUCT:
                self._take(page)

    def _take(self, page: CandidatePage, *, is_pricing: bool = False) -> None:
        """Chooses the page, or records why it cannot be chosen."""
        if page.id in self._chosen or page.id in self._reasons:
            return
        if self._identity(page.parts) in self._identities:
            self._reasons[page.id] = LeftOut.ALIAS
        elif not self._room():
            self._reasons[page.id] = LeftOut.OVER_LIMIT
        elif self._allows(page.url):
            self._add(page, is_pricing=is_pricing)
        else:
            self._reasons[page.id] = LeftOut.DISALLOWED
            if page.role is not PageRole.UNKNOWN:
                self._disallowed.append(page)

    def _add(self, page: CandidatePage, *, is_pricing: bool) -> None:
        self._chosen[page.id] = page.url, ItemKind.PRICING if is_pricing else ItemKind.PRODUCT
        self._identities.add(self._identity(page.parts))
        self._reasons.pop(page.id, None)

    def _sample(self, pages: Iterable[CandidatePage]) -> None:
        if self._room():
            self.to_sample = list(dict.fromkeys([*self.to_sample, *pages]))[:_SAMPLES_AT_ONCE]

    def _leave_out(self, groups: list[PageGroup], reason: LeftOut) -> None:
        """Sets the default reason for those of the groups' pages that are not chosen."""
        self._group_reasons.extend((group, reason) for group in groups)

    def _identity(self, parts: PageUrl) -> str:
        platform = (self._site.platform or "").lower()
        repeats = platform in _PLATFORMS_THAT_REPEAT_NAMES or parts.name in self._root_names
        is_flat = repeats and role_of(parts) is not PageRole.PRICING
        return identity_of(parts, flat=is_flat, numbered=platform == "prestashop")

    def _has(self, kind: ItemKind) -> bool:
        return any(each is kind for _, each in self._chosen.values())

    def _room(self) -> int:
        return self._limit - len(self._chosen)


def _size(groups: list[PageGroup]) -> int:
    return sum(len(group.page_ids) for group in groups)


def _shortlisted(groups: list[PageGroup]) -> list[CandidatePage]:
    return sorted((page for group in groups for page in group.shortlist), key=CandidatePage.order)
