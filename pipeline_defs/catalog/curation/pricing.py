"""Picks a site's few best pricing pages. Names and links propose them, and the reader judges. Pure.

Comparisons with rivals and cost guides read as plans too. So the search goes from the pages that
the site calls pricing, through those that its navigation offers, to the rest, and ends at the
first step that finds prices.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pipeline_defs.catalog.curation.locales import locales_by_preference
from pipeline_defs.catalog.curation.look import SHOWS_PLANS, Look
from pipeline_defs.catalog.curation.survey import Candidate, Survey
from pipeline_defs.catalog.curation.urls import Role, identity_of
from pipeline_defs.catalog.links import Link

_MAX_NAMED = 8  # A firm may price each of its products on a page of its own.
_MAX_UNNAMED = 3
_MAX_LOCALES = 3
_LOOKS_PER_STEP = 12
_LOOKS_AT_ONCE = 4
_CATEGORIES_OF_A_SHOP = 3
_NOT_THERE = (Look.GONE, Look.ALIAS)
# Under a pricing page's name, even a wall or a page that scripts draw is taken at its word.
_BEARS_OUT_ITS_NAME = (*SHOWS_PLANS, Look.PRODUCT, Look.UNCLEAR)


@dataclass
class Search:
    chosen: list[Candidate] = field(default_factory=list)
    wanted: list[Candidate] = field(default_factory=list)  # To be looked at before it goes on.
    locale: str | None = None  # Of the named pages that were chosen.


def search_pricing(
    survey: Survey, looks: Mapping[int, Look], language: str | None, *, by_name_only: bool
) -> Search:
    search = Search()
    if _search_named(search, survey, looks, language) or by_name_only:
        return search
    unnamed = _distinct([page for page in survey.offered if page.role is not Role.PRICING])
    likeliest = [p for p in unnamed if p.role is Role.HOME or p.link is Link.MENTIONS_PRICES]
    in_doubt: list[Candidate] = []
    for step in (likeliest, [page for page in unnamed if page not in likeliest]):
        pages = step[:_LOOKS_PER_STEP]
        if sum(looks.get(page.id) is Look.LISTING for page in pages) >= _CATEGORIES_OF_A_SHOP:
            return search  # Its amounts are those of goods and of their delivery.
        found = _judge(pages, looks)
        if found.wanted or found.chosen:
            return Search(search.chosen + found.chosen, found.wanted, search.locale)
        in_doubt += [page for page in pages if _may_have_plans(page, looks[page.id])]
    # Its check draws it in a browser, and sends what is still in doubt to review.
    search.chosen += in_doubt[:1]
    return search


def search_unlinked(survey: Survey, looks: Mapping[int, Look], language: str | None) -> Search:
    """The last step. A service's page lies near the root, and articles under longer names."""
    groups = [group for group in survey.groups if group.role is Role.UNKNOWN]
    locale = locales_by_preference(groups, language)[0]
    pages = [page for group in groups if group.locale == locale for page in group.shortlist]
    pages.sort(key=lambda page: (len(page.parts.folders), len(page.url), page.url))
    unseen = [page for page in pages if not page.link][:_LOOKS_PER_STEP]
    seen = [page for page in pages if page.id in looks]
    return _judge(_distinct([*unseen, *seen]), looks)


def _judge(pages: list[Candidate], looks: Mapping[int, Look]) -> Search:
    if wanted := [page for page in pages if page.id not in looks]:
        return Search(wanted=wanted[:_LOOKS_AT_ONCE])
    return Search([page for page in pages if looks[page.id] is Look.PLANS][:_MAX_UNNAMED])


def _may_have_plans(page: Candidate, look: Look) -> bool:
    has_pricing_section = page.role is Role.HOME and page.link is Link.PRICING
    return has_pricing_section or look is Look.POSSIBLE_PLANS


def _search_named(
    search: Search, survey: Survey, looks: Mapping[int, Look], language: str | None
) -> bool:
    """Tries the pages with a pricing page's name, a locale at a time. True if that ends it."""
    groups = [group for group in survey.groups if group.role is Role.PRICING]
    linked = [page for page in survey.offered if page.role is Role.PRICING]
    locales = locales_by_preference(groups, language, linked=[p.parts.locale for p in linked])
    listed = [page for group in groups for page in group.shortlist]
    named = [page for page in (*linked, *listed) if looks.get(page.id) not in _NOT_THERE]
    named = _distinct(named)
    for locale in locales[:_MAX_LOCALES]:
        pages = [page for page in named if page.parts.locale == locale][:_LOOKS_PER_STEP]
        search.wanted = [page for page in pages if page.id not in looks]
        priced = [page for page in pages if looks.get(page.id) in _BEARS_OUT_ITS_NAME]
        # The first is tracked whatever its HTML shows: scripts may fill its prices in, and
        # "contact sales" is an answer too.
        if priced or (pages and not search.chosen):
            search.chosen, search.locale = _distinct([pages[0], *priced])[:_MAX_NAMED], locale
        if priced or search.wanted:
            return True
    return False


def _distinct(pages: Sequence[Candidate]) -> list[Candidate]:
    """One of each page's aliases. Those that are tracked come first, so that the choice holds."""
    by_identity: dict[str, Candidate] = {}
    for page in sorted(pages, key=lambda page: not page.is_tracked):
        by_identity.setdefault(identity_of(page.parts), page)
    return list(by_identity.values())
