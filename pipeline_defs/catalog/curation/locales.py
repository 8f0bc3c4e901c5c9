"""Ranks a site's locales, so that one translation of each page is tracked. Pure."""

from collections import Counter
from collections.abc import Iterable, Sequence

from pipeline_defs.catalog.curation.survey import Group
from pipeline_defs.catalog.curation.urls import Role


def locales_by_preference(
    groups: Iterable[Group], language: str | None, linked: Sequence[str] = ()
) -> list[str]:
    """The one that is tracked, then those with a fair share of the pages, the site's own first.

    `linked` holds the locales that the navigation leads to. The result is never empty.
    """
    sizes: Counter[str] = Counter()
    tracked: set[str] = set()
    for group in groups:
        # One pricing page is as good as several.
        sizes[group.locale] += 1 if group.role is Role.PRICING else len(group.page_ids)
        tracked.update(group.locale for page in group.shortlist[:1] if page.is_tracked)
    enough = max(sizes.values(), default=0) / 2
    own = (language or "en").lower()
    favoured = ("", own, own[:2], f"{own[:2]}-{own[:2]}", "en-us", "us-en", "us", "en", "en-gb")

    def preference(locale: str) -> tuple[bool, bool, bool, int, bool, int, str]:
        place = favoured.index(locale) if locale in favoured else len(favoured)
        is_foreign = not locale.startswith(own[:2])
        size = sizes[locale]
        is_small, is_unlinked = size < enough, locale not in linked
        return locale not in tracked, is_small, is_unlinked, place, is_foreign, -size, locale

    return sorted(sizes, key=preference) or [""]
