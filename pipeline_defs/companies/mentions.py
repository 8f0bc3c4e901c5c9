"""What a link and its row say about a company, and which known company that is. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from pipeline_defs.companies.names import (
    MAX_NAME_LENGTH,
    are_different_pages,
    name_from_slug,
    name_key,
)
from pipeline_defs.links.sites import site_of, website_url


class NameRank(IntEnum):
    """Where a name came from, most trusted first."""

    COLUMN = 0
    COMPANY_LINK = 1
    JOB_SLUG = 2
    STAND_IN = 3  # The site or the LinkedIn number, until a real name is known.


@dataclass(frozen=True)
class Mention:
    name: str
    name_rank: NameRank
    name_key: str | None
    linkedin_slug: str | None
    site: str | None


@dataclass(frozen=True)
class Candidate:
    """A known company that shares a name or a LinkedIn page with a mention."""

    id: int
    keys: frozenset[str]
    slugs: frozenset[str]
    is_stated: bool  # A row or a person gave its website.
    is_confirmed: bool


def mention_in(
    company: str | None, website: str | None, slug: str | None, hint: str | None
) -> Mention | None:
    url = website_url(website or "")
    site = site_of(url) if url else None
    slug = slug[:MAX_NAME_LENGTH] if slug else None
    names = {
        NameRank.COLUMN: " ".join((company or "").split()),
        NameRank.COMPANY_LINK: name_from_slug(slug) if slug and not slug.isdecimal() else "",
        NameRank.JOB_SLUG: name_from_slug(hint or ""),
    }
    for rank, name in names.items():
        if key := name_key(name):
            return Mention(name[:MAX_NAME_LENGTH], rank, key, slug, site)
    if site or slug:
        return Mention(site or f"LinkedIn company {slug}", NameRank.STAND_IN, None, slug, site)
    return None


def name_or_website(text: str) -> tuple[str | None, str | None]:
    """What a person typed into a field that takes either: a name, or else a URL."""
    url = website_url(text)
    return (None, url) if url else (text, None)


def pick_company(mention: Mention, candidates: Sequence[Candidate]) -> int | None:
    """The company meant by a mention that gives no website. None asks for a new one."""
    possible = [each for each in candidates if _may_be(mention, each)]
    same_page = [each for each in possible if mention.linkedin_slug in each.slugs]
    pool = same_page or possible
    # Against a shared page only a stated website counts; against a bare name, a proven one too.
    settled = [each for each in pool if each.is_stated or (each.is_confirmed and not same_page)]
    if len(settled) == 1:
        return settled[0].id
    if len(pool) == 1:
        return pool[0].id
    # Among namesakes, the links that could mean any of them form a company of their own.
    unsure = (each.id for each in pool if each not in settled and (same_page or not each.slugs))
    return next(unsure, None)


def _may_be(mention: Mention, candidate: Candidate) -> bool:
    key, slug = mention.name_key, mention.linkedin_slug
    if slug in candidate.slugs:
        # The name column outranks a company link, which may be a recruiter's.
        if mention.name_rank is not NameRank.COLUMN or not key or not candidate.keys:
            return True
        related = any(key in other or other in key for other in candidate.keys)
        return related or candidate.keys == {name_key(slug or "")}
    is_another = candidate.slugs and all(are_different_pages(slug, s) for s in candidate.slugs)
    return key in candidate.keys and not is_another
