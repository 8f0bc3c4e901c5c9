"""From a survey to the pages to track, and the reason for each one left out. Pure."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

from pipeline_defs.catalog.curation.locales import locales_by_preference
from pipeline_defs.catalog.curation.look import SHOWS_PLANS, Look
from pipeline_defs.catalog.curation.pricing import Search, search_pricing, search_unlinked
from pipeline_defs.catalog.curation.shapes import Shape, judge_shape
from pipeline_defs.catalog.curation.survey import Candidate, Group, Reason, Survey
from pipeline_defs.catalog.curation.urls import PageUrl, Role, identity_of, role_of, split_url

_SMALL_SITE_PAGES = 30  # So few that each can have a look of its own.
_MAX_BARREN_SHAPES = 8
_PERSISTENT_SHAPES = 2
_BROCHURE_PROBES = 3
_LOOKS_AT_ONCE = 16
_PLATFORMS_THAT_REPEAT_NAMES = ("magento", "prestashop")  # Under each of a product's categories.
_LEFT_OUT_BY_LOOK = {
    Look.LISTING: Reason.CATEGORY,
    Look.ARTICLE: Reason.ARTICLE,
    Look.NO_OFFER: Reason.NO_OFFER,
    Look.ALIAS: Reason.ALIAS,
    Look.GONE: Reason.GONE,
    Look.DISALLOWED: Reason.DISALLOWED,
}


@dataclass(frozen=True)
class Policy:
    limit: int
    language: str | None = None  # The home page's.
    platform: str | None = None
    settled: Collection[str] = ()  # URLs decided on elsewhere, whose aliases are not chosen either.
    has_pricing_page: bool = False  # Among the settled, as when a person pinned it.
    allows: Callable[[str], bool] = lambda _: True


@dataclass(frozen=True)
class Choice:
    pricing: list[Candidate]
    products: list[Candidate]
    reasons: dict[int, Reason]  # By page id. Any other page not chosen has its group's.
    group_reasons: list[tuple[Group, Reason]]
    wanted: list[Candidate]  # A look at these could change the choice.


def choose(survey: Survey, looks: Mapping[int, Look], policy: Policy) -> Choice:
    """Pricing pages first; then pages already tracked, so that the choice holds from day to day."""
    return _Chooser(survey, looks, policy).choose()


class _Chooser:
    def __init__(self, survey: Survey, looks: Mapping[int, Look], policy: Policy) -> None:
        self._survey = survey
        self._looks = looks
        self._policy = policy
        self._choice = Choice([], [], {}, [], [])
        self._chosen: set[int] = set()
        self._disallowed: list[Candidate] = []
        self._root_names = {
            page.parts.name
            for group in survey.groups
            for page in group.shortlist
            if not page.parts.folders and page.parts.ending == "html"
        }
        self._identities = {self._identity(split_url(url)) for url in policy.settled}

    def choose(self) -> Choice:
        named = self._in_one_locale(Role.PRODUCT)
        likely = self._in_one_locale(Role.LIKELY_PRODUCT, like=named)
        unknown = self._in_one_locale(Role.UNKNOWN, like=named or likely)
        homes = self._in_one_locale(Role.HOME)
        is_shop = bool(named) or _size(likely) > _SMALL_SITE_PAGES
        self._take_pricing(by_name_only=is_shop or self._policy.has_pricing_page)
        pricing = bool(self._choice.pricing) or self._policy.has_pricing_page
        for page in _pages([*named, *likely, *unknown, *homes]):
            if page.is_tracked:
                self._take(page, is_pricing=self._looks.get(page.id) in SHOWS_PLANS)
        self._take_all(named)
        if pricing and not named:
            likely = [group for group in likely if self._is_more_than_brochure(group)]
        self._take_all(likely)
        if named:
            self._explain(unknown, Reason.NOT_IN_PRODUCT_SITEMAP)
        else:
            self._take_by_shape(unknown, is_last_hope=not (pricing or likely))
        self._explain(homes, Reason.HOME_PAGE)
        if not (self._chosen or self._choice.wanted or pricing):
            self._take_home_with_offer(homes)
        if not (self._choice.products or self._choice.wanted or pricing):
            self._take_found(search_unlinked(self._survey, self._looks, self._policy.language))
        # These take only places that nothing else wants, and their checks then tell the user.
        for page in self._disallowed:
            if self._room() and self._identity(page.parts) not in self._identities:
                self._add(page, is_pricing=page.role is Role.PRICING)
        return self._choice

    def _take_pricing(self, *, by_name_only: bool) -> None:
        language = self._policy.language
        search = search_pricing(self._survey, self._looks, language, by_name_only=by_name_only)
        groups = [group for group in self._survey.groups if group.role is Role.PRICING]
        for page in _pages(groups):
            if page.is_tracked:
                self._take(page, is_pricing=True)
        self._take_found(search)
        for group in groups:
            is_translation = search.locale not in (None, group.locale)
            self._explain([group], Reason.OTHER_LOCALE if is_translation else Reason.OVER_LIMIT)
            for page in group.shortlist:
                reason = _LEFT_OUT_BY_LOOK.get(self._looks.get(page.id, Look.UNCLEAR))
                if reason and page.id not in self._chosen:
                    self._choice.reasons.setdefault(page.id, reason)

    def _take_found(self, search: Search) -> None:
        for page in search.chosen:
            self._choice.reasons.pop(page.id, None)
            self._take(page, is_pricing=True)
        # Unlike other looks, these are wanted on a full site too, to take a product's place.
        self._choice.wanted.extend(search.wanted if self._policy.limit else ())

    def _in_one_locale(self, role: Role, like: list[Group] | None = None) -> list[Group]:
        groups = [group for group in self._survey.groups if group.role is role]
        locale = locales_by_preference(like or groups, self._policy.language)[0]
        self._explain([group for group in groups if group.locale != locale], Reason.OTHER_LOCALE)
        return [group for group in groups if group.locale == locale]

    def _is_more_than_brochure(self, group: Group) -> bool:
        """Software firms describe their products under `/products/`, and price them elsewhere."""
        probes = group.shortlist[:_BROCHURE_PROBES]
        for page in probes:
            look = self._looks.get(page.id)
            if page.is_tracked or look in (Look.PRODUCT, Look.UNCLEAR):
                return True
            if look is None:
                self._want([page])
                self._explain([group], Reason.NOT_LOOKED_AT)
                return False
        self._explain([group], Reason.NO_PRODUCTS_OF_THIS_SHAPE)
        return False

    def _take_all(self, groups: list[Group]) -> None:
        self._explain(groups, Reason.OVER_LIMIT)
        for page in _pages(groups):
            self._take(page)

    def _take_by_shape(self, groups: list[Group], *, is_last_hope: bool) -> None:
        is_small = _size(groups) <= _SMALL_SITE_PAGES
        barren = 0
        # Shallow first: a product's own URL is shorter than those under its categories.
        for group in sorted(groups, key=lambda group: not self._is_root(group)):
            if self._room() <= 0 or self._choice.wanted or barren >= _MAX_BARREN_SHAPES:
                self._explain([group], Reason.NOT_LOOKED_AT if self._room() else Reason.OVER_LIMIT)
                continue
            persists = is_last_hope and not self._chosen and barren < _PERSISTENT_SHAPES
            judged = judge_shape(group, self._looks, is_last_hope=is_last_hope, persists=persists)
            self._want(judged.wanted)
            if judged.shape is None:
                self._explain([group], Reason.NOT_LOOKED_AT)
            elif judged.shape is Shape.OTHER:
                barren += not is_small
                self._explain([group], Reason.NO_PRODUCTS_OF_THIS_SHAPE)
                self._take_each(group, judged.shape, looks_at_all=is_small)
            else:
                self._take_each(group, judged.shape, looks_at_all=judged.shape is Shape.MIXED)
                self._explain([group], Reason.NOT_LOOKED_AT if self._room() else Reason.OVER_LIMIT)

    def _take_each(self, group: Group, shape: Shape, *, looks_at_all: bool) -> None:
        for page in group.shortlist:
            look = self._looks.get(page.id)
            if page.id in self._chosen:
                continue
            if look in _LEFT_OUT_BY_LOOK:
                self._choice.reasons[page.id] = _LEFT_OUT_BY_LOOK[look]
            elif self._identity(page.parts) in self._identities:
                self._choice.reasons[page.id] = Reason.ALIAS
            elif look is None and looks_at_all:
                self._want([page])
            elif shape is Shape.MIXED and look is not Look.PRODUCT and self._choice.pricing:
                # Beside a pricing page, these are landing pages and comparisons with rivals.
                self._choice.reasons[page.id] = Reason.NO_OFFER
            elif shape is not Shape.OTHER:
                self._take(page, is_pricing=look in SHOWS_PLANS)

    def _take_home_with_offer(self, homes: list[Group]) -> None:
        """Some shops sell one thing."""
        for page in _pages(homes)[:1]:
            look = self._looks.get(page.id)
            if look is None:
                self._want([page])
            elif look is Look.PRODUCT:
                self._take(page)

    def _take(self, page: Candidate, *, is_pricing: bool = False) -> None:
        if page.id in self._chosen or page.id in self._choice.reasons:
            return
        identity = self._identity(page.parts)
        if identity in self._identities:
            self._choice.reasons[page.id] = Reason.ALIAS
        elif self._room() <= 0:
            self._choice.reasons[page.id] = Reason.OVER_LIMIT
        elif self._policy.allows(page.url):
            self._add(page, is_pricing=is_pricing)
        else:
            self._choice.reasons[page.id] = Reason.DISALLOWED
            if page.role is not Role.UNKNOWN:
                self._disallowed.append(page)

    def _add(self, page: Candidate, *, is_pricing: bool) -> None:
        self._chosen.add(page.id)
        self._identities.add(self._identity(page.parts))
        self._choice.reasons.pop(page.id, None)
        (self._choice.pricing if is_pricing else self._choice.products).append(page)

    def _want(self, pages: Iterable[Candidate]) -> None:
        if self._room() > 0:
            self._choice.wanted.extend(page for page in pages if page not in self._choice.wanted)
            del self._choice.wanted[_LOOKS_AT_ONCE:]

    def _explain(self, groups: list[Group], reason: Reason) -> None:
        self._choice.group_reasons.extend((group, reason) for group in groups)

    def _identity(self, parts: PageUrl) -> str:
        platform = (self._policy.platform or "").lower()
        repeats = platform in _PLATFORMS_THAT_REPEAT_NAMES or parts.name in self._root_names
        is_flat = repeats and role_of(parts) is not Role.PRICING
        return identity_of(parts, flat=is_flat, numbered=platform == "prestashop")

    def _is_root(self, group: Group) -> bool:
        return not group.shortlist[0].parts.folders

    def _room(self) -> int:
        return max(0, self._policy.limit - len(self._chosen))


def _size(groups: list[Group]) -> int:
    return sum(len(group.page_ids) for group in groups)


def _pages(groups: list[Group]) -> list[Candidate]:
    return sorted((page for group in groups for page in group.shortlist), key=Candidate.order)
