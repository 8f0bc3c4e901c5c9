"""Picks a site's few best pricing pages. Names and links propose them, and the reader judges. Pure.

Comparisons with rivals and cost guides read as plans too. So the search goes from the pages that
the site calls pricing, through those that its navigation offers, to the rest, and ends once it
has found prices.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pipeline_defs.catalog.curation.locales import locales_by_preference
from pipeline_defs.catalog.curation.look import SHOWS_PLANS, Look
from pipeline_defs.catalog.curation.survey import Candidate, Survey
from pipeline_defs.catalog.curation.urls import Role, identity_of
from pipeline_defs.catalog.links import Link
from pipeline_defs.extraction.lexicon import words

_MAX_NAMED = 8  # A firm may price each of its products on a page of its own.
_MAX_UNNAMED = 3
_LOOKS_PER_STEP = 12
_LOOKS_AT_ONCE = 4
_CATEGORIES_OF_A_SHOP = 3
_NOT_THERE = (Look.GONE, Look.ALIAS)
_SHOWS_PRICES = (*SHOWS_PLANS, Look.PRODUCT)


@dataclass
class Search:
    chosen: list[Candidate] = field(default_factory=list)
    wanted: list[Candidate] = field(default_factory=list)  # To be looked at before it goes on.
    locale: str | None = None  # Of the named pages that were chosen.


def search_pricing(
    survey: Survey, looks: Mapping[int, Look], language: str | None, *, by_name_only: bool
) -> Search:
    named = _search_named(survey, looks, language)
    seen = {looks.get(page.id) for page in named.chosen}
    if by_name_only or named.wanted or seen.intersection(_SHOWS_PRICES):
        return named
    pages = _distinct([page for page in survey.offered if page.role is not Role.PRICING])
    if Look.UNCLEAR in seen:
        # Scripts probably draw its prices. In case they do not, the home page often repeats them.
        pages = [page for page in pages if page.role is Role.HOME]
    offered = _search_offered(pages, looks)
    return Search(named.chosen + offered.chosen, offered.wanted, named.locale)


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


def _search_named(survey: Survey, looks: Mapping[int, Look], language: str | None) -> Search:
    """Among the pages with a pricing page's name, in the best locale that has one."""
    groups = [group for group in survey.groups if group.role is Role.PRICING]
    linked = [page for page in survey.offered if page.role is Role.PRICING]
    listed = [page for group in groups for page in group.shortlist]
    named = _distinct([page for page in (*linked, *listed) if looks.get(page.id) not in _NOT_THERE])
    for locale in locales_by_preference(groups, language, [page.parts.locale for page in linked]):
        if pages := [page for page in named if page.parts.locale == locale][:_LOOKS_PER_STEP]:
            priced = [
                page for page in pages if looks.get(page.id) in (*_SHOWS_PRICES, Look.UNCLEAR)
            ]
            # The first is tracked whatever its HTML shows: scripts may fill its prices in, and
            # "contact sales" is an answer too.
            chosen = _distinct([pages[0], *priced])[:_MAX_NAMED]
            return Search(chosen, [page for page in pages if page.id not in looks], locale)
    return Search()


def _search_offered(offered: list[Candidate], looks: Mapping[int, Look]) -> Search:
    """The home page and its menu, and then the other pages that it links to."""
    in_text = [page for page in offered if page.link is Link.OTHER]
    in_doubt: list[Candidate] = []
    for step in ([page for page in offered if page not in in_text], in_text):
        pages = step[:_LOOKS_PER_STEP]
        if sum(looks.get(page.id) is Look.LISTING for page in pages) >= _CATEGORIES_OF_A_SHOP:
            return Search()  # Its amounts are those of goods and of their delivery.
        found = _judge(pages, looks)
        if found.wanted:
            return found
        in_doubt += [page for page in pages if _may_have_plans(page, looks[page.id])]
        if found.chosen:
            break
    # Its check draws it in a browser, and sends what is still in doubt to review.
    return Search(_distinct([*found.chosen, *in_doubt[:1]]))


def _may_have_plans(page: Candidate, look: Look) -> bool:
    if page.role is Role.HOME and page.link is Link.PRICING:
        return look is not Look.PLANS
    return look is Look.POSSIBLE_PLANS and not words("plans.article").search(page.parts.name)


def _distinct(pages: Sequence[Candidate]) -> list[Candidate]:
    """One of each page's aliases. Those that are tracked come first, so that the choice holds."""
    by_identity: dict[str, Candidate] = {}
    for page in sorted(pages, key=lambda page: not page.is_tracked):
        by_identity.setdefault(identity_of(page.parts), page)
    return list(by_identity.values())
