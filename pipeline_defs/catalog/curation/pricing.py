"""Finds a site's few best pricing pages. URLs and links propose them, and samples confirm them.

Comparisons with competitors and cost guides also read as plans. So the search starts with the
pages that the site names as pricing, goes on to those that its navigation links to and then the
rest, and stops once it has found prices.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pipeline_defs.catalog.curation.groups import CandidatePage, GroupedPages, locales_by_preference
from pipeline_defs.catalog.page_types import SHOWS_PRICES, PageType
from pipeline_defs.catalog.site import LinkType
from pipeline_defs.catalog.urls import PageRole, identity_of
from pipeline_defs.extraction.lexicon import words

Samples = Mapping[int, PageType]  # By page id.

_MAX_NAMED = 8  # A company may price each of its products on a page of its own.
_MAX_UNNAMED = 3
_SAMPLES_PER_STEP = 12
_SAMPLES_AT_ONCE = 4
_MIN_CATEGORIES_OF_A_SHOP = 3
_ABSENT = (PageType.GONE, PageType.ALIAS)


@dataclass(frozen=True)
class PricingSearch:
    chosen: list[CandidatePage] = field(default_factory=list)
    to_sample: list[CandidatePage] = field(default_factory=list)  # Before the search can go on.
    locale: str | None = None  # Of the named pages that were chosen.


def search_pricing(
    pages: GroupedPages, samples: Samples, language: str | None, *, by_name_only: bool
) -> PricingSearch:
    """Searches the pages named as pricing and, if they show no prices, the other linked pages."""
    named = _search_named(pages, samples, language)
    types = {samples.get(page.id) for page in named.chosen}
    if by_name_only or named.to_sample or types.intersection(SHOWS_PRICES):
        return named
    others = _distinct([page for page in pages.linked if page.role is not PageRole.PRICING])
    if PageType.UNCLEAR in types:
        # Scripts probably draw its prices. In case they do not, the home page often repeats them.
        others = [page for page in others if page.role is PageRole.HOME]
    linked = _search_linked(others, samples)
    return PricingSearch(named.chosen + linked.chosen, linked.to_sample, named.locale)


def search_unlinked(pages: GroupedPages, samples: Samples, language: str | None) -> PricingSearch:
    """The last resort. It tries short URLs, since articles have longer ones than services."""
    groups = pages.with_role(PageRole.UNKNOWN)
    locale = locales_by_preference(groups, language)[0]
    unknown = [page for group in groups if group.locale == locale for page in group.shortlist]
    unknown.sort(key=lambda page: (len(page.parts.folders), len(page.url), page.url))
    unlinked = [page for page in unknown if not page.link][:_SAMPLES_PER_STEP]
    sampled = [page for page in unknown if page.id in samples]
    return _with_plans(_distinct([*unlinked, *sampled]), samples)


def _with_plans(pages: list[CandidatePage], samples: Samples) -> PricingSearch:
    if unsampled := [page for page in pages if page.id not in samples]:
        return PricingSearch(to_sample=unsampled[:_SAMPLES_AT_ONCE])
    with_plans = [page for page in pages if samples[page.id] is PageType.PLANS]
    return PricingSearch(with_plans[:_MAX_UNNAMED])


def _search_named(pages: GroupedPages, samples: Samples, language: str | None) -> PricingSearch:
    """Searches the pages that are named as pricing, in the best locale that has one."""
    groups = pages.with_role(PageRole.PRICING)
    linked = [page for page in pages.linked if page.role is PageRole.PRICING]
    listed = [page for group in groups for page in group.shortlist]
    named = _distinct([page for page in (*linked, *listed) if samples.get(page.id) not in _ABSENT])
    may_show_prices = (*SHOWS_PRICES, PageType.UNCLEAR)
    for locale in locales_by_preference(groups, language, [page.parts.locale for page in linked]):
        if local := [page for page in named if page.parts.locale == locale][:_SAMPLES_PER_STEP]:
            priced = [page for page in local if samples.get(page.id) in may_show_prices]
            # The first is tracked whatever its HTML shows: scripts may fill its prices in, and
            # "contact sales" is an answer too.
            chosen = _distinct([local[0], *priced])[:_MAX_NAMED]
            return PricingSearch(chosen, [page for page in local if page.id not in samples], locale)
    return PricingSearch()


def _search_linked(linked: list[CandidatePage], samples: Samples) -> PricingSearch:
    """Searches the home page and its menu, and then the pages that its text links to."""
    in_text = [page for page in linked if page.link is LinkType.OTHER]
    doubtful: list[CandidatePage] = []
    for step in ([page for page in linked if page not in in_text], in_text):
        pages = step[:_SAMPLES_PER_STEP]
        categories = sum(samples.get(page.id) is PageType.LISTING for page in pages)
        if categories >= _MIN_CATEGORIES_OF_A_SHOP:
            return PricingSearch()  # A shop's amounts are for goods and delivery, not for plans.
        found = _with_plans(pages, samples)
        if found.to_sample:
            return found
        doubtful += [page for page in pages if _may_have_plans(page, samples[page.id])]
        if found.chosen:
            break
    # A doubtful page's check renders it in a browser, and sends it to review if doubt remains.
    return PricingSearch(_distinct([*found.chosen, *doubtful[:1]]))


def _may_have_plans(page: CandidatePage, page_type: PageType) -> bool:
    if page.role is PageRole.HOME and page.link is LinkType.PRICING:
        return page_type is not PageType.PLANS
    is_article = words("plans.article").search(page.parts.name)
    return page_type is PageType.POSSIBLE_PLANS and not is_article


def _distinct(pages: Sequence[CandidatePage]) -> list[CandidatePage]:
    """One alias of each page. Tracked pages come first, so that the choice is stable."""
    by_identity: dict[str, CandidatePage] = {}
    for page in sorted(pages, key=lambda page: not page.is_tracked):
        by_identity.setdefault(identity_of(page.parts), page)
    return list(by_identity.values())
